"""Imports a whole `torch.nn.Module` through `torch.export`."""

import warnings
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, cast

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.locations import printable
from ...hardware.errors import CompileError
from ..unsupported import Unsupported
from .nodes import Translator
from .sizes import SizeNames, declared_dims
from .tensors import to_array

_COMPOSITES = """
    _pad_circular absolute atleast_1d atleast_2d atleast_3d broadcast_tensors channel_shuffle clip
    column_stack concat concatenate divide dropout dstack fliplr flipud hstack meshgrid multiply
    native_channel_shuffle negative pad pixel_shuffle pixel_unshuffle relu6 repeat_interleave rot90
    row_stack square subtract tile true_divide type_as vstack
"""
"""The ops that are replaced by torch's own definitions in terms of others, besides all the views."""


def import_module(module: torch.nn.Module, args: Any, dynamic_shapes: Any) -> ModuleOp:
    source = type(module).__name__
    args = tuple(cast(Sequence[Any], args)) if isinstance(args, tuple | list) else (args,)
    program = _export(module, args, dynamic_shapes)
    sizes = SizeNames()
    translator = Translator(source, sizes.size_of)
    graph = translator.graph
    declared = chain(declared_dims(module, args, dynamic_shapes), repeat(dict[int, Any]()))
    inputs = {spec.arg.name: spec for spec in program.graph_signature.input_specs}
    state: dict[Any, Any] = {**program.state_dict, **program.constants}
    *nodes, output = cast(Sequence[Node], program.graph.nodes)
    for node in nodes:
        example = node.meta.get("val")
        if node.op == "call_function" and not _is_bookkeeping(node):
            translator.translate(node, example)
        elif node.op == "placeholder":
            spec = inputs[node.name]
            with graph.node("input", spec.target or node.name):
                if not isinstance(example, torch.Tensor):
                    translator.values[node] = example
                elif spec.kind is InputKind.USER_INPUT:
                    sizes.learn(node.name, example, next(declared))
                    translator.values[node] = translator.argument(node.name, example)
                elif node.users:
                    translator.values[node] = graph.name(_constant(translator, state[spec.target]), node.name)
    sizes.keep_guards(program, graph)
    results: list[SSAValue] = []
    for spec, node in zip(
        program.graph_signature.output_specs, cast(Sequence[Any], output.args[0]), strict=True
    ):
        if spec.kind is not OutputKind.USER_OUTPUT:
            graph.unsupported.note("update in place", str(spec.target), "tensors are immutable here")
        elif not isinstance(node, Node) or not isinstance(node.meta.get("val"), torch.Tensor):
            graph.unsupported.note("output", str(node), "it is not a tensor")
        elif node in translator.values:
            results.append(translator.values[node])
    graph.unsupported.check('torch.compile(model, backend="xdsl_ascend") leaves such nodes to torch')
    return graph.finish(results, source)


def _export(module: torch.nn.Module, args: tuple[Any, ...], dynamic_shapes: Any) -> ExportedProgram:
    try:
        program = torch.export.export(module, args, dynamic_shapes=dynamic_shapes)
        # With examples, decomposing would trace the Python of torch's guards, whose `min` adds needless guards.
        cast(Any, program).example_inputs = None
        known = cast(dict[Any, Any], torch.export.default_decompositions())
        composites = _COMPOSITES.split()
        table = {op: known[op] for op in known.keys() if str(op).split(".")[1] in composites}  # noqa: SIM118
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # torch warns about its own use of pytrees
            return cast(Any, program).run_decompositions(table)
    except Exception as error:
        # The model's own code runs here, so any exception may arrive.
        cause = "\n".join(map(printable, str(error).strip().splitlines()[:12]))
        raise CompileError(f"{type(module).__name__}: error: torch.export failed: {cause}") from error


def _is_bookkeeping(node: Node) -> bool:
    """Whether the node only checks something, or computes a size or a condition that no tensor op reads."""
    if str(node.target).startswith(
        ("aten._assert_scalar", "aten._assert_tensor_metadata", "aten.sym_constrain")
    ):
        return True
    is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool | bool)
    return is_number and all(map(_is_bookkeeping, node.users)) and all(u.op != "output" for u in node.users)


def _constant(translator: Translator, tensor: torch.Tensor) -> SSAValue:
    translator.type_of(tensor)
    if tensor.is_meta:
        raise Unsupported("it is on the meta device, so it has no values")
    return translator.graph.constant(to_array(tensor))
