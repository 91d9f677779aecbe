"""Compares the device with the reference interpreter."""

from xdsl_ascend import api
from xdsl_ascend.api.checking.comparison import first_difference

ARCHITECTURES = ("Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589")


def assert_same_bits(actual, expected, label=""):
    """Of two lists of arrays. All NaNs count as equal."""
    difference = first_difference(actual, expected)
    assert difference is None, f"{label} {difference}"


def assert_device_agrees(text, inputs, **options):
    """Runs with every check on, and returns the program."""
    program = api.compile(text, **options)
    assert_same_bits(program.run(*inputs).outputs, api.evaluate(text, *inputs))
    return program
