"""Passes within the `fusion` dialect, each a rewrite pattern that `convert-ascend-to-fusion` applies too."""
