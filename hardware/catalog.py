"""Finds chip descriptions: the built-in ones by name, a user's by path."""

import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

from .description import build_soc
from .errors import CompileError, suggest
from .soc import Soc

DEFAULT_SOC = "Ascend910B2"

_CHIPS = Path(__file__).with_name("chips")
_ARCHITECTURES = Path(__file__).with_name("architectures")
_ALIASES = {"910b": DEFAULT_SOC}


def soc_names() -> list[str]:
    return sorted(_built_in().values())


def all_socs() -> list[Soc]:
    return [load_soc(name) for name in soc_names()]


def canonical_name(name: str) -> str:
    """A built-in chip's own spelling, from any letter case, with or without "Ascend". A path stays as is."""
    if name.lower().endswith(".toml"):
        return name
    key = _key(name)
    if found := _built_in().get(key) or _ALIASES.get(key):
        return found
    hint = suggest(f"ascend{key}", soc_names()) or "."
    raise CompileError(f"error: unknown chip '{name}'{hint} `xdsl-ascend socs` lists the chips")


def load_soc(name: str = DEFAULT_SOC) -> Soc:
    """The chip with this name, or the one that the `.toml` file at this path describes."""
    name = canonical_name(name)
    if not name.lower().endswith(".toml"):
        return _built_in_soc(name)
    try:
        text = Path(name).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CompileError(f"{name}: error: cannot read the chip description: {error.strerror}") from None
    except ValueError:
        raise CompileError(f"{name}: error: a chip description must be UTF-8 text") from None
    return _user_soc(name, text)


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
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CompileError(f"{path}: error: not valid TOML: {error}") from None
    return build_soc({"name": Path(path).stem} | _extended(table, path), path)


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
