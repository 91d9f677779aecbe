"""Translates the upstream ops that run scalar code over a nest of loops."""

from collections.abc import Sequence

from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from ...dialects.ascend import AddOp, ConstantOp, MaxOp, MinOp, ReduceOp, Reduction
from ...dialects.elements import Element
from ...dialects.sizes import Size
from ...dialects.tensor import tensor_type
from ..unsupported import Unsupported
from . import accesses
from .accesses import affine_size, loop_index
from .idioms import Idiom, convert_signed, recognise
from .products import IndexedFactor, read_product
from .reader import LinalgReader
from .scalars import SINGLE_OPS
from .types import element_of, signless

_Matches = list[tuple[Idiom, list[SSAValue]]]
_COMBINING_OPS = {Reduction.ADD: AddOp, Reduction.MAX: MaxOp, Reduction.MIN: MinOp}


def read_structured(reader: LinalgReader, op: LinalgStructuredOperation) -> list[SSAValue]:
    """A `linalg.generic`, or a named op that stands for one."""
    reduced = [
        loop for loop, kind in enumerate(op.get_iterator_types()) if kind.data is not IteratorType.PARALLEL
    ]
    maps = [attribute.data for attribute in op.get_indexing_maps()]
    extents: dict[int, Size] = {}
    for operand, indexing in zip(op.operands, maps, strict=True):
        for extent, index in zip(reader.shape(operand), indexing.results, strict=True):
            if isinstance(index, AffineDimExpr):
                reader.equate(extents.setdefault(index.position, extent), extent)
    orders = [
        [index.position if isinstance(index, AffineDimExpr) else -1 for index in indexing.results]
        for indexing in maps[len(op.inputs) :]
    ]
    if not op.res or any(sorted(order + reduced) != list(range(op.get_num_loops())) for order in orders):
        raise Unsupported("its loops must write each element of a tensor once")
    loops = [extents[loop] for loop in range(len(extents))]
    indices = [loop_index(loop) for loop in range(len(loops))]
    places = [[affine_size(index, indices) for index in indexing.results] for indexing in maps]
    if reduced:
        return [_read_reduction(reader, op, op.body.block, places, loops)]
    _read_operands(reader, op.operands, op.body.block.args, places, loops)
    results = _read_body(reader, op.body.block, loops, _yielded(op.body.block))
    for index, to in enumerate(element_of(result.type) for result in op.res):
        if signless(tensor_type(results[index]).element) is not signless(to):
            if not isinstance(op, linalg.CopyOp | linalg.FillOp):
                raise Unsupported("it converts its operands implicitly")
            results[index] = convert_signed(reader.graph, results[index], to)
    return list(map(reader.graph.transpose, results, orders))


def read_reduce(reader: LinalgReader, op: linalg.ReduceOp) -> SSAValue:
    loops = reader.shape(op.input)
    indices = [loop_index(loop) for loop in range(len(loops))]
    kept = [index for loop, index in enumerate(indices) if loop not in op.dimensions.get_values()]
    return _read_reduction(reader, op, op.region.block, [indices, kept], loops)


def _read_reduction(
    reader: LinalgReader, op: Operation, block: Block, places: Sequence[Sequence[Size]], loops: Sequence[Size]
) -> SSAValue:
    """A nest that combines a term with its one output. `places` are each operand's indices, the output's last."""
    graph, running = reader.graph, block.args[-1]
    step = _yielded(block)[0].owner
    if (
        len(op.results) != 1
        or not running.has_one_use()
        or not isinstance(step, Operation)
        or running not in step.operands
    ):
        raise Unsupported("it reduces, but not to one sum, maximum or minimum")
    kind, element = _reduction_of(step)
    term = step.operands[0] if step.operands[1] is running else step.operands[1]
    indices = [loop_index(loop) for loop in range(len(loops))]
    kept = list(map(indices.index, places[-1]))
    shape = [loops[loop] for loop in kept]
    start = graph.cast(reader.conform(reader.values[op.operands[-1]], shape), element)
    is_identity = isinstance(start.owner, ConstantOp) and (start.owner.values == kind.identity(element)).all()
    if kind is Reduction.ADD and (factors := _factors(reader, op, block, term, places)):
        product = read_product(graph, factors, loops, kept, None if is_identity else start, element)
        if product is not None:
            return product
    if element_of(term.type) is not signless(element) or isinstance(op, linalg.MatmulOp):
        raise Unsupported("it converts its operands implicitly")
    _read_operands(reader, op.operands[:-1], block.args[:-1], places[:-1], loops)
    (terms,) = _read_body(reader, block, loops, [term])
    reduced = [loop for loop in range(len(loops)) if loop not in kept]
    result = graph.add(ReduceOp(kind, graph.cast(terms, element), reduced)).result
    result = graph.reshape(result, [loops[loop] for loop in sorted(kept)])
    result = graph.transpose(result, [sorted(kept).index(loop) for loop in kept])
    return result if is_identity else graph.elementwise(_COMBINING_OPS[kind], start, result)


def _reduction_of(step: Operation) -> tuple[Reduction, Element]:
    """What a scalar op accumulates, and in which type."""
    element = element_of(step.result_types[0])
    unsigned = [Element[f"UI{element.bits}"]] if element.is_integer else []
    for reading in (element, *unsigned):
        for kind in (Reduction.MAX, Reduction.MIN, Reduction.ADD):
            if type(step) is SINGLE_OPS[reading.kind].get(kind.function):
                return kind, reading
    raise Unsupported(f"it reduces with {step.name}")


