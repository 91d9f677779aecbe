"""`ascend-place`: moves a graph's work into `ub`, with loads and stores at the edges of each kernel.

                                    %x_ub = ascend.load %x : gm -> ub
%y = ascend.neg %x : gm     =>      %y = ascend.neg %x_ub : ub
func.return %y                      %y_gm = ascend.store %y : ub -> gm
                                    func.return %y_gm
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.ascend import AttentionOp, CumSumOp, LoadOp, ReduceOp, StoreOp
from ...dialects.ascend.reductions import ArgReduceOp
from ...dialects.interfaces import (
    ElementwiseInterface,
    GmOnly,
    PiecewiseInterface,
    StridedInterface,
    in_subgraph_of,
    is_gm_view,
    subgraph,
)
from ...dialects.locations import located
from ...dialects.signature import functions
from ...dialects.tensor import TensorType, tensor_type
from ...hardware.units import Memory
from .decompose import decompose
from .inline import inline_calls


@dataclass(frozen=True)
class PlacePass(ModulePass):
    """Ops of one `subgraph` pass values to each other in `ub`. Ops that are already placed do not change.

    Layout ops on a `gm` tensor stay in `gm`, where they cost nothing. So does an op whose result has an origin,
    since no store may read one.
    """

    name = "ascend-place"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline_calls(op)
        # Whether attention stays whole depends on the chip, so `convert-ascend-to-fusion` decides.
        decompose(op, only=lambda each: not isinstance(each, AttentionOp))
        for function in functions(op):
            _Placer().place(function)


class _Placer:
    def __init__(self) -> None:
        self._moved: dict[SSAValue, Operation] = {}
        """The values that are now in `ub`, each with its op."""
        self._loads: dict[tuple[SSAValue, int | None], SSAValue] = {}
        self._stores: dict[SSAValue, SSAValue] = {}

    def place(self, function: FuncOp) -> None:
        for op in [op for block in function.body.blocks for op in block.ops]:
            if isinstance(op, ReturnOp):
                returned = set[SSAValue]()
                op.operands = [self._result(value, op, returned) for value in op.operands]
            elif self._belongs_in_ub(op):
                op.operands = [self._in_ub(value, op) for value in op.operands]
                for result in op.results:
                    in_ub = tensor_type(result).with_(memory=Memory.UB)
                    self._moved[Rewriter.replace_value_with_new_type(result, in_ub)] = op
            elif any(value in self._moved for value in op.operands):
                op.operands = [self._in_gm(value) for value in op.operands]

    def _belongs_in_ub(self, op: Operation) -> bool:
        if not op.results or op.has_trait(GmOnly) or not all(map(_is_plain_gm, op.results)):
            return False
        if isinstance(op, ElementwiseInterface | PiecewiseInterface | ReduceOp | ArgReduceOp | CumSumOp):
            return True
        producer = self._moved.get(op.operands[0]) if isinstance(op, StridedInterface) else None
        if producer is None or subgraph(op) not in (None, subgraph(producer)):
            return False
        in_subgraph_of(op, producer)
        return True

    def _in_ub(self, value: SSAValue, reader: Operation) -> SSAValue:
        if value in self._moved and subgraph(self._moved[value]) == subgraph(reader):
            return value
        if (key := (value, subgraph(reader))) not in self._loads:
            load = in_subgraph_of(LoadOp(self._in_gm(value)), reader)
            self._loads[key] = _insert(load, reader, InsertPoint.before(reader), value, "ub")
        return self._loads[key]

    def _in_gm(self, value: SSAValue) -> SSAValue:
        if value in self._moved and value not in self._stores:
            self._stores[value] = self._store(value, self._moved[value])
        return self._stores.get(value, value)

    def _store(self, value: SSAValue, producer: Operation) -> SSAValue:
        store = in_subgraph_of(StoreOp(value), producer)
        return _insert(store, producer, InsertPoint.after(producer), value, "gm")

    def _result(self, value: SSAValue, op: ReturnOp, returned: set[SSAValue]) -> SSAValue:
        """What to return for `value`. An argument, a view or a repeat is copied: each result needs its own buffer."""
        is_repeat = value in returned
        returned.add(value)
        if value in self._moved:
            return self._store(value, self._moved[value]) if is_repeat else self._in_gm(value)
        owner = value.owner
        if not _is_plain_gm(value) or (isinstance(owner, Operation) and not is_gm_view(owner)):
            return value
        like = owner if isinstance(owner, Operation) else op
        loaded = self._in_ub(value, op)
        return _insert(StoreOp(loaded), like, InsertPoint.before(op), value, "gm")


def _is_plain_gm(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType) and value.type.memory is Memory.GM and not value.type.has_origin


def _insert(op: Operation, like: Operation, point: InsertPoint, source: SSAValue, suffix: str) -> SSAValue:
    Rewriter.insert_op(located(op, like), point)
    op.results[0].name_hint = source.name_hint and f"{source.name_hint}_{suffix}"
    return op.results[0]
