"""Tensors as they are typed on the command line: `4x3:f16:strides=8,1:x40`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...dialects.locations import printable
from ...hardware.errors import InputError, suggest
from ...lowering.aclnn_to_ascend.checks import is_format
from ..aclnn import Tensor

MAX_INPUTS = 100_000

_NULL = ("null", "none")
_SHAPE = re.compile(r"[-\d\[(].*", re.DOTALL)
_NUMBER = re.compile(r"-?[0-9]{1,19}")
_REPEAT = re.compile(r"[x*]([0-9]+)")
_KEYS = ("dtype", "strides", "offset", "format", "repeat")


@dataclass
class TensorText:
    """The parts of a tensor that were typed, by the names of `Tensor`'s arguments."""

    text: str
    parts: dict[str, Any] = field(default_factory=dict[str, Any])
    repeat: int = 1

    @staticmethod
    def parse(text: str) -> "TensorText | None":
        """None for a null tensor."""
        if text.lower() in _NULL:
            return None
        tensor = TensorText(text)
        for position, part in enumerate(each.strip() for each in text.split(":") if each.strip()):
            if position == 0 and _SHAPE.fullmatch(part):
                tensor.parts["shape"] = tensor._numbers(part)
            else:
                tensor._set(*_keyed(part))
        return tensor

    def tensor(self, **defaults: Any) -> Tensor:
        parts = defaults | self.parts
        if "shape" not in parts:
            raise self.error("it must start with a shape, such as 4x3")
        return Tensor(**parts)

    def error(self, problem: str) -> InputError:
        return InputError(f"error: in the tensor '{printable(self.text)}', {printable(problem)}")

    def _set(self, key: str, value: str) -> None:
        if key not in _KEYS:
            raise self.error(f"'{key}' is not one of {', '.join(_KEYS)}{suggest(key, _KEYS)}")
        if key in self.parts:
            raise self.error(f"'{value}' is a second {key}")
        if key in ("dtype", "format"):
            self.parts[key] = value.upper().removeprefix("ACL_FORMAT_") if key == "format" else value
        elif key == "strides":
            self.parts[key] = self._numbers(value)
        elif not _NUMBER.fullmatch(value) or int(value) < 0:
            raise self.error(f"{key} must be a whole number of 0 or more, not '{value}'")
        elif key == "offset":
            self.parts[key] = int(value)
        else:
            self.repeat = int(value)

    def _numbers(self, text: str) -> tuple[int, ...]:
        inner = text.strip("[]() ").removesuffix(",")
        entries = [entry.strip() for entry in re.split("[x,]", inner)] if inner else []
        for entry in entries:
            if not _NUMBER.fullmatch(entry):
                raise self.error(f"'{entry}' is not a whole number; write a tensor as 4x3:f16:strides=8,1")
        return tuple(map(int, entries))


def parse_inputs(texts: Sequence[str], dtype: str) -> list[Tensor | None]:
    """`dtype` is the type of the inputs that name none."""
    inputs: list[Tensor | None] = []
    for typed in map(TensorText.parse, texts):
        if typed is None:
            inputs.append(None)
        elif len(inputs) + typed.repeat > MAX_INPUTS:
            raise typed.error(f"the inputs pass the command's limit of {MAX_INPUTS:,}")
        else:
            inputs += [typed.tensor(dtype=dtype)] * typed.repeat
    return inputs


def _keyed(part: str) -> tuple[str, str]:
    """A part as a key and a value. A type, a format and a repeat may come without their key."""
    key, equals, value = part.partition("=")
    if equals:
        return key.strip(), value.strip()
    if repeat := _REPEAT.fullmatch(part):
        return "repeat", repeat[1]
    return "format" if is_format(part.upper().removeprefix("ACL_FORMAT_")) else "dtype", part
