import io
import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from xdsl_ascend.api import InputError
from xdsl_ascend.api.files.output_files import whole_file
from xdsl_ascend.api.files.tensor_files import read_tensor, read_tensors, write_tensors
from xdsl_ascend.api.samples import random_array
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.tensor import TensorType

FORMATS = ["npy", "npz", "safetensors", "bin"]
F32 = TensorType((2, 3), Element.F32)


def sample(tensor):
    return random_array(np.random.default_rng(0), tensor)


def assert_same(actual, expected):
    """A file keeps the bits of a NaN too."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def npy_header(description, shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": description, "fortran_order": False, "shape": shape}
    )
    return stream.getvalue()


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_type_survives_every_format(tmp_path, suffix):
    path = tmp_path / f"a tensor.{suffix}"
    for element in Element:
        for shape in [(), (0, 2), (3, 5)]:
            tensor = TensorType(shape, element)
            write_tensors(path, {"x": sample(tensor)})
            assert_same(read_tensor(path, "x", tensor), sample(tensor))


@pytest.mark.parametrize("element", Element, ids=str)
def test_reads_what_numpy_saves(tmp_path, element):
    tensor = TensorType((3, 5), element)
    array = sample(tensor)
    np.save(tmp_path / "x.npy", np.asfortranarray(array))
    np.savez_compressed(tmp_path / "x.npz", other=np.zeros(1), x=array)
    assert_same(read_tensor(tmp_path / "x.npy", "x", tensor), array)
    assert_same(read_tensor(tmp_path / "x.npz", "x", tensor), array)


def test_other_libraries_read_what_is_written(tmp_path):
    tensors = {"a": sample(F32).T, "b": np.array(True)}
    for suffix, load in (("npz", np.load), ("safetensors", safetensors.numpy.load_file)):
        write_tensors(tmp_path / f"x.{suffix}", tensors)
        for name, array in tensors.items():
            assert_same(load(tmp_path / f"x.{suffix}")[name], array)


def test_four_bit_values_share_a_byte_with_the_first_low(tmp_path):
    values = np.array([0.5, 1, 6, -0.5]).astype(Element.F4E2M1FN.dtype)
    write_tensors(tmp_path / "x.bin", {"x": values[:3]})
    assert (tmp_path / "x.bin").read_bytes() == b"\x21\x07"
    header = json.dumps({"x": {"dtype": "F4", "shape": [4], "data_offsets": [0, 2]}}).encode()
    (tmp_path / "x.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"\x21\x97")
    assert_same(read_tensor(tmp_path / "x.safetensors", "x", TensorType((4,), Element.F4E2M1FN)), values)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez)])
def test_nothing_is_unpickled(tmp_path, name, save):
    save(tmp_path / name, np.array([MakesFolder(tmp_path / "unpickled")]))
    with pytest.raises(InputError, match="pickled Python objects, which are never loaded"):
        read_tensor(tmp_path / name, "x", F32)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.bin", bytes(48), r"has 48 bytes, but argument 'x', \[2, 3\] of f32, takes 24"),
        ("x.npy", bytes(24), "does not start as a .npy file does; name raw bytes .bin"),
        ("x.npy", npy_header("<f4", (2, 3)) + bytes(5), "cut short, with 5 of 24 bytes"),
        ("x.npy", npy_header("<f4", (-1,)), "header is damaged"),
        ("x.npy", npy_header("<f4", (1 << 50,)), "of the host's memory"),
        ("x.npy", npy_header("<U3", (1,)), "is not a number"),
        ("x.npy", npy_header("|b1", (1,)) + b"\x02", "byte 0x02 is not a value of i1"),
        ("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", "header is over 10,000 bytes"),
        ("x.npz", b"PK", "not a zip file"),
        ("x.safetensors", b"\xff" * 16, "cannot read the tensor file"),
        ("x.pt", b"", "ends in one of .npy, .npz, .safetensors, .bin"),
    ],
    ids=range(11),
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_tensor(tmp_path / name, "x", F32)


@pytest.mark.parametrize("suffix", FORMATS[:3])
def test_damaged_files_are_read_or_refused(tmp_path, suffix):
    path, rng, refused = tmp_path / f"x.{suffix}", random.Random(0), 0
    write_tensors(path, {"x": sample(F32)})
    whole = path.read_bytes()
    for _ in range(300):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]]))
        try:
            read_tensor(path, "x", F32)
        except InputError:
            refused += 1
    assert refused > 150


def test_names_in_archives(tmp_path):
    np.savez(tmp_path / "x.npz", query=sample(F32), keys=sample(F32))
    with pytest.raises(InputError, match="no argument 'keys'; did you mean 'key'"):
        read_tensors(tmp_path / "x.npz", {"query": F32, "key": F32})
    with pytest.raises(InputError, match="none is called 'key'; did you mean 'keys'"):
        read_tensor(tmp_path / "x.npz", "key", F32)


def test_several_tensors_need_a_format_with_names(tmp_path):
    with pytest.raises(InputError, match=r"holds one tensor, and there are 2; use \.npz"):
        write_tensors(tmp_path / "x.npy", {"a": sample(F32), "b": sample(F32)})


def write_until_interrupted(path):
    with whole_file(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "old").write_bytes(b"before")
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            write_until_interrupted(tmp_path / name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"before"}


def test_writing_keeps_links_permissions_and_pipes(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link", "pipe"):
        with whole_file(Path(tmp_path, name)) as stream:
            stream.write(b"new")
    assert (tmp_path / "real").read_bytes() == os.read(reader, 9) == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "refuses", "holds"), [("__metadata__", "safetensors", "npz"), ("a\0b", "npz", "safetensors")]
)
def test_a_name_that_would_not_read_back_is_refused(tmp_path, name, refuses, holds):
    with pytest.raises(InputError, match=f"use .{holds}"):
        write_tensors(tmp_path / f"x.{refuses}", {name: sample(F32)})
    assert not list(tmp_path.iterdir())
    write_tensors(path := tmp_path / f"x.{holds}", {name: sample(F32)})
    assert_same(read_tensors(path, {name: F32})[name], sample(F32))
