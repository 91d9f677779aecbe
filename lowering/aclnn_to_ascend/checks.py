"""The checks that aclnnCat makes before it picks a route, in its order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeAlias

from ...dialects.elements import Element, Kind, can_cast, promote, promotes_only_with_itself
from ...dialects.layout import replaced
from ...dialects.locations import printable
from ...dialects.sizes import spell
from ...dialects.target import missing_type
from ...dialects.tensor import MAX_RANK
from ...hardware.errors import suggest
from ...hardware.soc import Soc
from .descriptors import AclnnError, Status, TensorDescriptor, element_named, invalid, unknown_type

Inputs: TypeAlias = Mapping[int, TensorDescriptor]
"""Inputs by their position in the caller's list, which is how messages name them."""

_LABELS = ("ND", "NCHW", "NHWC", "HWCN", "NDHWC", "NCDHW", "NC", "NCL")
_PRIVATE = ("NC1HWC0", "NC1HWC0_C04", "NDC1HWC0", "FRACTAL_Z", "FRACTAL_Z_3D", "FRACTAL_NZ")
_PRIVATE_PREFIX = "FRACTAL_NZ_C0_"
_WIDE_FLOATS = (Element.F16, Element.BF16, Element.F32)


@dataclass(frozen=True)
class CheckedCall:
    """A call that has passed the checks."""

    inputs: Inputs
    """The inputs that have elements."""
    empty_inputs: tuple[TensorDescriptor, ...]
    """The others, apart from those of shape [0]. They count only for promotion."""
    dim: int
    """Counted from the first axis."""
    promoted: Element
    out: TensorDescriptor


def check_call(
    inputs: Sequence[TensorDescriptor | None] | None, dim: int, out: TensorDescriptor | None, soc: Soc
) -> CheckedCall | None:
    """Raises `AclnnError` at the first check that fails. Returns None if no input has elements."""
    if not (kept := _kept(inputs)):
        return None
    if out is None:
        raise AclnnError(Status.ACLNN_ERR_PARAM_NULLPTR, "the output is null")
    named = _named(kept) | {"the output": out}
    _check_types(named, soc)
    promoted = _promoted(kept)
    _check_output_type(promoted, out.element)
    _check_formats(named)
    _check_output_shape(_joined_shape(kept, dim), out)
    filled = {index: tensor for index, tensor in kept.items() if tensor.count}
    if not filled:
        return None
    dim %= next(iter(filled.values())).rank
    _check_whole_bytes(filled, dim)
    return CheckedCall(
        filled, tuple(tensor for tensor in kept.values() if not tensor.count), dim, promoted, out
    )


def natural_output(inputs: Sequence[TensorDescriptor | None] | None, dim: int, soc: Soc) -> TensorDescriptor:
    """The output that `torch.cat` would allocate. It fails as the call would."""
    if not (kept := _kept(inputs)):
        first = inputs[0] if inputs else None
        return TensorDescriptor(
            (0,), first.dtype if first and element_named(first.dtype) else str(Element.F32)
        )
    _check_types(_named(kept), soc)
    promoted = _promoted(kept)
    _check_formats(_named(kept))
    return TensorDescriptor(_joined_shape(kept, dim), str(promoted), format=next(iter(kept.values())).format)


def check_cast(what: str, source: Element, to: Element) -> None:
    """Refuses a `Cast` step that CANN has no kernel for."""
    narrow = [element for element in (source, to) if element.is_float and element.bits <= 8]
    if Element.F8E8M0FNU in narrow:
        rule = f"nothing converts to or from {Element.F8E8M0FNU}"
    elif len(narrow) == 2 and source.bits == to.bits:
        rule = f"one {source.bits}-bit float does not convert to another"
    elif len(narrow) == 1 and source not in _WIDE_FLOATS and to not in _WIDE_FLOATS:
        rule = f"{narrow[0]} converts only to and from f16, bf16 and f32"
    else:
        return
    raise invalid(f"{what} needs a Cast from {source} to the output's type {to}, and {rule}")


def is_format(name: str) -> bool:
    return name in _LABELS or name in _PRIVATE or name.startswith(_PRIVATE_PREFIX)


def _kept(inputs: Sequence[TensorDescriptor | None] | None) -> Inputs:
    """All but the inputs of shape [0], which PyTorch once used for every empty tensor."""
    if inputs is None:
        raise AclnnError(Status.ACLNN_ERR_PARAM_NULLPTR, "the list of inputs is null")
    kept: dict[int, TensorDescriptor] = {}
    for index, tensor in enumerate(inputs):
        if tensor is None:
            raise AclnnError(Status.ACLNN_ERR_PARAM_NULLPTR, f"input {index} is null")
        if tensor.shape != (0,):
            kept[index] = tensor
    return kept


