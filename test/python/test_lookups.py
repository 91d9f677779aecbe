"""Gathers and scatters on the device: their results, their errors, and what fuses around them."""

import numpy as np
import pytest
from agreement import ARCHITECTURES, assert_device_agrees
from graphs import COMMON, random_graph
from lookup_programs import Lookup
from xdsl_ascend import api
from xdsl_ascend.api.samples import wrap_indices
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.signature import entry_function

BY_COPY, BY_GATHER, BY_SCALARS = "a copy for each index", "looked up by gather", "updated by scalar moves"
LOOKUPS = {
    "embedding": (Lookup("gather", (500, 577), "f16", (3, 11)), BY_COPY),
    "rows longer than UB": (Lookup("gather", (3, 70_001), "f32", (2,)), BY_COPY),
    "elements of a large table": (Lookup("gather", (90_000,), "f32", (67,)), BY_COPY),
    "a table of bytes": (Lookup("gather", (256,), "ui8", (3, 700), index_element="i32"), BY_GATHER),
    "short rows from the end": (Lookup("gather", (30, 3), "i64", (2, 900), is_signed=True), BY_GATHER),
    "columns": (Lookup("gather", (300, 50), "f16", (37,), dim=1), BY_GATHER),
    "a cache": (Lookup("replace", (4, 9, 64), "f16", (12,), dim=1), BY_COPY),
    "odd rows": (Lookup("replace", (5, 77), "f16", (4, 9), is_signed=True), BY_COPY),
    "updates longer than UB": (Lookup("replace", (2, 70_001), "f32", (3,)), BY_COPY),
    "repeated rows": (Lookup("add", (3, 40), "f32", (50,)), BY_COPY),
    "many rows of a long cache": (Lookup("replace", (2, 520, 16), "f16", (300,), dim=1), BY_COPY),
    "sums of many rows": (Lookup("add", (520, 8), "f32", (300,)), BY_COPY),
    "elements of whole lines": (Lookup("add", (40, 8), "i64", (6,), dim=1), BY_SCALARS),
    "counts": (Lookup("add", (7,), "i64", (60,)), BY_SCALARS),
    "short rows of halves": (Lookup("add", (4, 3), "f16", (30,)), BY_SCALARS),
}
"""With the method on the 910B2."""


@pytest.mark.parametrize("name", LOOKUPS)
def test_a_lookup_agrees_with_the_reference_in_its_result_and_its_error(name):
    lookup, method = LOOKUPS[name]
    extent = lookup.table[lookup.dim]
    others = [soc for soc in ARCHITECTURES if soc != "Ascend910B2"]
    for soc in ("Ascend910B2", others[list(LOOKUPS).index(name) % len(others)]):
        inputs = lookup.inputs()
        program = assert_device_agrees(lookup.text, inputs, soc=soc, strict=True)
        assert soc != "Ascend910B2" or method in program.ir
        assert program.estimate().aicpu_tasks == 0
        indices = inputs[1].reshape(-1)
        for wrong in (extent, -1 - extent * lookup.is_signed, 1 << 30):
            indices[[indices.size // 2, -1]] = wrong
            with pytest.raises(api.InputError, match=f"index {wrong} at position") as expected:
                api.evaluate(lookup.text, *inputs)
            with pytest.raises(api.InputError) as found:
                program.run(*inputs, check=False)
            assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B2"])
def test_an_index_whose_low_half_is_in_range_is_refused(soc):
    lookup = Lookup("gather", (16,), "f32", (3000,))
    table, indices = lookup.inputs()
    indices[1234] = (1 << 32) + 3
    program = api.compile(lookup.text, soc=soc)
    assert BY_GATHER in program.ir
    with pytest.raises(api.InputError, match=r"index 4294967299 at position \[1234\]"):
        program.run(table, indices)


@pytest.mark.parametrize(
    "name", ["embedding", "a table of bytes", "a cache", "repeated rows", "sums of many rows", "counts"]
)
def test_an_estimate_is_near_the_run(name):
    lookup, _ = LOOKUPS[name]
    program = api.compile(lookup.text)
    assert program.estimate().time_us == pytest.approx(program.run(*lookup.inputs()).report.time_us, rel=0.1)


@pytest.mark.parametrize("kind", ["replace", "add"])
def test_stores_overlap_unless_their_indices_are_equal(kind):
    lookup = Lookup(kind, (600, 16), "f32", (200,))
    table, indices, updates = lookup.inputs()
    times = []
    for each in (np.arange(200), indices % 5, np.arange(200) // 2):
        program = assert_device_agrees(lookup.donating_text, [table, each, updates])
        times.append(program.run(table, each, updates).report.time_us)
    assert 1.5 * times[0] < min(times[1:])


@pytest.mark.parametrize(("columns", "is_shared_out"), [(16, True), (17, False)])
def test_scalar_updates_use_several_cores_only_where_rows_are_whole_lines(columns, is_shared_out):
    lookup = Lookup("replace", (100, columns), "f32", (8,), dim=1)
    program = assert_device_agrees(lookup.donating_text, lookup.inputs())
    assert (" cores 1 " not in program.ir) == is_shared_out


def test_a_donated_cache_is_written_in_place():
    lookup = Lookup("replace", (4, 1000, 64), "f16", (5,), dim=1)
    report = assert_device_agrees(lookup.donating_text, lookup.inputs()).estimate()
    assert (report.launches, report.gm_write_bytes) == (1, 4 * 5 * 64 * 2)


@pytest.mark.parametrize("seed", range(30))
def test_the_device_equals_the_reference_on_a_random_graph(seed):
    graph = random_graph(seed, (*COMMON, "i64", "i1"), steps=4, max_count=1_000, families=["lookups"])
    soc = ARCHITECTURES[seed % len(ARCHITECTURES)]
    assert_device_agrees(graph.text, graph.inputs, soc=soc, optimize=seed % 7 > 0, strict=True)


def test_made_up_indices_are_in_range():
    lookup = Lookup("gather", (7, 4), "f32", (500,))
    table, indices = entry_function(load_module(lookup.text)).args
    values = np.arange(-250, 250)
    assert set(wrap_indices(values, indices)) == set(range(7))
    assert wrap_indices(values, table) is values
