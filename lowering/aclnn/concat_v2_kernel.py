"""The ConcatDV2 kernel, which its tiling's tables drive."""

from ..graph.tasks import ConcatV2Task
from ..host import Host


def emit_concat_v2(task: ConcatV2Task, host: Host) -> None:
    raise NotImplementedError
