"""The names that the IR, torch, NumPy and ACL give to element types."""

from ...dialects.elements import Element
from ...dialects.locations import printable
from ...hardware.errors import suggest

# Where two disagree the IR wins, then torch and ACL: `i8` has 8 bits, and `float` and `int` have 32.
_OTHER_NAMES = {
    Element.I1: ["bool_"],
    Element.I16: ["short"],
    Element.I32: ["int"],
    Element.I64: ["long"],
    Element.UI8: ["u8"],
    Element.UI16: ["u16"],
    Element.UI32: ["u32"],
    Element.UI64: ["u64"],
    Element.F16: ["half", "fp16"],
    Element.F32: ["float", "single", "fp32"],
    Element.F64: ["double", "fp64"],
    Element.C64: ["cfloat", "c64"],
    Element.F8E8M0FNU: ["float8_e8m0"],
    Element.HIF8: ["hif8"],
    Element.F4E2M1FN: ["float4_e2m1"],
    Element.F4E1M2: ["f4e1m2"],
}
_BY_NAME = {
    name.lower(): element
    for element in Element
    for name in (element.spelling, element.numpy_name, *_OTHER_NAMES.get(element, ()))
}
_PREFIXES = ("torch.", "numpy.", "np.", "ml_dtypes.", "en_dtypes.", "acl_", "dt_")


def element_named(name: str) -> Element | None:
    """The type that `f16`, `torch.half`, `np.float16` and `ACL_FLOAT16` all name."""
    return _BY_NAME.get(_key(name))


def unknown_type(name: str) -> str:
    """A phrase for a name that `element_named` does not know."""
    exists = _key(name) in ("complex128", "complex<f64>", "cdouble", "complex32", "complex<f16>", "chalf")
    return f"'{printable(name)}', which no chip has{'' if exists else suggest(_key(name), _BY_NAME)}"


def _key(name: str) -> str:
    key = name.strip().lower()
    return next((key.removeprefix(prefix) for prefix in _PREFIXES if key.startswith(prefix)), key)
