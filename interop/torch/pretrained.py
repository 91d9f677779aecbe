"""Builds a `transformers` model from its `config.json` alone, on torch's `meta` device, and imports one step of it.

No weights are fetched, and no code from the model's repository is run.
"""

import importlib
import json
import os
import re
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from ...dialects.locations import printable
from ...dialects.signature import entry_function
from ...dialects.tensor import tensor_type
from ...hardware.errors import AscendError, CompileError
from ...hardware.text_files import read_text
from ..workload import DTYPES, ModelInputs, Workload
from .exported import import_module

# Neither package has types that strict checking accepts.
transformers: Any = importlib.import_module("transformers")
hub: Any = importlib.import_module("huggingface_hub")

DEFAULT_TOKENS, DEFAULT_IMAGE_SIZE = 128, 224
_CONFIG = "config.json"
_MAX_CONFIG_BYTES = 1 << 26
_MAX_COUNTS = {
    r"(\w*num|n)_\w*(layer|block)s?|(en|de)coder_layers|layers|depths?": 1024,
    r"(num|n)_\w*experts": 1 << 16,
    r"num_labels": 1 << 20,
}
"""By the pattern of a key. `transformers` makes an object for each of these, before anything could refuse it."""
_MAX_INPUT = 1 << 24


@dataclass(frozen=True)
class _Step:
    """One call of a model's `forward`."""

    kwargs: dict[str, Any]
    description: str
    tokens: int = 0
    has_cache: bool = False
    """Whether every argument and result after the first is part of the cache."""


def import_pretrained(name: str, inputs: ModelInputs) -> Workload:
    """`name` is a model on the Hugging Face Hub, a folder with a `config.json`, or that file."""
    for option, value in asdict(inputs).items():
        if isinstance(value, int) and value > _MAX_INPUT:
            raise _error(name, f"--{option.replace('_', '-')} is at most {_MAX_INPUT:,}, not {value:,}")
    config = _read_config(name)
    stored = str(getattr(config, "dtype", None)).removeprefix("torch.")
    dtype = inputs.dtype or next((ours for ours, theirs in DTYPES.items() if theirs == stored), "f32")
    with torch.no_grad(), _errors_of_transformers(name):
        model = _build(config, getattr(torch, DTYPES[dtype]))
        step = _step(name, model, inputs)
        module = import_module(model, (), None, step.kwargs)
    cache_bytes = 0
    if step.has_cache:
        function = entry_function(module)
        *_, returned = function.body.block.ops
        given = function.args[1 : 1 + len(step.kwargs["past_key_values"])]
        cache_bytes = sum(tensor_type(value).device_bytes for value in (*given, *returned.operands[1:]))
    notes: list[str] = []
    if getattr(config, "quantization_config", None):
        notes.append(printable(f"{name}: warning: the model is quantized, but is profiled in {dtype}"))
    description = f"{type(model).__name__} in {dtype}, {step.description}"
    return Workload(module, name, description, step.tokens, cache_bytes, tuple(notes))


def _error(name: str, message: str) -> CompileError:
    return CompileError("\n".join(map(printable, f"{name}: error: {message}".split("\n"))))


@contextmanager
def _errors_of_transformers(name: str) -> Generator[None]:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (AscendError, MemoryError):
        raise
    except Exception as error:
        # The model's own code runs here on a file from anywhere, so any exception may arrive.
        cause = " ".join(str(error).split())[:400]
        raise _error(
            name, f"transformers cannot build this model: {type(error).__name__}: {cause}"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _read_config(name: str) -> Any:
    path, check = _find_config(name), partial(_checked_counts, name)
    try:
        entries = json.loads(
            read_text(path, "the model's configuration", _MAX_CONFIG_BYTES), object_hook=check
        )
        kind = str(entries["model_type"])
    except ValueError as error:
        raise _error(name, f"its {_CONFIG} is not valid JSON: {error}") from None
    except RecursionError:
        raise _error(name, f"its {_CONFIG} is nested too deeply") from None
    except (KeyError, TypeError):
        raise _error(name, f"its {_CONFIG} has no model_type, so it is not a model of transformers") from None
    if kind not in transformers.CONFIG_MAPPING:
        remedy = (
            "it needs the code in its repository, which is never run here; export it, and profile the .pt2 file"
            if "auto_map" in entries
            else "a newer version may have it"
        )
        raise _error(
            name, f"transformers {transformers.__version__} has no model type '{kind}'\nnote: {remedy}"
        )
    with _errors_of_transformers(name):
        return transformers.CONFIG_MAPPING[kind].from_dict(entries)


def _checked_counts(name: str, table: dict[str, Any]) -> dict[str, Any]:
    for pattern, most in _MAX_COUNTS.items():
        for key in filter(re.compile(pattern).fullmatch, table):
            for count in cast(list[Any], table[key]) if isinstance(table[key], list) else [table[key]]:
                if isinstance(count, int) and count > most:
                    raise _error(name, f"{key} is {count:,} in its {_CONFIG}, and the limit is {most:,}")
    return table


def _find_config(name: str) -> Path:
    if os.path.isfile(name):
        return Path(name)
    if os.path.isdir(name):
        if not (path := Path(name, _CONFIG)).is_file():
            raise _error(name, f"this folder has no {_CONFIG}")
        return path
    errors, by_folder = hub.errors, f"note: a folder with the model's {_CONFIG} works too"
    try:
        return Path(hub.hf_hub_download(name, _CONFIG))
    except errors.HFValidationError:
        raise _error(name, "there is no such file or folder, and it is not a Hugging Face name") from None
    except errors.GatedRepoError:
        cause = "this model is gated; accept its terms on Hugging Face, and run `hf auth login`"
    except errors.RepositoryNotFoundError:
        cause = "there is no such file or folder, and no such model on Hugging Face that you may read"
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, OSError) as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        answer = f"answers {response.status_code} when asked" if response is not None else "cannot be reached"
        cause = f"there is no such file or folder, and Hugging Face {answer} for its {_CONFIG}"
    raise _error(name, f"{cause}\n{by_folder}")


