import numpy as np
import pytest
from xdsl_ascend.api.checking.comparison import first_difference
from xdsl_ascend.dialects.elements import Element


def f32(*values):
    return [np.array(values, np.float32)]


def test_names_the_first_element_and_counts_the_rest():
    expected = np.zeros((2, 3), np.float16)
    actual = expected.copy()
    actual[1, 1:] = 1.5
    assert str(first_difference([expected, actual], [expected, expected])) == (
        "result 1 at [1, 1] is 1.5 (0x3E00), but should be 0.0 (0x0000) (2 of its elements differ)"
    )


@pytest.mark.parametrize("element", [Element.F16, Element.BF16, Element.F64, Element.F8E5M2, Element.C64])
def test_all_nans_are_equal_but_zeros_are_not(element):
    nan, zero = np.array([np.nan]).astype(element.dtype), np.zeros((), element.dtype)
    assert first_difference([np.array([-np.nan]).astype(element.dtype)], [nan]) is None
    assert first_difference([np.asarray(-zero)], [zero]).index == ()
    assert first_difference([nan], [zero.reshape(1)]).index == (0,)


def test_a_nan_in_one_part_does_not_excuse_the_other():
    actual, expected = (np.array([complex(np.nan, part)], np.complex64) for part in (1, 2))
    assert first_difference([actual], [expected]).count == 1


def test_shape_and_type():
    difference = first_difference(f32(1), [np.ones((1, 1), np.int8)])
    assert str(difference) == "result 0 is [1] of f32, but should be [1, 1] of i8"


def test_tolerance():
    assert first_difference(f32(100, 0.001), f32(100, 0)) is not None
    assert first_difference(f32(100, 0.001), f32(100, 0), [1e-4]) is None
    assert first_difference(f32(np.inf, 100, 0.1), f32(np.inf, 100, 0), [1e-4]).index == (2,)
    assert first_difference([np.int32([7, 102])], [np.int32([8, 100])], [1e-4]).index == (1,)
    assert first_difference([np.array([True])], [np.array([False])], [1e-4]) is not None


def test_tolerance_allows_one_rounding():
    one, next_up, further = ([np.float16([1 + steps / 1024])] for steps in range(3))
    assert first_difference(next_up, one, [1e-4]) is None
    assert first_difference(further, one, [1e-4]) is not None
    assert first_difference([np.float16([np.inf])], [np.float16([65504])], [1e-4]) is not None
