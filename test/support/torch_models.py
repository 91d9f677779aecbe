"""Tensors and modules for the tests against torch."""

import numpy as np
import torch
from agreement import assert_same_bits
from graphs import random_values
from xdsl_ascend.interop.torch.tensors import TensorLayout, element_of, to_array


class Forward(torch.nn.Module):
    """A function as a module."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def tensor(*shape, dtype=torch.float32, seed=0):
    """Moderate numbers, with NaN, infinities, signed zeros and other edge values among them."""
    values = random_values(np.random.default_rng([seed, *shape]), shape, element_of(dtype))
    return TensorLayout.of(torch.empty(shape, dtype=dtype)).holding(values)


def assert_same_tensor(actual, expected, label=""):
    """Each is a torch tensor or an array."""
    actual, expected = (to_array(x) if isinstance(x, torch.Tensor) else x for x in (actual, expected))
    assert_same_bits([actual], [expected], label)


def tiny_llama(**options):
    """The architecture of SmolLM2, with two layers of random weights."""
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    config = LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, **options)
    return LlamaForCausalLM(config).eval()
