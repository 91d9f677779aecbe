"""Cut the supported parts out of a whole ONNX model, and rank them by modelled time.

Shapes are inferred from those of the inputs, with --size for each dynamic dimension. Where that leaves shapes
unknown, give real values for all inputs: the shapes are then learnt from one run of onnx.reference.

Parts that are the same program, as in repeated layers, share a row. A node with a type that the chip lacks is
left out, and random ops are seeded. The share of FLOPs counts two for each multiply-add of a product, and one for
each element of any other op that computes.
"""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...dialects.locations import printable
from ...dialects.signature import entry_function
from ...dialects.sizes import names, spell
from ...dialects.tensor import tensor_type
from ...hardware.catalog import DEFAULT_SOC, load_soc, read_chip
from ...hardware.errors import InputError
from ...interop.onnx.frontend import require_onnx
from ..arguments import Signature
from ..files.output_files import make_folder, write_text
from ..reports.summary import all_assumed, counted, tally
from ..source import print_module
from .options import add_chip_option, add_input_options, add_size_option, given_inputs, whole_number
from .terminal import print_table, progress_bar

if TYPE_CHECKING:  # these need the onnx package, and `xdsl-ascend --help` must not
    from ...interop.onnx.survey import Survey
    from ..scan import RankedPart, Scan

_HEADINGS = ("rank", "copies", "fused us", "unfused us", "launches", "largest result", "first node", "ops")
_MAX_OPS_LISTED = 4


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="an .onnx model")
    add_chip_option(parser, DEFAULT_SOC)
    add_size_option(parser)
    add_input_options(parser)
    add("--top", type=whole_number(1), default=10, metavar="N", help="the parts to list (default: 10)")
    add("--save", type=Path, metavar="FOLDER", help="write each part there as IR, in part-RANK.mlir")
    add("--json", action="store_true", help="print every part and every count as JSON")


def main(args: Namespace) -> int:
    require_onnx(args.file)
    from ..scan import scan

    soc = load_soc(chip := read_chip(args.soc))
    survey = _survey(args)
    if args.save:
        make_folder(args.save)
    with progress_bar("estimating") as progress:
        found = scan(survey, chip, progress)
    for rank, ranked in enumerate(found.ranking if args.save else (), 1):
        write_text(args.save / f"part-{rank}.mlir", print_module(ranked.copies[0].module, locations=True))
    if args.json:
        print(json.dumps({"soc": soc.name, **_as_json(found)}, indent=2))
        return 0
    left_out = found.left_out.total()
    print(printable(f"{args.file} on {soc.name}: {counted(found.timed + found.folded + left_out, 'node')}"))
    print(f"  {found.timed:,} timed, {found.folded:,} folded (constants and shapes), {left_out:,} left out")
    _print_ranking(found, args.top)
    _print_left_out(found, has_inputs=bool(args.input or args.inputs))
    if soc.timing.basis == "assumed":
        print(printable(f"note: {all_assumed(soc)}"))
    return 0


def _survey(args: Namespace) -> Survey:
    from ...interop.onnx.model import load_model
    from ...interop.onnx.survey import Surveyor

    model = load_model(args.file)
    surveyor = Surveyor(model)
    types = surveyor.inputs
    sizes = frozenset(name for kind in types.values() for extent in kind.shape for name in names(extent))
    signature = Signature(tuple(types), tuple(types.values()), sizes)
    given, bound = given_inputs(args, signature)
    if not given:
        return surveyor.infer(bound)
    arrays = {signature.names[index]: array for index, array in given.items()}
    if missing := [info.name for info in model.inputs if info.name not in arrays]:
        raise InputError(f"error: a run of the model needs all its inputs; give {', '.join(missing)} too")
    return surveyor.observe(arrays)


def _print_ranking(found: Scan, top: int) -> None:
    if not found.ranking:
        return
    parts = sum(len(ranked.copies) for ranked in found.ranking)
    fused = sum(ranked.fused_us for ranked in found.ranking)
    unfused = sum(ranked.unfused_us for ranked in found.ranking)
    print(
        f"\n{counted(parts, 'part')} of {counted(len(found.ranking), 'kind')}: "
        f"{fused:,.1f} us fused and {unfused:,.1f} us unfused, modelled. Times cover all copies."
    )
    rows = [_row(rank, ranked) for rank, ranked in enumerate(found.ranking[:top], 1)]
    print_table([_HEADINGS, *rows], ">>>>><<<", "  ")
    if rest := found.ranking[top:]:
        print(f"  and {len(rest):,} more, {sum(ranked.fused_us for ranked in rest):,.1f} us fused; see --top")


def _row(rank: int, ranked: RankedPart) -> list[str]:
    part = ranked.copies[0]
    *_, terminator = entry_function(part.module).body.block.ops
    largest = max(map(tensor_type, terminator.operands), key=lambda result: result.device_bytes)
    return [
        str(rank),
        f"{len(ranked.copies):,}",
        f"{ranked.fused_us:,.1f}",
        f"{ranked.unfused_us:,.1f}",
        f"{ranked.fused.launches + ranked.fused.aicpu_tasks} of {ranked.unfused.launches + ranked.unfused.aicpu_tasks}",
        f"{spell(largest.shape)} {largest.element}",
        part.nodes[0].name,
        tally(Counter(node.kind for node in part.nodes), _MAX_OPS_LISTED),
    ]


def _print_left_out(found: Scan, has_inputs: bool) -> None:
    from ...interop.onnx.parts import UNKNOWN_SHAPE

    by_reason: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (kind, reason), count in found.left_out.items():
        by_reason[reason][kind] = count
    if by_reason:
        known = " of the nodes whose shapes are known" * (UNKNOWN_SHAPE in by_reason)
        print(f"\nleft out, with {found.flops_left_out:.1%} of the FLOPs{known}:")
    for reason, kinds in sorted(by_reason.items(), key=lambda entry: -entry[1].total()):
        print(printable(f"  {kinds.total():>5,}  {reason}: {tally(kinds, len(kinds))}"))
    if UNKNOWN_SHAPE in by_reason and not has_inputs:
        print("note: give real inputs with --inputs FILE to learn the unknown shapes from a run")


def _as_json(found: Scan) -> dict[str, Any]:
    parts = [
        {
            "fused_us": ranked.fused_us,
            "unfused_us": ranked.unfused_us,
            "fused": asdict(ranked.fused),
            "unfused": asdict(ranked.unfused),
            "ops": [node.kind for node in ranked.copies[0].nodes],
            "copies": [
                {"nodes": [node.name for node in part.nodes], "inputs": part.inputs, "outputs": part.outputs}
                for part in ranked.copies
            ],
        }
        for ranked in found.ranking
    ]
    left_out = [
        {"op": op, "reason": why, "nodes": count} for (op, why), count in found.left_out.most_common()
    ]
    return {
        "timed": found.timed,
        "folded": found.folded,
        "parts": parts,
        "left_out": left_out,
        "flops_left_out": found.flops_left_out,
    }
