"""`--trace` and `--report`. test/peers/test_report_page.py shows the page in a browser."""

import json
from collections import defaultdict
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
    for e in (event for event in events if event["ph"] == "X"):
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
    assert page.count("<svg") == 2
    assert not [word for word in ("<script", "src=", "href=", "url(") if word in page]


@pytest.mark.parametrize(
    ("text", "words"),
    [(negation("0"), "Nothing runs"), (negation("5", "f64"), "on the AI CPU")],
    ids=range(2),
)
def test_programs_without_a_kernel(tmp_path, text, words):
    assert words in pictures(tmp_path, text)[2]


def test_a_kernel_steered_by_its_data_has_no_timeline(tmp_path):
    (tmp_path / "p.mlir").write_text(KERNEL.replace("%a = ", "%k = tiling.read i32 %x\n%a = "))
    status, _, err = command("run", tmp_path / "p.mlir", "--output", tmp_path / "y.npy", "--explain")
    assert (status, "reads data with its scalar unit" in err) == (2, True)
    assert not (tmp_path / "y.npy").exists()


def test_the_page_stays_small_for_a_long_program():
    program = api.compile(JOIN, sizes={"n": 600_000_000})
    page = html_report("f", program.soc, program.estimate(), program.timeline() * 500, ["why"] * 9000, None)
    assert len(page) < 1_000_000
    assert "The 6 longest of the 500 follow" in page
    assert "and 8,800 more" in page
    assert "only some of their iterations" in page
