"""`convert-ascend-to-linalg`: graphs out to upstream MLIR."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import tensor
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects import ascend
from ...dialects.ascend.windows import WholeCopyOp
from ...dialects.elements import Element, Kind
from ...dialects.guards import GUARDS, guards_of, spell_guards
from ...dialects.interfaces import (
    ElementwiseInterface,
    PiecewiseInterface,
    StridedInterface,
)
from ...dialects.layout import Layout
from ...dialects.locations import error_at, function_place, place
from ...dialects.signature import argument_attributes, attribute_list, check_signature, functions
from ...dialects.sizes import sole_name, spell
from ...dialects.tensor import TensorType, tensor_type
from ...transforms.ascend.decompose import decompose
from ...transforms.ascend.inline import inline_calls
from ..unsupported import Unsupported, UnsupportedOps
from .reductions import broadcast_indices, expand_scans, write_matmul, write_reduce
from .scalars import ScalarBuilder
from .types import EXTENTS, UNSIGNED, builtin_type
from .writer import LinalgWriter


@dataclass(frozen=True)
class AscendToLinalgPass(ModulePass):
    """Rewrites each function on `!ascend.tensor` values with `tensor` and `linalg` ops that MLIR 19 accepts.

    | Here | Upstream |
    |---|---|
    | Elementwise ops and `cast`, a third party's too | `linalg.generic` |
    | `view`, `split`, `copy_in`, `move` | `tensor.extract_slice`, or a `linalg.generic` for a negative step |
    | `reshape`; `transpose` | `tensor.collapse_shape` and `expand_shape`; `linalg.transpose` |
    | `concat`; `assemble` | `tensor.concat`; `tensor.insert_slice` |
    | `broadcast`, `as_strided`; `as_strided_scatter` | `linalg.generic`; `scf.for` |
    | `reduce`; `matmul` | `linalg.generic`; `linalg.matmul`, or `linalg.generic` for a batch |
    | `argmax`, `argmin`, `cumsum`, and composites such as `softmax` | What they decompose into |
    | `constant` | `arith.constant`, as integers and a bitcast where values would not print exactly |
    | `load`, `store`, `ub2ub` | Nothing: placement, `subgraph` and `dont_touch` are dropped. |

    A body spells out what MLIR leaves undefined, such as division by zero and casts out of range. Two attributes
    keep what the builtin types cannot say, and `convert-linalg-to-ascend` reads them too. `ascend.unsigned` marks
    an argument or a result whose signless integers are unsigned, and `ascend.extents = "[n, 2*m]"` gives the
    sizes behind an argument's `?` extents. These are refused:

    - `!ascend.hif8`, `!ascend.f4e1m2`, `f4E2M1FN` and `f8E8M0FNU`, which MLIR 19 lacks.
    - A rounding mode other than nearest-even in a cast to `f8E4M3FN`, or from a 64-bit integer to `f64`.
    - `gather`, `scatter`, `conv`, `pool`, `reinterpret`, and `cumsum` along a symbolic extent.
    - A size name that no argument has alone as an extent. Run `ascend-bind-sizes` first.
    """

    name = "convert-ascend-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(isinstance(each, CallOp) and _has_tensors(each) for each in op.walk()):
            inline_calls(op)
        for function in functions(op):
            signature = (*function.function_type.inputs, *function.function_type.outputs)
            if any(isinstance(kind, TensorType) for kind in signature):
                check_signature(function)
                expand_scans(function)
                decompose(function)
                Rewriter.replace_op(function, _convert(function))


def _has_tensors(call: CallOp) -> bool:
    return any(isinstance(kind, TensorType) for kind in (*call.operand_types, *call.result_types))


def _convert(function: FuncOp) -> FuncOp:
    arguments = [tensor_type(argument) for argument in function.args]
    try:
        writer = LinalgWriter([builtin_type(kind.shape, kind.element) for kind in arguments])
    except Unsupported as error:
        raise error_at(function, str(error)) from None
    for old, new in zip(function.args, writer.block.args, strict=True):
        new.name_hint = old.name_hint
        for axis, extent in enumerate(tensor_type(old).shape):
            if name := sole_name(extent):
                writer.dimensions.setdefault(name, (new, axis))
    values: dict[SSAValue, SSAValue] = dict(zip(function.args, writer.block.args, strict=True))
    unsupported = UnsupportedOps(function_place(function))

    def write(op: Operation) -> None:
        last = writer.block.last_op
        try:
            results = _write(writer, op, [values[operand] for operand in op.operands])
        except Unsupported as error:
            unsupported.note(op.name, place(op), str(error))
            # Placeholders let us report errors in later ops too.
            results = [
                writer.add(tensor.EmptyOp([], _placeholder_type(value))).tensor for value in op.results
            ]
        for old, new in zip(op.results, results, strict=True):
            values[old], new.name_hint = new, new.name_hint or old.name_hint
        for written in reversed(writer.block.ops):
            if written is last:
                break
            written.location = op.location

    *body, terminator = function.body.block.ops
    for op in body:
        write(op)
    unsupported.check()
    returned = writer.add(ReturnOp(*(values[operand] for operand in terminator.operands)))
    types = writer.block.arg_types, returned.operand_types
    converted = FuncOp(function.sym_name.data, types, Region(writer.block), function.sym_visibility)
    converted.attributes, converted.location = dict(function.attributes), function.location
    if guards := guards_of(function):
        converted.attributes[GUARDS] = StringAttr(spell_guards(guards))
    notes = [
        attributes | _extents(kind) | _sign(kind)
        for kind, attributes in zip(arguments, argument_attributes(function), strict=True)
    ]
    converted.arg_attrs = attribute_list(notes)
    converted.res_attrs = attribute_list([_sign(tensor_type(operand)) for operand in terminator.operands])
    return converted


def _write(writer: LinalgWriter, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
    if not op.results or not all(isinstance(value.type, TensorType) for value in (*op.operands, *op.results)):
        raise Unsupported()
    results = [tensor_type(value) for value in op.results]
    if all(0 in result.shape for result in results):
        return [writer.empty(result.shape, result.element) for result in results]
    if isinstance(op, ascend.SplitOp):
        corner, parts = [0] * results[0].rank, list[SSAValue]()
        for result in results:
            parts.append(writer.window(operands[0], corner, result.shape, [1] * result.rank))
            corner = [at + result.shape[axis] * (axis == op.axis) for axis, at in enumerate(corner)]
        return parts
    if isinstance(op, StridedInterface) and len(results) > 1:
        return _gather(writer, op, operands[0])
    return [writer.fit(_write_single(writer, op, operands, results[0]), results[0].shape)]


def _gather(writer: LinalgWriter, op: StridedInterface, operand: SSAValue) -> list[SSAValue]:
    """Writes a strided op as a gather, where upstream has no op of its own for it."""
    source = tensor_type(op.operands[0])
    flat = writer.reshape(operand, source.shape, [source.count])
    layouts = (
        op.restride(Layout.dense(source.shape), [tensor_type(value).shape for value in op.results]) or ()
    )
    return [writer.gather(flat, each.shape, [each.offset], [each.strides]) for each in layouts]


def _write_single(
    writer: LinalgWriter, op: Operation, operands: Sequence[SSAValue], result: TensorType
) -> SSAValue:
    shape, sources = result.shape, [tensor_type(operand) for operand in op.operands]
    match op:
        case WholeCopyOp():
            return operands[0]
        case ascend.ConstantOp():
            return writer.constant(op.values, shape)
        case ascend.WindowOp():
            return writer.window(operands[0], op.corner, shape, op.steps)
        case ascend.ReshapeOp():
            return writer.reshape(operands[0], sources[0].shape, shape)
        case ascend.TransposeOp():
            return writer.transpose(operands[0], sources[0].shape, op.axes)
        case ascend.BroadcastOp():
            body = ScalarBuilder([result.element])
            reads = AffineMap(result.rank, 0, broadcast_indices(sources[0].shape, shape))
            return writer.generic(operands, shape, body, body.arguments[0], [reads])
        case ascend.ConcatOp():
            return writer.add(tensor.ConcatOp(operands, op.axis, builtin_type(shape, result.element))).result
        case ascend.AsStridedScatterOp():
            return writer.scatter(operands[0], operands[1], op.layout)
        case ascend.MatmulOp():
            return write_matmul(writer, op, operands)
        case ascend.ReduceOp():
            return write_reduce(writer, op, operands[0])
        case StridedInterface():
            return _gather(writer, op, operands[0])[0]
        case PiecewiseInterface():
            whole = writer.empty(shape, result.element)
            for piece, corner, source in zip(operands, op.corners(), sources, strict=True):
                whole = whole if 0 in source.shape else writer.insert(piece, whole, corner, source.shape)
            return whole
        case ElementwiseInterface():
            body = ScalarBuilder(source.element for source in sources)
            return writer.generic(operands, shape, body, body.elementwise(op))
        case _:
            raise Unsupported()


def _placeholder_type(value: SSAValue) -> Attribute:
    return builtin_type(value.type.shape if isinstance(value.type, TensorType) else (), Element.F32)


def _extents(kind: TensorType) -> dict[str, Attribute]:
    is_static = all(isinstance(extent, int) for extent in kind.shape)
    return {} if is_static else {EXTENTS: StringAttr(spell(kind.shape))}


def _sign(kind: TensorType) -> dict[str, Attribute]:
    return {UNSIGNED: UnitAttr()} if kind.element.kind is Kind.UNSIGNED else {}
