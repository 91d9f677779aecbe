"""Executes one launch, core by core, and ranks what the fault checks find."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from .aliasing import overlap_within
from .faults import DeviceFault, FaultKind, Finding, Refusal
from .kernel import Kernel
from .memory import Memories
from .races import Claims, race_within
from .shadow import Shadow
from .steps import Access, Event, Step, accesses, refused
from .trace import Budget, Trace


class Core:
    """One core at work. Instructions execute in an order that its flags allow."""

    def __init__(self, trace: Trace, memories: Memories, shadow: Shadow | None) -> None:
        self.trace, self.memories, self.shadow = trace, memories, shadow
        self.script: list[Event] = []
        """The instructions that have touched bytes, in order."""
        self.exact: dict[int, Sequence[Access]] = {}
        """The real accesses of the events in which a table decides them."""
        self._executed = 0

    def run(self) -> Finding | None:
        """The first fault that needs no comparison of two accesses."""
        trace = self.trace
        self.memories.begin_core(trace.kernel)
        trace.catch_up = self._read
        trace.run()
        trace.catch_up = None
        try:
            self._execute()
        except DeviceFault as found:
            return Finding(trace.ordering.retired[self._executed][0], found)
        finally:
            if self.shadow:
                steps = {event[0] for event in self.script}
                self.shadow.renew({access.buffer for step in steps for access in step.on_chip})
        return trace.fault and Finding(len(trace.events), trace.fault)

    def _execute(self) -> None:
        shadow, events = self.shadow, self.trace.events
        for position, _ in self.trace.ordering.retired[self._executed :]:
            step, in_gm, offset, _ = event = events[position]
            if shadow and step.fresh:
                shadow.renew(step.fresh)
            if step.form and not step.form.is_idle:
                try:
                    if shadow and (exact := shadow.follow(step, in_gm, offset)):
                        self.exact[position] = exact
                    self.memories.apply((event,))
                except Refusal as refusal:
                    raise refused(refusal, event, self.trace.core) from None
                self.script.append(event)
            self._executed += 1

    def _read(self, event: Event) -> bytes:
        self._execute()
        (access,) = accesses(event)
        if self.shadow and event[0].op in self.trace.kernel.decisive:
            try:
                self.shadow.require_defined(access, "an address or a branch")
            except Refusal as refusal:
                raise refused(refusal, event, self.trace.core) from None
        return access.footprint.read(self.memories.arrays[access.buffer.index], access.offset).tobytes()


def execute(
    kernel: Kernel, memories: Memories, shadow: Shadow | None, budget: Budget, on_core: Callable[[], None]
) -> list[Core]:
    """Raises the first fault by core and program order, except that a race outranks undefined bytes."""
    kernel.require_cores()
    claims, clean = Claims(kernel.task.written), set[tuple[Step, ...]]()
    cores: list[Core] = []
    undefined: DeviceFault | None = None
    for number in range(kernel.cores):
        core = Core(Trace(kernel, number, budget, check_flags=shadow is not None), memories, shadow)
        own = core.run()
        findings = [each for each in (*(_compare(core, claims, clean) if shadow else ()), own) if each]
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


def _compare(core: Core, claims: Claims, clean: set[tuple[Step, ...]]) -> list[Finding | None]:
    """Races and overlaps. Cores that take the same steps need their on-chip memories checked only once."""
    trace = core.trace
    between_cores, revisits_gm = claims.claim(trace)
    steps = tuple([event[0] for event in trace.events])
    if steps in clean and not revisits_gm:
        return [between_cores]
    checks = (partial(race_within, trace, with_gm=revisits_gm), partial(overlap_within, trace))
    in_place = any(_may_alias(found) for found in core.exact.values())
    if not in_place and not any(check({}) for check in checks):
        # Clean even if every table reached all of its buffer, so clean for any core with these steps.
        clean.add(steps)
        return [between_cores]
    return [*(check(core.exact) for check in checks), between_cores]


def _may_alias(found: Sequence[Access]) -> bool:
    written = found[-1].buffer
    ranges = ((access.buffer.address, access.buffer.address + access.buffer.size) for access in found[:-1])
    return any(low < written.address + written.size and written.address < high for low, high in ranges)
