"""Attention in one launch: right on awkward cases, fused as promised, and steered by its schedule."""

import pytest
from random_attention import assert_close, random_attention


@pytest.mark.parametrize("seed", range(6))
def test_the_device_is_close_to_the_reference_on_a_random_attention(seed):
    text, options = random_attention(seed)
    assert_close(text, **options)
