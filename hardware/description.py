"""Builds a `Soc` from the tables of a chip description, which may be wrong in any way."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin, get_type_hints

from .errors import CompileError, suggest
from .shorthands import Shorthands
from .soc import Soc
from .units import BLOCK, Memory

MAX_CORES = 1024
MAX_ON_CHIP_BYTES = 1 << 28
MAX_EVENT_IDS = 256
MAX_NUMBER = 2**63 - 1
MAX_TIME_CONSTANT = 10**6
_HOLD_A_FRACTAL = ("field", "nz_rows", "fixpipe_columns", "fixpipe_rows")
"""The limits of the cube within which no instruction could otherwise move one fractal."""
_ROUNDINGS = ("default", "rint", "away", "floor", "ceil", "trunc", "odd")


def build_soc(table: Mapping[str, Any], source: str, own: Mapping[str, Any] | None = None) -> Soc:
    """The chip that `table` describes. Errors name `source` and the key at fault.

    `own` is the part of `table` that a user's file gives, and does not inherit.
    """
    reader = _Reader(source)
    if own is not None:
        table = _with_shorthands_expanded(table, own, reader)
    soc: Soc = reader.read(_concat_defaults(table.get("architecture")) | dict(table), Soc, "")
    _check_values(soc, reader)
    return soc


def _concat_defaults(architecture: object) -> dict[str, Any]:
    """A description that extends no chip may leave these keys out. They then follow from its label."""
    return {
        "has_strided_concat": architecture == "3510",
        "has_concat_v2": architecture == "2201",
        "concat_batch": 2048 if architecture == "3510" else 32,
    }


def _with_shorthands_expanded(
    table: Mapping[str, Any], own: Mapping[str, Any], reader: "_Reader"
) -> dict[str, Any]:
    """Fills in `[instructions]` and its companions for a file that leaves them out."""
    given = reader.read_record({key: own[key] for key in Shorthands.KEYS if key in own}, Shorthands, "")
    for bits in given.gather_bits or ():
        reader.choose(bits, (8, 16, 32, 64), "gather_bits")
    rows = Mapping[str, tuple[str, ...]]
    known = reader.read(table.get("instructions", {}), rows, "instructions")
    expanded = {name: list(types) for name, types in given.applied_to(known).items()}
    result = {"has_saturation_switch": True} | {
        key: table[key] for key in table if key not in Shorthands.KEYS
    }
    result["instructions"] = expanded | own.get("instructions", {})
    if "ub" in reader.expect(own.get("capacity", {}), dict, "a table", "capacity"):
        result["ub_withheld"] = own.get("ub_withheld", 0)  # a file that sizes UB means all of it
    return result


class _Reader:
    """Converts TOML values by the type annotations of `Soc`."""

    def __init__(self, source: str) -> None:
        self.source = source

    def fail(self, key: str, problem: str) -> NoReturn:
        raise CompileError(f"{self.source}: error: '{key}' {problem}")

    def read(self, value: Any, kind: Any, key: str) -> Any:
        origin, parts = get_origin(kind), get_args(kind)
        if is_dataclass(kind):
            return self.read_record(self.expect(value, dict, "a table", key), kind, key)
        if origin is UnionType:  # TOML has no null, so a value that is given is of the other type
            return self.read(value, parts[0], key)
        if origin is Mapping:
            return {
                self.read_key(name, parts[0], key): self.read(entry, parts[1], f"{key}.{name}")
                for name, entry in self.expect(value, dict, "a table", key).items()
            }
        if origin is tuple:
            entries = self.expect(value, list, "a list", key)
            if parts[-1] is not Ellipsis and len(entries) != len(parts):
                self.fail(key, f"must have {len(parts)} entries, not {len(entries)}")
            return tuple(self.read(entry, parts[0], key) for entry in entries)
        if origin is Literal:
            return self.choose(value, parts, key)
        if issubclass(kind, Enum):
            return kind(self.choose(str(value).lower(), [member.value for member in kind], key))
        if kind in (int, float):
            return self.read_number(value, kind, key)
        return self.expect(value, kind, "true or false" if kind is bool else "a string", key)

    def read_record(self, table: dict[str, Any], kind: Any, key: str) -> Any:
        hints, prefix = get_type_hints(kind), f"{key}." if key else ""
        for name in table:
            if name not in hints:
                self.fail(prefix + name, f"is not a key of a chip description{suggest(name, hints)}")
        for field in fields(kind):
            if field.name not in table and field.default is MISSING and field.default_factory is MISSING:
                self.fail(prefix + field.name, "is missing; give it, or name a chip with `extends`")
        return kind(**{name: self.read(value, hints[name], prefix + name) for name, value in table.items()})

    def read_key(self, name: str, kind: Any, key: str) -> Any:
        pair = [part.strip() for part in name.split("->")]
        if get_origin(kind) is tuple and len(pair) != 2:
            self.fail(f"{key}.{name}", 'must be spelled "source -> destination"')
        return self.read(pair if get_origin(kind) is tuple else name, kind, f"{key}.{name}")

    def read_number(self, value: Any, kind: Any, key: str) -> Any:
        if type(value) not in (int, kind):
            self.fail(key, f"must be {'a whole number' if kind is int else 'a number'}, not {value!r}")
        if not 0 <= value <= MAX_NUMBER:
            self.fail(key, f"must be from 0 to 2^63 - 1, not {value}")
        if key.startswith(
            ("timing.", "cube.timing.")
        ):  # kernels share out their work by its cost, in 64-bit integers
            self.within(key, value, 0, MAX_TIME_CONSTANT)
        return kind(value)

    def expect(self, value: Any, kind: Any, wanted: str, key: str) -> Any:
        if not isinstance(value, kind):
            self.fail(key, f"must be {wanted}, not {value!r}")
        return value

    def choose(self, value: Any, choices: Any, key: str) -> Any:
        if value not in choices:
            self.fail(key, f"must be one of {', '.join(map(str, choices))}, not {value!r}")
        return value

    def within(self, key: str, value: float, low: float, high: float = math.inf) -> None:
        if not low <= value <= high:
            bounds = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            self.fail(key, f"must be {bounds}, not {value:,}")


def _check_values(soc: Soc, reader: _Reader) -> None:
    """Refuses values of the right type that no chip could have."""
    if not (soc.name and soc.name.isprintable()):
        reader.fail("name", f"must be printable text, not {soc.name!r}")
    reader.within("vector_cores", soc.vector_cores, 1, MAX_CORES)
    reader.within("cube_cores", soc.cube_cores, 0, MAX_CORES)
    reader.within("clock_mhz", soc.clock_mhz, 1)
    reader.within("event_ids", soc.event_ids, 1, MAX_EVENT_IDS)
    reader.within("concat_batch", soc.concat_batch, 2)
    reader.within("cores.cross_ids", soc.cores.cross_ids, 1, MAX_EVENT_IDS)
    reader.within("cores.cross_limit", soc.cores.cross_limit, 1)
    for mode in soc.cores.cross_modes:
        reader.choose(mode, (0, 1, 2, 4), "cores.cross_modes")
    _check_memories(soc, reader)
    for pair, modes in soc.casts.items():
        for mode in modes:
            reader.choose(mode, _ROUNDINGS, f"casts.{' -> '.join(pair)}")
    for field in fields(soc.limits):
        reader.within(f"limits.{field.name}", getattr(soc.limits, field.name), 1)
    _check_timing(soc, reader)
    _check_cube(soc, reader)


def _check_memories(soc: Soc, reader: _Reader) -> None:
    for memory in Memory:
        if memory not in soc.capacity or memory not in soc.alignment:
            reader.fail(f"capacity.{memory}", f"and 'alignment.{memory}' are both needed")
        reader.within(f"alignment.{memory}", soc.alignment[memory], 1, MAX_ON_CHIP_BYTES)
        if memory is not Memory.GM:
            reader.within(f"capacity.{memory}", soc.capacity[memory], 0, MAX_ON_CHIP_BYTES)
    reader.within("capacity.ub", soc.capacity[Memory.UB], 128 * BLOCK)
    if soc.capacity[Memory.UB] % BLOCK:
        reader.fail("capacity.ub", f"must be a multiple of {BLOCK}, not {soc.capacity[Memory.UB]:,}")
    reader.within("ub_reserve", soc.ub_reserve, 0, soc.capacity[Memory.UB] - 1)
    reader.within("ub_withheld", soc.ub_withheld, 0, soc.capacity[Memory.UB] - 1)
    reader.choose(soc.alignment[Memory.UB], [BLOCK], "alignment.ub")
    reader.choose(soc.alignment[Memory.GM], [1], "alignment.gm")
    for path in ((Memory.GM, Memory.UB), (Memory.UB, Memory.GM), (Memory.UB, Memory.UB)):
        if path not in soc.paths:
            reader.fail(f"paths.{' -> '.join(path)}", "is missing, and no kernel runs without it")


def _check_timing(soc: Soc, reader: _Reader) -> None:
    for field in fields(soc.timing):
        if field.name.endswith(("_gbps", "_per_cycle", "line_bytes")):
            reader.within(f"timing.{field.name}", getattr(soc.timing, field.name), 0.001)
    reader.within("timing.shared_read_efficiency", min(soc.timing.shared_read_efficiency), 0.001)
    if "default" not in soc.timing.vector:
        reader.fail("timing.vector.default", "is missing")


def _check_cube(soc: Soc, reader: _Reader) -> None:
    cube, timing = soc.cube, soc.cube.timing
    reader.within("cube.hf32_fraction_bits", cube.hf32_fraction_bits, 0, 22)
    for memory in (Memory.BT, Memory.FIX):
        reader.within(f"cube.table_units.{memory}", cube.table_units.get(memory, 0), 1)
    for field in fields(cube.limits):
        least = BLOCK if field.name in _HOLD_A_FRACTAL else 1
        reader.within(f"cube.limits.{field.name}", getattr(cube.limits, field.name), least)
    for name in ("load_gbps", "store_gbps", "fixpipe_elements_per_cycle"):
        reader.within(f"cube.timing.{name}", getattr(timing, name), 0.001)
    for path, rate in timing.rates.items():
        reader.within(f"cube.timing.rates.{' -> '.join(path)}", rate, 0.001)
