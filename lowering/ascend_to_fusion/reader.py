"""Reads a function, op by op, into a schedule of the work that gives its results."""

from collections.abc import Hashable
from math import prod

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ...dialects.ascend import AsStridedScatterOp, ConcatOp, ConstantOp, StoreOp, Ub2UbOp
from ...dialects.casts import cast
from ...dialects.interfaces import ElementwiseInterface, PiecewiseInterface, StridedInterface, subgraph
from ...dialects.layout import Layout
from ...dialects.locations import error_at
from ...dialects.signature import DONATED, argument_attributes
from ...dialects.tensor import TensorType, static, tensor_type
from ...hardware.units import Memory
from ...transforms.ascend.concat_rules import is_load, row_too_long, unequal_widths
from ..aclnn_to_ascend.conversion import CONCAT_V2
from ..policy import Policy
from ..vector.legalize import legalize
from .affine import Access, Nest
from .aicpu import AiCpuBuilder, Operand
from .carrier import carried_as
from .cube import CubeReader, is_cube_side
from .elementwise import computed
from .joins import Piece, assembled
from .nodes import Node, Operator, Source, Splat, mapped
from .schedule import Schedule
from .storage import Storage
from .tasks import AiCpuTask, ConcatV2Task
from .values import ANY_KERNEL, Value, Values

_MAX_DEPTH = 100
"""A longer chain of nodes goes through workspace, which bounds both a kernel's text and Python's stack."""


