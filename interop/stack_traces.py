"""Finds the user's line in the stack traces that torch records with its nodes."""

import re

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr

_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9})')
_TORCH_ITSELF = re.compile(r"-packages[/\\]torch[/\\]")


def innermost_line(trace: str) -> FileLineColLoc | None:
    """The last line of the trace that is not torch's own."""
    for file, line in reversed(_FRAME.findall(trace)):
        if not _TORCH_ITSELF.search(file):
            return FileLineColLoc(StringAttr(file), IntAttr(int(line)), IntAttr(1))
    return None
