"""Recognises ops that are equal but for their names, their locations and the buffers that they use.

A model repeats its layers, so most launches equal an earlier one. Each step of the compiler and the device does its
work once for each key.
"""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.ir import Block, Operation, SSAValue


class StructuralKey:
    """The structure of an op with one block, as a dictionary key. It is valid until one of its ops changes.

    The lists `ops`, `values` and `buffers` of two equal keys correspond entry by entry.
    """

    def __init__(self, root: Operation) -> None:
        self.ops: list[Operation] = []
        """The ops within it, in the order of `walk`."""
        self.buffers: list[SSAValue] = []
        """The buffers from outside that it names."""
        self._numbers: dict[SSAValue, int] = {}
        self._structure: list[Hashable] = []
        own = {name: value for name, value in root.properties.items() if name not in ("kernel_name", "plan")}
        self._attributes: list[object] = [own, root.attributes]
        self._add_block(root.regions[0].block)
        # Hashing every attribute would cost more than all the rest, and comparing those of a clone costs little.
        # So only a sample of them goes into the hash.
        sample = self.ops[:: len(self.ops) // 4 + 1]
        sampled = (frozenset(properties.values()) for properties in (own, *(op.properties for op in sample)))
        self._hash = hash((*self._structure, *sampled))

    @property
    def values(self) -> list[SSAValue]:
        """The values that the op's block defines or uses."""
        return list(self._numbers)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, StructuralKey)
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
        """Numbers a value from outside at its first use."""
        if value not in self._numbers:
            self._numbers[value] = len(self._numbers)
            self._structure.append(self._describe(value))
        return self._numbers[value]

    def _describe(self, outer: SSAValue) -> Hashable:
        """What a value from outside must have in common with its counterpart."""
        self.buffers.append(outer)
        return None
