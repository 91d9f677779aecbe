"""aclnn.cat against torch.cat, on values and on refusals."""

from functools import reduce
from itertools import product

import pytest
import torch
from hypothesis import event, given, settings
from hypothesis import strategies as st
from xdsl_ascend.api import aclnn
from xdsl_ascend.dialects.elements import can_cast, promote

COMMON = [
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.float32, torch.float64, torch.complex64),
]
FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu]
LONERS = [torch.uint16, torch.uint32, torch.uint64, *FLOAT8]
ALL = [*COMMON, torch.bfloat16, *LONERS]
CHIPS = {
    "Ascend910B2": [*COMMON, torch.bfloat16],
    "Ascend950PR_9589": ALL,
    "Ascend910A": COMMON,
    "Ascend310P3": COMMON,
    "Ascend310B1": [*COMMON, torch.bfloat16],
}


def element(dtype):
    return aclnn.Tensor((), str(dtype)).element


def torch_promotion(a, b):
    """torch's answer, less what aclnnCat refuses: complex128, and a loner mixed with another type."""
    if a != b and (a in LONERS or b in LONERS):
        return None
    return None if (promoted := torch.promote_types(a, b)) == torch.complex128 else promoted


def test_promotion_and_casting_tables():
    for a, b in product(ALL, ALL):
        expected = torch_promotion(a, b)
        assert promote(element(a), element(b)) == (expected and element(expected))
        assert can_cast(element(a), element(b)) == torch.can_cast(a, b)


def filled(count, dtype, seed):
    values = torch.randn(count, generator=torch.Generator().manual_seed(seed)) * 40
    if dtype.is_complex:
        return torch.complex(values, values.flip(0))
    if dtype == torch.bool:
        return values > 0
    return values.to(dtype) if dtype.is_floating_point else (values * 60).long().to(dtype)


@st.composite
def tensors(draw, shape, dtype, may_overlap=True):
    """A view with this shape, and the storage behind it."""
    style = draw(st.sampled_from(["dense", "padded", "any"]))
    order = draw(st.permutations(range(len(shape)))) if style == "any" else reversed(range(len(shape)))
    padded_axis = draw(st.integers(0, len(shape)))
    strides, span = [0] * len(shape), 1
    for axis in order:
        if style == "any":
            strides[axis] = span * draw(st.sampled_from([1, 1, 2, 0] if may_overlap else [1, 2]))
        else:
            strides[axis] = span + 3 * (style == "padded" and axis == padded_axis)
        span = max(span, strides[axis] * shape[axis])
    offset = draw(st.integers(0, 3))
    storage = filled(offset + span, dtype, draw(st.integers(0, 99)))
    return storage.as_strided(shape, strides, offset), storage


@st.composite
def calls(draw):
    def rarely():
        return draw(st.sampled_from([False] * 19 + [True]))

    soc = draw(st.sampled_from(list(CHIPS)))
    types = st.sampled_from(ALL if rarely() else CHIPS[soc])
    usual = draw(types)
    shape = draw(st.lists(st.sampled_from([2, 3, 1, 5, 16]), min_size=1, max_size=3))
    dim = draw(st.integers(-4, 4) if rarely() else st.integers(-len(shape), len(shape) - 1))
    mixed, inputs = draw(st.booleans()), []
    for _ in range(draw(st.integers(1, 4))):
        own = list(shape)
        own[dim % len(shape)] = draw(st.sampled_from([2, 1, 7, 32, 0]))
        if rarely():
            own = draw(st.sampled_from([[0], [], [*own, 1], [extent + 1 for extent in own]]))
        # torch lets an input of shape [0] take part in promotion, and aclnnCat does not.
        inputs.append(draw(tensors(own, draw(types) if mixed and own != [0] else usual))[0])
    kept = [tensor.dtype for tensor in inputs if tensor.shape != (0,)]
    inputs = [tensor.to(kept[0]) if kept and tensor.shape == (0,) else tensor for tensor in inputs]
    if draw(st.integers(0, 7)) == 7:
        inputs += [inputs[-1].clone()] * 33
    return soc, inputs, dim, draw(st.none() | types)


def expected_result(soc, inputs, dim, out_type):
    """What torch.cat gives, or None if it refuses or a documented rule of aclnnCat does."""
    types = [tensor.dtype for tensor in inputs if tensor.shape != (0,)]
    if not types:
        return torch.empty(0, dtype=out_type or inputs[0].dtype)
    promoted = reduce(lambda a, b: a and torch_promotion(a, b), types)
    to = out_type or promoted
    if promoted is None or not {*types, to} <= set(CHIPS[soc]):
        return None
    try:
        whole = torch.cat(inputs, dim)
        torch.cat(inputs, dim, out=torch.empty(0, dtype=to))
    except (RuntimeError, IndexError, TypeError):
        return None
    # aclnnCat joins in the promoted type and casts afterwards, but casts a lone input directly.
    having = [tensor for tensor in inputs if tensor.numel()]
    source = having[0] if len(having) == 1 else whole
    pair = {source.dtype, to}
    has_kernel = torch.float8_e8m0fnu not in pair and pair & {torch.float16, torch.bfloat16, torch.float32}
    if having and len(pair) == 2 and pair & set(FLOAT8) and not has_kernel:
        return None
    return convert(source, to).reshape(whole.shape)


def convert(tensor, to):
    if to != torch.float8_e4m3fn or tensor.dtype == to:
        return tensor.to(to)
    # Overflow is NaN in a type without infinity, where some releases of torch saturate.
    return torch.where(tensor.float().abs() > 464, torch.nan, tensor.float()).to(to)


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype in FLOAT8:
        actual, expected = actual.float(), expected.float()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(calls(), st.data())
def test_agrees_with_torch(call, data):
    soc, inputs, dim, out_type = call
    expected = expected_result(*call)
    event("refused" if expected is None else "accepted")
    if out_type is None and expected is not None:
        return assert_same(aclnn.cat(inputs, dim, soc=soc), expected)
    try:
        shape = torch.cat([torch.empty(tensor.shape) for tensor in inputs], dim).shape
    except (RuntimeError, IndexError):
        shape = (2,)
    out, storage = data.draw(tensors(shape, out_type or torch.float32, may_overlap=False))
    wanted = storage.clone()
    if expected is None:
        with pytest.raises(aclnn.AclnnError) as caught:
            aclnn.cat(inputs, dim, out=out if out_type else None, soc=soc)
        assert caught.value.status == 161002
    else:
        wanted.as_strided(out.shape, out.stride(), out.storage_offset()).copy_(expected)
        aclnn.cat(inputs, dim, out=out, soc=soc)
    assert_same(storage, wanted)


def test_lazy_views_and_gradients():
    x = filled(6, torch.complex64, 0).reshape(2, 3)
    inputs = [x.conj(), x.conj().imag, torch.ones(2, 3, requires_grad=True)]
    assert_same(aclnn.cat(inputs, 1), torch.cat(inputs, 1).detach())


@pytest.mark.parametrize("tensor", [torch.empty(2, device="meta"), torch.ones(2).to_sparse()])
def test_only_dense_cpu_tensors(tensor):
    with pytest.raises(aclnn.AclnnError, match="input 0 must be a dense tensor on the CPU"):
        aclnn.cat([tensor])
