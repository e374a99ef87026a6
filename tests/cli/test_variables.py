"""Files with variables in them: NumPy's .npz, MATLAB's .mat and Octave's text."""

import gzip
import io
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_checks import assert_close, assert_same

FILES = Path(__file__).parent / "files"
DENSE = np.array([[4, 1.5, 0], [2, 3, -1]])
IN_EVERY_FILE = {
    "dense": DENSE,
    "c64": (DENSE + 1j).astype("c8"),
    "i16": np.array([[1, 2, 3], [-4, 5, 6]], "i2"),
    "mask": DENSE > 1,
    "cube": np.arange(1.0, 13).reshape(2, 3, 2, order="F"),
}
FROM_OCTAVE = IN_EVERY_FILE | {
    "scalar": [[2.5]],
    "cplx": DENSE + 1j,
    "f32": DENSE.astype("f4"),
    "u64": np.array([[2**64 - 1]], "u8"),
    "sp": DENSE,
    "sp_cplx": DENSE * 1j,
    "sp_zero": np.zeros((2, 2)),
    "empty": np.zeros((0, 3)),
    "diagonal": 2 * np.eye(2, 3),
    "permutation": np.eye(3)[:, [1, 2, 0]],
    "range": [[0, 0.1, 0.2, 0.3]],
    "found": [[2.0, 3]],
    "missing": [[np.nan, np.inf]],
    "tail": [[8.0, 9]],
}
FIELDS = {"problem.A": DENSE, "problem.notes.n": [[7.0]]}
VARIABLES = {
    "octave.txt": FROM_OCTAVE | {"sp_mask": DENSE > 1},
    "v6.mat": FROM_OCTAVE | FIELDS,
    "v7.mat": FROM_OCTAVE | FIELDS,
    "v73.mat": IN_EVERY_FILE | {"problem.A": DENSE},
}


def fixture(name):
    return (FILES / name).read_bytes()


def read(linalg, operand):
    linalg.ok(f"convert {operand} read.npy")
    return linalg.load("read")


