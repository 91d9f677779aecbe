"""`api.from_torch`: modules run on the device, bit for bit as eager runs them."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.nn import functional
from torch_models import Forward, assert_same_tensor, tensor
from xdsl_ascend import api
from xdsl_ascend.api.source import print_module
from xdsl_ascend.interop.torch.tensors import to_array
from xdsl_ascend.interop.torch.translations import TRANSLATIONS

HALVES = [torch.float16, torch.bfloat16]


def overwritten(x):
    y = x.clone()
    y[1], y[:, 1:3] = -x[0], 7
    y[..., ::2] += x[..., 1::2]
    return y


LAYOUTS = {
    "cat": lambda x: torch.cat([x, x[:, :1], x[:, :0]], -2),
    "cat beside shape [0]": lambda x: torch.cat([torch.tensor([]), x], 2),
    "stack": lambda x: torch.stack([x, -x], -1),
    "hstack": lambda x: torch.hstack([x, x]),
    "vstack": lambda x: torch.vstack([x[0, 0], x[1, 1]]),
    "slice": lambda x: x[-9:, 1:100:2, -4:-1],
    "empty slice": lambda x: x[:, 3:1],
    "select": lambda x: x[-1, None, :, 2],
    "narrow": lambda x: x.narrow(2, -3, 2),
    "unfold": lambda x: x.unfold(1, 2, 2).unfold(2, 3, 1),
    "diagonal": lambda x: torch.cat([x.diagonal(2, 1, 2), x.diagonal(-1, 1, 2), x.diagonal(9, 2, 1)], 1),
    "circular pad": lambda x: functional.pad(x, (1, 2), mode="circular"),
    "split": lambda x: x.split(4, 2)[1],
    "split by sizes": lambda x: x.split([1, 0, 3], 1)[2],
    "chunk": lambda x: torch.cat(x.chunk(3, 1)[::-1], 1),
    "tensor_split": lambda x: x.tensor_split(4, 2)[1],
    "unbind": lambda x: torch.cat(x.unbind(1)),
    "view": lambda x: x.view(-1, 8).unflatten(1, (2, 4)).flatten(0, 1),
    "reshape of a transpose": lambda x: x.transpose(0, 2).reshape(3, -1),
    "squeeze": lambda x: x[:1, :, :1].squeeze().unsqueeze(-1),
    "permute": lambda x: x.permute(2, 0, 1).movedim(0, 1).mT.contiguous(),
    "t": lambda x: x[0].t() + x[1].T,
    "expand": lambda x: x[:, :1].expand(2, -1, 5, -1),
    "repeat": lambda x: x.repeat(2, 1, 3, 2),
    "tile": lambda x: x.tile(2, 1),
    "repeat_interleave": lambda x: x.repeat_interleave(3, 1),
    "flip": lambda x: x.flip(0, -1),
    "roll": lambda x: x.roll((1, -8), (0, 2)).roll(5),
    "pad": lambda x: functional.pad(x, (1, 2, -1, 1), value=0.1),
    "pixel_shuffle": lambda x: functional.pixel_shuffle(x.transpose(0, 1), 2),
    "meshgrid": lambda x: torch.stack(torch.meshgrid(x[0, 0], x[1, :, 1], indexing="ij")),
    "dropout in eval": lambda x: functional.dropout(x, training=False),
    "fills": lambda x: torch.cat([torch.zeros_like(x), x.new_ones(1, 4, 6), torch.full((1, 4, 6), -0.0)]),
    "arange": lambda x: x + torch.arange(-2, 10, 2),
    "rank 0": lambda x: x[0, 0, 0].flip(0).squeeze(0).expand(3),
    "writes to a copy": overwritten,
}
ARITHMETIC = {
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y[0],
    "mul": lambda x, y: x * y[:, :1],
    "div": lambda x, y: x / y,
    "add a number": lambda x, y: 1.1 + x + 3,
    "sub a number": lambda x, y: x - 0.3,
    "sub from a number": lambda x, y: 0.3 - x,
    "mul by a number": lambda x, y: 0.1 * x * 3,
    "mul by a large number": lambda x, y: x * 1e5,
    "div by a number": lambda x, y: x / 0.7,
    "div of a number": lambda x, y: 0.7 / x,
    "add a rank-0 tensor": lambda x, y: x + torch.tensor(1.1, dtype=torch.float64),
    "mul by a rank-0 tensor": lambda x, y: x * torch.tensor(0.1),
    "mul of a rank-0 tensor": lambda x, y: torch.tensor(0.1) * x,
    "div of a rank-0 tensor": lambda x, y: torch.tensor(0.1) / x,
    "promotion": lambda x, y: x * y.float() + torch.ones(67, dtype=torch.int8),
    "neg, abs and relu": lambda x, y: torch.stack([-x, x.abs(), x.relu()]),
    "minimum and maximum": lambda x, y: torch.minimum(x, y + 1).maximum(y - 1),
    "clamp": lambda x, y: torch.stack([x.clamp(1, 5), x.clamp(min=0), functional.relu6(x)]),
    "square": lambda x, y: x**2 + y.square(),
    "in place": lambda x, y: (x + y).mul_(y).sub_(2),
}


def assert_as_eager(functions, *args, soc=None):
    """All functions share one export, which takes longer than the rest."""
    model = Forward(lambda *given: [function(*given) for function in functions.values()])
    outputs = api.compile(api.from_torch(model, args), soc=soc).run(*map(to_array, args)).outputs
    for name, actual, expected in zip(functions, outputs, model(*args), strict=True):
        assert_same_tensor(actual, expected, name)


def test_layout_ops():
    assert_as_eager(LAYOUTS, tensor(3, 4, 6))


@pytest.mark.parametrize("dtype", [*HALVES, torch.float32, torch.float64, torch.int32, torch.uint8], ids=str)
def test_arithmetic(dtype):
    assert_as_eager(ARITHMETIC, tensor(5, 67, dtype=dtype), tensor(5, 67, dtype=dtype, seed=1))


def test_integers_truncate_and_booleans_combine():
    functions = {
        "trunc": lambda x, mask: torch.div(x, 7, rounding_mode="trunc"),
        "alpha": lambda x, mask: torch.add(x, mask, alpha=3),
        "or, and": lambda x, mask: (mask + mask.flip(0)) * mask.roll(1),
        "mask": lambda x, mask: mask * 0.5,
    }
    assert_as_eager(functions, tensor(67, dtype=torch.int64), tensor(67, dtype=torch.bool))


@pytest.mark.parametrize("source", [*HALVES, torch.float32, torch.float64, torch.int32], ids=str)
def test_casts(source):
    targets = [*HALVES, torch.float32, torch.float64, torch.float8_e4m3fn, torch.float8_e5m2, torch.bool]
    functions = {to: lambda x, small, to=to: x.to(to) for to in targets}
    functions["to an integer"] = lambda x, small: small.to(torch.int8)
    small = torch.linspace(-100, 100, 77).to(source)
    assert_as_eager(functions, tensor(999, dtype=source), small, soc="Ascend950PR_9589")


def test_transcendentals_are_within_a_few_units_of_the_last_place():
    functions = [
        torch.exp,
        torch.log,
        torch.sqrt,
        torch.rsqrt,
        torch.sin,
        torch.cos,
        torch.tanh,
        torch.sigmoid,
    ]
    model, x = Forward(lambda x: [f(x) for f in (*functions, functional.silu)]), torch.linspace(-9, 9, 999)
    outputs = api.compile(api.from_torch(model, (x,))).run(x.numpy()).outputs
    for actual, expected in zip(outputs, model(x), strict=True):
        np.testing.assert_allclose(actual, expected.numpy(), rtol=5e-7, strict=True)


class Rotary(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(tensor(8, dtype=torch.bfloat16))
        self.register_buffer("shift", tensor(8, 2).T[0], persistent=False)

    def forward(self, x, cache, factor):
        low, high = x.chunk(2, -1)
        turned = torch.cat((-high, low), -1) * self.scale * factor + self.shift
        joined = torch.cat((cache, turned), 1)
        return joined.reshape(x.shape[0], -1), {"last": joined[:, -1], "rest": joined[:, 1:].flip(1)}


def test_sizes_names_places_and_constants_are_kept():
    model, batch = Rotary(), Dim("batch")
    dynamic = {"x": {0: batch, 1: Dim("seq")}, "cache": {0: batch, 1: Dim.DYNAMIC}, "factor": None}
    module = api.from_torch(model, (tensor(2, 3, 8), tensor(2, 5, 8), 0.5), dynamic)
    text = print_module(module, locations=True)
    assert "@Rotary(%x: !ascend.tensor<[batch, seq, 8], f32>" in text
    assert "!ascend.tensor<[batch, 8*cache_dim1 + 8*seq], f32>" in text
    assert "%p_scale = ascend.constant" in text
    assert f'loc("neg"("{__file__}":{Rotary.forward.__code__.co_firstlineno + 2}:1))' in text
    program = api.compile(module)
    for x, cache in ((tensor(3, 7, 8), tensor(3, 2, 8)), (tensor(1, 1, 8), tensor(1, 0, 8))):
        flat, named = model(x, cache, 0.5)
        outputs = program.run(x.numpy(), cache.numpy()).outputs
        for actual, expected in zip(outputs, (flat, *named.values()), strict=True):
            assert_same_tensor(actual, expected)


def test_derived_sizes_stay_polynomials():
    n = Dim("n", min=3, max=99)
    model = Forward(lambda x, y: (torch.cat([x, x]) + y).view(-1, 2)[1:].repeat(1, x.shape[0]))
    module = api.from_torch(model, (tensor(4), tensor(8)), (({0: n}, {0: 2 * n}),))
    assert "-> !ascend.tensor<[n - 1, 2*n], f32>" in print_module(module)
    x, y = tensor(7), tensor(14)
    assert_same_tensor(api.compile(module).run(x.numpy(), y.numpy()).outputs[0], model(x, y))


DYNAMIC = {
    "clamped slice": lambda x: x[:100] + 1,
    "tail": lambda x: x[-4:],
    "step": lambda x: x[::2],
    "half": lambda x: x[: x.shape[0] // 2],
    "ceil": lambda x: x[: math.ceil(x.shape[0] / 2)],
    "min": lambda x: x[: min(x.shape[0], 12)] + 1,
    "branch": lambda x: x + 1 if x.shape[0] % 2 or x.shape[0] > 11 else x * 2,
    "pad to a multiple": lambda x: functional.pad(x, (0, 0, 0, -x.shape[0] % 4)).roll(3, 0),
    "reshape": lambda x: x.reshape(3, -1),
}


@pytest.mark.parametrize(
    ("forward", "dim"),
    [*((forward, Dim.AUTO) for forward in DYNAMIC.values()), (torch.neg, Dim("n", min=4, max=12))],
    ids=[*DYNAMIC, "range"],
)
def test_a_binding_is_refused_just_where_the_exported_module_refuses_it(forward, dim):
    model, example, shapes = Forward(forward), (tensor(9, 4),), (({0: dim},),)
    exported = torch.export.export(model, example, dynamic_shapes=shapes).module()
    program = pickle.loads(pickle.dumps(api.compile(api.from_torch(model, example, shapes))))
    for rows in (0, 1, 2, 3, 4, 9, 12, 13, 120):
        x = tensor(rows, 4)
        try:
            expected = exported(x)
        except (AssertionError, RuntimeError, ZeroDivisionError):
            with pytest.raises(api.InputError, match=f" = {rows}, the guard .* does not hold"):
                program.run(x.numpy())
        else:
            assert_same_tensor(program.run(x.numpy()).outputs[0], expected, rows)


@pytest.mark.parametrize(
    ("forward", "rows"), [(torch.squeeze, 1), (lambda x: torch.ones(30)[-x.shape[0] :], 0)]
)
def test_a_size_that_torch_assumed_away_is_refused(forward, rows):
    module = api.from_torch(Forward(forward), (tensor(9, 4),), (({0: Dim.AUTO},),))
    with pytest.raises(api.InputError, match="the guard"):
        api.evaluate(module, tensor(rows, 4).numpy())


def test_one_error_lists_every_unsupported_node():
    def forward(x):
        return x.atan().atan().cumprod(0) % x, x.to(torch.complex128)

    with pytest.raises(api.CompileError) as caught:
        api.from_torch(Forward(forward), (tensor(3, 4),))
    assert [line.split(" (")[0].split(":")[0] for line in str(caught.value).splitlines()] == [
        "Forward",
        "  aten._to_copy.default",
        "  aten.atan.default",
        "  aten.cumprod.default",
        "  aten.remainder.Tensor",
        "note",
    ]
    assert "aten.atan.default: atan, atan_1" in str(caught.value)


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda x: x.add_(1), "update in place"),
        (lambda x: x if x.sum() > 0 else -x, "torch.export failed"),
        (lambda x: x[x > 0], "depends on the data|not integer arithmetic"),
        (lambda x: x[: int(x.shape[0] ** 0.5)], "FloatPow|Sqrt|sqrt"),
        (lambda x: x.to(torch.float8_e8m0fnu), "in its own way"),
        (lambda x: (x, 3), "it is not a tensor"),
    ],
)
def test_what_has_no_exact_translation_is_refused(forward, cause):
    with pytest.raises(api.CompileError, match=cause):
        api.from_torch(Forward(forward), (tensor(6),), (({0: Dim.AUTO},),))


def test_the_manual_lists_every_op():
    page = (Path(__file__).parents[2] / "docs" / "importers.md").read_text()
    names = {op.split(".")[1] for op in TRANSLATIONS}
    public = {name for name in names if not name.startswith(("_", "unsafe_", "lift_"))}
    assert sorted(name for name in public if f"`{name}`" not in page) == []
