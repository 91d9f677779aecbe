"""Spells elementwise ops in the vector instructions that a chip has."""
