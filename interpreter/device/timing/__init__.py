"""The timing model, which prices the events of a run or of a sample of one. Start at `launch.time_launch`.

- Choosing the events of an estimate: `sampling`.
- What one event costs: `prices`, and `bandwidth` for its bytes of `gm`.
- Playing the events on each core's queues: `pipes`.
- Adding up the launches: `program` for the report, `timeline` for the pictures.
"""
