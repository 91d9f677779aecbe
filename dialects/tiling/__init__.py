"""The `tiling` dialect: what a chip executes."""

from xdsl.ir import Dialect

from ..locations import record_locations
from .accessors import BufferPlace, clause_def, list_clause_def, opt_clause_def, place_def
from .atomics import AtomicAttr, MayStoreAtomically
from .attributes import BufferType, FieldsAttr, FunctionAttr, ListType, PipeAttr
from .buffers import AllocOp, PickOp, SlotOp
from .compaction import GatherMaskOp, GatherPatternOp, Pattern, PatternAttr
from .copies import CopyOp, CopyPadOp, LoadStridedOp
from .cube import MatmulOp
from .footprint import Box
from .host import AiCpuOp, HostOp, LaunchOp, ListOp, OutputOp, TableOp, WorkspaceOp, is_lowered, launches
from .instruction import Instruction, Limit, Overlap
from .launch_key import LaunchKey
from .linear import Index, Linear
from .masks import CompareOp, Predicate, PredicateAttr, SelectOp
from .multiply_add import MulAddOp
from .reductions import (
    BroadcastOp,
    ReduceBlocksOp,
    ReduceOp,
    ReduceOrder,
    ReduceOrderAttr,
    ReducePairsOp,
    SumToScalarOp,
)
from .scalar import MoveScalarOp, ReadOp, WriteOp
from .shuffles import GatherOp, ScatterOp, TransposeOp
from .sync import BarrierOp, FlagOp, SetFlagOp, WaitFlagOp
from .vector import CastOp, FillOp, RoutineOp, VectorComputeOp, VectorOp, VectorUnitOp

__all__ = [
    "TILING",
    "AiCpuOp",
    "AllocOp",
    "AtomicAttr",
    "BarrierOp",
    "Box",
    "BroadcastOp",
    "BufferPlace",
    "BufferType",
    "CastOp",
    "CompareOp",
    "CopyOp",
    "CopyPadOp",
    "FieldsAttr",
    "FillOp",
    "FlagOp",
    "FunctionAttr",
    "GatherMaskOp",
    "GatherOp",
    "GatherPatternOp",
    "HostOp",
    "Index",
    "Instruction",
    "LaunchKey",
    "LaunchOp",
    "Limit",
    "Linear",
    "ListOp",
    "ListType",
    "LoadStridedOp",
    "MatmulOp",
    "MayStoreAtomically",
    "MoveScalarOp",
    "MulAddOp",
    "OutputOp",
    "Overlap",
    "Pattern",
    "PatternAttr",
    "PickOp",
    "PipeAttr",
    "Predicate",
    "PredicateAttr",
    "ReadOp",
    "ReduceBlocksOp",
    "ReduceOp",
    "ReduceOrder",
    "ReduceOrderAttr",
    "ReducePairsOp",
    "RoutineOp",
    "ScatterOp",
    "SelectOp",
    "SetFlagOp",
    "SlotOp",
    "SumToScalarOp",
    "TableOp",
    "TransposeOp",
    "VectorComputeOp",
    "VectorOp",
    "VectorUnitOp",
    "WaitFlagOp",
    "WorkspaceOp",
    "WriteOp",
    "clause_def",
    "is_lowered",
    "launches",
    "list_clause_def",
    "opt_clause_def",
    "place_def",
]

TILING = Dialect(
    "tiling",
    [
        OutputOp,
        WorkspaceOp,
        TableOp,
        ListOp,
        LaunchOp,
        AiCpuOp,
        AllocOp,
        SlotOp,
        PickOp,
        CopyOp,
        CopyPadOp,
        LoadStridedOp,
        VectorOp,
        FillOp,
        CastOp,
        ReduceOp,
        ReduceBlocksOp,
        ReducePairsOp,
        SumToScalarOp,
        BroadcastOp,
        MulAddOp,
        GatherPatternOp,
        GatherMaskOp,
        RoutineOp,
        CompareOp,
        SelectOp,
        GatherOp,
        ScatterOp,
        TransposeOp,
        MatmulOp,
        ReadOp,
        WriteOp,
        MoveScalarOp,
        SetFlagOp,
        WaitFlagOp,
        BarrierOp,
    ],
    [
        BufferType,
        ListType,
        PipeAttr,
        FunctionAttr,
        PredicateAttr,
        FieldsAttr,
        AtomicAttr,
        ReduceOrderAttr,
        PatternAttr,
    ],
)

record_locations(TILING.operations)
