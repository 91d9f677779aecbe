"""Builds Ascend C into an executable with the host's C++ compiler, and keeps the result for the next time."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...hardware.errors import CompileError, suggest
from ...hardware.soc import Soc
from ...hardware.units import Memory
from .messages import reword
from .source import KernelSource, rewrite

INCLUDE = Path(__file__).with_name("include")
RUNTIME = Path(__file__).with_name("runtime.cpp")

_LANGUAGE = (
    "-std=c++20",
    "-w",
    "-fpermissive",
    "-Wno-narrowing",
    "-Wfatal-errors",
    "-fno-diagnostics-show-caret",
)
_CODE = ("-O0", "-g1", "-fno-pie", "-ffp-contract=off", "-pipe")
_OTHER_HEADERS = (
    "acl/acl_base.h",
    "acl/acl_rt.h",
    "kernel_basic_intf.h",
    "kernel_cube_intf.h",
    "kernel_vec_intf.h",
    "kernel_tensor.h",
    "kernel_tpipe.h",
    "kernel_type.h",
    "kernel_tiling/kernel_tiling.h",
    "utils/debug/asc_assert.h",
    "utils/debug/asc_printf.h",
)
"""The vendor's headers whose calls, as far as we have them, are in the two that every source is given."""
_CORE_VERSIONS = {"1001": 100, "2002": 200, "2201": 220, "3002": 300, "3510": 310}
_MAX_SECONDS, _MAX_MEMORY, _MAX_FILE_BYTES = 600, 8 << 30, 64 << 20
"""For each process of the compiler. A few lines of macros or templates can ask for any amount."""
_KEPT_BUILDS = 200
_PAST_A_LIMIT = re.compile(r"limit exceeded|Killed|out of memory|memory exhausted")
_SEE_MANUAL = "note: docs/ascendc.md lists the calls that are supported"


@dataclass(frozen=True)
class BuildOptions:
    soc: Soc
    defines: Mapping[str, object] = field(default_factory=dict[str, object])
    include_dirs: Sequence[Path] = ()
    has_main: bool = True
    name: str | None = None
    tiling: np.dtype[Any] | None = None


@dataclass(frozen=True)
class Executable:
    path: Path
    source: KernelSource


def build(path: Path, options: BuildOptions) -> Executable:
    """The key of a build is its preprocessed text, so a change to any header is seen."""
    if not path.is_file():
        raise CompileError(
            f"{path}: error: {'this is a folder' if path.is_dir() else 'there is no such file'}"
        )
    compiler, folder = find_compiler(), _cache_folder()
    with TemporaryDirectory(prefix="building-", dir=folder) as scratch:
        expanded = Path(scratch, "expanded.ii")
        preprocess = [*compiler, "-E", *_LANGUAGE, *_search_flags(options, folder), "-x", "c++", "-"]
        _run([*preprocess, "-o", expanded], scratch, path, _main_text(path, options.defines))
        text = expanded.read_bytes().decode(errors="surrogateescape")
        source = rewrite(text, str(path), options.has_main, options.name, options.tiling)
        runtime = _runtime(compiler, options.soc, folder, scratch)
        executable = folder / f"{_digest(source.text, runtime.name, *_LANGUAGE, *_CODE)}.program"
        if executable.exists():
            with suppress(OSError):
                executable.touch()
        else:
            built, rewritten = Path(scratch, "program"), Path(scratch, "program.ii")
            rewritten.write_bytes(source.text.encode(errors="surrogateescape"))
            _run([*compiler, *_LANGUAGE, *_CODE, rewritten, runtime, "-no-pie", "-o", built], scratch, path)
            built.replace(executable)
            _evict(folder)
    return Executable(executable, source)


def find_compiler() -> list[str]:
    """The command in `CXX`, or else g++."""
    command = shlex.split(os.environ.get("CXX", "")) or ["g++"]
    if (found := shutil.which(command[0])) is None:
        raise CompileError(
            f"error: Ascend C needs a C++ compiler, and there is no '{command[0]}'\n"
            "note: install g++ 12 or later (on Debian and Ubuntu: apt install g++), or name one in CXX"
        )
    return [found, *command[1:]]


