"""The way from graphs down to the `tiling` dialect."""
