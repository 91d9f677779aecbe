"""A buffer in `gm`, before the host's ops exist."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...dialects.elements import Array
from ...dialects.tensor import TensorType


@dataclass(eq=False)
class Storage:
    """Workspace, unless it is an argument, a table or a result."""

    size: int
    name: str
    argument: SSAValue | None = None
    table: Array | None = None
    result: TensorType | None = None
    donor: SSAValue | None = None
    """The argument that a result starts as."""
    level: int = 0
    """How many launches in a row it takes to fill it."""

    @staticmethod
    def of(table: Array, name: str) -> "Storage":
        return Storage(table.nbytes, name, table=table)

    @property
    def is_workspace(self) -> bool:
        return self.argument is None and self.table is None and self.result is None
