import numpy as np
import pytest
from xdsl_ascend.api.samples import iota_array, random_array
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tensor import TensorType


@pytest.mark.parametrize("element", Element, ids=str)
def test_random_values_are_seeded_finite_and_varied(element):
    first, again, other = (
        random_array(np.random.default_rng(seed), TensorType((20, 30), element)) for seed in (1, 1, 2)
    )
    assert (first.shape, first.dtype) == ((20, 30), element.dtype)
    assert first.tobytes() == again.tobytes() != other.tobytes()
    assert np.isfinite(first).all()


@pytest.mark.parametrize("element", Element, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (4,)])
def test_any_shape_and_type(shape, element):
    tensor = TensorType(shape, element)
    for array in (random_array(np.random.default_rng(0), tensor), iota_array(tensor)):
        assert (array.shape, array.dtype) == (shape, element.dtype)


def test_iota_counts_on_across_chunks():
    array = iota_array(TensorType((3, 500_000), Element.I32), first=7)
    assert np.array_equal(array.reshape(-1), np.arange(7, 1_500_007))
