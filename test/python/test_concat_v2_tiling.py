"""The data that drives ConcatDV2."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl_ascend.api import aclnn


def test_fields_and_bytes():
    tiling = aclnn.concat_v2_tiling([(2, 8), (0, 8), (5, 8), (0, 8)], "f32", cores=4, ub_bytes=63)
    assert (tiling.block_dim, tiling.end_tensor, tiling.end_offset) == (4, (0, 2, 2, 3), (16, 16, 32, 0))
    fields = struct.unpack("<I4x5q48q48q", tiling.to_bytes())
    assert fields == (8, 16, 2, 8, 1, 8, 0, 2, 2, 3, *[0] * 44, 16, 16, 32, 0, *[0] * 44)


def test_nothing_to_move():
    tiling = aclnn.concat_v2_tiling([(0, 8)], "f16")
    assert (tiling.block_dim, tiling.end_tensor, tiling.row_elements, len(tiling.to_bytes())) == (
        0,
        (),
        8,
        816,
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 200), min_size=1).filter(any), st.integers(1, 64))
def test_each_core_stops_in_the_input_that_holds_its_last_element(counts, cores):
    tiling = aclnn.concat_v2_tiling([(count,) for count in counts], "f32", cores=cores)
    owners = np.repeat(np.arange(len(counts)), counts)
    assert tiling.block_dim <= min(cores, 48)
    assert tiling.elements_per_core % 8 == 0
    assert (tiling.block_dim - 1) * tiling.elements_per_core + tiling.tail_core_elements == sum(counts)
    for core in range(tiling.block_dim - 1):
        done = owners[: (core + 1) * tiling.elements_per_core]
        assert (tiling.end_tensor[core], tiling.end_offset[core]) == (done[-1], np.sum(done == done[-1]))
    assert (tiling.end_tensor[-1], tiling.end_offset[-1]) == (len(counts) - 1, counts[-1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shapes": []}, "no inputs"),
        ({"shapes": [(4,), ()]}, "input 1 has rank 0"),
        ({"shapes": [(-4,)]}, "negative extent"),
        ({"cores": 0}, "at least 1 core"),
        ({"ub_bytes": 31}, "not 31"),
        ({"ub_bytes": 2**32}, "not 4,294,967,296"),
        ({"dtype": "f4E2M1FN"}, "4-bit"),
    ],
)
def test_refusals(change, cause):
    with pytest.raises(aclnn.AclnnError, match=cause) as caught:
        aclnn.concat_v2_tiling(**{"shapes": [(4,)], "dtype": "f16"} | change)
    assert caught.value.status == 561002
