"""Translates a kernel, once, into a Python function that lists the events of one core.

The generated text holds only numbers and names made here. Nothing that a program spells becomes code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, i1, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import tiling
from ...dialects.locations import error_at
from ...dialects.tiling.linear import Linear, spell_index
from ...hardware.units import Pipe
from .buffers import Buffer
from .dataflow import block_of, shaping, sources
from .faults import FaultKind, ScalarRefusal
from .host import Host
from .index_maths import HELPERS, formula
from .steps import Decoder, Event, Kind, Step, flag_step


class Tracer(Protocol):
    """What a translated kernel calls."""

    events: list[Event]

    def loop(self, op: scf.ForOp, start: int, stop: int, step: int, shape: Shape | None) -> Iterable[int]: ...

    def read(self, event: Event) -> int: ...


Shape = Callable[[Any], Sequence[Any]]
"""For an array of a loop's indices, the values that decide how much work each of those iterations is."""


class Translator:
    def __init__(self, host: Host) -> None:
        self.host, self.soc = host, host.soc
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {"__builtins__": {}, **HELPERS}
        self.names: dict[SSAValue, str] = {}
        self.buffers: list[Buffer] = []
        self.loop_sizes: dict[Operation, int] = {}
        self.data_reads: list[tiling.ReadOp] = []

    def translate(self, launch: tiling.LaunchOp) -> Callable[[Tracer, int], None]:
        self.lines += [
            f"def kernel(tracer, {self.define(launch.core)}):",
            " emit, at0 = tracer.events.append, ()",
        ]
        self.block(launch.body.block, " ", 0, ())
        exec(compile("\n".join(self.lines), "<kernel>", "exec"), self.scope)
        return self.scope["kernel"]

    def constant(self, value: object) -> str:
        self.scope[name := f"k{len(self.scope)}"] = value
        return name

    def define(self, value: SSAValue) -> str:
        return self.names.setdefault(value, f"v{len(self.names)}")

    def name(self, value: SSAValue) -> str:
        if value not in self.names:
            buffers, op = self.host.by_value, value.owner
            found = (
                [buffers[each] for each in op.buffers] if isinstance(op, tiling.ListOp) else buffers[value]
            )
            self.names[value] = self.constant(found)
        return self.names[value]

    def expression(self, op: Operation, index: int | Linear[int]) -> str:
        return spell_index(index, lambda at: self.name(op.operands[at]))

    def block(self, block: Block, indent: str, depth: int, results: Sequence[SSAValue]) -> None:
        """`results` receive what the block yields, and `depth` counts the loops around it."""
        self.lines.append(f"{indent}pass")
        for op in block.ops:
            if isinstance(op, scf.ForOp):
                self.loop(op, indent, depth)
            elif isinstance(op, scf.IfOp):
                self.lines.append(f"{indent}if {self.name(op.cond)} & 1:")
                self.block(op.true_region.block, indent + " ", depth, op.results)
                for otherwise in op.false_region.blocks:
                    self.lines.append(f"{indent}else:")
                    self.block(otherwise, indent + " ", depth, op.results)
            elif isinstance(op, scf.YieldOp):
                self.assign(op, indent, results, op.operands)
            elif line := self.statement(op, depth):
                self.lines.append(indent + line)

    def assign(
        self, op: Operation, indent: str, targets: Sequence[SSAValue], values: Sequence[SSAValue]
    ) -> None:
        if [value.type for value in targets] != [value.type for value in values]:
            raise error_at(op, "the values that a region yields do not match its results")
        _require_indices(op, targets)
        if targets:
            left, right = ", ".join(map(self.define, targets)), ", ".join(map(self.name, values))
            self.lines.append(f"{indent}{left} = {right}")

    def loop(self, op: scf.ForOp, indent: str, depth: int) -> None:
        body = op.body.block
        index, *carried = body.args
        _require_indices(op, [index])
        self.loop_sizes[op] = len(body.ops)
        self.assign(op, indent, carried, op.iter_args)
        step = f"{self.constant(partial(_step, op))}({self.name(op.step)}, at{depth})"
        bounds = f"{self.name(op.lb)}, {self.name(op.ub)}, {step}"
        header = len(self.lines)
        self.lines.append(f"{indent} at{depth + 1} = at{depth} + ({self.define(index)},)")
        self.block(body, indent + " ", depth + 1, carried)
        shape = [] if carried else self.shape_function(body, f"shape{depth}")
        call = f"tracer.loop({self.constant(op)}, {bounds}, {f'shape{depth}' if shape else None})"
        self.lines[header:header] = [indent + line for line in (*shape, f"for {self.name(index)} in {call}:")]
        self.assign(op, indent, op.results, carried)

    def shape_function(self, body: Block, name: str) -> list[str]:
        """The lines of a `Shape` for this loop, or none if its iterations cannot be told apart in advance."""
        local = [value for value in sources(shaping(body), body) if block_of(value) is body]
        needed = sources(local)
        lines = [f"def {name}({self.name(body.args[0])}):"]
        for op in body.ops:
            if needed.isdisjoint(op.results) or isinstance(op, arith.ConstantOp):
                continue
            if isinstance(op, tiling.ReadOp) and op not in self.data_reads:
                table = self.constant(partial(_look_up, self.host.by_value[op.buffers[0]], op))
                offset = self.expression(op, op.fields.data[0][0])
                lines.append(f" {self.name(op.result)} = {table}({offset})")
            elif text := formula(op):
                lines.append(f" {self.name(op.results[0])} = {text.format(*map(self.name, op.operands))}")
            else:
                return []
        return [*lines, f" return [{', '.join(sorted(map(self.name, local)))}]"]

    def statement(self, op: Operation, depth: int) -> str | None:
        match op:
            case tiling.Instruction():
                return self.instruction(op, depth)
            case tiling.FlagOp():
                self.require_pipes(op, op.source.data, op.destination.data)
                step = self.constant(cache(partial(flag_step, op, self.soc)))
                return f"emit(({step}({self.expression(op, op.fields.data[0][0])}), None, 0, at{depth}))"
            case tiling.BarrierOp():
                step = Step(op, Kind.BARRIER, op.pipe.data) if op.pipe else Step(op, Kind.BARRIER_ALL, Pipe.S)
                self.require_pipes(op, step.pipe)
                return f"emit(({self.constant(step)}, None, 0, at{depth}))"
            case tiling.AllocOp():
                fresh = Step(op, Kind.FRESH, Pipe.S, fresh=self.allocate(op))
                return f"emit(({self.constant(fresh)}, None, 0, at{depth}))" if depth else None
            case tiling.SlotOp() | tiling.PickOp():
                return f"{self.define(op.result)} = {self.choice(op, depth)}"
            case arith.ConstantOp() if isa(op.value, IntegerAttr):
                _require_indices(op, op.results)
                number = op.value.value.data
                self.names[op.result] = f"({number & 1 if op.result.type == i1 else number})"
                return None
            case _:
                return self.index_maths(op, depth)

    def require_pipes(self, op: Operation, *pipes: Pipe) -> None:
        for pipe in pipes:
            if not self.soc.has_pipe(pipe):
                raise error_at(op, f"{self.soc.name} has no pipe {pipe.name}")

    def choice(self, op: tiling.SlotOp | tiling.PickOp, depth: int) -> str:
        choices, index = self.name(op.operands[0]), self.expression(op, op.fields.data[0][0])
        if isinstance(alloc := op.operands[0].owner, tiling.AllocOp):
            copies = alloc.copies.value.data
            return choices if copies == 1 else f"{choices}[({index}) % {copies}]"
        return f"{self.constant(partial(_pick, op))}({choices}, {index}, at{depth})"

    def index_maths(self, op: Operation, depth: int) -> str:
        text = formula(op)
        if text is None:
            raise error_at(op, f"a kernel cannot run {op.name}; it has scf.for, scf.if and integer arith ops")
        _require_indices(op, [*op.operands, *op.results])
        operands = list(map(self.name, op.operands))
        divides = "//" in text or "%" in text or "divide" in text
        if divides and not (isinstance(op.operands[1].owner, arith.ConstantOp) and operands[1] != "(0)"):
            operands[1] = f"{self.constant(partial(_divisor, op))}({operands[1]}, at{depth})"
        return f"{self.define(op.results[0])} = {text.format(*operands)}"

    def instruction(self, op: tiling.Instruction, depth: int) -> str:
        if problem := op.unsupported(self.soc):
            raise error_at(op, problem)
        decoder = Decoder(op, self.soc)
        offsets, *clauses = op.fields.data
        places = [
            f"{self.name(b)}, {self.expression(op, at)}" for b, at in zip(op.buffers, offsets, strict=True)
        ]
        in_gm = "None, 0" if decoder.gm_position is None else places.pop(decoder.gm_position)
        numbers = [self.expression(op, index) for field in clauses for index in field]
        event = f"({self.constant(decoder.step)}({', '.join(places + numbers)}), {in_gm}, at{depth})"
        if not isinstance(op, tiling.ReadOp):
            return f"emit({event})"
        if not isinstance(op.buffers[0].owner, tiling.TableOp):
            self.data_reads.append(op)
        return f"{self.define(op.result)} = tracer.read({event})"

    def allocate(self, op: tiling.AllocOp) -> list[Buffer]:
        name, count = op.result.name_hint or "buffer", op.copies.value.data
        if op.address is None or op.address.value.data < 0:
            raise error_at(
                op, f"%{name} needs an address of 0 or more: give it `at N`, or run tiling-allocate"
            )
        if op.size.value.data > (capacity := self.soc.capacity[op.memory]):
            has = f"{self.soc.name} has {capacity:,} in {op.memory}"
            raise error_at(op, f"out-of-bounds: %{name} takes {op.size.value.data:,} bytes, and {has}")
        copies = [
            self.host.add(
                f"{name}[{copy}]" if count > 1 else name,
                op.memory,
                op.size.value.data,
                op,
                op.address.value.data + copy * op.pitch(self.soc),
            )
            for copy in range(count)
        ]
        self.buffers += copies
        self.names[op.result] = self.constant(copies if count > 1 else copies[0])
        return copies


