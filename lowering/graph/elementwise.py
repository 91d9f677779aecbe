"""Turns elementwise ops into nodes.

No instruction moves half a byte, so 4-bit values travel as `bf16`, which holds each exactly. They are unpacked
where they leave `gm` and packed where they return, in a launch of its own.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import LocationAttr

from ...dialects.elements import Element
from ..vector.terms import Call, Convert, Input, Literal, Term
from .nodes import Map, Node, Operator, Source, Splat, mapped

CARRIER = Element.BF16


def carried_as(element: Element) -> Element:
    return CARRIER if element.bits < 8 else element


def computed(
    term: Term, operands: Sequence[tuple[Node, Element]], result: Element, count: int, location: LocationAttr
) -> Node:
    known: dict[Term, Node] = {}

    def convert(node: Node, source: Element, to: Element) -> Node:
        return node if source is to else mapped(Operator(Convert(source, to), to.size), [node], location)

    def node_of(term: Term) -> Node:
        if term not in known:
            match term:
                case Input():
                    node, element = operands[term.position]
                    known[term] = convert(node, carried_as(element), element)
                case Literal():
                    known[term] = Splat(count, len(term.bits), term.bits)
                case Call():
                    operator = Operator(term.native, term.native.result.size)
                    known[term] = mapped(operator, list(map(node_of, term.operands)), location)
        return known[term]

    return convert(node_of(term), result, carried_as(result))


def unpacking(packed: Source, element: Element, location: LocationAttr) -> Node:
    """From bytes to pairs of carried values."""
    size = 2 * CARRIER.size
    return Map(packed.count, size, Operator(Convert(element, CARRIER), size, pairs=True), [packed], location)


def packing(carried: Source, element: Element, location: LocationAttr) -> Node:
    """From an even number of carried values to bytes."""
    pairs = Source(carried.count // 2, 2 * CARRIER.size, carried.storage)
    return Map(pairs.count, 1, Operator(Convert(CARRIER, element), 1, pairs=True), [pairs], location)
