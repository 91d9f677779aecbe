"""C++ text: indented lines, scoped names, and the spelling of types and numbers."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ....dialects.elements import Element, Kind
from ....dialects.literals import encode, spell_number
from ....dialects.locations import printable

WIDTH = 120
_INDENT = "    "
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
_RESERVED = """
    alignas alignof and and_eq asm assert auto bitand bitor block_idx block_num bool break case catch char class compl
    concept const const_cast consteval constexpr constinit continue decltype default delete device do double
    dynamic_cast else enum errno explicit export extern false float for friend goto half if inline int linux long main
    mutable namespace new noexcept not not_eq nullptr operator or or_eq printf private protected public register
    reinterpret_cast requires return short signed sizeof sqrt static static_assert static_cast stderr stdin stdout
    struct switch template this thread_local throw true try typedef typeid typename union unix unsigned using virtual
    void volatile while xor xor_eq params
"""
_TYPE_NAMES = {
    Element.I1: "uint8_t",
    Element.F16: "half",
    Element.BF16: "bfloat16_t",
    Element.F32: "float",
    Element.F64: "double",
    Element.C64: "uint64_t",
    Element.F8E4M3FN: "fp8_e4m3fn_t",
    Element.F8E5M2: "fp8_e5m2_t",
    Element.F8E8M0FNU: "fp8_e8m0_t",
    Element.HIF8: "hifloat8_t",
    Element.F4E2M1FN: "fp4x2_e2m1_t",
    Element.F4E1M2: "fp4x2_e1m2_t",
}


class CType(NamedTuple):
    """The type of a tensor's elements."""

    name: str
    bits: int
    suffix: str
    """Tells a view of this type from the others of its buffer."""

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def of(element: Element) -> CType:
        name = _TYPE_NAMES.get(element) or f"{element.numpy_name}_t"
        return CType(name, element.bits, element.name.lower())


INT4 = CType("int4b_t", 4, "i4")


def unsigned(bits: int) -> Element:
    return Element[f"UI{max(bits, 8)}"]


def integer_literal(number: int) -> str:
    if number == -(1 << 63):
        return "INT64_MIN"
    return f"{number}ULL" if number >= 1 << 63 else str(number)


def literal(data: bytes, element: Element) -> str:
    """An expression of exactly this type, since Ascend C's templates deduce it from their scalars too."""
    kind, bits = CType.of(element), int.from_bytes(data, "little")
    if not element.is_float:
        number = int.from_bytes(data, "little", signed=element.kind is Kind.SIGNED)
        is_int = element is Element.I32 and number > -(1 << 31)
        return str(number) if is_int else f"{kind}({integer_literal(number)})"
    text = spell_number(data, element)
    is_finite = not text.startswith("0x")
    if is_finite and element is Element.F32:
        return f"{text}f"
    if is_finite and element is Element.F16 and encode(float(np.float32(text)), element) == data:
        return f"half({text}f)"
    value = text if is_finite else float(np.frombuffer(data, element.dtype)[0])
    return f"FromBits<{kind}>(0x{bits:X} /* {value} */)"


def comment(text: str) -> str:
    """A backslash at the end would take the next line into the comment."""
    return "// " + printable(text).rstrip("\\ ")


class Code:
    """Lines of C++, with the names that each open scope has taken."""

    def __init__(self) -> None:
        self._lines: list[tuple[int, list[str]]] = []
        self._scopes: list[set[str]] = [set(_RESERVED.split())]

    @property
    def scope(self) -> set[str]:
        return self._scopes[-1]

    def add(self, *lines: str) -> list[str]:
        """Returns the group of these lines, to which more can be added later."""
        self._lines.append((len(self._scopes) - 1, group := list(lines)))
        return group

    @contextmanager
    def block(self, head: str = "", end: str = "}") -> Generator[list[str]]:
        """Gives the group of its first line. A head of `else` continues the block before it."""
        if head == "else":
            self._lines.pop()
            head = "} else"
        group = self.add(f"{head} {{".lstrip())
        self._scopes.append(set())
        yield group
        self._scopes.pop()
        self.add(end)

    def name(self, hint: str, scope: set[str] | None = None) -> str:
        """A new name in the innermost scope, or in `scope`. In lower case, it hides none of Ascend C's."""
        stem = re.sub(r"[^a-z0-9]+", "_", hint.lower()).strip("_")
        if not stem[:1].isalpha() or re.fullmatch(r"(u?int|bfloat|size|fp|hifloat)\w*_t", stem):
            stem = f"v_{stem}"
        name, number = stem, 0
        while any(name in each for each in self._scopes):
            number += 1
            name = f"{stem}_{number}"
        (self.scope if scope is None else scope).add(name)
        return name

    def __str__(self) -> str:
        lines = (_INDENT * depth + line if line else "" for depth, group in self._lines for line in group)
        return "".join(f"{piece}\n" for line in lines for piece in _wrapped(line))


def _depth(text: str) -> int:
    """How many brackets are open at its end. Those of a template count most, so that a break there comes last."""
    in_template = len(re.findall(r"\w<", text)) - len(re.findall(r"\w>", text))
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}")) + 10 * in_template


def _wrapped(line: str) -> Iterator[str]:
    """Breaks a long line after a comma in the second half of the room: the last of the outermost ones."""
    margin = line[: len(line) - len(line.lstrip())]
    indent = margin if line.lstrip().startswith("//") else margin + _INDENT
    while len(line) > WIDTH:
        earliest = max(WIDTH // 2, line.rfind('"'))  # never within a string
        commas = [found.end() for found in re.finditer(", ", line[: WIDTH + 1]) if found.end() > earliest]
        if not commas:
            break
        end = min(reversed(commas), key=lambda at: _depth(line[:at]))
        yield line[: end - 1]
        is_in_comment = "//" in _STRING.sub("", line[:end])
        line = indent + "// " * is_in_comment + line[end:]
    yield line
