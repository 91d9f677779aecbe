"""The calls of the cube side."""

from __future__ import annotations

from ....dialects import tiling
from ....dialects.elements import Element
from ....dialects.locations import error_at
from ....dialects.tiling.cube_stores import FromL0cOp, OutputLayout
from ....hardware.cube import FRACTAL, FRACTAL_ROWS, SUM_ROW
from ....hardware.units import BLOCK, Memory
from ..calls.copies import length_unit
from .calls import CallWriter, applied, write_call
from .code import INT4, CType
from .scalars import Expression, operand

_LAYOUTS = {OutputLayout.ROW_MAJOR: "ROW_MAJOR", OutputLayout.COLUMN_MAJOR: "COLUMN_MAJOR"}
_SCALED_SUMS = {Element.F16: "DEQF16", Element.BF16: "QS322BF16_PRE", Element.I8: "REQ8", Element.UI8: "REQ8"}
_SCALED_FLOATS = {Element.I8: "B8", Element.UI8: "B8", Element.F8E4M3FN: "FP8"}


def _load(op: tiling.Instruction, writer: CallWriter, name: str, params: str) -> None:
    source, destination = op.places
    writer.call(
        name, writer.at(destination, op.element), writer.at(source, op.element, op.bypasses_l2), params
    )


def _padded_rows(writer: CallWriter, rows: Expression) -> Expression:
    return writer.scalars.divide_up(rows, FRACTAL_ROWS) * FRACTAL_ROWS


@write_call.register
def _(op: tiling.LoadNzOp, writer: CallWriter) -> None:
    size, (rows, columns) = op.element.size, map(writer.units, op.shape)
    params = applied(
        "Nd2NzParams",
        writer.units(op.matrices),
        rows,
        columns,
        writer.units(op.matrix_strides[0], size),
        columns if op.pitch is None else writer.units(op.pitch, size),
        _padded_rows(writer, rows) if op.column_stride is None else writer.units(op.column_stride, BLOCK),
        writer.units(op.row_stride, BLOCK),
        writer.units(op.matrix_strides[1], size),
    )
    _load(op, writer, "DataCopy", params)


@write_call.register
def _(op: tiling.Load2dOp, writer: CallWriter) -> None:
    stride, gap = writer.units(op.stride, FRACTAL), writer.units(op.gap, FRACTAL)
    params = applied("LoadData2DParams", 0, writer.units(op.repeats), stride, 0, gap, bool(op.transpose), 0)
    _load(op, writer, "LoadData", params)


@write_call.register
def _(op: tiling.Load2dV2Op, writer: CallWriter) -> None:
    strides = (writer.units(stride, FRACTAL) for stride in op.strides)
    params = applied(
        "LoadData2DParamsV2", 0, 0, *map(writer.units, op.fractals), *strides, bool(op.transpose), 0
    )
    _load(op, writer, "LoadData", params)


@write_call.register
def _(op: tiling.LoadTransposedOp, writer: CallWriter) -> None:
    stride = writer.units(op.stride, op.square_fractals * FRACTAL)
    gaps = writer.units(op.gap, FRACTAL), writer.units(op.fractal_gap, FRACTAL)
    params = applied("LoadData2dTransposeParams", 0, writer.units(op.repeats), stride, *gaps)
    _load(op, writer, "LoadDataWithTranspose", params)


@write_call.register
def _(op: tiling.Img2ColOp, writer: CallWriter) -> None:
    clauses = [
        (("l1H", "l1W", "channelSize"), op.image, None),
        (("filterH", "filterW"), op.filter, 1),
        (("strideH", "strideW"), op.strides, 1),
        (("dilationFilterH", "dilationFilterW"), op.dilations, 1),
        (("padList[2]", "padList[3]", "padList[0]", "padList[1]"), op.padding, 0),
        (("mStartPt", "kStartPt"), op.start, 0),
        (("mExtension", "kExtension"), op.shape, None),
    ]
    fields = {
        name: writer.units(entry)
        for names, entries, default in clauses
        for name, entry in zip(names, entries, strict=True)
        if entry != default
    }
    with writer.struct(
        f"LoadData3DParamsV2<{CType.of(op.element)}> params",
        **fields,
        enTranspose=op.rows_are_k or None,
        padValue=writer.scalar(op) if op.has_scalar else None,
    ):
        if writer.is_3510:  # which must be told how many fractals each column of the destination has
            fractals = writer.scalars.divide_up(writer.units(op.shape[op.rows_are_k]), FRACTAL_ROWS)
            writer.call(
                "SetLoadDataRepeatWithStride", applied("LoadDataRepeatParamWithStride", 0, 1, 0, fractals)
            )
        _load(op, writer, "LoadDataWithStride" if writer.is_3510 else "LoadData", "params")


