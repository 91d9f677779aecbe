"""Products of matrices in `gm`: right on awkward cases, fused as promised, and steered by their schedules."""

import pytest
from random_products import assert_exact, random_product


@pytest.mark.parametrize("seed", range(10, 35))
def test_the_device_equals_the_reference_on_a_random_product(seed):
    text, options = random_product(seed)
    assert_exact(text, **options)