def chip_defines(soc: Soc) -> list[str]:
    """What the header needs to know of the chip."""
    sizes = {
        f"SIM_{memory.name}_BYTES": soc.capacity.get(memory, 0)
        for memory in Memory
        if memory is not Memory.GM
    }
    facts = {
        "__NPU_ARCH__": soc.architecture if soc.architecture.isdecimal() else 0,
        "__CCE_AICORE__": _CORE_VERSIONS.get(soc.architecture, 0),
        "SIM_USABLE_UB_BYTES": soc.usable(Memory.UB),
        "SIM_SUMS_TO_SCALAR": int(bool(soc.widths("sum_to_scalar"))),
    }
    return [f"-D{name}={value}" for name, value in (sizes | facts).items()]


def _search_flags(options: BuildOptions, folder: Path) -> list[str | Path]:
    others = folder / "headers"
    for name in _OTHER_HEADERS:
        if not (others / name).exists():
            (others / name).parent.mkdir(parents=True, exist_ok=True)
            (others / name).touch()
    return [
        *chip_defines(options.soc),
        *(f"-D{name}={_value(value)}" for name, value in options.defines.items() if name.startswith("__")),
        *(f"-I{_as_operand(each)}" for each in options.include_dirs),
        *("-isystem", INCLUDE, "-isystem", others),
    ]


def _main_text(path: Path, defines: Mapping[str, object]) -> str:
    """The user's macros come after our headers, which a name such as `M` would otherwise break."""
    for name, value in defines.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name) or "\n" in _value(value):
            raise CompileError(
                f"error: cannot define {name!r}: a macro needs a C++ name, and a value of one line"
            )
    if set(str(path)) & set('"\n'):
        raise CompileError(
            f"{path}: error: C++ cannot include a path that has a quotation mark or a line break"
        )
    macros = (f"#define {name} {_value(value)}" for name, value in defines.items())
    includes = ("#include <kernel_operator.h>", "#include <acl/acl.h>")
    return "\n".join([*includes, *macros, "#include <assert.h>", f'#include "{path}"\n'])


def _value(value: object) -> str:
    return "1" if value is None else str(int(value) if isinstance(value, bool) else value)


def _as_operand(path: Path) -> str:
    return f"./{path}" if str(path).startswith(("-", "@")) else str(path)


def _runtime(compiler: Sequence[str], soc: Soc, folder: Path, scratch: str) -> Path:
    """It uses nothing of the header that depends on the chip, so one build serves all."""
    binary = Path(compiler[0]).stat()
    built = folder / f"{_digest(_own_sources(), *compiler, str(binary.st_size), str(binary.st_mtime_ns))}.o"
    if not built.exists():
        flags = ("-std=c++20", "-O1", "-g1", "-fno-pie", f"-I{INCLUDE}", *chip_defines(soc))
        _run([*compiler, *flags, "-c", RUNTIME, "-o", Path(scratch, "runtime.o")], scratch)
        Path(scratch, "runtime.o").replace(built)
    return built


@cache
def _own_sources() -> str:
    return "".join(each.read_text(encoding="utf-8") for each in (RUNTIME, *sorted(INCLUDE.rglob("*.h"))))


def _digest(*texts: str) -> str:
    return sha256("\0".join(texts).encode(errors="surrogateescape")).hexdigest()[:32]


def _cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("XDSL_ASCEND_CACHE") or Path(root, "xdsl-ascend"), "ascendc").absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not os.access(folder, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        advice = "note: set XDSL_ASCEND_CACHE to a folder that you can write"
        raise CompileError(f"{folder}: error: cannot keep builds here: {error.strerror}\n{advice}") from None
    return folder


def _evict(folder: Path) -> None:
    with suppress(OSError):  # another process may be evicting too
        for old in sorted(folder.glob("*.program"), key=lambda each: -each.stat().st_mtime)[_KEPT_BUILDS:]:
            old.unlink()


def _run(command: Sequence[str | Path], scratch: str, source: Path | None = None, given: str = "") -> None:
    """Runs the compiler within its limits. If it is interrupted, its own children are stopped too."""
    environment = os.environ | {"LC_ALL": "C", "TMPDIR": scratch}
    limits = f"ulimit -t {_MAX_SECONDS}; ulimit -v {_MAX_MEMORY // 1024}; ulimit -f {_MAX_FILE_BYTES // 512}"
    # Where the user's own limit is lower, `ulimit` fails and that one stays.
    limited = ["/bin/sh", "-c", f'{{ ulimit -c 0; {limits}; }} 2>/dev/null; exec "$@"', "sh", *command]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        limited, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, process_group=0
    ) as compiler:
        try:
            _, errors = compiler.communicate(os.fsencode(given))
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(compiler.pid, signal.SIGKILL)
            raise
    if compiler.returncode:
        raise CompileError(reword(explain(errors.decode(errors="replace"), source)))


