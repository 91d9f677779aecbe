"""The forms of the cube side's calls. They turn the calls' fractals and rows into bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, StringAttr, f32, i64
from xdsl.ir import Attribute

from ....dialects import tiling
from ....dialects.literals import BitsAttr
from ....dialects.tiling.cube_stores import SCALE_BYTES
from ....hardware.cube import FRACTAL, FRACTAL_ROWS, SUM_ROW
from ....hardware.units import BLOCK, Memory, Pipe, round_up
from .copies import cache_hint
from .forms import (
    Caveat,
    CoreState,
    InstructionStep,
    Invalid,
    NotModelled,
    Order,
    Scalar,
    Steps,
    Tensor,
    form,
    unit,
)

_NZ, _ROW_MAJOR = 0, 1
_LAYOUTS = ("nz", None, "column_major")
"""By the header's `CO2Layout`."""
_ONE_SCALE, _SCALE_FOR_EACH_COLUMN = 1, 2
_SCALES_UNIT = 128


def _moved(source: Tensor, transposes: object = False) -> dict[str, Attribute | None]:
    """The properties of a load. Unless it transposes, a pair of 4-bit elements moves as a byte."""
    if source.bits == 4 and transposes:
        raise NotModelled("that transposes 4-bit elements")
    moved = source.as_integers(8) if source.bits == 4 else source
    return {"element_type": moved.type, "transpose": unit(transposes)}


@form
def load_2d(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    start: int,
    repeats: int,
    stride: int,
    gap: int,
    transposes: int,
    descends: int,
) -> Steps:
    if descends:
        raise NotModelled("with addrMode 1")
    places = [source.skip(start * FRACTAL), to]
    if source.memory is not Memory.GM:
        clauses = {"repeats": repeats, "stride": stride * FRACTAL, "gap": gap * FRACTAL}
        yield InstructionStep(tiling.Load2dOp, places, clauses, _moved(source, transposes))
    elif transposes or (repeats > 1 and not stride):
        raise NotModelled("from GM with ifTranspose or a stride of 0")
    else:
        gaps = max(stride - 1, 0) * FRACTAL, gap * FRACTAL
        yield InstructionStep(
            tiling.CopyOp, places, {"bursts": repeats, "length": FRACTAL, "gaps": gaps}, cache_hint(source)
        )


@form
def load_2d_v2(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    row: int,
    column: int,
    rows: int,
    columns: int,
    source_stride: int,
    stride: int,
    transposes: int,
) -> Steps:
    places = [source.skip((column * source_stride + row) * FRACTAL), to]
    clauses = {"fractals": (rows, columns), "strides": (source_stride * FRACTAL, stride * FRACTAL)}
    yield InstructionStep(tiling.Load2dV2Op, places, clauses, _moved(source, transposes))


@form
def load_transposed(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    start: int,
    repeats: int,
    stride: int,
    gap: int,
    fractal_gap: int,
    descends: int,
) -> Steps:
    if descends:
        raise NotModelled("with addrMode 1")
    square = FRACTAL * (1 if source.element.bits == 16 else 2)
    clauses = {
        "repeats": repeats,
        "stride": stride * square,
        "gap": gap * FRACTAL,
        "fractal_gap": fractal_gap * FRACTAL if square > FRACTAL else 0,
    }
    yield InstructionStep(
        tiling.LoadTransposedOp, [source.skip(start * square), to], clauses, {"element_type": source.type}
    )


@form
def img2col(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    height: int,
    width: int,
    channels: int,
    columns: int,
    rows: int,
    first_column: int,
    first_row: int,
    stride_w: int,
    stride_h: int,
    filter_w: int,
    filter_h: int,
    dilation_w: int,
    dilation_h: int,
    transposes: int,
    has_small_k: int,
    value: Scalar,
    *padding: int,
) -> Steps:
    """`padding` is left, right, top and bottom. `l0b` always gets the right operand, so it ignores `transposes`."""
    if has_small_k:
        raise NotModelled("with enSmallK")
    clauses = {
        "image": (height, width, channels),
        "filter": (filter_h, filter_w),
        "strides": (stride_h, stride_w),
        "dilations": (dilation_h, dilation_w),
        "padding": (*padding[2:], *padding[:2]),
        "from": (first_row, first_column),
        "shape": (rows, columns),
    }
    properties = {
        "element_type": source.element.ir_type,
        "transpose": unit(transposes and to.memory is Memory.L0A),
        "scalar": BitsAttr(value.data) if value.bits else None,
    }
    yield InstructionStep(tiling.Img2ColOp, [source, to], clauses, properties)


