"""Rewrites preprocessed Ascend C into C++, without moving any line.

    __global__ __vector__ void add(GM_ADDR x) { BODY }
    add<<<8, nullptr, stream>>>(data);

becomes, in outline,

    void add(GM_ADDR x) { sim::Launch("add", KERNEL_TYPE_AIV_ONLY, {{"x", x}}, [=]() mutable { BODY }); }
    (sim::Configure(8, nullptr, stream), add(data));

It works after the preprocessor, so that it sees into headers and macros.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...dialects.elements import Element
from ...hardware.errors import CompileError, suggest

_SIM = "::AscendC::sim::"
_LINE_MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)"(.*)$', re.MULTILINE)
_LITERAL = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"|(?<![0-9A-Fa-f])'(?:[^'\\\n]|\\.)+'|^\#[^\n]*""",
    re.DOTALL | re.MULTILINE,
)
_CORE_KIND = re.compile(r"\b(?:__vector__|__cube__|__mix__\s*\(([^()]*)\))")
_LAUNCH = re.compile(r"(?<!operator)<<\s?<([^;]*?)>\s?>\s?>\s*\(")
_CLOSERS = {"(": ")", "{": "}", "<": ">"}
_TILING_STRUCT = "SIM_TILING_STRUCT"
_C_TYPES = {
    Element.I1: "bool",
    Element.F16: "half",
    Element.BF16: "bfloat16_t",
    Element.F32: "float",
    Element.F64: "double",
}


@dataclass(frozen=True)
class KernelSource:
    """C++ that is ready to compile, and what must be known of its kernels before they run."""

    text: str
    has_cross_flags: bool
    joins_blocks: bool
    """Whether its flags may order the cores of different blocks."""
    uses_cube: bool
    uses_vector: bool
    asks_core_kind: bool


class _Kernel(NamedTuple):
    name: str
    is_template: bool
    end: int


def rewrite(
    text: str, path: str, has_main: bool, name: str | None, tiling: np.dtype[Any] | None
) -> KernelSource:
    """Without `has_main`, the result has a `main` that launches the kernel `name` as Python asks."""
    rewriter = _Rewriter(text)
    kernels = list(rewriter.wrap_kernels())
    rewriter.rewrite_launches()
    for found in rewriter.find(r"\b(constexpr)\s*\([^;{]*sim::core->is"):
        rewriter.erase(*found.span(1))  # which kind of core runs is known only as it does
    rewriter.name_tiling_structs(tiling)
    mains = list(rewriter.find(r"\b(?:int|int32_t|auto)\s+(main)\s*\("))
    if has_main and not mains:
        advice = "note: to launch a kernel that has none, use xdsl_ascend.api.ascendc.load"
        raise CompileError(f"{path}: error: this program has no main\n{advice}")
    if not has_main:
        rewriter.edits += [(found.start(1), found.end(1), "unused_main") for found in mains]
        kernel = _choose(kernels, name, path)
        launch = f"{_SIM}LaunchForPython(&{name or kernel.name})"
        rewriter.insert(kernel.end, f" static const bool sim_exposed = ({_SIM}exposed = [] {{ {launch}; }});")
        rewriter.insert(len(text), f"\nint main() {{ {_SIM}exposed(); }}\n")
    return KernelSource(
        rewriter.result(),
        has_cross_flags=rewriter.has(r"\b(?:SyncAll|CrossCore(?:Set|Wait)Flag)\b"),
        joins_blocks=rewriter.has(r"\bSyncAll\b|\bCrossCoreSetFlag\s*<(?!\s*(?:0x)?[124]\s*,)"),
        uses_cube=rewriter.has(r"\bMmad\b|(?:Position|Hardware)::(?:[ABC][12]|CO1|L1|L0[ABC])\b"),
        uses_vector=rewriter.has(
            r"\bVEC(?:IN|OUT|CALC)\b|\bHardware::UB\b|\b(?:TBuf|LocalMemAllocator)\s*(?:<\s*>|\w)"
        ),
        asks_core_kind=rewriter.has("sim::core->is"),
    )


def _choose(kernels: list[_Kernel], name: str | None, path: str) -> _Kernel:
    names = [kernel.name for kernel in kernels]
    if not kernels:
        raise CompileError(f"{path}: error: there is no __global__ function here")
    if name is None and len(kernels) > 1:
        raise CompileError(f"{path}: error: choose a kernel with `name`: {', '.join(names)}")
    bare = (name or names[0]).partition("<")[0].rpartition("::")[2].strip()
    if bare not in names:
        raise CompileError(
            f"{path}: error: there is no kernel '{bare}'{suggest(bare, names) or '; it has ' + ', '.join(names)}"
        )
    kernel = kernels[names.index(bare)]
    if kernel.is_template and "<" not in (name or ""):
        raise CompileError(f'{path}: error: {bare} is a template, so give its arguments: name="{bare}<...>"')
    return kernel


