"""Recognises equal launches, so that the passes and the device work on each kernel once.

Two launches are equal if they differ only in their names, plans, locations and the `gm` buffers that they name:

    tiling.launch "first" cores 8 as %core { ... tiling.copy %x to %a length 64 ... }
    tiling.launch "second" cores 8 as %core { ... tiling.copy %w to %b length 64 ... }

Where one names a buffer twice, directly or through a list, the other must too.
"""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.ir import Block, Operation, SSAValue

from ..tensor import TensorType
from .host import GM_BUFFER, LaunchOp, ListOp


class LaunchKey:
    """The structure of a launch, as a dictionary key. It is valid until a property of one of its ops changes.

    The lists `ops`, `values` and `buffers` of two equal keys correspond entry by entry.
    """

    def __init__(self, launch: LaunchOp) -> None:
        self.launch = launch
        self.ops: list[Operation] = []
        """The ops of the kernel, in the order of `walk`."""
        self.buffers: list[SSAValue] = []
        """The host's buffers that it names, directly or through a list."""
        self._numbers: dict[SSAValue, int] = {}
        self._structure: list[Hashable] = []
        own = {
            name: value for name, value in launch.properties.items() if name not in ("kernel_name", "plan")
        }
        self._attributes: list[object] = [own, launch.attributes]
        self._add_block(launch.body.block)
        # Hashing every attribute would cost more than all the rest, and comparing those of a clone costs little.
        # So only a sample of them goes into the hash.
        sample = self.ops[:: len(self.ops) // 4 + 1]
        self._hash = hash((*self._structure, *(frozenset(op.properties.values()) for op in sample)))

    @property
    def values(self) -> list[SSAValue]:
        """The values that the kernel defines or uses."""
        return list(self._numbers)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, LaunchKey)
            and self._structure == other._structure
            and self._attributes == other._attributes
        )

    def _add_block(self, block: Block) -> None:
        numbers, structure, attributes = self._numbers, self._structure, self._attributes
        for argument in block.args:
            self._define(argument)
        for op in block.ops:
            self.ops.append(op)
            structure.append(
                (type(op), *[numbers.get(value) or self._number(value) for value in op.operands])
            )
            attributes += op.properties, op.attributes
            for result in op.results:
                self._define(result)
            for region in op.regions:
                for inner in region.blocks:
                    self._add_block(inner)
                structure.append("end of region")
        structure.append("end of block")

    def _define(self, value: SSAValue) -> None:
        self._numbers.setdefault(value, len(self._numbers))
        self._attributes.append(value.type)

    def _number(self, value: SSAValue) -> int:
        """Numbers a value from outside the launch at its first use."""
        if value not in self._numbers:
            self._numbers[value] = len(self._numbers)
            if isinstance(value.owner, ListOp):
                self._structure.append(("list", *map(self._number, value.owner.buffers)))
            elif isinstance(value.type, TensorType) or value.type == GM_BUFFER:
                self.buffers.append(value)
            else:
                self._structure.append(value)
        return self._numbers[value]
