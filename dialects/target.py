"""The chip that a module is meant for, as its attributes record it."""

from dataclasses import replace
from functools import lru_cache
from itertools import chain
from os.path import abspath

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.utils.hints import isa

from ..hardware.catalog import (
    DEFAULT_SOC,
    ChipFile,
    ChipSource,
    all_socs,
    canonical_name,
    is_chip_path,
    load_soc,
    read_chip,
)
from ..hardware.errors import CompileError, suggest
from ..hardware.soc import Soc
from ..hardware.units import Memory
from .elements import Element
from .strings import string_value

SOC = "ascend.soc"
SOC_DESCRIPTION = "ascend.soc_description"
"""The text of the file that `ascend.soc` names, so that the file is read only once."""
UB_RESERVE = "ascend.ub_reserve"


def target(module: ModuleOp, soc: ChipSource | None = None, ub_reserve: int | None = None) -> Soc:
    """The module's chip. A `soc` or `ub_reserve` given here is recorded on it, and a conflict is an error."""
    recorded, reserve = _recorded_soc(module), _recorded_reserve(module)
    source = _agreed(recorded, soc)
    if ub_reserve is not None and reserve not in (None, ub_reserve):
        raise CompileError(
            f"error: the module reserves {reserve} bytes of UB (its `{UB_RESERVE}`), "
            f"but {ub_reserve} were asked for"
        )
    chip = _configured(load_soc(source or DEFAULT_SOC), reserve if ub_reserve is None else ub_reserve)
    if isinstance(source, ChipFile):
        module.attributes |= {SOC: StringAttr(source.path), SOC_DESCRIPTION: StringAttr(source.text)}
    elif soc is not None and source is not None:
        module.attributes[SOC] = StringAttr(source)
    if ub_reserve is not None:
        module.attributes[UB_RESERVE] = IntegerAttr(ub_reserve, i64)
    return chip


def missing_type(soc: Soc, element: Element) -> str | None:
    """If the chip lacks `element`, a message that names the chips that have it."""
    if element.spelling in soc.types:
        return None
    owners = ", ".join(chip.name for chip in all_socs() if element.spelling in chip.types)
    return f"{soc.name} has no {element}; the chips that have it are {owners}"


def missing_product(soc: Soc, element: Element) -> str | None:
    """If the cube unit cannot multiply `element`, a message that says what it can, and which chips can."""
    if not soc.cube_cores:
        return f"{soc.name} has no cube cores, so it cannot multiply matrices"
    if element.spelling in soc.matmul_types:
        return None
    lacking = f"the cube unit of {soc.name} multiplies {', '.join(soc.matmul_types)}, not {element}"
    owners = ", ".join(chip.name for chip in all_socs() if element.spelling in chip.matmul_types)
    return missing_type(soc, element) or (f"{lacking}; the chips that do are {owners}" if owners else lacking)


def _agreed(recorded: str | ChipFile | None, asked: ChipSource | None) -> str | ChipFile | None:
    """The one chip that the module and the caller name."""
    if asked is None:
        return recorded and read_chip(recorded)
    chip = read_chip(asked)
    if recorded is None:
        return chip
    old, new = (each if isinstance(each, str) else each.path for each in (recorded, chip))
    if isinstance(recorded, ChipFile) and isinstance(chip, ChipFile):
        if recorded.text == chip.text:
            return recorded
        new += ", whose text differs from the one in the module,"
    elif abspath(old) == abspath(new):
        return chip
    raise CompileError(f"error: the module is for {old} (its `{SOC}`), but {new} was asked for")


def _recorded_soc(module: ModuleOp) -> str | ChipFile | None:
    name, text = (_recorded_string(module, key) for key in (SOC, SOC_DESCRIPTION))
    if text is None:
        return None if name is None else canonical_name(name)
    if name is None or not is_chip_path(name):
        raise CompileError(
            f"error: the module has `{SOC_DESCRIPTION}`, so its `{SOC}` must name a .toml file"
        )
    return ChipFile(name, text)


def _recorded_string(module: ModuleOp, key: str) -> str | None:
    text = string_value(attribute := module.attributes.get(key))
    if attribute is not None and text is None:
        raise CompileError(f"error: the module's `{key}` must be a string, not {attribute}")
    return text


def _recorded_reserve(module: ModuleOp) -> int | None:
    reserve = module.attributes.get(UB_RESERVE)
    if reserve is None:
        return None
    if not isa(reserve, IntegerAttr):
        raise CompileError(f"error: the module's `{UB_RESERVE}` must be an integer, not {reserve}")
    return reserve.value.data


@lru_cache(maxsize=64)
def _configured(soc: Soc, ub_reserve: int | None) -> Soc:
    """The chip with its reserve, once the element types that it names are known to exist."""
    cast_types = (name for pair in soc.casts for name in pair)
    for name in (*soc.types, *chain(*soc.instructions.values()), *soc.matmul_types, *cast_types):
        if Element.from_spelling(name) is None:
            hint = suggest(name, map(str, Element))
            raise CompileError(f"error: the description of {soc.name} names an unknown type '{name}'{hint}")
    if ub_reserve is None:
        return soc
    if not 0 <= ub_reserve < soc.capacity[Memory.UB]:
        raise CompileError(
            f"error: a UB reserve of {ub_reserve:,} bytes is out of range: "
            f"{soc.name} has {soc.capacity[Memory.UB]:,} bytes of UB"
        )
    return replace(soc, ub_reserve=ub_reserve)
