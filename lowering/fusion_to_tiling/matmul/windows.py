"""The left operand of a convolution: rows of the image go to L1, and `tiling.img2col` forms the windows from there.

The ND-to-NZ copy of a matrix [pixels, channels] lays it out as the planes of blocks that img2col reads, so an image
whose channels come last needs no other change of layout. Each load takes the same number of whole rows of the image,
and the planes that its range of k touches.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects import tiling
from ....dialects.ascend import SlidingAxis
from ....dialects.elements import Element
from ....dialects.tensor import static
from ....dialects.tiling import Index, KernelBuilder
from ....hardware.costs import Cost
from ....hardware.cube import FRACTAL_ROWS
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory, ceil_div, round_up
from ..cube.builder import CubeBuilder, L0Operand, NzTile, block_elements
from ..cube.operands import MatrixOperand, Operand, OperandWindow
from ..launch_lowering import HostBuffers

_LEAST_TILES_IN_L1 = 4
"""Two planes, as a step along k may straddle them, and as much again for the weights."""


class ImageAxis(NamedTuple):
    """A `SlidingAxis` whose sizes are numbers."""

    extent: int
    window: int
    stride: int
    dilation: int
    before: int
    after: int
    span: int
    windows: int

    @staticmethod
    def of(axis: SlidingAxis) -> ImageAxis:
        sizes = axis.extent, axis.window, axis.stride, axis.dilation, axis.before, axis.after
        return ImageAxis(*static((*sizes, axis.span, axis.count)))


def why_no_img2col(soc: Soc, element: Element, axes: Sequence[SlidingAxis]) -> str | None:
    if element.bits not in soc.cube.img2col_bits:
        return f"{soc.name} has no img2col of {element}"
    (down, across), limits = map(ImageAxis.of, axes), soc.cube.limits
    fields = {
        "window": (max(down.window, across.window), limits.filter_extent),
        "stride": (max(down.stride, across.stride), limits.filter_stride),
        "dilation": (max(down.dilation, across.dilation), limits.filter_extent),
        "padding": (max(down.before, down.after, across.before, across.after), limits.filter_extent),
        # A tile starts this far into the rows that are loaded for it, at most.
        "first window": (
            across.windows * (down.after // down.stride + 4) + soc.limits.matmul_extent,
            limits.image_extent,
        ),
    }
    for name, (value, most) in fields.items():
        if value > most:
            return f"the {name} of an img2col is at most {most:,} on {soc.name}, and here it is {value:,}"
    needed = _image_rows(down, across, FRACTAL_ROWS) * across.extent * BLOCK * _LEAST_TILES_IN_L1
    if needed > soc.usable(Memory.L1):
        return f"the rows under a window need {needed:,} bytes of L1, and {soc.name} has {soc.usable(Memory.L1):,}"
    return None


def _image_rows(down: ImageAxis, across: ImageAxis, windows: int) -> int:
    """The most rows of the image that so many consecutive windows read, if they start on a multiple of that."""
    latest_start = across.windows - gcd(windows, across.windows)
    rows = ceil_div(latest_start + windows, across.windows)
    return min((rows - 1) * down.stride + down.span, down.extent)


@dataclass(frozen=True)
class WindowsOperand(Operand):
    pixels: MatrixOperand
    down: ImageAxis
    across: ImageAxis

    @property
    def gm_bytes(self) -> int:
        return self.pixels.gm_bytes

    @property
    def _block(self) -> int:
        return block_elements(self.element)

    @property
    def _plane_depth(self) -> int:
        """The k that one plane gives."""
        return self.down.window * self.across.window * self._block

    def _pixel_count(self, outer: int) -> int:
        return _image_rows(self.down, self.across, outer) * self.across.extent

    def _planes(self, k: int) -> int:
        """The most that a load of this depth touches, wherever it starts."""
        planes = ceil_div(self._plane_depth - self._block + k, self._plane_depth)
        return min(planes, ceil_div(self.pixels.shape[1], self._block))

    def depths(self, k: int) -> Sequence[int]:
        """A load that ends within a plane has to take all of it, and the next takes it again."""
        return k, *(round_up(self._plane_depth * planes, k) for planes in (4, 8, 16))

    def l1_bytes(self, outer: int, k: int) -> int:
        return self._pixel_count(outer) * self._planes(k) * BLOCK

    def load_cost(self, soc: Soc, outer: int, k: int) -> Cost:
        channels = min(self._planes(k) * self._block, self.pixels.shape[1])
        return self.pixels.load_cost(soc, self._pixel_count(outer), channels)

    def allocate(self, cube: CubeBuilder, outer: int, k: int, name: str, copies: int) -> NzTile:
        buffer = cube.builder.alloc(Memory.L1, self.l1_bytes(outer, k), name, copies)
        return NzTile(buffer, self.element, self._pixel_count(outer))

    def load(self, cube: CubeBuilder, host_buffer: HostBuffers, window: OperandWindow, tile: NzTile) -> None:
        builder, total = cube.builder, self.pixels.shape[1]
        first, planes = self._plane_range(builder, window)
        start, channels = first * self._block, planes * self._block
        if total % self._block:
            channels = builder.minimum(channels, total - start, "channels")
        first_pixel = self._first_row(builder, window, tile) * self.across.extent
        self.pixels.load(
            cube, host_buffer, OperandWindow(window.batch, first_pixel, tile.height, start, channels), tile
        )

    def to_l0(
        self,
        cube: CubeBuilder,
        tile: NzTile,
        loaded: OperandWindow,
        part: OperandWindow,
        destination: SSAValue,
    ) -> L0Operand:
        builder, down, across = cube.builder, self.down, self.across
        first_plane, planes = self._plane_range(builder, loaded)
        # The rows in L1 are an image of their own. Its top padding puts its windows where the whole image has them.
        # Any padding that the whole image lacks lies only under windows outside this tile.
        above = self._first_row(builder, loaded, tile) + down.before
        skipped = builder.quotient(above, down.stride, "skipped_rows")
        if down.before:
            skipped = builder.minimum(skipped, builder.quotient(loaded.outer_start, across.windows))
        rows = builder.round_up(part.outer, FRACTAL_ROWS)
        clauses = {
            "image": (tile.height // across.extent, across.extent, planes * self._block),
            "filter": (down.window, across.window),
            "strides": (down.stride, across.stride),
            "dilations": (down.dilation, across.dilation),
            "padding": (above - skipped * down.stride, down.after, across.before, across.after),
            "from": (
                part.outer_start - skipped * across.windows,
                part.k_start - first_plane * self._plane_depth,
            ),
            "shape": (rows, part.k),
        }
        places = [tile.at(0, 0), (destination, 0)]
        builder.insert(tiling.Img2ColOp.of(places, clauses, element_type=self.element.ir_type))
        return L0Operand(destination, self.element, rows, part.k)

    def _first_row(self, builder: KernelBuilder, window: OperandWindow, tile: NzTile) -> Index:
        """The row of the image that a load starts at. Near the edges it is moved inwards."""
        if not (last := self.down.extent - tile.height // self.across.extent):
            return 0
        top = builder.quotient(window.outer_start, self.across.windows) * self.down.stride - self.down.before
        return builder.minimum(builder.maximum(top, 0), last, "first_row")

    def _plane_range(self, builder: KernelBuilder, window: OperandWindow) -> tuple[Index, Index]:
        """The first plane that a load touches, and how many."""
        first = builder.quotient(window.k_start, self._plane_depth, "first_plane")
        end = builder.ceil_quotient(window.k_start + window.k, self._plane_depth)
        return first, end - first
