"""Named accessors, and instructions that are defined outside the package."""

import runpy

import numpy as np
import pytest
from hand_kernels import device, program
from programs import ROOT
from xdsl.irdl import irdl_op_definition
from xdsl.parser import Parser
from xdsl_ascend.api import CompileError, DeviceFault
from xdsl_ascend.api.source import new_context
from xdsl_ascend.dialects import tiling
from xdsl_ascend.dialects.locations import record_locations
from xdsl_ascend.interpreter.device.semantics import ArraySemantics, implements
from xdsl_ascend.transforms.tiling.allocate import AllocatePass
from xdsl_ascend.transforms.tiling.insert_sync import InsertSyncPass

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "reverse_instruction.py"))
X = np.arange(256, dtype=np.float32)


class LikeReverseOp(tiling.VectorUnitOp):
    count = tiling.clause_def()

    footprints, limits, cost = (
        getattr(EXAMPLE["ReverseOp"], name) for name in ("footprints", "limits", "cost")
    )


@irdl_op_definition
class UnknownOp(LikeReverseOp):
    name = "demo.unknown"


@irdl_op_definition
class RunningSumOp(LikeReverseOp):
    name = "demo.running_sum"


@implements(RunningSumOp)
class RunningSumSemantics(ArraySemantics):
    def execute(self, operands):
        source, destination = (data.view(np.float32) for data in operands)
        destination[:] = source.cumsum()


DEMO_OPS = (UnknownOp, RunningSumOp, EXAMPLE["ReverseOp"])
record_locations(DEMO_OPS)


def parsed(body):
    context = new_context()
    for op in DEMO_OPS:
        context.load_op(op)
    module = Parser(context, program(f"%a = tiling.alloc ub 1024\n{body}"), "demo.mlir").parse_module()
    module.verify()
    return module


def run(instruction, loaded=1024, stored="%b to %y length 1024"):
    load = f"%b = tiling.alloc ub 1024\ntiling.copy %x to %a length {loaded}"
    module = parsed(f"{load}\n{instruction}\ntiling.copy {stored}")
    for each in (AllocatePass(), InsertSyncPass()):
        each.apply(new_context(), module)
    return device(module).run([X])[0][0]


def test_the_instruction_in_the_manual_runs():
    assert np.array_equal(run("demo.reverse f32 %a to %b count 256"), X[::-1])


def test_a_new_instruction_is_checked():
    with pytest.raises(DeviceFault, match=r"limit: demo\.reverse .* 5,000 for the count"):
        run("demo.reverse f32 %a to %b count 5000")
    with pytest.raises(DeviceFault, match=r"uninitialised: .* %y bytes \[0, 768\)"):
        run("demo.reverse f32 %a to %b count 256", loaded=256)


def test_undefined_bytes_spread_through_a_new_computation():
    assert np.array_equal(run("demo.running_sum f32 %a to %b count 256"), X.cumsum())
    with pytest.raises(DeviceFault, match=r"uninitialised: .* %y bytes \[0, 1024\)"):
        run("demo.running_sum f32 %a to %b count 256", loaded=992)


def test_an_instruction_without_semantics_is_an_error():
    with pytest.raises(
        CompileError, match=r"demo\.mlir:17:1: error: the device does not know what demo\.unknown"
    ):
        run("demo.unknown f32 %a to %b count 0")


def only(module, op_type):
    (op,) = (op for op in module.walk() if isinstance(op, op_type))
    return op


def test_accessors_read_and_assign():
    module = parsed("tiling.copy %x[%core * 64 + 32] to %a length %c1 * 32 gaps [0, 64]")
    copy, core = only(module, tiling.CopyOp), tiling.Linear.of(only(module, tiling.LaunchOp).core)
    assert (copy.source.buffer.name_hint, copy.source.offset) == ("x", core * 64 + 32)
    assert (copy.destination.offset, copy.bursts, copy.gaps) == (0, 1, (0, 64))
    copy.length, copy.bursts = 96, core + 1
    copy.destination = (copy.destination.buffer, 128)
    module.verify()
    assert "tiling.copy %x[%core * 64 + 32] to %a[128] bursts %core + 1 length 96 gaps [0, 64]" in str(module)


def test_a_clause_that_is_left_out_is_none():
    vector = only(parsed("tiling.vector abs f32 %a to %a count 0"), tiling.VectorOp)
    assert (vector.count, vector.repeats, vector.block_strides) == (0, None, ())
