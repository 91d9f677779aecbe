"""Buffers as the device sees them."""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...hardware.units import Memory


@dataclass(eq=False, slots=True)
class Buffer:
    """A buffer in `gm`, or one copy of an on-chip buffer."""

    index: int
    """Its position among all buffers of the program."""
    name: str
    memory: Memory
    size: int
    op: Operation
    address: int = 0
    read_only: bool = False
    constant: bytes | None = None

    def describe(self, start: int, end: int) -> str:
        """A range of its bytes, for a message."""
        span = f"{self.memory} {self.name} bytes [{start}, {end})"
        if self.memory is Memory.GM:
            return span
        return f"{span} (addresses [{self.address + start}, {self.address + end}))"
