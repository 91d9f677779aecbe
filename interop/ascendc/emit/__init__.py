"""Writes a native `tiling` program as Ascend C. `program.emit` is the way in."""
