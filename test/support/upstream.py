"""Runs the passes to and from upstream MLIR on text, and what they write on MLIR 19's own tools."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from xdsl_ascend.api.source import new_context, parse, print_module, verify
from xdsl_ascend.dialects.elements import Array, Element
from xdsl_ascend.interop.linalg.from_linalg import LinalgToAscendPass
from xdsl_ascend.interop.linalg.to_linalg import AscendToLinalgPass
from xdsl_ascend.interop.linalg.types import builtin_type

_SPLIT_CONCATS = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %all { transform.apply_patterns.tensor.decompose_concat } : !transform.any_op
    transform.yield
  }
}
"""
_TO_LLVM = (
    "--convert-linalg-to-loops --expand-strided-metadata --lower-affine --convert-scf-to-cf "
    "--convert-complex-to-standard --convert-math-to-llvm --convert-math-to-libm --convert-complex-to-llvm "
    "--finalize-memref-to-llvm --convert-func-to-llvm --convert-arith-to-llvm --convert-cf-to-llvm "
    "--reconcile-unrealized-casts"
)


def to_linalg(text: str) -> str:
    return _apply(AscendToLinalgPass(), text)


def from_linalg(text: str) -> str:
    return _apply(LinalgToAscendPass(), text)


def mlir_opt(text: str, *flags: str) -> str:
    return _tool(["mlir-opt-19", *flags], text.encode()).decode()


def execute(text: str, inputs: Sequence[Array], like: Sequence[Array], folder: Path) -> list[Array]:
    """Compiles the one function of `text` for this processor and runs it. `like` gives the results' types."""
    (folder / "concats.mlir").write_text(_SPLIT_CONCATS)
    program = mlir_opt(
        _with_main(text, inputs, like),
        f"--transform-preload-library=transform-library-paths={folder / 'concats.mlir'}",
        "--transform-interpreter",
        "--empty-tensor-to-alloc-tensor",
        "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    )
    # A strided memref.copy calls a runtime library that Debian does not ship.
    program = re.sub(
        r"memref\.copy (\S+), (\S+) : (.*) to (.*)", r"linalg.copy ins(\1 : \3) outs(\2 : \4)", program
    )
    (folder / "program.mlir").write_text(mlir_opt(program, *_TO_LLVM.split()))
    (folder / "inputs").write_bytes(b"".join(array.tobytes() for array in inputs))
    command = ["mlir-cpu-runner-19", str(folder / "program.mlir"), "-e=harness", "--entry-point-result=void"]
    with (folder / "inputs").open("rb") as stream:
        data = subprocess.run(command, stdin=stream, stdout=subprocess.PIPE, check=True).stdout
    parts = np.split(np.frombuffer(data, np.uint8), np.cumsum([array.nbytes for array in like])[:-1])
    parts = [part & 1 if array.dtype == bool else part for part, array in zip(parts, like, strict=True)]
    return [part.view(array.dtype).reshape(array.shape) for part, array in zip(parts, like, strict=True)]


def _apply(conversion, text: str) -> str:
    module = parse(text)
    verify(module)
    conversion.apply(new_context(), module)
    verify(module)
    return print_module(module)


def _tool(command: list[str], data: bytes) -> bytes:
    done = subprocess.run(command, input=data, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def _with_main(text: str, inputs: Sequence[Array], outputs: Sequence[Array]) -> str:
    """Adds a function that reads the arguments from standard input, and writes the results out."""
    (function,) = parse(text).ops
    taken, given = function.function_type.inputs.data, function.function_type.outputs.data

    def types(array: Array) -> tuple[str, str]:
        tensor = str(builtin_type(array.shape, Element.of(array)))
        return tensor, tensor.replace("tensor", "memref")

    def transfer(call: str, file: int, name: str, array: Array) -> str:
        return f"""
          {name}_at = memref.extract_aligned_pointer_as_index {name} : {types(array)[1]} -> index
          {name}_file = arith.constant {file} : i32
          {name}_size = arith.constant {array.nbytes} : index
          func.call @{call}({name}_file, {name}_at, {name}_size) : (i32, index, index) -> ()"""

    lines = [f"func.func private @{call}(i32, index, index)" for call in ("read", "write")]
    lines.append("func.func @harness() {")
    for at, array in enumerate(inputs):
        tensor, memref = types(array)
        lines += [
            f"%in{at} = memref.alloc() : {memref}",
            transfer("read", 0, f"%in{at}", array),
            f"%whole{at} = bufferization.to_tensor %in{at} restrict : {memref}",
            f"%x{at} = tensor.cast %whole{at} : {tensor} to {taken[at]}",
        ]
    operands = ", ".join(f"%x{at}" for at in range(len(inputs)))
    lines.append(
        f"%y:{len(outputs)} = func.call @{function.sym_name.data}({operands}) : {function.function_type}"
    )
    for at, array in enumerate(outputs):
        tensor, memref = types(array)
        lines += [
            f"%result{at} = tensor.cast %y#{at} : {given[at]} to {tensor}",
            f"%out{at} = memref.alloc() : {memref}",
            f"bufferization.materialize_in_destination %result{at} in writable %out{at} : ({tensor}, {memref}) -> ()",
            transfer("write", 1, f"%out{at}", array),
        ]
    return text.rstrip().removesuffix("}") + "\n".join([*lines, "return", "}", "}"])
