"""Turns groups into kernels: tiles, the instructions of one tile, and the loops that deal tiles to cores."""
