"""Reads the text files that users name."""

from io import StringIO
from pathlib import Path

from .errors import CompileError


def read_text(path: Path, what: str, limit: int) -> str:
    """The UTF-8 text of a file of at most `limit` bytes. `what` names it in errors, as in "the program"."""
    data = bytearray()
    try:
        with path.open("rb") as stream:
            while len(data) <= limit and (chunk := stream.read(1 << 20)):
                data += chunk
        if len(data) > limit:
            raise CompileError(f"{path}: error: {what} is over the limit of {limit:,} bytes")
        return StringIO(data.decode("utf-8-sig"), newline=None).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CompileError(f"{path}:{line}: error: {what} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CompileError(f"{path}: error: cannot read {what}: {cause}") from None
