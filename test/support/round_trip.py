"""Runs a program's Ascend C through the host's compiler, and compares that with the program's own run."""

import json
from contextlib import chdir
from unittest.mock import patch

import pytest
from programs import command
from xdsl_ascend.dialects.packing import to_device_bytes
from xdsl_ascend.interpreter.device.timing import prices


def assert_round_trip(program, inputs, folder):
    """The same instructions give the same bits, traffic and modelled time, but for arithmetic, which is free in C++."""
    with patch.object(prices, "scalar_cycles", return_value={}):
        expected = program.run(*inputs)
    program.emit(folder)
    for position, array in enumerate(inputs):
        to_device_bytes(array).tofile(folder / f"arg{position}.bin")
    with chdir(folder):
        status, out, err = command(
            "ascendc", "main.asc", "--soc", program.soc.name, "--no-auto-sync", "--json"
        )
    assert (status, err) == (0, ""), err
    for position, array in enumerate(expected.outputs):
        assert (folder / f"result{position}.bin").read_bytes() == to_device_bytes(array).tobytes()
    report = json.loads(out)
    for figure in ("launches", "gm_read_bytes", "gm_write_bytes", "time_us"):
        assert report[figure] == pytest.approx(getattr(expected.report, figure)), figure
