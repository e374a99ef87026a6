"""Files of format 1. The target fills in their checksums and their length."""

import struct

SOURCES = ["protocol/include"]
WORDS = [b"linalgd\x1a", b"@"]
MEND_ALL = 15


def header(dtype, layout, shape, user, name):
    counts = (layout, len(shape), len(user), len(name))
    extents = (*shape, *[0] * (8 - len(shape)))
    return struct.pack("<8sI4x8s4B4x8Q156s256s4x", b"linalgd\x1a", 1, dtype, *counts, *extents, user, name)


def seeds():
    start = bytes([MEND_ALL, 1, 0, 0])
    yield "matrix", start + header(b"f64", 1, (2, 3), b"ada", b"@a") + bytes(range(48))
    yield "scalar", start + header(b"bool", 0, (), b"u" * 32, b"@" * 255)
    yield "empty", start + header(b"c128", 0, (1, 2, 3, 0, 5, 6, 7, 2**40), b"ada", b"@\0")
