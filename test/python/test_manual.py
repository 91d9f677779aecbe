import re
import runpy

import manual
import pytest
from programs import ROOT

GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))


def test_the_readme_needs_no_peer(tmp_path):
    manual.run_examples(ROOT / "README.md", tmp_path)


@pytest.mark.parametrize("path", GENERATOR["PAGES"])
def test_generated_pages_are_current(path):
    written = (GENERATOR["FOLDER"] / path).read_text(encoding="utf-8")
    assert written == GENERATOR["page"](path), "run `python docs/generate.py`"


def anchors(page):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in manual.pages():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_lit_test_is_quoted_as_it_is():
    quote = re.search(r"```mlir\n(.*?)```", (ROOT / "docs" / "pipelines.md").read_text("utf-8"), re.DOTALL)[1]
    assert (ROOT / "examples" / "lit" / "join.mlir").read_text("utf-8").startswith(quote)


@pytest.mark.parametrize(
    "block",
    ["python\nassert 1 == 2", "console\n$ false", "console\n$ echo 1 2\n1 3", "console\n$ seq 2\n2\n1"],
)
def test_a_wrong_example_is_caught(tmp_path, block):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError, match=r"failed|does not print"):
        manual.run_examples(tmp_path / "page.md", tmp_path)
