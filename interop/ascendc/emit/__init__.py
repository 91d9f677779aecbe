"""Writes a native `tiling` program as Ascend C. Start at `program.emit`, then read `kernel`.

- The call of each instruction: `calls`, `vector`, `cube`.
- Their arguments: `scalars`, `tensors`.
- Lines, names and literals: `code`.
"""
