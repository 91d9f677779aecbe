"""What `torch.compile(model, backend="xdsl_ascend")` finds through its entry point."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def backend(
    module: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """`mode` tunes torch's own code generator, so it has no effect here."""
    from ..api.torch_backend import compile_graph

    return compile_graph(module, examples, options or {})
