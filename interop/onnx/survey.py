"""Learns the shape of every value of a model that holds ops with no translation."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator
from xdsl.utils.exceptions import VerifyException

from ...dialects.elements import Array, Element
from ...dialects.sizes import names, substitute
from ...dialects.tensor import TensorType
from ...hardware.errors import InputError
from ..graph_builder import GraphBuilder
from .folding import fold
from .inference import Dimensions, declared_types, inferred_types
from .model import Model, first_line
from .nodes import OnnxNode, OnnxValue, Scope, code_of, initializers
from .translation import translate


@dataclass(frozen=True)
class Survey:
    """A model for one choice of sizes."""

    model: Model
    nodes: Sequence[OnnxNode]
    """In order, without those that depend only on constants and on shapes."""
    values: Mapping[str, OnnxValue]
    """The values whose shapes are known. None is symbolic."""


class Surveyor:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._dimensions = Dimensions(model)
        self._inputs: dict[str, OnnxValue] = {}
        self.inputs: dict[str, TensorType] = {}
        """The inputs whose ranks are declared, and whose types the dialect has."""
        for info in model.inputs:
            with suppress(VerifyException):
                value = self._inputs[info.name] = self._dimensions.input(info.name, info.type)
                self.inputs[info.name] = TensorType(value.shape, value.element)

    def infer(self, sizes: Mapping[str, int]) -> Survey:
        """Infers shapes from the inputs' sizes. Those that depend on data, or on a custom op, stay unknown."""
        bound: dict[str, OnnxValue] = {}
        for name, value in (declared_types(self._model, self._dimensions) | self._inputs).items():
            if all(names(extent) <= sizes.keys() for extent in value.shape):
                bound[name] = replace(value, shape=tuple(substitute(n, sizes) for n in value.shape))
        return self._walk({name: bound[name] for name in self._inputs.keys() & bound}, fallback=bound)

    def observe(self, inputs: Mapping[str, Array]) -> Survey:
        """Takes the shapes from one run of `onnx.reference`."""
        seen = {
            name: OnnxValue(array.shape, code_of(element), array)
            for name, array in run_reference(self._model, inputs).items()
            if (element := Element.from_dtype(array.dtype))
        }
        return self._walk(seen, fallback={})

    def _walk(self, given: Mapping[str, OnnxValue], fallback: Mapping[str, OnnxValue]) -> Survey:
        model = self._model
        values = initializers(model)
        constants = set(values)
        values |= {
            info.name: replace(given[info.name], data=None) for info in model.inputs if info.name in given
        }
        nodes: list[OnnxNode] = []
        for proto in model.graph.node:
            node = OnnxNode(proto, model.opset, values)
            if is_constant := node.is_deterministic and constants.issuperset(node.data_inputs):
                constants.update(node.outputs)
            else:
                nodes.append(node)
            found = given if given.keys() >= set(node.outputs) else self._derive(node, values)
            for name in filter(None, node.outputs):
                if value := found.get(name) or given.get(name) or fallback.get(name):
                    values[name] = value if is_constant else replace(value, data=None)
        return Survey(model, nodes, values)

    def _derive(self, node: OnnxNode, values: Mapping[str, OnnxValue]) -> Mapping[str, OnnxValue]:
        """The node's output types. Our own rules come first, since they fold more constants than ONNX's."""
        if node.is_typed:
            with suppress(VerifyException):
                scope = Scope(GraphBuilder(node.name), values, max_embedded=1)
                return dict(zip(node.outputs, fold(node, values) or translate(node, scope), strict=True))
        return inferred_types(self._model, self._dimensions, node, values)


def run_reference(model: Model, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Every tensor of one run. Random ops get a seed, since shapes may depend on what they draw."""
    for index, node in enumerate(model.graph.node):
        if node.op_type.startswith("Random") and all(each.name != "seed" for each in node.attribute):
            node.attribute.append(helper.make_attribute("seed", float(index)))
    try:
        with warnings.catch_warnings(action="ignore"):
            evaluator: Any = ReferenceEvaluator(model.proto)
            results: dict[str, Any] = evaluator.run(None, dict(inputs), intermediate=True)
    except Exception as error:  # each op's implementation has errors of its own
        cause = model.error(f"onnx.reference cannot run the model on these inputs: {first_line(error)}")
        raise InputError(str(cause)) from None
    return {
        name: np.asarray(results[name])
        for name, value in results.items()
        if isinstance(value, np.ndarray | np.generic)
    }
