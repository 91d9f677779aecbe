"""A call of aclnnCat as a function, whose arguments are the storage of its tensors."""

from collections.abc import Callable

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects.aclnn import CatOp
from ...dialects.ascend import AsStridedOp, AsStridedScatterOp, CastOp, ConcatOp, ConstantOp, ReshapeOp
from ...dialects.elements import Element
from ...dialects.signature import DONATED
from ...dialects.tensor import TensorType, tensor_type
from ...lowering.aclnn_to_ascend.checks import CheckedCall
from ...lowering.aclnn_to_ascend.descriptors import TensorDescriptor
from .arrays import DeviceBuffer


def call_module(call: CheckedCall | None) -> ModuleOp:
    """The call as an `aclnn.cat`. An output that is not contiguous is a last, donated argument."""
    return _module(call, _as_called)


def fused_module(call: CheckedCall | None) -> ModuleOp:
    """The same function in `ascend` ops, for the compiler to fuse as it sees fit."""
    return _module(call, _as_graph)


def _module(
    call: CheckedCall | None, join: Callable[[Builder, CheckedCall, list[SSAValue]], SSAValue]
) -> ModuleOp:
    if call is None:
        return ModuleOp([FuncOp("cat", ((), ()), Region(Block([ReturnOp()])))])
    out = call.out
    tensors = [*call.inputs.values(), *([] if out.is_contiguous else [out])]
    block = Block(arg_types=[DeviceBuffer(tensor).type for tensor in tensors])
    builder = Builder(InsertPoint.at_end(block))

    def operand(value: SSAValue, index: int, tensor: TensorDescriptor) -> SSAValue:
        value.name_hint = f"x{index}"
        if tensor.is_dense:
            return value
        return builder.insert(
            AsStridedOp(value, tensor.shape, tensor.strides, DeviceBuffer(tensor).offset)
        ).result

    inputs = [operand(value, *entry) for value, entry in zip(block.args, call.inputs.items(), strict=False)]
    result = join(builder, call, inputs)
    result.name_hint = result.name_hint or "joined"
    if not out.is_contiguous:
        block.args[-1].name_hint = "out"
        scatter = AsStridedScatterOp(result, block.args[-1], out.strides, DeviceBuffer(out).offset)
        result = builder.insert(scatter).result
    builder.insert(ReturnOp(result))
    function = FuncOp("cat", (block.arg_types, [result.type]), Region(block))
    if not out.is_contiguous:
        plain = [DictionaryAttr({})] * len(inputs)
        function.arg_attrs = ArrayAttr([*plain, DictionaryAttr({DONATED: UnitAttr()})])
    return ModuleOp([function])


def _as_called(builder: Builder, call: CheckedCall, inputs: list[SSAValue]) -> SSAValue:
    # Inputs without elements need no argument, but their types count for promotion.
    empties = [ConstantOp(np.zeros((), tensor.element.dtype), tensor.shape) for tensor in call.empty_inputs]
    operands = inputs + [builder.insert(empty).result for empty in empties]
    return builder.insert(CatOp(operands, call.dim, TensorType(call.out.shape, call.out.element))).result


def _as_graph(builder: Builder, call: CheckedCall, inputs: list[SSAValue]) -> SSAValue:
    def cast(value: SSAValue, to: Element) -> SSAValue:
        return value if tensor_type(value).element is to else builder.insert(CastOp(value, to)).result

    whole, *others = inputs
    if others:
        whole = builder.insert(ConcatOp([cast(x, call.promoted) for x in inputs], call.dim)).result
    if tensor_type(whole).shape != call.out.shape:
        whole = builder.insert(ReshapeOp(whole, call.out.shape)).result
    return cast(whole, call.out.element)
