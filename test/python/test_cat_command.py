"""`xdsl-ascend cat`."""

import json

import pytest
from xdsl_ascend.api.cli import main


@pytest.fixture
def cat(capsys):
    def run(arguments):
        status = main(["cat", *arguments.split()])
        return status, "".join(capsys.readouterr())

    return run


def test_route_reasons_and_costs(cat):
    status, text = cat("4x3:torch.half:strides=8,1:x2 --dim 1 --out ACL_FLOAT")
    assert status == 0
    assert "not Strided: Ascend910B2 has no ConcatD that reads strided inputs" in text
    assert "steps: 2 Contiguous, 1 ConcatD, 1 Cast" in text
    assert "modelled time" in text


def test_json_sets_the_steps_beside_the_fused_lowering(cat):
    facts = json.loads(cat("[64,48]:strides=64,1:repeat=2 --dtype np.float16 --dim -1 --out f32 --json")[1])
    assert (facts["status"], facts["route"]) == (0, "Batched")
    assert (facts["aclnn"]["launches"], facts["fused"]["launches"]) == (4, 1)
    assert facts["fused"]["gm_write_bytes"] == 64 * 96 * 4 < facts["aclnn"]["gm_write_bytes"]
    assert facts["fused"]["time_us"] < facts["aclnn"]["time_us"]


def test_split_over_cores(cat):
    text = cat("17x32:bool:x40 --plan-only")[1]
    assert "ConcatDV2 uses 46 cores" in text
    assert text.splitlines()[-1].split() == ["45", "160", "1", "39", "544"]


def test_long_plans_are_shortened(cat):
    assert len(cat("2x3:f32 2x3:f16:strides=1,2:x5000 --plan-only")[1].splitlines()) < 30


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("2x3 2x4", 161002, "on axis 1, input 1 has extent 4 but input 0 has 3"),
        ("2x3 null", 161001, "input 1 is null"),
        ("2x3 --out null", 161001, "the output is null"),
        ("2x3:fractal_nz", 161002, "private format"),
        ("2x3:NCHW --out 2x3:f32:ACL_FORMAT_ND", 161002, "the output has format ND"),
        ("2x3:complex128", 161002, "which no chip has"),
    ],
)
def test_refused_call(cat, arguments, code, cause):
    status, text = cat(f"{arguments} --json")
    assert (status, json.loads(text)["status"]) == (2, code)
    assert cause in cat(arguments)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("2xn", "'n' is not a whole number"),
        ("f16", "must start with a shape"),
        ("2x3:stride=3,1", "did you mean 'strides'"),
        ("2x3:f16:f32", "'f32' is a second dtype"),
        ("2x3:x999999999", "limit of 100,000"),
        ("2x3 --out 2x3:x2", "cannot be repeated"),
        ("2x3 --soc 910B9", "unknown chip"),
    ],
)
def test_bad_usage(cat, arguments, message):
    status, text = cat(arguments)
    assert status == 2
    assert message in text
