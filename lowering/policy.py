"""How boldly the lowering fuses."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..hardware.costs import SLOW_STORE_BYTES
from ..hardware.soc import Soc
from ..hardware.units import BLOCK, Memory

_LONG_STORE_BYTES = SLOW_STORE_BYTES + BLOCK


@dataclass(frozen=True)
class Policy:
    soc: Soc
    caution: int = 0
    """From 0 up. Each step asks less of UB, for programs or chips where the step before did not fit."""

    @property
    def expressions(self) -> int:
        """The most values that one group computes."""
        return 1024 >> 2 * self.caution

    @property
    def ub_bytes(self) -> int:
        """The most UB that a tile may take, so that no copy within it is too long for the chip."""
        return min(self.soc.usable(Memory.UB), self.soc.limits.longest_copy)

    @property
    def scratch_bytes(self) -> int:
        """The most UB that one rearrangement may take."""
        return self.ub_bytes >> 2 * self.caution

    def row_bytes(self, aligned: bool, is_one_row: bool, needs_many_rows: bool) -> tuple[int, int]:
        """The longest member that counts as short, and the widest row that is joined in UB.

        Unaligned stores are slow up to 512 bytes, and transposes hold 16 unaligned rows a few times over.
        """
        short, widest = (
            (2048, 4096) if aligned else (2 * BLOCK, 4 * BLOCK) if is_one_row else (_LONG_STORE_BYTES, 2304)
        )
        if needs_many_rows:
            short = widest = min(short, _LONG_STORE_BYTES)
        return max(short >> 2 * self.caution, BLOCK), max(widest >> 2 * self.caution, 2 * BLOCK)


def policies(soc: Soc) -> Iterator[Policy]:
    """The boldest first."""
    return (Policy(soc, caution) for caution in range(4))
