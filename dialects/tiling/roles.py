"""Which cores a launch starts on a chip, and whether each has the memories, pipes and flags that it is given."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation

from ...hardware.soc import Soc
from ...hardware.units import CoreKind, Memory, Pipe
from ..locations import error_at
from .attributes import LaunchKind, PipeAttr, memory_of
from .buffers import AllocOp, PeerOp, origins
from .cores import CorePartOp, enclosing_part
from .debugging import PrintBufferOp
from .host import LaunchOp, enclosing
from .instruction import Instruction
from .sync import CrossFlagOp, CrossMode, SyncAllOp


class Role(NamedTuple):
    """One core of each block of a launch."""

    kind: CoreKind | None
    """None for a core that has every memory and pipe."""
    sub_block: int = 0

    def runs(self, part: CorePartOp) -> bool:
        return self.kind in (None, part.KIND)


def roles(launch: LaunchOp, soc: Soc) -> list[Role]:
    """The cores of one block, the cube core first."""
    if launch.kind is None or not soc.cores.are_split:
        return [Role(None)]
    return [Role(kind, sub) for kind in CoreKind for sub in range(launch.kind.data.cores_of(kind))]


def most_blocks(launch: LaunchOp, soc: Soc) -> int:
    if launch.kind is None:
        return soc.cube_cores if CoreKind.CUBE in launch.kinds_used() else soc.vector_cores
    have = {CoreKind.CUBE: soc.cube_cores, CoreKind.VECTOR: soc.vector_cores}
    return min(have[kind] // each for kind in CoreKind if (each := launch.kind.data.cores_of(kind)))


def check_roles(launch: LaunchOp, soc: Soc) -> None:
    """Refuses an op that a core which runs it does not have. A launch that states no kind has everything."""
    if launch.kind is None:
        return
    if launch.kind.data is LaunchKind.MIXED_1_2 and not soc.cores.are_split:
        raise error_at(launch, f"each core of {soc.name} has one cube and one vector unit; use `mixed 1:1`")
    kinds = {kind for kind in CoreKind if launch.kind.data.cores_of(kind)}
    for op, runners in _with_runners(launch.body.block, kinds):
        problem = cross_core_problem(op, runners, kinds, soc)
        if problem := problem or (soc.cores.are_split and _ownership_problem(op, runners, kinds, soc)):
            raise error_at(op, problem)


def _with_runners(block: Block, runners: set[CoreKind]) -> Iterator[tuple[Operation, set[CoreKind]]]:
    for op in block.ops:
        yield op, runners
        for inner in (inner for region in op.regions for inner in region.blocks):
            yield from _with_runners(inner, {op.KIND} if isinstance(op, CorePartOp) else runners)


def cross_core_problem(op: Operation, runners: set[CoreKind], kinds: set[CoreKind], soc: Soc) -> str | None:
    if isinstance(op, SyncAllOp) and not soc.cores.has_sync_all:
        return f"{soc.name} has no barrier across cores; use a second launch"
    if isinstance(op, PeerOp) and (not soc.cores.are_split or runners != {CoreKind.CUBE}):
        return "tiling.peer is for a cube core that has vector cores of its own; put it in tiling.on_cube"
    if not isinstance(op, CrossFlagOp):
        return None
    if not (modes := soc.cores.cross_modes):
        return f"{soc.name} has no cross-core flags; use tiling.set_flag between the units of a core"
    if op.cross_mode not in modes:
        return f"{soc.name} has cross-core flags of mode {', '.join(map(str, modes))}, not {op.cross_mode}"
    if op.cross_mode is CrossMode.SIBLINGS and CoreKind.CUBE in runners:
        return "mode 1 joins the vector cores of a block, and a cube core runs this"
    if op.cross_mode in (CrossMode.BLOCK, CrossMode.PAIR) and len(kinds) == 1:
        return f"mode {op.cross_mode} joins cube and vector cores, and this launch has only one kind"
    return None


def _ownership_problem(op: Operation, runners: set[CoreKind], kinds: set[CoreKind], soc: Soc) -> str | None:
    if isinstance(op, AllocOp):
        # Outside the parts, the kind of core that has the memory allocates it.
        owners = runners if enclosing_part(op) else kinds
        return None if CoreKind.owning(op.memory) in owners else _lacks(op.memory, kinds)
    parts: list[Pipe | Memory] = [each.data for each in op.properties.values() if isinstance(each, PipeAttr)]
    if isinstance(op, Instruction) and not op.unsupported(soc):
        # A pipe that both kinds have belongs to the core of the first on-chip buffer. Others may be remote.
        pipe, on_chip = op.pipe(soc), [memory for memory in op.memories if memory is not Memory.GM]
        parts += [pipe] if CoreKind.owning(pipe) or not on_chip else on_chip[:1]
    if isinstance(op, PrintBufferOp):
        parts.append(memory_of(op.buffer))
    for part in parts:
        if (owner := CoreKind.owning(part)) and runners != {owner}:
            return _lacks(part, kinds)
    for buffer in op.buffers if isinstance(op, Instruction) else ():
        alloc = origins(buffer)[0].owner
        if (
            isinstance(alloc, AllocOp)
            and CoreKind.owning(alloc.memory) not in runners
            and enclosing(alloc, scf.ForOp)
        ):
            return (
                f"this reaches into another core's {alloc.memory}, so allocate that buffer outside all loops"
            )
    return None


def _lacks(part: Pipe | Memory, kinds: set[CoreKind]) -> str:
    owner = CoreKind.owning(part)
    other = CoreKind.CUBE if owner is CoreKind.VECTOR else CoreKind.VECTOR
    what = f"pipe {part.name}" if isinstance(part, Pipe) else part
    way = "put it in" if owner in kinds else "use a mixed launch, and put it in"
    return f"a {other} core runs this, and has no {what}; {way} tiling.on_{owner}"
