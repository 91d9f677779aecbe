"""Puts the device's messages in the terms of the user's source: its calls, its variables and its lines."""

from __future__ import annotations

import re
from functools import lru_cache
from os import stat
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Operation

from ...dialects.locations import printable
from ...interpreter.device.faults import CALL

if TYPE_CHECKING:
    from .calls.forms import LocalBuffer, Site

_Op = TypeVar("_Op", bound=Operation)

_DECLARATIONS = [
    re.compile(r"\bInitBuf(?:fer|Pool)\s*\(\s*([^,()]+?)\s*,"),
    re.compile(r"\baclrtMalloc\s*\([^,&]*&\s*\(?\s*([\w.\[\]]+)"),
    re.compile(r"([\w.\[\]]+)\s*=[^=;]*(?:\bAlloc\b|\bLocalTensor\b)"),
    re.compile(r"(?:>|\),)\s+(\w+)\s*[({][^;]*?Position\b"),
    re.compile(r"\bLocalTensor\s*<[^;=]*>\s+(\w+)\s*[({]"),
]
"""The ways in which a statement names the buffer that it makes."""
_STATEMENT_LINES = 3

_PIPE = r"(s|v|m|mte[123]|fix)"
_CALLS = {
    "sync_all": "SyncAll",
    "wait_cross_flag": "CrossCoreWaitFlag",
    "set_cross_flag": "CrossCoreSetFlag",
    "set_flag": "SetFlag",
    "fixpipe": "Fixpipe",
    "mmad": "Mmad",
    "copy": "DataCopy",
    "copy_pad": "DataCopyPad",
    "fill": "Duplicate",
    "cast": "Cast",
    "compare": "Compare",
    "select": "Select",
}


def at_site(op: _Op, site: Site, call: str | None = None) -> _Op:
    """`op`, given the line that it stands for, and the name of the call there."""
    op.location = FileLineColLoc(StringAttr(site.file), IntAttr(site.line), IntAttr(0))
    if call:
        op.attributes[CALL] = StringAttr(call)
    return op


def variable_at(site: Site) -> str:
    """The variable that the statement at this line gives memory to. If it has several, all that it could be."""
    lines = [line.partition("//")[0].strip() for line in _lines(site.file)[: site.line + _STATEMENT_LINES]]
    start, end = site.line - 1, site.line
    while 0 < start < len(lines) and lines[start - 1].endswith(("=", "(", ",")):
        start -= 1
    while end < len(lines) and ";" not in lines[end - 1]:
        end += 1
    for pattern in _DECLARATIONS:
        if names := pattern.findall(" ".join(lines[start:end])):
            return printable(" or ".join(names))
    return f"the buffer of line {site.line}"


def buffer_name(buffer: LocalBuffer) -> str:
    if buffer.declared is None:
        return buffer.memory.name
    return variable_at(buffer.declared) + (f"[{buffer.copy}]" if buffer.copy >= 0 else "")


def reword(message: str) -> str:
    """Spells the ops that a message names as calls, and quotes the line of each error and note."""
    message = re.sub(
        rf"tiling\.(set|wait)_flag {_PIPE} -> {_PIPE} id (\d+)",
        lambda found: f"{found[1].title()}Flag<HardEvent::{found[2].upper()}_{found[3].upper()}>({found[4]})",
        message,
    )
    message = re.sub(
        rf"tiling\.(set|wait)_cross_flag {_PIPE} mode (\d)",
        lambda found: f"CrossCore{found[1].title()}Flag<{found[3]}, PIPE_{found[2].upper()}>",
        message,
    )
    message = re.sub(
        rf"\b{_PIPE} -> {_PIPE} id", lambda found: f"{found[1].upper()}_{found[2].upper()} id", message
    )
    message = re.sub(
        r"tiling\.barrier (\w+)", lambda found: f"PipeBarrier<PIPE_{found[1].upper()}>()", message
    )
    message = re.sub(r"(?: or|;) use tiling\.aicpu", "", message)
    message = re.sub(r"\btiling\.(\w+)", lambda found: _CALLS.get(found[1], found[0]), message)
    return re.sub(r"^(.+?):(\d+): (?:error|note): .*$", _with_quotation, message, flags=re.MULTILINE)


def _with_quotation(found: re.Match[str]) -> str:
    number = int(found[2])
    quoted = _lines(found[1])[number - 1 : number]
    return "\n".join([found[0], *(f"    {printable(line.strip()[:200])}" for line in quoted)])


def _lines(file: str) -> list[str]:
    try:
        return _read_lines(file, stat(file).st_mtime_ns)
    except (OSError, ValueError):
        return []


@lru_cache(maxsize=16)
def _read_lines(file: str, modified: int) -> list[str]:
    return Path(file).read_text(encoding="utf-8", errors="replace").expandtabs(4).split("\n")