def _factors(
    reader: LinalgReader, op: Operation, block: Block, term: SSAValue, places: Sequence[Sequence[Size]]
) -> list[IndexedFactor]:
    """The two operands whose product is `term`, with any widening in the body left out. Empty if it is no product."""
    factors: list[IndexedFactor] = []
    for value in term.owner.operands if isinstance(term.owner, arith.MulfOp | arith.MuliOp) else ():
        widens = value.owner
        if isinstance(widens, arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp):
            value = widens.input
        if value not in block.args or (element := element_of(value.type)) is Element.I1:
            return []
        position = block.args.index(value)
        element = Element[f"UI{element.bits}"] if isinstance(widens, arith.ExtUIOp) else element
        factors.append(
            IndexedFactor(reader.graph.cast(reader.values[op.operands[position]], element), places[position])
        )
    return factors


def _read_operands(
    reader: LinalgReader,
    operands: Sequence[SSAValue],
    arguments: Sequence[SSAValue],
    places: Sequence[Sequence[Size]],
    loops: Sequence[Size],
) -> None:
    """Gives each argument of a body its values in all iterations."""
    for operand, argument, at in zip(operands, arguments, places, strict=True):
        if argument.uses:
            source = reader.values[operand]
            reader.values[argument] = accesses.read(reader.graph, source, at, loops) if at else source


def _yielded(block: Block) -> Sequence[SSAValue]:
    return block.last_op.operands if block.last_op else ()


def read_scatter(reader: LinalgReader, op: scf.ForOp) -> SSAValue:
    """A nest of `scf.for` that copies one element at a time, from `tensor.extract` to `tensor.insert`."""
    loops: list[Size] = []
    inner: Operation | Block = op
    carried = op.iter_args[0] if len(op.iter_args) == 1 else None
    while isinstance(inner, scf.ForOp) and list(inner.iter_args) == [carried]:
        if (reader.size(inner.lb), reader.size(inner.step)) != (0, 1):
            break
        index, carried = inner.body.block.args
        reader.sizes[index] = loop_index(len(loops))
        loops.append(reader.size(inner.ub))
        *body, terminator = inner.body.block.ops
        for each in body:
            if each.result_types == (IndexType(),):
                reader.read_index(each)
            elif not isinstance(each, scf.ForOp | tensor.ExtractOp | tensor.InsertOp):
                raise Unsupported(f"{each.name} in its body")
        inner = terminator.operands[0].owner
    source = inner.scalar.owner if isinstance(inner, tensor.InsertOp) and inner.dest is carried else None
    if not isinstance(source, tensor.ExtractOp) or source.tensor not in reader.values:
        raise Unsupported("only loops from 0 in steps of 1 that copy one tensor into another are read")
    assert isinstance(inner, tensor.InsertOp)
    value = read_element(reader, source, loops)
    base = reader.values[op.iter_args[0]]
    return accesses.write(reader.graph, value, base, list(map(reader.size, inner.indices)))


def read_element(reader: LinalgReader, op: tensor.ExtractOp, loops: Sequence[Size]) -> SSAValue:
    return accesses.read(reader.graph, reader.values[op.tensor], list(map(reader.size, op.indices)), loops)


def read_arithmetic(reader: LinalgReader, op: Operation) -> SSAValue:
    """An `arith` or `math` op outside any loop, on whole tensors or on scalars."""
    if len(op.results) != 1 or op.regions or not op.operands:
        raise Unsupported()
    matches = recognise(op.results[0], [element_of(op.operand_types[0])], longest=1)
    if not matches:
        raise Unsupported()
    return _build(reader, matches, reader.shape(op.operands[-1]))


def _read_body(
    reader: LinalgReader, block: Block, loops: Sequence[Size], wanted: Sequence[SSAValue]
) -> list[SSAValue]:
    *body, _ = block.ops
    scalars = {kind for op in body for kind in op.operand_types}
    sources = [element for element in Element if element.ir_type in scalars]
    # Idioms are chosen from the results backwards, so that the longest ones win.
    needed, chosen, unknown = set(wanted), dict[Operation, _Matches](), set[str]()
    for op in reversed(body):
        if not op.results:
            unknown.add(op.name)
        elif needed.isdisjoint(op.results) or op.result_types == (IndexType(),):
            continue
        elif isinstance(op, arith.ConstantOp | tensor.ExtractOp):
            chosen[op] = []
        elif IndexType() not in op.operand_types and (matches := recognise(op.results[0], sources)):
            chosen[op] = [match for match in matches if match[1] == matches[0][1]]
            needed.update(matches[0][1])
        else:
            unknown.add(op.name)
            needed.update(op.operands)
    if unknown:
        raise Unsupported(f"{', '.join(sorted(unknown))} in its body")
    for op in body:
        if op.result_types == (IndexType(),):
            reader.read_index(op)
        elif op not in chosen:
            continue
        elif isinstance(op, arith.ConstantOp):
            reader.values[op.result] = reader.constant(op.value, op.result.type)
        elif isinstance(op, tensor.ExtractOp):
            reader.values[op.result] = read_element(reader, op, loops)
        else:
            reader.values[op.results[0]] = _build(reader, chosen[op], loops)
    return [spread(reader, value, loops) for value in wanted]


def _build(reader: LinalgReader, matches: _Matches, shape: Sequence[Size]) -> SSAValue:
    operands = [spread(reader, value, shape) for value in matches[0][1]]
    idiom = min((idiom for idiom, _ in matches), key=lambda idiom: idiom.mismatches(operands))
    return idiom.build(reader.graph, operands)


def spread(reader: LinalgReader, value: SSAValue, shape: Sequence[Size]) -> SSAValue:
    """The translation of `value` in this shape. A scalar is repeated."""
    known = reader.values[value]
    if tensor_type(known).rank or not shape:
        return reader.conform(known, shape)
    if isinstance(known.owner, ConstantOp):
        return reader.graph.constant(known.owner.values, shape)
    return reader.graph.broadcast(known, shape)
