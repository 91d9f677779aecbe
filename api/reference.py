"""Runs a program on the reference interpreter."""

from collections.abc import Mapping
from typing import Any

from ..dialects.binding import bind_sizes
from ..dialects.elements import Array
from ..dialects.signature import entry_function
from ..interpreter import reference
from .arguments import Signature
from .host_memory import require_reference_memory, require_run_memory, within_host_limits
from .source import Source, load_module


@within_host_limits
def evaluate(
    source: Source, *arrays: Any, sizes: Mapping[str, int] | None = None, function: str | None = None
) -> list[Array]:
    """The results that a graph is defined to have, whatever the chip."""
    module = load_module(source, function)
    entry = entry_function(module)
    signature = Signature.of(entry)
    arguments, bound = signature.match(arrays, signature.checked_sizes(sizes))
    if bound:
        bind_sizes(entry, bound)
    require_run_memory(entry)
    require_reference_memory(entry)
    return reference.evaluate(module, entry, arguments)
