"""Convolution and pooling: right on awkward cases, in few launches, and steered by their schedules."""

import pytest
from random_products import assert_exact
from random_windows import random_network


@pytest.mark.parametrize("seed", range(10))
def test_the_device_equals_the_reference_on_a_random_layer(seed):
    text, options = random_network(seed)
    assert_exact(text, **options)
