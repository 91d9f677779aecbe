"""The `tiling` dialect: what a chip executes."""

from xdsl.ir import Dialect

from ..locations import record_locations
from .attributes import BufferType, FieldsAttr, FunctionAttr, ListType, PipeAttr
from .buffers import AllocOp, PickOp, SlotOp
from .copies import CopyOp, CopyPadOp, LoadStridedOp
from .cube import MatmulOp
from .host import AiCpuOp, HostOp, LaunchOp, ListOp, OutputOp, TableOp, WorkspaceOp, is_lowered, launches
from .instruction import Instruction
from .linear import Index, Linear
from .scalar import MoveScalarOp, ReadOp, WriteOp
from .shuffles import GatherOp, ScatterOp, TransposeOp
from .sync import BarrierOp, FlagOp, SetFlagOp, WaitFlagOp
from .vector import CastOp, FillOp, VectorOp

__all__ = [
    "TILING",
    "AiCpuOp",
    "AllocOp",
    "BarrierOp",
    "BufferType",
    "CastOp",
    "CopyOp",
    "CopyPadOp",
    "FieldsAttr",
    "FillOp",
    "FlagOp",
    "FunctionAttr",
    "GatherOp",
    "HostOp",
    "Index",
    "Instruction",
    "LaunchOp",
    "Linear",
    "ListOp",
    "ListType",
    "LoadStridedOp",
    "MatmulOp",
    "MoveScalarOp",
    "OutputOp",
    "PickOp",
    "PipeAttr",
    "ReadOp",
    "ScatterOp",
    "SetFlagOp",
    "SlotOp",
    "TableOp",
    "TransposeOp",
    "VectorOp",
    "WaitFlagOp",
    "WorkspaceOp",
    "WriteOp",
    "is_lowered",
    "launches",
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
    [BufferType, ListType, PipeAttr, FunctionAttr, FieldsAttr],
)

record_locations(TILING.operations)
