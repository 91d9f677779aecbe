"""How ConcatDV2 splits its output, one flat run of elements, over cores and rounds."""

import struct
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from math import prod

from ...dialects.elements import Element
from ...hardware.soc import Soc
from ...hardware.units import BLOCK, Memory, ceil_div, round_up
from .descriptors import AclnnError, Status, checked_shape, element_named, unknown_type, whole_numbers

MAX_CORES = 48
"""The length of the tables that CANN's kernel reads."""

_LAYOUT = struct.Struct(f"<I4x5q{MAX_CORES}q{MAX_CORES}q")


@dataclass(frozen=True)
class ConcatV2Tiling:
    """The data that drives the kernel. Each field's note starts with CANN's name for it.

    The output is one flat run of elements. Each core walks its inputs, packs pieces into one buffer and stores
    it, round after round. The kernel reads every number that depends on the inputs from a table, so its text is
    the same for 33 inputs as for 2048, and the reported traffic includes those reads. Besides the fields
    `%elements_per_core`, `%end_tensor` and `%end_offset`, `Plan.program.ir` shows two tables:

    - `%input_starts` has where each input starts in the output, and then the total. It stands for the shapes that
      CANN passes with the list of inputs.
    - `%search_steps` has the steps of the bisection that finds the last input of a round.
    """

    elements_per_core: int
    """elePercore: the total over the cores, rounded up to whole blocks of 32 bytes."""
    block_dim: int
    """The cores used."""
    tail_core_elements: int
    """eleTailCore: what is left for the last core."""
    elements_per_loop: int
    """elePerLoop: the whole blocks that the buffer holds, in elements."""
    loops: int
    """ubLoop: the rounds of a full core."""
    tail_loops: int
    """ubLoopTail: the rounds of the last core."""
    row_elements: int
    """sameDimSize: the product of input 0's extents after the first."""
    end_tensor: tuple[int, ...]
    """endTensorIdx: the input in which each core stops."""
    end_offset: tuple[int, ...]
    """endTensorOffset: how many elements of that input lie before the stop."""
    tiling_key: int = 0
    system_workspace_bytes: int = 16 << 20
    """What CANN reserves for every launch. The kernel does not touch it, and `Plan.workspace_bytes` leaves it
    out.
    """

    def to_bytes(self) -> bytes:
        """The 816 bytes that CANN's kernel reads, packed as `<I4x5q48q48q`.

        They are `elements_per_loop`, `elements_per_core`, `loops`, `tail_core_elements`, `tail_loops`,
        `row_elements`, and the two tables padded with zeros.
        """
        padding = (0,) * (MAX_CORES - self.block_dim)
        return _LAYOUT.pack(
            self.elements_per_loop,
            self.elements_per_core,
            self.loops,
            self.tail_core_elements,
            self.tail_loops,
            self.row_elements,
            *self.end_tensor + padding,
            *self.end_offset + padding,
        )


def concat_v2_tiling(
    shapes: Iterable[Iterable[int]], dtype: str, cores: int = MAX_CORES, ub_bytes: int = 196_608
) -> ConcatV2Tiling:
    """The tiling for inputs of these shapes, which are not compared. At most 48 cores are used.

    Status 561002 is raised for no inputs, an input of rank 0, no cores, a buffer under 32 bytes or of 2^32 or
    more, and a 4-bit type.
    """
    if not isinstance(shapes, Iterable):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise _refused(f"the shapes must be a list, not {type(shapes).__name__}")
    try:
        checked = [checked_shape(shape) for shape in shapes]
        cores, ub_bytes = whole_numbers("cores and ub_bytes", (cores, ub_bytes))
    except AclnnError as error:
        raise _refused(error.cause) from None
    _check(checked, cores, ub_bytes)
    block = BLOCK // _element_bytes(str(dtype))
    per_loop, row = ub_bytes // BLOCK * block, prod(checked[0][1:])
    starts = list(accumulate(map(prod, checked), initial=0))
    total = starts.pop()
    if total >> 62:
        raise _refused(f"the inputs have {total:,} elements, and the limit is 2^62")
    if total == 0:
        return ConcatV2Tiling(0, 0, 0, per_loop, 0, 0, row, (), ())
    per_core = round_up(ceil_div(total, min(cores, MAX_CORES)), block)
    stops = range(per_core, total, per_core)
    tail = total - len(stops) * per_core
    end_tensor = (*(bisect_left(starts, stop) - 1 for stop in stops), len(starts) - 1)
    return ConcatV2Tiling(
        elements_per_core=per_core,
        block_dim=len(end_tensor),
        tail_core_elements=tail,
        elements_per_loop=per_loop,
        loops=ceil_div(per_core, per_loop),
        tail_loops=ceil_div(tail, per_loop),
        row_elements=row,
        end_tensor=end_tensor,
        end_offset=tuple(stop - starts[at] for stop, at in zip((*stops, total), end_tensor, strict=True)),
    )


def tiling_on(
    soc: Soc, shapes: Iterable[Iterable[int]], element: Element, cores: int | None = None
) -> ConcatV2Tiling:
    """The tiling for all the UB that a kernel may use and, unless `cores` is given, all of its vector cores."""
    return concat_v2_tiling(shapes, str(element), cores or soc.vector_cores, soc.usable(Memory.UB))


def _check(shapes: list[tuple[int, ...]], cores: int, ub_bytes: int) -> None:
    if not shapes:
        raise _refused("there are no inputs")
    if () in shapes:
        raise _refused(f"input {shapes.index(())} has rank 0, so it has no axis to join along")
    if cores < 1:
        raise _refused(f"it needs at least 1 core, not {cores}")
    if not BLOCK <= ub_bytes < 1 << 32:
        raise _refused(f"the buffer must have from {BLOCK} to 2^32 - 1 bytes, not {ub_bytes:,}")


def _element_bytes(dtype: str) -> int:
    if (element := element_named(dtype)) is None:
        raise _refused(f"the inputs have type {unknown_type(dtype)}")
    if element.bits == 4:
        raise _refused(f"{element} is a 4-bit type, and an element must take whole bytes")
    return element.size


def _refused(cause: str) -> AclnnError:
    return AclnnError(Status.ACLNN_ERR_INNER_TILING_ERROR, f"in the tiling of ConcatDV2, {cause}")
