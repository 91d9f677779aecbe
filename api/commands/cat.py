"""Replay a call of aclnnCat: its status or its route, its steps and what they cost.

A tensor is a shape, then any of a type, a format, strides, an offset and a repeat, with colons between:
4x3:f16, 4x3:torch.half:strides=8,1, 2x4x3:ACL_FLOAT:NCL, or 17x32:bfloat16:x40 for forty such inputs.
"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ...dialects.aclnn import DEFAULT_FORMAT
from ...hardware.catalog import DEFAULT_SOC, load_soc
from ...hardware.errors import CompileError
from ...hardware.soc import Soc
from ...lowering.aclnn_to_ascend.checks import natural_output
from ..aclnn import AclnnError, Plan, Status, Tensor, plan_cat
from .cat_summary import print_summary
from .cat_syntax import TensorText, parse_inputs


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
    parser.add_argument("--soc", default=DEFAULT_SOC, help=f"a chip's name or file (default: {DEFAULT_SOC})")
    parser.add_argument("--plan-only", action="store_true", help="leave out the costs, which need compiling")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def main(args: Namespace) -> int:
    soc = load_soc(args.soc)
    facts: dict[str, Any] = {"soc": soc.name}
    try:
        inputs = parse_inputs(args.inputs, args.dtype)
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
        print_summary(facts)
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
