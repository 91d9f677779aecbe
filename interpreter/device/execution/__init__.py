"""Executes a program. Start at `cores`, whose `LaunchRunner` takes one launch through the last three steps.

- Reading the host's buffers and tasks: `host`. A task that is not a launch runs in `aicpu`.
- Turning a kernel into Python, once: `translation`, with `dataflow`, `index_maths`, `float_maths` and `printing`.
- Listing the events of a core: `tracing`, and `decoding` for the numbers of each op.
- Ordering cores that wait for each other: `interleaving`, `counters`.
- Applying events to bytes: `memory`, `blas`.
"""
