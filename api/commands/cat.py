"""Replay a call of aclnnCat: its status or its route, its steps and what they cost.

A tensor is a shape, then any of a type, a format, strides, an offset and a repeat, with colons between:
4x3:f16, 4x3:torch.half:strides=8,1, 2x4x3:ACL_FLOAT:NCL, or 17x32:bfloat16:x40 for forty such inputs.

A type is spelled as in the IR, torch, NumPy or ACL: i8 has 8 bits, and float and int have 32. A shape may also be
4,3 or [], and a repeat repeat=40, up to 100,000 inputs in all. The format is ND by default. Strides and the
offset count elements, and the offset affects no decision and no cost.

The JSON has `soc`, `status`, `status_name`, and either `cause` or `route`, `ruled_out`, `steps`,
`workspace_bytes`, `concat_v2_tiling` and the reports `aclnn` and `fused`. The exit status is 2 for a refused
call.
"""

import json
import re
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from ...dialects.aclnn import DEFAULT_FORMAT
from ...dialects.locations import printable
from ...dialects.sizes import spell
from ...hardware.catalog import DEFAULT_SOC, load_soc
from ...hardware.errors import CompileError, InputError, suggest
from ...hardware.soc import Soc
from ...lowering.aclnn_to_ascend.checks import is_format, natural_output
from ..aclnn import AclnnError, Plan, Status, Tensor, plan_cat
from ..reports.summary import counted
from .options import add_chip_option
from .terminal import print_table

MAX_INPUTS = 100_000

_NULL = ("null", "none")
_SHAPE = re.compile(r"[-\d\[(].*", re.DOTALL)
_NUMBER = re.compile(r"-?[0-9]{1,19}")
_REPEAT = re.compile(r"[x*]([0-9]+)")
_KEYS = ("dtype", "strides", "offset", "format", "repeat")

_END_ROWS = 8
"""How many rows a long table of steps shows at each end."""

_COSTS = {
    "launches": ("launches", ","),
    "aicpu_tasks": ("AI CPU tasks", ","),
    "gm_read_bytes": ("gm bytes read", ","),
    "gm_write_bytes": ("gm bytes written", ","),
    "time_us": ("modelled time, us", ",.2f"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="TENSOR",
        help="SHAPE[:TYPE][:FORMAT][:strides=S,S][:offset=N][:xN], or null",
    )
    parser.add_argument("--dim", type=int, default=0, help="the axis to join along (default: 0)")
    parser.add_argument("--dtype", default="f32", help="the type of inputs that name none (default: f32)")
    parser.add_argument(
        "--out",
        default="",
        metavar="TENSOR",
        help="the output; what it leaves out is as torch.cat would have it",
    )
    add_chip_option(parser, DEFAULT_SOC)
    parser.add_argument("--plan-only", action="store_true", help="leave out the costs, which need compiling")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: Namespace) -> int:
    soc = load_soc(args.soc)
    facts: dict[str, Any] = {"soc": soc.name}
    try:
        inputs = _parse_inputs(args.inputs, args.dtype)
        out = _output(args.out, inputs, args.dim, soc)
        plan = plan_cat(inputs, args.dim, out, soc=args.soc)
    except AclnnError as error:
        facts |= _status(error.status) | {"cause": error.cause}
    else:
        facts |= _status(Status.ACLNN_SUCCESS) | _decisions(plan)
        facts |= {} if args.plan_only or not plan.steps else _costs(plan)
    if args.json:
        print(json.dumps(facts, indent=2))
    else:
        _print_summary(facts)
    return 2 if facts["status"] else 0


def _output(text: str, inputs: Sequence[Tensor | None], dim: int, soc: Soc) -> Tensor | None:
    if (typed := TensorText.parse(text)) is None:
        return None
    if typed.repeat != 1:
        raise typed.error("an output cannot be repeated")
    if {"shape", "dtype"} <= typed.parts.keys():
        # Checks that fail for these inputs are left to the call, which may find fault with the output first.
        formats = (tensor.format for tensor in inputs if tensor and tensor.shape != (0,))
        return typed.tensor(format=next(formats, DEFAULT_FORMAT))
    natural = natural_output(inputs, dim, soc)
    return typed.tensor(shape=natural.shape, dtype=natural.dtype, format=natural.format)


