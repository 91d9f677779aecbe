"""Seeded random programs that only move data, at any size: one long axis among short, awkward ones."""

from math import prod
from random import Random

import numpy as np
from graphs import random_values
from sketch import cat, sketch
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.signature import entry_function

_SHORT = (2, 2, 3, 3, 4, 5, 7, 8, 13, 16, 17, 33, 64, 100, 257)
_STEPS = ("mirror", "stride", "crop", "permute", "join", "repeat", "scatter")


def random_layout(seed, size):
    """The text of one or two layout ops on about `size` bytes, what they do in words, and the result's bytes."""
    rng = Random(seed)
    element = Element.from_spelling(rng.choice(("ui8", "f16", "f16", "f32", "f32", "i64")))
    shape = [rng.choice(_SHORT) for _ in range(rng.randint(0, 3))]
    while prod(shape) * element.size * 8 > size:
        shape.pop()
    shape.insert(rng.randint(0, len(shape)), size // element.size // prod(shape) + rng.randrange(2))
    words, counts = [f"{element}{shape}"], []

    def moved(x):
        for step in rng.sample(_STEPS, rng.randint(1, 2)):
            x, how = _step(step, x, rng)
            words.append(f"{step} {how}")
        counts.append(prod(x.shape))
        return x

    text = sketch(moved, (str(element), *shape))
    return text, ", ".join(words), counts[0] * element.size


def inputs_for(text):
    types = [argument.type for argument in entry_function(load_module(text)).args]
    rng = np.random.default_rng(0)
    return [random_values(rng, each.static_shape, each.element) for each in types]


def _step(step, x, rng):
    axis, shape = rng.randrange(len(x.shape)), x.shape

    def along(part):
        return (slice(None),) * axis + (part,)

    match step:
        case "mirror":
            return x[along(slice(None, None, -1))], axis
        case "stride":
            return x[along(slice(None, None, 2))], axis
        case "crop":
            return x[along(slice(min(1, shape[axis] - 1), None))], axis
        case "permute":
            order = rng.sample(range(len(shape)), len(shape))
            return x.permute(*order), order
        case "join":
            return cat([x, x[along(slice(rng.randint(1, shape[axis])))]], axis), axis
        case "repeat":
            before, after = shape[: axis + 1], shape[axis + 1 :]
            return x.reshape(*before, 1, *after).expand(*before, rng.choice((2, 3)), *after), axis
    part = along(slice(min(rng.randrange(2), shape[axis] - 1), None, rng.choice((2, 3))))
    return x.updated(part, x[along(slice(x[part].shape[axis]))]), axis
