"""Writes the instructions that a run issued as a `tiling` program: one branch for each block, and no loops.

Values that the kernel read appear as the numbers that they were, so the program holds for that run's input.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import tiling
from ...dialects.elements import Element
from ...dialects.locations import located
from ...dialects.tensor import TensorType
from ...hardware.units import CoreKind, Memory
from ...interpreter.device.events import BufferInstance, Event, EventKind
from ...interpreter.device.execution.tracing import CoreTrace
from .host import Launched


def unroll(launches: Sequence[Launched], arguments: Mapping[BufferInstance, TensorType]) -> ModuleOp:
    """The function takes `arguments` and then any other `gm` buffers, and returns those that are written."""
    events = [
        event for launch in launches for trace in launch.traces for event in trace.events if event.gm_buffer
    ]
    used = {event.gm_buffer: None for event in events if event.gm_buffer}
    written = {event.gm_buffer for event in events if event.decoded.gm_writes}
    types = {
        **arguments,
        **{each: TensorType([each.size], Element.UI8) for each in used if each not in arguments},
    }
    body, values, results = (
        Block(arg_types=list(types.values())),
        dict[BufferInstance, SSAValue](),
        list[SSAValue](),
    )
    for (buffer, kind), argument in zip(types.items(), body.args, strict=True):
        argument.name_hint = re.sub(r"^[^A-Za-z_]+|\W", "", buffer.name, flags=re.ASCII) or None
        values[buffer] = argument
        if buffer in written:
            body.add_op(output := tiling.OutputOp(kind, argument))
            output.result.name_hint = f"{argument.name_hint}_out"
            values[buffer] = output.result
            results.append(output.result)
    body.add_ops([*(_launch(launch, values) for launch in launches), ReturnOp(*results)])
    return ModuleOp([FuncOp("main", (list(types.values()), [each.type for each in results]), Region(body))])


def _launch(launched: Launched, in_gm: Mapping[BufferInstance, SSAValue]) -> tiling.LaunchOp:
    ran = launched.kernel.op
    launch = located(
        tiling.LaunchOp(ran.kernel_name.data, launched.kernel.blocks, kind=ran.kind and ran.kind.data), ran
    )
    used = {
        access.buffer
        for trace in launched.traces
        for event in trace.events
        for access in event.decoded.on_chip
    }
    places = {buffer: (value, 0) for buffer, value in in_gm.items()} | _allocate(used, launch.body.block)
    for number, traces in groupby(launched.traces, key=lambda trace: trace.core.block):
        block = _branch(launch.body.block, launch.core, number)
        for trace in traces:
            _write_events(trace, _part(block, trace), places)
        block.add_op(scf.YieldOp())
    return launch


def _allocate(buffers: Iterable[BufferInstance], block: Block) -> dict[BufferInstance, tuple[SSAValue, int]]:
    """Buffers that share addresses become one allocation, since in `tiling` they would not share their data."""
    groups: list[list[BufferInstance]] = []
    end = 0
    for buffer in sorted(buffers, key=lambda each: (each.memory, each.address, each.index)):
        if not groups or groups[-1][0].memory is not buffer.memory or buffer.address >= end:
            groups.append([])
            end = 0
        groups[-1].append(buffer)
        end = max(end, buffer.address + buffer.size)
    places: dict[BufferInstance, tuple[SSAValue, int]] = {}
    for group in groups:
        first, end = group[0], max(each.address + each.size for each in group)
        block.add_op(
            op := located(tiling.AllocOp(first.memory, end - first.address, address=first.address), first.op)
        )
        op.result.name_hint = first.op.results[0].name_hint
        places |= {each: (op.result, each.address - first.address) for each in group}
    return places


def _branch(block: Block, index: SSAValue, number: int) -> Block:
    """A new branch that is taken where `index` is `number`."""
    constant = arith.ConstantOp.from_int_and_width(number, IndexType())
    condition = arith.CmpiOp(index, constant, "eq")
    block.add_ops([constant, condition, scf.IfOp(condition, [], Region(inner := Block()))])
    return inner


def _part(block: Block, trace: CoreTrace) -> Block:
    roles, role = trace.kernel.roles, trace.core.role
    if len(roles) == 1:
        return block
    block.add_op(part := tiling.OnCubeOp() if role.kind is CoreKind.CUBE else tiling.OnVectorOp())
    if isinstance(part, tiling.OnCubeOp):
        return part.body.block
    inner = _branch(part.body.block, part.sub_block, role.sub_block)
    inner.add_op(scf.YieldOp())
    return inner


def _write_events(
    trace: CoreTrace, block: Block, places: Mapping[BufferInstance, tuple[SSAValue, int]]
) -> None:
    ops: list[Operation] = []
    for event in trace.events:
        decoded = event.decoded
        if isinstance(decoded.op, tiling.Instruction):
            ops += _instruction(decoded.op, event, places, trace.core.role.kind is CoreKind.CUBE)
        elif decoded.kind is not EventKind.PRINT and not (
            isinstance(decoded.op, tiling.SyncAllOp) and decoded.cross_flag
        ):
            ops.append(located(decoded.op.clone(), decoded.op))
            ops[-1].attributes.clear()
    if block.last_op is not None and isinstance(block.last_op, scf.YieldOp):
        block.insert_ops_before(ops, block.last_op)
    else:
        block.add_ops(ops)


def _instruction(
    op: tiling.Instruction, event: Event, places: Mapping[BufferInstance, tuple[SSAValue, int]], is_cube: bool
) -> list[Operation]:
    decoded, ops = event.decoded, list[Operation]()
    if decoded.sized is None or decoded.sized.is_idle:
        return []
    operands: list[tuple[SSAValue, int]] = []
    for buffer, offset, _, _ in decoded.on_chip:
        value, start = places[buffer]
        if is_cube and buffer.memory is Memory.UB and buffer.sub_block:
            ops.append(tiling.PeerOp.of(value, buffer.sub_block))
            value = ops[-1].results[0]
        operands.append((value, start + offset))
    if decoded.gm_position is not None and event.gm_buffer:
        operands.insert(decoded.gm_position, (places[event.gm_buffer][0], event.gm_offset))
    properties = {name: value for name, value in op.properties.items() if name != "fields"}
    return [*ops, located(type(op).of(operands, decoded.sized.values, **properties), op)]
