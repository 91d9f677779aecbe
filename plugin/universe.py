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
        "convert-ascend-to-linalg": _lazy("interop.linalg.to_linalg", "AscendToLinalgPass"),
        "convert-ascend-to-tiling": _lazy("lowering.to_tiling", "AscendToTilingPass"),
        "convert-linalg-to-ascend": _lazy("interop.linalg.from_linalg", "LinalgToAscendPass"),
        "tiling-allocate": _lazy("transforms.tiling.allocate", "AllocatePass"),
        "tiling-insert-sync": _lazy("transforms.tiling.insert_sync", "InsertSyncPass"),
    },
    all_targets={"ascend-run": _lazy("api.run_target", "RunTarget")},
    all_frontends={"onnx": _lazy("interop.onnx.frontend", "OnnxFrontend")},
)
