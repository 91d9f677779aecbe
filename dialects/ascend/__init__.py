"""The `ascend` dialect: graphs of immutable tensors, placed in a chip's memories or not.

An op is *placed* if its tensors name an on-chip memory. A graph wholly on `gm` tensors is placed by
`ascend-place`. Any op may have these two attributes:

- `subgraph = 1 : i64`. Ops with different ids never share a kernel, and having no id counts as an id of its own.
- `dont_touch`. No rewrite removes, merges or changes the op, the stock `canonicalize`, `cse` and `dce` included.

An argument's name is its attribute `ascend.name`, or else its name in the text. One marked `ascend.donated` may
give its buffer to a result, so that a scatter into it copies nothing.

An attribute that its op does not know is kept, with a warning unless it has a dialect prefix, as `my.note` has.

The stock `canonicalize` folds:

- layout ops, casts and one-input joins that change nothing. A float cast with `saturate` clamps infinity, so it
  stays;
- a view of a view, and a reshape of a reshape, within one `subgraph`;
- empty inputs of a concat, and a concat that only feeds another on the same axis. `no_reuse_inputs` prevents
  both;
- an elementwise op on constants in `gm`, also behind layout ops and joins, within one `subgraph`. The result has
  the same bits, and at most 65,536 elements unless the constants are single values.
"""

from xdsl.ir import Dialect

from ..arithmetic import Predicate
from ..blobs import BlobAttr
from ..elements import F4E1M2Type, HiF8Type
from ..guards import GuardsAttr
from ..literals import BitsAttr
from ..locations import record_locations
from ..tensor import MemoryAttr, SizesAttr, TensorType
from .base import AscendOp
from .composites import AttentionOp, GeluOp, IotaOp, LayerNormOp, NormOp, RmsNormOp, SoftmaxOp
from .constant import ConstantOp
from .convolution import ConvOp, Pooling, PoolingAttr, PoolOp, SlidingAxis, SlidingWindowOp
from .elementwise import (
    AbsOp,
    AddOp,
    ArithmeticOp,
    BinaryElementwiseOp,
    BinaryOp,
    BitcastOp,
    CastOp,
    CeilOp,
    CosOp,
    DivOp,
    ErfOp,
    ExpOp,
    FloorOp,
    LogOp,
    MaxOp,
    MinOp,
    MulOp,
    NegOp,
    PowOp,
    ReluOp,
    RoundingOp,
    RoundOp,
    RsqrtOp,
    SameTypeOp,
    SigmoidOp,
    SinOp,
    SqrtOp,
    SubOp,
    TanhOp,
    UnaryElementwiseOp,
    UnaryOp,
)
from .joins import AssembleOp, ConcatOp, SplitOp
from .logic import AndOp, CompareOp, NotOp, OrOp, PredicateAttr, SelectOp, XorOp
from .lookups import GatherOp, LookupOp, ScatterOp, Update, UpdateAttr
from .matmul import MatmulOp
from .reductions import ArgMaxOp, ArgMinOp, ArgReduceOp, CumSumOp, ReduceOp, Reduction, ReductionAttr
from .strides import AsStridedOp, AsStridedScatterOp, BroadcastOp, ReinterpretOp, ReshapeOp, TransposeOp
from .windows import CopyInOp, LoadOp, MoveOp, StoreOp, Ub2UbOp, ViewOp, WindowOp

__all__ = [
    "ASCEND",
    "AbsOp",
    "AddOp",
    "AndOp",
    "ArgMaxOp",
    "ArgMinOp",
    "ArgReduceOp",
    "ArithmeticOp",
    "AsStridedOp",
    "AsStridedScatterOp",
    "AscendOp",
    "AssembleOp",
    "AttentionOp",
    "BinaryElementwiseOp",
    "BinaryOp",
    "BitcastOp",
    "BroadcastOp",
    "CastOp",
    "CeilOp",
    "CompareOp",
    "ConcatOp",
    "ConstantOp",
    "ConvOp",
    "CopyInOp",
    "CosOp",
    "CumSumOp",
    "DivOp",
    "ErfOp",
    "ExpOp",
    "FloorOp",
    "GatherOp",
    "GeluOp",
    "IotaOp",
    "LayerNormOp",
    "LoadOp",
    "LogOp",
    "LookupOp",
    "MatmulOp",
    "MaxOp",
    "MinOp",
    "MoveOp",
    "MulOp",
    "NegOp",
    "NormOp",
    "NotOp",
    "OrOp",
    "PoolOp",
    "Pooling",
    "PowOp",
    "Predicate",
    "ReduceOp",
    "Reduction",
    "ReinterpretOp",
    "ReluOp",
    "ReshapeOp",
    "RmsNormOp",
    "RoundOp",
    "RoundingOp",
    "RsqrtOp",
    "SameTypeOp",
    "ScatterOp",
    "SelectOp",
    "SigmoidOp",
    "SinOp",
    "SlidingAxis",
    "SlidingWindowOp",
    "SoftmaxOp",
    "SplitOp",
    "SqrtOp",
    "StoreOp",
    "SubOp",
    "TanhOp",
    "TensorType",
    "TransposeOp",
    "Ub2UbOp",
    "UnaryElementwiseOp",
    "UnaryOp",
    "Update",
    "ViewOp",
    "WindowOp",
    "XorOp",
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
        ReinterpretOp,
        TransposeOp,
        BroadcastOp,
        ConcatOp,
        SplitOp,
        AssembleOp,
        ConstantOp,
        IotaOp,
        CastOp,
        BitcastOp,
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
        ErfOp,
        FloorOp,
        CeilOp,
        RoundOp,
        AddOp,
        SubOp,
        MulOp,
        DivOp,
        MinOp,
        MaxOp,
        PowOp,
        CompareOp,
        SelectOp,
        AndOp,
        OrOp,
        XorOp,
        NotOp,
        ReduceOp,
        ArgMaxOp,
        ArgMinOp,
        CumSumOp,
        GatherOp,
        ScatterOp,
        MatmulOp,
        ConvOp,
        PoolOp,
        SoftmaxOp,
        LayerNormOp,
        RmsNormOp,
        GeluOp,
        AttentionOp,
    ],
    [
        TensorType,
        HiF8Type,
        F4E1M2Type,
        SizesAttr,
        GuardsAttr,
        MemoryAttr,
        BitsAttr,
        BlobAttr,
        PredicateAttr,
        ReductionAttr,
        UpdateAttr,
        PoolingAttr,
    ],
)

record_locations(ASCEND.operations)
