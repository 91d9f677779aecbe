"""`convert-linalg-to-ascend`: graphs in from upstream MLIR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from xdsl.context import Context
from xdsl.dialects import builtin, scf, tensor
from xdsl.dialects.builtin import IndexType, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.hints import isa

from ...dialects.elements import Element
from ...dialects.guards import GUARDS, parse_guards, set_guards
from ...dialects.locations import error_at, function_place, spell_location
from ...dialects.signature import argument_attributes, argument_names, attribute_list, functions
from ...dialects.size_syntax import parse_sizes
from ...dialects.sizes import Size, differ, spell, symbol
from ...dialects.tensor import TensorType, tensor_type
from ..graph_builder import identifier
from ..unsupported import Unsupported
from .loop_nests import read_arithmetic, read_reduce, read_scatter, read_structured
from .reader import LinalgReader
from .tensor_ops import read_layout
from .types import EXTENTS, UNSIGNED, element_of, extents_of, signless


@dataclass(frozen=True)
class LinalgToAscendPass(ModulePass):
    """Rewrites each function of `tensor` and `linalg` ops as an unplaced graph.

    | Upstream | Becomes |
    |---|---|
    | `tensor.extract_slice`, `extract` | `view` |
    | `tensor.collapse_shape`, `expand_shape`, `reshape`, `cast` | `reshape` |
    | `tensor.concat`, `pad`, `from_elements` | `concat` |
    | `tensor.insert_slice`, `insert` | `assemble` if they cover an empty tensor, else `concat` or a strided scatter |
    | `arith.constant`, `tensor.splat`, `empty`, `linalg.fill` | `constant` or `broadcast`; an empty tensor is zeros |
    | `linalg.transpose`, `broadcast`, `copy` | `transpose`, `broadcast`, `cast` |
    | `linalg.add`, `sub`, `mul`, `min`, `max`, `exp`, `log`, `sqrt` | The op of that name |
    | `linalg.generic` with parallel loops | Layout ops for its maps, which must be linear, and elementwise ops |
    | `linalg.reduce`, `matmul`, `generic` with reduction loops | `matmul` for a sum of products, and else `reduce` |
    | `arith` and `math` ops, in a body or on whole tensors | The matching op or `cast` |
    | `tensor.dim`, `affine.apply` and `arith` on `index` | Symbolic sizes |

    The body of a reduction must end in one sum, maximum or minimum. ReLU as `cmpf` and `select`, sigmoid and a
    power of 2 are recognised. A `?` extent gets a name such as `x_dim0`, and extents that an op needs to be equal
    share one. One error lists every op that has no exact translation, such as `arith.maxnumf` or a reduction by
    products.
    """

    name = "convert-linalg-to-ascend"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            signature = (*function.function_type.inputs, *function.function_type.outputs)
            if not any(isinstance(kind, TensorType) for kind in signature):
                Rewriter.replace_op(function, _convert(function))


def _convert(function: FuncOp) -> FuncOp:
    terminator = function.get_return_op()
    if len(function.body.blocks) != 1 or terminator is None:
        raise error_at(function, f"@{function.sym_name.data} must be one block that ends in func.return")
    reader = _read(function, {})
    if reader.equalities:
        # Now that the ops have shown which `?` extents are equal, those can share a name from the start.
        reader = _read(function, {name: reader.resolve(symbol(name)) for name in reader.equalities})
    reader.graph.unsupported.check()
    notes = chain((entry.data for entry in function.res_attrs or ()), repeat(dict[str, Attribute]()))
    results = [
        reader.graph.cast(reader.values[value], _element(value.type, attributes))
        for value, attributes in zip(terminator.operands, notes, strict=False)
    ]
    (converted,) = functions(reader.graph.finish(results))
    converted.detach()
    converted.sym_name, converted.sym_visibility = function.sym_name, function.sym_visibility
    converted.attributes, converted.location = dict(function.attributes), function.location
    if isinstance(guards := function.attributes.get(GUARDS), StringAttr):
        try:
            set_guards(converted, parse_guards(Parser(Context(), guards.data)))
        except ParseError as error:
            raise error_at(function, f"{GUARDS} is not a list of guards: {error.msg}") from None
    kept = [
        {key: value for key, value in attributes.items() if key not in (EXTENTS, UNSIGNED)}
        for attributes in argument_attributes(function)
    ]
    converted.arg_attrs = attribute_list(kept)
    return converted


def _read(function: FuncOp, known: Mapping[str, Size]) -> LinalgReader:
    reader = LinalgReader(function_place(function))
    for argument, name, attributes in zip(
        function.args, argument_names(function), argument_attributes(function), strict=True
    ):
        name = name if not name.isdigit() else f"arg{name}"
        try:
            shape = _argument_shape(reader, argument, name, attributes, known)
            reader.values[argument] = reader.graph.argument(name, shape, _element(argument.type, attributes))
        except VerifyException as error:
            raise error_at(
                function, f"argument {argument.index} of @{function.sym_name.data}: {error}"
            ) from None
    for number, op in enumerate(list(function.body.block.ops)[:-1], 1):
        hint = op.results[0].name_hint if op.results else None
        name = spell_location(op.location) or (f"%{hint}" if hint else f"op {number}")
        with reader.graph.node(op.name, name):
            _read_op(reader, op)
            continue
        for result in op.results:
            reader.add_placeholder(result, f"unknown{number}")
    return reader


def _read_op(reader: LinalgReader, op: Operation) -> None:
    if op.result_types == (IndexType(),):
        reader.read_index(op)
        return
    if op.results and all(_is_shape_list(result) for result in op.results):
        return
    for operand in op.operands:
        if operand.type != IndexType() and not _is_shape_list(operand):
            element_of(operand.type)
    results: Sequence[SSAValue]
    if isinstance(op, LinalgStructuredOperation):
        results = read_structured(reader, op)
    elif isinstance(op, linalg.ReduceOp):
        results = [read_reduce(reader, op)]
    elif isinstance(op, scf.ForOp):
        results = [read_scatter(reader, op)]
    else:
        results = [read_layout(reader, op) or read_arithmetic(reader, op)]
    for old, new in zip(op.results, results, strict=True):
        _require_type(old, new)
        reader.values[old] = reader.graph.name(new, old.name_hint) if old.name_hint else new


def _is_shape_list(value: SSAValue) -> bool:
    """Whether `value` only gives the shape to `tensor.reshape`, which reads it in place."""
    kind = value.type
    return (
        isa(kind, builtin.TensorType)
        and kind.element_type == IndexType()
        and all(isinstance(use.operation, tensor.ReshapeOp) and use.index == 1 for use in value.uses)
    )


def _require_type(old: SSAValue, new: SSAValue) -> None:
    """xDSL does not verify the result types of several upstream ops."""
    declared, found = extents_of(old.type), tensor_type(new)
    if (
        signless(found.element) is not signless(element_of(old.type))
        or len(declared) != found.rank
        or any(a is not None and differ(a, b) for a, b in zip(declared, found.shape, strict=True))
    ):
        raise Unsupported(
            f"its result has shape {spell(found.shape)} and type {found.element}, not {old.type}"
        )


def _element(kind: Attribute, attributes: Mapping[str, Attribute]) -> Element:
    element = element_of(kind)
    return Element[f"UI{element.bits}"] if UNSIGNED in attributes and element.is_integer else element


def _argument_shape(
    reader: LinalgReader,
    argument: SSAValue,
    name: str,
    attributes: Mapping[str, Attribute],
    known: Mapping[str, Size],
) -> Sequence[Size]:
    extents = extents_of(argument.type)
    if (text := attributes.get(EXTENTS)) is None:
        shape: list[Size] = []
        for axis, extent in enumerate(extents):
            size = f"{identifier(name)}_dim{axis}"
            while size in reader.free_names:
                size += "_"
            reader.free_names += [size] if extent is None else []
            shape.append(known.get(size, symbol(size)) if extent is None else extent)
        return shape
    try:
        named = parse_sizes(Parser(Context(), text.data)) if isinstance(text, StringAttr) else None
    except ParseError:
        named = None
    if named is None or len(named) != len(extents):
        raise Unsupported(
            f'{EXTENTS} must list {len(extents)} extents in a string such as "[n, 2*m]", not {text}'
        )
    return [size if extent is None else extent for size, extent in zip(named, extents, strict=True)]
