"""Seeded products of matrices with awkward shapes, layouts, epilogues and schedules."""

from random import Random

import numpy as np
from agreement import ARCHITECTURES, assert_same_bits
from sketch import cat, sketch
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module, new_context, print_module
from xdsl_ascend.dialects.arithmetic import accumulator_for
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.hardware.catalog import load_soc
from xdsl_ascend.lowering.ascend_to_fusion.conversion import AscendToFusionPass

_EXTENTS = (1, 1, 2, 5, 16, 17, 31, 32, 48, 64, 100, 130, 272, 515)
_LAYOUTS = {
    "dense": (lambda r, c: (r, c), lambda x: x),
    "transposed": (lambda r, c: (c, r), lambda x: x.T),
    "window": (lambda r, c: (r + 1, c + 3), lambda x: x[..., 1:, 3:]),
    "every other row": (lambda r, c: (2 * r, c), lambda x: x[..., ::2, :]),
    "every other column": (lambda r, c: (r, 2 * c), lambda x: x[..., ::2]),
    "upside down": (lambda r, c: (r, c), lambda x: x[..., ::-1, :]),
}
_BATCHES = (((), ()),) * 5 + (((3,), ()), ((), (2,)), ((2,), (2,)), ((2, 1), (3,)))


def _heads(p):
    *outer, m, n = p.shape
    heads = next((each for each in (4, 2, 5) if n % each == 0), 1)
    return p.reshape(int(np.prod(outer)), m, heads, n // heads).permute(0, 2, 1, 3)


_EPILOGUES = (
    lambda p, x: p,
    lambda p, x: p.apply("relu"),
    lambda p, x: p + x,
    lambda p, x: (p, p * x[..., :1, :]),
    lambda p, x: (p.apply("max", x[..., :1]), -p),
    lambda p, x: _heads(p),
    lambda p, x: _heads(p + x),
    lambda p, x: p.T,
    lambda p, x: cat([x, p], -1),
    lambda p, x: p.to("f32").apply("relu").to("f16"),
    lambda p, x: p[..., ::-1, :] + x,
)


def small_integers(text):
    """Inputs for a program."""
    rng, types = np.random.default_rng(0), entry_function(load_module(text)).function_type.inputs
    return [rng.integers(-3, 4, each.static_shape).astype(each.element.dtype) for each in types]


def assert_exact(text, **options):
    """On small integers every order of summation gives the same bits, so no tolerance hides a wrong element."""
    inputs = small_integers(text)
    program = api.compile(text, strict=True, **options)
    actual, expected = program.run(*inputs).outputs, api.evaluate(text, *inputs)
    # The order of summation does decide the sign of a zero.
    assert_same_bits(*([each.astype(np.float64) + 0.0 for each in arrays] for arrays in (actual, expected)))
    return program


def scheduled(text, soc, fields):
    """The graph in the `fusion` dialect, with these fields as the schedule of its products."""
    module = load_module(text)
    AscendToFusionPass(soc=soc).apply(new_context(), module)
    return print_module(module).replace("reduction] {", f"reduction] #fusion.schedule<{fields}> {{")


def random_product(seed):
    """Its text, and the options to compile it with."""
    rng, soc = Random(seed), load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    element = rng.choice([each for each in soc.matmul_types if "hif8" not in each])
    wide = accumulator_for(Element.from_spelling(element)).spelling
    result = wide if "8" in element else rng.choice([element, wide])
    m, n = rng.choice(_EXTENTS), rng.choice(_EXTENTS)
    k = rng.choice((*_EXTENTS, 0, 1000, 4099 if m * n < 5000 else 300))
    (left_shape, left), (right_shape, right) = (
        _LAYOUTS[rng.choice(["dense", "transposed", rng.choice(list(_LAYOUTS))]) if k else "dense"]
        for _ in "ab"
    )
    batches, epilogue = rng.choice(_BATCHES), rng.choice(_EPILOGUES)
    acc_shape = rng.choice([None, None, (n,), (n,), (m, n), (m, 1)])
    text = sketch(
        lambda a, b, c, x: epilogue(left(a).matmul(right(b), acc_shape and c, result), x),
        (element, *batches[0], *left_shape(m, k)),
        (element, *batches[1], *right_shape(k, n)),
        (result, *(acc_shape or (1,))),
        (result, *np.broadcast_shapes(*batches), m, n),
    )
    cores = rng.choice([None, None, 1, min(soc.cube_cores, 3)])
    return text, {"soc": soc.name, "cores": cores, "optimize": rng.random() < 0.9}


def random_schedule(seed):
    """A product with an epilogue in the `fusion` dialect, with some fields of its schedule given, and those fields."""
    rng, soc = Random(seed), load_soc(ARCHITECTURES[seed % len(ARCHITECTURES)])
    m, n, k = rng.choice([48, 70, 129]), rng.choice([64, 80, 112]), rng.choice([384, 400, 421])
    tile = [rng.choice([16, 23, 32, 48]), rng.choice([16, 32, 48]), rng.choice([32, 64, 96])]
    optional = {
        "cores": rng.randint(1, min(soc.cube_cores, 7)),
        "buffers": rng.randint(1, 3),
        "inner_tile": [*tile[:2], rng.choice([16, 32])],
        "inner_buffers": rng.randint(1, 3),
        "lhs_depth": rng.choice([32, 64, 128]),
        "split": rng.randint(1, 3 if soc.cores.has_sync_all else 1),
        "band": rng.randint(1, 4),
        "unit_flag": rng.randint(0, soc.cube.has_unit_flag),
    }
    fields = {"tile": tile} | {name: value for name, value in optional.items() if rng.random() < 0.6}
    epilogue, is_turned = rng.choice(_EPILOGUES[:4]), rng.random() < 0.5
    text = sketch(
        lambda a, b, c, x: epilogue(a.matmul(b.T if is_turned else b, c), x),
        ("f16", m, k),
        ("f16", n, k) if is_turned else ("f16", k, n),
        ("f16", n),
        ("f16", m, n),
    )
    given = [f"{name} = {value}" for name, value in fields.items()]
    return scheduled(text, soc.name, ", ".join(given)), given
