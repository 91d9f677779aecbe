"""How tensors of the `ascend` dialect are spelled with MLIR's builtin types."""

from collections.abc import Iterable

from xdsl.dialects import builtin
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from ...dialects.elements import Element
from ...dialects.sizes import Size
from ..unsupported import Unsupported

EXTENTS = "ascend.extents"
"""On an argument: its symbolic extents as text, where the builtin type has only `?`."""
UNSIGNED = "ascend.unsigned"
"""On an argument or a result: its signless integers stand for unsigned ones."""

MISSING = frozenset({Element.HIF8, Element.F4E1M2, Element.F4E2M1FN, Element.F8E8M0FNU})
"""The element types that MLIR 19 lacks."""


def signless(element: Element) -> Element:
    return Element.integer(element.bits) if element.is_integer else element


def scalar_type(element: Element) -> Attribute:
    if element in MISSING:
        raise Unsupported(f"MLIR 19 has no type for {element}")
    return signless(element).ir_type


def builtin_type(shape: Iterable[Size], element: Element) -> builtin.TensorType:
    extents = [extent if isinstance(extent, int) else builtin.DYNAMIC_INDEX for extent in shape]
    return builtin.TensorType(scalar_type(element), extents)


def extents_of(kind: Attribute) -> tuple[int | None, ...]:
    """The extents of a ranked tensor, with None for `?`. A scalar has none."""
    if not isa(kind, builtin.TensorType):
        return ()
    return tuple(None if extent == builtin.DYNAMIC_INDEX else extent for extent in kind.get_shape())


def element_of(kind: Attribute) -> Element:
    """The element type of a ranked tensor or of a scalar."""
    if isa(kind, builtin.TensorType) and isinstance(kind.encoding, builtin.NoneAttr):
        kind = kind.element_type
    element = Element.from_type(kind)
    if element is None:
        raise Unsupported(f"the ascend dialect has no type for {kind}")
    return element