def _build(config: Any, dtype: torch.dtype) -> Any:
    """The class that the checkpoint was saved from, or else the language model or the bare model of its type."""
    saved_from = next(iter(config.architectures or ()), "")
    known = getattr(transformers, saved_from, None)
    # Kernels named in a config.json would be fetched from the Hub, so the choice is left to transformers.
    options = {"dtype": dtype, "attn_implementation": None}
    with torch.device("meta"):
        if isinstance(known, type) and issubclass(known, transformers.PreTrainedModel):
            model_class: Any = known
            return model_class._from_config(config, **options).eval()
        is_decoder = (
            type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
            and not config.is_encoder_decoder
        )
        auto = transformers.AutoModelForCausalLM if is_decoder else transformers.AutoModel
        return auto.from_config(config, trust_remote_code=False, **options).eval()


def _step(name: str, model: Any, inputs: ModelInputs) -> _Step:
    config, main, batch = model.config, model.main_input_name, inputs.batch or 1

    def accept(kind: str, *options: str) -> None:
        for option in (each.name for each in fields(inputs)):
            if getattr(inputs, option) is not None and option not in ("batch", "dtype", *options):
                flag = option.replace("_", "-")
                raise _error(name, f"--{flag} does not apply to {type(model).__name__}, which is {kind}")

    if main == "pixel_values" and not config.is_encoder_decoder:
        accept("a vision model", "image_size")
        size: Any = inputs.image_size or getattr(config, "image_size", None) or DEFAULT_IMAGE_SIZE
        height, width = (size, size) if isinstance(size, int) else size
        pixels = _empty(model.dtype, batch, getattr(config, "num_channels", 3), height, width)
        return _Step({main: pixels}, f"{batch:,} x {height} x {width} pixels")
    tokens = inputs.tokens or (1 if inputs.past else DEFAULT_TOKENS)
    ids, shape = _empty(torch.long, batch, tokens), f"{batch:,} x {tokens:,} token{'s' * (tokens > 1)}"
    if main not in (("input_ids", "input_features") if config.is_encoder_decoder else ("input_ids",)):
        raise _error(name, f"{type(model).__name__} takes {main}; export it, and profile the .pt2 file")
    _check_positions(name, model, tokens + (inputs.past or 0))
    if config.is_encoder_decoder:
        accept("an encoder and a decoder, profiled in one pass", "tokens")
        source = ids.clone()
        if main == "input_features":  # Whisper's convolutions halve the frames
            source = _empty(model.dtype, batch, config.num_mel_bins, 2 * config.max_source_positions)
        kwargs = {main: source, "decoder_input_ids": ids, "use_cache": False}
        return _Step(kwargs, f"encoder and decoder on {shape}", batch * tokens)
    if not model.can_generate():
        accept("an encoder", "tokens")
        no_cache = {"use_cache": False} if getattr(config, "use_cache", False) else {}
        return _Step({main: ids, **no_cache}, shape, batch * tokens)
    accept("a decoder", "tokens", "past")
    cache = _past(model, batch, inputs.past) if inputs.past else []
    _pass_cache_as_tensors(model, inputs.past or 0)
    last_token = {"logits_to_keep": 1} if model._supports_logits_to_keep() else {}  # as `generate` asks
    kwargs = {main: ids, "past_key_values": cache, "use_cache": True, **last_token}
    description = f"decode step of {shape} after {inputs.past:,}" if inputs.past else f"prefill of {shape}"
    return _Step(kwargs, description, batch * tokens, has_cache=True)


def _empty(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def _check_positions(name: str, model: Any, length: int) -> None:
    """A table of positions has an end. Without data, nothing else would notice a step that goes past it."""
    limit = getattr(model.config, "max_position_embeddings", None)
    tables = [each.num_embeddings for each in model.modules() if isinstance(each, torch.nn.Embedding)]
    if limit and length > limit and limit in tables[1:]:
        raise _error(name, f"this model has {limit:,} positions, and {length:,} tokens are asked for")


def _tensors_of(cache: Any) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def _past(model: Any, batch: int, length: int) -> list[torch.Tensor]:
    """Keys and values for each layer, shaped like those that the model makes for one token."""
    with FakeTensorMode(allow_non_fake_inputs=True):
        cache = model(input_ids=_empty(torch.long, batch, 1), use_cache=True).past_key_values
    tensors: list[torch.Tensor] = []
    for layer in cache.layers:
        kept = min(length, layer.sliding_window - 1) if layer.is_sliding else length
        for each in (layer.keys, layer.values):
            tensors.append(_empty(each.dtype, *each.shape[:-2], kept, each.shape[-1]))
    return tensors


def _pass_cache_as_tensors(model: Any, length: int) -> None:
    """Makes the model take its cache as a list, and return its logits and that list. A wrapper would change paths."""

    def before(_: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        cache, past = transformers.DynamicCache(config=model.config), kwargs["past_key_values"]
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            if cache.layers[layer].is_sliding:  # it has seen more tokens than it keeps
                cache.layers[layer].cumulative_length = length
        return args, kwargs | {"past_key_values": cache}

    def after(_: Any, args: Any, output: Any) -> tuple[torch.Tensor, ...]:
        return output.logits, *_tensors_of(output.past_key_values)

    model.register_forward_pre_hook(before, with_kwargs=True)
    model.register_forward_hook(after)
