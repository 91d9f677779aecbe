"""The `xdsl-ascend` command."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from inspect import getdoc
from io import TextIOWrapper
from shutil import get_terminal_size
from textwrap import fill
from types import ModuleType
from typing import TextIO

from ..dialects.locations import printable
from ..hardware.errors import AscendError, suggest
from ..interpreter.device.faults import DeviceFault, OverBudget
from .host_memory import within_host_limits

COMMANDS = ("run", "profile", "estimate", "check", "cat", "scan", "emit", "ascendc", "socs")

_FAULT, _BAD_INPUT = 1, 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line and returns its exit status."""
    _escape_what_the_terminal_lacks(sys.stdout)
    try:
        try:
            return _dispatch(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except AscendError as error:
        is_fault = isinstance(error, DeviceFault) and not isinstance(error, OverBudget)
        return _fail(str(error), _FAULT if is_fault else _BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except OSError as error:
        # Python flushes again as it exits, which would print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(f"error: {error}", _BAD_INPUT)


@within_host_limits
def _dispatch(argv: Sequence[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        return _without_command(argv)
    parser = command_parser(argv[0])
    if parser.get_default("passed_on") is not None and "--" in argv:
        parser.set_defaults(passed_on=argv[argv.index("--") + 1 :])
        argv = argv[: argv.index("--")]
    return _load(argv[0]).main(_parse(parser, argv[1:]))


def command_parser(name: str) -> ArgumentParser:
    """The command's docstring is its description, and keeps its paragraphs."""
    command, width = _load(name), max(get_terminal_size().columns - 2, 20)
    description = "\n\n".join(fill(text, width) for text in (getdoc(command) or "").split("\n\n"))
    parser = ArgumentParser(
        f"xdsl-ascend {name}",
        description=description,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    return parser


def _without_command(argv: Sequence[str]) -> int:
    parser = ArgumentParser(
        "xdsl-ascend",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description="Compile for Huawei Ascend NPUs, and run on a simulated chip.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('xdsl-ascend')}")
    if not argv or {"-h", "--help"} & set(argv):
        summaries = ((name, (getdoc(_load(name)) or "").partition("\n")[0]) for name in COMMANDS)
        parser.epilog = "commands:" + "".join(f"\n  {name:10}{summary}" for name, summary in summaries)
    elif not argv[0].startswith("-"):
        hint = f"; did you mean 'run {argv[0]}'?" if os.path.isfile(argv[0]) else suggest(argv[0], COMMANDS)
        parser.error(printable(f"unknown command '{argv[0]}'{hint or '; they are ' + ', '.join(COMMANDS)}"))
    _parse(parser, argv)
    parser.print_help(sys.stderr)
    return _BAD_INPUT


def _load(name: str) -> ModuleType:
    return import_module(f".commands.{name}", __package__)


def _parse(parser: ArgumentParser, argv: Sequence[str]) -> Namespace:
    args, extra = parser.parse_known_args(argv)
    if options := [word.partition("=")[0] for word in extra if word.startswith("-")]:
        known = re.findall(r"--\w[\w-]*\w", parser.format_help())
        parser.error(printable(f"unknown option '{options[0]}'{suggest(options[0], known)}"))
    if extra:
        parser.error(printable(f"unexpected argument '{extra[0]}'"))
    return args


def _escape_what_the_terminal_lacks(stream: TextIO) -> None:
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")


def _fail(message: str, status: int) -> int:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)
    return status
