"""`convert-ascend-to-fusion`: decides what is fused, and writes it as launches of groups. Start at `conversion`.

1. `expand_windows` and `expand_reductions` rewrite the ops that no group can hold.
2. `reader` walks the function. A value that can be fused stays lazy: one of the `nodes`, seen through `views`.
   `lookups` and `overlays` make the nodes of gathers and scatters.
3. A node that must be in `gm` goes to `group_builder`, which uses `refinements` and `concat_cuts`. Any other op gets a
   group at once, from `products`, `convolutions`, `attention`, `placed_cube` or `untiled`.
4. `launches` gathers the groups, and `epilogues` moves elementwise work into the launches of products.
"""
