"""`CallWriter`, through which every instruction writes its call, and the calls of the copies and the scalar unit."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from functools import singledispatch

from xdsl.ir import Operation, SSAValue

from ....dialects import tiling
from ....dialects.elements import Element
from ....dialects.literals import BitsAttr
from ....dialects.locations import error_at
from ....dialects.tiling.attributes import memory_of
from ....dialects.tiling.buffers import origins
from ....dialects.tiling.copies import MAX_STRIDED_AXES
from ....dialects.tiling.linear import Linear
from ....dialects.tiling.operands import SCALAR_FLOATS
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory
from ..calls.copies import length_unit
from .code import Code, CType, literal, unsigned
from .scalars import Expression, Scalars, spell
from .tensors import Tensors


class CallWriter:
    """The text of one kernel, as far as it is written."""

    def __init__(self, launch: tiling.LaunchOp, soc: Soc) -> None:
        self.soc, self.code = soc, Code()
        self.scalars = Scalars(self.code)
        self.tensors = Tensors(launch, soc, self.code, self.scalars)
        self.at = self.tensors.at
        self.is_3510 = soc.architecture == "3510"
        """Its calls have structs and units of their own."""
        self.written: set[SSAValue] = {
            origin
            for op in launch.walk()
            if isinstance(op, tiling.Instruction) and op.WRITES
            for origin in origins(op.buffers[-1])
        }

    def call(self, name: str, *arguments: str | Expression) -> None:
        self.code.add(f"{applied(name, *arguments)};")

    def units(self, size: tiling.Index, unit: int = 1) -> Expression:
        """A clause's value, counted in units of that many bytes."""
        return self.scalars.divide(self.scalars[size], unit)

    def scalar(self, op: tiling.Instruction, seen_as: Element | None = None) -> str:
        if isinstance(number := op.properties.get("scalar"), BitsAttr):
            return literal(number.data, seen_as or op.element)
        return self.scalars.element(op.clause("runtime_scalar")[0], op.element, seen_as)

    def moved_as(self, row: str, element: Element) -> Element:
        """A type as wide that a call takes, if it only moves its elements. `row` is its name in the chip's table."""
        if self.soc.has_instruction(row, element):
            return element
        listed = filter(None, map(Element.from_spelling, self.soc.instructions.get(row, ())))
        alike = sorted((each for each in listed if each.bits == element.bits), key=lambda each: each.is_float)
        return alike[0] if alike else unsigned(element.bits)

    @contextmanager
    def struct(self, declaration: str, **fields: str | Expression | None) -> Generator[None]:
        """A scope with a struct called `params`. Fields that are None keep their defaults."""
        with self.code.block():
            self.code.add(f"{declaration};")
            given = {name: value for name, value in fields.items() if value is not None}
            self.code.add(*(f"params.{name} = {_text(value)};" for name, value in given.items()))
            yield

    @contextmanager
    def atomically(self, op: tiling.MayStoreAtomically) -> Generator[None]:
        if op.atomic:
            self.call(f"SetAtomic{op.atomic.function.data.title()}<{CType.of(op.atomic.element)}>")
        yield
        if op.atomic:
            self.call("DisableDmaAtomic")


def _text(argument: str | Expression) -> str:
    if isinstance(argument, bool):
        return str(argument).lower()
    return argument if isinstance(argument, str) else spell(argument)


def applied(name: str, *arguments: str | Expression) -> str:
    """A call, or a struct from its constructor. Unlike braces, that lets an `int64_t` fill a narrower field."""
    return f"{name}({', '.join(map(_text, arguments))})"


@singledispatch
def write_call(op: Operation, writer: CallWriter) -> None:
    """Writes the call of an instruction. One from another package can be registered here."""
    raise error_at(op, f"{op.name} has no counterpart in Ascend C")


def _held_as(element: Element) -> Element:
    """The type itself if the scalar unit has it, or else unsigned integers of its width."""
    return element if element.is_integer or element in SCALAR_FLOATS else unsigned(element.bits)


def _copied_as(op: tiling.Instruction, writer: CallWriter, sizes: Iterable[tiling.Index] = ()) -> Element:
    """The type of a copy: what its buffers hold, if its offsets and `sizes` are whole elements of that."""
    if isinstance(op.atomic, tiling.AtomicAttr):
        return op.atomic.element
    amounts = [writer.scalars[each] for each in (*op.field(0), *sizes)]
    for element in writer.tensors.contents(*op.buffers):
        if all(writer.scalars.known(each).divisor % element.size == 0 for each in amounts):
            return _held_as(element)
    return Element.UI8


