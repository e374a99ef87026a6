"""Texts that are long enough to be read in pieces and written in runs, and the digits of many numbers."""

import numpy as np
import pytest
from cli_checks import assert_same

ROWS = 60_000
INTEGERS = np.random.default_rng(0).integers(10, 100_000, (ROWS, 3))
LINES = [",".join(map(str, row)) for row in INTEGERS.tolist()]


def text(lines, changes=None, end="\n"):
    """`changes` replaces lines, by their numbers from 1."""
    return "".join((changes or {}).get(number, line) + end for number, line in enumerate(lines, 1))


def test_every_spelling_is_rounded_as_python_rounds_it(linalg):
    rng = np.random.default_rng(1)
    values = (rng.normal(size=4000) * 10.0 ** rng.integers(-3, 12, 4000)).tolist()
    words = [f"{value:{'+' * (i % 2)}.{i % 23}{'fe'[i % 3 == 0]}}" for i, value in enumerate(values)]
    words += ["9007199254740993", "9007199254740993.0000000000000000000000000000000001", str(2**64 + 2049)]
    words += ["2.4703282292062327e-324", "2.4703282292062328e-324", "-1e-999", "2.2250738585072011e-308"]
    words += ["1.7976931348623158e308", "-0", "-0.00", "0" * 30 + "7", "0." + "0" * 400 + "1e401"]
    expected = np.array([float(word) for word in words]).tobytes()
    assert linalg.read("a.txt", text(words)).tobytes() == expected
    assert linalg.read("a.txt", text(words).replace(".", ","), "--decimal comma").tobytes() == expected
    banner = f"%%MatrixMarket matrix array real general\n{len(words)} 1\n"
    assert linalg.read("a.mtx", banner + text(words)).tobytes() == expected


def test_numbers_are_written_with_the_digits_that_python_prints(linalg):
    rng = np.random.default_rng(2)
    scaled = rng.normal(size=40_000) * 10.0 ** rng.integers(-8, 19, 40_000)
    short = np.array([round(value, i % 9) for i, value in enumerate(scaled.tolist())])
    powers = 10.0 ** np.arange(-6, 18)
    values = np.concatenate(
        [scaled, short, powers, np.nextafter(powers, 0), [5e-324, -2.2250738585072014e-308]]
    )
    linalg.save(a=values)
    assert linalg.ok("convert a.npy -").split() == [
        repr(value).removesuffix(".0") for value in values.tolist()
    ]


@pytest.mark.parametrize("ending", ["csv", "mtx"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_runs_are_written_in_order(linalg, ending, order):
    matrix = np.arange(7 * 30_011.0).reshape(-1, 7)
    linalg.save(a=np.asarray(matrix, order=order))
    linalg.ok(f"convert a.npy a.{ending}")
    linalg.ok(f"convert a.{ending} b.npy")
    assert_same(linalg.load("b"), matrix)


def test_a_file_of_several_slices_is_read_whole(linalg):
    vector = np.arange(900_001)
    linalg.save(a=vector)
    linalg.ok("convert a.npy b.npy")
    assert_same(linalg.load("b"), vector)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skipped_lines_are_counted_in_every_piece(linalg, end):
    content = (
        text(LINES, {30_000: "", 45_000: "# gone", 59_000: LINES[58_999] + " # kept"}, end) + end * 300_000
    )
    assert_same(linalg.read("a.csv", content), np.delete(INTEGERS, [29_999, 44_999], 0).astype("f8"))
    assert "a.csv:30000: skipped comments, empty rows or further headings: 3," in linalg.stderr


def test_a_piece_may_start_between_quotes(linalg):
    rows = [f'"row\n1,2,3,4\n5,6,7,8\n",{line}' for line in LINES[:25_000]]
    assert_same(linalg.read("a.csv", text(["who,x,y,z", *rows])), INTEGERS[:25_000].astype("f8"))


@pytest.mark.parametrize(
    ("separator", "cell", "value"), [(";", "1,5", 1.5), (",", "2j", 2j), (",", str(2**53 + 1), 2**53 + 1)]
)
def test_the_last_row_can_decide_how_all_are_read(linalg, separator, cell, value):
    content = text(LINES).replace(",", separator) + separator.join(["1", "2", cell]) + "\n"
    assert_same(linalg.read("a.csv", content), np.vstack([INTEGERS, [1, 2, value]]))


LABELLED = ["who,x,y,z"] + [f"ada,{line}" for line in LINES]
REFUSED_TABLES = {
    ':29000: column 2: "x" is not a number': (LINES, {29_000: "1,x,3", 29_500: "1", 50_000: "y,2,3"}),
    ":60000: this row has 2 columns, but line 1 has 3": (LINES, {60_000: "1,2"}),
    ':50000: "1,05,3" may have commas inside': (LINES, {50_000: "1,05,3"}),
    ':50000: "1,234" may have a decimal mark': (LINES, {50_000: '"1,234",2,3'}),
    ':50000: "1.234" may have a decimal mark': (
        [line.replace(",", ";") for line in LINES],
        {50_000: "1.234;2;3"},
    ),
    ':2: column 1: "ada" is not a number': (LABELLED, {50_000: "6%,1,2,3"}),
    ':60001: the row "Total" may sum up': (LABELLED, {60_001: "Total,1,2,3"}),
}


@pytest.mark.parametrize("message", REFUSED_TABLES)
def test_a_table_is_refused_for_its_first_fault(linalg, message):
    assert linalg.refusal("a.csv", text(*REFUSED_TABLES[message])).startswith("linalg: a.csv" + message)


ORDER = 400
LOWER = [(row, column) for column in range(ORDER) for row in range(column, ORDER)]
ENTRIES = [f"{row + 1} {column + 1} {row}.{column}" for row, column in LOWER]
COORDINATE = ["%%MatrixMarket matrix coordinate real symmetric", f"{ORDER} {ORDER} {len(LOWER)}", *ENTRIES]
ARRAY = [
    "%%MatrixMarket matrix array real symmetric",
    f"{ORDER} {ORDER}",
    *(entry.split()[2] for entry in ENTRIES),
]


@pytest.mark.parametrize("lines", [COORDINATE, ARRAY], ids=["coordinate", "array"])
def test_a_triangle_is_mirrored_from_every_piece(linalg, lines):
    expected = np.zeros((ORDER, ORDER))
    for row, column in LOWER:
        expected[row, column] = expected[column, row] = float(f"{row}.{column}")
    assert_same(linalg.read("a.mtx", text(lines, {100: f"% note\n\n {lines[99]}"})), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({40_000: "2 1 x", 40_100: "2 1", 70_000: "0 1 1"}, ':40000: "x" is not a number'),
        ({70_000: "1 2 5"}, ":70000: a symmetric file holds one triangle, but this entry and line 69999"),
        ({50_000: ""}, ":80202: the file is truncated: it ends after 80199 of 80200 entries"),
        ({2: "400 400 50000"}, ":50003: there are more entries than the 50000"),
    ],
)
def test_a_matrix_market_file_is_refused_for_its_first_fault(linalg, changes, message):
    assert linalg.refusal("a.mtx", text(COORDINATE, changes)).startswith("linalg: a.mtx" + message)


def test_the_triangles_may_meet_across_pieces(linalg):
    lines = [COORDINATE[0], "2 2 100002", "2 1 5", *["1 1 1.25"] * 100_000, "1 2 5"]
    assert ":100004: a symmetric file holds one triangle, but this entry and line 3 " in linalg.refusal(
        "a.mtx", text(lines)
    )
