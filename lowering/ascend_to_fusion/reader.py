"""Walks a function op by op. An op that can be fused becomes a node, and any other has its operands written to `gm`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import BlockArgument, Operation, SSAValue, Use

from ...dialects import fusion
from ...dialects.ascend import (
    AsStridedScatterOp,
    AttentionOp,
    CastOp,
    ConcatOp,
    ConstantOp,
    CumSumOp,
    GatherOp,
    MatmulOp,
    ReduceOp,
    ReinterpretOp,
    ScatterOp,
    StoreOp,
    Ub2UbOp,
)
from ...dialects.casts import cast
from ...dialects.elements import Element
from ...dialects.fusion import UNPACKED, Access
from ...dialects.interfaces import (
    ElementwiseInterface,
    PiecewiseInterface,
    StridedInterface,
    is_load,
    subgraph,
)
from ...dialects.layout import Layout
from ...dialects.locations import error_at, located
from ...dialects.signature import DONATED, argument_attributes
from ...dialects.tensor import TensorType, static, tensor_type
from ...hardware.units import Memory
from ...transforms.ascend.concat_rules import row_too_long, unequal_widths
from ...transforms.fusion.legalize.pattern import LegalizedWork, legalized_work
from ..fusion_to_tiling.untiled import custom_kernel
from .attention import add_attention_group
from .convolutions import ConvolutionGroups
from .launches import Cause, LaunchList, new_buffer
from .lookups import gathered, write_scattered
from .nodes import Map, Node, Piece, Source, Splat, assembled, reduced
from .overlays import is_better_joined, overlaid
from .placed_cube import CubeGroups, is_cube_side
from .products import ProductGroups
from .refinements import Nest
from .untiled import add_aicpu_group, add_custom_group
from .views import ANY_KERNEL, NodeView, Views, in_another_subgraph, movable

_MAX_DEPTH = 100
"""A longer chain of nodes goes through workspace, which bounds both a kernel's text and Python's stack."""
_MAX_NAMED_VIEWS = 4
_RETURNED = "the function returns this value"


class GraphReader:
    """Fills `launches` with the work of a function. Without `fuse`, each op that moves data is a kernel of its own."""

    def __init__(self, function: FuncOp, launches: LaunchList, fuse: bool) -> None:
        self.results: dict[SSAValue, TensorType] = {}
        """The buffer and the type of each result."""
        self._function, self._launches, self._fuse = function, launches, fuse
        self._views = Views(launches)
        self._in_workspace: set[SSAValue] = set()
        """Computed values that lie in `gm` already, so that a store of one has nothing left to do."""
        self._cube = CubeGroups(self._views, launches)
        self._products = ProductGroups(self._views, launches)
        self._convolutions = ConvolutionGroups(self._views, launches)
        for argument in function.args:
            self._views.define_buffer(argument, argument)
        for op in function.body.block.ops:
            self._read(op)
        self._cube.finish()

    def _read(self, op: Operation) -> None:
        if isinstance(op, ReturnOp):
            for value in op.operands:
                self._return(value, op)
            return
        on_tensors = all(isinstance(value.type, TensorType) for value in (*op.operands, *op.results))
        if not (op.results and on_tensors):
            raise error_at(op, f"{op.name} cannot be lowered: it is not an op on !ascend.tensor values")
        if not any(tensor_type(result).count for result in op.results):
            for result in op.results:
                element = movable(tensor_type(result).element)
                self._views.define(result, Splat(0, element, bytes(element.size)))
        elif is_cube_side(op):
            self._cube.add(op, self._kernel(op))
        elif custom_kernel(op):
            add_custom_group(op, self._kernel(op), self._views, self._launches)
            self._in_workspace.update(op.results)
        else:
            self._read_fusable(op)

    def _read_fusable(self, op: Operation) -> None:
        match op:
            case ConstantOp():
                self._views.define(op.result, _constant(op))
            case StoreOp():
                self._store(op)
            case AsStridedScatterOp():
                self._scatter(op)
            case GatherOp():
                self._define(op, gathered(op, self._kernel(op), self._views))
            case ScatterOp():
                self._scatter_by_data(op)
            case ReinterpretOp():
                cause = Cause(op, self._kernel(op), f"{op.name} reads the bytes of a dense buffer")
                self._views.define_buffer(op.result, self._views.buffer(op.input, cause))
            case fusion.Img2ColOp() if all(_is_left_factor(use) for use in op.result.uses):
                pass  # part of the product's group
            case MatmulOp():
                groups = self._convolutions if isinstance(op.lhs.owner, fusion.Img2ColOp) else self._products
                if rest := groups.add(op, self._kernel(op)):
                    self._define(op, rest)
                else:
                    self._in_workspace.add(op.result)
            case ReduceOp() | CumSumOp():
                self._define(op, reduced(self._operands(op)[0], op))
            case AttentionOp():
                add_attention_group(op, self._kernel(op), self._views, self._launches, self._products)
                self._in_workspace.add(op.result)
            case Ub2UbOp():
                self._map(op, LegalizedWork())
            case StridedInterface():
                self._restride(op)
            case PiecewiseInterface():
                self._join(op)
            case ElementwiseInterface() if work := legalized_work(op, self._launches.soc):
                self._map(op, work)
            case ElementwiseInterface():
                add_aicpu_group(op, self._kernel(op), self._views, self._launches)
                self._in_workspace.update(op.results)
            case _:
                lacking = "it has no decomposition, no vector instructions and no kernel"
                raise error_at(op, f"{op.name} cannot be lowered: {lacking}")

    def _kernel(self, op: Operation) -> Hashable:
        return subgraph(op) if self._fuse else op

    def _operands(self, op: Operation) -> list[Node]:
        return [self._views.seen_from(value, op, self._kernel(op)).node for value in op.operands]

    def _must_store(self, node: Node, op: Operation) -> Cause | None:
        if not self._fuse:
            return Cause(op, op, "fusion is turned off")
        if node.depth > _MAX_DEPTH:
            return Cause(op, self._kernel(op), f"this value ends a chain of over {_MAX_DEPTH} ops")
        return None

    def _define(self, op: Operation, node: Node) -> None:
        result = op.results[0]
        self._views.define(result, node, self._kernel(op))
        if cause := self._must_store(node, op):
            self._views.define(result, self._views.copy(result, cause))
            self._in_workspace.add(result)

    def _map(self, op: Operation, work: LegalizedWork) -> None:
        """An op that takes a long chain of instructions counts as several towards `_MAX_DEPTH`."""
        result = tensor_type(op.results[0])
        count, element = prod(result.static_shape), movable(result.element)
        node = Map(count, element, self._operands(op), partial(_in_body, op), work.is_slow)
        node.depth += max(work.depth - 3, 0) // 2
        self._define(op, node)

    def _restride(self, op: StridedInterface) -> None:
        """A view of `gm` moves nothing, so it belongs to no kernel of its own. Unfused, no view does."""
        (operand,), shapes = op.operands, [tensor_type(result).shape for result in op.results]
        is_free = not self._fuse or tensor_type(op.results[0]).memory is Memory.GM
        source = self._views[operand] if is_free else self._views.seen_from(operand, op, self._kernel(op))
        base, kernel, ops = source.base, (source.kernel if is_free else self._kernel(op)), source.ops
        if (layouts := op.restride(source.layout, shapes)) is None:
            base, layouts, ops = source.node, op.restride(Layout.dense(source.shape), shapes) or (), ()
            if cause := self._must_store(base, op):
                base, kernel = self._views.stored(operand, cause).node, ANY_KERNEL
        elif len(ops) < _MAX_NAMED_VIEWS and not _keeps_order(op):
            ops = (*ops, op)
        if is_load(op) and isinstance(base, Source):
            base = replace(base, load=op)
        for result, layout in zip(op.results, layouts, strict=True):
            view = self._views[result] = NodeView(base, layout, kernel, ops)
            if operand in self._in_workspace and not is_load(op) and view.node is source.node:
                self._in_workspace.add(result)

    def _store(self, op: StoreOp) -> None:
        self._views[op.result] = self._views.seen_from(op.input, op, self._kernel(op))
        if op.input not in self._in_workspace:
            readers = [use.operation for use in op.result.uses]
            if any(isinstance(reader, ReturnOp) for reader in readers):
                reason = _RETURNED
            elif outsider := next((reader for reader in readers if subgraph(reader) != subgraph(op)), None):
                reason = in_another_subgraph(outsider)
            else:
                reason = "ascend.store puts this value in gm"
            copy = self._views.copy(op.result, Cause(op, self._kernel(op), reason))
            self._views[op.result].node.stored = copy
            self._views.define(op.result, copy)

    def _join(self, op: PiecewiseInterface) -> None:
        pieces = [
            Piece(node, static(corner), tensor_type(value).static_shape)
            for node, corner, value in zip(self._operands(op), op.corners(), op.operands, strict=True)
            if node.count
        ]
        self._define(op, assembled(pieces, isinstance(op, ConcatOp) and self._may_be_adjacent(op), op))

    def _may_be_adjacent(self, op: ConcatOp) -> bool:
        """Inputs can lie back to back if all come straight from `gm`, or if the concat owns the buffer of each."""
        loads = (is_load(value.owner) or self._views[value].kernel is ANY_KERNEL for value in op.operands)
        return not (unequal_widths(op) or row_too_long(op)) and (op.has_private_inputs or all(loads))

    def _scatter(self, op: AsStridedScatterOp) -> None:
        """The base is copied whole, then the view is written over it by a later launch.

        Short runs are joined with the gaps between them first. Unless the base is donated, that is the only launch.
        """
        cause = Cause(op, self._kernel(op), f"{op.name} writes into a copy of its base in gm")
        view, base = self._views.seen_from(op.input, op, cause.kernel), self._views[op.base].node
        name, update = op.result.name_hint or "scattered", view.node
        nest = Nest(view.shape, Access.dense(view.shape), NodeView(base, op.layout).access).in_memory_order()
        if update.count and is_better_joined(nest, base.element.size, self._launches.soc):
            base = self._views.seen_from(op.base, op, cause.kernel).node
            if not self._is_in_place(op):
                whole = overlaid(base, update, nest, range(base.count), op)
                return self._views.define(op.result, self._launches.copy(whole, name, cause))
            first, last = nest.place.bounds(nest.extents)
            span = overlaid(base, update, nest, range(first, last + 1), op)
            update = self._launches.copy(span, "between", cause)
            nest = Nest((span.count,), Access(0, (1,)), Access(first, (1,)))
        if self._is_in_place(op):
            buffer = new_buffer(op.result.type, name, op, initial=op.base)
        elif update.count < base.count:
            buffer = self._views.copy(op.base, cause).buffer
        else:
            buffer = new_buffer(TensorType([base.count], base.element), name, op)
        self._launches.write(update, nest, buffer, cause)
        self._views.define(op.result, Source(base.count, base.element, buffer))

    def _scatter_by_data(self, op: ScatterOp) -> None:
        """As `_scatter`. The result of an earlier scatter that nothing else reads is not copied again."""
        cause = Cause(op, self._kernel(op), f"{op.name} writes into a copy of its base in gm")
        if self._is_in_place(op):
            buffer = new_buffer(op.result.type, op.result.name_hint or "scattered", op, initial=op.base)
            result = Source(prod(op.table.static_shape), op.table.element, buffer)
        elif isinstance(op.base.owner, ScatterOp) and op.base.has_one_use():
            result = self._views[op.base].node
            assert isinstance(result, Source)
        else:
            result = self._views.copy(op.base, cause)
        if tensor_type(op.updates).count:
            write_scattered(op, result.buffer, cause, self._views, self._launches)
        self._views.define(op.result, result)

    def _is_in_place(self, op: AsStridedScatterOp | ScatterOp) -> bool:
        """Whether the result can take the bytes of a donated base. It must be returned.

        An `ascend.scatter` must be its base's only reader, and the result of an `as_strided_scatter` have no other.
        """
        is_returned = any(isinstance(use.operation, ReturnOp) for use in op.result.uses)
        return (
            isinstance(op.base, BlockArgument)
            and DONATED in argument_attributes(self._function)[op.base.index]
            and is_returned
            and (op.base if isinstance(op, ScatterOp) else op.result).has_one_use()
            and op.result.type == op.base.type
            and op.result.type.element.bits >= 8
        )

    def _return(self, value: SSAValue, op: ReturnOp) -> None:
        """Workspace that holds just this value becomes the result. Anything else is copied."""
        cause, tensor = Cause(op, None if self._fuse else object(), _RETURNED), tensor_type(value)
        buffer = self._views.buffer(value, cause)
        if buffer in self.results or not _can_hold_result(buffer, tensor):
            buffer = self._views.new_buffer(value, cause)
        self.results[buffer] = tensor


def _can_hold_result(buffer: SSAValue, result: TensorType) -> bool:
    """Workspace of the right size can take the result's type. A buffer that starts as an argument keeps its own."""
    if not isinstance(op := buffer.owner, fusion.BufferOp):
        return False
    return op.result.type == result if op.initial else op.result.type.device_bytes == result.device_bytes


