"""Executes one launch, team by team, and decides which of the faults that the checks find is reported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from ....hardware.units import SCALAR_LINE
from ..checks.aliasing import overlap_on_chip
from ..checks.cross_core import TeamOrder
from ..checks.races import GmOwners, race_in_gm, race_on_chip
from ..checks.undefined import AlikeCores, ShadowMemory
from ..events import BufferAccess, BufferInstance, Core, Event, PrintedElements, accesses, locate
from ..faults import DeviceFault, FaultKind, FaultSite, Finding, PendingFault
from .host import HostTask
from .interleaving import Interleaving, Segment
from .memory import BlockSwitch, DeviceMemory
from .printing import spell_elements
from .tracing import ClockedEvent, CoreTrace, InstructionBudget
from .translation import TranslatedKernel


@dataclass
class LaunchRecord:
    """What one execution of a kernel did."""

    traces: list[CoreTrace] = field(default_factory=list[CoreTrace])
    segments: list[Segment] = field(default_factory=list[Segment])
    script: list[tuple[int, list[Event]]] = field(default_factory=list[tuple[int, list[Event]]])
    """The instructions that touched bytes, in order, in runs that each belong to one block."""
    conflicts_depend_on_data: bool = False
    """Whether it could have a race or an overlap with other offsets in its gathers and scatters."""
    instructions: int = 0
    """How much of the budget it took."""


class _Stopped(Exception):
    """An instruction found a fault as it ran."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class _Reached(Exception):
    """A run has come to the event that it was to stop at."""


