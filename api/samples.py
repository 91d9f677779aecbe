"""Makes up values for arguments that were not given."""

from collections.abc import Callable
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from ..dialects.ascend import CastOp, GatherOp, ScatterOp
from ..dialects.casts import cast, integer_range
from ..dialects.comparison import edge_values
from ..dialects.elements import Array, Element, Kind
from ..dialects.interfaces import PiecewiseInterface, StridedInterface
from ..dialects.tensor import TensorType

_CHUNK = 1 << 20
_SPECIAL = 5
"""The first edge values. For a float they are both zeros, NaN and both infinities."""


def argument_stream(seed: int, argument: int) -> np.random.Generator:
    """A generator for one argument alone, so that giving one argument does not change the others' values."""
    return np.random.default_rng([seed, argument])


def random_array(rng: np.random.Generator, tensor: TensorType) -> Array:
    """Finite values of moderate size, of both signs where the element type has them."""
    return _filled(tensor, lambda start, stop: _random_values(rng, stop - start, tensor.element))


def edge_arrays(rng: np.random.Generator, tensor: TensorType, count: int) -> Array:
    """`count` arrays, stacked, that between them hold every edge value if they have the room."""
    edges, shape = edge_values(tensor.element), (count, *tensor.static_shape)
    flat = np.resize(edges, prod(shape))
    rng.shuffle(flat.view(f"u{flat.itemsize}"))
    return flat.reshape(shape)


def special_array(rng: np.random.Generator, tensor: TensorType) -> Array:
    """Draws from only a few edge values, so that an op is likely to see every pair, such as 0.0 with -0.0."""
    special = edge_values(tensor.element)[:_SPECIAL]
    return _filled(tensor, lambda start, stop: special[rng.integers(len(special), size=stop - start)])


def iota_array(tensor: TensorType, first: int = 0) -> Array:
    """`first`, `first + 1` and so on in row-major order, cast to the element type."""
    return _filled(tensor, lambda start, stop: cast(np.arange(first + start, first + stop), tensor.element))


def wrap_indices(array: Array, argument: SSAValue) -> Array:
    """The made-up values of an argument, wrapped into range if it reaches a gather or a scatter as an index."""
    extents, seen, pending = list[int](), {argument}, [argument]
    while pending:
        value = pending.pop()
        for op in (use.operation for use in value.uses):
            if isinstance(op, GatherOp | ScatterOp):
                bounds = (
                    op.table.shape[axis] for axis, i in zip(op.axes, op.indices, strict=True) if i is value
                )
                extents += (bound for bound in bounds if isinstance(bound, int) and bound)
            elif isinstance(op, StridedInterface | PiecewiseInterface | CastOp):
                pending += (result for result in op.results if result not in seen)
                seen.update(op.results)
    if not extents or array.dtype.kind not in "iu":
        return array
    return np.asarray(array % min(*extents, np.iinfo(array.dtype).max), array.dtype)


def _filled(tensor: TensorType, values: Callable[[int, int], Array]) -> Array:
    """Works a chunk at a time, because the values start out in a wider type."""
    flat = np.empty(prod(tensor.static_shape), tensor.element.dtype)
    for start in range(0, flat.size, _CHUNK):
        flat[start : start + _CHUNK] = values(start, min(start + _CHUNK, flat.size))
    return flat.reshape(tensor.static_shape)


def _random_values(rng: np.random.Generator, count: int, element: Element) -> Array:
    if element.kind is Kind.BOOL:
        return rng.random(count) < 0.5
    if element.is_integer:
        return rng.integers(max(integer_range(element)[0], -100), 100, count, element.dtype, endpoint=True)
    if element.kind is Kind.COMPLEX:
        return rng.standard_normal(2 * count, np.float32).view(np.complex64)
    if element is Element.F8E8M0FNU:
        return cast(np.exp2(rng.integers(-8, 9, count)), element)
    normal = rng.standard_normal(count, np.float64 if element is Element.F64 else np.float32)
    return cast(3 * normal, element, saturate=True)