def archive(save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


def scipy_sparse(kind, **arrays):
    return archive(**{"format": kind.encode(), "shape": DENSE.shape, **arrays})


def octave(text):
    return f"# Created by Octave\n# name: a\n# type: {text}\n"


@pytest.mark.parametrize("name", VARIABLES)
def test_every_kind_of_variable(linalg, name):
    linalg.write(name, fixture(name))
    for variable, expected in VARIABLES[name].items():
        assert_same(read(linalg, f"{name}:{variable}"), np.array(expected))
        assert linalg.stderr == ""


@pytest.mark.parametrize(
    ("operand", "message"),
    [
        ("octave.txt", "has 23 variables; choose one, as FILE:NAME, from c64, cells, cplx, cube, dense,"),
        ("v7.mat", "has 24 variables; choose one, as FILE:NAME, from c64, cells, cplx, cube, dense,"),
        ("v73.mat:B", 'no variable "B"; the file has c64, cube, dense, i16, mask, problem.A'),
        ("octave.txt:k", 'no variable "k"'),
        ("octave.txt:label", "is a string, not an array of numbers"),
        ("octave.txt:problem", "is a scalar struct, not an array of numbers"),
        ("v7.mat:label", "not an array of numbers"),
        ("v6.mat:cells", "not an array of numbers"),
        # Octave marks it as dense, and matio would give its indices for its values.
        ("v6.mat:sp_mask", "sparse logical matrix"),
        ("v7.mat:sp_mask", "sparse logical matrix"),
    ],
)
def test_variables_that_cannot_be_had(linalg, operand, message):
    name = operand.partition(":")[0]
    linalg.write(name, fixture(name))
    assert message in linalg.fails(1, f"convert {operand} -")


def test_a_damaged_mat_file_is_refused(linalg):
    packed = fixture("v7.mat")
    for content in [*(fixture(name)[:-9] for name in ["v6.mat", "v7.mat", "v73.mat"]), packed[:-1] + b"?"]:
        linalg.write("a.mat", content)
        message = linalg.fails(1, "convert a.mat:u64 -")
        assert "truncated" in message or "damaged" in message


def test_the_only_variable_needs_no_name(linalg):
    plain = fixture("v6.mat")
    first = plain[: 136 + int.from_bytes(plain[132:136], "little")]
    assert_same(linalg.read("a.mat", first), IN_EVERY_FILE["c64"])
    assert_same(linalg.read("a.npz", archive(a=DENSE)), DENSE)
    assert_same(linalg.read("a.mat", octave("scalar\n7")), np.array([[7.0]]))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(linalg, save):
    arrays = {"a": np.asfortranarray(DENSE), "b:1": np.arange(3, dtype="u1")}
    assert "from a, b:1, note" in linalg.refusal("x:y.npz", archive(save, **arrays, note="text"))
    for name, array in arrays.items():
        assert_same(read(linalg, f"x:y.npz:{name}"), array)


CSR = {"data": [4, 1.5, 2, 3, -1], "indices": [0, 1, 0, 1, 2], "indptr": [0, 2, 5]}
SPARSE = {
    "csr": CSR,
    "csc": {"data": [4, 2, 1.5, 3, -1], "indices": [0, 1, 0, 1, 1], "indptr": [0, 2, 4, 5]},
    "coo": {"data": [3, 1, 1.5, 2, 3, -1], "row": [0, 0, 0, 1, 1, 1], "col": [0, 0, 1, 0, 1, 2]},
    "dia": {"data": [[2, 9, 9], [4, 3, 9], [9, 1.5, -1]], "offsets": [-1, 0, 1]},
    "bsr": {"data": [[[0], [-1]], [[4], [2]], [[1.5], [3]]], "indices": [2, 0, 1], "indptr": [0, 3]},
}


@pytest.mark.parametrize("kind", SPARSE)
def test_scipys_sparse_matrices(linalg, kind):
    assert_same(linalg.read("a.npz", scipy_sparse(kind, **SPARSE[kind])), DENSE)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", archive(a=DENSE)[:-30], "not a .npz file, or a truncated one"),
        ("a.npz", archive(a=DENSE).replace(DENSE.tobytes(), bytes(48)), "a.npy is damaged"),
        ("a.npz", archive(a=np.array([{}])), "pickled"),
        ("a.npz", archive(), "no variables"),
        ("a.npz", scipy_sparse("csr", **CSR | {"indptr": [0, 2, 6]}), "do not fit each other"),
        ("a.npz", scipy_sparse("csr", **CSR | {"indices": [0, 1, 0, 1, 3]}), "outside the shape [2, 3]"),
        ("a.npz", scipy_sparse("csr", **CSR, shape=[5]), "two dimensions"),
        ("a.npz", scipy_sparse("lil", **CSR), '"lil" is unknown'),
        ("a.mat", b"Octave-1-L\0\1", "save it again with -v7"),
        ("a.mat.gz", gzip.compress(fixture("v7.mat")), "unpack it"),
        ("a.txt", octave("matrix\n# rows: 2\n# columns: 1\n 1"), "too few numbers"),
        ("a.txt", octave("matrix\n# rows: 1\n# columns: 1\n 1 2"), ":6: the variable has more numbers"),
        ("a.txt", octave("matrix\n# rows: 1\n 1"), '"# columns:" is missing'),
        ("a.txt", octave("sparse matrix\n# nnz: 1\n# rows: 1\n# columns: 1\n2 1 5"), ":7: an entry lies"),
        ("a.txt", octave("matrix\n# rows:").strip(), ':4: "" is not a number'),
        ("a.txt", octave("int8 scalar\n300"), "does not fit dtype i8"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(linalg, name, content, cause):
    assert cause in linalg.refusal(name, content)


def test_variables_as_inputs(connected):
    for name in ["v7.mat", "octave.txt"]:
        connected.write(name, fixture(name))
    connected.write("a.npz", scipy_sparse("csr", **CSR))
    assert_close(connected.result("add v7.mat:sp_cplx a.npz"), DENSE * (1 + 1j))
    assert_same(connected.result("where octave.txt:sp_mask v7.mat:dense 0"), np.where(DENSE > 1, DENSE, 0))


def test_only_a_mat_file_loads_matio(programs):
    def needed(path):
        return subprocess.run(["ldd", path], capture_output=True, text=True, check=True).stdout

    assert "libzip" in needed(programs / "linalg") and "matio" not in needed(programs / "linalg")
    for path in [programs / "linalgd", *programs.parent.glob("lib*/liblinalgd*.so")]:
        assert "libzip" not in needed(path) and "matio" not in needed(path)
