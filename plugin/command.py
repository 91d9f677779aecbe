"""What the `xdsl-ascend` script runs. Importing the rest takes a second, during which Ctrl-C must be quiet too."""

import os
import signal
from typing import NoReturn

_INTERRUPTED = 130


def main() -> int:
    # Catching KeyboardInterrupt would not do: extension modules turn one during their import into an ImportError.
    if is_interruptible := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit_at_once)
    from ..api import cli

    if is_interruptible:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return cli.main()


def _exit_at_once(*_: object) -> NoReturn:
    os.write(2, b"interrupted\n")
    os._exit(_INTERRUPTED)
