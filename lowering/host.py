"""Writes the host's part of a program: each buffer in `gm`, just before the first task that uses it."""

from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ..dialects import tiling
from ..dialects.elements import Element
from ..dialects.locations import located
from ..hardware.soc import Soc
from .ascend_to_fusion.storage import Storage

_Op = TypeVar("_Op", bound=Operation)


class Host:
    def __init__(self, function: FuncOp, results: Sequence[Storage], soc: Soc) -> None:
        self.soc = soc
        self._function, self._ops = function, list[Operation]()
        self._buffers: dict[Hashable, SSAValue] = {}
        self._kernels = 0
        self._results = list(map(self.buffer, results))

    def add(self, op: _Op) -> _Op:
        self._ops.append(op)
        return op

    def next_kernel_name(self) -> str:
        self._kernels += 1
        return self._function.sym_name.data + (f"_{self._kernels}" if self._kernels > 1 else "")

    def buffer(self, storage: Storage) -> SSAValue:
        if storage.argument:
            return storage.argument
        key = storage if storage.table is None else storage.table.tobytes()
        if key not in self._buffers:
            self._buffers[key] = self._named(_declaration(storage), storage.name)
        return self._buffers[key]

    def table(self, entries: Sequence[int], name: str) -> SSAValue:
        return self.buffer(Storage.of(np.array(entries, np.int64), name))

    def listed(self, storages: Sequence[Storage]) -> SSAValue:
        if (key := tuple(storages)) not in self._buffers:
            self._buffers[key] = self._named(tiling.ListOp(list(map(self.buffer, storages))), "buffers")
        return self._buffers[key]

    def replace_graph(self) -> None:
        """Makes what was added the body of the function."""
        block = self._function.body.block
        graph = list(block.ops)
        for op in reversed(graph):
            Rewriter.erase_op(op)
        block.add_ops([*self._ops, located(ReturnOp(*self._results), graph[-1])])

    def _named(self, op: Operation, name: str) -> SSAValue:
        value = self.add(located(op, self._function)).results[0]
        value.name_hint = name
        return value


def _declaration(storage: Storage) -> Operation:
    if storage.result is not None:
        return tiling.OutputOp(storage.result, storage.donor)
    if storage.table is None:
        return tiling.WorkspaceOp(storage.size)
    is_readable = Element.of(storage.table).is_integer
    return tiling.TableOp(storage.table if is_readable else storage.table.view(np.uint8))
