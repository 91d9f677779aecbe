"""Passes within the `ascend` dialect."""
