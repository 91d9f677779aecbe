"""The lowering of a tiled product on the cube."""