@form
def fill_matrix(core: CoreState, to: Tensor, repeats: int, length: int, gap: int, value: Scalar) -> Steps:
    size = BLOCK if to.memory is Memory.L1 else FRACTAL
    clauses = {"repeats": repeats, "length": length * size, "gap": gap * size}
    yield InstructionStep(
        tiling.FillMatrixOp, [to], clauses, {"element_type": to.type, "scalar": BitsAttr(value.data)}
    )


@form
def preload_l0c(
    core: CoreState, to: Tensor, source: Tensor, bursts: int, fractals: int, source_gap: int, gap: int
) -> Steps:
    row = FRACTAL_ROWS * source.element.size
    clauses = {"bursts": bursts, "fractals": fractals, "gaps": (source_gap * row, gap * FRACTAL_ROWS * row)}
    yield InstructionStep(tiling.PreloadL0cOp, [source, to], clauses, {"element_type": source.type})


@form
def set_hf32(core: CoreState, is_on: int) -> Steps:
    return core.set(hf32=bool(is_on))


@form
def set_hf32_ties(core: CoreState, to_zero: int) -> Steps:
    return core.set(hf32_ties_to_zero=bool(to_zero))


@form
def mmad(
    core: CoreState,
    to: Tensor,
    a: Tensor,
    b: Tensor,
    m: int,
    n: int,
    k: int,
    unit_flag: int,
    from_table: int,
    from_zero: int,
    k_align: int,
    no_gemv: int,
    bias: Tensor | None = None,
) -> Steps:
    """A bias outside `bt` is what `l0c` already holds."""
    if bias is None and from_table and not from_zero:
        bias = core.all_of(Memory.BT, to.spelling)
    biases = [bias] if bias and bias.memory is Memory.BT else []
    accumulates = not biases and (bias is not None or not from_zero)
    if k_align and not core.soc.cube.has_k_align:
        yield Caveat(f"has kDirectionAlign, which {core.soc.name} lacks, so it has no effect")
    is_f32, modes = a.spelling == "f32", core.modes
    properties = {
        "element_type": a.type,
        "result_type": to.type,
        "rhs_type": None if a.spelling == b.spelling else b.type,
        "hf32": StringAttr("zero" if modes.hf32_ties_to_zero else "even") if is_f32 and modes.hf32 else None,
        "k_align": unit(k_align and is_f32 and core.soc.cube.has_k_align),
        "no_gemv": unit(no_gemv and core.soc.cube.has_gemv_switch),
    }
    clauses = {"shape": (m, k, n), "accumulate": int(accumulates), "unit_flag": unit_flag}
    yield InstructionStep(tiling.MmadOp, [a, b, *biases, to], clauses, properties)


def _conversion(to: Tensor, source: Tensor, relu: int, scale: int | None) -> dict[str, Attribute | None]:
    """`scale` has an `f32` in bits 0 to 31, and a signed offset in bits 37 to 45."""
    properties = {"element_type": source.type, "result_type": to.type, "relu": unit(relu)}
    if scale is None:
        return properties
    (factor,) = struct.unpack("<f", (scale % (1 << 32)).to_bytes(4, "little"))
    offset = ((scale >> 37) + 256) % 512 - 256 if to.element.is_integer else 0
    return properties | {
        "scale": FloatAttr(factor, f32),
        "offset": IntegerAttr(offset, i64) if offset else None,
    }


def _on_sub_block(tensor: Tensor, sub_block: int) -> Tensor:
    assert tensor.buffer is not None
    return tensor._replace(buffer=tensor.buffer._replace(sub_block=sub_block))


