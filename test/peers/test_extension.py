"""Installs the example extension as a package of its own, and follows its tutorial."""

import re
import shutil
import subprocess
import sys

import manual
import pytest
from programs import ENVIRONMENT, ROOT

EXAMPLE = ROOT / "examples" / "extension"
TUTORIAL = (ROOT / "docs" / "extending.md").read_text()

ON_EDGE_VALUES = """
import numpy as np
from xdsl_ascend import api
from xdsl_ascend.dialects.comparison import differing
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Element

for soc, element in (("Ascend910B2", Element.BF16), ("Ascend310P3", Element.F16), ("Ascend950PR_9589", Element.F32)):
    wide, half = (f"!ascend.tensor<[n, {width}], {element}>" for width in (26, 13))
    text = f'''func.func @f(%x: {wide}) -> {half} {{
      %a = act.leaky_relu %x slope 0.1 : {wide}
      %y = act.glu %a : {wide} -> {half}
      func.return %y : {half}
    }}'''
    x = np.random.default_rng(0).choice(edge_values(element), (999, 26))
    result = api.compile(text, soc=soc).run(x)
    assert not differing(result.outputs[0], api.evaluate(text, x)[0]).any(), soc
    assert (result.report.launches, result.report.aicpu_tasks) == (1, 0), result.report
    assert result.report.time_us < api.compile(text, soc=soc, optimize=False).run(x).report.time_us
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder of its own, so that no other test sees the extension."""
    work = tmp_path_factory.mktemp("extension")
    source = shutil.copytree(EXAMPLE, work / "source")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--target",
        work / "site",
        source,
    ]
    subprocess.run(install, check=True)
    return work / "site"


@pytest.fixture
def _installed(site, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", str(site))


@pytest.mark.usefixtures("_installed")
def test_the_commands_of_the_tutorial(tmp_path):
    (page := tmp_path / "extending.md").write_text(TUTORIAL.replace("```shellsession", "```console"))
    manual.run_examples(page, tmp_path)


@pytest.mark.usefixtures("_installed")
def test_the_ops_fuse_and_agree_with_their_meaning():
    done = subprocess.run(
        [sys.executable, "-c", ON_EDGE_VALUES], env=ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_tutorial_quotes_the_example():
    files = (path for suffix in ("py", "toml", "mlir") for path in EXAMPLE.rglob(f"*.{suffix}"))
    sources = [" ".join(path.read_text().split()) for path in files]
    quotes = re.findall(r"^```(?:py|toml|mlir)\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL)
    assert quotes
    assert [each for each in quotes if not any(" ".join(each.split()) in source for source in sources)] == []
