"""Rewrites within the `ascend` dialect, one pass a file."""
