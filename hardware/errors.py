"""The errors that a user's mistake can raise."""

from collections.abc import Iterable
from difflib import get_close_matches

from xdsl.utils.exceptions import DiagnosticException


class AscendError(DiagnosticException):
    """The base of all errors. As an xDSL diagnostic, `xdsl-opt --verify-diagnostics` prints it."""


class CompileError(AscendError):
    """A program, a chip description or an option that cannot be compiled.

    The message starts with the file and line, where there is one.
    """


class InputError(AscendError):
    """Data that does not suit the program or its guards, or that the host cannot hold."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a mistyped `name`: the nearest known one, if any is near."""
    by_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_case, n=1, cutoff=0.5)
    return f"; did you mean '{by_case[nearest[0]]}'?" if nearest else ""
