"""Keeps NumPy's matrix products on one thread while the device runs.

A product of the cube is a tile that takes a fraction of a millisecond. OpenBLAS would still split it among threads
that spin while they wait for each other, which on a busy host takes a hundred times as long as the product.

threadpoolctl could set the count too, but would be one more dependency, and its limits do not nest across threads.
"""

import ctypes
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Lock

_SPELLINGS = ("scipy_openblas_{}64_", "scipy_openblas_{}", "openblas_{}64_", "openblas_{}")


def _find_controls() -> tuple[Callable[[], int], Callable[[int], object]]:
    """What gets and sets the count of threads. With another BLAS, they do nothing."""
    for spelling in _SPELLINGS:
        with suppress(ImportError, AttributeError, OSError):
            library = ctypes.CDLL(import_module("numpy._core._multiarray_umath").__file__)
            return library[spelling.format("get_num_threads")], library[spelling.format("set_num_threads")]
    return lambda: 1, lambda count: None


class _BlasThreads:
    """The count belongs to the process, so the last of several concurrent runs puts it back."""

    def __init__(self) -> None:
        self.count, self._set_count = _find_controls()
        self._lock, self._runs, self._before = Lock(), 0, 1

    @contextmanager
    def only_one(self) -> Generator[None, None, None]:
        with self._lock:
            if self._runs == 0:
                self._before = self.count()
                self._set_count(1)
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if self._runs == 0:
                    self._set_count(self._before)


BLAS_THREADS = _BlasThreads()
