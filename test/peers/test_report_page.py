"""Lays out the HTML report in Chromium."""

import html
import json
import re
import subprocess

from programs import KERNEL, ROOT, command

MEASURE = """
const frame = document.querySelector("iframe"), page = frame.contentDocument;
const boxes = [...page.querySelectorAll("rect")].map(rect => {
  const box = rect.getBoundingClientRect(), chart = rect.closest("svg").getBoundingClientRect();
  return {
    style: rect.parentNode.classList[0], fill: frame.contentWindow.getComputedStyle(rect).fill,
    title: rect.parentNode.textContent,
    visible: box.width > 0 && box.height > 0 && box.left >= chart.left && box.right <= chart.right
      && box.top >= chart.top - 1 && box.bottom <= chart.bottom,
  };
});
document.body.textContent = JSON.stringify({
  boxes, title: page.title, text: page.body.innerText,
  tags: [...page.querySelectorAll("*")].map(element => element.localName),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
});
"""


def shown(folder, program):
    """What the browser makes of a program's report. The report allows no script, so one around it measures."""
    assert command("run", program, "--report", folder / "report.html")[0] == 0
    report = html.escape((folder / "report.html").read_text(encoding="utf-8"))
    (folder / "around.html").write_text(
        f'<meta charset="utf-8"><iframe width="1100" height="900" srcdoc="{report}"></iframe>'
        f"<script>onload = () => {{{MEASURE}}}</script>",
        encoding="utf-8",
    )
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    words = ["chromium", *options, f"--user-data-dir={folder / 'profile'}", (folder / "around.html").as_uri()]
    dom = subprocess.run(words, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_the_report_of_one_kernel(tmp_path):
    page = shown(tmp_path, ROOT / "examples" / "rope.mlir")
    assert page["title"] == "llama2_rope_prefill on Ascend910B2"
    for words in (
        "Kernels",
        "Roofline",
        "least possible",
        "Tiling plan",
        "Pipes",
        "Unified Buffer",
        "Remarks",
    ):
        assert words in page["text"]
    assert page["overflow"] == 0
    assert all(box["visible"] and "rope.mlir:" in box["title"] for box in page["boxes"])
    fills = {box["style"]: box["fill"] for box in page["boxes"]}
    assert len({fills[style] for style in ("mte2", "v", "mte3", "buffer")}) == 4
    assert len({box["fill"] for box in page["boxes"] if box["style"] == "buffer"}) > 1


def test_names_from_the_program_stay_text(tmp_path):
    name = "</title></pre><script>1</script><img src=x>&amp;${soc}" + "long" * 50
    text = KERNEL.replace("@double", '@"double"').replace("double", name).replace("64 elements a tile", name)
    (program := tmp_path / "<em>.mlir").write_text(text)
    page = shown(tmp_path, program)
    assert page["title"] == f"{name} on Ascend910B2"
    assert page["text"].count(name) == 3
    assert {"script", "img", "em"}.isdisjoint(page["tags"])
    assert all("<em>.mlir:" in box["title"] for box in page["boxes"])
    assert page["overflow"] == 0
