"""The device interpreter: it runs a `tiling` program on bytes, and knows nothing of where that came from."""

from .device import Device
from .execution.tracing import DEFAULT_MAX_INSTRUCTIONS
from .faults import DeviceFault, FaultKind
from .report import Report

__all__ = ["DEFAULT_MAX_INSTRUCTIONS", "Device", "DeviceFault", "FaultKind", "Report"]
