"""The index maths of the lowering against NumPy, with no IR and no device."""

from math import prod

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl_ascend.lowering.ascend_to_fusion.affine import Access, Nest
from xdsl_ascend.lowering.ascend_to_fusion.refinements import Cut, Factor, Tangled, divide
from xdsl_ascend.lowering.ascend_to_fusion.windows import MAX_MEMBERS, windows

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def indices(access, extents):
    return (access.offset + np.tensordot(access.strides, np.indices(extents), 1)).reshape(-1).astype(int)


@SEEDED
@given(
    st.lists(st.tuples(st.integers(1, 12), st.integers(-30, 30)), min_size=1, max_size=3),
    st.integers(1000, 1040),
    st.integers(1, 40),
)
def test_refinements_end_in_boxes_that_divide_exactly(axes, offset, divisor):
    extents, strides = zip(*axes, strict=True)
    whole = Nest(extents, Access(offset, strides), Access.dense(extents))
    expected, pending, covered = indices(whole.source, extents), [whole], []
    while pending:
        nest = pending.pop()
        try:
            quotient, remainder = divide(nest.source, divisor, nest.extents)
        except (Cut, Factor) as refinement:
            pending += refinement.apply(nest)
        except Tangled:
            covered += indices(nest.place, nest.extents).tolist()
        else:
            places = indices(nest.place, nest.extents)
            covered += places.tolist()
            assert (indices(quotient, nest.extents) == expected[places] // divisor).all()
            assert (indices(remainder, nest.extents) == expected[places] % divisor).all()
    assert sorted(covered) == list(range(prod(extents)))


@SEEDED
@given(st.lists(st.sampled_from([1, 1, 2, 5, 40, 300, 2000]), min_size=2, max_size=200))
def test_windows_are_a_block_at_least_and_join_few_members(widths):
    *seams, extent = np.cumsum(widths).tolist()
    edges = [0, *windows(seams, extent, 2, 272, 1152), extent]
    assert min(np.diff(edges)) >= min(16, extent)
    assert max(np.diff(np.searchsorted(seams, edges))) <= 2 * MAX_MEMBERS
