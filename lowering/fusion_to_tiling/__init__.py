"""`fusion-select-schedule` and `convert-fusion-to-tiling`: the instructions of a tile, and the loops over tiles.

The passes are `select_schedule` and `conversion`. Each hands a launch to one of the `kinds`: `vector`, `matmul`,
`attention`, `cube.placed` or `untiled`.
"""
