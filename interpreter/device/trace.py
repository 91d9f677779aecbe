"""Runs a translated kernel for one core, and checks each event as the scalar unit issues it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from xdsl.dialects import scf

from ...dialects import tiling
from ...dialects.elements import Kind
from ...hardware.units import Pipe
from .faults import DeviceFault, FaultKind, OverBudget, ScalarRefusal, actor, fault
from .kernel import Kernel
from .ordering import Ordering
from .steps import Access, Event, gm_refusal, refused
from .translation import Shape


@dataclass
class Budget:
    """The ops that loops may still execute in one run."""

    total: int
    spent: int = 0

    def spend(self, count: int, loop: scf.ForOp) -> None:
        self.spent += count
        if self.spent > self.total:
            found = fault(
                FaultKind.LIMIT,
                loop,
                f"this loop takes the run past its budget of {self.total:,} instructions",
                "note: if it does end, raise max_instructions (--max-instructions on the command line)",
            )
            raise OverBudget(*found.args)


class Trace:
    """The events of one core. They stop short at a fault, which `fault` then holds."""

    def __init__(self, kernel: Kernel, core: int, budget: Budget, check_flags: bool) -> None:
        self.kernel, self.core, self.budget, self.check_flags = kernel, core, budget, check_flags
        self.events: list[Event] = []
        self.ordering = Ordering(self.events, core, kernel.soc.counts_flags)
        self.fault: DeviceFault | None = None
        self.catch_up: Callable[[Event], bytes] | None = None
        """Executes what has been issued, and gives the bytes of a scalar read that is not from a table."""
        self._issued = 0

    def run(self) -> None:
        try:
            try:
                self.kernel.trace(self, self.core)
            except ScalarRefusal as refusal:
                self._issue()
                who = actor(refusal.op, Pipe.S, self.core, refusal.iterations)
                raise fault(refusal.kind, refusal.op, f"{who} {refusal.cause}") from None
            self._issue()
            self.ordering.require_progress()
            self.ordering.require_clear_flags()
        except DeviceFault as found:
            self.fault = found
            del self.events[self._issued :]

    def loop(self, op: scf.ForOp, start: int, stop: int, step: int, shape: Shape | None) -> Iterable[int]:
        self.budget.spend(trip_count(start, stop, step) * self.kernel.loop_sizes[op], op)
        return range(start, stop, step)

    def read(self, event: Event) -> int:
        self.events.append(event)
        self._issue()
        step, buffer, offset, _ = event
        assert isinstance(step.op, tiling.ReadOp)
        if buffer is not None and buffer.constant is not None:
            data = buffer.constant[offset : offset + step.gm_footprint.size]
        else:
            assert self.catch_up is not None
            data = self.catch_up(event)
        is_signed = len(data) == 8 or step.op.element.kind is Kind.SIGNED
        return int.from_bytes(data, "little", signed=is_signed)

    def _issue(self) -> None:
        soc, issue = self.kernel.soc, self.ordering.issue
        for event in self.events[self._issued :]:
            step, buffer, offset, _ = event
            refusal = step.refusal
            if buffer is not None and not refusal and step.gm_footprint.size:
                inside = 0 <= offset <= buffer.size - step.gm_footprint.end
                if not inside or offset % step.gm_alignment or (step.gm_writes and buffer.read_only):
                    access = Access(buffer, offset, step.gm_footprint, step.gm_writes)
                    refusal = gm_refusal(soc, access, step.gm_alignment, step.pipe is not Pipe.S)
            if refusal:
                raise refused(refusal, event, self.core)
            issue(self._issued, self.check_flags)
            self._issued += 1


def trip_count(start: int, stop: int, step: int) -> int:
    return max(-((start - stop) // step), 0)
