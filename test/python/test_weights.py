"""Large constants: shared on the way to the device, saved beside the IR, and no obstacle to equal launches."""

from io import StringIO

import numpy as np
import pytest
import safetensors.numpy
from threadpoolctl import threadpool_info, threadpool_limits
from xdsl.printer import Printer
from xdsl_ascend import api
from xdsl_ascend.api.source import new_context, parse, print_module
from xdsl_ascend.dialects import ascend, tiling
from xdsl_ascend.dialects.blobs import bytes_of
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.interop.graph_builder import GraphBuilder
from xdsl_ascend.interpreter.device.execution import tracing
from xdsl_ascend.interpreter.device.execution.host import HostProgram
from xdsl_ascend.lowering.pipeline import CompilePass

SHAPE = (129, 131)
X, *WEIGHTS = np.random.default_rng(0).normal(size=(5, *SHAPE)).astype(np.float32)


def layers(weights):
    """Adds each weight in a launch of its own."""
    graph = GraphBuilder("layers")
    x = graph.argument("x", SHAPE, Element.F32)
    for weight in weights:
        x = graph.add(ascend.AddOp(x, graph.name(graph.constant(weight), "w"))).result
    return graph.finish([x])


def lowered(weights):
    module = layers(weights)
    CompilePass(optimize=False).apply(new_context(), module)
    return module


def total(weights):
    return sum(weights, X)


def test_the_device_reads_the_callers_memory_and_layers_share_a_kernel():
    module = lowered(WEIGHTS)
    tables = [bytes_of(op.value) for op in module.walk() if isinstance(op, tiling.TableOp)]
    assert [table.ctypes.data for table in tables] == [weight.ctypes.data for weight in WEIGHTS]
    program = api.compile(module)
    host = HostProgram(module.ops.first, program.soc, share_kernels=True)
    assert [task.original is not None for task in host.tasks] == [False, True, True, True]
    for _ in range(2):
        assert np.array_equal(program.run(X).outputs[0], total(WEIGHTS))


def test_workspace_is_reused():
    few, many = (api.compile(lowered(each)).estimate().workspace_bytes for each in (WEIGHTS[:3], WEIGHTS * 2))
    assert 2 * X.nbytes <= few == many < 3 * X.nbytes


def test_weights_merge_only_if_every_byte_is_equal():
    other = WEIGHTS[0].copy()
    other[-1, -1] += 1
    program = api.compile(layers(weights := [WEIGHTS[0], WEIGHTS[0].copy(), other]), soc="Ascend310P3")
    assert program.ir.count("tiling.table ui8") == 2
    assert np.array_equal(api.compile(program.ir).run(X).outputs[0], total(weights))


def test_a_graph_and_a_program_are_saved_and_read_back(tmp_path):
    (first := tmp_path / "first").mkdir()
    api.save(layers(weights := [*WEIGHTS[:2], WEIGHTS[0]]), first / "model.mlir")
    moved = first.rename(tmp_path / "moved")
    assert (moved / "model.mlir").stat().st_size < 3000
    stored = safetensors.numpy.load_file(moved / "model.safetensors")
    assert np.array_equal([stored.pop("w"), stored.pop("w.1")], WEIGHTS[:2])
    assert not stored
    program = api.compile(moved / "model.mlir")
    assert len(program.ir) < X.nbytes
    program.save(tmp_path / "lowered.mlir")
    for source in (moved / "model.mlir", program.ir, tmp_path / "lowered.mlir"):
        assert np.array_equal(api.compile(source).run(X).outputs[0], total(weights))


def test_the_generic_form_keeps_the_weights(tmp_path):
    api.save(layers(WEIGHTS[:1]), path := tmp_path / "model.mlir")
    for module in (layers(WEIGHTS[:1]), parse(path.read_text(), str(path))):
        Printer(text := StringIO(), print_generic_format=True).print_op(module)
        assert np.array_equal(api.evaluate(text.getvalue(), X)[0], total(WEIGHTS[:1]))


def test_a_module_outlives_the_file_that_it_was_read_from(tmp_path):
    api.save(layers(WEIGHTS[:1]), path := tmp_path / "model.mlir")
    module = parse(path.read_text(), str(path))
    api.save(layers(WEIGHTS[1:2]), path)
    assert np.array_equal(api.evaluate(print_module(module), X)[0], total(WEIGHTS[:1]))
    assert np.array_equal(api.evaluate(path, X)[0], total(WEIGHTS[1:2]))


def test_saving_does_not_replace_a_checkpoint(tmp_path):
    safetensors.numpy.save_file({"x": X}, checkpoint := tmp_path / "model.safetensors")
    with pytest.raises(api.InputError, match="would replace this file"):
        api.save(layers(WEIGHTS), tmp_path / "model.mlir")
    assert list(tmp_path.iterdir()) == [checkpoint]
    assert list(safetensors.numpy.load_file(checkpoint)) == ["x"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "there is no file .*model.safetensors"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4]), "cannot read .*model.safetensors"),
        (lambda path: safetensors.numpy.save_file({"v": X}, path), "has no tensor 'w'"),
        (lambda path: safetensors.numpy.save_file({"w": X.view(np.int32)}, path), r"is \[129, 131\] of I32"),
        (lambda path: safetensors.numpy.save_file({"w": X[:1, :1]}, path), r"is \[1, 1\] of F32"),
    ],
)
def test_the_wrong_file_of_weights_is_refused(tmp_path, damage, message):
    api.save(layers(WEIGHTS[:1]), tmp_path / "model.mlir")
    damage(tmp_path / "model.safetensors")
    with pytest.raises(api.CompileError, match=f"error: .*{message}"):
        api.compile(tmp_path / "model.mlir")


def test_by_default_each_launch_has_a_budget_of_its_own(monkeypatch):
    loop = """tiling.launch "spin" cores 1 as %core {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %end = arith.constant TRIPS : index
      scf.for %i = %c0 to %end step %c1 {
        tiling.barrier all
      }
    }
    """

    def program(trips, **options):
        body = 3 * loop.replace("TRIPS", str(trips))
        return api.compile(f"func.func @main() {{\n{body}func.return\n}}", **options)

    monkeypatch.setattr(tracing, "DEFAULT_MAX_INSTRUCTIONS", 100)
    assert program(40).run().report.launches == 3
    with pytest.raises(api.DeviceFault, match="takes the run past its budget of 100 "):
        program(40, max_instructions=100).run()
    with pytest.raises(api.DeviceFault, match="takes the launch past its budget of 100 "):
        program(60).run()


def test_a_program_without_its_weights_has_an_estimate_and_no_run():
    graph = GraphBuilder("meta")
    x, weight = graph.argument("x", SHAPE, Element.F32), graph.weight("w", SHAPE, Element.F32)
    program = api.compile(graph.finish([graph.add(ascend.AddOp(x, weight)).result]))
    assert program.estimate().gm_read_bytes == 2 * X.nbytes
    for each in (program, api.compile(program.ir)):
        with pytest.raises(api.InputError, match="1 of its weights have no values"):
            each.run(X)


def test_a_run_has_one_thread_of_blas_and_puts_the_count_back():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    during = set()
    with threadpool_limits(2, "blas"):
        api.compile(layers(WEIGHTS[:1])).run(X, progress=lambda _: during.update(counts()))
        assert (during, counts()) == ({1}, {2})
