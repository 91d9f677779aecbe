"""What users call. The names in `__all__` are the public Python interface."""

from ..hardware.errors import AscendError, CompileError, InputError
from .reference import evaluate

__all__ = ["AscendError", "CompileError", "InputError", "evaluate"]
