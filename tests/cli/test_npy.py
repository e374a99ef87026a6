"""NumPy files, read and written through `linalg convert`."""

import io
import struct

import numpy as np
import pytest
from cli_checks import assert_same

DTYPES = ["f2", "f4", "f8", "c8", "c16", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


def saved(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version=version)
    return stream.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode() + data


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_in_either_endianness_and_order(linalg, dtype):
    numbers = np.arange(24).reshape(2, 3, 4) * (1 + 2j if dtype[0] == "c" else 1)
    for endianness, order in ["<C", ">C", "<F", ">F"]:
        array = numbers.astype(endianness + dtype, order=order)
        assert_same(linalg.read("a.npy", saved(array)), numbers.astype(dtype))


@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0), (2, 5), (2, 1, 3, 2), (2, 0, 3), (2,) * 8])
def test_shapes_in_fortran_order(linalg, shape):
    array = np.arange(np.prod(shape), dtype="f8").reshape(shape).copy(order="F")
    assert_same(linalg.read("a.npy", saved(array)), array)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8", "c16"])
def test_a_batch_in_fortran_order_is_turned_in_tiles(linalg, dtype):
    array = np.arange(35 * 2 * 3 * 19).astype(dtype).reshape(35, 2, 3, 19).copy(order="F")
    assert_same(linalg.read("a.npy", saved(array)), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(linalg, version):
    assert_same(linalg.read("a.NPY", saved(np.eye(3), version)), np.eye(3))


def test_a_header_written_by_other_programs(linalg):
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"=i2"}'
    assert_same(linalg.read("a.npy", with_header(header, b"\1\0\2\0")), np.array([[1], [2]], "i2"))


def test_any_nonzero_byte_is_true(linalg):
    header = "{'descr': '|b1', 'fortran_order': False, 'shape': (2,)}"
    assert_same(linalg.read("a.npy", with_header(header, b"\0\x7f")), np.array([False, True]))


def test_a_second_array_is_noted(linalg):
    assert_same(linalg.read("a.npy", saved(np.eye(2)) + saved(np.ones(1))), np.eye(2))
    assert "a.npy: skipped 136 bytes after the array" in linalg.stderr


def claiming(shape):
    return with_header(f"{{'descr': '<f8', 'fortran_order': True, 'shape': {shape}}}", bytes(8))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved(np.array([{}], dtype=object)), "pickled Python objects"),
        (saved(np.zeros(2, [("x", "f8")])), "named fields"),
        (saved(np.array(["ab"])), "dtype '<U2' is not supported"),
        (saved(np.zeros(1, "M8[s]")), "dtype '<M8[s]' is not supported"),
        (saved(np.zeros((1,) * 9)), "more than 8 dimensions"),
        (saved(np.eye(2))[:-1], "truncated: f64 [2, 2] takes 32 bytes, and 31 are there"),
        (saved(np.eye(2))[:40], "truncated inside its header"),
        (saved(np.eye(2))[:4], "truncated inside its header"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "truncated inside its header"),
        (b"\x93NUMPY\x04\x00" + bytes(8), "version 4.0"),
        (b"PK\x03\x04" + bytes(30), ".npz archive"),
        (b"", "empty"),
        (claiming((10**5, 10**5, 10**5)), "truncated"),
        (claiming((2**40, 2**40)), "too large"),
        (claiming((2**64,)), "malformed"),
        (claiming((-1,)), "malformed"),
        (with_header("{'descr': '<f8', 'shape': ()}", bytes(8)), "lacks 'fortran_order'"),
        (with_header("{'shape': (1,), 'shape': (1,)}", bytes(8)), "repeated key 'shape'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(linalg, content, cause):
    message = linalg.refusal("a.npy", content)
    assert message.startswith("linalg: a.npy: ") and cause in message
