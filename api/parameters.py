"""Checks the options of the public functions, so that one of the wrong type is an `AscendError` too."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from reprlib import repr as abridged
from typing import Any, cast

from ..hardware.errors import AscendError, CompileError


def checked_whole(
    name: str, value: object, least: int, most: int | None = None, error: type[AscendError] = CompileError
) -> int:
    """NumPy's integers will do, and `True` will not."""
    number = int(value) if not isinstance(value, bool) and isinstance(value, Integral) else None
    if number is not None and least <= number and (most is None or number <= most):
        return number
    bounds = f"of {least} or more" if most is None else f"from {least} to {most:,}"
    raise error(f"error: {name} must be a whole number {bounds}, not {value!r}")


def checked_path(what: str, value: object, error: type[AscendError] = CompileError) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise error(f"error: {what} is a path, not {type(value).__name__}")
    if "\0" in (text := os.fsdecode(cast(Any, value))):
        raise error(f"error: the path {text!r} has a null byte")
    return Path(text)


def checked_mapping(name: str, value: object, values: str) -> dict[str, Any]:
    """None is an empty mapping. `values` says what the names stand for, such as "arrays"."""
    if not isinstance(value, Mapping | None):
        raise CompileError(f"error: {name} must map names to {values}, not {abridged(value)}")
    return {str(key): entry for key, entry in cast(Mapping[object, Any], value or {}).items()}


def one_or_many(value: object) -> list[object]:
    """The entries of an option that takes several things, or one by itself. None gives none."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(cast(Iterable[object], value))
    return [] if value is None else [value]
