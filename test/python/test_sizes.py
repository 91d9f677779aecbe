"""Symbolic sizes against Python's own integers."""

from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl_ascend.dialects.layout import Layout, overlaps_itself
from xdsl_ascend.dialects.size_syntax import parse_size
from xdsl_ascend.dialects.sizes import Proof, at_most, equal, multiple_of, sole_name, substitute

seeded = settings(derandomize=True, deadline=None, database=None)
expressions = st.recursive(
    st.sampled_from(["n", "m", "k", "0", "1", "2", "4", "6"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds("({} // {})".format, inner, st.sampled_from([2, 3, 4, -2])),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
    ),
    max_leaves=6,
)
bindings = st.fixed_dictionaries({name: st.integers(0, 9) for name in "nmk"})
shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4)


def size(text):
    return parse_size(Parser(Context(), text.replace("//", "floordiv")))


@seeded
@given(expressions, bindings)
def test_a_size_keeps_its_value_and_reads_back(text, values):
    parsed = size(text)
    assert substitute(parsed, values) == eval(text, {}, values)
    assert size(str(parsed)) == parsed


@seeded
@given(expressions, expressions, bindings)
def test_what_is_proved_holds_for_any_binding(a, b, values):
    x, y = eval(a, {}, values), eval(b, {}, values)
    for proof, truth in (
        (equal(size(a), size(b)), x == y),
        (at_most(size(a), size(b)), x <= y),
        (multiple_of(size(a), 4), x % 4 == 0),
    ):
        assert proof in (Proof.UNKNOWN, Proof.YES if truth else Proof.NO)


@pytest.mark.parametrize(
    ("question", "a", "b", "answer"),
    [
        (equal, "(n + 1)*(n - 1)", "n*n - 1", Proof.YES),
        (equal, "n", "n + 2", Proof.NO),
        (equal, "n", "2*n + 1", Proof.UNKNOWN),
        (at_most, "n", "n + m", Proof.YES),
        (at_most, "2*n + 1", "n", Proof.NO),
        (at_most, "2*n", "n", Proof.UNKNOWN),
        (multiple_of, "4*n*m + 8", "4", Proof.YES),
        (multiple_of, "4*n + 2", "4", Proof.NO),
        (multiple_of, "2*n + 1", "4", Proof.UNKNOWN),
    ],
)
def test_how_much_is_proved(question, a, b, answer):
    assert question(size(a), size(b)) is answer


def test_only_a_bare_name_is_a_sole_name():
    assert [sole_name(size(text)) for text in ("n + 0", "2*n", "n*n", "n + 1", "1")] == ["n", *[None] * 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(" * 40 + "n" + ")" * 40, "nested more than 32 deep"),
        ("*".join("n" * 65), "multiplies more than 64 names"),
        ("*".join(f"({' + '.join(f'{x}{i}' for i in range(250))})" for x in "ab"), "more than 1,000 terms"),
        ("4294967296*4294967296*n", "does not fit in 64 bits"),
    ],
    ids=["nesting", "degree", "terms", "magnitude"],
)
def test_limits(text, message):
    with pytest.raises(ParseError, match=message):
        size(text)


def places(shape, strides):
    return np.indices(shape).reshape(len(shape), -1).T @ np.array(strides)


@seeded
@given(shapes, st.data())
def test_a_reshape_has_strides_exactly_when_numpy_needs_no_copy(shape, data):
    storage = np.arange(prod(shape), dtype=np.int64).reshape(shape)
    view = storage.transpose(data.draw(st.permutations(range(len(shape)))))
    factors = data.draw(st.permutations(shape))
    cut = data.draw(st.integers(0, len(shape)))
    new = (prod(factors[:cut]), *factors[cut:])
    layout = Layout(view.shape, tuple(stride // 8 for stride in view.strides)).reshaped(new)
    assert (layout is not None) == np.shares_memory(view.reshape(new), storage)
    assert layout is None or places(new, layout.strides).tolist() == view.reshape(-1).tolist()


@seeded
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-9, 9)), min_size=1, max_size=3))
def test_overlap_is_exact(axes):
    shape, strides = zip(*axes, strict=True)
    assert overlaps_itself(shape, strides) == (len(set(places(shape, strides))) < prod(shape))


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("(4*n + 7) floordiv 2", "2*n + 3"),
        ("n ceildiv 2", "(n + 1) floordiv 2"),
        ("n floordiv 2 floordiv 3", "n floordiv 6"),
        ("(n*m) floordiv m", "n"),
        ("max(max(n - 1, 0) - 1, 0)", "max(n, 2) - 2"),
        ("min(min(n, 512), 64, n + 1)", "min(n, 64)"),
        ("min(n floordiv 2, n)", "n floordiv 2"),
        ("broadcast(n, broadcast(m, n), 1)", "broadcast(m, n)"),
        ("min + max", "max + min"),
    ],
)
def test_derived_sizes_are_canonical(text, canonical):
    assert str(size(text)) == canonical


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("broadcast(n, m + 3)", "2 and 3 do not broadcast"),
        ("n floordiv m", "by 0"),
        ("n floordiv (m - 1)", "negative"),
    ],
)
def test_a_derived_size_with_no_value_is_refused(text, cause):
    with pytest.raises(VerifyException, match=cause):
        substitute(size(text), {"n": 2, "m": 0})


def test_derived_sizes_cannot_grow_without_bound():
    with pytest.raises(ParseError, match="more than 10 deep"):
        size("min(m, 2*" * 11 + "n" + ")" * 11)
    with pytest.raises(ParseError, match="more than 4,000 characters"):
        size(f"broadcast({', '.join(f'name{index}' for index in range(500))})")
