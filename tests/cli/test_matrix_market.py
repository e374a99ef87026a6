"""Matrix Market files, read through `linalg convert`."""

import gzip

import numpy as np
import pytest
from cli_checks import assert_same

CLEAN = "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 150\n2 2 -0.25\n1 3 1.5\n"
MATRIX = np.array([[150, 0, 1.5], [0, -0.25, 0]])

SAME = {
    "clean": CLEAN,
    "upper case": CLEAN.upper(),
    "lower case": CLEAN.lower(),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "a comment like a banner": "% MatrixMarket file of the model\n" + CLEAN,
    "a space in the banner": CLEAN.replace("%%", "%% "),
    "comments and blank lines": "\n% made by hand\n" + CLEAN.replace("\n", "\n\n  % note\n \t\n"),
    "comment after an entry": CLEAN.replace("150", "150 % large"),
    "tabs and indents": CLEAN.replace(" ", " \t").replace("\n", " \n  "),
    "plus and Fortran exponents": CLEAN.replace("150", "+1.5D+02").replace("-0.25", "-.25d0"),
    "duplicates": CLEAN.replace("2 3 3", "2 3 4").replace("150", "100\n1 1 50"),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip without its ending": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    "array": "%%MatrixMarket matrix array double general\n2 3\n150\n0\n0\n-0.25\n1.5\n0\n",
}


def mtx(kind, *lines):
    return "\n".join([f"%%MatrixMarket {kind}", *lines, ""])


@pytest.mark.parametrize("variant", SAME)
def test_spellings_give_the_same_matrix(linalg, variant):
    assert_same(linalg.read("a.mtx", SAME[variant]), MATRIX)
    assert linalg.stderr == ""


