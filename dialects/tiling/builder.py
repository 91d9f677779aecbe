"""Builds `tiling` programs: the host's buffers and launches, and the body of each kernel.

```python
tile = builder.alloc(Memory.UB, 4096, "tile", copies=2)
with builder.loop(0, 8) as i:
    slot = builder.slot(tile, i)
    builder.instruction(tiling.CopyOp, [(x, i * 4096), (slot, 0)], length=4096)
    builder.vector(Function.RELU, Element.F32, [(slot, 0), (slot, 0)], count=1024)
```

An `Index` is a number or a sum of multiples of values, and `+`, `-` and `*` by a number work on it.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, TypeVar

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ArrayAttr, IndexType, IntegerAttr, LocationAttr, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from ...hardware.soc import Soc
from ...hardware.units import CoreKind, Memory, round_up
from ..arithmetic import Function
from ..elements import Array, Element
from .attributes import FunctionAttr
from .buffers import AllocOp, PeerOp, PickOp, SlotOp
from .cores import CorePartOp, OnCubeOp, OnVectorOp
from .debugging import AssertOp
from .host import LaunchOp, ListOp, TableOp, WorkspaceOp
from .instruction import Instruction, Place
from .linear import Index, Linear, materialize
from .scalar import ReadOp
from .sync import SyncAllOp
from .vector import VectorOp

_Op = TypeVar("_Op", bound=Operation)
_Instruction = TypeVar("_Instruction", bound=Instruction)
_Binary = Callable[[SSAValue, SSAValue], Operation]
_INDEX = IndexType()


class GmRing(NamedTuple):
    """For each block of a mixed launch, `copies` slots that lie `pitch` bytes apart."""

    buffer: SSAValue
    copies: int
    pitch: int


class HostBuilder:
    """Collects the host's ops in order. Equal tables and lists are declared once."""

    def __init__(self, soc: Soc, location: LocationAttr) -> None:
        self.soc, self.location = soc, location
        self.ops: list[Operation] = []
        self._declared: dict[Hashable, SSAValue] = {}

    def declare(self, op: Operation, name: str | None) -> SSAValue:
        """Adds an op that gives a buffer or a list."""
        op.location, op.results[0].name_hint = self.location, name
        self.ops.append(op)
        return op.results[0]

    def workspace(self, size: int, name: str) -> SSAValue:
        return self.declare(WorkspaceOp(size), name)

    def table(self, entries: Array | Sequence[int], name: str) -> SSAValue:
        """Constants in `gm`. A list of numbers becomes 64-bit integers."""
        values = np.array(entries, np.int64) if isinstance(entries, Sequence) else entries
        if (key := values.tobytes()) not in self._declared:
            self._declared[key] = self.declare(TableOp(values), name)
        return self._declared[key]

    def listed(self, buffers: Sequence[SSAValue]) -> SSAValue:
        if (key := tuple(buffers)) not in self._declared:
            self._declared[key] = self.declare(ListOp(buffers), "buffers")
        return self._declared[key]


