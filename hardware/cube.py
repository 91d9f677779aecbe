"""The cube side of a chip as data: the keys of the `[cube]` table of a description."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from .units import Memory

FRACTAL = 512
"""Bytes in a fractal of L1, L0A or L0B: 16 rows of one block."""

FRACTAL_ROWS = 16
"""Rows in any fractal, and columns in one of L0C."""
SUM_ROW = FRACTAL_ROWS * 4
"""The bytes of one row of a fractal in `l0c`."""


@dataclass(frozen=True)
class CubeLimits:
    """The largest value that each field of a cube-side instruction can hold."""

    field: int
    """Strides, gaps and extents that have no entry of their own, each in the unit that the chip counts it in."""
    repeats: int
    nz_matrices: int
    nz_rows: int
    """Also the strides in L1 of the ND-to-NZ copy."""
    image_extent: int
    filter_extent: int
    """Also the dilation and the padding."""
    filter_stride: int
    fill: int
    fixpipe_columns: int
    fixpipe_rows: int
    """Of row-major output."""
    fixpipe_pitch: int


@dataclass(frozen=True)
class CubeTiming:
    """The constants of the timing model for the cube side. The descriptions give the source of each."""

    load_gbps: float
    """The most that one core can move from `gm` to L1."""
    nz_latency_ns: float
    store_gbps: float
    """The most that one core can move from L0C to `gm`."""
    rates: Mapping[tuple[Memory, Memory], float]
    """Bytes written in a cycle on each path."""
    fixpipe_elements_per_cycle: float
    f32_cycles: float
    """For one fractal of each operand. Other types, and HF32, take one cycle."""
    mmad_issue_cycles: float
    mmad_latency_cycles: float
    nz_row_ns: float = 0.0
    """What each row adds to a load into fractals, on top of the time of its bytes."""


@dataclass(frozen=True)
class Cube:
    """Which cube-side instructions a chip has, and in which forms."""

    l0a_layout: Literal["zz", "nz"]
    has_nd_to_nz: bool
    has_load_2d_v2: bool
    has_load_2d_gap: bool
    transposed_loads: tuple[Memory, ...]
    """The destinations of `LoadDataWithTranspose`."""
    img2col_bits: tuple[int, ...]
    """The element widths that img2col loads into L0A."""
    img2col_transposed_bits: tuple[int, ...]
    img2col_l0b_bits: tuple[int, ...]
    bias_types: tuple[str, ...]
    """The types that the copy to `bt` can widen."""
    fill_memories: tuple[Memory, ...]
    fill_types: tuple[str, ...]
    has_strided_fill: bool
    """Without it, a fill covers consecutive fractals."""
    other_products: tuple[str, ...]
    """What `Mmad` takes besides `matmul_types`, each as "LEFT x RIGHT -> RESULT"."""
    sums_k_padding: bool
    """Whether the padding of k, up to a whole block, takes part in a product."""
    pipelined_fractals: int
    """An `Mmad` whose result has at least this many whole fractals needs no barrier before the next."""
    hf32_fraction_bits: int
    """0 if the chip has no HF32 mode."""
    has_k_align: bool
    has_gemv_switch: bool
    has_unit_flag: bool
    has_l0c_preload: bool
    has_l0c_relu: bool
    conversions: Mapping[tuple[str, str], tuple[Literal["plain", "scaled"], ...]]
    """The casts on the way out of L0C, and whether each goes without a scale or with one."""
    has_scale_shift: bool
    """Whether an entry of `fix` can shift an integer sum before it is scaled."""
    has_column_major_output: bool
    narrows_into_l1: bool
    """Whether `Fixpipe` writes L1 only in Nz and in a type of under 32 bits."""
    table_units: Mapping[Memory, int]
    """The bytes that a copy to `bt` or `fix` moves at a time."""
    limits: CubeLimits
    timing: CubeTiming
