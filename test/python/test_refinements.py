"""The index maths of the lowering against NumPy, with no IR and no device."""

from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl_ascend.dialects.fusion import Access
from xdsl_ascend.lowering.ascend_to_fusion.concat_cuts import MAX_MEMBERS, RowLimits, cut_points
from xdsl_ascend.lowering.ascend_to_fusion.refinements import Cut, Factor, Nest, NotAffine, divide

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def indices(access, extents):
    return (access.offset + np.tensordot(access.strides, np.indices(extents), 1)).reshape(-1).astype(int)


def boxes(access, divisor, extents):
    """Each box that the refinements end in, with its quotient and remainder."""
    pending = [Nest(extents, access, Access.dense(extents))]
    while pending:
        nest = pending.pop()
        try:
            yield nest, *divide(nest.source, divisor, nest.extents)
        except (Cut, Factor) as refinement:
            pending += refinement.apply(nest)


@SEEDED
@given(
    st.lists(st.tuples(st.integers(1, 10), st.integers(-30, 30)), min_size=1, max_size=3),
    st.integers(1000, 1040),
    st.integers(1, 40),
)
def test_refinements_end_in_boxes_that_divide_exactly(axes, offset, divisor):
    """These nests have at most 27 steps, so they wrap too seldom for `divide` to give up."""
    extents, strides = zip(*axes, strict=True)
    expected, covered = indices(Access(offset, strides), extents), []
    for nest, quotient, remainder in boxes(Access(offset, strides), divisor, extents):
        places = indices(nest.place, nest.extents)
        covered += places.tolist()
        assert (indices(quotient, nest.extents) == expected[places] // divisor).all()
        assert (indices(remainder, nest.extents) == expected[places] % divisor).all()
    assert sorted(covered) == list(range(prod(extents)))


@pytest.mark.parametrize(
    ("access", "divisor", "extents", "expected"),
    [
        (Access(0, (8, 1)), 8, (1000, 8), [(1000, 8)]),
        (Access(0, (1,)), 3, (3000,), [(1000, 3)]),
        (Access(0, (1,)), 3, (3002,), [(2,), (1000, 3)]),
        (Access(5, (1,)), 8, (8000,), [(1000, 5), (1000, 3)]),
    ],
    ids=["affine already", "factored", "factored with a rest", "cut where it wraps"],
)
def test_the_boxes_are_as_few_as_can_be(access, divisor, extents, expected):
    assert [nest.extents for nest, _, _ in boxes(access, divisor, extents)] == expected


def test_an_index_that_wraps_at_every_row_is_given_up():
    with pytest.raises(NotAffine):
        list(boxes(Access(0, (97, 1)), 101, (101, 97)))


@SEEDED
@given(st.lists(st.sampled_from([1, 1, 2, 5, 40, 300, 2000]), min_size=2, max_size=200))
def test_the_pieces_of_a_concat_are_a_block_at_least_and_join_few_members(widths):
    *seams, extent = np.cumsum(widths).tolist()
    edges = [0, *cut_points(seams, extent, 2, RowLimits(272, 1152)), extent]
    assert min(np.diff(edges)) >= min(16, extent)
    assert max(np.diff(np.searchsorted(seams, edges))) <= 2 * MAX_MEMBERS