@form
def fixpipe(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    layout: int,
    n: int,
    m: int,
    source_stride: int,
    pitch: int,
    relu: int,
    scaling: int,
    scale: int,
    unit_flag: int,
    splits_channels: int,
    matrices: int,
    source_step: int,
    step: int,
    split: int = 0,
    sub_block: int = 0,
) -> Steps:
    places: list[Tensor] = [source]
    if scaling == _SCALE_FOR_EACH_COLUMN:
        if core.modes.scales is None:
            raise Invalid("this quantPre takes a scale for each column, and no tensor of scales was given")
        places.append(core.modes.scales)
    is_split = to.memory is Memory.UB and split in (1, 2)
    if to.memory is Memory.UB and core.soc.cores.are_split:
        places += [_on_sub_block(to, each) for each in ((0, 1) if is_split else (sub_block,))]
    else:
        places.append(to)
    clauses: dict[str, int | Sequence[int]] = {"shape": (m, n), "source_stride": source_stride * SUM_ROW}
    clauses |= {"pitch": pitch, "unit_flag": unit_flag}
    if layout != _NZ and matrices != 1:
        clauses |= {"matrices": matrices, "matrix_strides": (source_step * SUM_ROW, step * to.element.size)}
    name = "nz_split" if layout == _NZ and splits_channels else _LAYOUTS[layout]
    properties = _conversion(to, source, relu, scale if scaling == _ONE_SCALE else None) | {
        "layout": StringAttr(name) if name else None,
        "split": StringAttr(("rows", "columns")[split - 1]) if is_split else None,
        "atomic_mode": core.modes.atomic if to.memory is Memory.GM else None,
    }
    yield InstructionStep(tiling.FixpipeOp, places, clauses, properties)


@form
def load_scales(core: CoreState, source: Tensor, columns: int) -> Steps:
    """`Fixpipe` copies scales from `l1` to the start of `fix` itself."""
    scales = source if source.memory is Memory.FIX else core.all_of(Memory.FIX, source.spelling)
    core.set(scales=scales)
    if scales is not source:
        yield Order(Pipe.FIX, Pipe.FIX)
        length = round_up(columns * SCALE_BYTES, _SCALES_UNIT)
        assert source.buffer is not None
        yield InstructionStep(
            tiling.CopyOp, [source, scales], {"length": min(length, source.buffer.size - source.offset)}
        )
        yield Order(Pipe.FIX, Pipe.FIX)


@form
def set_scales(core: CoreState, scales: Tensor) -> Steps:
    """Assumed from the vendor's samples, which put no barrier there: it waits for the copy that loads them."""
    core.set(scales=scales)
    yield Order(Pipe.FIX, Pipe.FIX)


@form
def set_scale(core: CoreState, scale: int) -> Steps:
    return core.set(scale=scale)


@form
def set_matrices(core: CoreState, matrices: int, source_step: int, step: int) -> Steps:
    return core.set(matrices=(matrices, source_step, step))


@form
def copy_sums(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    n: int,
    m: int,
    source_stride: int,
    stride: int,
    relu: int,
    scaling: int,
    unit_flag: int,
    splits_channels: int,
    is_row_major: int,
) -> Steps:
    """`DataCopy` out of `l0c`: a `Fixpipe` that takes its scale and its matrices from the core's modes."""
    if relu > 1:
        raise NotModelled(f"with reluPre {relu}")
    counts_elements = is_row_major or core.soc.architecture == "3510"
    pitch = stride * (to.element.size if counts_elements else BLOCK)
    layout, modes = _ROW_MAJOR if is_row_major else _NZ, core.modes
    shape = n, m, source_stride, pitch
    return fixpipe(
        core,
        to,
        source,
        layout,
        *shape,
        relu,
        scaling,
        modes.scale,
        unit_flag,
        splits_channels,
        *modes.matrices,
    )


@form
def copy_l0c(
    core: CoreState,
    to: Tensor,
    source: Tensor,
    bursts: int,
    fractals: int,
    source_gap: int,
    gap: int,
    scaling: int,
    scale: int,
    relu: int,
) -> Steps:
    gaps = source_gap * FRACTAL_ROWS**2 * source.element.size, gap * BLOCK
    properties = _conversion(to, source, relu, scale if scaling else None)
    yield InstructionStep(
        tiling.CopyL0cOp, [source, to], {"bursts": bursts, "fractals": fractals, "gaps": gaps}, properties
    )