def _status(status: Status) -> dict[str, Any]:
    return {"status": status.value, "status_name": status.name}


def _decisions(plan: Plan) -> dict[str, Any]:
    return {
        "route": plan.route,
        "ruled_out": plan.ruled_out,
        "steps": [
            {
                "name": step.kernel.value,
                "inputs": len(step.operands),
                "shape": step.result.shape,
                "dtype": str(step.result.element),
                "bytes": step.result.device_bytes,
            }
            for step in plan.queue.launches
        ],
        "workspace_bytes": plan.workspace_bytes,
        "concat_v2_tiling": plan.tiling and asdict(plan.tiling),
    }


def _costs(plan: Plan) -> dict[str, Any]:
    try:
        return {"aclnn": asdict(plan.program.estimate()), "fused": asdict(plan.fused_program.estimate())}
    except CompileError as error:
        # A call can be planned for tensors that no chip could hold.
        return {"not_costed": str(error)}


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


def _parse_inputs(texts: Sequence[str], dtype: str) -> list[Tensor | None]:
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


def _print_summary(facts: Mapping[str, Any]) -> None:
    print(f"aclnnCat on {printable(facts['soc'])}: status {facts['status']} ({facts['status_name']})")
    if facts["status"]:
        print(f"cause: {printable(facts['cause'])}")
        return
    if not facts["steps"]:
        print("no steps: no input has elements")
        return
    print(f"route: {facts['route']}")
    for route, reason in facts["ruled_out"].items():
        print(f"  not {route}: {printable(reason)}")
    _print_steps(facts["steps"])
    print(f"workspace: {facts['workspace_bytes']:,} bytes")
    if facts["concat_v2_tiling"]:
        _print_split(facts["concat_v2_tiling"])
    if "aclnn" in facts:
        _print_costs(facts["aclnn"], facts["fused"])
    elif "not_costed" in facts:
        print(f"not costed: {facts['not_costed']}")


def _print_steps(steps: Sequence[Mapping[str, Any]]) -> None:
    counts = Counter(step["name"] for step in steps)
    print(f"steps: {', '.join(f'{count:,} {name}' for name, count in counts.items())}")
    rows = [
        [
            f"{len(list(run)):,} x",
            step["name"],
            counted(step["inputs"], "tensor"),
            f"-> {spell(step['shape'])} {step['dtype']}",
            counted(step["bytes"], "byte"),
        ]
        for step, run in groupby(steps)
    ]
    if (hidden := len(rows) - 2 * _END_ROWS) > 1:
        rows[_END_ROWS:-_END_ROWS] = [["...", f"{hidden:,} more rows, which --json lists"]]
    print_table(rows, "><<<>", "  ")


def _print_split(tiling: Mapping[str, Any]) -> None:
    cores, per_round = tiling["block_dim"], tiling["elements_per_loop"]
    print(f"ConcatDV2 uses {counted(cores, 'core')}, with up to {per_round:,} elements a round:")
    rows = [["core", "elements", "rounds", "stops in input", "after elements"]]
    for core, stop in enumerate(zip(tiling["end_tensor"], tiling["end_offset"], strict=True)):
        keys = ("tail_core_elements", "tail_loops") if core == cores - 1 else ("elements_per_core", "loops")
        rows.append([f"{number:,}" for number in (core, *(tiling[key] for key in keys), *stop)])
    print_table(rows, ">>>>>", "  ")


def _print_costs(stepwise: Mapping[str, Any], fused: Mapping[str, Any]) -> None:
    print(f"cost (this chip's time constants are {stepwise['time_basis']}):")
    rows = [
        [label, format(stepwise[key], style), format(fused[key], style)]
        for key, (label, style) in _COSTS.items()
    ]
    print_table([["", "these steps", "fused"], *rows], "<>>", "  ")
