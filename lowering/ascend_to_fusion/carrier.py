"""The type in which 4-bit values travel.

No instruction moves half a byte, so they travel as `bf16`, which holds each exactly. They are unpacked
where they leave `gm` and packed where they return, in a launch of its own.
"""

from xdsl.dialects.builtin import LocationAttr

from ...dialects.elements import Element
from ..vector.terms import Convert
from .nodes import Map, Node, Operator, Source

CARRIER = Element.BF16


def carried_as(element: Element) -> Element:
    return CARRIER if element.bits < 8 else element


def unpacking(packed: Source, element: Element, location: LocationAttr) -> Node:
    """From bytes to pairs of carried values."""
    size = 2 * CARRIER.size
    return Map(packed.count, size, Operator(Convert(element, CARRIER), size, pairs=True), [packed], location)


def packing(carried: Source, element: Element, location: LocationAttr) -> Node:
    """From an even number of carried values to bytes."""
    pairs = Source(carried.count // 2, 2 * CARRIER.size, carried.storage)
    return Map(pairs.count, 1, Operator(Convert(CARRIER, element), 1, pairs=True), [pairs], location)