def _named(inputs: Inputs) -> dict[str, TensorDescriptor]:
    return {f"input {index}": tensor for index, tensor in inputs.items()}


def _check_types(named: Mapping[str, TensorDescriptor], soc: Soc) -> None:
    for name, tensor in named.items():
        if element_named(tensor.dtype) is None:
            raise invalid(f"{name} has type {unknown_type(tensor.dtype)}")
        if problem := missing_type(soc, tensor.element):
            raise invalid(f"{name} has type {tensor.element}, but {problem}")


def _promoted(inputs: Inputs) -> Element:
    first_with: dict[Element, int] = {}
    for index, tensor in inputs.items():
        first_with.setdefault(tensor.element, index)
    promoted = next(iter(first_with))
    for element, index in first_with.items():
        if (wider := promote(promoted, element)) is None:
            other = next(other for other in first_with if promote(other, element) is None)
            loner = next(filter(promotes_only_with_itself, (element, other)), None)
            rule = f"{loner} promotes only with itself" if loner else "no chip has the complex<f64> they make"
            raise invalid(
                f"input {index} has type {element} but input {first_with[other]} has {other}, and {rule}"
            )
        promoted = wider
    return promoted


def _check_output_type(promoted: Element, out: Element) -> None:
    if can_cast(promoted, out):
        return
    if out is Element.I1:
        rule = "no other type is cast to i1"
    elif promoted.kind is Kind.COMPLEX:
        rule = "a complex type is never cast to a real one"
    else:
        rule = "a float is never cast to an integer"
    raise invalid(f"the inputs promote to {promoted} but the output has type {out}, and {rule}")


def _check_formats(named: Mapping[str, TensorDescriptor]) -> None:
    first_name, first = next(iter(named.items()))
    label = printable(first.format)
    if not is_format(label):
        raise invalid(f"{first_name} has the unknown format '{label}'{suggest(label, _LABELS + _PRIVATE)}")
    if label not in _LABELS:
        raise invalid(f"{first_name} has the private format {label}; convert it to ND first")
    for name, tensor in named.items():
        if tensor.format != label:
            raise invalid(f"{name} has format {printable(tensor.format)} but {first_name} has {label}")


def _joined_shape(inputs: Inputs, dim: int) -> tuple[int, ...]:
    lead, first = next(iter(inputs.items()))
    rank = first.rank
    if rank > MAX_RANK:
        raise invalid(f"input {lead} has rank {rank}, and the limit is {MAX_RANK}")
    if not -rank <= dim < rank:
        allowed = f"dim must be from {-rank} to {rank - 1}" if rank else "it has no axis to join along"
        raise invalid(f"dim is {dim} but input {lead} has rank {rank}, so {allowed}")
    dim %= rank
    for index, tensor in inputs.items():
        if tensor.rank != rank:
            raise invalid(f"input {index} has rank {tensor.rank} but input {lead} has rank {rank}")
        for axis, (extent, expected) in enumerate(zip(tensor.shape, first.shape, strict=True)):
            if axis != dim and extent != expected:
                raise invalid(
                    f"on axis {axis}, input {index} has extent {extent} but input {lead} has {expected}; "
                    f"only axis {dim} may differ"
                )
    return replaced(first.shape, dim, sum(tensor.shape[dim] for tensor in inputs.values()))


def _check_output_shape(shape: tuple[int, ...], out: TensorDescriptor) -> None:
    if out.shape == shape or (out.count == prod(shape) == 1 and out.rank <= MAX_RANK):
        return
    shapes = f"its shape is {spell(out.shape)} and should be {spell(shape)}"
    if out.rank != len(shape):
        raise invalid(f"the output has rank {out.rank} but the inputs have rank {len(shape)}: {shapes}")
    axis = next(axis for axis, extent in enumerate(shape) if extent != out.shape[axis])
    raise invalid(
        f"on axis {axis}, the output has extent {out.shape[axis]} but the inputs give {shape[axis]}: {shapes}"
    )


def _check_whole_bytes(inputs: Inputs, dim: int) -> None:
    for index, tensor in inputs.items():
        if tensor.element.bits == 4 and (row := prod(tensor.shape[dim:])) % 2:
            raise invalid(
                f"input {index} has {row} elements from axis {dim} onward, but a row of {tensor.element} "
                "needs an even number: two share a byte"
            )
