"""Attention in one mixed launch, a tile of scores at a time. Start at `kernel`.

- Choosing the schedule: `schedule`, with `tiles` for what fits and `timing` for what is fastest.
- Writing the kernel: `kernel` has the loop and the cube's part, and `softmax`, `masks` and `rows` the vector cores'.
  Both parts find their data through `steps` and `operands`.
"""
