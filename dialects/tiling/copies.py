"""The instructions that copy between memories."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from math import gcd, prod
from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost, block_copy_cost, load_cost, on_chip_cost, store_cost
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, InstructionKind, Memory, Pipe, round_up
from ..elements import Element
from ..tensor import TensorType
from ..warnings import HasChipWarnings
from .accessors import clause_def, list_clause_def, opt_scalar_clause_def, place_def
from .atomics import MayStoreAtomically
from .footprint import Box
from .instruction import Instruction, Limit, Values
from .syntax import parse_optional_element

MAX_STRIDED_AXES = 5


def interleaves(run: int, axes: Sequence[tuple[int, int]]) -> bool:
    """Whether an axis, given as its stride and its count, steps within the span of those with shorter strides."""
    span = run
    for stride, count in sorted(axes):
        if count > 1 and stride < span:
            return True
        span += max(count - 1, 0) * stride
    return False


class TransferOp(Instruction, HasChipWarnings, ABC):
    """A copy from its first buffer to its second. With `bypass_l2`, what it reads takes no room in L2."""

    source = place_def(0)
    destination = place_def(-1)
    bypass_l2 = opt_prop_def(UnitAttr)

    @property
    def bypasses_l2(self) -> bool:
        return self.bypass_l2 is not None

    @property
    def path(self) -> tuple[Memory, Memory]:
        source, destination = self.memories
        return source, destination

    def pipe(self, soc: Soc) -> Pipe:
        return soc.paths[self.path]

    def unsupported(self, soc: Soc) -> str | None:
        return None if self.path in soc.paths else soc.missing_path(*self.path)

    def warnings(self, soc: Soc) -> Iterator[str]:
        if self.bypasses_l2 and not soc.has_l2_hint:
            yield f"{soc.name} cannot bypass L2; leave out bypass_l2"

    def verify_instruction(self) -> None:
        if len(self.memories) != 2:
            raise VerifyException(f"{self.name} has one source and one destination")
        if self.path == (Memory.GM, Memory.GM):
            raise VerifyException("there is no copy from gm to gm; go through ub")


class _BurstOp(MayStoreAtomically, TransferOp, ABC):
    WORDS: ClassVar[tuple[str, ...]] = ("atomic_mode",)

    bursts = clause_def(default=1)
    length = clause_def()
    gaps = list_clause_def(2, default=0)

    @property
    def unit(self) -> int:
        """The size of the elements that it must move whole."""
        return self.atomic.element.size if self.atomic else 1

    def alignments(self, soc: Soc) -> Sequence[int]:
        """Assumed: an atomic store starts on one of its elements."""
        source, destination = super().alignments(soc)
        return source, max(destination, self.unit)

    def unsupported(self, soc: Soc) -> str | None:
        return super().unsupported(soc) or self.missing_atomic(soc)

    def verify_instruction(self) -> None:
        super().verify_instruction()
        self.verify_atomic()

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        return cls.parse_atomic(parser)

    def spell_words(self) -> str:
        return self.spell_atomic()

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        (bursts,), (length,) = values["bursts"], values["length"]
        if Memory.GM not in self.path:
            in_ub = self.path == (Memory.UB, Memory.UB)
            return (
                block_copy_cost(soc, bursts, length)
                if in_ub
                else on_chip_cost(soc, self.path, bursts * length)
            )
        side = self.path.index(Memory.GM)
        alignment = gcd(gm_alignment, length + values["gaps"][side] if bursts > 1 else 0)
        if side == 0:
            return load_cost(soc, bursts, length, alignment, self.path[1])
        return store_cost(soc, bursts, length, alignment, cores, self.path[0])


@irdl_op_definition
class CopyOp(_BurstOp):
    """Copies whole 32-byte blocks, on any path that the chip has (`DataCopy`).

    ```mlir
    tiling.copy %x[%core * 4096] to %a length 4096
    tiling.copy %a to %y[64] bursts 16 length 256 gaps [0, 64]
    tiling.copy atomic add f32 %a to %y length 256
    ```

    A gap runs from the end of one burst to the start of the next: first the source's, then the destination's.
    An `atomic` store combines each element with the one in `gm`, by `add`, `max` or `min`.

    No chip copies plain bytes into `l0a` or `l0b` or out of `l0c`, and each copies to `bt` and `fix` in larger units.

    Atomic stores of one kind and type need no order among themselves. They read what is there, so it must have
    been written before.
    """

    name = "tiling.copy"

    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.SHUFFLE

    def warnings(self, soc: Soc) -> Iterator[str]:
        yield from super().warnings(soc)
        source, destination = self.path
        if destination in (Memory.L0A, Memory.L0B):
            yield f"{soc.name} loads {destination} in whole fractals; use tiling.load_2d"
        elif source is Memory.L0C:
            native = "tiling.copy_l0c" if soc.paths.get(self.path) is Pipe.V else "tiling.fixpipe"
            yield f"{soc.name} reads l0c as fractals; use {native}"
        unit = soc.cube.table_units.get(destination, 1)
        if any(isinstance(amount, int) and amount % unit for amount in (self.length, self.gaps[1])):
            yield f"{soc.name} writes {destination} in units of {unit} bytes; round the length and the gap up"

    def footprints(self, values: Values) -> Sequence[Box]:
        (bursts,), (length,) = values["bursts"], values["length"]
        return [Box(length, (bursts, length + gap)) for gap in values["gaps"]]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the number of bursts", values["bursts"][0], soc.limits.bursts)
        yield Limit("the length", values["length"][0], soc.limits.copy_blocks * BLOCK, BLOCK)
        for side, gap in zip(("source", "destination"), values["gaps"], strict=True):
            yield Limit(f"the {side} gap", gap, soc.limits.gap_blocks * BLOCK, BLOCK)

    def alignments(self, soc: Soc) -> Sequence[int]:
        """In `gm`, a plain copy starts on an element of the tensor that it names."""
        sizes = (b.type.element.size if isinstance(b.type, TensorType) else 1 for b in self.buffers)
        return list(map(max, super().alignments(soc), sizes))


@irdl_op_definition
class CopyPadOp(_BurstOp):
    """Copies bursts of any length between `gm` and `ub` (`DataCopyPad`).

    ```mlir
    tiling.copy_pad %x[6] to %a bursts 100 length 30 gaps [2, 0]
    tiling.copy_pad f32 %x to %a length 100 padding [0, 28] value -inf
    ```

    Each burst starts a block in `ub`, and the gap there runs from the end of its last block. A load leaves the
    rest of that block undefined. With `compact`, on chips that have it, the bursts lie back to back in `ub`.

    A load can add up to 32 bytes of `padding` before and after each burst. A `value` of the type that it names
    fills those, and the rest of the last block too, unless both paddings are 0. A `compact` load has no
    `padding`, and its `value` fills its last block. A store may be `atomic`, as that of `tiling.copy`.
    """

    name = "tiling.copy_pad"

    ELEMENTS: ClassVar = ("element_type",)

    padding = list_clause_def(2, optional=True)
    value = opt_scalar_clause_def()
    element_type = opt_prop_def()
    compact = opt_prop_def(UnitAttr)

    @property
    def elements(self) -> list[Element]:
        return super().elements if self.element_type else []

    @property
    def unit(self) -> int:
        return self.element.size if self.element_type else super().unit

    def margins(self, values: Values) -> tuple[int, int]:
        """The bytes of padding before and after each burst."""
        before, after = values["padding"] or (0, 0)
        return before, after

    def payloads(self, values: Values) -> Sequence[Box]:
        """The bytes that hold data in the source and, past the first padding, in the destination."""
        (bursts,), (length,) = values["bursts"], values["length"]
        padded = length if self.compact else round_up(length + sum(self.margins(values)))
        rows = [length if memory is Memory.GM else padded for memory in self.path]
        return [Box(length, (bursts, row + gap)) for row, gap in zip(rows, values["gaps"], strict=True)]

    def footprints(self, values: Values) -> Sequence[Box]:
        source, destination = self.payloads(values)
        if self.path[1] is Memory.GM or not source.size:
            return source, destination
        if self.compact:
            return source, Box(round_up(destination.size))
        row = round_up(source.run + sum(self.margins(values)))
        return source, Box(row, (source.shape[0], destination.strides[0]))

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield from (Limit("a padding", margin, BLOCK, self.unit) for margin in values["padding"])
        yield Limit("the number of bursts", values["bursts"][0], soc.limits.bursts)
        yield Limit("the length", values["length"][0], soc.limits.padded_bytes, self.unit)
        for memory, gap in zip(self.path, values["gaps"], strict=True):
            if memory is Memory.GM:
                yield Limit("the gm gap", gap, soc.limits.padded_gm_gap, self.unit if self.atomic else 1)
            else:
                yield Limit("the ub gap", gap, 0 if self.compact else soc.limits.gap_blocks * BLOCK, BLOCK)

    def unsupported(self, soc: Soc) -> str | None:
        if not soc.has_padded_copy:
            return f"{soc.name} has no padded copy; tiling.copy moves whole blocks"
        if self.compact and not soc.has_compact_copy:
            return f"{soc.name} has no compact copy"
        if self.element_type:
            return soc.missing_width("pad_value", self.element.bits, "pad value")
        return self.missing_atomic(soc)

    def verify_instruction(self) -> None:
        super().verify_instruction()
        if set(self.path) != {Memory.GM, Memory.UB}:
            raise VerifyException(
                f"tiling.copy_pad goes between gm and ub, not from {' to '.join(self.path)}"
            )
        if (self.padding or self.element_type) and self.path[1] is Memory.GM:
            raise VerifyException("only a load has padding and a pad value")
        if self.padding and self.compact:
            raise VerifyException("a compact load has no padding between its bursts")
        if self.element_type:
            if self.value is None:
                raise VerifyException(f"{self.name} names a type only for its pad value, and has no 'value'")
            if self.element.bits < 8:
                raise VerifyException(f"a pad value cannot be of {self.element}")
            if self.element.bits == 64 and self.value != 0:
                raise VerifyException("a pad value of 64 bits must be 0")

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        words = super().parse_words(parser)
        element = parse_optional_element(parser)
        return words | ({"element_type": element.ir_type} if element else {})

    def spell_words(self) -> str:
        return " ".join(filter(None, (self.spell_atomic(), *map(str, self.elements))))


@irdl_op_definition
class LoadStridedOp(TransferOp):
    """Loads runs of `length` bytes along up to four axes, on chips that have the multi-dimensional load.

    ```mlir
    tiling.load_strided %x to %a length 64 shape [4, 8] from [4096, 256] into [512, 64]
    ```

    `from` and `into` are the strides of those axes in `gm` and in `ub`. Nothing is padded. A run of one element
    leaves room for a fifth axis.
    """

    name = "tiling.load_strided"

    length = clause_def()
    shape = list_clause_def()
    source_strides = list_clause_def(keyword="from")
    destination_strides = list_clause_def(keyword="into")

    def footprints(self, values: Values) -> Sequence[Box]:
        shape, (length,) = values["shape"], values["length"]
        return [Box(length, *zip(shape, values[side], strict=True)) for side in ("from", "into")]

    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]:
        yield Limit("the length", values["length"][0], soc.limits.padded_bytes)
        yield from (Limit("an extent", extent, soc.limits.strided_extent) for extent in values["shape"])
        for stride in (*values["from"], *values["into"]):
            yield Limit("a stride", stride, soc.limits.strided_stride)

    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost:
        return load_cost(soc, prod(values["shape"]), values["length"][0], gcd(gm_alignment, *values["from"]))

    def unsupported(self, soc: Soc) -> str | None:
        return None if soc.has_strided_load else f"{soc.name} has no multi-dimensional load"

    def warnings(self, soc: Soc) -> Iterator[str]:
        yield from super().warnings(soc)
        most, strides = soc.limits.strided_axes, self.destination_strides
        numbers = (self.length, self.source.offset, *self.source_strides, *strides)
        is_one_element = self.length in (1, 2, 4, 8) and all(
            isinstance(n, int) and isinstance(self.length, int) and n % self.length == 0 for n in numbers
        )
        if len(self.shape) > most + is_one_element:
            yield f"{soc.name} loads along {most} axes besides the run; put the outermost in a loop"
        axes = [(step, n) for step, n in zip(strides, self.shape, strict=True) if n != 1]
        known = [(step, n) for step, n in axes if isinstance(step, int) and isinstance(n, int)]
        if isinstance(self.length, int) and interleaves(self.length, known):
            yield f"{soc.name} cannot interleave the axes of a load in ub; use a load for each step of one of them"

    def verify_instruction(self) -> None:
        self.require_buffers(Memory.GM, Memory.UB)
        ranks = {len(self.shape), len(self.source_strides), len(self.destination_strides)}
        if len(ranks) != 1 or not 1 <= min(ranks) <= MAX_STRIDED_AXES:
            raise VerifyException(f"shape, from and into each list the same 1 to {MAX_STRIDED_AXES} axes")