class KernelBuilder:
    """Appends to a launch. It folds index maths on numbers, and leaves repeats to the stock `cse` and `licm`."""

    def __init__(self, launch: LaunchOp, host: HostBuilder) -> None:
        self.launch, self.host, self.soc = launch, host, host.soc
        self.cores: int = launch.cores.value.data
        self.core: Index = Linear.of(launch.core)
        """The number of the core that runs the kernel, or in a mixed launch that of its block."""
        self.location = launch.location
        """The source location that the next ops get."""
        self._top = self._block = launch.body.block
        self._constants: dict[int, Operation] = {}

    def describe(self, lines: Iterable[str]) -> None:
        """Adds to the launch's plan, which tells a reader how the work is cut up."""
        self.launch.plan = ArrayAttr([*self.launch.plan, *map(StringAttr, lines)])

    def insert(self, op: _Op, name: str | None = None) -> _Op:
        op.location = self.location
        self._block.add_op(op)
        if name:
            op.results[0].name_hint = name
        return op

    def instruction(
        self, op_type: type[_Instruction], places: Sequence[Place], **clauses: Index | Sequence[Index]
    ) -> _Instruction:
        """An instruction that needs no properties. Each place is a buffer and a byte offset, sources first."""
        return self.insert(op_type.of(places, clauses))

    def vector(
        self,
        function: Function,
        element: Element,
        places: Sequence[Place],
        **clauses: Index | Sequence[Index],
    ) -> VectorOp:
        return self.insert(
            VectorOp.of(places, clauses, function=FunctionAttr(function), element_type=element.ir_type)
        )

    def alloc(
        self, memory: Memory, size: int, name: str, copies: int = 1, exclusive: bool = False
    ) -> SSAValue:
        return self.insert(AllocOp(memory, size, copies, exclusive=exclusive), name).result

    def slot(self, buffer: SSAValue, number: Index) -> SSAValue:
        """Of a buffer with several copies, the one that round `number` uses."""
        return self.insert(SlotOp.of(buffer, number), f"{buffer.name_hint or 'buffer'}_slot").result

    def pick(self, buffers: Sequence[SSAValue], number: Index, name: str) -> SSAValue:
        """One of several `gm` buffers, chosen at run time."""
        return self.insert(PickOp.of(self.host.listed(buffers), number), name).result

    def value(self, index: Index) -> SSAValue:
        """An index expression as one value, for the ops that take no expressions."""
        return materialize(index, self._constant, self.insert)

    def entry(self, table: SSAValue, number: Index, name: str) -> Index:
        """Reads one entry of a table of 64-bit integers."""
        read = ReadOp.of([(table, number * Element.I64.size)], {}, element_type=Element.I64.ir_type)
        return Linear.of(self.insert(read, name).results[0])

    def minimum(self, a: Index, b: Index, name: str | None = None) -> Index:
        return self._fold(arith.MinSIOp, min, a, b, name)

    def maximum(self, a: Index, b: Index, name: str | None = None) -> Index:
        return self._fold(arith.MaxSIOp, max, a, b, name)

    def product(self, a: Index, b: Index, name: str | None = None) -> Index:
        if isinstance(a, int):
            return b * a
        return a * b if isinstance(b, int) else self._fold(arith.MuliOp, int.__mul__, a, b, name)

    def quotient(self, a: Index, b: Index, name: str | None = None) -> Index:
        """Rounded down."""
        return a if b == 1 else self._fold(arith.FloorDivSIOp, int.__floordiv__, a, b, name)

    def ceil_quotient(self, a: Index, b: int, name: str | None = None) -> Index:
        """Rounded up: how many units of `b` it takes to cover `a`."""
        return self.quotient(a + (b - 1), b, name)

    def round_up(self, a: Index, unit: int) -> Index:
        return self.ceil_quotient(a, unit) * unit

    def remainder(self, a: Index, b: Index, name: str | None = None) -> Index:
        """Of an `a` that is not negative."""
        return 0 if b == 1 else self._fold(arith.RemSIOp, int.__mod__, a, b, name)

    def digits(self, number: Index, counts: Sequence[int]) -> list[Index]:
        """The indices in a nest of loops with these counts, from the number of a step of the whole nest."""
        outermost = next((position for position, count in enumerate(counts) if count > 1), len(counts))
        digits: list[Index] = [0] * len(counts)
        for position in reversed(range(outermost + 1, len(counts))):
            digits[position] = self.remainder(number, counts[position])
            number = self.quotient(number, counts[position])
        if outermost < len(counts):
            digits[outermost] = number
        return digits

    @contextmanager
    def loop(self, start: Index, stop: Index, name: str = "i") -> Generator[Index, None, None]:
        """What is inserted within the `with` block goes into a loop. Gives the loop's index."""
        body = Block(arg_types=[_INDEX])
        body.args[0].name_hint = name
        self.insert(scf.ForOp(self.value(start), self.value(stop), self.value(1), [], body))
        with self._inside(body):
            yield Linear.of(body.args[0])

    def accumulate(
        self, steps: Index, initial: Index, advance: Callable[[Index, Index], Index], name: str
    ) -> Index:
        """A loop that carries one value. `advance` takes the step's number and that value, and gives the next."""
        body = Block(arg_types=[_INDEX, _INDEX])
        body.args[0].name_hint, body.args[1].name_hint = "step", "so_far"
        bounds = self.value(0), self.value(steps), self.value(1)
        loop = self.insert(scf.ForOp(*bounds, [self.value(initial)], body), name)
        with self._inside(body) as yielded:
            yielded.append(self.value(advance(Linear.of(body.args[0]), Linear.of(body.args[1]))))
        return Linear.of(loop.results[0])

    @contextmanager
    def strided(
        self, places: Sequence[Place], loops: Iterable[tuple[Index, *tuple[int, ...]]]
    ) -> Generator[list[Place], None, None]:
        """The places within a nest of loops.

        Each loop has a count, and then a stride for every place, or just for the first and the last.
        """
        moved = list(places)
        with ExitStack() as nest:
            for count, *strides in loops:
                index = nest.enter_context(self.loop(0, count, "i"))
                for at, stride in zip((*range(len(strides) - 1), -1), strides, strict=True):
                    moved[at] = moved[at][0], moved[at][1] + index * stride
            yield moved

    @contextmanager
    def when_less(self, a: Index, b: Index) -> Generator[None, None, None]:
        """What is inserted within the `with` block runs only if `a < b`."""
        condition, body = self.insert(arith.CmpiOp(self.value(a), self.value(b), "slt")), Block()
        self.insert(scf.IfOp(condition, [], Region(body)))
        with self._inside(body):
            yield

    def require_below(self, index: Index, stop: Index, message: str, values: Sequence[Index]) -> None:
        """Stops the run with an `InputError` unless `0 <= index < stop`. `values` go into the message's `{}`s."""
        fits = self.insert(arith.CmpiOp(self.value(index), self.value(stop), "ult"), "fits")
        self.insert(AssertOp.of(fits.result, message, values, blames_input=True))

    @contextmanager
    def on_cube(self) -> Generator[None, None, None]:
        """In a mixed launch, only the cube core runs what is inserted within the `with` block."""
        with self._in_part(OnCubeOp()):
            yield

    @contextmanager
    def on_vector(self) -> Generator[Index, None, None]:
        """The same for the vector cores. Gives the core's number in its block, below `vector_cores_per_block`."""
        with self._in_part(part := OnVectorOp()):
            yield Linear.of(part.sub_block) if self.vector_cores_per_block > 1 else 0

    @contextmanager
    def as_core(self, core: Index, cores: int) -> Generator[None, None, None]:
        """Within the `with` block, work is shared out as if this were core `core` of `cores`."""
        before, self.core, self.cores = (self.core, self.cores), core, cores
        yield
        self.core, self.cores = before

    @property
    def vector_cores_per_block(self) -> int:
        return self.launch.kind.data.cores_of(CoreKind.VECTOR) if self.launch.kind else 1

    def ring(self, size: int, name: str, copies: int = 2) -> GmRing:
        """Workspace through which the parts of each block hand tiles of `size` bytes to each other."""
        pitch = round_up(size, self.soc.timing.line_bytes)
        return GmRing(self.host.workspace(self.cores * copies * pitch, name), copies, pitch)

    def ring_slot(self, ring: GmRing, number: Index) -> Place:
        """This block's place for tile `number`. Parts overlap if that is a loop's index plus a constant."""
        slot = self.remainder(number, ring.copies, "slot")
        return ring.buffer, (self.core * ring.copies + slot) * ring.pitch

    def peer(self, buffer: SSAValue, sub_block: Index) -> SSAValue:
        """For the cube core, a buffer in the UB of one of its vector cores."""
        return self.insert(PeerOp.of(buffer, sub_block), f"{buffer.name_hint or 'buffer'}_peer").result

    def sync_all(self, vector_only: bool = False) -> None:
        """A barrier across cores. `tiling-insert-sync` orders neither two blocks nor two vector cores."""
        self.insert(SyncAllOp(vector_only))

    @contextmanager
    def _in_part(self, part: CorePartOp) -> Generator[None, None, None]:
        outside, self._block = self._block, self.insert(part).body.block
        yield
        self._block = outside

    @contextmanager
    def _inside(self, body: Block) -> Generator[list[SSAValue], None, None]:
        outside, self._block = self._block, body
        yielded: list[SSAValue] = []
        yield yielded
        self.insert(scf.YieldOp(*yielded))
        self._block = outside

    def _constant(self, number: int) -> SSAValue:
        if number not in self._constants:
            op = arith.ConstantOp.create(
                properties={"value": IntegerAttr(number, _INDEX)}, result_types=[_INDEX]
            )
            op.location, op.result.name_hint = self.location, f"c{number}".replace("-", "m")
            if self._constants:
                self._top.insert_op_after(op, next(reversed(self._constants.values())))
            elif self._top.first_op:
                self._top.insert_op_before(op, self._top.first_op)
            else:
                self._top.add_op(op)
            self._constants[number] = op
        return self._constants[number].results[0]

    def _fold(
        self, op_type: _Binary, fold: Callable[[int, int], int], a: Index, b: Index, name: str | None
    ) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return fold(a, b)
        return Linear.of(self._apply(op_type, self.value(a), self.value(b), name))

    def _apply(self, op_type: _Binary, a: SSAValue, b: SSAValue, name: str | None = None) -> SSAValue:
        return self.insert(op_type(a, b), name).results[0]
