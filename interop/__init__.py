"""Translations between the `ascend` dialect and other tools."""
