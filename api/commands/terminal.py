"""What commands show on a terminal. Text from a program is never taken as markup."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from threading import Timer

from ...dialects.locations import printable
from ..reports.kernel_table import ALIGNMENT, HEADINGS, KernelRow

_PATIENCE_SECONDS = 0.5


def print_table(rows: Sequence[Sequence[str]], alignment: str, indent: str = "") -> None:
    """`alignment` has a `<` or a `>` for each column. The last cell of a short row takes the rest of it."""
    full = [row for row in rows if len(row) == len(alignment)]
    widths = [max(len(printable(row[column])) for row in full) for column in range(len(alignment))]
    widths[0] = max(len(printable(row[0])) for row in rows)
    for row in rows:
        cells = zip(map(printable, row), alignment, widths, strict=False)
        print(indent + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def print_kernels(rows: Sequence[KernelRow], most: int) -> None:
    """The first `most` rows, and a line for the rest. A column that they leave empty is left out."""
    cells = [row.cells() for row in rows[:most]]
    if columns := [column for column in range(len(HEADINGS)) if any(each[column] for each in cells)]:
        table = [[each[column] for column in columns] for each in (HEADINGS, *cells)]
        print_table(table, "".join(ALIGNMENT[column] for column in columns))
    if rest := rows[most:]:
        print(f"and {len(rest):,} more, with {sum(row.share for row in rest):.1%} of the time")


def print_warnings(lines: Iterable[str]) -> None:
    for line in dict.fromkeys(lines):
        print(line, file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Generator[Callable[[float], None] | None]:
    """A function to call with the share done, or None without a terminal.

    Short work shows no bar, and until a share is given the bar only pulses.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, delay = bar.add_task(label, total=None), Timer(_PATIENCE_SECONDS, bar.start)
    delay.start()
    try:
        yield lambda share: bar.update(task, completed=share, total=1)
    finally:
        delay.cancel()
        delay.join()
        bar.live.stop()