class _Rewriter:
    def __init__(self, text: str) -> None:
        self._text = text
        self._code = _code_of(text)
        self.edits: list[tuple[int, int, str]] = []

    def find(
        self, pattern: str | re.Pattern[str], start: int = 0, end: int | None = None
    ) -> Iterator[re.Match[str]]:
        return re.compile(pattern).finditer(self._code, start, len(self._code) if end is None else end)

    def has(self, pattern: str) -> bool:
        return any(self.find(pattern))

    def insert(self, position: int, text: str) -> None:
        self.edits.append((position, position, text))

    def erase(self, start: int, end: int) -> None:
        """Line breaks and line markers stay."""
        kept = re.sub(r"^(?!#).*$", "", "x" + self._text[start:end], flags=re.MULTILINE)
        self.edits.append((start, end, kept))

    def result(self) -> str:
        pieces, done = list[str](), 0
        for start, end, text in sorted(self.edits, key=lambda edit: edit[:2]):
            pieces += self._text[done:start], text
            done = max(end, done)
        return "".join(pieces) + self._text[done:]

    def error(self, position: int, cause: str) -> CompileError:
        *_, marker = _LINE_MARKER.finditer(self._text, 0, position)
        line = int(marker[1]) + self._text.count("\n", marker.end() + 1, position)
        return CompileError(f"{marker[2]}:{line}: error: {cause}")

    def partner(self, position: int) -> int:
        """The position of the bracket that closes the one at `position`."""
        opener, depth = self._code[position], 0
        for found in self.find(f"[{opener}{_CLOSERS[opener]}]", position):
            depth += 1 if found[0] == opener else -1
            if not depth:
                return found.start()
        raise self.error(position, f"this '{opener}' is never closed")

    def arguments(self, opener: int) -> list[str]:
        """What stands between a pair of parentheses, cut at the commas outside all brackets."""
        pieces, depth = [""], 0
        for character in self._code[opener + 1 : self.partner(opener)]:
            depth += (character in "([{<") - (character in ")]}>")
            if character == "," and depth <= 0:
                pieces.append("")
            else:
                pieces[-1] += character
        return [" ".join(piece.split()) for piece in pieces]

    def macro_calls(self, name: str, start: int = 0, end: int | None = None) -> list[tuple[int, list[str]]]:
        """Erases each use of a macro that the preprocessor has left, and returns its position and its arguments."""
        uses = list(self.find(rf"\b{name}\s*\(", start, end))
        for found in uses:
            self.erase(found.start(), self.partner(found.end() - 1) + 1)
        return [(found.start(), self.arguments(found.end() - 1)) for found in uses]

    def wrap_kernels(self) -> Iterator[_Kernel]:
        for found in self.find(rf"\b__global__\b|{_CORE_KIND.pattern}"):
            self.erase(*found.span())
        for found in self.find(r"\b__global__\b"):
            head = re.compile(r"[^;{}]*?\bvoid\b[^;{}]*?\b(?!__)(\w+)\s*(?:<[^;{}()]*>\s*)?\(").match(
                self._code, found.end()
            )
            if head is None:
                raise self.error(found.start(), "a __global__ function must return void")
            body = next(self.find("[;{]", self.partner(head.end() - 1)), None)
            if body and body[0] == "{":
                yield self._wrap(head, body.start())

    def _wrap(self, head: re.Match[str], body: int) -> _Kernel:
        start, end = max(self._code.rfind(mark, 0, head.start()) for mark in ";{}") + 1, self.partner(body)
        declared = (each.partition("=")[0].strip() for each in self.arguments(head.end() - 1))
        names = [
            found[1] for each in declared if (found := re.search(r"[\w>]\s*(?:[*&]\s*|\s)+(\w+)$", each))
        ]
        parameters = "".join(f'{{"{name}", {name}}}, ' for name in names if not _is_type_word(name))
        self.insert(
            body + 1,
            f" const {_SIM}Parameter sim_parameters[] = {{{parameters}{{}}}}; "
            f'{_SIM}Launch({_SIM}Site::Here(), "{head[1]}", {self._kernel_type(start, body, end)}, sim_parameters, '
            "[=]() mutable {",
        )
        self.insert(end, "}); ")
        return _Kernel(head[1], any(self.find(r"\btemplate\b", start, body)), end + 1)

    def _kernel_type(self, start: int, body: int, end: int) -> str:
        """An expression for the header's `KernelMetaType`."""
        expression = "0"
        for found in self.find(_CORE_KIND, start, body):
            kinds = {"__vector__": "KERNEL_TYPE_AIV_ONLY", "__cube__": "KERNEL_TYPE_AIC_ONLY"}
            expression = kinds.get(found[0]) or f"{_SIM}Mixed({' '.join(found[1].split())})"
        for _, arguments in self.macro_calls("KERNEL_TASK_TYPE_DEFAULT", body, end):
            expression = arguments[0]
        for _, arguments in self.macro_calls("KERNEL_TASK_TYPE", body, end):
            expression = f"({_SIM}tilingKey == ({arguments[0]}) ? int({arguments[-1]}) : {expression})"
        return expression

    def rewrite_launches(self) -> None:
        for found in self.find(_LAUNCH):
            configuration = " ".join(found[1].split())
            self.insert(self._callee(found.start()), f"({_SIM}Configure({configuration}), ")
            self.erase(found.start(), found.end() - 1)
            self.insert(self.partner(found.end() - 1) + 1, ")")

    def _callee(self, end: int) -> int:
        """Where the name that ends here starts. It may have namespaces and template arguments."""
        code, depth, at = self._code, 0, end
        while at and (depth or code[at - 1].isspace() or code[at - 1] == ">"):
            at -= 1
            depth += (code[at] in ">)") - (code[at] in "<(")
        while at and (code[at - 1].isalnum() or code[at - 1] == "_" or code[at - 2 : at] == "::"):
            at -= 2 if code[at - 1] == ":" else 1
        if not at:
            raise self.error(end, "no kernel's name stands before this <<<")
        return at

    def name_tiling_structs(self, tiling: np.dtype[Any] | None) -> None:
        """`GET_TILING_DATA` makes the struct that was last registered, or else the one that `tiling` describes."""
        registered = [(at, ", ".join(words)) for at, words in self.macro_calls("REGISTER_TILING_DEFAULT")]
        if tiling is not None and not registered:
            registered = [(0, "::SimTilingData")]
            struct = f"struct __attribute__((packed)) SimTilingData {{ {_members(tiling)} }};\n"
            *_, (_, end) = (span for span in _system_headers(self._text) if not self._code[: span[0]].strip())
            self.insert(end, struct)
        for found in re.finditer(rf"\b{_TILING_STRUCT}\b", self._text):
            if not registered:
                cause = "GET_TILING_DATA needs a struct: use REGISTER_TILING_DEFAULT, or give `load` a `tiling` dtype"
                raise self.error(found.start(), cause)
            earlier = [name for at, name in registered if at < found.start()]
            self.edits.append((*found.span(), earlier[-1] if earlier else registered[0][1]))


