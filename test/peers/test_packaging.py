"""Installs the package in the ways that users do, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from zipfile import ZipFile

import pytest
from programs import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
CLEAN = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "GIT_"))}


def run(*command, cwd, **variables):
    environment = CLEAN | {"XDSL_ASCEND_CACHE": str(cwd / "cache")} | variables
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A folder with a git repository of today's files, an sdist, a wheel and an empty environment."""
    work = tmp_path_factory.mktemp("packaging")
    skipped = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "Output")
    source = shutil.copytree(ROOT, work / "source", ignore=skipped)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "All", cwd=source)
    for name in ("builder", "venv"):
        run(sys.executable, "-m", "venv", name, cwd=work)
    run(work / "builder/bin/pip", "install", "build", cwd=work)
    run(work / "builder/bin/python", "-m", "build", "--outdir", "dist", source, cwd=work)
    shutil.copy(ROOT / "examples" / "rope.mlir", work)
    return work


def test_the_wheel_has_every_file_and_nothing_else(work):
    folders = PROJECT["tool"]["setuptools"]["package-dir"].values()
    files = run("git", "ls-files", *folders, cwd=work / "source").splitlines()
    with ZipFile(next(work.glob("dist/*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert shipped == {f"xdsl_ascend/{file}" for file in files}
    assert {f"xdsl_ascend/{folder}/py.typed" for folder in folders} <= shipped


@pytest.mark.parametrize("way", ["whl", "tar.gz", "git"])
def test_an_installed_copy_runs_an_example(work, way):
    tools = work / "venv" / "bin"
    run(tools / "pip", "uninstall", "--yes", "xdsl-ascend", cwd=work)
    package = f"git+{(work / 'source').as_uri()}" if way == "git" else next(work.glob(f"dist/*.{way}"))
    run(tools / "pip", "install", "--no-compile", package, cwd=work)
    where = run(tools / "python", "-c", "from xdsl_ascend import api; print(api.__file__)", cwd=work)
    assert where.startswith(str(work / "venv"))
    assert (
        run(tools / "xdsl-ascend", "--version", cwd=work) == f"xdsl-ascend {PROJECT['project']['version']}\n"
    )
    assert "scan" in run(tools / "xdsl-ascend", "--help", cwd=work)
    assert "bit for bit" in run(tools / "xdsl-ascend", "run", "rope.mlir", "--report", "rope.html", cwd=work)
    assert "device.h" in run(
        tools / "xdsl-ascend", "emit", ROOT / "examples" / "rope.mlir", "-o", "c", cwd=work
    )
    assert "is 65535" in run(tools / "xdsl-ascend", "ascendc", ROOT / "examples" / "scale.asc", cwd=work)
    layer = ROOT / "examples" / "decoder_layer.mlir"
    assert "modelled time" in run(tools / "xdsl-ascend", "profile", layer, "--report", "p.html", cwd=work)
    if way == "whl":
        # torch is borrowed from this environment. PYTHONPATH does not load its editable install of our package.
        (work / "config.json").write_text('{"model_type": "llama", "num_hidden_layers": 1}')
        borrowed = sysconfig.get_path("purelib")
        assert "prefill" in run(
            tools / "xdsl-ascend", "profile", "config.json", cwd=work, PYTHONPATH=borrowed
        )
    assert "launches: 1" in run(tools / "xdsl-opt", "rope.mlir", "-t", "ascend-run", cwd=work)
