"""Casts and arithmetic against PyTorch on the CPU, wherever PyTorch defines the result."""

import numpy as np
import pytest
import torch
from graphs import random_values
from xdsl_ascend.api.checking.comparison import first_difference
from xdsl_ascend.dialects.arithmetic import Function, compute
from xdsl_ascend.dialects.casts import cast, integer_range
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Element

COMPUTED = [
    Element.from_spelling(name) for name in ("i8", "ui8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")
]
CONVERTED = [*COMPUTED, Element.I1, Element.F8E5M2]
EXACT = {
    Function.NEG: torch.neg,
    Function.ABS: torch.abs,
    Function.ADD: torch.add,
    Function.SUB: torch.sub,
    Function.MUL: torch.mul,
    Function.DIV: torch.div,
}


def to_torch(array):
    return torch.from_numpy(array.view(np.uint8).copy()).view(getattr(torch, array.dtype.name))


def to_numpy(tensor, element):
    return tensor.view(torch.uint8).numpy().view(element.dtype)


def values(element):
    return np.concatenate([edge_values(element), random_values(np.random.default_rng(0), (100,), element)])


@pytest.mark.parametrize("to", CONVERTED, ids=str)
@pytest.mark.parametrize("source", CONVERTED, ids=str)
def test_casts(source, to):
    x = values(source)
    if source.is_float and to.is_integer:  # out of range, C leaves the result open
        low, high = map(float, integer_range(to))
        x = x[(low < x.astype(np.float64)) & (x.astype(np.float64) < high)]
    expected = to_numpy(to_torch(x).to(getattr(torch, to.numpy_name)), to)
    assert first_difference([cast(x, to)], [expected]) is None


@pytest.mark.parametrize(
    ("element", "function"),
    [(element, f) for element in COMPUTED for f in EXACT if element.is_float or f is not Function.DIV],
    ids=str,
)
def test_arithmetic(element, function):
    x = values(element)
    operands = [np.repeat(x, x.size), np.tile(x, x.size)][: function.arity]
    expected = to_numpy(EXACT[function](*map(to_torch, operands)), element)
    assert first_difference([compute(function, *operands)], [expected]) is None
