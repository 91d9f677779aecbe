"""The interface of an instruction, with the syntax that all instructions share.

An instruction states its pipe, the bytes that it touches, its limits and its cost. The synchronisation pass, the
fault checks and the timing model all read those. What it computes is stated in `interpreter.device.semantics`.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cache, partial
from typing import ClassVar, NamedTuple, Self, TypeAlias

from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import opt_prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind
from xdsl.utils.exceptions import VerifyException

from ...hardware.costs import Cost
from ...hardware.soc import Soc
from ...hardware.units import InstructionKind, Memory, Pipe
from ..elements import Element
from ..literals import BitsAttr, encode, parse_number, spell_number
from .accessors import BufferPlace, Clause
from .accessors import Place as Place
from .attributes import memory_of
from .buffers import verify_origin
from .footprint import Footprint
from .host import AiCpuOp
from .kernel_op import KernelOp, pack_fields, parse_expression, print_expression
from .linear import Index
from .operands import SCALAR_FLOATS, parse_scalar, print_scalar, scalar_bytes, verify_float
from .syntax import parse_element, parse_optional_value, parse_value

Values: TypeAlias = Mapping[str, tuple[int, ...]]
"""The value of each clause in one execution of an instruction, by its keyword."""


_SCALAR_TYPES = (IndexType(), *(element.ir_type for element in SCALAR_FLOATS))
_NEGATED_VALUE = re.compile(r"-\s*%")


class Limit(NamedTuple):
    """A number that must lie from `least` to `most` and be a multiple of `unit`."""

    what: str
    value: int
    most: int | None = None
    unit: int = 1
    least: int = 0


def given_or(values: Values, keyword: str, fallback: int) -> int:
    """The value of an optional clause."""
    return values[keyword][0] if values[keyword] else fallback


def in_units(what: str, value: int, most: int, unit: int) -> Limit:
    """The limit of a number of bytes that the chip holds as up to `most` units."""
    return Limit(what, value, most * unit, unit)


class Overlap(Enum):
    """How a source may share bytes with the destination."""

    COINCIDING = auto()
    """If both are the same bytes in the same order."""
    SAME_START = auto()
    """If both start at one address. The result is smaller, and never catches up with what is yet to be read."""
    NEVER = auto()


class AccessesBuffers(MemoryEffect):
    """An instruction reads and writes the buffers that its `reads` and `writes` say."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        assert isinstance(op, Instruction)
        buffers = list(enumerate(op.buffers))
        writes = {EffectInstance(MemoryEffectKind.WRITE, buffer) for at, buffer in buffers if op.writes(at)}
        if not writes and not op.results:
            return None  # it must be there for some other effect, such as printing
        return writes | {
            EffectInstance(MemoryEffectKind.READ, buffer) for at, buffer in buffers if op.reads(at)
        }


