"""What instructions do to bytes. Start at `base`, the interface, then read `marks` and `copies`.

Each module but the first two has the semantics of its namesake in `dialects.tiling`. Importing this registers them.
"""

from ..faults import FaultKind, PendingFault
from . import (
    compaction,
    copies,
    cube,
    cube_loads,
    cube_stores,
    masks,
    multiply_add,
    reductions,
    scalar,
    shuffles,
    vector,
)
from .base import Action, ArraySemantics, MarkAction, MarkTracker, Semantics, implements

__all__ = [
    "Action",
    "ArraySemantics",
    "FaultKind",
    "MarkAction",
    "MarkTracker",
    "PendingFault",
    "Semantics",
    "compaction",
    "copies",
    "cube",
    "cube_loads",
    "cube_stores",
    "implements",
    "masks",
    "multiply_add",
    "reductions",
    "scalar",
    "shuffles",
    "vector",
]
