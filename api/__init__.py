"""What users call. The names in `__all__` are the public Python interface."""

from ..hardware.errors import AscendError, CompileError, InputError
from .reference import evaluate
from .torch import from_torch, torch_reports

__all__ = ["AscendError", "CompileError", "InputError", "evaluate", "from_torch", "torch_reports"]