@write_call.register
def _(op: tiling.LoadBiasOp, writer: CallWriter) -> None:
    params = applied("DataCopyParams", 1, writer.units(op.length, length_unit(writer.soc, Memory.BT)), 0, 0)
    writer.call("DataCopy", writer.at(op.destination, Element.F32), writer.at(op.source, op.element), params)


@write_call.register
def _(op: tiling.FillMatrixOp, writer: CallWriter) -> None:
    unit = BLOCK if op.memories == [Memory.L1] else FRACTAL
    fields = writer.units(op.repeats), writer.units(op.length, unit), writer.units(op.gap, unit)
    params = applied(f"InitConstValueParams<{CType.of(op.element)}>", *fields, writer.scalar(op))
    writer.call("Fill", writer.at(op.destination, op.element), params)


@write_call.register
def _(op: tiling.PreloadL0cOp, writer: CallWriter) -> None:
    row = FRACTAL_ROWS * op.element.size
    places = writer.at(op.destination, op.element), writer.at(op.source, op.element)
    gaps = writer.units(op.gaps[0], row), writer.units(op.gaps[1], FRACTAL_ROWS * row)
    writer.call("BroadCastVecToMM", *places, writer.units(op.bursts), writer.units(op.fractals), *gaps)


@write_call.register
def _(op: tiling.MmadOp, writer: CallWriter) -> None:
    accumulates = writer.units(op.accumulate)
    if op.hf32:
        writer.call("SetHF32Mode", "HF32Mode::ENABLE")
        writer.call("SetHF32TransMode", f"HF32TransMode::NEAREST_{op.hf32.data.upper()}")
    if isinstance(accumulates, int):
        bias = None if accumulates else op.bias
        _multiply(op, writer, bias, not (accumulates or bias))
    elif op.bias:
        with writer.code.block(f"if ({operand(accumulates)} == 0)"):
            _multiply(op, writer, op.bias, False)
        with writer.code.block("else"):
            _multiply(op, writer, None, False)
    else:
        _multiply(op, writer, None, f"{operand(accumulates)} == 0")
    if op.hf32:
        writer.call("SetHF32Mode", "HF32Mode::DISABLE")


def _multiply(
    op: tiling.MmadOp, writer: CallWriter, bias: tiling.BufferPlace | None, from_zero: bool | str
) -> None:
    left, right = (INT4, INT4) if op.is_i4 else (op.element, op.rhs_element)
    sums, (m, k, n) = op.elements[1], map(writer.units, op.shape)
    places = [writer.at(op.destination, sums), writer.at(op.lhs, left), writer.at(op.rhs, right)]
    places += [writer.at(bias, sums)] if bias else []
    fields = m, n, k, writer.units(op.unit_flag), bias is not None, from_zero
    if not (op.k_align or op.no_gemv):
        writer.call("Mmad", *places, applied("MmadParams", *fields))
        return
    switches = {"kDirectionAlign": bool(op.k_align) or None, "disableGemv": bool(op.no_gemv) or None}
    with writer.struct(applied("MmadParams params", *fields), **switches):
        writer.call("Mmad", *places, "params")


def _quantisation(op: FromL0cOp) -> str:
    source, to = op.elements
    if not op.is_scaled:
        mode = "NoQuant" if source is to else f"F322{to.name}"
    elif source is Element.I32:
        mode = _SCALED_SUMS[to]
    else:
        mode = f"QF322{_SCALED_FLOATS.get(to, to.name)}_PRE"
    return f"QuantMode_t::{'V' if op.scales else ''}{mode}"


def _scale(op: FromL0cOp) -> str | None:
    if op.scale is None:
        return None
    scale, offset = op.scale.value.data, op.offset.value.data if op.offset else 0
    return f"0x{op.scale_entry:X} /* times {scale:g}{f', plus {offset}' if offset else ''} */"


def _pitch(op: tiling.FixpipeOp, writer: CallWriter) -> Expression:
    """In elements, except that it counts blocks between Nz's groups of columns on chips other than 3510."""
    size = op.elements[1].size
    m, n = (writer.units(extent, 2 if axis == op.split_axis else 1) for axis, extent in enumerate(op.shape))
    if op.pitch is not None:
        pitch = writer.units(op.pitch)
    elif op.group_columns:
        pitch = _padded_rows(writer, m) * (op.group_columns * size)
    else:
        pitch = (m if op.output_layout is OutputLayout.COLUMN_MAJOR else n) * size
    return writer.scalars.divide(pitch, BLOCK if op.group_columns and not writer.is_3510 else size)


