"""Recognises equal launches, so that the passes and the device work on each kernel once.

Two launches are equal if they differ only in their names, plans, locations and the `gm` buffers that they name:

    tiling.launch "first" cores 8 as %core { ... tiling.copy %x to %a length 64 ... }
    tiling.launch "second" cores 8 as %core { ... tiling.copy %w to %b length 64 ... }

Where one names a buffer twice, directly or through a list, the other must too.
"""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.ir import SSAValue

from ..structure import StructuralKey
from ..tensor import TensorType
from .host import GM_BUFFER, LaunchOp, ListOp


class LaunchKey(StructuralKey):
    """Its `buffers` are the host's that the launch names, directly or through a list."""

    def __init__(self, launch: LaunchOp) -> None:
        self.launch = launch
        super().__init__(launch)

    def _describe(self, outer: SSAValue) -> Hashable:
        if isinstance(outer.owner, ListOp):
            return "list", *map(self._number, outer.owner.buffers)
        is_buffer = isinstance(outer.type, TensorType) or outer.type == GM_BUFFER
        return super()._describe(outer) if is_buffer else outer
