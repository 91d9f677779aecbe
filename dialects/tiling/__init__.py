"""The `tiling` dialect: what a chip executes.

A function holds buffers in `gm` (its read-only arguments, `tiling.output`, `workspace`, `table` and `list`) and
tasks that run in order (`tiling.launch` and `aicpu`). A launch holds on-chip buffers, instructions, flags and
barriers, `scf.for`, `scf.if`, and `arith` ops on `index`, `i64`, `i1` and floats.

An instruction reads `NAME TYPES SOURCES to DESTINATION CLAUSES`. Offsets, lengths and gaps count bytes, and
`count` and shapes count elements. Any of them may be a sum of multiples of `index` values, such as
`%i * 256 + 32`.

Floats on the scalar unit are `f32`. It has `addf`, `subf`, `mulf`, `divf`, `negf`, `cmpf`, `select`, the minima
and maxima, `math.absf`, and on the 950 `math.sqrt`. It converts between `f32` and `f16`, `bf16`, `i32` or `i64`.
"""

from xdsl.ir import Dialect

from ..locations import record_locations
from .accessors import BufferPlace, clause_def, list_clause_def, opt_clause_def, place_def
from .atomics import AtomicAttr, MayStoreAtomically
from .attributes import BufferType, FieldsAttr, FunctionAttr, LaunchKind, LaunchKindAttr, ListType, PipeAttr
from .buffers import AllocOp, PeerOp, PickOp, SlotOp
from .builder import HostBuilder, KernelBuilder
from .compaction import GatherMaskOp, GatherPatternOp, Pattern, PatternAttr
from .copies import CopyOp, CopyPadOp, LoadStridedOp
from .cores import CorePartOp, OnCubeOp, OnVectorOp
from .cube import MatmulOp, MmadOp, UnitFlagOp
from .cube_loads import (
    FillMatrixOp,
    Img2ColOp,
    Load2dOp,
    Load2dV2Op,
    LoadBiasOp,
    LoadNzOp,
    LoadTransposedOp,
    PreloadL0cOp,
)
from .cube_stores import CopyL0cOp, FixpipeOp
from .debugging import AssertOp, PrintBufferOp, PrintOp
from .footprint import Box
from .host import AiCpuOp, HostOp, LaunchOp, ListOp, OutputOp, TableOp, WorkspaceOp, is_lowered, launches
from .instruction import Instruction, Limit, Overlap
from .launch_key import LaunchKey
from .linear import Index, Linear
from .loops import ForOp
from .masks import CompareOp, PredicateAttr, SelectOp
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
from .vector import (
    CastOp,
    FillOp,
    LeakyReluOp,
    ReciprocalOp,
    RoutineOp,
    VectorComputeOp,
    VectorOp,
    VectorUnitOp,
)

__all__ = [
    "TILING",
    "AiCpuOp",
    "AllocOp",
    "AssertOp",
    "AtomicAttr",
    "BarrierOp",
    "Box",
    "BroadcastOp",
    "BufferPlace",
    "BufferType",
    "CastOp",
    "CompareOp",
    "CopyL0cOp",
    "CopyOp",
    "CopyPadOp",
    "CorePartOp",
    "CrossFlagOp",
    "CrossMode",
    "FieldsAttr",
    "FillMatrixOp",
    "FillOp",
    "FixpipeOp",
    "FlagOp",
    "ForOp",
    "FunctionAttr",
    "GatherMaskOp",
    "GatherOp",
    "GatherPatternOp",
    "HostBuilder",
    "HostOp",
    "Img2ColOp",
    "Index",
    "Instruction",
    "KernelBuilder",
    "LaunchKey",
    "LaunchKind",
    "LaunchKindAttr",
    "LaunchOp",
    "LeakyReluOp",
    "Limit",
    "Linear",
    "ListOp",
    "ListType",
    "Load2dOp",
    "Load2dV2Op",
    "LoadBiasOp",
    "LoadNzOp",
    "LoadStridedOp",
    "LoadTransposedOp",
    "MatmulOp",
    "MayStoreAtomically",
    "MmadOp",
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
    "PredicateAttr",
    "PreloadL0cOp",
    "PrintBufferOp",
    "PrintOp",
    "ReadOp",
    "ReciprocalOp",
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
    "UnitFlagOp",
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
        ReciprocalOp,
        LeakyReluOp,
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
        LoadNzOp,
        Load2dOp,
        LoadTransposedOp,
        Load2dV2Op,
        Img2ColOp,
        LoadBiasOp,
        FillMatrixOp,
        PreloadL0cOp,
        MmadOp,
        FixpipeOp,
        CopyL0cOp,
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
        PrintOp,
        PrintBufferOp,
        AssertOp,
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
