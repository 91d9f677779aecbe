"""How elements lie in device memory, where two 4-bit values share a byte, the first one low."""

from __future__ import annotations

import numpy as np

from .elements import Array, Element


def from_device_bytes(data: Array, element: Element, count: int) -> Array:
    """The first `count` elements that these bytes hold."""
    if element.bits == 4:
        data = np.stack([data & 15, data >> 4], axis=-1).reshape(-1)
    return data.view(element.dtype)[:count]


def to_device_bytes(values: Array) -> Array:
    """The bytes that hold these elements. An odd count of 4-bit values is padded with a zero."""
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    if Element.of(values).bits == 4:
        data = np.append(data, np.zeros(data.size % 2, np.uint8))
        return data[::2] & 15 | data[1::2] << 4
    return data
