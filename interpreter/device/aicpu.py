"""Runs a task on the AI CPU."""

from ...dialects import tiling
from ...dialects.locations import error_at
from ...dialects.tiling.footprint import Box
from ...hardware.units import Pipe
from .faults import Refusal, fault
from .host import Host, Task
from .memory import NOTHING, Memories
from .semantics import effect
from .shadow import Shadow
from .steps import Access, Decoder, Form, Kind, Step, gm_refusal, partial_overlap


class AiCpuTask:
    """Its instructions run one after another, on whole runs of `gm`."""

    def __init__(self, task: Task, host: Host) -> None:
        self.task, self.soc = task, host.soc
        self.work: list[tuple[Form, list[Access]]] = []
        self.elements = 0
        for op in task.op.body.ops:
            if not isinstance(op, tiling.VectorOp | tiling.CastOp) or len(op.operands) > len(op.buffers):
                raise error_at(
                    op, "an AI CPU task holds only tiling.vector and tiling.cast, with constant numbers"
                )
            if problem := op.unsupported(host.soc):
                raise error_at(op, problem)
            offsets, *clauses = ([n for n in field if isinstance(n, int)] for field in op.fields.data)
            form = Decoder(op, host.soc).form(tuple(n for clause in clauses for n in clause))
            places = zip(op.buffers, offsets, form.footprints, strict=False)
            found = [
                Access(host.by_value[buffer], offset, footprint or Box(0), op.writes(at))
                for at, (buffer, offset, footprint) in enumerate(places)
            ]
            self.work.append((form, found))
            self.elements += op.work(form.values)

    def traffic(self, writes: bool) -> int:
        return sum(
            access.footprint.size for _, found in self.work for access in found if access.writes == writes
        )

    def check(self) -> None:
        for form, found in self.work:
            refusals: list[Refusal | None] = [form.refusal]
            refusals += (gm_refusal(self.soc, access, 1, whole_blocks=False) for access in found)
            refusals += (
                partial_overlap(access, found[-1])
                for access in found[:-1]
                if access.buffer is found[-1].buffer
            )
            for refusal in filter(None, refusals):
                raise fault(refusal.kind, form.op, f"{form.op.name} on the AI CPU {refusal.cause}")

    def run(self, memories: Memories, shadow: Shadow | None) -> None:
        self.check()
        for form, found in self.work:
            if not form.is_idle:
                step = Step(form.op, Kind.WORK, Pipe.S, form, tuple(found))
                if shadow:
                    shadow.follow(step, None, 0)
                effect(step, memories.spots(step))(NOTHING, 0)
