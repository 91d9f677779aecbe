"""The shape rules and the builder that the importers share."""

from itertools import product

import numpy as np
import pytest
from xdsl_ascend import api
from xdsl_ascend.dialects.ascend import ExpOp
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.sizes import broadcast, exact_quotient, substitute, symbol
from xdsl_ascend.interop.graph_builder import GraphBuilder
from xdsl_ascend.interop.shapes import broadcast_shape, slice_span
from xdsl_ascend.interop.unsupported import Unsupported

n, m = symbol("n"), symbol("m")
BOUNDS = (None, -(2**63), -7, -2, -1, 0, 1, 3, 7, 2**63 - 1)


def test_slices_are_pythons():
    for extent, start, stop, step in product((0, 1, 5), BOUNDS, BOUNDS, (-3, -1, 1, 2)):
        first, length = slice_span(extent, start, stop, step)
        assert [first + step * i for i in range(length)] == list(range(extent)[start:stop:step])


def test_a_symbolic_slice_is_pythons_for_every_binding():
    bounds = (None, -(2**63), -2, 0, 3, 2**63 - 1, m, -m, m - 2)
    for start, stop, step in product(bounds, bounds, (-2, -1, 1, 3)):
        span = slice_span(n, start, stop, step)
        for extent, other in product((0, 1, 2, 7), (0, 1, 4)):
            values = {"n": extent, "m": other}
            first, length, low, high = (size and substitute(size, values) for size in (*span, start, stop))
            assert length >= 0
            taken = [first + step * i for i in range(length)]
            assert taken == list(range(extent)[low:high:step]), (values, start, stop, step)


def test_exact_quotients_are_polynomials_or_none():
    assert exact_quotient((n + m) * (2 * n + 1), n + m) == 2 * n + 1
    assert [exact_quotient(n + 1, n), exact_quotient(n, 0), exact_quotient(n, 2)] == [None] * 3


def test_a_number_wins_a_broadcast_over_a_name():
    assert broadcast_shape([(n, 1, m), (4, 3)]) == (n, 4, 3)
    assert broadcast_shape([(n, m), (m, m), (n, 1)]) == (broadcast(n, m), m)
    with pytest.raises(Unsupported, match="do not broadcast"):
        broadcast_shape([(2,), (n,), (3,)])


@pytest.mark.parametrize("repeats", [(1, 1, 1), (2, 1, 3), (1, 0, 2), (2, 2, 1, 2, 2, 3, 2, 2)])
def test_tile_is_numpys_up_to_the_highest_rank(repeats):
    builder, x = GraphBuilder("tile"), np.arange(12, dtype=np.int32).reshape(2, 3, 2)
    module = builder.finish([builder.tile(builder.argument("x", [n, 3, 2], Element.I32), repeats)])
    np.testing.assert_array_equal(api.evaluate(module, x)[0], np.tile(x, repeats), strict=True)


def test_one_error_lists_the_nodes_by_op_and_reason():
    builder = GraphBuilder("graph")
    x = builder.argument("x", [4], Element.I32)
    for index in range(7):
        with builder.node("Exp", f"e\x1b{index}"):
            builder.add(ExpOp(x))
    with pytest.raises(
        api.CompileError, match=r"7 nodes are not supported\n  Exp \(.*i32.*e\\x1b4 and 2 more$"
    ):
        builder.finish([x])
