"""`fusion-select-schedule` and `convert-fusion-to-tiling`: the instructions of a tile, and the loops over tiles."""
