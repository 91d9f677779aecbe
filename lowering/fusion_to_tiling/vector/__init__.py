"""A launch on the vector unit. Start at `launch`, then read `planner`.

- Choosing tiles and cores: `launch`, `tiler`, `tile_shapes`, `tile_climbing`, `distribution`.
- Describing a tile: `tile`, `tile_expr`, `load_spans`.
- Listing a tile's steps: `planner`, `steps`, `program`.
  - Loads and stores: `transfers`, `copy_axes`.
  - Moves within UB: `rearrange`, `moves`, `transposes`, `offset_tables`.
  - Arithmetic: `computes`.
  - Reductions: `reduction_search`, `reduction_planner`, `folds`, `sweeps`.
  - Gathers and scatters: `lookups`, `window_gather`, `lookup_steps`.
- Writing the kernel: `emit`.
"""