def _is_type_word(word: str) -> bool:
    return word in (
        "int",
        "long",
        "short",
        "char",
        "float",
        "double",
        "bool",
        "half",
        "const",
    ) or word.endswith("_t")


def _members(layout: np.dtype[Any]) -> str:
    """The members of a packed struct that has the fields of a structured type, at their offsets."""
    members, end = list[str](), 0
    for name, (kind, offset, *_) in sorted((layout.fields or {}).items(), key=lambda field: field[1][1]):
        if not (name.isidentifier() and name.isascii()) or offset < end:
            raise CompileError(
                f"error: the tiling field '{name}' needs a name that C++ allows, and bytes of its own"
            )
        if offset > end:
            members.append(f"char sim_gap{end}[{offset - end}];")
        extents = "".join(f"[{extent}]" for extent in kind.shape)
        members.append(f"{_c_type(kind.base, name)} {name}{extents};")
        end = offset + kind.itemsize
    return " ".join(members)


def _c_type(kind: np.dtype[Any], field: str) -> str:
    if kind.fields:
        tail = kind.itemsize - max(each[1] + each[0].itemsize for each in kind.fields.values())
        return f"struct __attribute__((packed)) {{ {_members(kind)} char sim_tail[{tail}]; }}"
    if kind.kind in "iu" and kind.isnative:
        return f"{kind.name}_t"
    for element, name in _C_TYPES.items():
        if kind.name == element.numpy_name and kind.isnative:
            return name
    raise CompileError(f"error: the tiling field '{field}' is of {kind}, which a kernel has no type for")


def _system_headers(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the text that come from system headers, as ours are. A macro from one expands outside them."""
    depth, start, outer = 0, 0, None
    for marker in _LINE_MARKER.finditer(text):
        flags = marker[3].split()
        if "1" in flags:
            depth += 1
            if outer is None and "3" in flags:
                start, outer = marker.start(), depth
        elif "2" in flags:
            if depth == outer:
                yield start, marker.start()
                outer = None
            depth -= 1


def _code_of(text: str) -> str:
    """As long as `text`, but with spaces in place of system headers, directives and literals."""
    pieces, done = list[str](), 0
    for start, end in (*_system_headers(text), (len(text), len(text))):
        pieces += _LITERAL.sub(lambda found: " " * len(found[0]), text[done:start]), " " * (end - start)
        done = end
    return "".join(pieces)