@write_call.register
def _(op: tiling.FixpipeOp, writer: CallWriter) -> None:
    (source, to), (m, n) = op.elements, map(writer.units, op.shape)
    layout, target = _LAYOUTS.get(op.output_layout, "NZ"), op.places[-2] if op.split else op.destination
    stride = _padded_rows(writer, m) if op.source_stride is None else writer.units(op.source_stride, SUM_ROW)
    places, pitch = (writer.at(target, to), writer.at(op.source, source)), _pitch(op, writer)
    matrices = (
        writer.units(op.matrices),
        writer.units(op.matrix_strides[0], SUM_ROW * (1 if writer.is_3510 else FRACTAL_ROWS)),
        writer.units(op.matrix_strides[1], to.size),
    )
    splits_channels, unit_flag = op.output_layout is OutputLayout.NZ_SPLIT, writer.units(op.unit_flag) or None
    if op.scales:  # Fixpipe would load them into `fix` itself
        if op.path[1] is Memory.UB or layout == "COLUMN_MAJOR":
            raise error_at(op, "Ascend C takes scales from fix only for row-major or Nz output in gm or l1")
        writer.call("SetFixPipeConfig", writer.at(op.scales, Element.UI64))
        writer.call("SetFixpipeNz2ndFlag", *matrices)
        fields = n, m, pitch, stride, _quantisation(op), int(bool(op.relu)), splits_channels, layout != "NZ"
        with (
            writer.struct(applied("DataCopyCO12DstParams params", *fields), unitFlag=unit_flag),
            writer.atomically(op),
        ):
            writer.call("DataCopy", *places, "params")
        return
    if writer.is_3510:
        declaration = applied(f"FixpipeParamsArch3510<CO2Layout::{layout}> params", n, m, stride, pitch)
        names = ["params.ndNum", "params.srcNdStride", "params.dstNdStride"]
    else:
        struct_name = "FixpipeParamsM300" if writer.soc.architecture == "3002" else "FixpipeParamsV220"
        declaration = applied(f"{struct_name} params", n, m, stride, pitch, False)
        names = ["ndNum", "srcNdStride", "dstNdStride"]
    more: dict[str, Expression] = dict(zip(names, matrices, strict=True)) if op.matrices != 1 else {}
    if layout == "COLUMN_MAJOR":
        names = ["dnNum", "srcNzMatrixStride", "dstDnMatrixStride", "srcNzC0Stride"]
        more = {f"params.{name}": value for name, value in zip(names, (*matrices, 1), strict=True)}
    if op.split_axis is not None:
        more["dualDstCtl"] = op.split_axis + 1
    elif isinstance(peer := target.buffer.owner, tiling.PeerOp):
        more["subBlockId"] = writer.units(peer.index)
    config = f"{layout}_TO_UB" if op.path[1] is Memory.UB and writer.is_3510 else f"CFG_{layout}"
    with (
        writer.struct(
            declaration,
            quantPre=_quantisation(op) if source is not to or op.is_scaled else None,
            deqScalar=_scale(op),
            reluEn=bool(op.relu) or None,
            unitFlag=unit_flag,
            isChannelSplit=splits_channels or None,
            **more,
        ),
        writer.atomically(op),
    ):
        writer.call(f"Fixpipe<{CType.of(to)}, {CType.of(source)}, {config}>", *places, "params")


@write_call.register
def _(op: tiling.CopyL0cOp, writer: CallWriter) -> None:
    source, to = op.elements
    gaps = (
        writer.units(op.gaps[0], FRACTAL_ROWS * FRACTAL_ROWS * source.size),
        writer.units(op.gaps[1], BLOCK),
    )
    extent = applied("DataCopyParams", writer.units(op.bursts), writer.units(op.fractals), *gaps)
    with writer.struct(
        "DataCopyEnhancedParams params",
        blockMode="BlockMode::BLOCK_MODE_MATRIX",
        deqScale=f"DeqScale::DEQ{to.bits}" if op.is_scaled else None,
        deqValue=_scale(op),
        isRelu=bool(op.relu) or None,
    ):
        writer.call("DataCopy", writer.at(op.destination, to), writer.at(op.source, source), extent, "params")
