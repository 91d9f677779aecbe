"""A folder imports only from the folders before it."""

import ast
import tomllib
from importlib import import_module
from importlib.util import resolve_name

import pytest
from programs import ROOT

ORDER = ["hardware", "dialects", "interpreter", "transforms", "lowering", "interop", "api", "plugin"]


def imports(path):
    """The dotted name of each thing that a file imports, and the function that does so, if any."""
    package = ".".join(["xdsl_ascend", *path.relative_to(ROOT).parts[:-1]])
    pending = [(ast.parse(path.read_bytes()), None)]
    while pending:
        node, function = pending.pop()
        if isinstance(node, ast.Import):
            yield from ((alias.name, function) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", function) for alias in node.names)
        inner = node.name if isinstance(node, ast.FunctionDef) else function
        pending += [(child, inner) for child in ast.iter_child_nodes(node)]


def imports_within(folder):
    found = [(path, *entry) for path in (ROOT / folder).rglob("*.py") for entry in imports(path)]
    assert found
    return found


@pytest.mark.parametrize("folder", ORDER[:-1])
def test_folders_import_in_order(folder):
    later = tuple(f"xdsl_ascend.{name}." for name in ORDER[ORDER.index(folder) + 1 :])
    assert not [
        f"{path} imports {name}"
        for path, name, function in imports_within(folder)
        if f"{name}.".startswith(later)
        and not (function == "get_canonicalization_patterns" and name.startswith("xdsl_ascend.transforms."))
    ]


def test_the_device_cannot_see_the_reference_or_the_graph():
    hidden = (
        "xdsl_ascend.interpreter.reference",
        "xdsl_ascend.dialects.ascend",
        "xdsl_ascend.dialects.aclnn",
    )
    assert not [
        (path, name) for path, name, _ in imports_within("interpreter/device") if name.startswith(hidden)
    ]


def test_hardware_knows_no_ir():
    assert not [
        name for _, name, _ in imports_within("hardware") if name.startswith(("xdsl.ir", "xdsl.dialects"))
    ]


def test_entry_points_import_lazily():
    eager = [name for _, name, function in imports_within("plugin") if function is None]
    assert not [name for name in eager if name.startswith(("xdsl_ascend.", "numpy", "torch", "onnx"))]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for name in ORDER for path in (ROOT / name).rglob("*.py")}
    assert {".".join(["xdsl_ascend", *folder.parts]) for folder in folders} == set(listed)


@pytest.mark.parametrize(
    "path",
    [
        "api.compile",
        "api.aclnn.plan_cat",
        "dialects.ascend.AscendOp",
        "dialects.ascend.TensorType",
        "dialects.arithmetic.Function",
        "dialects.arithmetic.compute",
        "dialects.casts.cast",
        "dialects.interfaces.DecomposeInterface",
        "dialects.interfaces.ElementwiseInterface",
        "dialects.interfaces.PiecewiseInterface",
        "dialects.interfaces.StridedInterface",
    ],
)
def test_the_import_paths_of_released_manuals_still_work(path):
    module, _, name = path.rpartition(".")
    assert callable(getattr(import_module(f"xdsl_ascend.{module}"), name))
