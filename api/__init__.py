"""What users call. The names in `__all__` are the public Python interface."""

from ..hardware.errors import AscendError, CompileError, InputError
from ..interpreter.device import DeviceFault, Report
from . import aclnn, ascendc
from .checking.validation import Verdict, check
from .program import Program, Result, compile, evaluate, save
from .torch import from_torch, torch_reports

__all__ = [
    "AscendError",
    "CompileError",
    "DeviceFault",
    "InputError",
    "Program",
    "Report",
    "Result",
    "Verdict",
    "aclnn",
    "ascendc",
    "check",
    "compile",
    "evaluate",
    "from_torch",
    "save",
    "torch_reports",
]
