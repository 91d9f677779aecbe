"""Says which ATen ops are translated directly, and which are left to torch's own decompositions."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, cast

import torch
from torch import _decomp

from . import arithmetic, layout, logic, lookups, products, reductions

TRANSLATIONS = {
    name: translation
    for module in (layout, arithmetic, logic, reductions, lookups, products)
    for name, translation in module.translates.table.items()
}

_ALSO_DECOMPOSED = """
    _adaptive_avg_pool2d _native_batch_norm_legit _native_batch_norm_legit_no_training elu linalg_vector_norm
    reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
    upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d
    _upsample_nearest_exact1d _upsample_nearest_exact2d
"""
"""The ops that torch can decompose, but by default keeps."""


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """Torch's definitions, in terms of simpler ops, of all that has no translation."""
    default = cast(dict[Any, Any], torch.export.default_decompositions())
    table = {op: default[op] for op in default.keys()}  # noqa: SIM118
    others = [attrgetter(name)(torch.ops.aten) for name in _ALSO_DECOMPOSED.split()]
    table |= cast(Any, _decomp).get_decompositions(others)
    return {op: definition for op, definition in table.items() if str(op) not in TRANSLATIONS}