def explain(diagnostics: str, source: Path | None) -> str:
    """The compiler's first error in one line, at the user's own place, and as a call that we lack if it is one."""
    error = re.search(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)$", diagnostics, re.MULTILINE)
    if missing := re.search(r"undefined reference to [`'](.*)'", diagnostics):
        return (
            f"{source}: error: {missing[1]} is declared but never defined; #include the file that defines it"
        )
    if error is None and _PAST_A_LIMIT.search(diagnostics):
        return (
            f"{source}: error: the C++ compiler passed a limit: {_MAX_SECONDS} s, {_MAX_MEMORY >> 30} GiB of memory, "
            f"or {_MAX_FILE_BYTES >> 20} MiB of expanded source or of program"
        )
    if error is None:
        return f"error: the C++ compiler failed; it must be g++ 12 or later\n{diagnostics.strip()[:2000]}"
    places = re.findall(
        r"^(.+?):(\d+):(?:\d+:)? +(?:required from|in .* expansion)", diagnostics, re.MULTILINE
    )
    own = [each for each in (error.group(1, 2), *places) if not each[0].startswith((str(INCLUDE), "/usr/"))]
    file, line = own[0] if own else error.group(1, 2)
    return f"{file}:{line}: error: {_cause(error[3])}"


def _cause(error: str) -> str:
    if found := re.match(r"attempt to use poisoned .(\w+)", error):
        return f"{found[1]} is unsupported\nnote: test ASCEND_IS_AIV or ASCEND_IS_AIC, or define it yourself with -D"
    if found := re.match(r"(.+): No such file or directory", error):
        advice = (
            "note: if it is yours, add its folder with -I or include_dirs; if it is CANN's, it is unsupported"
        )
        return f"cannot find the header {found[1]}\n{advice}"
    if found := re.search(
        r"'(\w+)'.* (?:is not a member of|in namespace|in '(?:enum |struct |class )?)'? ?'?AscendC\b", error
    ):
        return f"{found[1]} is unsupported{_nearest(found[1])}\n{_SEE_MANUAL}"
    if found := re.search(
        r"'AscendC::(\w+)' has not been declared|AscendC::.* has no member named '(\w+)'", error
    ):
        return f"{found[1] or found[2]} is unsupported\n{_SEE_MANUAL}"
    if found := re.search(r"no matching function for call to '(?:[^(]*::)??(\w+)(?:<.*>)?\(", error):
        if found[1] in _our_names():
            cause = f"this form of {found[1]} is unsupported, or its arguments are wrong"
            return f"{cause}\nnote: {error[:400]}\n{_SEE_MANUAL}"
    elif found := re.search(
        r"'(\w+)' (?:was not declared|has not been declared|does not name a)|no arguments to '(\w+)' that depend",
        error,
    ):
        name = found[1] or found[2]
        return (
            f"{name} is not declared: it is unsupported Ascend C, or a mistake{_nearest(name)}\n{_SEE_MANUAL}"
        )
    return error[:600]


def _nearest(name: str) -> str:
    """Only for a slip of case. A call that is merely spelled alike does something else."""
    return suggest(name, [each for each in _our_names() if each.lower() == name.lower() and each != name])


@cache
def _our_names() -> frozenset[str]:
    return frozenset(re.findall(r"\b(?:[A-Z][a-z]|T[A-Z]|acl)\w+", re.sub(r"//.*", "", _own_sources())))
