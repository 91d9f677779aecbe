"""Compares the device with the reference interpreter."""

import numpy as np
from xdsl_ascend import api

ARCHITECTURES = ("Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589")


def assert_same_bits(found, expected):
    """All NaNs count as equal."""
    assert len(found) == len(expected)
    for index, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), f"result {index}"
        a, b = (np.ascontiguousarray(x).reshape(-1) for x in (a, b))
        a, b = (x.view(np.float32) if x.dtype.kind == "c" else x for x in (a, b))
        with np.errstate(invalid="ignore"):
            same = (a.view(f"u{a.itemsize}") == b.view(f"u{b.itemsize}")) | ((a != a) & (b != b))
        assert same.all(), f"result {index} differs in {(~same).sum()} elements, from {np.argmin(same)} on"


def assert_device_agrees(text, inputs, **options):
    """Runs with every check on, and returns the program."""
    program = api.compile(text, **options)
    assert_same_bits(program.run(*inputs).outputs, api.evaluate(text, *inputs))
    return program