@pytest.mark.parametrize(
    ("kind", "lines", "expected"),
    [
        ("matrix coordinate pattern general", ["2 2 2", "1 2", "2 2"], [[0.0, 1], [0, 1]]),
        ("matrix coordinate pattern symmetric", ["2 2 1", "2 1"], [[0.0, 1], [1, 0]]),
        ("matrix coordinate real symmetric", ["2 2 2", "1 1 5", "1 2 3"], [[5.0, 3], [3, 0]]),
        ("matrix coordinate integer skew-symmetric", ["2 2 1", "2 1 7"], [[0, -7], [7, 0]]),
        ("matrix coordinate complex hermitian", ["2 2 1", "2 1 1 2"], [[0, 1 - 2j], [1 + 2j, 0]]),
        ("matrix coordinate complex symmetric", ["2 2 1", "2 1 1 2"], [[0, 1 + 2j], [1 + 2j, 0]]),
        ("matrix coordinate complex skew-symmetric", ["2 2 1", "2 1 1 2"], [[0, -1 - 2j], [1 + 2j, 0]]),
        ("matrix coordinate integer general", ["1 1 2", f"1 1 {2**62}", "1 1 -1"], [[2**62 - 1]]),
        ("matrix coordinate real general", ["1 2 0"], [[0.0, 0]]),
        ("matrix array integer symmetric", ["3 3", *"123456"], [[1, 2, 3], [2, 4, 5], [3, 5, 6]]),
        ("matrix array integer skew-symmetric", ["3 3", *"123"], [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("matrix array complex hermitian", ["2 2", "1 0", "2 3", "4 0"], [[1, 2 - 3j], [2 + 3j, 4]]),
        ("matrix array unsigned-integer general", ["1 1", f"{2**64 - 1}"], [[2**64 - 1]]),
        ("matrix array real general", ["0 3"], np.zeros((0, 3))),
        ("vector array real general", ["2", "1", "2"], [1.0, 2]),
        ("vector coordinate real general", ["3 1", "2 4"], [0.0, 4, 0]),
    ],
)
def test_fields_and_symmetries(linalg, kind, lines, expected):
    assert_same(linalg.read("a.mtx", mtx(kind, *lines)), np.array(expected))


def test_a_last_number_that_may_be_cut_off_is_noted(linalg):
    assert_same(linalg.read("a.mtx", CLEAN.strip()), MATRIX)
    assert "a.mtx:5: no line end follows the last number" in linalg.stderr


def test_a_mirrored_zero_is_not_negative(linalg):
    matrix = linalg.read("a.mtx", mtx("matrix array complex skew-symmetric", "2 2", "0 0"))
    assert matrix.tobytes() == bytes(64)


def test_a_diagonal_against_the_symmetry_is_noted(linalg):
    content = mtx("matrix coordinate real skew-symmetric", "1 1 1", "1 1 3")
    assert_same(linalg.read("a.mtx", content), np.array([[3.0]]))
    assert "a.mtx:3: a skew-symmetric matrix cannot have this on its diagonal" in linalg.stderr


REAL = "matrix coordinate real general"
PACKED = gzip.compress(CLEAN.encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1 1\n", ":1: not a Matrix Market file"),
        (mtx("matrix coordinate real"), ":1: the banner needs"),
        (mtx("matrix coordinate quaternion general"), ':1: the banner has the unknown field "quaternion"'),
        (mtx("matrix array pattern general", "1 1"), ":1: a pattern must be in coordinate format"),
        (mtx(REAL), ":1: the file is truncated"),
        (mtx(REAL, "2 2"), ':2: the line of sizes should read "ROWS COLUMNS ENTRIES"'),
        (mtx(REAL, "-2 2 0"), ':2: "-2" is not a valid size'),
        (mtx(REAL, f"{2**40} {2**40} 0"), ":2: the shape [1099511627776, 1099511627776] is too large"),
        (mtx(REAL, f"{10**8} {10**8} 0"), ": a dense f64 tensor of shape [100000000, 100000000] does not"),
        (mtx(REAL, f"2 2 {2**62}", "1 1 1"), f":3: the file is truncated: it ends after 1 of {2**62} "),
        (mtx("matrix array real general", f"{10**8} {10**8}", "1"), ":3: the file is truncated"),
        (mtx(REAL, "2 2 1", "1 1 1", "2 2 1"), ":4: there are more entries than the 1"),
        (mtx(REAL, "2 2 1", "1 1"), ":3: an entry of this coordinate real file has 3 numbers, not 2"),
        (mtx(REAL, "2 2 1", "1 1 1 2"), ":3: an entry of this coordinate real file has 3 numbers, not 4"),
        (mtx("matrix array real general", "2 2", "1 2", "3 4"), ":3: an entry of this array real file"),
        (mtx(REAL, "2 2 1", "0 1 1"), ":3: row 0 is outside 1 to 2"),
        (mtx(REAL, "2 2 1", "1 3 1"), ":3: column 3 is outside 1 to 2"),
        (mtx(REAL, "2 2 1", "1.5 1 1"), ':3: "1.5" is not a valid index'),
        (mtx(REAL, "2 2 1", "1 1 1,500").replace("\n", "\r\n"), ':3: "1,500" is not a number'),
        (mtx(REAL, "2 2 1", "1 1 1.5e"), ':3: "1.5e" is not a number'),
        (mtx(REAL, "2 2 1", "1 1 2j"), ':3: "2j" is not a number'),
        (mtx(REAL, "2 2 1", "1 1 1e999"), ':3: "1e999" is too large for f64'),
        (mtx("matrix array integer general", "1 1", "1.5"), ":3: the banner says integer"),
        (mtx("matrix array integer general", "1 1", f"{-(2**63) - 1}"), ":3: the banner says integer"),
        (mtx("matrix coordinate integer general", "1 1 2", *[f"1 1 {2**62}"] * 2), ": repeated entries"),
        (mtx("matrix array real symmetric", "2 3"), ":2: a symmetric matrix must be square"),
        (mtx("matrix coordinate real symmetric", "2 2 2", "2 1 5", "1 2 5"), ":4: a symmetric file holds"),
        (PACKED[:-9], ": the compressed data is truncated"),
        (PACKED[:-8] + bytes(8), ": the compressed data is damaged"),
    ],
    ids=lambda value: value if value[:1] == ":" else "",
)
def test_refusals(linalg, content, message):
    assert linalg.refusal("a.mtx", content).startswith("linalg: a.mtx" + message)


def test_a_huge_sparse_file_stays_sparse_as_matrix_market(linalg):
    content = mtx(REAL, f"{10**8} {10**8} 1", "7 9 0.1")
    linalg.write("a.mtx", content)
    linalg.ok("convert a.mtx b.mtx")
    assert (linalg.folder / "b.mtx").read_text() == content
