"""What instructions do to bytes: the interface, and a module for each family of the built-in instructions."""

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
