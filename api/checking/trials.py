"""Chooses the sizes and the inputs on which two versions of a program are compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, prod

from ...dialects.elements import Array
from ...dialects.tensor import TensorType
from ..samples import argument_stream, edge_arrays, random_array, special_array

EDGE_VALUES = "edge values"

_ENOUGH = 192
"""Elements of one argument that have room for every edge value. A smaller argument takes several rounds."""
_MAX_ROUNDS = 32
_MAX_ELEMENTS = 1 << 20
_MAX_SINGLED_OUT = 4


@dataclass(frozen=True)
class Sample:
    kind: str
    """Such as "edge values"."""
    inputs: tuple[Array, ...]


def bindings(names: Sequence[str]) -> list[dict[str, int]]:
    """Distinct odd sizes, then all sizes alike, then one at a time 1 or 0."""
    odd = dict(zip(names, count(3, 2), strict=False))
    alike = [dict.fromkeys(names, size) for size in (8, 2, 1, 0)]
    singled_out = [odd | {name: size} for name in names[:_MAX_SINGLED_OUT] for size in (1, 0)]
    return list({tuple(sizes.values()): sizes for sizes in (odd, *alike, *singled_out)}.values())


def spell_sizes(sizes: Mapping[str, int]) -> str:
    return ",".join(f"{name}={size}" for name, size in sorted(sizes.items()))


def samples(types: Sequence[TensorType], seed: int, given: Mapping[int, Array]) -> Iterator[Sample]:
    """Each sample has the `given` arrays at their positions. If those are all, there is only one."""
    if given and len(given) == len(types):
        yield Sample("the given values", tuple(given[index] for index in range(len(types))))
        return
    for sample in _drawn(types, seed):
        yield Sample(sample.kind, tuple(given.get(index, array) for index, array in enumerate(sample.inputs)))


def _drawn(types: Sequence[TensorType], seed: int) -> Iterator[Sample]:
    """Inputs that depend only on the types and the seed. The first are those that `xdsl-ascend run` draws."""
    arguments = [(argument_stream(seed, index), tensor) for index, tensor in enumerate(types)]
    yield Sample("random values", tuple(random_array(rng, tensor) for rng, tensor in arguments))
    rounds = _rounds(types)
    edges = [edge_arrays(rng, tensor, rounds) for rng, tensor in arguments]
    for index in range(rounds):
        yield Sample(EDGE_VALUES, tuple(stack[index, ...] for stack in edges))
        yield Sample("special values", tuple(special_array(rng, tensor) for rng, tensor in arguments))


def _rounds(types: Sequence[TensorType]) -> int:
    counts = [elements for tensor in types if (elements := prod(tensor.static_shape))]
    if not counts:
        return 0
    return min(ceil(_ENOUGH / min(counts)), _MAX_ROUNDS, ceil(_MAX_ELEMENTS / sum(counts)))