def _require_indices(op: Operation, values: Iterable[SSAValue]) -> None:
    for value in values:
        if value.type not in (IndexType(), i1, i64):
            raise error_at(op, f"a kernel computes with index, i64 and i1 values, not {value.type}")


def _step(op: Operation, step: int, iterations: Sequence[int]) -> int:
    if step <= 0:
        cause = f"has a step of {step}, so it would never end; steps are 1 or more"
        raise ScalarRefusal(FaultKind.LIMIT, cause, op, iterations)
    return step


def _pick(op: Operation, buffers: Sequence[Buffer], index: int, iterations: Sequence[int]) -> Buffer:
    if not 0 <= index < len(buffers):
        cause = f"asks for buffer {index} of a list with [0, {len(buffers)})"
        raise ScalarRefusal(FaultKind.OUT_OF_BOUNDS, cause, op, iterations)
    return buffers[index]


def _divisor(op: Operation, value: int, iterations: Sequence[int]) -> int:
    if not value:
        raise ScalarRefusal(FaultKind.LIMIT, "divides by 0", op, iterations)
    return value


def _look_up(table: Buffer, op: tiling.ReadOp, offsets: Any) -> Any:
    """Entries of a table, for a `Shape`. Offsets out of range are left for the read itself to refuse."""
    size, data = op.element.size, (table.constant or b"") + bytes(8)
    entries = np.frombuffer(data, op.element.dtype, len(data) // size)
    return entries.take(offsets // size, mode="clip").astype(np.int64)
