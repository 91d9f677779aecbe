"""Equal launches share their work, and give what they would give apart."""

import numpy as np
import pytest
from hand_kernels import completed, device
from xdsl_ascend.api import DeviceFault
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects import tiling
from xdsl_ascend.interpreter.device.execution.translation import KernelTranslator

X = np.arange(256, dtype=np.int32)
ADD = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c4 = arith.constant 4 : index
%NAME = tiling.alloc ub 128 copies 2
scf.for %i = %c0 to %c4 step %c1 {
%a = tiling.slot %NAME[%i]
tiling.copy FROM[%core * 512 + %i * 128] to %a length 128
tiling.vector add i32 %a, 1 to %a count 32
tiling.copy %a to INTO[%core * 512 + %i * 128] length 128
}"""
GATHER = """%NAME = tiling.alloc ub 1024
%b = tiling.alloc ub 1024
tiling.copy FROM to %NAME length 1024
tiling.vector mul i32 %NAME, 2 to %NAME count 256
tiling.gather i32 %NAME, %NAME to %b count 8
tiling.copy %NAME[%core * 512] to INTO[%core * 512] length 512"""
READ = """%n = tiling.read i32 FROM[4]
%NAME = tiling.alloc ub 512
tiling.copy FROM[%core * 512] to %NAME length 512
tiling.vector add i32 %NAME, 1 to %NAME count %n * 32
tiling.copy %NAME to INTO[%core * 512] length 512"""
UNALIGNED = """%NAME = tiling.alloc ub 32
tiling.copy FROM to %NAME length 32
tiling.copy %NAME to INTO[%core * 64 + 2] length 32"""
CHAIN = ("x w0", "w0 w1", "w1 w2", "w2 w3", "w3 y")


def program(body, pairs=CHAIN, last_bytes=1024):
    """One launch of `body` for each pair of a source and a destination."""
    tensor, sizes = "!ascend.tensor<[256], i32>", (1024, 1024, 1024, last_bytes)
    lines = [f"func.func @f(%x: {tensor}) -> {tensor} {{", f"%y = tiling.output : {tensor}"]
    lines += (f"%w{n} = tiling.workspace {size}" for n, size in enumerate(sizes))
    for n, (source, destination) in enumerate(map(str.split, pairs)):
        named = body.replace("FROM", f"%{source}").replace("INTO", f"%{destination}").replace("NAME", f"q{n}")
        lines.append(f'tiling.launch "k{n}" cores 2 as %core {{\n{named}\n}}')
    return "\n".join([*lines, f"func.return %y : {tensor}", "}"])


def test_a_key_sees_numbers_and_aliasing_but_not_names():
    def keys(text):
        return [tiling.LaunchKey(launch) for launch in tiling.launches(load_module(text))]

    first, second, in_place = keys(program(ADD, ("x w0", "w0 w1", "w1 w1")))
    assert first == second
    assert [value.name_hint for value in second.buffers] == ["w0", "w1"]
    assert first != in_place
    for old, new in (
        ("%a, 1", "%a, 2"),
        ("count 32", "count 31"),
        ("cores 2", "cores 1"),
        ("%c0 to", "%c1 to"),
    ):
        assert first != keys(program(ADD).replace(old, new))[0]


def test_the_passes_give_what_they_give_to_unequal_launches():
    def outcome(module):
        for launch in tiling.launches(module):
            launch.attributes.clear()
        module.verify()
        return str(module), [op.location for op in module.walk()]

    text = unequal = program(ADD)
    for n in range(len(CHAIN)):
        header = f'"k{n}" cores 2 as %core'
        unequal = unequal.replace(header, f"{header} attributes {{test.number = {n}}}")
    assert outcome(completed(text)) == outcome(completed(unequal))


def test_a_kernel_is_translated_once(monkeypatch):
    names, translate = [], KernelTranslator.translate
    monkeypatch.setattr(
        KernelTranslator,
        "translate",
        lambda self, op, role: names.append(op.kernel_name.data) or translate(self, op, role),
    )
    loaded = device(completed(program(ADD)))
    for _ in range(2):
        assert np.array_equal(loaded.run([X])[0][0], X + 5)
    assert names == ["k0"]


@pytest.mark.parametrize("pairs", [CHAIN, ("x w0", "w0 w1", "w1 w0", "w0 w1", "w1 y")])
def test_reports_and_timelines_are_those_of_separate_kernels(pairs):
    module = completed(program(ADD, pairs))
    shared, apart = device(module), device(module, share_kernels=False)
    (result,), report = shared.run([X])
    assert np.array_equal(result, X + 5)
    assert (report, shared.estimate()) == (apart.run([X])[1], apart.estimate())
    assert shared.timeline() == apart.timeline()


@pytest.mark.parametrize(
    ("text", "scale", "options", "message"),
    [
        (program(ADD, last_bytes=512), 1, {}, "out-of-bounds: .* %w3"),
        (program(ADD, ("x w0", "w0 w1", "w3 w2", "w2 y")), 1, {}, "uninitialised: .* from <text>:6:"),
        (program(ADD, ("x w0", "w0 x", "w0 y")), 1, {}, "out-of-bounds: .* only outputs and workspace"),
        (program(UNALIGNED), 1, {}, "misaligned: .* %y"),
        (program(ADD), 1, {"max_instructions": 350}, "<text>:48:.* budget"),
        (program(GATHER), 16, {}, "<text>:36:.* out-of-bounds: tiling.gather"),
        (program(READ), 2, {}, "out-of-bounds: .* %q3"),
    ],
    ids=["size", "undefined", "read-only", "type", "budget", "offsets", "read"],
)
def test_a_fault_names_its_own_launch(text, scale, options, message):
    module, found = completed(text), []
    for share_kernels in (True, False):
        with pytest.raises(DeviceFault, match=message) as fault:
            device(module, share_kernels=share_kernels, **options).run([X * scale])
        found.append(str(fault.value))
    assert found[0] == found[1]
