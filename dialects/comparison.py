"""When two tensors hold the same values."""

import numpy as np

from .elements import Array, Element


def differing(a: Array, b: Array) -> Array:
    """Where two arrays of one shape and type have different bits. All NaNs are equal."""
    element, shape = Element.of(a), a.shape
    a, b = np.ascontiguousarray(a).reshape(-1), np.ascontiguousarray(b).reshape(-1)
    if element is Element.C64:
        parts = differing(a.view(np.float32), b.view(np.float32))
        return (parts[::2] | parts[1::2]).reshape(shape)
    different = a.view(f"u{element.size}") != b.view(f"u{element.size}")
    if element.is_float and different.any():
        with np.errstate(all="ignore"):
            different &= (a == a) | (b == b)
    return different.reshape(shape)
