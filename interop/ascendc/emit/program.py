"""Writes a whole `tiling` program: its kernels, a `main` that launches them, and a project for the vendor's CMake."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.blobs import bytes_of
from ....dialects.elements import Array, Element
from ....dialects.locations import error_at
from ....dialects.signature import argument_names
from ....dialects.sizes import spell
from ....dialects.tensor import tensor_type
from ....hardware.soc import Soc
from .code import Code, CType, comment, integer_literal, unsigned
from .kernel import write_kernel

_LARGEST_INLINE_TABLE = 1 << 18
"""In bytes. A larger table, such as a model's weight, gets a file."""
_HELPER_NAME = re.compile(r"(?:inline|constexpr) \S+ (\w+)")
_CMAKE = """\
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(main LANGUAGES ASC CXX)

add_executable(main main.asc)
# The kernels have all the flags and barriers that they need.
target_compile_options(main PRIVATE
    $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-{architecture}>
    $<$<COMPILE_LANGUAGE:ASC>:--cce-auto-sync=off>
)
"""


@dataclass(frozen=True)
class Project:
    """A program as Ascend C."""

    sources: dict[str, str]
    """`main.asc`, the headers that it includes, and `CMakeLists.txt`."""
    data: dict[str, Array]
    """The bytes of the large constants, by the names of the files that `main` reads them from."""

    def as_one_file(self) -> str:
        """`main.asc` with its own headers written out."""

        def header(found: re.Match[str]) -> str:
            return self.sources[found[1]].replace("#pragma once\n", "") + "\n"

        return re.sub(r'^#include "(\w+\.h)"\n+', header, self.sources["main.asc"], flags=re.MULTILINE)


def emit(function: FuncOp, soc: Soc) -> Project:
    """Refuses an AI CPU task, and any form that the chip lacks."""
    return _ProgramWriter(function, soc).project()