class Reader:
    """Without `fuse`, each op that moves data is a kernel of its own."""

    def __init__(self, function: FuncOp, policy: Policy, fuse: bool) -> None:
        self.schedule = Schedule(policy)
        self.results: list[Storage] = []
        self._function, self._fuse = function, fuse
        self._values = Values(self.schedule)
        self._in_workspace: set[SSAValue] = set()
        """Computed values that lie in `gm` already, so that a store of one has nothing left to do."""
        self._cube = CubeReader(self._values, self.schedule)
        for argument in function.args:
            self._values.define_buffer(argument, Storage(tensor_type(argument).device_bytes, "", argument))
        for op in function.body.block.ops:
            self._read(op)

    def _read(self, op: Operation) -> None:
        if isinstance(op, ReturnOp):
            self.results = [self._result(value) for value in op.operands]
            return
        on_tensors = all(isinstance(value.type, TensorType) for value in (*op.operands, *op.results))
        if not (op.results and on_tensors):
            raise error_at(op, f"{op.name} cannot be lowered: it is not an op on !ascend.tensor values")
        if not any(tensor_type(result).count for result in op.results):
            for result in op.results:
                size = carried_as(tensor_type(result).element).size
                self._values.define(result, Splat(0, size, bytes(size)))
        elif is_cube_side(op):
            self._cube.read(op, self._kernel(op))
        else:
            self._vector(op)

    def _vector(self, op: Operation) -> None:
        match op:
            case ConstantOp():
                self._values.define(op.result, _constant(op))
            case StoreOp():
                self._store(op)
            case Ub2UbOp():
                (node,) = self._operands(op)
                self._define(op, mapped(Operator(None, node.size), [node], op.location))
            case AsStridedScatterOp():
                self._scatter(op)
            case ConcatOp() if CONCAT_V2 in op.attributes and op.result.type.element.bits >= 8:
                operands = [self._values.buffer(value, self._kernel(op)) for value in op.operands]
                result = self._values.new_buffer(op.result)
                self.schedule.add(ConcatV2Task(op, operands, result), op, operands, [result])
                self._in_workspace.add(op.result)
            case StridedInterface():
                self._restride(op)
            case PiecewiseInterface():
                self._join(op)
            case ElementwiseInterface():
                self._elementwise(op)
            case _:
                raise error_at(
                    op, f"{op.name} cannot be lowered: it has no decomposition and no vector instructions"
                )

    def _kernel(self, op: Operation) -> Hashable:
        return subgraph(op) if self._fuse else op

    def _operands(self, op: Operation) -> list[Node]:
        return [self._values.within(value, self._kernel(op)).node for value in op.operands]

    def _define(self, op: Operation, node: Node) -> None:
        result, kernel = op.results[0], self._kernel(op)
        self._values.define(result, node, kernel)
        if not self._fuse or node.depth > _MAX_DEPTH:
            self._values.define(result, self._values.copy(result, kernel))
            self._in_workspace.add(result)

    def _restride(self, op: StridedInterface) -> None:
        """A view of `gm` moves nothing, so it belongs to no kernel of its own. Unfused, no view does."""
        (operand,), shapes = op.operands, [tensor_type(result).shape for result in op.results]
        is_free = not self._fuse or tensor_type(op.results[0]).memory is Memory.GM
        source = self._values[operand] if is_free else self._values.within(operand, self._kernel(op))
        base, kernel = source.base, (source.kernel if is_free else self._kernel(op))
        if (layouts := op.restride(source.layout, shapes)) is None:
            base, layouts = source.node, op.restride(Layout.dense(source.shape), shapes) or ()
            if not self._fuse or base.depth > _MAX_DEPTH:
                base, kernel = self._values.stored(operand, self._kernel(op)).node, ANY_KERNEL
        for result, layout in zip(op.results, layouts, strict=True):
            view = self._values[result] = Value(base, layout, kernel)
            if operand in self._in_workspace and not is_load(op) and view.node is source.node:
                self._in_workspace.add(result)

    def _store(self, op: StoreOp) -> None:
        self._values[op.result] = self._values.within(op.input, self._kernel(op))
        if op.input not in self._in_workspace:
            self._values.define(op.result, self._values.copy(op.result, self._kernel(op)))

    def _join(self, op: PiecewiseInterface) -> None:
        pieces = [
            Piece(node, static(corner), tensor_type(value).static_shape)
            for node, corner, value in zip(self._operands(op), op.corners(), op.operands, strict=True)
            if node.count
        ]
        self._define(op, assembled(pieces, isinstance(op, ConcatOp) and self._gathers(op), op.location))

    def _gathers(self, op: ConcatOp) -> bool:
        """Inputs can lie back to back if all are in queue slots, or if the concat owns the buffer of each."""
        loads = (is_load(value.owner) or self._values[value].kernel is ANY_KERNEL for value in op.operands)
        if unequal_widths(op) or row_too_long(op):
            return False
        return op.no_reuse_inputs is not None or all(loads)

    def _elementwise(self, op: ElementwiseInterface) -> None:
        if (term := legalize(op, self.schedule.policy.soc)) is None:
            return self._on_aicpu(op)
        result = tensor_type(op.results[0])
        elements = (tensor_type(value).element for value in op.operands)
        operands = list(zip(self._operands(op), elements, strict=True))
        self._define(op, computed(term, operands, result.element, prod(result.static_shape), op.location))

    def _on_aicpu(self, op: ElementwiseInterface) -> None:
        result, kernel = op.results[0], self._kernel(op)

        def fill(splat: Splat) -> Storage:
            return self.schedule.copy(splat, "constant", kernel, op.location).storage

        builder = AiCpuBuilder(prod(tensor_type(result).static_shape), fill)
        operands = (Operand(self._values.buffer(x, kernel), tensor_type(x).element) for x in op.operands)
        self._values.define_buffer(result, op.emit_vector(builder, *operands).storage)
        self._in_workspace.add(result)
        reads = [buffer for call in builder.calls for buffer in call.buffers[:-1]]
        writes = [call.buffers[-1] for call in builder.calls]
        self.schedule.add(AiCpuTask(op, builder.calls), op, reads, writes)

    def _scatter(self, op: AsStridedScatterOp) -> None:
        """The base is copied whole, then the view is written over it by a later launch."""
        kernel = self._kernel(op)
        view, base = self._values.within(op.input, kernel), self._values[op.base].node
        storage = Storage(base.count * base.size, op.result.name_hint or "scattered")
        if self._is_in_place(op):
            storage.donor = op.base
        elif view.node.count < base.count:
            storage = self._values.copy(op.base, kernel).storage
        nest = Nest(view.shape, Access.dense(view.shape), Value(base, op.layout).access).in_memory_order()
        self.schedule.write(view.node, nest, storage, kernel, op.location)
        self._values.define(op.result, Source(base.count, base.size, storage))

    def _is_in_place(self, op: AsStridedScatterOp) -> bool:
        return (
            isinstance(op.base, BlockArgument)
            and DONATED in argument_attributes(self._function)[op.base.index]
            and isinstance(op.result.get_user_of_unique_use(), ReturnOp)
            and op.result.type == op.base.type
            and op.result.type.element.bits >= 8
        )

    def _result(self, value: SSAValue) -> Storage:
        """Workspace that holds just this value becomes the result. Anything else is copied."""
        kernel = None if self._fuse else object()
        storage = self._values.buffer(value, kernel)
        if not storage.is_workspace or storage.size != tensor_type(value).device_bytes:
            storage = self._values.new_copy(value, kernel)
        storage.result = tensor_type(value)
        return storage


def _constant(op: ConstantOp) -> Node:
    element = carried_as(op.result.type.element)
    values, (count,) = op.values, static([op.result.type.count])
    values = values if element is op.result.type.element else cast(values, element)
    if op.is_splat:
        return Splat(count, element.size, values.tobytes())
    return Source(count, element.size, Storage.of(values.reshape(-1), op.result.name_hint or "constant"))
