"""The timing model, which prices the events of a run or of a sample of one."""
