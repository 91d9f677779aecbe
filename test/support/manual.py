"""Runs the examples on a page of the manual, in a scratch folder that looks like the repository's root.

The `python` blocks of a page run as one script. Then each `$ ` line of its `console` blocks runs in a shell.
The lines shown under a command must appear in its output in that order, where `...` stands for any text and
spacing is free. A command may fail only if its output is shown.
"""

import re
import shutil
import subprocess
import sys

from programs import ENVIRONMENT, ROOT

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_SET_UP = re.compile(r"(\S*/)?(make|pip|git|source|python3? -m (pip|venv))\b|\. ")


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def pages_with_examples():
    """The generated pages quote docstrings, whose examples are fragments."""
    written = (page for page in pages() if page.parent in (ROOT, ROOT / "docs"))
    return [page for page in written if _script(page).strip() or _commands(page)]


def run_examples(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("docs", "hardware", "test"):
        (folder / name).symlink_to(ROOT / name)
    if (script := _script(page)).strip():
        (folder / "page.py").write_text(script, encoding="utf-8")
        done = _run([sys.executable, "page.py"], folder)
        assert done.returncode == 0, f"the Python in {page.name} failed:\n{done.stdout}"
    for command, shown in _commands(page):
        done = _run(["bash", "-c", command], folder)
        assert done.returncode == 0 or shown.strip(), f"`{command}` failed:\n{done.stdout}"
        missing = first_missing_line(shown, done.stdout)
        assert missing is None, f"`{command}` does not print\n{missing}\nbut\n{done.stdout}"
        assert "Traceback" not in done.stdout, done.stdout


def first_missing_line(shown, output):
    remaining = iter(" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in shown.splitlines()):
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
        if line not in ("", "...") and not any(re.fullmatch(pattern, candidate) for candidate in remaining):
            return line
    return None


def _text(page):
    return page.read_text(encoding="utf-8")


def _script(page):
    """The page's Python, on the lines that it has in the page so that a traceback finds it."""
    text, script = _text(page), ""
    for block in _BLOCK.finditer(text):
        if block[1] == "python":
            script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + block[2]
    return script


def _commands(page):
    consoles = (body for language, body in _BLOCK.findall(_text(page)) if language == "console")
    return [pair for body in consoles for pair in _COMMAND.findall(body) if not _SET_UP.match(pair[0])]


def _run(command, folder):
    return subprocess.run(
        command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
