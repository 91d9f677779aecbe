"""The memory effects of the `tiling` ops that are not instructions, for the stock `dce`, `cse` and `licm`."""

from xdsl.ir import Operation
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind


class AllocatesResult(MemoryEffect):
    """The op makes a new buffer from its operands. It is dead if unused, and is never merged or hoisted."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        reads = {EffectInstance(MemoryEffectKind.READ, operand) for operand in op.operands}
        return {EffectInstance(MemoryEffectKind.ALLOC, op.results[0]), *reads}


class Synchronises(MemoryEffect):
    """The op makes the writes of other pipes visible, so it counts as reading and writing all memory."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.READ), EffectInstance(MemoryEffectKind.WRITE)}
