"""Refuses work that the host cannot hold, beforehand if possible: Linux would end the process without a word."""

import gc
import os
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from functools import cache, wraps
from math import prod
from pathlib import Path
from typing import ParamSpec, TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from ..dialects.interfaces import StridedInterface
from ..dialects.tensor import TensorType
from ..hardware.errors import CompileError, InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ESTIMATE_NOTE = "note: `xdsl-ascend estimate` and `Program.estimate` give the report without any data"
_TOO_LARGE = ("array is too big", "Maximum allowed", "iterator is too large")
"""How NumPy's `ValueError` for an array that it cannot even address begins."""

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def within_host_limits(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Makes a public function raise an `AscendError` where it runs into a limit of Python or of the host."""

    @wraps(function)
    def limited(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except RecursionError:
            raise CompileError("error: the program is nested too deeply") from None
        except (MemoryError, ValueError) as error:
            if "sys.set_int_max_str_digits" in str(error):
                raise CompileError("error: a number has thousands of digits") from None
            if isinstance(error, ValueError) and not str(error).startswith(_TOO_LARGE):
                raise
            raise InputError(f"error: the host ran out of memory\n{_ESTIMATE_NOTE}") from None

    return limited


@contextmanager
def pausing_gc() -> Generator[None, None, None]:
    """Python's cycle collector would walk all of the growing IR again and again: a fifth of a large compilation."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > gc.get_threshold()[0] > 0:
                # A collection is due. What is still alive is a program, so it can skip the middle generation.
                gc.collect(1)
            gc.enable()


def require_host_memory(size: int, what: str) -> None:
    """`what` is the subject of the message, such as "this run"."""
    available = min(_limits(), default=size)
    if size > available:
        raise InputError(
            f"error: {what} needs {size:,} bytes of the host's memory, which has {available:,}\n{_ESTIMATE_NOTE}"
        )


def require_run_memory(function: FuncOp, workspace_bytes: int = 0) -> None:
    """A run holds its tensors about twice over: as the device's bytes, and as arrays."""
    size = _host_bytes([*function.function_type.inputs, *function.function_type.outputs])
    require_host_memory(2 * (size + workspace_bytes), "this run")


def require_reference_memory(function: FuncOp) -> None:
    """The reference interpreter holds each result whole, unless it is a view of another."""
    computed = (op for op in function.body.walk() if not isinstance(op, StridedInterface))
    size = max(_host_bytes(op.result_types) for op in computed)
    require_host_memory(size, "the reference interpreter")


def _host_bytes(types: Iterable[Attribute]) -> int:
    return sum(
        tensor.element.size * prod(tensor.static_shape) for tensor in types if isinstance(tensor, TensorType)
    )


@cache
def _limits() -> list[int]:
    limits: list[int] = []
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):  # the file may be missing, or say "max"
            limits.append(int(Path(path).read_text()))
    return limits
