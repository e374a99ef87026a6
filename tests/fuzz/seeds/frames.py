"""Streams with every form of value, and payloads in every place."""

import msgpack

from .messages import notification, stream, tensor

SOURCES = []
WORDS = [b"name", b"\x94\x00", b"\x94\x01", b"\x93\x02", b"\xc5\x10\x00", b"\xda\x0f\xff", b"\x91" * 14]


def seeds():
    integers = [sign * 2**bits for bits in (0, 7, 8, 16, 32, 62) for sign in (1, -1)]
    extensions = [msgpack.ExtType(1, bytes(size)) for size in (0, 1, 2, 4, 8, 16, 300)]
    values = [None, True, 1.5, "", "s" * 40, b"b" * 300, [], {}, {1: [2]}, [0] * 16, *integers, *extensions]
    yield "values", bytes([0, 0, 3]) + stream([0, 2**32 - 1, "m", values], [1, 0, None, values])
    longest = b"\xdd\0\0\0\4\xd3" + bytes(8) + b"\xd0\1\xdb\0\0\0\1m\xdf\0\0\0\1\xc6\0\0\0\0\xca" + bytes(4)
    yield "longest-forms", bytes(3) + longest
    yield "deep", bytes(3) + b"\x93\x02\xa1m" + b"\x91" * 14 + b"\x90"
    yield "tight", bytes([3, 0, 0]) + stream(notification("m", a=1), [0, 1, "status", []])
    for landing in range(4):
        write = [0, 1, "write", [{"offset": [{}], "name": "x", "data": bytes(4096)}]]
        yield f"payload-{landing}", bytes([0, landing, 90]) + stream(write, notification("m"))
    yield "payloads", bytes([2, 0, 120]) + stream([1, 7, "e" * 4096, {"outputs": [tensor(512)]}])
