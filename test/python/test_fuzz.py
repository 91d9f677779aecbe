"""A short run of the fuzzer. docs/contributing.md has the long one."""

import re
from collections import Counter

import fuzzer
from programs import JOIN
from xdsl_ascend.dialects import tensor
from xdsl_ascend.dialects.tiling import TILING


def test_mutants_are_run_or_clearly_refused():
    tally = Counter()
    for seed in range(150):
        if isinstance(ending := fuzzer.outcome(seed), BaseException):
            raise AssertionError("\n".join([f"seed {seed}:", *fuzzer.case(seed)])) from ending
        tally[ending] += 1
    assert tally["accepted"] >= 5
    assert tally["refused by the parser or a verifier"] >= 60


def test_every_instruction_is_in_a_kernel_that_is_mutated():
    text = "".join(fuzzer.tested_functions()["tiling"])
    assert {op.name for op in TILING.operations} <= set(re.findall(r"tiling\.\w+", text))


def test_a_slip_is_found_behind_the_parsers_message(monkeypatch):
    monkeypatch.setattr(fuzzer, "case", lambda seed: (JOIN, "910B2"))
    assert fuzzer.outcome(0) == "accepted"
    monkeypatch.setattr(tensor, "_MEMORIES", {})
    assert isinstance(fuzzer.outcome(0), KeyError)
