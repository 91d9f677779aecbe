"""The modelled timeline as Chrome trace JSON, which Perfetto opens."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...hardware.units import Pipe
from ...interpreter.device.report import LaunchTimeline, Span

_HOST = 0
_TRACKS = {pipe: index + 1 for index, pipe in enumerate(Pipe)}


def chrome_trace(soc: str, launches: Sequence[LaunchTimeline]) -> str:
    """A process for each core with a track for each of its pipes, under a host track of the launches."""
    events = [
        *_track_names(launches),
        *map(_launch_event, launches),
        *_span_events(launches),
        *_flag_events(launches),
    ]
    trace = {"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"soc": soc, "times": "modelled"}}
    return json.dumps(trace, separators=(",", ":"))


def _track_names(launches: Sequence[LaunchTimeline]) -> Iterator[dict[str, Any]]:
    def metadata(kind: str, pid: int, tid: int, **args: Any) -> dict[str, Any]:
        return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}

    yield metadata("process_name", _HOST, 0, name="host")
    yield metadata("thread_name", _HOST, 0, name="launches")
    tracks = sorted({(span.core, span.pipe) for launch in launches for span in _on_tracks(launch)})
    names = defaultdict[int, dict[str, None]](dict)
    for launch in launches:
        for core, name in enumerate(launch.core_names):
            names[core][name] = None
    for core in sorted({core for core, _ in tracks}):
        yield metadata("process_name", core + 1, 0, name=" / ".join(names[core]))
        yield metadata("process_sort_index", core + 1, 0, sort_index=core + 1)
    for core, pipe in tracks:
        yield metadata("thread_name", core + 1, _thread(core, pipe), name=pipe.name)


def _launch_event(launch: LaunchTimeline) -> dict[str, Any]:
    args = {"cores": launch.cores, "plan": "; ".join(launch.plan), "loops shortened": launch.shortened}
    return _slice(launch) | {"cat": "launch", "pid": _HOST, "tid": 0, "args": args}


def _span_events(launches: Sequence[LaunchTimeline]) -> Iterator[dict[str, Any]]:
    """Perfetto forbids overlapping slices on a track, so each is cut off where the next on its pipe starts."""
    following: dict[int, float] = {}
    events: list[dict[str, Any]] = []
    waits = {id(wait.waiting) for launch in launches for wait in launch.waits}
    spans = [
        span for launch in launches for span in (*launch.spans, *(wait.waiting for wait in launch.waits))
    ]
    spans.sort(key=lambda span: (span.start_us, span.end_us))
    for span in reversed(spans):
        thread = _thread(span.core, span.pipe)
        event = _slice(span, following.get(thread, span.end_us))
        following[thread] = span.start_us
        args: dict[str, Any] = {"source": span.place}
        if transfer := span.transfer:
            event["name"] += f" {transfer.source} -> {transfer.destination}"
            args |= {"from": transfer.source, "to": transfer.destination, "bytes": transfer.size}
        events.append(
            event | _track(span) | {"cat": "wait" if id(span) in waits else span.pipe.name, "args": args}
        )
    return reversed(events)


def _flag_events(launches: Sequence[LaunchTimeline]) -> Iterator[dict[str, Any]]:
    """For each wait that stalls its pipe, a mark where the flag is set, and an arrow from there to the wait's end."""
    for number, wait in enumerate(wait for launch in launches for wait in launch.waits):
        setting = _track(wait.setting) | {"cat": "flag", "ts": round(wait.setting.start_us, 3)}
        yield setting | {
            "ph": "i",
            "s": "t",
            "name": wait.setting.name,
            "args": {"source": wait.setting.place},
        }
        arrow = {"cat": "flag", "name": "flag", "id": number}
        yield setting | arrow | {"ph": "s"}
        yield _track(wait.waiting) | arrow | {"ph": "f", "bp": "e", "ts": round(wait.waiting.end_us, 3)}


def _on_tracks(launch: LaunchTimeline) -> Iterator[Span]:
    yield from launch.spans
    for wait in launch.waits:
        yield from (wait.setting, wait.waiting)


def _track(span: Span) -> dict[str, Any]:
    return {"pid": span.core + 1, "tid": _thread(span.core, span.pipe)}


def _slice(work: Span | LaunchTimeline, latest_end_us: float = float("inf")) -> dict[str, Any]:
    start, end = round(work.start_us, 3), round(min(work.end_us, latest_end_us), 3)
    return {"ph": "X", "name": work.name, "ts": start, "dur": round(end - start, 3)}


def _thread(core: int, pipe: Pipe) -> int:
    """Perfetto takes thread ids to be unique across processes."""
    return 10_000 + 10 * core + _TRACKS[pipe]
