"""Runs a translated kernel for one core, and checks each event as the scalar unit issues it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from xdsl.dialects import scf

from ....hardware.units import Pipe
from ..checks.operands import check_gm_access
from ..checks.ordering import HappensBefore
from ..events import BufferAccess, Event, locate
from ..faults import DeviceFault, FaultKind, OverBudget, PendingScalarFault, describe_op, fault
from .translation import IterationWork, TranslatedKernel


@dataclass
class InstructionBudget:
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


class CoreTrace:
    """The events of one core. If there is a fault, they end before it and `fault` holds it."""

    def __init__(
        self, kernel: TranslatedKernel, core: int, budget: InstructionBudget, check_flags: bool
    ) -> None:
        self.kernel, self.core, self.budget, self.check_flags = kernel, core, budget, check_flags
        self.events: list[Event] = []
        self.ordering = HappensBefore(self.events, core, kernel.soc.counts_flags)
        self.fault: DeviceFault | None = None
        self.read_data: Callable[[Event], bytes] | None = None
        """Executes what has been issued, and gives the bytes of a scalar read that is not from a table."""
        self._issued = 0

    def run(self) -> None:
        try:
            try:
                self.kernel.trace(self, self.core)
            except PendingScalarFault as problem:
                self._issue()
                who = describe_op(problem.op, Pipe.S, self.core, problem.iterations)
                raise fault(problem.kind, problem.op, f"{who} {problem.cause}") from None
            self._issue()
            self.ordering.require_progress()
            self.ordering.require_clear_flags()
        except DeviceFault as found:
            self.fault = found
            del self.events[self._issued :]

    def loop(
        self, op: scf.ForOp, start: int, stop: int, step: int, shape: IterationWork | None
    ) -> Iterable[int]:
        self.budget.spend(trip_count(start, stop, step) * self.kernel.loop_sizes[op], op)
        return range(start, stop, step)

    def read(self, event: Event) -> int:
        """Issues an instruction that has a result, and returns that."""
        self.events.append(event)
        self._issue()
        decoded, buffer, offset, _ = event
        if buffer is not None and buffer.constant is not None:
            data = buffer.constant[offset : offset + decoded.gm_footprint.size]
        else:
            assert self.read_data is not None
            data = self.read_data(event)
        return self.kernel.semantics(decoded).result(data)

    def _issue(self) -> None:
        soc, issue = self.kernel.soc, self.ordering.issue
        for event in self.events[self._issued :]:
            decoded, buffer, offset, _ = event
            problem = decoded.problem
            if buffer is not None and not problem and decoded.gm_footprint.size:
                inside = 0 <= offset <= buffer.size - decoded.gm_footprint.end
                if not inside or offset % decoded.gm_alignment or (decoded.gm_writes and buffer.read_only):
                    access = BufferAccess(buffer, offset, decoded.gm_footprint, decoded.gm_writes)
                    problem = check_gm_access(soc, access, decoded.gm_alignment, decoded.pipe is not Pipe.S)
            if problem:
                raise locate(problem, event, self.core)
            issue(self._issued, self.check_flags)
            self._issued += 1


def trip_count(start: int, stop: int, step: int) -> int:
    return max(-((start - stop) // step), 0)
