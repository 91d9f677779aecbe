"""The forms of `DataCopy` and `DataCopyPad`. They turn the calls' units into bytes."""

from __future__ import annotations

from xdsl.ir import Attribute

from ....dialects import tiling
from ....hardware.soc import Soc
from ....hardware.units import BLOCK, Memory
from .forms import Caveat, CoreState, InstructionStep, NotModelled, Scalar, Steps, Tensor, form, unit

_TABLE_UNITS = {Memory.BT: 64, Memory.FIX: 128}


def length_unit(soc: Soc, destination: Memory) -> int:
    """The bytes that the length and the destination's gap of a `DataCopy` count."""
    if destination not in _TABLE_UNITS:
        return BLOCK
    return _TABLE_UNITS[destination] // (2 if soc.architecture == "3510" else 1)


def cache_hint(source: Tensor) -> dict[str, Attribute | None]:
    return {"bypass_l2": unit(source.bypasses_l2)}


def _copy_properties(core: CoreState, destination: Tensor, source: Tensor) -> dict[str, Attribute | None]:
    return cache_hint(source) | {
        "atomic_mode": core.modes.atomic if destination.memory is Memory.GM else None
    }


@form
def copy_count(core: CoreState, destination: Tensor, source: Tensor, count: int) -> Steps:
    """A count that is no whole number of blocks is rounded down, as on the chip."""
    length = count * source.bits // 8 // BLOCK * BLOCK
    if count * source.bits % (8 * BLOCK):
        yield Caveat("moves whole 32-byte blocks, so it drops the last of these elements; use DataCopyPad")
    properties = _copy_properties(core, destination, source)
    yield InstructionStep(tiling.CopyOp, [source, destination], {"length": length}, properties)


@form
def copy(
    core: CoreState, destination: Tensor, source: Tensor, bursts: int, length: int, source_gap: int, gap: int
) -> Steps:
    size = length_unit(core.soc, destination.memory)
    if source.spelling == destination.spelling:
        clauses = {"bursts": bursts, "length": length * size, "gaps": (source_gap * BLOCK, gap * size)}
        yield InstructionStep(
            tiling.CopyOp, [source, destination], clauses, _copy_properties(core, destination, source)
        )
    elif destination.memory is Memory.BT and destination.spelling == "f32" and bursts == 1:
        yield InstructionStep(
            tiling.LoadBiasOp, [source, destination], {"length": length * size}, {"element_type": source.type}
        )
    else:
        raise NotModelled(
            f"from {source.spelling} to {destination.spelling}, other than one burst of a bias,"
        )


@form
def load_padded(
    core: CoreState,
    destination: Tensor,
    source: Tensor,
    is_compact: int,
    bursts: int,
    length: int,
    source_gap: int,
    gap: int,
    has_value: int,
    left: int,
    right: int,
    value: Scalar,
) -> Steps:
    """Without a value of its own, the padding is that of `SetPadValue`, or else undefined."""
    size = max(source.bits // 8, 1)
    clauses = {"bursts": bursts, "length": length, "gaps": (source_gap, 0 if is_compact else gap * BLOCK)}
    properties = cache_hint(source) | {"compact": unit(is_compact)}
    if (left or right) and not is_compact:
        clauses["padding"] = left * size, right * size
    bits = value.bits if has_value else core.modes.pad_value
    if bits is not None and (left or right or is_compact):
        is_plain = source.spelling in ("f16", "bf16", "f32")
        clauses["value"] = bits % (1 << 8 * size)
        properties["element_type"] = (source if is_plain else source.as_integers(8 * size)).type
    yield InstructionStep(tiling.CopyPadOp, [source, destination], clauses, properties)


@form
def store_padded(
    core: CoreState,
    destination: Tensor,
    source: Tensor,
    is_compact: int,
    bursts: int,
    length: int,
    source_gap: int,
    gap: int,
) -> Steps:
    clauses = {"bursts": bursts, "length": length, "gaps": (0 if is_compact else source_gap * BLOCK, gap)}
    properties = _copy_properties(core, destination, source) | {"compact": unit(is_compact)}
    yield InstructionStep(tiling.CopyPadOp, [source, destination], clauses, properties)


@form
def set_pad_value(core: CoreState, value: Scalar) -> Steps:
    return core.set(pad_value=value.bits)


@form
def load_strided(core: CoreState, destination: Tensor, source: Tensor, *loops: int) -> Steps:
    """`loops` has the extents, the strides in `gm` and those in `ub`, each in elements and innermost first."""
    rank, size = len(loops) // 3, source.element.size
    axes = list(zip(loops[:rank], loops[rank : 2 * rank], loops[2 * rank :], strict=True))
    run = axes.pop(0)[0] if axes[0][1:] == (1, 1) else 1
    axes = axes[::-1] or [(1, 0, 0)]
    clauses = {
        "length": run * size,
        "shape": [extent for extent, _, _ in axes],
        "from": [stride * size for _, stride, _ in axes],
        "into": [stride * size for _, _, stride in axes],
    }
    yield InstructionStep(tiling.LoadStridedOp, [source, destination], clauses, cache_hint(source))


@form
def load_nz(
    core: CoreState,
    destination: Tensor,
    source: Tensor,
    matrices: int,
    rows: int,
    columns: int,
    source_stride: int,
    pitch: int,
    column_stride: int,
    row_stride: int,
    stride: int,
) -> Steps:
    if destination.memory is not Memory.L1:
        raise NotModelled(f"with Nd2NzParams into {destination.memory.name}")
    # The fields count 4-bit elements in pairs.
    moved = source.as_integers(8) if source.bits == 4 else source
    size = moved.element.size
    clauses = {
        "shape": (rows, columns),
        "pitch": pitch * size,
        "column_stride": column_stride * BLOCK,
        "row_stride": row_stride * BLOCK,
        "matrices": matrices,
        "matrix_strides": (source_stride * size, stride * size) if matrices > 1 else (0, 0),
    }
    yield InstructionStep(
        tiling.LoadNzOp, [source, destination], clauses, cache_hint(source) | {"element_type": moved.type}
    )
