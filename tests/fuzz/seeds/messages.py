"""Building blocks of conversations."""

import math
import struct

import msgpack

CODES = {"f16": "e", "f32": "f", "f64": "d", "c64": "ff", "c128": "dd", "i32": "i", "i64": "q", "bool": "?"}


def stream(*values):
    return b"".join(map(msgpack.packb, values))


def outline(*shape, dtype="f64", **more):
    return {"dtype": dtype, "shape": shape, **more}


def tensor(*shape, dtype="f64", values=(4, 1, 1, 3), **more):
    """The values repeat, so a batch of 2 x 2 matrices is positive definite."""
    code, count = CODES[dtype], math.prod(shape)
    elements = [struct.pack("<" + code, *(values[i % len(values)], 0)[: len(code)]) for i in range(count)]
    return outline(*shape, dtype=dtype, **more, data=b"".join(elements))


def notification(method, **args):
    return [2, method, [args]]
