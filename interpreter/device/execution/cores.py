"""Executes one launch, core by core, and decides which of the faults that the checks find is reported."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

from ..checks.aliasing import overlap_within
from ..checks.races import GmOwners, race_within
from ..checks.undefined import ShadowMemory
from ..events import BufferAccess, DecodedOp, Event, accesses, locate
from ..faults import DeviceFault, FaultKind, Finding, PendingFault
from .host import HostTask
from .memory import DeviceMemory
from .tracing import CoreTrace, InstructionBudget
from .translation import TranslatedKernel


class CoreRun:
    """Executes the instructions of one core, in an order that its flags allow."""

    def __init__(self, trace: CoreTrace, memories: DeviceMemory, shadow: ShadowMemory | None) -> None:
        self.trace, self.memories, self.shadow = trace, memories, shadow
        self.script: list[Event] = []
        """The instructions that have touched bytes, in order."""
        self.exact: dict[int, Sequence[BufferAccess]] = {}
        """By position, the accesses of the events for which they depend on data, as those of a gather do."""
        self.conflicts_depend_on_data = False
        """Whether it could have a race or an overlap with other offsets in its gathers and scatters."""
        self._executed = 0

    def run(self) -> Finding | None:
        """Returns the first fault other than a race or an overlap between instructions."""
        trace = self.trace
        self.memories.begin_core(trace.kernel)
        trace.read_data = self._read
        trace.run()
        trace.read_data = None
        return self._finish()

    def repeat(self) -> Finding | None:
        """The same, for a trace that has been run before."""
        self.memories.begin_core(self.trace.kernel)
        return self._finish()

    def _finish(self) -> Finding | None:
        trace = self.trace
        try:
            self._execute()
        except DeviceFault as found:
            return Finding(trace.ordering.retired[self._executed][0], found)
        finally:
            if self.shadow:
                decoded_ops = {event.decoded for event in self.script}
                self.shadow.renew({access.buffer for decoded in decoded_ops for access in decoded.on_chip})
        return trace.fault and Finding(len(trace.events), trace.fault)

    def _execute(self) -> None:
        shadow, events = self.shadow, self.trace.events
        for position, _ in self.trace.ordering.retired[self._executed :]:
            decoded, in_gm, offset, _ = event = events[position]
            if shadow and decoded.allocated:
                shadow.renew(decoded.allocated)
            if decoded.sized and not decoded.sized.is_idle:
                try:
                    if shadow and (exact := shadow.follow(decoded, in_gm, offset)):
                        self.exact[position] = exact
                    self.memories.apply((event,))
                except PendingFault as problem:
                    raise locate(problem, event, self.trace.core) from None
                self.script.append(event)
            self._executed += 1

    def _read(self, event: Event) -> bytes:
        self._execute()
        access = accesses(event)[0]
        if self.shadow and event.decoded.op in self.trace.kernel.decisive:
            try:
                self.shadow.require_defined(access, "an address or a branch")
            except PendingFault as problem:
                raise locate(problem, event, self.trace.core) from None
        return access.footprint.read(self.memories.arrays[access.buffer.index], access.offset).tobytes()


class LaunchRunner:
    """Executes the launches of one run.

    If a kernel's events do not depend on data, they are listed and checked for races once. Later launches of
    the kernel only execute them, and follow their undefined bytes.
    """

    def __init__(
        self,
        memories: DeviceMemory,
        shadow: ShadowMemory | None,
        budget: InstructionBudget,
        on_core: Callable[[], None],
    ) -> None:
        self._memories, self._shadow, self._budget, self._on_core = memories, shadow, budget, on_core
        self._repeatable: dict[TranslatedKernel, tuple[list[CoreRun], int]] = {}
        """The first launch of each such kernel, and how much of the budget it took."""

    def run(self, task: HostTask, kernel: TranslatedKernel) -> list[CoreRun]:
        """The cores' events, and any fault, name the ops and buffers of `kernel`, which may not be the task's."""
        memories, shadow, budget = self._memories, self._shadow, self._budget
        with memories.renamed(task.renaming), shadow.renamed(task.renaming) if shadow else nullcontext():
            cores, cost = self._repeatable.get(kernel, (None, 0))
            if cores and budget.spent + cost <= budget.total:
                budget.spent += cost
                for core in cores:
                    if finding := CoreRun(core.trace, memories, shadow).repeat():
                        raise finding.fault
                    self._on_core()
                return cores
            spent = budget.spent
            cores = _execute(kernel, memories, shadow, budget, self._on_core)
            if not kernel.data_reads and not any(core.conflicts_depend_on_data for core in cores):
                self._repeatable[kernel] = cores, budget.spent - spent
            return cores


def _execute(
    kernel: TranslatedKernel,
    memories: DeviceMemory,
    shadow: ShadowMemory | None,
    budget: InstructionBudget,
    on_core: Callable[[], None],
) -> list[CoreRun]:
    """Raises the first fault by core and program order, except that a race outranks undefined bytes."""
    kernel.require_cores()
    owners, clean = GmOwners(kernel.task.written), set[tuple[DecodedOp, ...]]()
    cores: list[CoreRun] = []
    undefined: DeviceFault | None = None
    for number in range(kernel.cores):
        core = CoreRun(CoreTrace(kernel, number, budget, check_flags=shadow is not None), memories, shadow)
        own = core.run()
        findings = [each for each in (*(_find_conflicts(core, owners, clean) if shadow else ()), own) if each]
        core.exact.clear()
        for _, found in sorted(findings, key=lambda finding: finding.position):
            if found.kind is FaultKind.UNINITIALISED:
                undefined = undefined or found
            elif found.kind is FaultKind.RACE or not undefined:
                raise found
        cores.append(core)
        on_core()
    if undefined:
        raise undefined
    return cores


def _find_conflicts(
    core: CoreRun, owners: GmOwners, clean: set[tuple[DecodedOp, ...]]
) -> list[Finding | None]:
    """Finds races and overlaps. `clean` has the sequences of ops that have neither in on-chip memory."""
    trace = core.trace
    between_cores, revisits_gm = owners.claim(trace)
    decoded_ops = tuple([event.decoded for event in trace.events])
    if decoded_ops in clean and not revisits_gm:
        return [between_cores]
    checks = (partial(race_within, trace, with_gm=revisits_gm), partial(overlap_within, trace))
    in_place = any(_may_alias(found) for found in core.exact.values())
    if not in_place and not any(check({}) for check in checks):
        # This took each gather and scatter to touch all of its buffer, so it holds whatever their offsets are.
        clean.add(decoded_ops)
        return [between_cores]
    core.conflicts_depend_on_data = True
    return [*(check(core.exact) for check in checks), between_cores]


def _may_alias(found: Sequence[BufferAccess]) -> bool:
    written = found[-1].buffer
    ranges = ((access.buffer.address, access.buffer.address + access.buffer.size) for access in found[:-1])
    return any(low < written.address + written.size and written.address < high for low, high in ranges)
