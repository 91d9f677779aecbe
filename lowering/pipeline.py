"""`ascend-compile`: the whole way from a graph to kernels that are ready to run."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.canonicalize import CanonicalizePass

from ..dialects.locations import placing_errors
from ..dialects.signature import functions
from ..dialects.target import target
from ..dialects.warnings import report_warnings, warn_of_missing_forms, warn_of_unknown_attributes
from ..hardware.soc import Soc
from ..transforms.ascend.bind_sizes import BindSizesPass
from ..transforms.ascend.cse import CsePass
from ..transforms.ascend.inline import inline_calls
from ..transforms.ascend.optimize_casts import OptimizeCastsPass
from ..transforms.ascend.place import PlacePass
from ..transforms.ascend.unify_concat_inputs import UnifyConcatInputsPass
from ..transforms.tiling.allocate import AllocatePass
from ..transforms.tiling.insert_sync import InsertSyncPass
from .aclnn_to_ascend.conversion import AclnnToAscendPass
from .ascend_to_fusion.conversion import AscendToFusionPass
from .chip_checks import check_chip, check_cores
from .fusion_to_tiling.conversion import FusionToTilingPass
from .fusion_to_tiling.select_schedule import SelectSchedulePass


@dataclass(frozen=True)
class AscendToTilingPass(ModulePass):
    """`convert-ascend-to-fusion`, `fusion-select-schedule` and `convert-fusion-to-tiling`, with their options."""

    name = "convert-ascend-to-tiling"

    soc: str | None = None
    cores: int | None = None
    ub_reserve: int | None = None
    fuse: bool = True
    remarks: bool = False

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_cores(self.cores, target(op, self.soc, self.ub_reserve))
        for step in self.passes():
            step.apply(ctx, op)

    def passes(self) -> Iterator[ModulePass]:
        yield AscendToFusionPass(fuse=self.fuse, remarks=self.remarks)
        yield SelectSchedulePass(cores=self.cores, remarks=self.remarks)
        yield FusionToTilingPass()


@dataclass(frozen=True)
class CompilePass(ModulePass):
    """Inlines calls, binds sizes, places, optimises, lowers, allocates and synchronises.

    `optimize=false` gives one launch for each op that moves data, and no rewrites.
    With `strict`, a warning is an error.

    It runs these in order:

    - `ascend-inline`, `ascend-bind-sizes` and `convert-aclnn-to-ascend`;
    - with `optimize`: `canonicalize`, `ascend-place`, `ascend-cse`, `ascend-optimize-casts` and, on a chip that
      joins by gather, `ascend-unify-concat-inputs`;
    - `convert-ascend-to-fusion`, `fusion-select-schedule` and `convert-fusion-to-tiling`;
    - `tiling-allocate` and `tiling-insert-sync`.
    """

    name = "ascend-compile"

    soc: str | None = None
    sizes: tuple[str, ...] = ()
    cores: int | None = None
    ub_reserve: int | None = None
    optimize: bool = True
    remarks: bool = False
    strict: bool = False

    @placing_errors
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        soc = target(op, self.soc, self.ub_reserve)
        inline_calls(op)
        BindSizesPass(self.sizes).apply(ctx, op)
        for function in functions(op):
            check_chip(function, soc)
        with report_warnings(self.strict):
            warn_of_unknown_attributes(op)
            for step in self.passes(soc):
                step.apply(ctx, op)
            warn_of_missing_forms(op, soc)

    def passes(self, soc: Soc) -> Iterator[ModulePass]:
        """What runs once the sizes are bound."""
        yield AclnnToAscendPass()
        if self.optimize:
            yield CanonicalizePass()
            yield PlacePass()
            yield CsePass(remarks=self.remarks)
            yield OptimizeCastsPass(remarks=self.remarks)
            if soc.concat_algorithm == "gather":
                yield UnifyConcatInputsPass(remarks=self.remarks)
        yield from AscendToTilingPass(cores=self.cores, fuse=self.optimize, remarks=self.remarks).passes()
        yield AllocatePass()
        yield InsertSyncPass()
