"""Writes files whole or not at all."""

from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager
from os.path import realpath
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from ...hardware.errors import InputError


def check_destination(path: Path) -> None:
    """Refuses, before any long work, a path that plainly cannot be written."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: error: this is a folder; name a file to write")
        if not path.parent.is_dir():
            raise InputError(f"{path}: error: cannot write the file: there is no folder {path.parent}")
    except OSError as error:
        raise _unwritable(path, error) from None


@contextmanager
def whole_file(path: Path) -> Generator[BinaryIO]:
    """A stream whose bytes take the place of `path` only once the block ends without an exception."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as stream:
                yield stream
            return
        final = Path(realpath(path))
        draft = final.with_name(f".xdsl-ascend-{token_hex(8)}.tmp")
        try:
            with draft.open("xb") as stream:
                yield stream
            if final.exists():
                draft.chmod(final.stat().st_mode)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error) from None


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as stream:
        stream.write(text.encode())


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: error: cannot make the folder: {error.strerror or error}") from None


def write_folder(folder: Path, files: Mapping[str, bytes | memoryview]) -> list[Path]:
    """Makes the folder if need be. No file there is replaced until all are written, and other files are left alone."""
    make_folder(folder)
    with ExitStack() as drafts:
        for name, data in files.items():
            check_destination(folder / name)
            stream = drafts.enter_context(whole_file(folder / name))
            stream.write(data)
            stream.close()
    return [folder / name for name in files]


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: error: cannot write the file: {error.strerror or error}")