@write_call.register
def _(op: tiling.CopyOp, writer: CallWriter) -> None:
    element, target = _copied_as(op, writer), op.path[1]
    unit = length_unit(writer.soc, target)
    if target in (Memory.BT, Memory.FIX):
        sums = next(writer.tensors.contents(op.destination.buffer), Element.F32)
        element = sums if target is Memory.BT else Element.UI64
    places = writer.at(op.destination, element), writer.at(op.source, element, op.bypasses_l2)
    if op.bursts == 1 and target not in (Memory.BT, Memory.FIX):
        extent = writer.units(op.length, element.size)
    else:
        gaps = writer.units(op.gaps[0], BLOCK), writer.units(op.gaps[1], unit)
        extent = applied("DataCopyParams", writer.units(op.bursts), writer.units(op.length, unit), *gaps)
    with writer.atomically(op):
        writer.call("DataCopy", *places, extent)


@write_call.register
def _(op: tiling.CopyPadOp, writer: CallWriter) -> None:
    element = _held_as(op.element) if op.elements else _copied_as(op, writer, [op.length, *op.padding])
    kind = CType.of(element)
    gaps = (
        writer.units(gap, 1 if at is Memory.GM else BLOCK) for gap, at in zip(op.gaps, op.path, strict=True)
    )
    arguments = [
        writer.at(op.destination, element),
        writer.at(op.source, element, op.bypasses_l2),
        applied("DataCopyExtParams", writer.units(op.bursts), writer.units(op.length), *gaps, 0),
    ]
    if op.path[0] is Memory.GM:
        padding: list[str | Expression] = []
        if op.padding or op.value is not None:
            margins = (writer.units(margin, element.size) for margin in op.padding or (0, 0))
            value = writer.scalars.element(op.value or 0, op.element if op.elements else element, element)
            padding = [op.value is not None, *margins, value]
        arguments.append(applied(f"DataCopyPadExtParams<{kind}>", *padding))
    with writer.atomically(op):
        writer.call(f"DataCopyPad<{kind}, PaddingMode::Compact>" if op.compact else "DataCopyPad", *arguments)


@write_call.register
def _(op: tiling.LoadStridedOp, writer: CallWriter) -> None:
    axes = [op.source_strides, op.destination_strides, op.shape]
    runs: list[list[Expression]] = [[], [], []]
    if len(op.shape) == MAX_STRIDED_AXES and isinstance(op.length, int):
        element = unsigned(op.length * 8)
    else:
        element = _copied_as(op, writer, [op.length, *op.source_strides, *op.destination_strides])
        runs = [[1], [1], [writer.units(op.length, element.size)]]
    lists: list[str] = []
    for run, entries, unit, width in zip(
        runs, axes, (element.size, element.size, 1), (64, 32, 32), strict=True
    ):
        values: list[Expression] = [*run, *(writer.units(entry, unit) for entry in reversed(entries))]
        texts = (
            f"uint{width}_t({spell(each)})" if isinstance(each, Linear) else spell(each) for each in values
        )
        lists.append(f"{{{', '.join(texts)}}}")
    types = f"{CType.of(element)}, {len(runs[0]) + len(op.shape)}"
    params = f"NdDmaParams<{types}>{{{{{', '.join(lists)}, {{}}, {{}}}}, {{}}}}"
    writer.call("NdDmaDci")
    writer.call(
        "DataCopy", writer.at(op.destination, element), writer.at(op.source, element, op.bypasses_l2), params
    )


def _sync_cache(writer: CallWriter, place: tiling.BufferPlace, element: Element) -> None:
    """Only a buffer that this kernel writes can differ from what S has in its cache. 1001 has no such call."""
    is_written = memory_of(place.buffer) is Memory.GM and not writer.written.isdisjoint(origins(place.buffer))
    if is_written and writer.soc.architecture != "1001":
        writer.call("SyncCacheLine", writer.at(place, element))


def _get_value(writer: CallWriter, place: tiling.BufferPlace, element: Element) -> str:
    _sync_cache(writer, place, element)
    return applied(
        f"{writer.tensors.view(place.buffer, element)}.GetValue", writer.tensors.index(place, element)
    )


def _set_value(writer: CallWriter, place: tiling.BufferPlace, element: Element, value: str) -> None:
    writer.call(
        f"{writer.tensors.view(place.buffer, element)}.SetValue", writer.tensors.index(place, element), value
    )
    _sync_cache(writer, place, element)


@write_call.register
def _(op: tiling.ReadOp, writer: CallWriter) -> None:
    writer.scalars.declare(op.result, "value", _get_value(writer, op.source, op.element))


@write_call.register
def _(op: tiling.WriteOp, writer: CallWriter) -> None:
    _set_value(writer, op.destination, op.element, writer.scalars.element(op.value, op.element))


@write_call.register
def _(op: tiling.MoveScalarOp, writer: CallWriter) -> None:
    element = _held_as(op.element)
    _set_value(writer, op.destination, element, _get_value(writer, op.source, element))
