"""Mutates valid programs and chip descriptions, and collects whatever ends in anything but a clear error.

A long run: `python test/support/fuzzer.py --seconds 600 --save crashes`.
"""

import re
import resource
import signal
import tempfile
import time
import traceback
import warnings
from argparse import ArgumentParser
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache, lru_cache
from io import StringIO
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
from graphs import COMMON, FAMILIES, random_graph
from programs import ROOT
from random_attention import random_attention
from random_products import random_product
from random_windows import random_network
from xdsl.printer import Printer
from xdsl_ascend import api
from xdsl_ascend.api.checking.comparison import first_difference, result_tolerances
from xdsl_ascend.api.checking.pipelines import apply_pass, parse_passes
from xdsl_ascend.api.samples import random_array
from xdsl_ascend.api.source import load_module, parse, print_module
from xdsl_ascend.dialects import fusion
from xdsl_ascend.dialects.binding import size_names
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.dialects.target import target
from xdsl_ascend.dialects.tiling import TILING, is_lowered
from xdsl_ascend.dialects.warnings import collect_warnings
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.interpreter.device.faults import OverBudget

CPU_SECONDS_A_CASE = 10
CASES_A_PROGRAM = 10
MAX_BYTES_RUN = 1 << 22
CHIPS = ("910B2", "910B2", "950PR_9589", "310P3", "910A", "310B1")

_TOKEN = re.compile(r'"[^"\n]*"|[%@!#^]?[A-Za-z_][\w.]*|%\d+|\d[\w.]*|->|\s+|.')
_FUNCTION = re.compile(r"^(?:func\.func|(?:builtin\.)?module) .*?^}$", re.MULTILINE | re.DOTALL)
_ALIAS = re.compile(r"^([!#]\w+) = .*", re.MULTILINE)
_INSTRUCTION = re.compile(r"^( +)tiling\..*[^{\n]\n(?:\1 +\S.*\n)*", re.MULTILINE)
_SCHEDULE = re.compile(r"(?<=#fusion.schedule<)[^>]*")
_ON_THE_DEVICE = ("refused by the device", "refused as Ascend C", "accepted")
_GROUPS = {"tiling": 5, "fusion": 2, "ascend": 2, "invalid": 1}
"""How often each group of the lit tests' functions is drawn. Within it, long ones are drawn most."""
_LAYERS = {"a product": random_product, "an attention": random_attention, "a network": random_network}
_STAGES = (
    "",
    "",
    "convert-ascend-to-fusion{soc=CHIP},fusion-select-schedule",
    "convert-ascend-to-fusion{soc=CHIP},fusion-select-schedule",
    "ascend-compile{soc=CHIP}",
)
_NUMBERS = [*map(str, (-1, 0, 1, 2, 3, 31, 32, 33, 255, 4096, 65536, 2**31, 2**40, 2**63 - 1, 2**64)), "1e99"]
_ODDITIES = ["\0", "é", "²", '"', '""', '"\\FF"', "0x", "-", "n", "9" * 5000, "(", "[", "{", "<", "[]", "nan"]
_FAMILIES = [
    r"-?\d.*",
    r"%.*",
    r"ascend\..*",
    r"fusion\..*",
    r"tiling\..*",
    r"arith\..*",
    r"u?i\d+|b?f\d\w*|index",
    r"gm|ub|l1|l0.|bt|fix",
    r"mte\d|[vsm]|all",
    r'".*',
    r"\w+",
    r"(?s).*",
]


class Crash(Exception):
    """The product failed in a way that raises nothing by itself."""


class _Hang(BaseException):
    """Not an `Exception`, so that the product's handlers let it through."""


