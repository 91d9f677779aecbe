import re

import pytest
from xdsl_ascend import api
from xdsl_ascend.api import CompileError
from xdsl_ascend.hardware.catalog import MAX_DESCRIPTION_BYTES, load_soc, soc_names
from xdsl_ascend.hardware.units import Memory

SMALL = 'extends = "910B2"  # 昇腾, café\nvector_cores = 4\n\n[capacity]\nub = 65536\n'


@pytest.mark.parametrize(
    "name", ["Ascend910B2", "ascend910b2", "910B2", "ASCEND 910b2", "Ascend-910B2", "910B"]
)
def test_spellings_of_a_name(name):
    assert load_soc(name).name == "Ascend910B2"


def test_every_built_in_chip_loads():
    assert [load_soc(name.upper()).name for name in soc_names()] == soc_names()


def test_a_mistyped_name():
    with pytest.raises(CompileError, match=r"unknown chip '950PR9589'; did you mean 'Ascend950PR_9589'\?"):
        load_soc("950PR9589")
    with pytest.raises(CompileError, match=r"unknown chip 'H100x'\. `xdsl-ascend socs` lists"):
        load_soc("H100x")


@pytest.mark.parametrize(
    "text",
    [SMALL, SMALL.replace("\n", "\r\n"), "\ufeff" + SMALL, SMALL.replace(" ", "\t"), SMALL.rstrip()],
    ids=["plain", "crlf", "bom", "tabs", "no last newline"],
)
def test_a_users_chip_changes_only_what_it_names(tmp_path, text):
    (tmp_path / "my chip.toml").write_bytes(text.encode())
    soc, parent = load_soc(tmp_path / "my chip.toml"), load_soc("910B2")
    assert (soc.name, soc.vector_cores, soc.capacity[Memory.UB]) == ("my chip", 4, 65536)
    assert (soc.capacity[Memory.L1], soc.limits) == (parent.capacity[Memory.L1], parent.limits)


def test_the_short_keys_change_rows_of_the_instructions(tmp_path):
    def chip(text):
        (tmp_path / "chip.toml").write_text(text)
        return load_soc(tmp_path / "chip.toml")

    more = chip('extends = "910B2"\nvector_floats = ["bf16", "f32"]\ngather_bits = [8]\nhas_scatter = true')
    assert more.instructions["exp"] == ("f32", "bf16")
    assert (more.widths("gather"), more.widths("scatter")) == ((8,), (8, 16, 32))
    assert chip('extends = "910B2"\ninstructions.neg = ["f32"]').has_instruction("neg", "f32")
    assert chip('extends = "910B2"').usable(Memory.UB) == 188_160
    assert chip(SMALL).usable(Memory.UB) == 65536


def test_an_edited_file_is_read_again(tmp_path):
    for cores in (4, 6):
        (tmp_path / "chip.toml").write_text(f'extends = "910B2"\nvector_cores = {cores}')
        assert load_soc(tmp_path / "chip.toml").vector_cores == cores


def test_two_spellings_of_one_path_do_not_conflict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chip.toml").write_text(SMALL)
    text = 'builtin.module attributes {ascend.soc = "chip.toml"} { func.func @f() { func.return } }'
    assert api.compile(text, soc=str(tmp_path / "chip.toml")).estimate().soc == "chip"


MISTAKES = {
    "vector_core = 4": "'vector_core' is not a key of a chip description; did you mean 'vector_cores'?",
    "timing.lanch_us = 1": "'timing.lanch_us' is not a key of a chip description; did you mean 'launch_us'?",
    'vector_cores = "4"': "'vector_cores' must be a whole number, not '4'",
    "vector_cores = 4.5": "must be a whole number, not 4.5",
    "vector_cores = true": "must be a whole number, not True",
    "vector_cores = 0": "'vector_cores' must be from 1 to 1,024, not 0",
    "vector_cores = 1025": "must be from 1 to 1,024, not 1,025",
    "event_ids = 257": "must be from 1 to 256, not 257",
    "clock_mhz = -1": "must be from 0 to 2^63 - 1, not -1",
    "clock_mhz = nan": "not nan",
    "clock_mhz = 1" + "0" * 400: "must be from 0 to 2^63 - 1",
    "has_scatter = 1": "'has_scatter' must be true or false, not 1",
    'name = "\\u001b[31m"': "'name' must be printable text",
    "capacity = 3": "'capacity' must be a table",
    "capacity.l3 = 1": "'capacity.l3' must be one of gm, ub, l1",
    "capacity.ub = 192": "'capacity.ub' must be at least 4,096, not 192",
    "capacity.ub = 5000": "must be a multiple of 32",
    "capacity.ub = 1099511627776": "must be from 0 to 268,435,456",
    "ub_reserve = 196608": "'ub_reserve' must be from 0 to 196,607",
    "alignment.ub = 64": "'alignment.ub' must be one of 32, not 64",
    "alignment.gm = 64": "'alignment.gm' must be one of 1, not 64",
    "timing.burst_ns = 1e7": "'timing.burst_ns' must be from 0 to 1,000,000",
    'types = "f32"': "'types' must be a list",
    'concat_algorithm = "magic"': "must be one of transpose, gather, not 'magic'",
    'paths."ub to l1" = "mte3"': 'must be spelled "source -> destination"',
    'paths."ub -> l1" = "mte4"': "must be one of s, v, mte1",
    'casts."f32 -> f16" = ["up"]': "must be one of default, rint",
    "gather_bits = [12]": "must be one of 8, 16, 32, 64, not 12",
    "limits.bursts = 0": "'limits.bursts' must be at least 1",
    "timing.load_gbps = 0": "'timing.load_gbps' must be at least 0.001",
    "timing.vector.exp = [1]": "must have 2 entries, not 1",
    "vector_cores = ": "not valid TOML",
    "types = " + "[" * 5000: "nested too deeply",
    "#" * MAX_DESCRIPTION_BYTES: "over the limit of 32,768 bytes",
    "cube.limits.field = 1": "'cube.limits.field' must be at least 32",
}


@pytest.mark.parametrize("line", MISTAKES, ids=lambda line: line[:30])
def test_mistakes_name_the_file_and_the_key(tmp_path, line):
    (tmp_path / "chip.toml").write_text(f'extends = "910B2"\n{line}\n')
    with pytest.raises(CompileError, match=rf"chip\.toml: error: .*{re.escape(MISTAKES[line])}"):
        load_soc(tmp_path / "chip.toml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "'architecture' is missing; give it, or name a chip with `extends`"),
        (b'extends = "2201"', "'cube_cores' is missing"),
        (
            b'extends = "Ascend910B22"',
            "must name a built-in chip or architecture.*did you mean 'Ascend910B2'",
        ),
        (b'extends = "../chips/Ascend910B2"', "must name a built-in chip or architecture"),
        (SMALL.encode("utf-16"), "is not UTF-8 text; save it as UTF-8"),
        (None, "cannot read the chip description: No such file"),
    ],
)
def test_files_that_describe_no_chip(tmp_path, content, message):
    if content is not None:
        (tmp_path / "chip.toml").write_bytes(content)
    with pytest.raises(CompileError, match=message):
        load_soc(tmp_path / "chip.toml")