def _is_left_factor(use: Use) -> bool:
    return isinstance(use.operation, MatmulOp) and use.index == 0


def _keeps_order(op: StridedInterface) -> bool:
    """Whether the op gives all its operand's elements in their order, as a load or a reshape does."""
    operand, shapes = tensor_type(op.operands[0]), [tensor_type(result).shape for result in op.results]
    layouts = op.restride(Layout.dense(operand.shape), shapes)
    return tensor_type(op.results[0]).count == operand.count and layouts == [Layout.dense(shapes[0])]


def _in_body(op: Operation, operands: Sequence[SSAValue]) -> list[Operation]:
    """A copy of an elementwise op for a group's body, with casts around it where its values are of 4 bits."""
    extents, ops = tensor_type(operands[0]).static_shape, list[Operation]()

    def cast_to(value: SSAValue, element: Element) -> SSAValue:
        if tensor_type(value).element is element:
            return value
        ops.append(located(CastOp(value, element), op))
        return ops[-1].results[0]

    element = tensor_type(op.results[0]).element
    if isinstance(op, ElementwiseInterface):
        operands = [
            cast_to(new, tensor_type(old).element) for new, old in zip(operands, op.operands, strict=True)
        ]
    else:
        element = movable(element)
    ops.append(fusion.retyped(op, operands, fusion.in_ub(extents, element)))
    cast_to(ops[-1].results[0], movable(element))
    return ops


def _constant(op: ConstantOp) -> Node:
    tensor = op.result.type
    count = prod(tensor.static_shape)
    new = ConstantOp(cast(op.values, UNPACKED), tensor.shape) if tensor.element.bits < 8 else op.clone()
    if new.is_splat:
        return Splat(count, new.result.type.element, new.values.tobytes())
    new.attributes.clear()
    new.result.name_hint = op.result.name_hint or "constant"
    return Source(count, new.result.type.element, located(new, op).result)
