"""What `xdsl-opt` finds through the `xdsl.universe` entry point."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from xdsl.universe import Universe


def _lazy(module: str, name: str) -> Callable[[], Any]:
    return lambda: getattr(import_module(f"..{module}", __package__), name)


UNIVERSE = Universe(
    all_dialects={
        "ascend": _lazy("dialects.ascend", "ASCEND"),
        "aclnn": _lazy("dialects.aclnn", "ACLNN"),
        "fusion": _lazy("dialects.fusion", "FUSION"),
        "tiling": _lazy("dialects.tiling", "TILING"),
    },
    all_passes={
        "ascend-bind-sizes": _lazy("transforms.ascend.bind_sizes", "BindSizesPass"),
        "ascend-compile": _lazy("lowering.pipeline", "CompilePass"),
        "ascend-cse": _lazy("transforms.ascend.cse", "CsePass"),
        "ascend-inline": _lazy("transforms.ascend.inline", "InlinePass"),
        "ascend-optimize-casts": _lazy("transforms.ascend.optimize_casts", "OptimizeCastsPass"),
        "ascend-place": _lazy("transforms.ascend.place", "PlacePass"),
        "ascend-unify-concat-inputs": _lazy("transforms.ascend.unify_concat_inputs", "UnifyConcatInputsPass"),
        "convert-aclnn-to-ascend": _lazy("lowering.aclnn_to_ascend.conversion", "AclnnToAscendPass"),
        "convert-ascend-to-fusion": _lazy("lowering.ascend_to_fusion.conversion", "AscendToFusionPass"),
        "convert-ascend-to-linalg": _lazy("interop.linalg.to_linalg", "AscendToLinalgPass"),
        "convert-ascend-to-tiling": _lazy("lowering.pipeline", "AscendToTilingPass"),
        "convert-fusion-to-tiling": _lazy("lowering.fusion_to_tiling.conversion", "FusionToTilingPass"),
        "convert-linalg-to-ascend": _lazy("interop.linalg.from_linalg", "LinalgToAscendPass"),
        "fusion-align-rows": _lazy("transforms.fusion.align_rows", "AlignRowsPass"),
        "fusion-legalize": _lazy("transforms.fusion.legalize.pattern", "LegalizePass"),
        "fusion-roll-groups": _lazy("transforms.fusion.roll_groups", "RollGroupsPass"),
        "fusion-select-schedule": _lazy("lowering.fusion_to_tiling.select_schedule", "SelectSchedulePass"),
        "fusion-share-reads": _lazy("transforms.fusion.share_reads", "ShareReadsPass"),
        "tiling-allocate": _lazy("transforms.tiling.allocate", "AllocatePass"),
        "tiling-insert-sync": _lazy("transforms.tiling.insert_sync", "InsertSyncPass"),
    },
    all_targets={
        "ascend-c": _lazy("api.targets", "AscendCTarget"),
        "ascend-run": _lazy("api.targets", "RunTarget"),
    },
    all_frontends={"onnx": _lazy("interop.onnx.frontend", "OnnxFrontend")},
)
