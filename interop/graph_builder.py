"""Builds a function of `ascend` ops for an importer, with the names and places of the graph that it reads."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TypeVar

import numpy as np
from xdsl.dialects.builtin import (
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnitAttr,
    UnknownLoc,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ..dialects.ascend import (
    BroadcastOp,
    CastOp,
    ConcatOp,
    ConstantOp,
    IotaOp,
    ReshapeOp,
    SubOp,
    TransposeOp,
    ViewOp,
)
from ..dialects.ascend.composites import MAX_IOTA_LITERAL
from ..dialects.casts import Rounding, cast
from ..dialects.elements import Array, Element
from ..dialects.guards import Guard, SizeComparison, set_guards
from ..dialects.interfaces import Approximate, TensorOpInterface
from ..dialects.layout import replaced
from ..dialects.signature import WEIGHT, argument_attributes, attribute_list, name_arguments
from ..dialects.sizes import Proof, Size, at_most, exceeds, maximum, product
from ..dialects.tensor import MAX_RANK, SizesAttr, TensorType, tensor_type
from ..transforms.ascend.decompose import arithmetic_ops, mark_parts
from .shapes import broadcast_shape, infer_extent, slice_span
from .unsupported import Unsupported, UnsupportedOps

_MAX_KNOWN = 1 << 26
"""The most elements that `known_values` computes: those of a mask for 8,192 tokens."""

_Op = TypeVar("_Op", bound=Operation)

_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9})')
_FRAMEWORK = re.compile(r"-packages/(torch/|kernels/|transformers/(integrations/|activations|pytorch_utils))")
"""The files of layers and wrappers that all models share. A line there says nothing about this one."""


class GraphBuilder:
    """Appends verified ops to one function. A step that would change nothing adds no op.

    ```python
    builder = GraphBuilder("model.onnx")
    x = builder.argument("x", [symbol("n"), 4], Element.F32)
    with builder.node("Relu", "layer0/relu"):
        y = builder.name(builder.add(ReluOp(x)).result, "y")
    module = builder.finish([y])
    ```
    """

    def __init__(self, source: str) -> None:
        """`source` names the graph in messages."""
        self.unsupported = UnsupportedOps(source)
        self._source = source
        self._block = Block()
        self._argument_names: list[str] = []
        self._weights: set[int] = set()
        self._known: dict[SSAValue, Array | None] = {}
        self._guards: list[Guard] = []
        self._location: LocationAttr = UnknownLoc()
        self._labels: dict[LocationAttr, str] = {}

    def locate(self, name: str, place: LocationAttr | None = None) -> None:
        """Gives new ops the name of a node, and its place in a source file if it has one."""
        self._location = NameLoc(StringAttr(name), place or NoneAttr())

    @contextmanager
    def node(
        self, kind: str, name: str, place: LocationAttr | None = None, scope: str = "", label: str = ""
    ) -> Generator[None]:
        """Gives new ops this node's place. `Unsupported`, or an op that does not verify, is noted, not raised.

        With a `scope`, such as the path of a submodule, the ops are named `scope/name`. If the node takes several
        kinds of arithmetic, its `label`, such as `silu`, stands for them in the name of a launch.
        """
        self.locate(f"{scope}/{name}" if scope else name, place)
        if label:
            self._labels[self._location] = label
        try:
            yield
        except VerifyException as error:
            self.unsupported.note(kind, name, str(error))

    def argument(self, name: str, shape: Iterable[Size], element: Element) -> SSAValue:
        value = self._block.insert_arg(TensorType(shape, element), len(self._argument_names))
        self._argument_names.append(name)
        return self.name(value, name)

    def weight(self, name: str, shape: Iterable[Size], element: Element) -> SSAValue:
        """An argument that stands for a weight whose values are not at hand."""
        self._weights.add(len(self._argument_names))
        return self.argument(name, shape, element)

    def require(self, *alternatives: SizeComparison) -> None:
        """Makes binding refuse sizes for which none of the comparisons holds."""
        if (guard := Guard(alternatives).bound({})) is not None:
            self._guards.append(guard)

    def name(self, value: SSAValue, name: str) -> SSAValue:
        """Gives `value` a name hint made from `name`, unless it has one."""
        if value.name_hint is None:
            value.name_hint = identifier(name)
        return value

    def add(self, op: _Op) -> _Op:
        op.location = self._location
        try:
            op.verify_()
        except VerifyException:
            op.erase()
            raise
        self._block.add_op(op)
        return op

    def constant(self, values: Array, shape: Iterable[Size] | None = None) -> SSAValue:
        """These values, or a single value repeated to `shape`."""
        return self.add(ConstantOp(values, shape)).result

    def iota(self, count: Size, element: Element) -> SSAValue:
        """0 to `count - 1`. A short one is a constant, which can be folded."""
        if isinstance(count, int) and count <= MAX_IOTA_LITERAL:
            return self.constant(np.arange(count, dtype=element.dtype))
        return self.add(IotaOp(count, element)).result

    def positions(self, shape: Sequence[Size], axis: int) -> SSAValue:
        """An `i32` tensor in which each element is its own index along `axis`."""
        along = self.reshape(
            self.iota(shape[axis], Element.I32), replaced([1] * len(shape), axis, shape[axis])
        )
        return self.broadcast(along, shape)

    def element_indices(self, index: SSAValue, axis: int) -> list[SSAValue]:
        """An index tensor for each axis: `index` along `axis`, and each element's own position along the others."""
        shape = tensor_type(index).shape
        return [index if each == axis else self.positions(shape, each) for each in range(len(shape))]

    def as_matrices(self, lhs: SSAValue, rhs: SSAValue) -> tuple[SSAValue, SSAValue]:
        """The operands of `numpy.matmul`, with a vector as one row or column. The caller reshapes the product."""
        left, right = tensor_type(lhs).shape, tensor_type(rhs).shape
        if len(right) == 1:
            rhs = self.reshape(rhs, (*right, 1))
        if len(right) <= 2 or len(left) == 1:  # a batch that shares one matrix is just more rows
            lhs = self.reshape(lhs, (product(left[:-1]), left[-1]))
        return lhs, rhs

    def number(self, number: float | Size, element: Element) -> SSAValue:
        """A tensor of rank 0 that holds a number, or a size that may be symbolic."""
        if isinstance(number, int | float):
            return self.constant(cast(np.array(number), element))
        return self.cast(self.size_as_number(number), element)

    def size_as_number(self, size: Size) -> SSAValue:
        """An `i64` of rank 0 that holds a size, which may be symbolic. It is the last element of an iota."""
        if at_most(0, size) is not Proof.YES:
            return self.elementwise(SubOp, *(self.size_as_number(maximum(n, 0)) for n in (size, -size)))
        return self.reshape(self.window(self.iota(size + 1, Element.I64), 0, size, 1), ())

    def known_values(self, value: SSAValue) -> Array | None:
        """The elements of a value that follows from constants alone, unless working them out would take long."""
        pending = [value]
        while pending:
            op = pending[-1].owner
            if pending[-1] in self._known:
                pending.pop()
            elif not isinstance(op, TensorOpInterface) or not _is_cheap(op):
                self._known[pending.pop()] = None
            elif (unvisited := next((x for x in op.operands if self._known.get(x) is None), None)) is None:
                results = op.evaluate(*(x for x in map(self._known.get, op.operands) if x is not None))
                self._known.update(zip(op.results, map(np.asarray, results), strict=True))
            elif unvisited in self._known:
                self._known[pending.pop()] = None
            else:
                pending.append(unvisited)
        return self._known[value]

    def cast(
        self, value: SSAValue, to: Element, rounding: Rounding | None = None, saturate: bool = False
    ) -> SSAValue:
        if tensor_type(value).element is to and not saturate:
            return value
        return self.add(CastOp(value, to, rounding, saturate)).result

    def broadcast(self, value: SSAValue, shape: Sequence[Size]) -> SSAValue:
        if tensor_type(value).shape == tuple(shape):
            return value
        return self.add(BroadcastOp(value, shape)).result

    def elementwise(self, op_type: Callable[..., Operation], *operands: SSAValue) -> SSAValue:
        """The op on operands of one element type, broadcast against each other as NumPy would."""
        shape = broadcast_shape(tensor_type(value).shape for value in operands)
        return self.add(op_type(*(self.broadcast(value, shape) for value in operands))).results[0]

    def reshape(self, value: SSAValue, shape: Sequence[Size]) -> SSAValue:
        """One extent may be -1, for what is left."""
        shape = infer_extent(shape, tensor_type(value).count)
        return value if tensor_type(value).shape == shape else self.add(ReshapeOp(value, shape)).result

    def transpose(self, value: SSAValue, perm: Sequence[int]) -> SSAValue:
        if list(perm) == list(range(tensor_type(value).rank)):
            return value
        return self.add(TransposeOp(value, perm)).result

    def concat(self, values: Sequence[SSAValue], axis: int) -> SSAValue:
        return values[0] if len(values) == 1 else self.add(ConcatOp(values, axis)).result

    def slice(self, value: SSAValue, cuts: Iterable[tuple[int, Size | None, Size | None, int]]) -> SSAValue:
        """Each cut is `(axis, start, stop, step)`, read as a Python slice."""
        whole = tensor_type(value).shape
        starts: list[Size] = [0] * len(whole)
        shape, steps = list(whole), [1] * len(whole)
        for axis, start, stop, step in cuts:
            starts[axis], shape[axis] = slice_span(whole[axis], start, stop, step)
            steps[axis] = 1 if shape[axis] in (0, 1) else step
        if tuple(shape) == whole and set(steps) <= {1} and set(starts) <= {0}:
            return value
        return self.add(ViewOp(value, starts, shape, steps)).result

    def window(self, value: SSAValue, axis: int, first: Size, length: Size, step: Size = 1) -> SSAValue:
        """`length` elements along one axis. Nothing is clamped: binding refuses a window that is out of range."""
        shape = tensor_type(value).shape
        if (first, length, step) == (0, shape[axis], 1):
            return value
        corner = replaced([0] * len(shape), axis, 0 if length == 0 else first)
        steps = replaced([1] * len(shape), axis, 1 if length in (0, 1) else step)
        return self.add(ViewOp(value, corner, replaced(shape, axis, length), steps)).result

    def flip(self, value: SSAValue, axes: Iterable[int]) -> SSAValue:
        return self.slice(value, [(axis, None, None, -1) for axis in axes])

    def pad(self, value: SSAValue, axis: int, before: Size, after: Size, fill: SSAValue) -> SSAValue:
        """Adds margins of `fill`, which has rank 0. A negative margin cuts elements off."""
        shape = tensor_type(value).shape
        if exceeds(0, extent := before + shape[axis] + after):
            raise Unsupported(f"margins of {before} and {after} remove more than {shape[axis]} elements")
        head, tail = (
            [] if margin == 0 else [self.broadcast(fill, replaced(shape, axis, margin))]
            for margin in (maximum(before, 0), maximum(after, 0))
        )
        return self.window(self.concat([*head, value, *tail], axis), axis, maximum(-before, 0), extent)

    def tile(self, value: SSAValue, repeats: Sequence[Size]) -> SSAValue:
        """As `numpy.tile` with at least as many `repeats` as axes."""
        shape = [*[1] * (len(repeats) - tensor_type(value).rank), *tensor_type(value).shape]
        tiled = [extent * count for extent, count in zip(shape, repeats, strict=True)]
        # Tiling is a reshape, a broadcast and a reshape. Each repeated axis costs two axes in between, so
        # they are done a few at a time to stay within the highest rank.
        firsts = [axis for axis, count in enumerate(repeats) if count != 1]
        while firsts:
            batch, firsts = firsts[: (MAX_RANK - 1) // 2], firsts[(MAX_RANK - 1) // 2 :]
            once: list[Size] = [product(shape[: batch[0]])] if batch[0] else []
            often = once.copy()
            for first, end in zip(batch, [*batch[1:], len(shape)], strict=True):
                once += (1, product(shape[first:end]))
                often += (repeats[first], once[-1])
                shape[first] = tiled[first]
            value = self.broadcast(self.reshape(value, once), often)
        return self.reshape(value, tiled)

    def finish(self, results: Sequence[SSAValue], name: str = "main") -> ModuleOp:
        """The module without its unused ops. Raises the one error that lists all unsupported ops, if any."""
        self.unsupported.check()
        self._block.add_op(terminator := ReturnOp(*results))
        for op in reversed(list(self._block.ops)[:-1]):
            if not any(result.uses for result in op.results):
                self._block.erase_op(op)
        self._mark_labelled_ops()
        types = self._block.arg_types, [result.type for result in results]
        function = FuncOp(identifier(name), types, Region(self._block))
        function.location = terminator.location = NameLoc(StringAttr(self._source), NoneAttr())
        set_guards(function, self._guards)
        if [argument.name_hint for argument in function.args] != self._argument_names:
            name_arguments(function, self._argument_names)
        if self._weights:
            function.arg_attrs = attribute_list(
                [
                    attributes | ({WEIGHT: UnitAttr()} if index in self._weights else {})
                    for index, attributes in enumerate(argument_attributes(function))
                ]
            )
        return ModuleOp([function])

    def _mark_labelled_ops(self) -> None:
        for location, ops in groupby(arithmetic_ops(self._block.ops), lambda op: op.location):
            parts = list(ops)
            if location in self._labels and len({op.name for op in parts}) > 1:
                mark_parts(parts, self._labels[location])


def _is_cheap(op: Operation) -> bool:
    """Whether the op has fixed sizes, few elements, and no tolerance."""
    trait, types = op.get_trait(Approximate), [tensor_type(value) for value in (*op.operands, *op.results)]
    offsets = [n for each in op.properties.values() if isinstance(each, SizesAttr) for n in each.data]
    if not all(isinstance(n, int) for n in (*offsets, *(n for each in types for n in each.shape))):
        return False
    return not any(exceeds(each.count, _MAX_KNOWN) for each in types) and not (
        trait and trait.tolerance_of(op)
    )


def identifier(name: str) -> str:
    """`name` in ASCII letters, digits and underscores, fit for a value, a function or a size."""
    word = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
    return word if word[:1].isalpha() else f"v{word}"


def innermost_line(trace: str) -> FileLineColLoc | None:
    """The last line of the trace that is the model's own."""
    for file, line in reversed(_FRAME.findall(trace)):
        if not _FRAMEWORK.search(file.replace("\\", "/")):
            return FileLineColLoc(StringAttr(file), IntAttr(int(line)), IntAttr(1))
    return None
