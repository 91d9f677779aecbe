"""PyTorch's rules for mixing element types."""

from .elements import Element, Kind

_ORDER = (
    *(Element.I1, Element.UI8, Element.I8, Element.I16, Element.I32, Element.I64),
    *(Element.F16, Element.BF16, Element.F32, Element.F64, Element.C64),
)
_RANK = {element: rank for rank, element in enumerate(_ORDER)}
_NEITHER_HOLDS_THE_OTHER: dict[frozenset[Element], Element | None] = {
    frozenset((Element.UI8, Element.I8)): Element.I16,
    frozenset((Element.F16, Element.BF16)): Element.F32,
    frozenset((Element.F64, Element.C64)): None,  # complex<f64>, which no chip has
}
_CATEGORY = {Kind.BOOL: 0, Kind.SIGNED: 1, Kind.UNSIGNED: 1, Kind.FLOAT: 2, Kind.COMPLEX: 3}


def promotes_only_with_itself(element: Element) -> bool:
    return element not in _RANK


def promote(a: Element, b: Element) -> Element | None:
    """`torch.promote_types`, or None where that fails or gives no element type."""
    if a is b:
        return a
    if promotes_only_with_itself(a) or promotes_only_with_itself(b):
        return None
    return _NEITHER_HOLDS_THE_OTHER.get(frozenset((a, b)), _ORDER[max(_RANK[a], _RANK[b])])


def can_cast(source: Element, to: Element) -> bool:
    """`torch.can_cast`: never complex to real, float to integer, or anything else to `i1`."""
    return _CATEGORY[source.kind] <= _CATEGORY[to.kind]
