"""`ascend-compile`: the whole way from a graph to kernels that are ready to run."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.signature import functions
from ..dialects.target import target
from ..hardware.soc import Soc
from ..transforms.bind_sizes import BindSizesPass
from ..transforms.cse import CsePass
from ..transforms.optimize_casts import OptimizeCastsPass
from ..transforms.unify_concat_inputs import UnifyConcatInputsPass
from .aclnn.conversion import AclnnToAscendPass
from .chip_checks import check_chip


@dataclass(frozen=True)
class CompilePass(ModulePass):
    """Binds sizes, places, optimises, lowers, allocates and synchronises.

    `optimize=false` gives one launch for each op that moves data, and no rewrites.
    """

    name = "ascend-compile"

    soc: str | None = None
    sizes: tuple[str, ...] = ()
    cores: int | None = None
    ub_reserve: int | None = None
    optimize: bool = True
    remarks: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        raise NotImplementedError
