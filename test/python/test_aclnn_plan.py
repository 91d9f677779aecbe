"""The checks, routes and workspace of aclnnCat, none of which needs data."""

import pickle
from itertools import groupby

import pytest
from xdsl_ascend.api import AscendError, aclnn
from xdsl_ascend.api.aclnn import Tensor as T

REGBASE = "Ascend950PR_9589"
A = T((2, 3), "f16")
PADDED = T((2, 3), "f16", strides=(8, 1))


def plan(inputs, dim, soc=None, **out):
    """A plan whose output is dense and of input 0's type, unless `out` says otherwise."""
    shape = list(inputs[0].shape)
    shape[dim] = sum(tensor.shape[dim] for tensor in inputs)
    return aclnn.plan_cat(inputs, dim, T(shape, **{"dtype": inputs[0].dtype} | out), soc=soc)


def runs(steps):
    return [(name, len(list(group))) for name, group in groupby(steps)]


@pytest.mark.parametrize(
    ("inputs", "dim", "out", "cause"),
    [
        (None, 0, A, "the list of inputs is null"),
        ([T((0,), "f16"), None], 9, A, "input 1 is null"),
        ([T((2,), "ui64")], 0, None, "the output is null"),
    ],
)
def test_null_comes_before_everything(inputs, dim, out, cause):
    with pytest.raises(aclnn.AclnnError, match=cause) as caught:
        aclnn.plan_cat(inputs, dim, out)
    assert caught.value.status == 161001


@pytest.mark.parametrize(
    ("inputs", "dim", "out", "cause"),
    [
        ([T((2,), "flaot16")], 0, A, "input 0 has type 'flaot16', .* did you mean 'float16'"),
        ([A, T((2, 3), "ui16")], 0, A, "input 1 has type ui16 but input 0 has f16, and ui16 promotes only"),
        (
            [T((2,), "f64"), T((2,), "i8"), T((2,), "complex<f32>")],
            0,
            A,
            "input 2 .* input 0 .* complex<f64>",
        ),
        ([A], 0, T((2, 3), "i32"), "promote to f16 but the output has type i32, and a float is never"),
        ([T((2,), "i8")], 0, T((2,), "i1"), "no other type is cast to i1"),
        ([T((2,), "f16", format="FRACTAL_NZ_C0_16")], 0, A, "input 0 has the private format"),
        ([T((2,), "f16", format="NCWH")], 0, A, "unknown format 'NCWH'; did you mean"),
        ([A, T((2, 3), "f16", format="NC")], 0, A, "input 1 has format NC but input 0 has ND"),
        ([T((1,) * 9, "f16")], 0, A, "input 0 has rank 9, and the limit is 8"),
        ([A], -3, A, "dim is -3 but input 0 has rank 2, so dim must be from -2 to 1"),
        ([T((), "f16")], 0, A, "no axis to join along"),
        ([A, T((2,), "f16")], 0, A, "input 1 has rank 1 but input 0 has rank 2"),
        ([T((0,), "i8"), A, T((2, 4), "f16")], 0, A, "on axis 1, input 2 has extent 4 but input 1 has 3"),
        ([A, A], 1, T((2, 7), "f16"), "on axis 1, the output has extent 7 but the inputs give 6"),
        ([A], 0, T((6,), "f16"), "the output has rank 1 but the inputs have rank 2"),
        ([T((2, 3), "f4E2M1FN")], 1, T((2, 3), "f16"), "input 0 has 3 elements from axis 1 onward"),
        ([T((2,), "i8")], 0, T((2,), "f8E5M2"), "f8E5M2 converts only to and from f16, bf16 and f32"),
        ([T((2,), "f8E4M3FN")], 0, T((2,), "f8E5M2"), "one 8-bit float does not convert to another"),
        ([T((2,), "f8E8M0FNU")], 0, T((2,), "f32"), "nothing converts to or from f8E8M0FNU"),
    ],
)
def test_refusal_names_its_cause(inputs, dim, out, cause):
    with pytest.raises(aclnn.AclnnError, match=cause) as caught:
        aclnn.plan_cat(inputs, dim, out, soc=REGBASE)
    assert caught.value.status == 161002


def test_error_is_an_ascend_error_that_pickles():
    with pytest.raises(AscendError, match="Ascend910A has no bf16") as caught:
        plan([T((2,), "bf16")], 0, "910a")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy)) == (161002, str(caught.value))


