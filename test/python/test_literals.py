"""Constants keep every bit from text to text."""

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl_ascend.api.source import parse, print_module
from xdsl_ascend.dialects.ascend import ConstantOp
from xdsl_ascend.dialects.casts import all_values
from xdsl_ascend.dialects.comparison import edge_values
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.literals import encode, parse_number


def patterns(element):
    if element.bits <= 8:
        return all_values(element)
    drawn = np.frombuffer(np.random.default_rng(0).bytes(40 * element.size), element.dtype)
    return np.concatenate([edge_values(element), drawn])


@pytest.mark.parametrize("element", Element, ids=str)
def test_every_bit_reads_back(element):
    values = patterns(element)
    # Short lists print as decimals if they can, and long ones as bytes.
    arrays = [values[at : at + 2] for at in range(0, values.size, 2)] + [values, values[0:1].reshape(())]
    module = parse(print_module(ModuleOp([ConstantOp(array) for array in arrays])))
    assert [op.evaluate()[0].tobytes() for op in module.ops] == [array.tobytes() for array in arrays]


@pytest.mark.parametrize(
    ("literal", "element", "bits"),
    [
        ("0.1", "f32", 0x3DCCCCCD),
        ("0.1", "f16", 0x2E66),
        ("0.1", "bf16", 0x3DCD),
        ("-0.0", "f32", 0x80000000),
        ("-inf", "f16", 0xFC00),
        ("70000", "f16", 0x7C00),
        ("5.0e-324", "f64", 1),
        # Just over a tie, which a detour through f32 would take for the tie itself.
        ("1.00390625001", "bf16", 0x3F81),
        ("0x7F800001", "f32", 0x7F800001),
        ("-1", "i16", 0xFFFF),
        ("18446744073709551615", "ui64", 2**64 - 1),
        ("true", "i1", 1),
        ("(1.0, -2.0)", "complex<f32>", 0xC0000000_3F800000),
    ],
)
def test_the_bits_of_a_literal(literal, element, bits):
    (op,) = parse(f"%c = ascend.constant dense<{literal}> : !ascend.tensor<[], {element}>").ops
    assert int.from_bytes(op.values.tobytes(), "little") == bits


@pytest.mark.parametrize(("element", "bits"), [(Element.F16, b"\x00\x80"), (Element.I16, b"\x00\x00")])
def test_minus_zero_needs_no_decimal_point(element, bits):
    assert encode(parse_number(Parser(Context(), "-0")), element) == bits
