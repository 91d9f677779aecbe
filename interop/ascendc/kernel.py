"""One launch of a kernel that runs as C++. The device takes each core's events from it as it would from `tiling`."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NoReturn

import numpy as np

from ...dialects import tiling
from ...dialects.locations import error_at
from ...dialects.packing import from_device_bytes
from ...dialects.tiling.roles import check_roles, roles
from ...hardware.units import CoreKind, Memory, Pipe
from ...interpreter.device import DEFAULT_MAX_INSTRUCTIONS
from ...interpreter.device.events import BufferInstance, Core, DecodedOp, Event, EventKind, FlagId, Undefined
from ...interpreter.device.execution.host import HostTask
from ...interpreter.device.execution.tracing import CoreTrace
from ...interpreter.device.execution.translation import CoreProgram, Tracer, TranslatedKernel
from ...interpreter.device.faults import FaultKind, OverBudget, PendingScalarFault, fault
from ...interpreter.device.semantics.base import semantics_of
from .auto_sync import AutoSync
from .calls.forms import Dump, Modes, Order, Scalar, Site
from .decoding import CallDecoder, CallPlan
from .memory import SourceMemory
from .process import Call, Crash, Process
from .source import KernelSource

DEFAULT_TIMEOUT = 10.0
_MAX_PLANS = 500_000
"""A call with new arguments takes the host 40 times as long as one that it has seen, and 2 KB."""
_LONGEST_POLL = 128
"""The most reads in one round of a loop that is recognised as polling."""


@dataclass(frozen=True)
class RunOptions:
    auto_sync: bool = True
    max_instructions: int = DEFAULT_MAX_INSTRUCTIONS
    """For each launch."""
    timeout: float = DEFAULT_TIMEOUT
    """For how many seconds a core may go on without making a call, or keep reading the same values."""


class SourceKernel(TranslatedKernel):
    """Its buffers and ops appear as the cores run. What the device asks beforehand is answered generously."""

    def __init__(
        self,
        launch: tiling.LaunchOp,
        site: Site,
        source: KernelSource,
        memory: SourceMemory,
        process: Process,
        options: RunOptions,
    ) -> None:
        self.op, self.soc, self.blocks = launch, memory.host.soc, launch.cores.value.data
        self.task = HostTask(launch, frozenset(memory.allocations), frozenset(memory.allocations))
        check_roles(launch, self.soc)
        self.roles = roles(launch, self.soc)
        self.cores = self.blocks * len(self.roles)
        self.has_cross_flags, self.spans_blocks = False, source.joins_blocks
        self.semantics, self.loop_sizes = cache(semantics_of), {}
        self.data_reads = self.deciding_reads = [launch]
        self.prints = False
        self.spaces = {
            (each, role.sub_block if each is Memory.UB else 0)
            for role in self.roles
            for each, size in self.soc.capacity.items()
            if size and each is not Memory.GM and role.kind in (None, CoreKind.owning(each))
        }
        memory.begin_launch(launch, sorted(self.spaces))
        self.buffers = list(memory.wholes.values())
        self.decoder = CallDecoder(launch, self.roles, memory, process)
        self.extent = self.decoder.extent
        self.site, self.memory, self.process, self.options = site, memory, process, options
        self.calls_left, self.plans_made = options.max_instructions, 0
        self.talking: CoreTrace | None = None
        """The core whose calls are being read. If it stops at a fault, the process is of no use to the others."""

    def start(self, tracer: Tracer, core: Core) -> CoreProgram:
        assert isinstance(tracer, CoreTrace)
        return _RunningCore(self, tracer).run()


class _RunningCore:
    def __init__(self, kernel: SourceKernel, trace: CoreTrace) -> None:
        core = trace.core
        self._kernel, self._trace, self._core, self._events = kernel, trace, core, trace.events
        is_automatic = kernel.options.auto_sync and core.role.kind is not CoreKind.CUBE
        self._auto_sync = AutoSync(kernel.soc) if is_automatic else None
        self._raised = Counter[FlagId]()
        self._pause = Event(DecodedOp(kernel.op, EventKind.PRINT, Pipe.S), None, 0, ())
        self._modes = Modes()
        self._plans = kernel.decoder.plans(core.role, self._modes)
        self._last: CallPlan | None = None
        self._undefined: tuple[int, Undefined] | None = None
        self._last_read, self._since, self._repeated = 0, 0.0, set[object]()
        self._address = b""
        """What the last call gave for its place in `gm`."""

    def run(self) -> CoreProgram:
        kernel, core, kind = self._kernel, self._core, self._core.role.kind
        siblings = sum(role.kind is kind for role in kernel.roles)
        is_cube = kind is CoreKind.CUBE or (
            kind is None and kernel.op.kind != tiling.LaunchKindAttr(tiling.LaunchKind.VECTOR)
        )
        identity = core.block, core.role.sub_block, siblings, is_cube, kind is not CoreKind.CUBE
        reply: tuple[int, ...] = (0, *identity, self._modes.control)
        while plan := self._take_calls(reply):
            if plan.call.form == "fail":
                self._fail(plan.call)
            value, undefined = (yield self._events.pop() if plan.has_result else self._pause) or (0, None)
            self._undefined = undefined and (value, undefined)
            self._finish(plan)
            self._watch_for_polling(plan, value)
            reply = (value if plan.has_result else plan.answer,)

    def _watch_for_polling(self, plan: CallPlan, value: int) -> None:
        """Stops a core that only keeps reading the same values. The core that it waits for would never get to run."""
        if not plan.has_result:
            return
        recent, self._last_read = tuple(self._events[self._last_read :]), len(self._events)
        only_reads = not any(
            each.decoded.gm_writes or (each.decoded.sized and each.decoded.pipe in (Pipe.V, Pipe.M))
            for each in recent
        )
        if not only_reads or len(self._repeated) > _LONGEST_POLL:
            self._repeated.clear()
        if (recent, value) not in self._repeated:
            self._repeated.add((recent, value))
            self._since = time.monotonic()
        elif time.monotonic() - self._since > self._kernel.options.timeout:
            cause = (
                "keeps reading the same value; polling is unsupported, so use SyncAll or a cross-core flag"
            )
            self._stop(FaultKind.DEADLOCK, plan.call, cause)

    def _take_calls(self, reply: Sequence[int]) -> CallPlan | None:
        """Lists the core's events until it ends, or waits in a call. Returns the plan of that call."""
        kernel = self._kernel
        if kernel.talking and kernel.talking.fault:
            raise kernel.talking.fault
        kernel.talking = self._trace
        kernel.process.send(self._core.index, *reply)
        try:
            for line in kernel.process.lines:
                if line in (b"?", b"."):
                    if self._undefined:
                        self._trace.decided_by(self._undefined[1])
                    kernel.talking = None
                    return self._last if line == b"?" else None
                description, _, self._address = line.partition(b"@")
                plan = self._plans.get(description) or self._new_plan(description)
                self._last, self._modes, self._plans = plan, plan.modes, plan.following
                self._issue(self._pass_on(plan, *self._undefined) if self._undefined else plan)
                kernel.calls_left -= 1
                if kernel.calls_left < 0:
                    raise self._over_budget(plan.call, f"{kernel.options.max_instructions:,} calls")
        except Crash as crash:
            self._crashed(crash)
        self._stop(
            FaultKind.LIMIT, self._last_call(), "is the last that is heard of a kernel that exits the program"
        )

    def _new_plan(self, description: bytes) -> CallPlan:
        kernel = self._kernel
        plan = kernel.decoder.plan(description, self._core.role, self._modes)
        kernel.plans_made += 1
        if kernel.plans_made > (most := max(_MAX_PLANS, kernel.options.max_instructions // 10)):
            raise self._over_budget(plan.call, f"{most:,} different calls")
        return plan

    def _pass_on(self, plan: CallPlan, value: int, undefined: Undefined) -> CallPlan:
        """What C++ does with an undefined value cannot be seen. So that is a fault, unless the next call takes it."""
        scalars = (each for each in plan.call.arguments if isinstance(each, Scalar))
        if not any(each.data == Scalar(each.spelling, value).data for each in scalars):
            self._trace.decided_by(undefined)
        self._undefined = None
        steps = [
            step
            if isinstance(step, Order)
            else step._replace(
                event=Event(replace(step.event.decoded, scalar_mark=undefined.mark), None, 0, ())
            )
            for step in plan.steps
        ]
        return replace(plan, steps=steps)

    def _issue(self, plan: CallPlan) -> None:
        events, auto_sync = self._events, self._auto_sync
        for step in plan.steps:
            if isinstance(step, Order):
                for event in self._ordering(plan.call.site, plan.call.name, *step):
                    self._synchronise(event)
                continue
            event, reach, gm_offset = step
            if reach is None:
                self._synchronise(event)
                continue
            decoded = event.decoded
            if gm_offset is not None:
                event = Event(decoded, *self._place_in_gm(plan.call, gm_offset, decoded), ())
            for earlier in auto_sync.before(decoded, reach, event.gm_buffer) if auto_sync else ():
                events += self._ordering(plan.call.site, "automatic synchronisation", earlier, decoded.pipe)
            events.append(event)

    def _synchronise(self, event: Event) -> None:
        self._events.append(event)
        decoded = event.decoded
        if decoded.flag:
            self._raised[decoded.flag] += 1 if decoded.kind is EventKind.SET else -1
        elif decoded.cross_flag:
            self._kernel.has_cross_flags = True
        if self._auto_sync:
            self._auto_sync.observe(decoded)

    def _ordering(self, site: Site, name: str, earlier: Pipe, later: Pipe) -> Sequence[Event]:
        """A barrier within a pipe, or else a flag with the highest id that is free."""
        free = None
        if earlier is not later:
            ids = reversed(range(self._kernel.soc.event_ids))
            free = next((each for each in ids if not self._raised[FlagId(earlier, later, each)]), None)
        return self._kernel.decoder.ordering(site, name, earlier, later, free, self._core.role)

    def _place_in_gm(
        self, call: Call, offset: int, decoded: DecodedOp | None = None
    ) -> tuple[BufferInstance | None, int]:
        origin, address = map(int, self._address.split())
        if found := self._kernel.memory.find(origin):
            return found[0], address - found[1] + offset
        if decoded and not decoded.gm_footprint.size:
            return None, 0
        cause = "is given an address outside all device memory: it is unset, null, freed, or the host's"
        self._stop(FaultKind.OUT_OF_BOUNDS, call, cause)

    def _finish(self, plan: CallPlan) -> None:
        """The part of a call that needs the instructions before it to have run."""
        if plan.dump:
            values = self._dump(plan.call, plan.dump)
            print(
                f"{plan.call.site}: DumpTensor {plan.dump.label} on {self._core.name}: {values}", flush=True
            )
        elif plan.call.form == "tiling_data":
            (size,), (buffer, offset) = plan.call.arguments, self._place_in_gm(plan.call, 0)
            assert buffer is not None
            if not 0 <= offset <= buffer.size - size:
                cause = f"reads a struct of {size} bytes, and {buffer.name} has {buffer.size - offset}"
                self._stop(
                    FaultKind.OUT_OF_BOUNDS,
                    plan.call,
                    f"{cause}; if C++ pads the struct, give its dtype align=True",
                )

    def _dump(self, call: Call, dump: Dump) -> str:
        tensor, element = dump.tensor, dump.tensor.element
        if tensor.buffer is None:
            buffer, offset = self._place_in_gm(call, 0)
        elif self._core.role.kind in (None, CoreKind.owning(tensor.memory)):
            buffer, offset = self._kernel.decoder.buffer(tensor.buffer, self._core.role), tensor.offset
        else:
            return f"this core has no {tensor.memory.name}"
        assert buffer is not None
        data = self._kernel.memory.arrays[buffer.index][: buffer.size][max(offset, 0) :]
        size = min(element.bytes_for(dump.elements), len(data) // element.size * element.size)
        values = from_device_bytes(data[:size], element, dump.elements)
        return np.array2string(values, separator=", ", threshold=len(values))

    def _last_call(self) -> Call:
        site = self._kernel.site
        return self._last.call if self._last else Call("launch", self._kernel.op.kernel_name.data, site, [])

    def _fail(self, call: Call) -> NoReturn:
        kind, cause = call.arguments
        if kind == "unsupported":
            raise error_at(self._kernel.decoder.marker(call), f"{call.name} {cause} is unsupported")
        self._stop(FaultKind(kind), call, cause)

    def _crashed(self, crash: Crash) -> NoReturn:
        if self._undefined:
            self._trace.decided_by(self._undefined[1])
        last = self._last_call()
        call = Call(
            "", "the kernel" if crash.site else f"the code after {last.name}", crash.site or last.site, []
        )
        if crash.timed_out:
            cause = f"has made no call for {self._kernel.options.timeout:g} seconds, so it seems never to end"
            advice = "note: if it does end, raise timeout (--timeout on the command line)"
            self._stop(FaultKind.LIMIT, call, f"{cause}\n{advice}")
        self._stop(FaultKind.OUT_OF_BOUNDS if crash.is_bad_access else FaultKind.LIMIT, call, str(crash))

    def _over_budget(self, call: Call, budget: str) -> OverBudget:
        found = fault(
            FaultKind.LIMIT,
            self._kernel.decoder.marker(call),
            f"{call.name} on {self._core.name} takes the launch past its budget of {budget}",
            "note: if it does end, raise max_instructions (--max-instructions on the command line)",
        )
        return OverBudget(*found.args)

    def _stop(self, kind: FaultKind, call: Call, cause: str) -> NoReturn:
        """The device checks the events so far first, as one of them may be the reason."""
        raise PendingScalarFault(kind, cause, self._kernel.decoder.marker(call), ())
