"""Imports a whole `torch.nn.Module` through `torch.export`."""

import importlib
import logging
import sys
import warnings
import zipfile
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any, cast

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, Node
from torch.utils import _pytree as pytree
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.locations import printable
from ...hardware.errors import CompileError
from .decomposition import decompose_nodes
from .nodes import Translator
from .sizes import SizeNames, declared_dims
from .tensors import to_array
from .translations import decompositions

_CACHES = "transformers.cache_utils"


def import_module(
    module: torch.nn.Module, args: Any, dynamic_shapes: Any, kwargs: Mapping[str, Any]
) -> ModuleOp:
    source = type(module).__name__
    args = tuple(cast(Sequence[Any], args)) if isinstance(args, tuple | list) else (args,)
    program, aten_graph = _export(module, args, kwargs, dynamic_shapes)
    return _import_program(program, aten_graph, source, declared_dims(module, args, kwargs, dynamic_shapes))


def import_archive(path: Path) -> ModuleOp:
    """The program that `torch.export.save` wrote."""
    name = printable(str(path))
    if not zipfile.is_zipfile(path):
        cause = "this is not an archive of torch.export.save" if path.is_file() else "there is no such file"
        raise CompileError(f"{name}: error: {cause}")
    try:
        with _silenced("torch.export"):
            program, aten_graph = _decomposed(torch.export.load(path))
    except Exception as error:
        cause = printable(" ".join(str(error).split())[:400])
        raise CompileError(f"{name}: error: torch.export cannot read this archive: {cause}") from error
    return _import_program(program, aten_graph, printable(path.stem), [])


@contextmanager
def _silenced(name: str) -> Generator[None]:
    """For a logger of torch that prints the traceback of an error that we report."""
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _import_program(
    program: ExportedProgram, aten_graph: Graph, source: str, dims: Sequence[dict[int, Any]]
) -> ModuleOp:
    sizes = SizeNames()
    translator = Translator(source, sizes.size_of)
    graph = translator.graph
    declared = chain(dims, repeat(dict[int, Any]()))
    inputs = {spec.arg.name: spec for spec in program.graph_signature.input_specs}
    user_inputs = {name for name, spec in inputs.items() if spec.kind is InputKind.USER_INPUT}
    state: dict[Any, Any] = {**program.state_dict, **program.constants}
    *nodes, output = cast(Sequence[Node], aten_graph.nodes)
    # The user's inputs go first, so that any weights without values follow them as arguments.
    for node in sorted(nodes, key=lambda node: node.name not in user_inputs):
        example = node.meta.get("val")
        if _only_restrides(node) and node.all_input_nodes[0] in translator.values:
            translator.values[node] = translator.values[node.all_input_nodes[0]]
        elif node.op == "call_function" and not _is_bookkeeping(node):
            translator.translate(node, example)
        elif node.op == "placeholder":
            spec = inputs[node.name]
            with graph.node("input", spec.target or node.name):
                if not isinstance(example, torch.Tensor):
                    translator.values[node] = example
                elif node.name in user_inputs:
                    sizes.learn(node.name, example, next(declared))
                    translator.values[node] = translator.argument(node.name, example)
                elif node.users:
                    weight = _weight(translator, str(spec.target), state[spec.target])
                    translator.values[node] = graph.name(weight, node.name)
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


def _export(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: Mapping[str, Any], dynamic_shapes: Any
) -> tuple[ExportedProgram, Graph]:
    """The program, and its graph with what has no translation decomposed."""
    if _CACHES in sys.modules:
        _make_caches_exportable()
    try:
        with _silenced("torch._subclasses.fake_tensor"):
            program = torch.export.export(module, args, dict(kwargs), dynamic_shapes=dynamic_shapes)
        return _decomposed(program)
    except Exception as error:
        # The model's own code runs here, so any exception may arrive.
        cause = "\n".join(map(printable, str(error).strip().splitlines()[:12]))
        raise CompileError(f"{type(module).__name__}: error: torch.export failed: {cause}") from error


def _decomposed(program: ExportedProgram) -> tuple[ExportedProgram, Graph]:
    if (graph := decompose_nodes(program.graph_module)) is not None:
        return program, graph
    # With examples, decomposing would trace the Python of torch's guards, whose `min` adds needless guards.
    cast(Any, program).example_inputs = None
    _flatten_signature(program)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # torch warns about its own use of pytrees
        program = cast(Any, program).run_decompositions(dict(decompositions()))
    return program, program.graph


def _flatten_signature(program: ExportedProgram) -> None:
    """Keeps decomposing from tracing the constructors of the classes that hold tensors, such as a cache's."""
    if (signature := program.module_call_graph[0].signature) is not None:
        signature.in_spec = pytree.tree_structure(((0,) * signature.in_spec.num_leaves, {}))
        signature.out_spec = pytree.tree_structure((0,) * signature.out_spec.num_leaves)
        inputs = program.graph_signature.input_specs
        signature.forward_arg_names = [spec.arg.name for spec in inputs if spec.kind is InputKind.USER_INPUT]


@cache
def _make_caches_exportable() -> None:
    """Tells torch how to flatten the caches of `transformers`. A `DynamicCache` is its keys and then its values."""
    names = "self_attention_cache", "cross_attention_cache"

    def named_halves(both: Any) -> tuple[list[tuple[Any, Any]], None]:
        return [(pytree.GetAttrKey(name), getattr(both, name)) for name in names], None

    # With another version, or a registration of the user's own, export says what it cannot flatten.
    with suppress(ImportError, AttributeError, ValueError):
        exporting = importlib.import_module("transformers.integrations.executorch")
        exporting.register_dynamic_cache_export_support()
        pair = sys.modules[_CACHES].EncoderDecoderCache
        pytree.register_pytree_node(
            pair,
            lambda both: ([getattr(both, name) for name in names], None),
            lambda halves, _: pair(*halves),
            flatten_with_keys_fn=named_halves,
        )


def _is_bookkeeping(node: Node) -> bool:
    """Whether the node only checks something, or computes a size or a condition that no tensor op reads."""
    if str(node.target).startswith(("aten._assert_", "aten.sym_constrain")):
        return True
    is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool | bool)
    return is_number and all(map(_is_bookkeeping, node.users)) and all(u.op != "output" for u in node.users)


def _only_restrides(node: Node) -> bool:
    """Whether it is an `as_strided` that changes only the strides of axes of one element, as global pooling does."""
    if str(node.target) != "aten.as_strided.default" or len(node.args) != 3 or node.kwargs:
        return False
    before, after = node.all_input_nodes[0].meta["val"], node.meta["val"]

    def layout(tensor: torch.Tensor) -> list[tuple[str, str]]:
        """As text, since comparing symbolic sizes would add guards."""
        axes = zip(map(str, tensor.shape), map(str, tensor.stride()), strict=True)
        return [(extent, "" if extent == "1" else stride) for extent, stride in axes]

    return layout(before) == layout(after)


def _weight(translator: Translator, name: str, tensor: torch.Tensor) -> SSAValue:
    kind = translator.type_of(tensor)
    if tensor.is_meta:
        return translator.graph.weight(name, kind.shape, kind.element)
    return translator.graph.constant(to_array(tensor))
