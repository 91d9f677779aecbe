"""The kinds of launch. A new kind is a file with a `LaunchLowering`, and a line here."""

from ...dialects import fusion
from ...dialects.locations import error_at
from ...hardware.soc import Soc
from .attention.kernel import AttentionLowering
from .cube.placed import PlacedCubeLowering
from .launch_lowering import LaunchLowering
from .matmul.kernel import ProductLowering
from .untiled import AiCpuLowering, CustomLowering
from .vector.launch import VectorLowering

_KINDS: tuple[type[LaunchLowering], ...] = (
    AiCpuLowering,
    CustomLowering,
    PlacedCubeLowering,
    ProductLowering,
    AttentionLowering,
    VectorLowering,
)
"""The first that handles a launch lowers it, so a special kind stands before a general one."""


def lowering_for(launch: fusion.LaunchOp, soc: Soc) -> LaunchLowering:
    group = launch.groups[0]
    for kind in _KINDS:
        if kind.handles(group):
            return kind(launch, soc)
    raise error_at(group, f"no kernel can be written for this group on {group.unit}")
