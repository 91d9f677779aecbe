"""The forms of flags and barriers, of a core's modes, and of the scalar unit."""

from __future__ import annotations

import numpy as np

from ....dialects import tiling
from ....dialects.arithmetic import Function
from ....dialects.casts import Rounding, cast
from ....hardware.units import Pipe
from ..messages import buffer_name
from .forms import (
    CAST_WRAPS,
    FLOAT_OVERFLOWS,
    PIPES,
    Answer,
    Barrier,
    Caveat,
    CoreState,
    CrossFlag,
    Dump,
    Flag,
    InstructionStep,
    Invalid,
    NotModelled,
    Order,
    Scalar,
    Steps,
    SyncAll,
    Tensor,
    VectorMask,
    form,
)
from .vector import ROUNDINGS

_GLOBAL_SATURATION = 1 << 60
"""It makes the casts of 3510's register API follow the other two bits, as all that are modelled do anyway."""


def _pipe(number: int) -> Pipe:
    if not 0 <= number < len(PIPES):
        raise Invalid("a flag names one pipe at each end, not PIPE_ALL")
    return PIPES[number]


@form
def set_flag(core: CoreState, source: int, destination: int, event_id: int) -> Steps:
    if source != destination:
        yield Flag(tiling.SetFlagOp, _pipe(source), _pipe(destination), event_id)


@form
def wait_flag(core: CoreState, source: int, destination: int, event_id: int) -> Steps:
    if source == destination:
        yield Barrier(_pipe(source))
    else:
        yield Flag(tiling.WaitFlagOp, _pipe(source), _pipe(destination), event_id)


@form
def barrier(core: CoreState, pipe: int) -> Steps:
    yield Barrier(None if pipe == len(PIPES) else _pipe(pipe))


@form
def order(core: CoreState, earlier: int, later: int) -> Steps:
    yield Order(_pipe(earlier), _pipe(later))


@form
def set_cross_flag(core: CoreState, pipe: int, mode: int, flag_id: int) -> Steps:
    yield CrossFlag(tiling.SetCrossFlagOp, _pipe(pipe), mode, flag_id)


@form
def wait_cross_flag(core: CoreState, pipe: int, mode: int, flag_id: int) -> Steps:
    yield CrossFlag(tiling.WaitCrossFlagOp, _pipe(pipe), mode, flag_id)


@form
def sync_all(core: CoreState, vector_only: int) -> Steps:
    yield SyncAll(bool(vector_only))


@form
def catch_up(core: CoreState) -> Steps:
    return ()


@form
def system_cycle(core: CoreState) -> Steps:
    yield Caveat("gives 0, since time is modelled only once a launch has run; see the report")


@form
def reset_modes(core: CoreState) -> Steps:
    return core.set(mask=VectorMask(), mask_counts_all=False, atomic=None, hf32=False)


@form
def set_atomic(core: CoreState, function: str, spelling: str) -> Steps:
    element, current = Tensor(spelling).element, core.modes.atomic
    if function == "same":
        return core.set(atomic=current and tiling.AtomicAttr.of(current.function.data, element))
    return core.set(atomic=tiling.AtomicAttr.of(Function(function), element))


@form
def clear_atomic(core: CoreState) -> Steps:
    return core.set(atomic=None)


@form
def control(core: CoreState, bits: int) -> Steps:
    if others := bits & ~(FLOAT_OVERFLOWS | CAST_WRAPS | _GLOBAL_SATURATION):
        raise NotModelled(f"for bit {(others % (1 << 64)).bit_length() - 1}")
    return core.set(control=bits)


@form
def reserve(core: CoreState, first: Tensor, copies: int) -> Steps:
    """`InitBuffer`. A TPipe that starts again forgets the buffers from that address on."""
    buffer, soc = first.buffer, core.soc
    assert buffer is not None
    memory, end = buffer.memory, buffer.address + copies * buffer.size
    earlier = [
        each
        for each in core.modes.reserved
        if each[0].memory is not memory or each[0].address < buffer.address
    ]
    reserved = (*earlier, (buffer, copies))
    if end > soc.addressable(memory):
        rows = [
            f"  {buffer_name(each._replace(copy=-1))}   {each.size:,} bytes"
            + (f", {count} copies" if count > 1 else "")
            + f"   {each.declared}"
            for each, count in reserved
            if each.memory is memory
        ]
        cause = f"this kernel needs {end:,} bytes of {memory.name}, and {soc.name} has {soc.addressable(memory):,}"
        raise Invalid("\n".join([cause, *rows, "note: use a smaller tile, or fewer buffers in a queue"]))
    return core.set(reserved=reserved)


def _as_held(tensor: Tensor) -> Tensor:
    """The scalar unit moves the types that it has no arithmetic for as integers."""
    is_held = tensor.element.is_integer or tensor.spelling in ("f16", "bf16", "f32")
    return tensor if is_held else tensor.as_integers(max(tensor.bits, 8))


@form
def read(core: CoreState, source: Tensor) -> Steps:
    yield InstructionStep(tiling.ReadOp, [source], {}, {"element_type": _as_held(source).type})


@form
def write(core: CoreState, destination: Tensor, value: Scalar) -> Steps:
    yield InstructionStep(
        tiling.WriteOp, [destination], {"value": value.bits}, {"element_type": _as_held(destination).type}
    )


@form
def cast_scalar(core: CoreState, value: Scalar, spelling: str, mode: int) -> Steps:
    number = np.frombuffer(value.data, value.element.dtype)
    result = cast(number, Tensor(spelling).element, ROUNDINGS[mode] or Rounding.RINT)
    yield Answer(int.from_bytes(result.tobytes(), "little"))


@form
def dump(core: CoreState, tensor: Tensor, label: int, elements: int) -> Steps:
    yield Dump(tensor._replace(spelling=tensor.element.spelling), label, elements)
