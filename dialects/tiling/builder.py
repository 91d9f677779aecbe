"""Writes the body of a kernel: its index maths, loops and buffers."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from ...hardware.units import Memory
from .. import tiling
from ..elements import Element
from . import Index, Linear
from .instruction import Place

_Op = TypeVar("_Op", bound=Operation)
_Binary = Callable[[SSAValue, SSAValue], Operation]


class KernelBuilder:
    """Appends to a launch. Index maths folds constants, and computes nothing twice within a region."""

    def __init__(self, launch: tiling.LaunchOp) -> None:
        self.core: Index = Linear.of(launch.core)
        self.location = launch.location
        """The source location that the next ops get."""
        self._top = self._block = launch.body.block
        self._constants: dict[int, Operation] = {}
        self._known: dict[tuple[_Binary, SSAValue, SSAValue], SSAValue] = {}

    def insert(self, op: _Op, name: str | None = None) -> _Op:
        op.location = self.location
        self._block.add_op(op)
        if name:
            op.results[0].name_hint = name
        return op

    def alloc(
        self, memory: Memory, size: int, name: str, copies: int = 1, exclusive: bool = False
    ) -> SSAValue:
        return self.insert(tiling.AllocOp(memory, size, copies, exclusive=exclusive), name).result

    def value(self, index: Index) -> SSAValue:
        """An index expression as one value, for the ops that take no expressions."""
        if isinstance(index, int):
            return self._constant(index)
        terms = [v if k == 1 else self._apply(arith.MuliOp, v, self._constant(k)) for v, k in index.terms]
        total, *others = terms + ([self._constant(index.constant)] if index.constant else [])
        for term in others:
            total = self._apply(arith.AddiOp, total, term)
        return total

    def entry(self, table: SSAValue, number: Index, name: str) -> Index:
        """Of a table of 64-bit integers."""
        read = tiling.ReadOp.of([(table, number * Element.I64.size)], {}, element_type=Element.I64.ir_type)
        return Linear.of(self.insert(read, name).results[0])

    def minimum(self, a: Index, b: Index, name: str | None = None) -> Index:
        return self._fold(arith.MinSIOp, min, a, b, name)

    def maximum(self, a: Index, b: Index, name: str | None = None) -> Index:
        return self._fold(arith.MaxSIOp, max, a, b, name)

    def quotient(self, a: Index, b: int, name: str | None = None) -> Index:
        """Rounded down."""
        return a if b == 1 else self._fold(arith.FloorDivSIOp, int.__floordiv__, a, b, name)

    def remainder(self, a: Index, b: int, name: str | None = None) -> Index:
        """Of an `a` that is not negative."""
        return 0 if b == 1 else self._fold(arith.RemSIOp, int.__mod__, a, b, name)

    @contextmanager
    def loop(self, start: Index, stop: Index, name: str) -> Generator[Index, None, None]:
        body = Block(arg_types=[IndexType()])
        body.args[0].name_hint = name
        self.insert(scf.ForOp(self.value(start), self.value(stop), self.value(1), [], body))
        with self._inside(body):
            yield Linear.of(body.args[0])

    def accumulate(
        self, steps: Index, initial: Index, advance: Callable[[Index, Index], Index], name: str
    ) -> Index:
        """A loop that carries one value. `advance` takes the step's number and that value, and gives the next."""
        body = Block(arg_types=[IndexType(), IndexType()])
        body.args[0].name_hint, body.args[1].name_hint = "step", "so_far"
        bounds = self.value(0), self.value(steps), self.value(1)
        loop = self.insert(scf.ForOp(*bounds, [self.value(initial)], body), name)
        with self._inside(body) as yielded:
            yielded.append(self.value(advance(Linear.of(body.args[0]), Linear.of(body.args[1]))))
        return Linear.of(loop.results[0])

    @contextmanager
    def strided(
        self, places: Sequence[Place], loops: Iterable[tuple[Index, int, int]]
    ) -> Generator[list[Place], None, None]:
        """The places within a nest of loops. Each loop has a count, and a stride for the first and the last place."""
        moved = list(places)
        with ExitStack() as nest:
            for count, *strides in loops:
                index = nest.enter_context(self.loop(0, count, "i"))
                for at, stride in zip((0, -1), strides, strict=True):
                    moved[at] = moved[at][0], moved[at][1] + index * stride
            yield moved

    @contextmanager
    def when_less(self, a: Index, b: Index) -> Generator[None, None, None]:
        condition, body = self.insert(arith.CmpiOp(self.value(a), self.value(b), "slt")), Block()
        self.insert(scf.IfOp(condition, [], Region(body)))
        with self._inside(body):
            yield

    @contextmanager
    def _inside(self, body: Block) -> Generator[list[SSAValue], None, None]:
        outside = self._block, self._known
        self._block, self._known = body, dict(self._known)
        yielded: list[SSAValue] = []
        yield yielded
        self.insert(scf.YieldOp(*yielded))
        self._block, self._known = outside

    def _constant(self, number: int) -> SSAValue:
        if number not in self._constants:
            op = arith.ConstantOp(IntegerAttr(number, IndexType()))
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
        if (op_type, a, b) not in self._known:
            self._known[op_type, a, b] = self.insert(op_type(a, b), name).results[0]
        return self._known[op_type, a, b]
