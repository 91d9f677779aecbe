"""The `tiling` dialect: what a chip executes."""

from xdsl.ir import Dialect

from ..locations import record_locations
from .accessors import BufferPlace, clause_def, list_clause_def, opt_clause_def, place_def
from .atomics import AtomicAttr, MayStoreAtomically
from .attributes import BufferType, FieldsAttr, FunctionAttr, LaunchKind, LaunchKindAttr, ListType, PipeAttr
from .buffers import AllocOp, PeerOp, PickOp, SlotOp
from .compaction import GatherMaskOp, GatherPatternOp, Pattern, PatternAttr
from .copies import CopyOp, CopyPadOp, LoadStridedOp
from .cores import CorePartOp, OnCubeOp, OnVectorOp
from .cube import MatmulOp
from .footprint import Box
from .host import AiCpuOp, HostOp, LaunchOp, ListOp, OutputOp, TableOp, WorkspaceOp, is_lowered, launches
from .instruction import Instruction, Limit, Overlap
from .launch_key import LaunchKey
from .linear import Index, Linear
from .loops import ForOp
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
from .sync import (
    BarrierOp,
    CrossFlagOp,
    CrossMode,
    FlagOp,
    SetCrossFlagOp,
    SetFlagOp,
    SyncAllOp,
    WaitCrossFlagOp,
    WaitFlagOp,
)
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
    "CorePartOp",
    "CrossFlagOp",
    "CrossMode",
    "FieldsAttr",
    "FillOp",
    "FlagOp",
    "ForOp",
    "FunctionAttr",
    "GatherMaskOp",
    "GatherOp",
    "GatherPatternOp",
    "HostOp",
    "Index",
    "Instruction",
    "LaunchKey",
    "LaunchKind",
    "LaunchKindAttr",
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
    "OnCubeOp",
    "OnVectorOp",
    "OutputOp",
    "Overlap",
    "Pattern",
    "PatternAttr",
    "PeerOp",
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
    "SetCrossFlagOp",
    "SetFlagOp",
    "SlotOp",
    "SumToScalarOp",
    "SyncAllOp",
    "TableOp",
    "TransposeOp",
    "VectorComputeOp",
    "VectorOp",
    "VectorUnitOp",
    "WaitCrossFlagOp",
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
        OnCubeOp,
        OnVectorOp,
        ForOp,
        AllocOp,
        SlotOp,
        PickOp,
        PeerOp,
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
        SetCrossFlagOp,
        WaitCrossFlagOp,
        SyncAllOp,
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
        LaunchKindAttr,
    ],
)

record_locations(TILING.operations)
