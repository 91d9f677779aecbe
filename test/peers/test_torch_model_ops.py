"""`from_torch` on reductions, lookups, products, windows and whole models, against eager."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim
from torch_models import Forward, assert_same_tensor, tensor, tiny_llama
from xdsl_ascend import api
from xdsl_ascend.dialects import ascend
from xdsl_ascend.dialects.locations import spell_location
from xdsl_ascend.dialects.signature import WEIGHT, argument_attributes, argument_names, entry_function
from xdsl_ascend.interop.torch.decomposition import decompose_nodes
from xdsl_ascend.interop.torch.tensors import to_array

attention = F.scaled_dot_product_attention


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def integers(low, high, *shape):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(sum(shape)))


def assert_close(actual, expected):
    for number, (array, wanted) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_allclose(
            array, to_array(wanted), 2e-5, 2e-5, err_msg=f"result {number}", strict=True
        )


def ops_of(module, kind):
    return [op for op in module.walk() if isinstance(op, kind)]


# fmt: off
def logic(x, n):
    return (
        x > 0.5, x <= n, n != 2, n == 1.5, x.log().isnan(), (1 / n).isinf(), x.isfinite(), x.sign(), n.sign(),
        (x > 0) & (n < 1) | ~(n == 0), n ^ 5, ~n, torch.logical_xor(x, n), x.logical_not(),
        x.floor(), x.ceil(), (n / 2).round(), x.trunc(), x.frac(), torch.where(x > 0, n, 0.5), x.tril(1), x.triu(),
        x.masked_fill(n > 0, -torch.inf), n // 3, n // -3, n % -3, n.fmod(3), x.log().nan_to_num(),
        x.view(torch.int32), x.view(torch.uint8), x.half().view(torch.int64), torch.eye(3), torch.arange(1, 2, 0.3),
        torch.arange(70_000, -5, -1),
    )


def functions(x, n):
    return (
        x.erf(), x**3, x**-2, x.abs() ** 0.5, x.abs() ** 1.7, 2**x, x**n, n**5, x.expm1(), x.abs().log1p(),
        x.abs().log2(), x.abs().log10(), x.exp2(), (x / 4).tan(), F.gelu(x), F.gelu(x, approximate="tanh"),
        F.leaky_relu(x, 0.2), F.elu(x), F.selu(x), F.softplus(x), F.mish(x), F.hardswish(x), F.hardsigmoid(x),
        F.glu(x), F.logsigmoid(x), F.prelu(x, x[0, :1]), x.add(x, alpha=0.3), x.lerp(n.float(), 0.3),
        x.addcmul(x, x),
    )


def reductions(x, n):
    return (
        x.sum(), x.sum((0, 2), keepdim=True), n.sum(1), (n > 0).sum(), x[:, :0].sum(1), x[0, 0, 0].sum(0),
        x.mean(), x.mean(-1), x.amax((0, 1)), n.amin(2), x.max(), *x.max(1), *n.min(-1, keepdim=True), *x.aminmax(),
        n.argmax(), n.argmin(1, keepdim=True), n.any(), (n > 0).all(1), n.any((0, 2)), x.cumsum(1), (n > 0).cumsum(0),
        x.var(), x.std(1), *torch.var_mean(x, (0, 2), correction=0), x.norm(dim=1), x.norm(1), x.logsumexp(2),
        F.normalize(x), F.cosine_similarity(x, x.flip(0)), x.count_nonzero(), F.mse_loss(x, x.flip(1)),
        F.cross_entropy(x[0], n[0, :, 0].abs()),
    )


def norms(x, w):
    rows = w[0, :4]
    return (
        x.softmax(1), x.log_softmax(-1), x.half().softmax(0, dtype=torch.float32), F.layer_norm(x, [5]),
        F.layer_norm(x, [4, 5], w, w * 2), F.layer_norm(x, [5], bias=w[0]), F.rms_norm(x, [5], w[1]),
        F.group_norm(x, 2, rows, -rows), F.instance_norm(x), F.batch_norm(x, rows, rows.abs(), rows, rows),
    )


def lookups(x, i):
    row, grid = i[0], i.view(2, 3, 1).expand(2, 3, 2)
    once, masked = torch.tensor([3, 0]), x.clone()
    masked[x[:, :, 0] > 0] = 7.0
    return (
        F.embedding(i, x[0]), x.index_select(2, row), x.index_select(0, row[0]), x.gather(1, grid), x[row - 4],
        x[:, i, row], x[i, :, row], x[..., row.int()], x.take_along_dim(grid[:1, :1, :1], 2), F.one_hot(i, 4), masked,
        x.index_copy(1, once, x[:, :2] * 2), x.index_add(2, row, x[..., :3], alpha=2), x.index_fill(0, row, 1.5),
        x.scatter(1, grid, 2.0), x.scatter(2, once.view(1, 1, 2), -x), x.scatter_add(0, grid, x),
        x.scatter_reduce(0, grid, x, "sum", include_self=False), x.index_put((row, row), x[0, 0], accumulate=True),
        torch.ops.aten.index_put(x, [once, None, once - 1], x[:2, :, 0] + 1),
    )


def products(x, w):
    return (
        x @ w, x @ w[:, 0], w[:, 0] @ x.mT, w[0] @ w[1], x[:, None] @ x.mT, F.linear(x, w.T, w[0]), x[0].mm(w),
        torch.addmm(w[:4], x[0], w), torch.addmm(w[0], x[0], w, beta=0.5, alpha=2), x.baddbmm(x @ x.mT, x),
        torch.einsum("bij,jk,bil->bkl", x, w, x), w[0].outer(w[1]), x[..., :0] @ w[:0],
        torch._int_mm((x[0] * 9).to(torch.int8), (w * 9).to(torch.int8)),
    )


def attentions(q, k):
    keep = k[:, :1, None, :, 0] > 0
    return (
        attention(q, k, k[..., :3], enable_gqa=True), attention(q, k, k, is_causal=True, enable_gqa=True, scale=0.2),
        attention(q[:, :2], k, k, keep), attention(q[0, 0], k[0, 0], k[1, 1], q[0, 0, :, :7]),
        attention(q[0, :2], k[0], k[1], q[0, 0, :, :1] > 0), attention(q[:, :2], k[:1], k[:1]),
        attention(q.view(2, 2, 2, 5, 8), k[:, None], k[:, None], keep[:, None]),
    )


def windows(x, w):
    line, taps = x[:, :, 0], w[:, :, 0]
    return (
        F.conv2d(x, w, w[:, 0, 0, 0], (2, 1), (1, 2), (1, 2), 2), F.conv2d(x[0, :2], w, padding="same"),
        F.conv1d(line, taps[:, :1], groups=4, stride=3), F.conv_transpose2d(x, w, None, (2, 3), (1, 2), (1, 0), 2),
        F.conv_transpose1d(line, taps, dilation=2), F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(x[0], (2, 3), dilation=2), F.max_pool1d(line, 2), F.avg_pool1d(line, 3, 2, 1),
        F.avg_pool2d(x, 2, 2, 1, ceil_mode=True), F.avg_pool2d(x, 3, 2, 1, True, count_include_pad=False),
        F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, (3, 4)), F.interpolate(x, scale_factor=2),
        F.interpolate(x, (5, 13), mode="bilinear"), F.pad(x, (1, 2, 2, 1), "reflect"), F.pad(line, (2, 0), "replicate"),
        F.unfold(x, 2),
    )
# fmt: on


FAMILIES = {
    logic: (normal(6, 8) * 2, integers(-7, 8, 6, 8)),
    functions: (normal(6, 8) * 2, integers(-3, 4, 6, 8)),
    reductions: (normal(3, 4, 5), integers(-2, 3, 3, 4, 5)),
    norms: (normal(3, 4, 5), normal(4, 5)),
    lookups: (normal(4, 4, 5), integers(0, 4, 2, 3)),
    products: (normal(3, 4, 5), normal(5, 5)),
    attentions: (normal(2, 4, 5, 8), normal(2, 2, 7, 8)),
    windows: (normal(2, 4, 9, 10), normal(4, 2, 3, 3)),
}


@pytest.mark.parametrize("function", FAMILIES, ids=lambda function: function.__name__)
def test_ops_agree_with_eager(function):
    args = FAMILIES[function]
    assert_close(api.evaluate(api.from_torch(Forward(function), args), *map(to_array, args)), function(*args))


def test_sizes_may_be_dynamic_and_serve_as_numbers():
    def forward(x):
        rows = x.shape[1]
        scores = x @ x.mT * rows
        return (
            x.mean(1),
            x.var(1),
            scores.tril(),
            torch.arange(3, rows + 3),
            F.avg_pool1d(x.mT, 2),
            attention(x, x, x),
        )

    module = api.from_torch(Forward(forward), (normal(2, 6, 4),), (({1: Dim.DYNAMIC},),))
    assert_close(api.evaluate(module, to_array(x := normal(2, 11, 4))), forward(x))


def test_composites_stay_whole():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True).eval()
    module = api.from_torch(
        torch.nn.Sequential(layer, torch.nn.RMSNorm(8), torch.nn.Softmax(1)), (normal(2, 5, 8),)
    )
    kinds = (
        ascend.AttentionOp,
        ascend.LayerNormOp,
        ascend.GeluOp,
        ascend.RmsNormOp,
        ascend.SoftmaxOp,
        ascend.ReduceOp,
    )
    assert [len(ops_of(module, kind)) for kind in kinds] == [1, 2, 1, 1, 1, 0]


def test_a_result_that_only_training_reads_is_refused():
    with pytest.raises(api.CompileError, match=r"max_pool2d_with_indices.default \(its result 1 is read\)"):
        api.from_torch(torch.nn.MaxPool2d(2, return_indices=True), (normal(1, 1, 4, 4),))


def test_a_decoder_imports_with_its_mask_and_a_cache_of_any_length():
    model, ids = tiny_llama(), integers(0, 64, 2, 9)

    def step(past):
        cache = model(ids[:, :past], use_cache=True).past_key_values
        mask = (torch.arange(past + 1) >= torch.tensor([[0], [2]])).long()
        return {"input_ids": ids[:, past : past + 1], "attention_mask": mask, "cache": cache}

    def flat(cache):
        return [*(layer.keys for layer in cache.layers), *(layer.values for layer in cache.layers)]

    with torch.no_grad():
        lengths = [[{2: Dim.DYNAMIC}] * 2] * 2
        shapes = {"input_ids": None, "attention_mask": {1: Dim.DYNAMIC}, "cache": lengths}
        module, given = api.from_torch(model, (), shapes, kwargs=step(4)), step(7)
        inputs = given["input_ids"], given["attention_mask"], *flat(given["cache"])
        expected = model(**copy.deepcopy(given))
    assert_close(
        api.evaluate(module, *map(to_array, inputs)), [expected.logits, *flat(expected.past_key_values)]
    )


def test_only_a_graph_that_writes_or_has_dynamic_sizes_is_traced_twice():
    def writing(x):
        y = x.clone()
        y[0].add_(1)
        return y.float()

    def is_expanded(module, *args, **options):
        return decompose_nodes(torch.export.export(module, args, **options).graph_module) is not None

    assert is_expanded(tiny_llama(use_cache=False), integers(0, 64, 1, 6))
    assert not is_expanded(Forward(writing), normal(3, 4))
    assert not is_expanded(Forward(torch.Tensor.half), normal(3, 4), dynamic_shapes=(({0: Dim("n")},),))


def test_as_strided_is_taken_only_where_it_changes_no_element():
    def pool(x):
        return F.adaptive_avg_pool1d(x.transpose(1, 2), 1)

    x = normal(2, 5, 3)
    assert_close(api.evaluate(api.from_torch(Forward(pool), (x,)), to_array(x)), [pool(x)])
    with pytest.raises(api.CompileError, match="as_strided"):
        api.from_torch(Forward(lambda x: x.as_strided((2, 5, 3), (15, 1, 5))), (x,))


def test_nodes_that_differ_only_in_their_arguments_are_decomposed_apart():
    def f(x, y):
        return F.softplus(x), F.softplus(x, 2.0), x.lerp(y, x), x.lerp(y, y), x.to(y), x.to(torch.int32)

    args = normal(3, 4), normal(3, 4).flip(0)
    assert decompose_nodes(torch.export.export(Forward(f), args).graph_module) is not None
    assert_close(api.evaluate(api.from_torch(Forward(f), args), *map(to_array, args)), f(*args))


def test_a_model_on_the_meta_device_takes_its_weights_as_arguments():
    real, ids = tiny_llama(use_cache=False), integers(0, 64, 1, 6)
    module = api.from_torch(copy.deepcopy(real).to("meta"), (ids.to("meta"),))
    function = entry_function(module)
    first, *names = argument_names(function)
    assert first == "input_ids"
    assert [WEIGHT in each for each in argument_attributes(function)] == [False] + [True] * len(names)
    weights = dict(real.named_parameters()) | dict(real.named_buffers())
    with pytest.raises(api.InputError, match="weights have no values"):
        api.evaluate(module, to_array(ids))
    function.arg_attrs = None
    assert_close(api.evaluate(module, *map(to_array, (ids, *map(weights.get, names)))), [real(ids).logits])

    op = ops_of(module, ascend.AttentionOp)[1]
    assert (op.causal is not None, op.mask, op.key.type.shape[1]) == (True, None, 2)
    assert op.location.desc.data.startswith("model.layers.1.self_attn/")
    assert "modeling_llama.py:" in spell_location(op.location)


@pytest.mark.parametrize("exact", [True, False])
def test_the_backend_takes_only_what_it_can_compile(exact, recwarn):
    def forward(x, i):
        largest, where = x.max(1)
        return (
            torch.where(x > 0, x, 0.5)[i],
            largest + where,
            F.layer_norm(x @ x.T, [6]).softmax(1),
            F.gelu(x),
        )

    torch.compiler.reset()
    api.torch_reports(clear=True)
    args = normal(6, 8), integers(0, 6, 3)
    results = torch.compile(forward, backend="xdsl_ascend", options={"exact": exact})(*args)
    assert_close(list(map(to_array, results)), forward(*args))
    for pair in zip(results, forward(*args), strict=True) if exact else ():
        assert_same_tensor(*pair)
    taken = {op for run in api.torch_reports(clear=True).runs for op in run.ops}
    assert ("aten.where.self" in taken, "aten.gelu.default" in taken) == (True, not exact)
    assert not [each for each in recwarn if "cannot compile" in str(each.message)]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.uint8], ids=str)
def test_exact_ops_keep_eagers_bits_on_edge_values(dtype):
    def forward(x, y):
        compared = [
            test(x, number)
            for test in (torch.lt, torch.eq)
            for number in (0.1, 2049, 70000, y, y[0].double())
        ]
        rounded = [x.floor(), x.ceil(), x.round(), x.trunc(), x.sign(), x.isinf(), x.argmax(), x.argmin()]
        return (
            *compared,
            *rounded,
            torch.where(x > y, x, 3),
            F.leaky_relu(x, 0.1) if x.is_floating_point() else x % 7,
        )

    args = [tensor(600, dtype=dtype, seed=seed) for seed in range(2)]
    args[0][0] = 0.1
    results = api.evaluate(api.from_torch(Forward(forward), args), *map(to_array, args))
    for number, pair in enumerate(zip(results, forward(*args), strict=True)):
        assert_same_tensor(*pair, f"result {number}")


@pytest.mark.parametrize("in_place", [False, True])  # an op that writes needs torch's own decomposition
def test_a_launch_is_named_for_the_ops_of_the_model(in_place):
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(8), torch.nn.SiLU(in_place), torch.nn.GELU())
    report = api.compile(api.from_torch(model.half().eval(), [normal(4, 8).half()])).estimate()
    assert [kernel.name for kernel in report.kernels] == ["batch_norm_silu_gelu"]