class Instruction(KernelOp, ABC):
    """`NAME WORDS SOURCES to DESTINATION CLAUSES`. Offsets, lengths and gaps count bytes.

    The unit attribute `disjoint` promises `tiling-insert-sync` that, until something reads them, no other
    instruction so marked writes the same bytes. It saves barriers. The race check does not rely on it.
    """

    CLAUSES: ClassVar[tuple[Clause, ...]] = ()
    """Clauses that need no accessor. The others are declared with `clause_def` and its variants."""
    ELEMENTS: ClassVar[tuple[str, ...]] = ()
    """The properties that hold element types, in the order that they are written."""
    WORDS: ClassVar[tuple[str, ...]] = ()
    """The other properties that `spell_words` spells."""
    WRITES: ClassVar[bool] = True
    """Whether the last buffer is a destination."""
    MAY_WRITE_TWICE: ClassVar[bool] = False
    """Whether its repeats may write the same bytes, so that the last one counts."""
    RESULT_TYPES: ClassVar[tuple[Attribute, ...]] = ()
    RUNS_ON_AICPU: ClassVar[bool] = False
    VECTOR_KIND: ClassVar[InstructionKind] = InstructionKind.OTHER
    """Its `kind`, if it runs on the vector unit."""

    disjoint = opt_prop_def(UnitAttr)

    traits = traits_def(AccessesBuffers())

    @classmethod
    @cache
    def clause_defs(cls) -> tuple[Clause, ...]:
        """The clauses that the class and its bases declare, in the order that they are printed."""
        members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
        declared = [*cls.CLAUSES, *(member for member in members if isinstance(member, Clause))]
        return tuple({clause.keyword: clause for clause in declared}.values())

    @classmethod
    def of(
        cls,
        places: Sequence[Place],
        clauses: Mapping[str, Index | Sequence[Index]],
        **properties: Attribute | None,
    ) -> Self:
        """The instruction on these places, sources first. Clauses and properties go by their names in the IR."""
        buffers = [buffer for buffer, _ in places]
        return cls.assemble(buffers, cls._fields(places, clauses), properties, cls.infer_results(properties))

    @classmethod
    def infer_results(cls, properties: Mapping[str, Attribute | None]) -> Sequence[Attribute]:
        return cls.RESULT_TYPES

    def update(self, places: Sequence[Place], clauses: Mapping[str, Index | Sequence[Index]]) -> None:
        """Replaces all places and clauses."""
        buffers = [buffer for buffer, _ in places]
        self.operands, self.fields = pack_fields(buffers, self._fields(places, clauses))

    @classmethod
    def _fields(
        cls, places: Sequence[Place], clauses: Mapping[str, Index | Sequence[Index]]
    ) -> list[Sequence[Index]]:
        """The offsets, and then one field for each clause."""
        fields: list[Sequence[Index]] = [[offset for _, offset in places]]
        for clause in cls.clause_defs():
            fallback = [] if clause.default is None else [clause.default] * (clause.length or 0)
            given = clauses.get(clause.keyword, fallback)
            fields.append(given if isinstance(given, Sequence) else [given])
        return fields

    @property
    def buffers(self) -> Sequence[SSAValue]:
        return tuple(self.operands)[: len(self.fields.data[0])]

    @property
    def places(self) -> list[BufferPlace]:
        """Each buffer with its offset, sources first."""
        return list(map(BufferPlace, self.buffers, self.field(0)))

    @property
    def sources(self) -> list[BufferPlace]:
        """The places other than the destination."""
        return self.places[:-1] if self.WRITES else self.places

    @property
    def clauses(self) -> dict[str, tuple[Index, ...]]:
        """The expressions of each clause, by its keyword."""
        return {clause.keyword: self.field(number) for number, clause in enumerate(self.clause_defs(), 1)}

    def clause(self, keyword: str) -> tuple[Index, ...]:
        return self.field(1 + [clause.keyword for clause in self.clause_defs()].index(keyword))

    @property
    def memories(self) -> list[Memory]:
        return [memory_of(buffer) for buffer in self.buffers]

    @property
    def elements(self) -> list[Element]:
        found = [Element.from_type(self.properties[name]) for name in self.ELEMENTS]
        if None in found:
            raise VerifyException(f"{self.name} names a type that is not an element type")
        return [element for element in found if element]

    @property
    def element(self) -> Element:
        return self.elements[0]

    @property
    def has_scalar(self) -> bool:
        """Whether a scalar follows the sources: the number `scalar`, or else the clause `runtime_scalar`."""
        return "scalar" in self.properties or bool(self.clauses.get("runtime_scalar"))

    def scalar_data(self, values: Values) -> bytes | None:
        """The bytes of that scalar in one execution."""
        if isinstance(number := self.properties.get("scalar"), BitsAttr):
            return number.data
        found = values.get("runtime_scalar")
        return scalar_bytes(found[0], self.element) if found else None

    @property
    def on_aicpu(self) -> bool:
        return isinstance(self.parent_op(), AiCpuOp)

    @property
    def bypasses_l2(self) -> bool:
        """Whether what it reads from `gm` takes no room in L2."""
        return False

    @property
    def atomic(self) -> Attribute | None:
        """How it combines with what is in `gm`, if it does. Stores for which this is equal need no order."""
        return None

    def writes(self, position: int) -> bool:
        """Whether it writes the buffer at this position."""
        return self.WRITES and position == len(self.fields.data[0]) - 1

    def reads(self, position: int) -> bool:
        """Whether it reads the buffer at this position. An instruction that accumulates reads its destination."""
        return not self.writes(position)

    @abstractmethod
    def pipe(self, soc: Soc) -> Pipe: ...

    @abstractmethod
    def footprints(self, values: Values) -> Sequence[Footprint | None]:
        """The bytes touched in each buffer, or None if they depend on data, as those of a gather do."""

    @abstractmethod
    def limits(self, soc: Soc, values: Values) -> Iterator[Limit]: ...

    @abstractmethod
    def cost(self, soc: Soc, values: Values, gm_alignment: int, cores: int) -> Cost: ...

    def stall_ns(self, soc: Soc, values: Values, addresses: Sequence[int]) -> float:
        """What conflicts among its own accesses add to its `cost`, given where its on-chip operands start."""
        return 0.0

    def flops(self, values: Values) -> int:
        """Its arithmetic on floats, and its products of any type. A multiply-add counts as two."""
        return 0

    def peak_tflops(self, soc: Soc) -> float:
        """The rate that its `flops` are measured against: that of all the chip's units of its kind, on its type."""
        return 0.0

    def kind(self, soc: Soc) -> InstructionKind:
        pipe = self.pipe(soc)
        if pipe is Pipe.S:
            return InstructionKind.SCALAR
        if not {Memory.GM, Memory.UB}.issuperset(self.memories):
            return InstructionKind.CUBE
        return self.VECTOR_KIND if pipe is Pipe.V else InstructionKind.COPY

    def widest_footprints(self, values: Values) -> Sequence[Footprint | None]:
        """Footprints that reach as far as those of any execution whose clauses are at most `values`."""
        return self.footprints(values)

    def orders_its_pipe(self, soc: Soc, values: Values) -> bool:
        """Whether, with clauses of at least `values`, what follows on its pipe needs no barrier after it."""
        return False

    def alignments(self, soc: Soc) -> Sequence[int]:
        """What the address in each buffer must be a multiple of."""
        return [soc.alignment[memory] for memory in self.memories]

    def footprints_on(self, soc: Soc, values: Values) -> Sequence[Footprint | None]:
        """For an instruction that touches fewer bytes on some chips than `footprints` says."""
        return self.footprints(values)

    def overlap(self, values: Values) -> Overlap:
        return Overlap.COINCIDING

    def unsupported(self, soc: Soc) -> str | None:
        """Why this chip cannot run the instruction, if it cannot."""
        return None

    def verify_instruction(self) -> None:
        """Checks what holds on every chip."""

    def require_buffers(self, *memories: Memory) -> None:
        expected = [Memory.GM] * len(memories) if self.on_aicpu else list(memories)
        if self.memories != expected:
            raise VerifyException(
                f"{self.name} here takes buffers in ({', '.join(expected)}), not ({', '.join(self.memories)})"
            )

    def verify_(self) -> None:
        fields = self.fields.data
        lengths = [None if clause.optional else clause.length for clause in self.clause_defs()]
        given = list(enumerate(zip(self.clause_defs(), fields[1:], strict=False), 1))
        scalars = [number for number, (clause, field) in given if clause.is_scalar and field]
        if scalars and not all(name in self.properties for name in self.ELEMENTS):
            raise VerifyException(f"{self.name} with a value needs the type of that value")
        floats = scalars if scalars and self.element.is_float else []
        self.verify_fields(len(fields[0]) if fields else 0, [None, *lengths], floats)
        for number in floats:
            verify_float(self.field(number)[0], self.element)
        for _, (clause, field) in given:
            if field and clause.length not in (None, len(field)):
                raise VerifyException(f"{clause.keyword} takes {clause.length} numbers, not {len(field)}")
        for buffer in self.buffers:
            verify_origin(buffer)
        if self.on_aicpu and not self.RUNS_ON_AICPU:
            raise VerifyException(f"the AI CPU only computes, so it has no {self.name}")
        self.verify_instruction()

    @classmethod
    def parse_words(cls, parser: Parser) -> dict[str, Attribute]:
        """Parses the words between the name and the sources, such as `add f16`, into properties."""
        words: dict[str, Attribute] = {}
        for name in cls.ELEMENTS:
            if words:
                parser.parse_punctuation("->")
            words[name] = parse_element(parser).ir_type
        return words

    def spell_words(self) -> str:
        return " -> ".join(map(str, self.elements))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, places = cls.parse_words(parser), list[Place]()
        named = Element.from_type(properties.get("element_type", IndexType()))
        element = named or Element.I64
        takes_scalar, scalar = "scalar" in cls.get_irdl_definition().properties, dict[str, list[Index]]()
        while not (cls.WRITES and parser.parse_optional_keyword("to")):
            if places and not cls.WRITES:
                break
            if places or scalar or "scalar" in properties:
                parser.parse_punctuation(",", " or 'to'")
            wants_scalar = takes_scalar and not scalar and "scalar" not in properties
            value = parse_optional_value(parser)
            if value and wants_scalar and value.type in _SCALAR_TYPES:
                scalar["runtime_scalar"] = [parse_scalar(parser, element, value)]
            elif value:
                places.append(_parse_offset(parser, value))
            elif wants_scalar and _NEGATED_VALUE.match(parser.lexer.input.content, parser.pos):
                scalar["runtime_scalar"] = [parse_scalar(parser, element)]
            elif wants_scalar:
                properties["scalar"] = BitsAttr(encode(parse_number(parser), element))
            else:
                parser.raise_error("expected a buffer")
        if cls.WRITES:
            places.append(_parse_offset(parser, parse_value(parser)))
        clauses = cls._parse_clauses(parser, named) | scalar
        attributes = parser.parse_optional_attr_dict()
        known = cls.get_irdl_definition().properties.keys() - {"fields", *properties}
        properties |= {name: attributes.pop(name) for name in list(attributes) if name in known}
        op = cls.of(places, clauses, **properties)
        op.attributes |= attributes
        return op

    @classmethod
    def _parse_clauses(cls, parser: Parser, element: Element | None) -> dict[str, list[Index]]:
        waiting, found = {clause.keyword: clause for clause in cls.clause_defs()}, dict[str, list[Index]]()
        waiting.pop("runtime_scalar", None)
        while keyword := parser.parse_optional_keyword_in(waiting):
            clause, start = waiting.pop(keyword), parser.pos
            if clause.is_scalar and element is None:
                parser.raise_error(
                    f"{cls.name} needs the type of its {keyword} before its first buffer", start
                )
            elif clause.is_scalar and element:
                found[keyword] = [parse_scalar(parser, element)]
            elif clause.length == 1:
                found[keyword] = [parse_expression(parser)]
            else:
                found[keyword] = parser.parse_list(parser.Delimiter.SQUARE, lambda: parse_expression(parser))
            if clause.length not in (None, len(found[keyword])):
                parser.raise_error(f"{keyword} takes {clause.length} numbers", start)
        for clause in waiting.values():
            if clause.default is None and not clause.optional:
                parser.raise_error(f"{cls.name} needs a '{clause.keyword}' clause")
        return found

    def print(self, printer: Printer) -> None:
        places = self.places
        sources = places[:-1] if self.WRITES else places
        if words := self.spell_words():
            printer.print_string(f" {words}")
        for position, place in enumerate(sources):
            printer.print_string(", " if position else " ")
            _print_place(printer, place)
        if isinstance(scalar := self.properties.get("scalar"), BitsAttr):
            printer.print_string(f"{',' if sources else ''} {spell_number(scalar.data, self.element)}")
        clauses = self.clauses
        for value in clauses.pop("runtime_scalar", ()):
            printer.print_string(", " if sources else " ")
            print_scalar(printer, value, self.element)
        if self.WRITES:
            printer.print_string(" to ")
            _print_place(printer, places[-1])
        for clause in self.clause_defs():
            field = clauses.get(clause.keyword, ())
            if any(index != clause.default for index in field):
                printer.print_string(f" {clause.keyword} {'' if clause.length == 1 else '['}")
                printer.print_list(field, partial(self._print_entry, printer, clause))
                printer.print_string("" if clause.length == 1 else "]")
        spelled = ("fields", "scalar", "function", *self.ELEMENTS, *self.WORDS)
        printer.print_op_attributes(self.properties | self.attributes, reserved_attr_names=spelled)

    def _print_entry(self, printer: Printer, clause: Clause, index: Index) -> None:
        if clause.is_scalar:
            print_scalar(printer, index, self.element)
        elif clause.is_bits and isinstance(index, int):
            printer.print_string(f"0x{index % (1 << 64):X}")
        else:
            print_expression(printer, index)


def _parse_offset(parser: Parser, buffer: SSAValue) -> Place:
    if not parser.parse_optional_punctuation("["):
        return buffer, 0
    offset = parse_expression(parser)
    parser.parse_punctuation("]")
    return buffer, offset


def _print_place(printer: Printer, place: BufferPlace) -> None:
    printer.print_ssa_value(place.buffer)
    if place.offset != 0:
        with printer.in_square_brackets():
            print_expression(printer, place.offset)
