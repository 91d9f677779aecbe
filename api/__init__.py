"""What users call. The names in `__all__` are the public Python interface."""

from ..hardware.errors import AscendError, CompileError, InputError
from ..interpreter.device import DeviceFault, Report
from .program import Program, Result, compile
from .reference import evaluate

__all__ = [
    "AscendError",
    "CompileError",
    "DeviceFault",
    "InputError",
    "Program",
    "Report",
    "Result",
    "compile",
    "evaluate",
]
