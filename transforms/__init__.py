"""Passes that stay within one dialect, in a folder for each."""
