"""A model to profile, and the inputs that it is asked about. This module loads without the `torch` package."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

DTYPES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}
"""The types that a model can be built in, with torch's names for them."""


@dataclass(frozen=True)
class ModelInputs:
    """The fields are options of `xdsl-ascend profile`. None leaves the choice to the kind of model."""

    batch: int | None = None
    tokens: int | None = None
    past: int | None = None
    image_size: int | None = None
    dtype: str | None = None


@dataclass(frozen=True)
class Workload:
    module: ModuleOp
    name: str
    description: str = ""
    """Such as "LlamaForCausalLM in bf16, prefill of 1 x 128 tokens"."""
    tokens: int = 0
    """How many one run takes, over the whole batch. 0 for a model that takes none."""
    cache_bytes: int = 0
    warnings: tuple[str, ...] = ()