def case(seed):
    """A program and a chip, which is a name or a description. One of the two is mutated."""
    rng, (text, chip) = Random(seed), original(seed // CASES_A_PROGRAM)
    if "ascend.soc" not in text and rng.random() < 0.2:
        return text, _mutant_chip(rng)
    return mutant(text, rng), chip


@lru_cache(maxsize=1)
def original(seed):
    """A program to mutate and its chip: a function of the lit tests, or a random graph at some stage of lowering."""
    rng = Random(seed)
    if rng.random() < 0.6:
        (group,) = rng.choices(list(_GROUPS), _GROUPS.values())
        texts = tested_functions()[group]
        (text,) = rng.choices(texts, [text.count("\n") ** 1.5 for text in texts])
        if rng.random() < 0.5:
            text = _with_few_instructions(text, rng)
        chip = _chip_that_takes(text, rng)
    else:
        text, chip = _random_program(rng)
    with suppress(api.AscendError):
        if pipeline := rng.choice(_STAGES):
            text = print_module(_after(pipeline.replace("CHIP", chip), load_module(text)))
        if rng.random() < 0.15:
            text = _generic(text)
    return text, chip


def outcome(seed):
    """How far a case gets, or else the exception that ends it."""
    text, chip = case(seed)
    with tempfile.TemporaryDirectory() as folder:
        if chip.startswith("extends"):
            Path(folder, "chip.toml").write_text(chip, encoding="utf-8")
            chip = Path(folder, "chip.toml")
        try:
            with _cpu_limit(), warnings.catch_warnings(action="error"):
                return _try_program(text, chip, Random(seed))
        except (Exception, _Hang) as error:
            return error


def mutant(text, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        weights = 85, 15, 50 * bool(_SCHEDULE.search(text))
        (mutate,) = rng.choices([_mutate_tokens, _mutate_lines, _mutate_schedule], weights)
        text = mutate(text, rng) or " "
    return text


def _try_program(text, soc, rng):
    """How far a program gets. An error that only wraps a slip of our own code is raised as that slip."""
    stage = "refused by the parser or a verifier"
    try:
        module = load_module(text + "\n")
        sizes = {name: rng.choice([0, 1, 5, 16]) for name in sorted(size_names(entry_function(module)))}
        stage = "refused by the compiler"
        chip = None if "ascend.soc" in module.attributes else soc
        if is_lowered(module):
            target(module, chip)
            with collect_warnings():
                _after(rng.choice(["tiling-allocate", "tiling-allocate,tiling-insert-sync"]), module)
        program = api.compile(module, soc=chip, sizes=sizes, max_instructions=50_000)
        stage = "refused by the device"
        _run(program, module, sizes)
        stage = "refused as Ascend C"
        if program.is_lowered:
            assert "int main(" in program.ascend_c
    except api.AscendError as error:
        if (cause := error.__context__) and _is_slip(cause):
            raise cause from None
        return stage
    return "accepted"


def _run(program, module, sizes):
    types = [program.signature.bound_type(index, sizes) for index in range(len(program.signature.types))]
    tensors = (value.type for op in parse(program.ir).walk() for value in op.results)
    if sum(getattr(tensor, "device_bytes", 0) for tensor in (*types, *tensors)) > MAX_BYTES_RUN:
        program.estimate()
        return
    arrays = [random_array(np.random.default_rng(0), tensor) for tensor in types]
    if program.is_lowered:
        printed = []
        with suppress(api.DeviceFault):  # a fault that the checks find would hide what comes after it
            program.run(*arrays, check=False, printer=printed.append)
        with suppress(api.DeviceFault):
            program.timeline()
        program.run(*arrays, printer=printed.append)
        return
    try:
        outputs = program.run(*arrays).outputs
    except api.DeviceFault as fault:
        if fault.kind == "limit" and (program.soc.name == "chip" or isinstance(fault, OverBudget)):
            raise  # a mutant chip may allow less than any real one
        if fault.kind in ("uninitialised", "overlap", "race") and "fusion." in print_module(module):
            raise  # a mutant's groups may leave part of a buffer out, or write it twice
        raise Crash(f"a generated kernel faults: {fault}") from fault
    expected = api.evaluate(module, *arrays, sizes=sizes)
    if difference := first_difference(outputs, expected, result_tolerances(entry_function(module))):
        raise Crash(f"the device differs from the reference: {difference}")


def _is_slip(error):
    raiser = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    slips = ArithmeticError | AssertionError | AttributeError | LookupError | TypeError | ValueError
    return isinstance(error, slips) and not isinstance(error, UnicodeError) and _is_ours(raiser)


def _is_ours(raiser):
    return raiser.is_relative_to(ROOT) and ".venv" not in raiser.parts


def _mutant_chip(rng):
    """An architecture's description with a chip's keys on top, and a line or two changed."""
    name = rng.choice(["2201", "3510", "common"])
    lines = (ROOT / "hardware" / "architectures" / f"{name}.toml").read_text(encoding="utf-8").splitlines()
    lines = [line.partition("#")[0] for line in lines if not line.startswith(("#", "extends"))]
    return f'extends = "{"950PR_9589" if name == "3510" else "910B2"}"\n' + mutant("\n".join(lines), rng)


@cache
def tested_functions():
    """The functions of the lit tests, in groups: kernels, `fusion` modules, graphs, and those meant to be refused."""
    groups = defaultdict(list)
    for path in sorted((ROOT / "test" / "filecheck").glob("*/*.mlir")):
        for part in path.read_text(encoding="utf-8").split("// -----") * (path.parent.name != "linalg"):
            for text in _functions(re.sub(r"//.*", "", part)):
                dialect = next((name for name in ("tiling", "fusion") if f"{name}.launch" in text), "ascend")
                groups["invalid" if "invalid" in path.stem else dialect].append(text)
    return groups


def _functions(text):
    """Each function, or module with attributes, after the aliases that it needs."""
    for match in _FUNCTION.finditer(text):
        function = match[0]
        for alias in reversed(list(_ALIAS.finditer(text, 0, match.start()))):
            if re.search(rf"{alias[1]}\b", function):
                function = f"{alias[0]}\n{function}"
        yield function


def _with_few_instructions(text, rng):
    """So that mutations reach each instruction of a long kernel, and no other one faults first."""
    lines = [line[0] for line in _INSTRUCTION.finditer(text)]
    kept = rng.sample(lines, min(len(lines), rng.randint(1, 2)))
    return _INSTRUCTION.sub(lambda line: line[0] * (line[0] in kept), text)


def _chip_that_takes(text, rng):
    """Some ops are on few chips. If none takes the program, any will do."""
    with suppress(api.AscendError):
        module = load_module(text)
        for chip in rng.sample(CHIPS, len(CHIPS)) * is_lowered(module):
            with suppress(api.AscendError), collect_warnings():
                return api.compile(_after(f"tiling-allocate{{soc=Ascend{chip}}}", module.clone())).soc.name
    return "950PR_9589" if re.search(r"f[48]E|hif8", text) else rng.choice(CHIPS)


def _random_program(rng):
    seed, kind = rng.randrange(1 << 32), rng.choice([*FAMILIES, "layouts", "layouts", *_LAYERS])
    if kind in _LAYERS:
        text, options = _LAYERS[kind](seed)
        return text, options["soc"]
    families = [kind] if kind in FAMILIES else []
    chip = rng.choice(CHIPS)
    types = load_soc(chip).types if kind == "layouts" else COMMON
    return random_graph(seed, types, steps=3, max_count=500, families=families).text, chip


def _after(pipeline, module):
    for step in parse_passes(pipeline):
        apply_pass(step, module)
    return module


def _generic(text):
    stream = StringIO()
    Printer(stream, print_generic_format=True).print_op(parse(text))
    return stream.getvalue()


@cache
def _family(token):
    return next(pattern for pattern in _FAMILIES if re.fullmatch(pattern, token))


@cache
def _vocabulary():
    words = defaultdict(list)
    texts = (text for group in tested_functions().values() for text in group)
    for token in sorted({token for text in texts for token in _TOKEN.findall(text)}):
        words[_family(token)].append(token)
    return words | {_family("0"): _NUMBERS}


def _mutate_tokens(text, rng):
    tokens = _TOKEN.findall(text)
    families = defaultdict(list)
    for index, token in enumerate(tokens):
        families[_family(token)].append(index)
    family = rng.choice([*families, *[_family("0")] * 12 * (_family("0") in families)])
    old = tokens[at := rng.choice(families[family])]
    new = rng.choice([tokens[rng.choice(families[family])], rng.choice(_vocabulary().get(family) or [old])])
    if old.isdecimal() and len(old) < 20 and rng.random() < 0.3:
        new = str(_near(int(old), rng))
    match rng.choices(["one", "every", "drop", "odd", "cut"], [8, 8, 2, 2, 0.3])[0]:
        case "one":
            tokens[at] = new
        case "every":  # which often leaves the program valid
            tokens = [new if token == old else token for token in tokens]
        case "drop":
            del tokens[at : at + rng.choice([1, 2, 3, 6])]
        case "odd":
            tokens[at : at + rng.randrange(2)] = [rng.choice(_ODDITIES)]
        case _:
            del tokens[at:]
    return "".join(tokens)


def _near(number, rng):
    return rng.choice([number - 1, number + 1, number // 2, number * 2, number + 16, number * 1000])


def _mutate_schedule(text, rng):
    """Drops some fields of a schedule, and changes or adds one."""
    match = rng.choice(list(_SCHEDULE.finditer(text)))
    given = dict(re.findall(r"(\w+) = (\[[^]]*]|\w+)", match[0]))
    name = rng.choice([*given, *given, *(field.name for field in fields(fusion.Schedule))])
    is_list = name.endswith(("tile", "order"))
    old = given.get(name, given.get("tile", "16") if is_list else "2")
    numbers = [int(number) for number in re.findall(r"\d{1,20}", old)] or [1]
    at = rng.randrange(len(numbers))
    numbers[at] = rng.choice([1, _near(numbers[at], rng), _near(numbers[at], rng), rng.choice(_NUMBERS)])
    if name == "order":
        numbers = rng.sample(range(len(numbers)), len(numbers))
    kept = {name: value for name, value in given.items() if rng.random() < 0.7}
    kept[name] = f"[{', '.join(map(str, numbers))}]" if is_list else numbers[0]
    schedule = ", ".join(f"{name} = {value}" for name, value in kept.items())
    return text[: match.start()] + schedule + text[match.end() :]


def _mutate_lines(text, rng):
    lines = text.split("\n")
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randint(0, len(lines)), line)
    return "\n".join(lines)


@contextmanager
def _cpu_limit():
    def stop(*_):
        raise _Hang(f"no end after {CPU_SECONDS_A_CASE} s of processor time")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_CASE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _kind(error):
    """The exception's type, and the last function of the product that it passed through."""
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    ours = [frame for frame in frames if not re.search(r"/(lib|test)/|^<", frame.filename)] or frames
    return f"{type(error).__name__}-{Path(ours[-1].filename).stem}-{ours[-1].name}"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of processor time")
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--save", type=Path, required=True, help="a folder for a case of each kind of crash")
    args = parser.parse_args()
    args.save.mkdir(exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    tally, reached = Counter(), Counter()
    for seed in count(args.seed):
        ending = outcome(seed)
        tally[kind := ending if isinstance(ending, str) else _kind(ending)] += 1
        if kind in _ON_THE_DEVICE:
            reached.update(set(re.findall(r"\b(?:fusion|tiling)\.\w+", case(seed)[0])))
        if kind is not ending and tally[kind] <= 3:
            parts = (*case(seed), "".join(traceback.format_exception(ending)))
            for suffix, text in zip(("mlir", "chip", "log"), parts, strict=True):
                (args.save / f"{kind}-{seed}.{suffix}").write_text(text, encoding="utf-8")
            print(f"seed {seed}: {kind}: {str(ending)[:200]}", flush=True)
        if time.process_time() > args.seconds:
            break
    print(f"{tally.total():,} cases", *(f"{n:8,} {kind}" for kind, n in tally.most_common()), sep="\n")
    ops = sorted((reached[op.name], op.name) for op in (*fusion.FUSION.operations, *TILING.operations))
    print(
        "the ops in the fewest mutants that reached the device:",
        *(f"{n:8,} {op}" for n, op in ops[:10]),
        sep="\n",
    )


if __name__ == "__main__":
    main()
