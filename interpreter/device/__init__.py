"""The device interpreter: it runs a `tiling` program on bytes, and knows nothing of where that came from.

Start at `device`, whose `_record` takes each launch in turn, then read `events`, the records that all steps share.

- `execution` lists the events of each core, and applies them to memory.
- `semantics` says what each instruction does to bytes.
- `checks` looks for faults in those events, and `faults` words them.
- `timing` prices the same events, or a sample of them, and fills in a `report`.

Both the checks and the timing model follow the bits of L0C in `unit_flags`.
"""

from .device import Device
from .execution.tracing import DEFAULT_MAX_INSTRUCTIONS
from .faults import DeviceFault, FaultKind
from .report import Report

__all__ = ["DEFAULT_MAX_INSTRUCTIONS", "Device", "DeviceFault", "FaultKind", "Report"]
