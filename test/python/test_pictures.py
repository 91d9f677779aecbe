"""`--trace` and `--report`. test/peers/test_report_page.py shows the page in a browser."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest
from programs import JOIN, KERNEL, command, negation
from xdsl_ascend import api
from xdsl_ascend.api.reports.html_report import html_report


def pictures(folder, text, *words):
    """The summary, the trace's events and the page."""
    program, trace, page = (folder / name for name in ("p.mlir", "trace.json", "page.html"))
    program.write_text(text)
    status, out, err = command("run", program, "--json", "--trace", trace, "--report", page, *words)
    assert status == 0, err
    return json.loads(out), json.loads(trace.read_text())["traceEvents"], page.read_text(encoding="utf-8")


def tracks(events):
    names = {(e["name"], e["pid"], e["tid"]): e["args"].get("name") for e in events if e["ph"] == "M"}
    found = defaultdict(list)
    for e in (event for event in events if event["ph"] == "X" and event["cat"] != "wait"):
        found[names["process_name", e["pid"], 0], names["thread_name", e["pid"], e["tid"]]].append(e)
    return found


def test_a_track_for_each_core_and_pipe_with_source_lines(tmp_path):
    summary, events, _ = pictures(tmp_path, KERNEL)
    found = tracks(events)
    (launch,) = found.pop(("host", "launches"))
    assert (launch["name"], launch["dur"]) == ("double", pytest.approx(summary["time_us"], abs=1e-3))
    lines = {
        track: [int(e["args"]["source"].split(":")[-2]) for e in slices] for track, slices in found.items()
    }
    pipes = {"MTE2": [9, 9], "V": [12, 12], "MTE3": [15, 15]}
    assert lines == {(f"core {core}", pipe): pipes[pipe] for core in (0, 1) for pipe in pipes}
    load, compute, store = (found["core 0", pipe][0] for pipe in pipes)
    assert load["ts"] < compute["ts"] < store["ts"] < launch["dur"]


def test_slices_never_cross_and_lead_back_to_the_graph(tmp_path):
    summary, events, page = pictures(tmp_path, JOIN, "--size", "n=50000", "--no-optimize", "--cores", 2)
    found = tracks(events)
    assert len(found["host", "launches"]) == summary["launches"] == page.count("<section") == 2
    for slices in found.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(slices))
    assert f"{tmp_path / 'p.mlir'}:2:3" in {event["args"]["source"] for event in found["core 0", "V"]}


def test_the_page_has_each_part(tmp_path):
    summary, _, page = pictures(tmp_path, JOIN, "--size", "n=1000", "--explain")
    ratio = (summary["gm_read_bytes"] + summary["gm_write_bytes"]) / 40_000
    for part in (
        f"{ratio:.2f} times</b> the least",
        f"{summary['time_us']:.2f} µs",
        summary["plans"][1].strip(),
    ):
        assert part in page
    assert page.count("<svg") == 3
    assert not [word for word in ("<script", "src=", "href=", "url(") if word in page]


@pytest.mark.parametrize(
    ("text", "words"),
    [(negation("0"), "Nothing runs"), (negation("5", "f64"), "on the AI CPU")],
    ids=range(2),
)
def test_programs_without_a_kernel(tmp_path, text, words):
    assert words in pictures(tmp_path, text)[2]


def test_the_trace_names_transfers_and_joins_each_wait_to_its_set(tmp_path):
    _, events, _ = pictures(tmp_path, KERNEL)
    found = tracks(events)
    (load, _), (compute, _), (store, _) = (found["core 1", pipe] for pipe in ("MTE2", "V", "MTE3"))
    moves = [[each["args"][key] for key in ("from", "to", "bytes")] for each in (load, store)]
    assert moves == [["gm %x", "ub %a", 256], ["ub %a", "gm %y", 256]]
    wait = next(e for e in events if e.get("cat") == "wait" and e["tid"] == compute["tid"])
    assert wait["name"] == "tiling.wait_flag mte2 -> v id 0"
    assert wait["ts"] + wait["dur"] == pytest.approx(compute["ts"], abs=2e-3)
    head = next(e for e in events if e["ph"] == "f" and e["tid"] == wait["tid"])
    (tail,) = (e for e in events if e["ph"] == "s" and e["id"] == head["id"])
    assert tail["tid"] == load["tid"]
    assert load["ts"] + load["dur"] <= tail["ts"] <= head["ts"] == pytest.approx(compute["ts"], abs=2e-3)


def test_a_mixed_kernel_shows_every_memory_and_arrows_between_cores(tmp_path):
    tensor = "!ascend.tensor<[64, 64], f16>"
    product = f"%p = ascend.matmul %x, %x : ({tensor}, {tensor}) -> {tensor}\n%y = ascend.tanh %p"
    _, events, page = pictures(tmp_path, negation("64, 64", "f16").replace("%y = ascend.neg %x", product))
    tails = {e["id"]: e for e in events if e["ph"] == "s"}
    arrows = [(tails[e["id"]], e) for e in events if e["ph"] == "f"]
    assert any(tail["pid"] != head["pid"] for tail, head in arrows)
    assert all(tail["ts"] <= head["ts"] for tail, head in arrows)
    parts = [
        'class="kernels"',
        ">Roofline ",
        ">Pipes ",
        ">Unified Buffer ",
        ">L1 ",
        ">L0A ",
        ">L0B ",
        ">L0C ",
    ]
    assert sorted(parts, key=page.index) == parts


def test_the_page_stays_small_for_a_long_program():
    program = api.compile(JOIN, sizes={"n": 600_000_000})
    report = program.estimate()
    kernels = tuple(replace(report.kernels[0], same_as=at, module="m" * 500) for at in range(1000))
    report = replace(report, kernels=kernels, time_us=1000 * report.time_us)
    page = html_report("f", program.soc, report, program.timeline() * 1000, ["why"] * 9000, None)
    assert len(page.encode()) < 1_000_000
    assert "The 6 slowest of the 1,000 kernels follow" in page
    assert "and 8,800 more" in page
    assert "only some of their iterations" in page
