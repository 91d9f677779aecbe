"""Seeded attentions with awkward shapes, layouts, masks and schedules."""

from random import Random

import numpy as np
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.signature import entry_function

_TOKENS = (1, 1, 2, 3, 8, 17, 64, 77, 128, 200, 333)
_FEATURES = (1, 5, 16, 32, 40, 64, 64, 80, 128, 300)
_LAYOUTS = {
    "dense": (lambda b, h, n, d: (b, h, n, d), lambda x: x),
    "split from a projection": (lambda b, h, n, d: (b, n, h, d), lambda x: x.permute(0, 2, 1, 3)),
    "transposed": (lambda b, h, n, d: (b, h, d, n), lambda x: x.T),
    "window": (lambda b, h, n, d: (b, h, n + 1, d + 3), lambda x: x[..., 1:, 3:]),
    "every other column": (lambda b, h, n, d: (b, h, n, 2 * d), lambda x: x[..., ::2]),
    "upside down": (lambda b, h, n, d: (b, h, n, d), lambda x: x[..., ::-1, :]),
}
_TOLERANCE = {"float16": 2**-9, "bfloat16": 2**-6, "float32": 2**-17}
"""A few roundings of values that are below 1."""


def random_inputs(text):
    rng, types = np.random.default_rng(0), entry_function(load_module(text)).function_type.inputs
    values = [rng.uniform(-1, 1, each.static_shape) for each in types]
    return [
        x > -0.4 if each.element.dtype == bool else x.astype(each.element.dtype)
        for x, each in zip(values, types, strict=True)
    ]


def assert_close(text, inputs=None, **options):
    inputs = inputs or random_inputs(text)
    program = api.compile(text, strict=True, **options)
    for actual, expected in zip(program.run(*inputs).outputs, api.evaluate(text, *inputs), strict=True):
        tolerance = _TOLERANCE[expected.dtype.name]
        np.testing.assert_allclose(
            actual.astype(np.float64), expected.astype(np.float64), rtol=0, atol=tolerance
        )
    return program


def random_attention(seed):
    """Its text, and the options to compile it with. The scale is large, so that a few keys decide each row."""
    rng = Random(seed)
    element, batch, key_heads = rng.choice(["f16", "bf16", "f32"]), rng.choice([1, 1, 2]), rng.choice([1, 2])
    heads, queries = key_heads * rng.choice([1, 1, 2, 3, 4]), rng.choice(_TOKENS)
    keys, depth = rng.choice((*_TOKENS, 600, 1001 if queries < 100 else 256)), rng.choice(_FEATURES)
    width, causal = rng.choice([depth, depth, rng.choice(_FEATURES)]), rng.random() < 0.4
    scores = (batch, heads, queries, keys)
    shapes = [
        (batch, heads, queries, depth),
        (batch, key_heads, keys, depth),
        (batch, key_heads, keys, width),
    ]
    shapes += [tuple(rng.choice([1, n, n]) for n in scores) for _ in ("mask", "bias")]
    layouts = [_LAYOUTS[rng.choice([*list(_LAYOUTS)[:2], rng.choice(list(_LAYOUTS))])] for _ in shapes]
    has_mask, has_bias, is_expanded, is_merged = (rng.random() < 0.4 for _ in range(4))

    def attention(q, k, v, mask, bias):
        q, k, v, mask, bias = (view(x) for x, (_, view) in zip((q, k, v, mask, bias), layouts, strict=True))
        mask, bias = (x.expand(*scores) if is_expanded else x for x in (mask, bias))
        y = q.attend(k, v, 8 / depth**0.5, mask if has_mask else None, bias if has_bias else None, causal)
        return y.permute(0, 2, 1, 3) if is_merged else y

    types = element, element, element, "i1", rng.choice([element, "f32"])
    text = sketch(
        attention,
        *((name, *stored(*shape)) for name, shape, (stored, _) in zip(types, shapes, layouts, strict=True)),
    )
    return text, {
        "soc": ("Ascend910B2", "Ascend950PR_9589")[seed % 2],
        "cores": rng.choice([None, None, 1, 3]),
        "optimize": rng.random() < 0.9,
        "ub_reserve": rng.choice([None, None, 120_000]),
    }
