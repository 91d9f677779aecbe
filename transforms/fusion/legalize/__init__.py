"""`fusion-legalize`: spells elementwise ops in the vector instructions that a chip has."""
