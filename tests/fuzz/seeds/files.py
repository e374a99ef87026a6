"""Small files of each format and dialect."""

import gzip
import io
import struct
import zipfile

NPY, MTX, CSV, TSV, TXT, NPZ = range(6)
FORMATS = 6
SOURCES = ["client/formats"]
NUMERALS = "1e308 5e-324 -0 1.5D+02 9007199254740993 -9223372036854775808 18446744073709551615 (1+2j) 1,234"
MARKS = ["\ufeff", "\u2212", "\u00a0", "\u202f", "\r\n", '""', "#DIV/0!", "１", "%%MatrixMarket", "(0,)"]
WORDS = [word.encode() for word in NUMERALS.split() + MARKS] + [b"\xff\xfe", b"\xfe\xff", b"\x1f\x8b"]

TABLES = [
    (CSV, "1.5,-2,3e-3\n4,nan,-inf\n"),
    (CSV, 'Title\n\n"a ""b""",c\n# note\n1,"2,000.5"\n\n3,4 # odd\n'),
    (CSV, "x;y\r\n1,5;-2.000,25\r\n3;4\r\n"),
    (CSV, ",0,1\n0,1.5,2\n1,3,4\n"),
    (CSV, "\ufeff1,5\r2,25\r"),
    (CSV, "(1+2j),3i\n-0-nanj,4\n"),
    (TSV, "\t9007199254740993\t-1\t\n\t2\t3\t\n"),
    (TXT, "  1 18446744073709551615\n  +2\t3\n"),
    (TXT + 2 * FORMATS, "1,5\n2\n"),
    (TXT, '"1" "2"\n"a" 0 1\n"b" TRUE 2\n'),
    (CSV, "day,x\n2024-05-01,0\n2024-05-02,1\n"),
]
OCTAVE = [
    "float complex matrix\n# rows: 1\n# columns: 2\n (1,2) (NA,-0)",
    "int8 matrix\n# ndims: 3\n 1 2 2\n 1\n 2\n 3\n 4",
    "sparse bool matrix\n# nnz: 1\n# rows: 2\n# columns: 3\n2 3 1",
    "diagonal matrix\n# rows: 2\n# columns: 3\n1\n2",
    "permutation matrix\n# size: 2\n# orient: c\n2\n1",
    "double_range\n# base, limit, increment\n0 1 0.25",
    "lazy_index\n# name: index_value\n# type: scalar\n3",
]
SPARSE = {
    "csr": {"data": [5], "indices": [1], "indptr": [0, 1, 1]},
    "coo": {"data": [5], "row": [1], "col": [0]},
    "dia": {"data": [[5, 6]], "offsets": [1]},
}
MATRICES = [
    "matrix coordinate real general\n% note\n2 3 3\n1 1 1.5D+02\n\n2 3 -1\n1 1 +.5",
    "matrix coordinate pattern symmetric\n2 2 2\n2 1\n2 2",
    "matrix coordinate integer skew-symmetric\n2 2 2\n2 1 -9223372036854775807\n2 1 1",
    "matrix coordinate unsigned-integer general\n1 1 2\n1 1 18446744073709551614\n1 1 1",
    "MATRIX ARRAY COMPLEX HERMITIAN\r\n2 2\r\n1 0\r\n2 3\r\n4 0",
    "matrix array double skew-symmetric\n3 3\n1\n2\n3",
    "vector array integer general\n2\n1\n2",
    "vector coordinate complex general\n3 1\n2 4 5",
]
DATA = bytes(range(60, 92))
ARRAYS = [("<f8", (2, 2)), (">c8", (2, 1, 2)), ("<f2", (3,)), ("|b1", ()), (">i4", (0, 3)), ("<u8", (1, 2))]


def npy(version, descr, shape, data=DATA):
    header = repr({"descr": descr, "fortran_order": version != 1, "shape": shape}).encode() + b"\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def integers(values):
    shape, flat = (
        ((1, len(values[0])), values[0]) if isinstance(values[0], list) else ((len(values),), values)
    )
    return npy(1, "|i1", shape, bytes(flat))


def npz(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content)
    return stream.getvalue()


def contents():
    yield from ((kind, text.encode()) for kind, text in TABLES)
    yield from ((MTX, f"%%MatrixMarket {text}\n".encode()) for text in MATRICES)
    yield from ((NPY, npy(1 + index % 3, *array)) for index, array in enumerate(ARRAYS))
    yield from ((TXT, f"# Created by Octave\n# name: a\n# type: {text}\n".encode()) for text in OCTAVE)
    yield NPZ, npz({"a": npy(1, *ARRAYS[0])})
    for name, parts in SPARSE.items():
        members = {key: integers(values) for key, values in {"shape": [2, 2], **parts}.items()}
        yield NPZ, npz({"format": name.encode(), **members})
    yield CSV, "\ufeffé,€\n1,2\n".encode("utf-16-be")
    yield TXT, gzip.compress(b"1 2\n", mtime=0) + gzip.compress(b"3 4\n" * 20, mtime=0)


def seeds():
    for index, (kind, content) in enumerate(contents()):
        yield f"{index:02}", bytes([kind, 0]) + content
    yield "labels", bytes([CSV, 5]) + b"1,2,3\nada,4,5\n"
