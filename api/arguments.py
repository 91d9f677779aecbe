"""Matches the arrays that a caller gives to the arguments of a function."""

from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.utils.exceptions import VerifyException

from ..dialects.binding import size_names, spell_binding
from ..dialects.elements import Array, Element
from ..dialects.guards import Guard, bind_guards, guards_of
from ..dialects.locations import place, printable
from ..dialects.signature import WEIGHT, argument_attributes, argument_names
from ..dialects.sizes import MAX_SIZE, Size, sole_name, spell, substitute
from ..dialects.tensor import TensorType, static, tensor_type, unbound
from ..hardware.errors import CompileError, InputError, suggest
from ..transforms.ascend.bind_sizes import check_names
from .host_memory import require_host_memory
from .parameters import checked_mapping, checked_whole


@dataclass(frozen=True)
class Signature:
    """What a function takes, apart from its IR."""

    names: tuple[str, ...]
    types: tuple[TensorType, ...]
    size_names: frozenset[str]
    guards: tuple[Guard, ...] = ()
    place: str = "the program"
    """Where the function is, for messages."""
    missing_weights: int = 0
    """How many of the arguments stand for weights that were imported without their values."""

    @staticmethod
    def of(function: FuncOp) -> "Signature":
        types = tuple(map(tensor_type, function.args))
        names, sizes = tuple(argument_names(function)), frozenset(size_names(function))
        weights = sum(WEIGHT in attributes for attributes in argument_attributes(function))
        return Signature(names, types, sizes, guards_of(function), place(function), weights)

    def require_weights(self) -> None:
        if self.missing_weights:
            raise InputError(
                f"{self.place}: error: the program cannot run, since {self.missing_weights:,} of its weights "
                "have no values, as on torch's `meta` device\n"
                "note: `xdsl-ascend estimate` and `Program.estimate` need none"
            )

    def checked_sizes(self, sizes: Mapping[str, Any] | None) -> dict[str, int]:
        sizes = checked_mapping("sizes", sizes, "numbers, as in {'n': 8}")
        check_names(sizes, set(self.size_names))
        for name, value in sizes.items():
            if checked_whole(f"size '{name}'", value, 0) > MAX_SIZE:
                raise CompileError(f"error: size '{name}' does not fit in 64 bits")
        return {name: int(value) for name, value in sizes.items()}

    def positions(self, names: bool | Sequence[str]) -> list[int]:
        """Of the arguments with these names. True stands for all of them, and False for none."""
        if isinstance(names, bool):
            return list(range(len(self.names))) if names else []
        for name in names:
            if name not in self.names:
                raise CompileError(f"{self.place}: error: {no_argument(printable(name), self.names)}")
        return [at for at, name in enumerate(self.names) if name in names]

    def require_bound(self, sizes: Mapping[str, int]) -> None:
        if missing := self.size_names - sizes.keys():
            raise unbound(missing)

    def match(self, given: Sequence[Any], sizes: Mapping[str, int]) -> tuple[list[Array], dict[str, int]]:
        """The arrays, dense and in the host's byte order, and `sizes` with the names that they bind."""
        if len(given) != len(self.types):
            listed = printable(", ".join(self.names[:8])) + (", ..." if len(self.names) > 8 else "")
            raise InputError(
                f"error: the program takes {len(self.types)} arrays ({listed}), not {len(given)}"
            )
        arrays = [self.as_array(index, value) for index, value in enumerate(given)]
        bound = self.bind(dict(enumerate(arrays)), sizes) if self.size_names else {}
        self.require_bound(bound)
        for index, array in enumerate(arrays):
            self.check(index, array, bound)
        with self._refusing(bound):
            bind_guards(self.guards, bound)
        copied = sum(array.nbytes for array in arrays if not array.flags.c_contiguous)
        require_host_memory(copied, "a dense copy of the arguments")
        return [np.require(array, array.dtype.newbyteorder("="), ["C", "A"]) for array in arrays], bound

    def bind(self, arrays: Mapping[int, Array], sizes: Mapping[str, int]) -> dict[str, int]:
        """`sizes`, plus each name that stands alone as an extent of an argument given by position."""
        bound = dict(sizes)
        for index, array in arrays.items():
            if array.ndim != self.types[index].rank:
                raise self._mismatch(index, array, bound)
            for extent, number in zip(self.types[index].shape, array.shape, strict=True):
                if not isinstance(extent, int) and (name := sole_name(extent)):
                    bound.setdefault(name, number)
        return bound

    def bound_type(self, index: int, sizes: Mapping[str, int]) -> TensorType:
        """The type of the array that an argument takes."""
        return self.types[index].with_(shape=static(self._shape(index, sizes)))

    def check(self, index: int, array: Array, sizes: Mapping[str, int]) -> None:
        expected = self.types[index]
        shape = self._shape(index, sizes) if sizes else expected.shape
        if array.shape != shape or Element.from_dtype(array.dtype) is not expected.element:
            raise self._mismatch(index, array, sizes)

    def _shape(self, index: int, sizes: Mapping[str, int]) -> tuple[Size, ...]:
        with self._refusing(sizes):
            return tuple(substitute(extent, sizes) for extent in self.types[index].shape)

    @contextmanager
    def _refusing(self, sizes: Mapping[str, int]) -> Generator[None]:
        try:
            yield
        except VerifyException as error:
            raise InputError(f"{self.place}: error: with {spell_binding(sizes)}, {error}") from None

    def as_array(self, index: int, value: Any) -> Array:
        try:
            return np.asarray(value)
        except (TypeError, ValueError, RuntimeError):
            name = printable(self.names[index])
            raise InputError(
                f"error: argument '{name}' must be a NumPy array, not {type(value).__name__}"
            ) from None

    def _mismatch(self, index: int, array: Array, sizes: Mapping[str, int]) -> InputError:
        expected, given = self.types[index], Element.from_dtype(array.dtype)
        shape = self._shape(index, sizes)
        wanted = spell(expected.shape) + ("" if shape == expected.shape else f" = {spell(shape)}")
        return InputError(
            f"error: argument '{printable(self.names[index])}' must have shape {wanted} and type "
            f"{expected.element}, but has shape {spell(array.shape)} and type {given or array.dtype}"
            + _conversion(array, expected.element)
        )


def no_argument(name: str, names: Collection[str]) -> str:
    """A message for a name that is none of the arguments'."""
    hint = suggest(name, names) or f"; its arguments are {', '.join(names) or 'none'}"
    return f"the program has no argument '{name}'{hint}"


def _conversion(array: Array, to: Element) -> str:
    """The end of a message: how to make `array` of the right type."""
    if Element.from_dtype(array.dtype) is to:
        return ""
    convert = f"; convert it with .astype({to.numpy_name})"
    if array.dtype.kind in "uiV" and to.is_float and array.itemsize == to.size <= 2:
        return f"{convert}, or with .view({to.numpy_name}) if it holds bit patterns"
    return convert
