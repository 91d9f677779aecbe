"""Small ONNX models for tests, written in ONNX's text format."""

from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def parse_model(graph, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>\n{graph}')


def write_model(folder, graph, opset=20):
    path = Path(folder) / "my model.onnx"
    onnx.save(parse_model(graph, opset), path)
    return path


def run_reference(path, *arrays):
    model = onnx.load(path)
    feeds = {info.name: array for info, array in zip(model.graph.input, arrays, strict=False)}
    return [np.asarray(output) for output in ReferenceEvaluator(model).run(None, feeds)]


def ramp(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape, dtype=int)) - 3).reshape(shape).astype(dtype)
