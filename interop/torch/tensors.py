"""Converts between torch's tensors and NumPy's arrays, keeping every bit."""

import numpy as np
import torch

from ...dialects.elements import Array, Element
from ..unsupported import Unsupported

_DTYPES = {
    element: dtype
    for element in Element
    if element.bits >= 8 and isinstance(dtype := getattr(torch, element.numpy_name, None), torch.dtype)
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}


def element_of(dtype: torch.dtype) -> Element:
    if dtype not in _ELEMENTS:
        raise Unsupported(f"the ascend dialect has no type for {dtype}")
    return _ELEMENTS[dtype]


def to_array(tensor: torch.Tensor) -> Array:
    """The tensor's elements, dense. The array may share the tensor's memory."""
    element = element_of(tensor.dtype)
    words = tensor.detach().cpu().resolve_conj().resolve_neg().view(_DTYPES[_word(element)])
    return words.contiguous().numpy().view(element.dtype)


def to_tensor(array: Array) -> torch.Tensor:
    """A tensor of its own with the array's elements."""
    element = Element.of(array)
    words = torch.empty(array.shape, dtype=_DTYPES[_word(element)])
    np.copyto(words.numpy(), array.view(_word(element).dtype))
    return words.view(_DTYPES[element])


def _word(element: Element) -> Element:
    """An integer of the same width, as torch and NumPy share no narrow floats."""
    return Element.integer(element.bits)
