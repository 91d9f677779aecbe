"""The fault checks, by when they run.

- As an op is decoded or issued: `operands` (limits, bounds, alignment) and `ordering` (flags and deadlock on one core).
- As an instruction executes: `undefined`.
- Once a team of cores has run: `cross_core` extends the order of `ordering` to the team, `races` finds the accesses
  that it leaves unordered, and `aliasing` finds buffers that overwrite each other.
"""
