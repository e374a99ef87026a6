"""Sorting, indexing and integer ops on tables, which have neither vectors nor dtypes."""

import numpy as np
import pytest
from cli_checks import assert_same

A = np.array([[3.0, 1], [9, 7]])
V = np.array([3.0, 1, 2])
BYTES = np.array([200, 100, 250], "u1")
BIG = 2**53 + 1

EXPECTED = {
    "sort column.csv": [1.0, 2, 3],
    "sort row.csv": [[1.0, 2, 3]],
    "sort column.csv --axis 1": V[:, None],
    "sort column.npy": V[:, None],
    "argsort column.csv": [1, 2, 0],
    "cumulative-sum column.csv": V.cumsum(),
    "searchsorted pair.csv 15": 1,
    "nonzero mask.csv": [[1]],
    "take-along-axis column.csv at.csv": V[[1, 0]],
    "take-along-axis a.csv at.csv": [[1.0], [9]],
    "gather a.csv at.csv": A[[1, 0]],
    "gather a.csv at.csv --axis 1": A[:, [1, 0]],
    "gather row.csv at.csv": V[[1, 0]],
    "gather row.csv 0 --axis 0": V,
    "gather row.csv 0 -1": 2.0,
    "gather bytes.npy 1": BYTES[1],
    "compress a.csv mask.csv": A[1:],
    "compress a.csv mask.csv --axis 1": A[:, 1:],
    "where mask.csv a.csv 0": [[0.0, 0], [9, 7]],
    "scatter column.csv pair.csv at.csv": [20.0, 10, 2],
    "scatter a.csv pair.csv at.csv": [[20.0, 20], [10, 10]],
    "scatter a.csv pair.csv at.csv at.csv": [[20.0, 1], [9, 10]],
    "assign a.csv pair.csv": [[10.0, 10], [20, 20]],
    "bitwise-and a.csv 5": [[1, 1], [1, 5]],
    "bitwise-left-shift 1 4": 16,
    "logical-not mask.csv": [[True], [False]],
    "logical-or mask.csv 1": [[True], [True]],
    "sum bytes.npy": BYTES.sum(),
    "sum mask.npy": 1,
    "prod bytes.npy": BYTES.prod(),
    "cumulative-sum bytes.npy": BYTES.cumsum(),
    "cumulative-max bytes.npy": np.maximum.accumulate(BYTES),
    "add bytes.npy bytes.npy": BYTES + BYTES,
    "power two.npy -1": 0.5,
    "power two.npy 3": 8,
    f"evaluate two.npy {BIG} --expression 'add(a, b)'": BIG + 2,
    "evaluate a.csv 2 --expression 'i64(greater(a, b))' --reduce sum": 3,
    "evaluate 1 2 --expression 'divide(a, b)'": 0.5,
}


@pytest.fixture
def stocked(connected):
    connected.save(column=V[:, None], bytes=BYTES, mask=np.array([False, True]), two=np.array(2))
    tables = {"a": "3,1\n9,7", "column": "3\n1\n2", "row": "3,1,2", "pair": "10\n20", "at": "1\n0"}
    for name, text in (tables | {"mask": "FALSE\nTRUE", "half": "0.5"}).items():
        connected.write(f"{name}.csv", text + "\n")
    return connected


@pytest.mark.parametrize("command", EXPECTED)
def test_results(stocked, command):
    assert_same(stocked.result(command), np.asarray(EXPECTED[command]))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gather a.csv mask.npy", "mask.npy, as index: bools are not indices"),
        ("gather a.csv 0.5", "0.5, as index: "),
        ("gather a.csv 2", "index 2 is out of bounds"),
        ("bitwise-and half.csv 1", "half.csv, as x: "),
        ("bitwise-and column.npy 1", "has dtype f64"),
        ("logical-not a.csv", "a.csv, as x: "),
    ],
)
def test_refusals(stocked, command, cause):
    assert cause in stocked.fails(1, command)
