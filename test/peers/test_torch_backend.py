"""`torch.compile(..., backend="xdsl_ascend")`, on small functions and on a tiny Llama."""

import pytest
import torch
from torch_models import assert_same_tensor, tensor, tiny_llama
from xdsl_ascend import api
from xdsl_ascend.interop.torch.partition import NOT_EXACT, ONLY_A_VIEW


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()
    api.torch_reports(clear=True)


def compiled(function, dynamic=None, **options):
    return torch.compile(function, backend="xdsl_ascend", dynamic=dynamic, options=options or None)


def device_ops():
    return [[op.split(".")[1] for op in run.ops] for run in api.torch_reports().runs]


def test_parts_run_on_the_device_and_the_rest_in_torch():
    def f(x, y):
        a = torch.cat([-x, y.T], 1) * 0.1
        return (a.softmax(0) + a).half()

    x, y = tensor(5, 3).nan_to_num(0, 1, -1), tensor(4, 5).nan_to_num(0, 1, -1)
    assert_same_tensor(compiled(f, soc="Ascend310P3")(x, y), f(x, y))
    assert device_ops() == [["neg", "permute", "cat", "mul"], ["add", "_to_copy"]]
    reports = api.torch_reports(clear=True)
    assert reports.left_to_torch == {("aten._softmax.default", NOT_EXACT): 1}
    assert [(run.report.soc, run.report.launches) for run in reports.runs] == [("Ascend310P3", 1)] * 2
    assert reports.runs[0].place == f"{__file__}:{f.__code__.co_firstlineno + 1}:1"
    assert api.compile(reports.runs[1].graph, soc="Ascend310P3").estimate() == reports.runs[1].report
    assert f"2 runs on the device: {reports.time_us:,.1f} us" in str(reports)
    assert not api.torch_reports().runs


def test_views_stay_with_torch_and_alias_as_in_eager():
    def f(x):
        y = x + 1
        return x.T[1:], y, y.chunk(2)[1], x.clone()

    x = torch.zeros(4, 3)
    view, y, half, copy = compiled(f)(x)
    assert device_ops() == [["add"], ["clone"]]
    x += 5
    y += 1
    assert [each.unique().item() for each in (view, half, copy)] == [5, 2, 0]


@pytest.mark.parametrize(
    "view", [lambda x: x.mT, lambda x: x[1:, ::2, 1:], lambda x: x[:, :1].expand(3, 4, 5), lambda x: x[:, :0]]
)
def test_strided_inputs_give_the_strides_of_eager(view):
    def f(x):
        return x * 3, (-x).mT.flatten(1).cumsum(1)

    x = view(tensor(3, 4, 5))
    for actual, expected in zip(compiled(f)(x), f(x), strict=True):
        assert_same_tensor(actual, expected)
        assert actual.stride() == expected.stride()
    assert len(api.torch_reports().runs) == 2


def test_one_graph_serves_every_size():
    def f(x, n):
        return torch.cat([x[::2] * x.shape[0], x[:n]]).sum(1)

    run = compiled(f, dynamic=True)
    for rows, n in ((6, 2), (9, 4), (12, 5)):
        x = torch.arange(rows * 3).view(rows, 3)
        with torch.compiler.set_stance("default" if rows == 6 else "fail_on_recompile"):
            assert_same_tensor(run(x, n), f(x, n))
    assert device_ops() == [["slice", "mul", "slice", "cat", "sum"]] * 3


def test_mutation_and_random_numbers_keep_their_order():
    def f(x, total):
        first = torch.rand_like((x * 2).cumsum(0))
        total[1:] += first[1:] - torch.rand(3)
        return total * 2

    results = []
    for function in (f, compiled(f)):
        torch.manual_seed(0)
        total = torch.ones(4)
        results.append(torch.stack([function(torch.ones(4), total), total]))
    assert_same_tensor(*results)
    assert any("slice_scatter" in ops for ops in device_ops())


def test_the_backward_pass_runs_on_the_device_too():
    def f(x):
        return (torch.cat([x, -x[:2]]) * torch.arange(7.0)).square().sum()

    x = torch.linspace(-1, 2, 5, requires_grad=True)
    loss = compiled(f)(x)
    api.torch_reports(clear=True)
    assert_same_tensor(*(torch.autograd.grad(each, x)[0] for each in (loss, f(x))))
    assert any("neg" in ops for ops in device_ops())


def test_inexact_functions_move_only_on_request():
    def f(x):
        return x.sin() * x

    x = torch.linspace(-3, 3, 99)
    assert_same_tensor(compiled(f)(x), f(x))
    torch.testing.assert_close(compiled(f, exact=False)(x), f(x))
    assert device_ops() == [["mul"], ["sin", "mul"]]


def test_a_type_that_the_chip_lacks_stays_with_torch():
    x = tensor(9, dtype=torch.bfloat16)
    assert_same_tensor(compiled(lambda x: x.float() + 1, soc="Ascend310P3")(x), x.float() + 1)
    assert device_ops() == [["add"]]
    assert api.torch_reports().left_to_torch == {("aten._to_copy.default", "Ascend310P3 has no bf16"): 1}


def test_a_part_that_fails_for_some_sizes_falls_back_with_a_warning():
    def f(x):
        return x.add(x, alpha=x.shape[0] - 2)

    run = compiled(f, dynamic=True)
    run(torch.ones(3))
    with pytest.warns(UserWarning, match="torch runs a part"):
        assert_same_tensor(run(torch.ones(5)), f(torch.ones(5)))
    assert device_ops() == [["add"]]
    assert [op for op, _ in api.torch_reports().left_to_torch] == ["aten.add.Tensor"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"sok": "x"}, "no option 'sok'"), ({"soc": "Ascend999"}, "Ascend999"), ({"cores": 0}, "cores")],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(RuntimeError, match=f"CompileError.*{cause}"):
        compiled(lambda x: -x, **options)(torch.ones(3))


def generate(model):
    prompt = torch.tensor([[5, 9, 33, 7, 21]])
    extras = {"output_logits": True, "return_dict_in_generate": True}
    done = model.generate(prompt, min_new_tokens=4, max_new_tokens=4, do_sample=False, **extras)
    caches = [each for layer in done.past_key_values.layers for each in (layer.keys, layer.values)]
    return [*done.logits, *caches]


def test_without_exact_each_forward_is_one_program():
    model = tiny_llama()
    expected = generate(model)
    model.forward = compiled(model.forward, exact=False)
    torch.testing.assert_close(generate(model), expected)
    reports = api.torch_reports()
    assert len(reports.runs) == 4  # the prompt, and three more tokens
    assert {reason for _, reason in reports.left_to_torch} <= {ONLY_A_VIEW}


def test_llama_generates_the_logits_and_caches_of_eager():
    model = tiny_llama().bfloat16()
    expected = generate(model)
    model.forward = compiled(model.forward)
    for actual, each in zip(generate(model), expected, strict=True):
        assert_same_tensor(actual, each)
    reports, keys_and_values = api.torch_reports(), 2 * 2 * 4  # for each layer and step
    assert sum(ops.count("neg") for ops in device_ops()) == keys_and_values  # queries turn as keys do
    lines = (line for run in reports.runs for line in run.graph.splitlines())
    appends = sum("ascend.concat" in line and "cache_utils.py" in line for line in lines)
    assert appends == keys_and_values - 2 * 2  # the first step has nothing to append to
    assert not {op for op, _ in reports.left_to_torch} & {"aten.cat.default", "aten.mul.Tensor"}
