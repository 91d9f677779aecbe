"""Passes within the `tiling` dialect: addresses, then flags and barriers."""