def _resource(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _helpers(kernels: str) -> list[str]:
    used = set(re.findall(r"\w+", kernels))
    paragraphs = _resource("helpers.h").strip().split("\n\n")
    return [f"{each}\n" for each in paragraphs if (name := _HELPER_NAME.search(each)) and name[1] in used]


class _ProgramWriter:
    def __init__(self, function: FuncOp, soc: Soc) -> None:
        self._function, self._soc = function, soc
        self._main, self._tables = Code(), Code()
        self._names: dict[SSAValue, str] = {}
        self._data: dict[str, Array] = {}
        self._kernels: list[str] = []
        self._signatures: dict[tiling.LaunchKey, tuple[str, list[int]]] = {}
        """The name of the kernel of equal launches, and the positions of its arguments among a key's values."""

    def project(self) -> Project:
        function, soc, main = self._function, self._soc, self._main
        with main.block("int main()"):
            main.add("Device device;")
            for position, name in enumerate(argument_names(function)):
                self._read_argument(function.args[position], name, position)
            for op in function.body.block.ops:
                if isinstance(op, tiling.HostOp):
                    self._host_op(op)
                elif isinstance(op, ReturnOp):
                    main.add("device.Synchronize();")
                    for position, value in enumerate(op.operands):
                        size = tensor_type(value).device_bytes
                        main.add(f'device.Write("result{position}.bin", {self._names[value]}, {size});')
        title = f"{function.sym_name.data} for {soc.name}"
        preamble = f'{comment(f"The kernels of {title}.")}\n#pragma once\n\n#include "kernel_operator.h"\n'
        helpers = _helpers("".join(self._kernels))
        headers = {
            "kernels.h": "\n".join([preamble, "using namespace AscendC;\n", *helpers, *self._kernels]),
            "device.h": _resource("device.h"),
        }
        if tables := str(self._tables):
            headers["tables.h"] = (
                f"// The constants that the kernels read.\n#pragma once\n\n#include <cstdint>\n{tables}"
            )
        lines = [
            comment(f"{title}, written by xdsl-ascend."),
            "// It reads arg0.bin and so on from the current folder, and writes result0.bin and so on there.",
            *(f'#include "{name}"' for name in headers),
            "",
            str(main),
        ]
        cmake = _CMAKE.format(architecture=soc.architecture)
        return Project({"main.asc": "\n".join(lines), **headers, "CMakeLists.txt": cmake}, self._data)

    def _define(self, value: SSAValue, hint: str, call: str, remark: str = "") -> None:
        name = self._names[value] = self._main.name(hint.removesuffix("_gm"))
        self._main.add(f"uint8_t* {name} = device.{call};{remark and ' ' + comment(remark)}")

    def _read_argument(self, value: SSAValue, hint: str, position: int) -> None:
        tensor = tensor_type(value)
        self._define(value, hint, f'Read("arg{position}.bin", {tensor.device_bytes})', _described(value))

    def _host_op(self, op: tiling.HostOp) -> None:
        hint = (op.results[0].name_hint if op.results else None) or op.name.partition(".")[2]
        match op:
            case tiling.OutputOp() if op.initial is not None:
                self._read_argument(op.result, hint, list[SSAValue](self._function.args).index(op.initial))
            case tiling.OutputOp():
                size = tensor_type(op.result).device_bytes
                self._define(op.result, hint, f"Allocate({size})", _described(op.result))
            case tiling.WorkspaceOp():
                self._define(op.result, hint, f"Allocate({op.size.value.data})")
            case tiling.ListOp():
                self._define(
                    op.result, hint, f"List({{{', '.join(self._names[each] for each in op.buffers)}}})"
                )
            case tiling.TableOp():
                self._table(op, hint)
            case tiling.LaunchOp():
                self._launch(op)
            case tiling.AiCpuOp():
                work = (each for each in op.walk() if isinstance(each, tiling.Instruction))
                what = ", ".join(dict.fromkeys(f"{each.name} {each.spell_words()}" for each in work))
                raise error_at(
                    op,
                    f"Ascend C has no call for an AI CPU task, and on {self._soc.name} this is one: {what}; "
                    "use types that the vector unit computes in",
                )
            case _:
                raise error_at(op, f"{op.name} has no counterpart in Ascend C")

    def _table(self, op: tiling.TableOp, hint: str) -> None:
        data = bytes_of(op.value)
        if not len(data):
            self._define(op.result, hint, "Allocate(0)")
        elif len(data) > _LARGEST_INLINE_TABLE:
            self._data[file := f"constant{len(self._data)}.bin"] = data
            self._define(
                op.result, hint, f'Read("{file}", {len(data)})', "`xdsl-ascend emit` writes this file"
            )
        else:
            element = Element.from_type(op.element_type) or Element.UI8
            stored = element if element.is_integer else unsigned(element.bits)
            numbers = map(integer_literal if element.is_integer else hex, data.view(stored.dtype).tolist())
            name = self._main.name(f"{hint}_values")
            self._tables.add("", *([] if element.is_integer else [f"// The bits of {element} values."]))
            with self._tables.block(f"static const {CType.of(stored)} {name}[] =", "};"):
                self._tables.add(*re.findall(r"\S.{0,114},", ", ".join(numbers) + ","))
            self._define(op.result, hint, f"Upload({name}, sizeof {name})")

    def _launch(self, op: tiling.LaunchOp) -> None:
        key = tiling.LaunchKey(op)
        values = key.values
        if key not in self._signatures:
            used = {value for each in key.ops for value in each.operands}
            parameters = {value: name for value, name in self._names.items() if value in used}
            name = self._main.name(f"{op.kernel_name.data}_kernel")
            self._kernels.append(write_kernel(op, self._soc, name, parameters))
            positions = {value: position for position, value in enumerate(values)}
            self._signatures[key] = name, [positions[value] for value in parameters]
        name, arguments = self._signatures[key]
        given = ", ".join(self._names[values[position]] for position in arguments)
        self._main.add(f"{name}<<<{op.cores.value.data}, 0, device.stream>>>({given});")


def _described(value: SSAValue) -> str:
    tensor = tensor_type(value)
    return f"{spell(tensor.static_shape)} of {tensor.element}"