@pytest.mark.parametrize(
    "arguments",
    [
        ((-1,), "f16"),
        ((2.5,), "f16"),
        (3, "f16"),
        ((2,), "f16", (1, 1)),
        ((2**40, 2**40), "f16"),
        ((2,), "f16", (2**70,)),
    ],
)
def test_impossible_description(arguments):
    with pytest.raises(aclnn.AclnnError):
        T(*arguments)


@pytest.mark.parametrize("name", ["f16", "torch.half", "np.float16", "ACL_FLOAT16", "FP16"])
def test_type_names(name):
    assert T((1,), name).dtype == "f16"


def test_inputs_of_shape_0_play_no_part_but_other_empty_ones_promote():
    assert aclnn.plan_cat([T((0,), "ui64")], 7, None).steps == ()
    assert aclnn.plan_cat([T((0,), "f32"), A, A], 0, T((4, 3), "f16")).steps == ("ConcatD",)
    assert plan([A, A, T((0, 3), "f32")], 0).steps == ("Cast", "Cast", "ConcatD", "Cast")


@pytest.mark.parametrize(
    ("inputs", "dim", "reason"),
    [
        ([PADDED, A], 1, None),
        ([T((2, 3), "f16", strides=(2**32 - 2, 1)), A], 1, None),
        ([T((2**20, 64), "f16", strides=(0, 1))] * 2, 1, None),
        ([T((2**20, 3), "f16", strides=(65, 1))] * 2, 1, None),
        ([T((2**20, 3), "f16", strides=(64, 1))] * 2, 1, "input 0 has rows of 6 bytes"),
        ([PADDED, A], 0, "dim is 0"),
        ([PADDED] * 33, 1, "not 33"),
        ([PADDED, T((2, 3), "i8")], 1, "input 1 has type i8"),
        ([T((2, 4), "f4E2M1FN", strides=(8, 1))] * 2, 1, "4-bit"),
        ([PADDED, T((2, 1), "f16", strides=(1, 5))], 1, "input 1 has stride 5 on axis 1, not 1"),
        ([A, T((2, 3), "f16", strides=(2**32 - 1, 1))], 1, "input 1 has stride 4294967295 on axis 0"),
        ([A, A], 1, "dense already"),
    ],
)
def test_strided_route(inputs, dim, reason):
    result = plan(inputs, dim, REGBASE)
    if reason is None:
        assert (result.route, result.steps, result.workspace_bytes) == ("Strided", ("ConcatD",), 0)
    else:
        assert reason in result.ruled_out["Strided"]


def test_single_route():
    assert plan([A], 0).steps == ("ViewCopy",)
    assert plan([PADDED], 0).steps == ("Contiguous",)
    assert plan([PADDED], 0, dtype="f32", strides=(1, 2)).steps == ("Contiguous", "Cast", "ViewCopy")
    assert plan([T((2, 4), "f4E2M1FN")], 0, REGBASE, dtype="f16").steps == ("ConcatD", "Cast")


@pytest.mark.parametrize(
    ("count", "soc", "concats"),
    [(32, None, 1), (33, None, 2), (34, None, 3), (1025, None, 34), (2048, REGBASE, 1), (2050, REGBASE, 3)],
)
def test_batches(count, soc, concats):
    assert plan([A] * count, 1, soc).steps == ("ConcatD",) * concats


def test_a_full_batch_is_joined_before_the_next_is_prepared():
    assert runs(plan([PADDED] * 33, 1).steps) == [
        ("Contiguous", 32),
        ("ConcatD", 1),
        ("Contiguous", 1),
        ("ConcatD", 1),
    ]


def test_concat_v2_is_judged_in_the_promoted_type():
    halves = [T((1, 8), "f16")] * 33
    assert "8, takes 16 bytes in f16" in plan(halves, 0).ruled_out["ConcatDV2"]
    promoted = plan([T((1, 8), "f32"), *halves], 0)
    assert runs(promoted.steps) == [("Cast", 33), ("ConcatDV2", 1)]
    assert promoted.tiling == aclnn.concat_v2_tiling([(1, 8)] * 34, "f32", ub_bytes=188_160)


def test_workspace_is_rounded_and_reused():
    assert plan([T((240,), "f16", strides=(2,))], 0, dtype="f32").workspace_bytes == 512
    assert plan([T((241,), "f16", strides=(2,))], 0, dtype="f32").workspace_bytes == 1024
    # Each Contiguous result is free once its Cast has run, so only one is held beside the ten casts.
    assert plan([T((2, 3), "f32"), *[PADDED] * 10], 1).workspace_bytes == 11 * 512
