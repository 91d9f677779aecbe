"""Compares the device with the reference interpreter."""

from xdsl_ascend import api
from xdsl_ascend.api.checking.comparison import first_difference, result_tolerances
from xdsl_ascend.api.source import load_module, read_module
from xdsl_ascend.dialects.signature import entry_function

ARCHITECTURES = ("Ascend910A", "Ascend310P3", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589")


def assert_same_bits(actual, expected, label=""):
    """Of two lists of arrays. All NaNs count as equal."""
    difference = first_difference(actual, expected)
    assert difference is None, f"{label} {difference}"


def assert_same_results(text, actual, expected):
    """Bit for bit, except that a result of `text` that depends on an approximate op may be off by its tolerance."""
    tolerances = None
    if first_difference(actual, expected) is not None:
        tolerances = result_tolerances(entry_function(load_module(text)))
    difference = first_difference(actual, expected, tolerances)
    assert difference is None, difference


def assert_device_agrees(text, inputs, **options):
    """Runs with every check on, and returns the program."""
    module = read_module(text)
    program = api.compile(module, **{"strict": True} | options)
    assert_same_results(module, program.run(*inputs).outputs, api.evaluate(module, *inputs))
    return program
