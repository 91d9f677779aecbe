"""The `ascend` dialect: graphs of immutable tensors, placed in a chip's memories or not."""

from xdsl.ir import Dialect

from ..elements import F4E1M2Type, HiF8Type
from ..guards import GuardsAttr
from ..literals import BitsAttr
from ..locations import record_locations
from ..tensor import MemoryAttr, SizesAttr, TensorType
from .base import AscendOp
from .constant import ConstantOp
from .elementwise import (
    AbsOp,
    AddOp,
    ArithmeticOp,
    BinaryOp,
    CastOp,
    CosOp,
    DivOp,
    ExpOp,
    LogOp,
    MaxOp,
    MinOp,
    MulOp,
    NegOp,
    ReluOp,
    RsqrtOp,
    SigmoidOp,
    SinOp,
    SqrtOp,
    SubOp,
    TanhOp,
    UnaryOp,
)
from .joins import AssembleOp, ConcatOp, SplitOp
from .matmul import MatmulOp
from .strides import AsStridedOp, AsStridedScatterOp, BroadcastOp, ReshapeOp, TransposeOp
from .windows import CopyInOp, LoadOp, MoveOp, StoreOp, Ub2UbOp, ViewOp, WindowOp

__all__ = [
    "ASCEND",
    "AbsOp",
    "AddOp",
    "ArithmeticOp",
    "AsStridedOp",
    "AsStridedScatterOp",
    "AscendOp",
    "AssembleOp",
    "BinaryOp",
    "BroadcastOp",
    "CastOp",
    "ConcatOp",
    "ConstantOp",
    "CopyInOp",
    "CosOp",
    "DivOp",
    "ExpOp",
    "LoadOp",
    "LogOp",
    "MatmulOp",
    "MaxOp",
    "MinOp",
    "MoveOp",
    "MulOp",
    "NegOp",
    "ReluOp",
    "ReshapeOp",
    "RsqrtOp",
    "SigmoidOp",
    "SinOp",
    "SplitOp",
    "SqrtOp",
    "StoreOp",
    "SubOp",
    "TanhOp",
    "TensorType",
    "TransposeOp",
    "Ub2UbOp",
    "UnaryOp",
    "ViewOp",
    "WindowOp",
]

ASCEND = Dialect(
    "ascend",
    [
        LoadOp,
        StoreOp,
        CopyInOp,
        MoveOp,
        Ub2UbOp,
        ViewOp,
        AsStridedOp,
        AsStridedScatterOp,
        ReshapeOp,
        TransposeOp,
        BroadcastOp,
        ConcatOp,
        SplitOp,
        AssembleOp,
        ConstantOp,
        CastOp,
        NegOp,
        AbsOp,
        ReluOp,
        ExpOp,
        LogOp,
        SqrtOp,
        RsqrtOp,
        SinOp,
        CosOp,
        TanhOp,
        SigmoidOp,
        AddOp,
        SubOp,
        MulOp,
        DivOp,
        MinOp,
        MaxOp,
        MatmulOp,
    ],
    [TensorType, HiF8Type, F4E1M2Type, SizesAttr, GuardsAttr, MemoryAttr, BitsAttr],
)

record_locations(ASCEND.operations)
