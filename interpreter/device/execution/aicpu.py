"""Runs a task on the AI CPU."""

from __future__ import annotations

from ....dialects import tiling
from ....dialects.locations import error_at
from ....dialects.tiling.footprint import Box
from ....hardware.units import Pipe
from ..checks.operands import check_gm_access, partial_overlap
from ..checks.undefined import ShadowMemory
from ..events import BufferAccess, DecodedOp, EventKind, SizedInstruction
from ..faults import PendingFault, fault
from ..semantics.base import semantics_of
from .decoding import InstructionDecoder
from .host import HostProgram, HostTask
from .memory import NOTHING, DeviceMemory


class AiCpuRoutine:
    """A `tiling.aicpu` op, whose instructions run one after another, directly on `gm`."""

    def __init__(self, task: HostTask, host: HostProgram) -> None:
        self.task, self.soc = task, host.soc
        self.work: list[tuple[SizedInstruction, list[BufferAccess]]] = []
        self.elements = 0
        for op in task.op.body.ops:
            if not isinstance(op, tiling.VectorComputeOp) or len(op.operands) > len(op.buffers):
                raise error_at(
                    op, "an AI CPU task holds only tiling.vector and tiling.cast, with constant numbers"
                )
            numbers = tuple(_literal(index) for indices in op.clauses.values() for index in indices)
            sized = InstructionDecoder(op, host.soc).sized(numbers)
            found = [
                BufferAccess(
                    host.by_value[place.buffer], _literal(place.offset), footprint or Box(0), op.writes(at)
                )
                for at, (place, footprint) in enumerate(zip(op.places, sized.footprints, strict=False))
            ]
            self.work.append((sized, found))
            self.elements += op.work(sized.values)

    def traffic(self, writes: bool) -> int:
        return sum(
            access.footprint.size for _, found in self.work for access in found if access.writes == writes
        )

    def check(self) -> None:
        for sized, found in self.work:
            problems: list[PendingFault | None] = [sized.problem]
            problems += (check_gm_access(self.soc, access, 1, whole_blocks=False) for access in found)
            problems += (
                partial_overlap(access, found[-1], sized.op.overlap(sized.values))
                for access in found[:-1]
                if access.buffer is found[-1].buffer
            )
            for problem in filter(None, problems):
                raise fault(problem.kind, sized.op, f"{sized.op.name} on the AI CPU {problem.cause}")

    def run(self, memories: DeviceMemory, shadow: ShadowMemory | None) -> None:
        self.check()
        for sized, found in self.work:
            if not sized.is_idle:
                decoded = DecodedOp(sized.op, EventKind.WORK, Pipe.S, sized, tuple(found))
                if shadow:
                    shadow.follow(decoded, None, 0)
                semantics_of(decoded).bind(memories.places(decoded))(NOTHING, 0)


def _literal(index: tiling.Index) -> int:
    assert isinstance(index, int)
    return index
