"""A tiled product on the cube. Start at `kernel`.

- Reading the group: `product`, and `windows` for the left operand of a convolution.
- Choosing the schedule: `schedule`, which prices its candidates with `timing`.
- Writing the kernel: `kernel` for the cube, and `epilogue` for the vector cores.
"""
