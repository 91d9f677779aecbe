"""Turns the instructions of an elementwise op into nodes."""

from collections.abc import Sequence

from xdsl.dialects.builtin import LocationAttr

from ...dialects.elements import Element
from ..vector.terms import Call, Convert, Input, Literal, Term
from .carrier import carried_as
from .nodes import Node, Operator, Splat, mapped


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
