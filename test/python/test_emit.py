"""What `emit` writes and refuses. The tests that compile its output are in test/peers."""

import numpy as np
import pytest
from hand_kernels import completed, program
from programs import ROOT, command, negation
from xdsl_ascend import api
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.literals import encode
from xdsl_ascend.interop.ascendc.emit.code import WIDTH, Code, literal

BUFFER = "%a = tiling.alloc ub 1024\ntiling.copy %x to %a length 1024\n{}\ntiling.copy %a to %y length 1024"


def by_hand(body, soc="Ascend910B2", **layout):
    return api.compile(completed(program(BUFFER.format(body), **layout), soc))


def test_the_command_writes_a_project_and_leaves_other_files(tmp_path):
    (folder := tmp_path / "out").mkdir()
    (folder / "notes.txt").write_text("mine")
    status, out, _ = command(
        "emit", ROOT / "examples" / "join.mlir", "--size", "n=9", "--soc", "Ascend950PR_9589", "-o", folder
    )
    names = ["main.asc", "kernels.h", "device.h", "CMakeLists.txt"]
    assert status == 0
    assert {str(folder / name) for name in names} <= set(out.splitlines())
    assert {str(path) for path in folder.iterdir()} == {*out.splitlines(), str(folder / "notes.txt")}
    assert "--npu-arch=dav-3510" in (folder / "CMakeLists.txt").read_text()


def test_an_ai_cpu_task_is_refused_and_nothing_is_written(tmp_path):
    (path := tmp_path / "wide.mlir").write_text(negation(element="f64").replace("ascend.neg", "ascend.exp"))
    status, _, err = command("emit", path, "-o", tmp_path / "out")
    assert status == 2
    assert "wide.mlir:2:" in err
    assert "no call for an AI CPU task" in err
    assert "exp f64" in err
    assert not (tmp_path / "out").exists()


def test_no_file_is_replaced_if_one_cannot_be(tmp_path):
    (tmp_path / "main.asc").write_text("edited")
    (tmp_path / "CMakeLists.txt").mkdir()
    with pytest.raises(api.InputError, match="this is a folder"):
        api.compile(negation()).emit(tmp_path)
    assert (tmp_path / "main.asc").read_text() == "edited"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "tiling.vector lt f32 %a, %a to %a count 256",
            "tiling.vector cannot be written .* use tiling.compare",
        ),
        ("tiling.vector and i32 %a, %a to %a count 256", "has no vector and on i32"),
        ("%sum = tiling.sum_to_scalar f32 %a count 256", "tiling.sum_to_scalar cannot be emitted"),
        ("tiling.vector abs f32 %a to %a repeats 1 repeat_strides [%core + 256, 8]", "repeat stride"),
    ],
)
def test_a_form_that_the_chip_lacks_is_refused_by_name(body, message):
    with pytest.raises(api.AscendError, match=message):
        _ = by_hand(body).ascend_c


def test_equal_launches_share_one_kernel():
    tensor = "!ascend.tensor<[64], f32>"
    text = f"""func.func @twice(%x: {tensor}) -> {tensor} {{
      %a = ascend.exp %x : {tensor}
      %b = ascend.exp %a : {tensor}
      func.return %b : {tensor}
    }}"""
    source = api.compile(text, optimize=False).ascend_c
    assert (source.count("__global__"), source.count("<<<")) == (1, 2)


def test_a_large_table_gets_a_file(tmp_path):
    data = np.arange(70_000, dtype=np.int32).tobytes()
    host = f'%big = tiling.table i32 "0x{data.hex()}"'
    by_hand("tiling.copy %big to %a length 1024", host=host).emit(tmp_path)
    assert (tmp_path / "constant0.bin").read_bytes() == data
    assert 'device.Read("constant0.bin", 280000)' in (tmp_path / "main.asc").read_text()


def test_a_sine_without_room_for_its_scratch_gets_a_warning():
    compiled = by_hand(
        "%b = tiling.alloc ub 252928\ntiling.vector sin f32 %a to %b count 256", "Ascend950PR_9589"
    )
    assert "Sin(b, a, spare, 256);" in compiled.ascend_c
    assert "within ±65,504" in compiled.warnings[0]


@pytest.mark.parametrize(
    ("number", "element", "text"),
    [
        (0.1, Element.F32, "0.1f"),
        (1e-30, Element.F32, "1.0e-30f"),
        (0.1, Element.F16, "half(0.1f)"),
        (1.0, Element.BF16, "FromBits<bfloat16_t>(0x3F80 /* 1.0 */)"),
        (-np.inf, Element.F32, "FromBits<float>(0xFF800000 /* -inf */)"),
        (-(2**31), Element.I32, "int32_t(-2147483648)"),
        (-(2**63), Element.I64, "int64_t(INT64_MIN)"),
        (2**64 - 1, Element.UI64, "uint64_t(18446744073709551615ULL)"),
    ],
)
def test_a_literal_has_its_exact_type_and_value(number, element, text):
    assert literal(encode(number, element), element) == text


def test_names_are_legal_and_distinct():
    code = Code()
    names = [code.name(hint) for hint in ("int", "Add", "add", "3d", "a.b/c", "é", "int8_t")]
    assert names == ["int_1", "add", "add_1", "v_3d", "a_b_c", "v_", "v_int8_t"]


def test_a_long_line_is_broken_but_not_within_a_string():
    code, message = Code(), f'"{"a, " * 30}"'
    code.add(f"printf({message}, {', '.join(['value'] * 30)});")
    assert message in str(code)
    assert max(map(len, str(code).splitlines())) <= WIDTH


def test_a_comment_after_code_stays_one_when_it_is_broken():
    code = Code()
    code.add(f'uint8_t* {"x" * 68} = device.Read("arg0.bin", 1024); // [4, 4, 4, 4, 4] of f32')
    _, rest = str(code).splitlines()
    assert rest.startswith("    // ")