class _Executor:
    """Executes the segments of one launch, and follows their undefined bytes."""

    def __init__(
        self,
        kernel: TranslatedKernel,
        memories: DeviceMemory,
        shadow: ShadowMemory | None,
        printed: list[str],
    ) -> None:
        self._memories, self._shadow, self._printed = memories, shadow, printed
        marks = [shadow[buffer] for buffer in kernel.buffers] if shadow and kernel.spans_blocks else []
        self._blocks = BlockSwitch(memories.on_chip(kernel), marks, kernel.spans_blocks)
        self.script: list[tuple[int, list[Event]]] = []
        is_simple = len(kernel.roles) == 1 and not (
            kernel.has_cross_flags or kernel.data_reads or kernel.prints
        )
        self._alike = AlikeCores(shadow, kernel.task.written) if shadow and is_simple else None
        self._has_marked = False
        """Whether the current block has changed marks on the chip."""

    def execute(self, segment: Segment) -> None:
        trace, shadow, apply = segment.trace, self._shadow, self._memories.apply
        if not self.script or self.script[-1][0] != trace.core.block:
            self.enter(trace)
        events, script, position, alike = trace.events, self.script[-1][1], 0, self._alike
        if alike and alike.try_repeat(trace):
            shadow = alike = None
        self._has_marked = shadow is not None
        try:
            for position, _ in segment.retired:
                decoded, in_gm, offset, _ = event = events[position]
                if shadow and decoded.allocated:
                    shadow.renew(decoded.allocated)
                if decoded.sized and not decoded.sized.is_idle:
                    if shadow and (exact := shadow.follow(decoded, in_gm, offset)):
                        trace.exact[position] = exact
                    if alike and decoded.gm_writes:
                        alike.note_store(position, event)
                    apply((event,))
                    script.append(event)
                elif decoded.printed is not None:
                    self._printed.append(f"{trace.core.name}: {self._spell(decoded.printed)}")
            if alike:
                alike.end(trace)
            if trace.is_reading and position == len(events) - 1:
                self._finish_read(trace)
        except PendingFault as problem:
            found = locate(problem, events[position], trace.core)
            raise _Stopped(Finding(trace.core.index, position, found)) from None

    def enter(self, trace: CoreTrace) -> None:
        if self._shadow and self._has_marked and not trace.kernel.spans_blocks:
            decoded_ops = {event.decoded for event in self.script[-1][1]}
            self._shadow.renew({access.buffer for decoded in decoded_ops for access in decoded.on_chip})
        self._blocks.enter(trace.core.block)
        self.script.append((trace.core.block, []))

    def _finish_read(self, trace: CoreTrace) -> None:
        event = trace.events[-1]
        if not event.decoded.sized or event.decoded.sized.is_idle:
            trace.resume((0, None))  # a mere pause, or the count or the sum of no elements
            return
        access = accesses(event)[0]
        data = access.footprint.read(self._memories.arrays[access.buffer.index], access.offset).tobytes()
        undefined = self._shadow.undefined_scalar(event) if self._shadow else None
        trace.resume((trace.kernel.semantics(event.decoded).result(data), undefined))

    def _spell(self, printed: str | PrintedElements) -> str:
        if isinstance(printed, str):
            return printed
        buffer = printed.access.buffer
        return spell_elements(
            printed, self._memories.arrays[buffer.index], self._shadow[buffer] if self._shadow else None
        )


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
        on_block: Callable[[], None],
        printed: list[str],
    ) -> None:
        """`printed` receives the lines that kernels print."""
        self._printed = printed
        self._memories, self._shadow, self._budget, self._on_block = memories, shadow, budget, on_block
        self._repeatable: dict[TranslatedKernel, LaunchRecord] = {}

    def run(self, task: HostTask, kernel: TranslatedKernel) -> LaunchRecord:
        """The events, and any fault, name the ops and buffers of `kernel`, which may not be the task's."""
        memories, shadow, budget = self._memories, self._shadow, self._budget
        budget.begin_launch(kernel)
        with memories.renamed(task.renaming), shadow.renamed(task.renaming) if shadow else nullcontext():
            record = self._repeatable.get(kernel)
            if record and budget.spent + record.instructions <= budget.total:
                self._repeat(kernel, record)
                return record
            record = self._execute(kernel)
            if not kernel.data_reads and not record.conflicts_depend_on_data:
                self._repeatable[kernel] = record
            return record

    def _repeat(self, kernel: TranslatedKernel, record: LaunchRecord) -> None:
        self._budget.spent += record.instructions
        executor = _Executor(kernel, self._memories, self._shadow, self._printed)
        try:
            for segment in record.segments:
                executor.execute(segment)
        except _Stopped as stop:
            raise stop.finding.raised_in(kernel.op) from None
        for trace in record.traces:
            trace.exact.clear()
        for _ in range(kernel.blocks):
            self._on_block()

    def _execute(self, kernel: TranslatedKernel) -> LaunchRecord:
        """Raises the first fault by core and program order, except that a race outranks undefined bytes."""
        spent, is_checked = self._budget.spent, self._shadow is not None
        executor = _Executor(kernel, self._memories, self._shadow, self._printed)
        record = LaunchRecord(script=executor.script)
        conflicts = _ConflictCheck(kernel, record)
        undefined: DeviceFault | None = None
        for cores in kernel.teams:
            traces = [CoreTrace(kernel, core, self._budget, check_flags=is_checked) for core in cores]
            team = Interleaving(traces, executor.execute)
            own = _run_team(team)
            findings = [each for each in (*(conflicts.find(team) if is_checked else ()), *own) if each]
            for finding in sorted(findings, key=lambda finding: (finding.core, finding.position)):
                found = finding.raised_in(kernel.op)
                if found.kind is FaultKind.UNINITIALISED:
                    undefined = undefined or found
                elif found.kind is FaultKind.RACE or not undefined:
                    raise found
            for trace in traces:
                trace.exact.clear()
            record.traces += traces
            record.segments += team.segments
            for _ in range(len(cores) // len(kernel.roles)):
                self._on_block()
        if undefined:
            raise undefined
        record.instructions = self._budget.spent - spent
        return record


def run_up_to(
    site: FaultSite, kernel: TranslatedKernel, memories: DeviceMemory, budget: InstructionBudget
) -> Core:
    """Executes a launch without checks, and stops before the event at `site`. Returns the core that has that."""
    executor = _Executor(kernel, memories, None, [])
    budget.begin_launch(kernel)

    def execute(segment: Segment) -> None:
        positions = (
            [position for position, _ in segment.retired] if segment.trace.core.index == site.core else []
        )
        if site.position in positions:
            executor.execute(segment._replace(retired=segment.retired[: positions.index(site.position)]))
            raise _Reached
        executor.execute(segment)

    for cores in kernel.teams:
        team = Interleaving([CoreTrace(kernel, core, budget, check_flags=False) for core in cores], execute)
        with suppress(_Reached):
            _run_team(team)
        for trace in team.traces:
            if trace.core.index == site.core:
                executor.enter(trace)
                return trace.core
    raise AssertionError("a fault's core is one of its launch")


def _run_team(team: Interleaving) -> list[Finding | None]:
    """Returns the faults other than races, overlaps between instructions, and overflowing counters."""
    for trace in team.traces:
        trace.resume(None)
    try:
        team.run()
        last = team.unfinished()
    except _Stopped as stop:
        last = stop.finding
    return [
        last,
        *(each.fault and Finding(each.core.index, len(each.events), each.fault) for each in team.traces),
    ]


class _ConflictCheck:
    """Finds the races and overlaps of one launch."""

    def __init__(self, kernel: TranslatedKernel, record: LaunchRecord) -> None:
        self._owners, self._record = GmOwners(kernel.task.written), record
        self._clean_blocks: set[object] = set()
        """The sequences of ops that have no race or overlap in on-chip memory."""
        self._clean_teams: set[object] = set()
        """Those of whole teams that have no fault at all, with their patterns of addresses in `gm`."""

    def find(self, team: Interleaving) -> list[Finding | None]:
        between_teams, revisited = self._owners.claim(team.traces)
        sequences: defaultdict[int, tuple[object, ...]] = defaultdict(tuple)
        for trace in team.traces:
            sequences[trace.core.block] += (trace.stream,)
        key = tuple(sequences.values()), _gm_pattern(team.traces, revisited) if revisited else None
        if key in self._clean_teams:
            return [between_teams]
        order = TeamOrder(team.traces, team.flag_steps)
        findings = [race_in_gm(team.steps(), order, revisited) if revisited else None]
        # What orders a block's accesses may pass through the other blocks of its team.
        context = frozenset(sequences.values())
        for block, sequence in sequences.items():
            if (sequence, context) not in self._clean_blocks:
                steps = list(team.steps(block))
                if _is_clean_for_any_offsets(steps, order):
                    self._clean_blocks.add((sequence, context))
                else:
                    self._record.conflicts_depend_on_data = True
                    findings += (
                        race_on_chip(steps, order, is_exact=True),
                        overlap_on_chip(steps, is_exact=True),
                    )
        if findings == [None] and order.finding is None:
            self._clean_teams.add(key)
        return [between_teams, *findings, order.finding]


def _gm_pattern(traces: Sequence[CoreTrace], buffers: Collection[BufferInstance]) -> object:
    """The offsets of a team's accesses to these buffers, from the line of its first access to each."""
    starts: dict[BufferInstance, int] = {}
    return tuple(
        (buffer, offset - starts.setdefault(buffer, offset - offset % SCALAR_LINE))
        if buffer in buffers
        else None
        for trace in traces
        for _, buffer, offset, _ in map(trace.events.__getitem__, trace.stream.in_gm)
        if buffer is not None
    )


def _is_clean_for_any_offsets(steps: Sequence[ClockedEvent], order: TeamOrder) -> bool:
    """Takes each gather and scatter to touch all of its buffer."""
    if any(_may_alias(found) for trace in {step.trace for step in steps} for found in trace.exact.values()):
        return False
    return not (race_on_chip(steps, order, is_exact=False) or overlap_on_chip(steps, is_exact=False))


def _may_alias(found: Sequence[BufferAccess]) -> bool:
    written = found[-1].buffer
    ranges = ((access.buffer.address, access.buffer.address + access.buffer.size) for access in found[:-1])
    return any(low < written.address + written.size and written.address < high for low, high in ranges)
