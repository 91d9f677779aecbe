"""The `tiling` dialect."""
