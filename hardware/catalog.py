"""Finds chip descriptions: the built-in ones by name, a user's by path."""

import os
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias, cast

from .description import build_soc
from .errors import CompileError, suggest
from .soc import Soc
from .text_files import read_text

DEFAULT_SOC = "Ascend910B2"
MAX_DESCRIPTION_BYTES = 1 << 15

_CHIPS = Path(__file__).with_name("chips")
_ARCHITECTURES = Path(__file__).with_name("architectures")
_ALIASES = {"910b": DEFAULT_SOC}


@dataclass(frozen=True)
class ChipFile:
    """A user's description as it was when it was read. The file need not exist any more."""

    path: str
    text: str


ChipSource: TypeAlias = str | os.PathLike[str] | ChipFile


def soc_names() -> list[str]:
    return sorted(_built_in().values())


def all_socs() -> list[Soc]:
    return [load_soc(name) for name in soc_names()]


def canonical_name(name: str | os.PathLike[str]) -> str:
    """A built-in chip's own spelling, from any letter case, with or without "Ascend". A path stays as is."""
    name = str(name)
    if is_chip_path(name):
        return name
    key = _key(name)
    if found := _built_in().get(key) or _ALIASES.get(key):
        return found
    nearest = get_close_matches(key, _built_in(), n=1, cutoff=0.5)
    hint = f"; did you mean '{_built_in()[nearest[0]]}'?" if nearest else "."
    raise CompileError(f"error: unknown chip {name!r}{hint} `xdsl-ascend socs` lists the chips")


def read_chip(source: ChipSource) -> str | ChipFile:
    """The chip by value: a built-in one's name, or a file's text. Whatever loads a chip later keeps this."""
    if isinstance(source, ChipFile):
        return source
    name = canonical_name(source)
    if not is_chip_path(name):
        return name
    return ChipFile(name, read_text(Path(name), "the chip description", MAX_DESCRIPTION_BYTES))


def load_soc(source: ChipSource = DEFAULT_SOC) -> Soc:
    """The chip with this name, or the one that a `.toml` file describes."""
    chip = read_chip(source)
    return _built_in_soc(chip) if isinstance(chip, str) else _user_soc(chip.path, chip.text)


def is_chip_path(name: str) -> bool:
    return name.lower().endswith(".toml")


def _key(name: str) -> str:
    return name.strip().lower().removeprefix("ascend").lstrip(" _-")


@cache
def _built_in() -> dict[str, str]:
    return {_key(path.stem): path.stem for path in _CHIPS.glob("*.toml")}


@cache
def _built_in_soc(name: str) -> Soc:
    return build_soc(_inherited(name, name) | {"name": name}, name)


@lru_cache(maxsize=32)
def _user_soc(path: str, text: str) -> Soc:
    if len(text) > MAX_DESCRIPTION_BYTES:
        raise CompileError(
            f"{path}: error: the chip description is over the limit of {MAX_DESCRIPTION_BYTES:,} bytes"
        )
    try:
        table = tomllib.loads(text)
        return build_soc({"name": Path(path).stem} | _with_cube(_extended(table, path)), path, own=table)
    except ValueError as error:
        raise CompileError(f"{path}: error: not valid TOML: {error}") from None
    except RecursionError:
        raise CompileError(f"{path}: error: the description is nested too deeply") from None


def _with_cube(table: dict[str, Any]) -> dict[str, Any]:
    """A description that extends no chip takes what it leaves out of `[cube]` from the architecture it names."""
    label = table.get("architecture")
    name = str(label) if label in [path.stem for path in _ARCHITECTURES.glob("*.toml")] else "common"
    return _merged({"cube": _inherited(name, name)["cube"]}, table)


def _inherited(name: str, source: str) -> dict[str, Any]:
    """The whole table of a built-in chip or architecture."""
    if name in (path.stem for path in _ARCHITECTURES.glob("*.toml")):
        path = _ARCHITECTURES / f"{name}.toml"
    elif chip := _built_in().get(_key(name)) or _ALIASES.get(_key(name)):
        path = _CHIPS / f"{chip}.toml"
    else:
        problem = f"'extends' must name a built-in chip or architecture, not '{name}'"
        raise CompileError(f"{source}: error: {problem}{suggest(name, soc_names())}")
    return _extended(tomllib.loads(path.read_text(encoding="utf-8")), path.name)


def _extended(table: dict[str, Any], source: str) -> dict[str, Any]:
    parent = table.pop("extends", None)
    return table if parent is None else _merged(_inherited(str(parent), source), table)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], cast(dict[str, Any], value))
    return merged
