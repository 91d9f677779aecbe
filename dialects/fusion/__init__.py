"""The `fusion` dialect: what each launch computes, before any instruction is chosen."""

from xdsl.ir import Dialect

from ..locations import record_locations
from .attributes import (
    Access,
    AccessAttr,
    Extents,
    IteratorType,
    IteratorTypeAttr,
    JoinMethod,
    JoinMethodAttr,
    PickedType,
    Schedule,
    ScheduleAttr,
    Unit,
    UnitKindAttr,
)
from .groups import FusionKey, GroupOp, LaunchOp, is_fused, iterators_for, launches, product_iterators
from .img2col import Img2ColOp
from .instructions import CompareOp, HalfOp, NarrowOp, PairOp, SelectOp
from .lookups import GatherOp, IndexedAxis, Indexing, IndexingAttr, LookupOp, ScatterOp
from .memory import AccessOp, BufferOp, PickOp, ReadingOp, ReadOp, WriteOp, WritingOp, choices, in_ub
from .products import ProductBody
from .reductions import reduced_extents
from .values import (
    UNPACKED,
    FillOp,
    MergeOp,
    PackOp,
    SubbyteOp,
    UnpackOp,
    VectorOp,
    function_op,
    retyped,
    without_bitcasts,
)

__all__ = [
    "FUSION",
    "UNPACKED",
    "Access",
    "AccessAttr",
    "AccessOp",
    "BufferOp",
    "CompareOp",
    "Extents",
    "FillOp",
    "FusionKey",
    "GatherOp",
    "GroupOp",
    "HalfOp",
    "Img2ColOp",
    "IndexedAxis",
    "Indexing",
    "IndexingAttr",
    "IteratorType",
    "JoinMethod",
    "LaunchOp",
    "LookupOp",
    "MergeOp",
    "NarrowOp",
    "PackOp",
    "PairOp",
    "PickOp",
    "ProductBody",
    "ReadOp",
    "ReadingOp",
    "ScatterOp",
    "Schedule",
    "ScheduleAttr",
    "SelectOp",
    "SubbyteOp",
    "Unit",
    "UnpackOp",
    "VectorOp",
    "WriteOp",
    "WritingOp",
    "choices",
    "function_op",
    "in_ub",
    "is_fused",
    "iterators_for",
    "launches",
    "product_iterators",
    "reduced_extents",
    "retyped",
    "without_bitcasts",
]

FUSION = Dialect(
    "fusion",
    [
        BufferOp,
        LaunchOp,
        GroupOp,
        ReadOp,
        WriteOp,
        GatherOp,
        ScatterOp,
        PickOp,
        Img2ColOp,
        FillOp,
        MergeOp,
        VectorOp,
        CompareOp,
        SelectOp,
        NarrowOp,
        HalfOp,
        PairOp,
        UnpackOp,
        PackOp,
    ],
    [ScheduleAttr, AccessAttr, IndexingAttr, UnitKindAttr, IteratorTypeAttr, JoinMethodAttr, PickedType],
)
record_locations(FUSION.operations)
