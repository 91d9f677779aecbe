"""The buffers of a kernel as Ascend C's tensors.

A buffer of `tiling` is bytes, and a tensor has a type. So a buffer gets a view for each type that a call sees it as,
all declared where the buffer is:

    LocalTensor<float> scratch(TPosition::VECCALC, 27648, 6144);
    auto scratch_bf16 = scratch.ReinterpretCast<bfloat16_t>();
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.elements import Element
from ....dialects.locations import error_at
from ....dialects.tensor import TensorType
from ....dialects.tiling.buffers import origins
from ....hardware.soc import Soc
from ....hardware.units import REPEAT_BYTES, Memory, ceil_div
from .code import Code, CType
from .scalars import Expression, Scalars, spell

_POSITIONS = {
    Memory.UB: "VECCALC",
    Memory.L1: "A1",
    Memory.L0A: "A2",
    Memory.L0B: "B2",
    Memory.L0C: "CO1",
    Memory.BT: "C2",
    Memory.FIX: "C2PIPE2GM",
}


@dataclass
class _Buffer:
    stem: str
    address: str
    alloc: tiling.AllocOp | None
    """None in `gm`."""
    declarations: list[str]
    scope: set[str]
    views: dict[tuple[str, bool], str] = field(default_factory=dict[tuple[str, bool], str])
    """Their names, by their type and whether they bypass L2."""


class Tensors:
    def __init__(self, launch: tiling.LaunchOp, soc: Soc, code: Code, scalars: Scalars) -> None:
        self._launch, self._soc, self._code, self._scalars = launch, soc, code, scalars
        self._spare: tuple[str, int] | None = None
        self._buffers: dict[SSAValue, _Buffer] = {}
        self._lists: dict[SSAValue, str] = {}
        self._contents: dict[SSAValue, Element] = {}
        for op in launch.walk():
            if isinstance(op, tiling.Instruction) and op.elements:
                for position, buffer in enumerate(op.buffers):
                    is_result = op.writes(position) or op.memories[position] is Memory.BT
                    self._contents.setdefault(origins(buffer)[0], op.elements[-1 if is_result else 0])

    def begin(self, parameters: Mapping[SSAValue, str]) -> None:
        """Takes the kernel's parameters, at the top of its body."""
        for value, name in parameters.items():
            if isinstance(value.owner, tiling.ListOp):
                self._lists[value] = f"reinterpret_cast<__gm__ uint64_t*>({name})"
            else:
                self._add(value, f"{name}_gm", name, None)
        self._top = self._code.add(), self._code.scope

    def spare(self) -> tuple[str, int]:
        """A tensor of the usable bytes of `ub` above all buffers, and their number."""
        if self._spare is None:
            ends = (
                op.address.value.data + op.extent(self._soc)
                for op in self._launch.walk()
                if isinstance(op, tiling.AllocOp) and op.memory is Memory.UB and op.address is not None
            )
            start, (declarations, scope) = max(ends, default=0), self._top
            size = max(self._launch.usable(Memory.UB, self._soc) - start, 0) // REPEAT_BYTES * REPEAT_BYTES
            self._spare = name, _ = self._code.name("spare", scope), size
            declarations.append(f"LocalTensor<uint8_t> {name}(TPosition::VECCALC, {start}, {size});")
        return self._spare

    def define(self, op: tiling.AllocOp | tiling.SlotOp | tiling.PickOp | tiling.PeerOp) -> None:
        hint = op.result.name_hint
        if isinstance(op, tiling.PeerOp):
            self._buffers[op.result] = self._buffers[op.choices]
        elif isinstance(op, tiling.PickOp):
            address = f"{self._lists[op.choices]}[{spell(self._scalars[op.index])}]"
            self._add(op.result, hint or "picked", address, None)
        else:
            alloc = origins(op.result)[0].owner
            assert isinstance(alloc, tiling.AllocOp)
            if alloc.address is None:
                raise error_at(alloc, "this buffer needs an address: give it `at N`, or run tiling-allocate")
            index = self._scalars[op.index] if isinstance(op, tiling.SlotOp) else 0
            copy = self._scalars.modulo(index, alloc.copies.value.data)
            address = spell(copy * alloc.pitch(self._soc) + alloc.address.value.data)
            self._add(op.result, (hint or alloc.memory).removesuffix("_slot"), address, alloc)

    def _add(self, value: SSAValue, stem: str, address: str, alloc: tiling.AllocOp | None) -> None:
        self._buffers[value] = _Buffer(stem, address, alloc, self._code.add(), self._code.scope)

    def contents(self, *buffers: SSAValue) -> Iterator[Element]:
        """The types that these buffers seem to hold, the likeliest first."""
        found = [origins(buffer)[0] for buffer in buffers]
        yield from (each.type.element for each in found if isinstance(each.type, TensorType))
        yield from (self._contents[each] for each in found if each in self._contents)

    def view(self, value: SSAValue, kind: Element | CType, bypasses_l2: bool = False) -> str:
        buffer, kind = self._buffers[value], CType.of(kind) if isinstance(kind, Element) else kind
        key = kind.name, bypasses_l2 and not buffer.alloc
        if key in buffer.views:
            return buffer.views[key]
        name = self._code.name(f"{buffer.stem}_{kind.suffix}" if buffer.views else buffer.stem, buffer.scope)
        declare = buffer.declarations.append
        if not buffer.alloc:
            declare(f"auto {name} = Global<{kind}>({buffer.address});")
            if key[1]:
                declare(f"{name}.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);")
        elif buffer.views:
            declare(f"auto {name} = {next(iter(buffer.views.values()))}.ReinterpretCast<{kind}>();")
        else:
            count = ceil_div(buffer.alloc.size.value.data * 8, kind.bits)
            position = _POSITIONS[buffer.alloc.memory]
            declare(f"LocalTensor<{kind}> {name}(TPosition::{position}, {buffer.address}, {count});")
        buffer.views[key] = name
        return name

    def index(self, place: tiling.BufferPlace, kind: Element | CType) -> Expression:
        """The offset of a place, in elements."""
        offset = self._scalars[place.offset]
        return offset * 2 if kind.bits == 4 else self._scalars.divide(offset, kind.bits // 8)

    def at(self, place: tiling.BufferPlace, kind: Element | CType, bypasses_l2: bool = False) -> str:
        view, index = self.view(place.buffer, kind, bypasses_l2), self.index(place, kind)
        return view if index == 0 else f"{view}[{spell(index)}]"
