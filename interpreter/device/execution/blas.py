"""Keeps NumPy's matrix products on one thread while the device runs.

A product of the cube is a tile that takes a fraction of a millisecond. OpenBLAS would still split it among threads
that spin while they wait for each other, which on a busy host takes a hundred times as long as the product.
"""

from collections.abc import Generator
from contextlib import contextmanager
from functools import cached_property
from threading import Lock
from typing import Any, cast

import threadpoolctl  # pyright: ignore[reportMissingTypeStubs]


class _BlasThreads:
    """The count belongs to the process, so the last of several concurrent runs puts it back.

    `threadpool_limits` would put it back after the first, and takes a fifth as long as a small run.
    """

    def __init__(self) -> None:
        self._lock, self._runs, self._before = Lock(), 0, list[int]()

    @cached_property
    def _libraries(self) -> list[Any]:
        return cast(Any, threadpoolctl).ThreadpoolController().select(user_api="blas").lib_controllers

    @contextmanager
    def only_one(self) -> Generator[None, None, None]:
        with self._lock:
            if self._runs == 0:
                self._before = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if self._runs == 0:
                    for library, count in zip(self._libraries, self._before, strict=True):
                        library.set_num_threads(count)


BLAS_THREADS = _BlasThreads()
