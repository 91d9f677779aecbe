"""Says what an importer could not translate."""

from collections import defaultdict

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from ..dialects.locations import printable
from ..dialects.tensor import tensor_type
from ..hardware.errors import CompileError
from ..hardware.soc import Soc

NO_SUCH_OP = "no such op here"

_MAX_NODES_SHOWN = 5


class Unsupported(VerifyException):
    """A node has no exact translation. The message is the reason, and is empty if the op itself is unknown."""


def short_name(op: str) -> str:
    """`cat` for torch's `aten.cat.default`."""
    return op.split(".")[1] if op.startswith("aten.") else op


def lacking_type(module: ModuleOp, soc: Soc) -> str | None:
    """A message if the module reads an element type that the chip lacks, and otherwise None."""
    used = (tensor_type(value).element for op in module.walk() for value in op.operands)
    return next((f"{soc.name} has no {each}" for each in used if each.spelling not in soc.types), None)


class UnsupportedOps:
    """The nodes that were left out, by op and reason."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._nodes: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def __len__(self) -> int:
        return sum(map(len, self._nodes.values()))

    def note(self, kind: str, node: str, reason: str = "") -> None:
        self._nodes[kind, reason].append(node)

    def check(self, note: str = "") -> None:
        """Raises if any node was left out. `note` says what the user can do about it."""
        if not self._nodes:
            return
        count = len(self)
        lines = [f"{self._source}: error: {count} node{' is' if count == 1 else 's are'} not supported"]
        for (kind, reason), nodes in sorted(self._nodes.items()):
            more = f" and {len(nodes) - _MAX_NODES_SHOWN} more" if len(nodes) > _MAX_NODES_SHOWN else ""
            why = f" ({reason})" if reason else ""
            lines.append(f"  {kind}{why}: {', '.join(nodes[:_MAX_NODES_SHOWN])}{more}")
        raise CompileError("\n".join(map(printable, [*lines, f"note: {note}"] if note else lines)))
