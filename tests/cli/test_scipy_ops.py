"""The ops of SciPy's linear algebra on tables: vectors, padded results and warnings."""

import numpy as np
import pytest
from cli_checks import assert_close, assert_same

S = np.array([[4.0, 1, 0], [1, 3, 1], [0, 1, 2]])
L = np.linalg.cholesky(S)
V = np.array([3.0, 1, 2])
FLAT = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1], [2, 2, 4]])  # of rank 2
WEIGHTED = np.log(V @ np.exp(V))

EXPECTED = {
    "cg s.csv column.csv --tolerance 1e-15": np.linalg.solve(S, V),
    "cg s.csv row.csv column.csv s.csv --tolerance 1e-15 --max-iterations 99": np.linalg.solve(S, V),
    "cg s.csv s.npy s.npy --tolerance 1e-15": np.eye(3),
    "eigsh s.csv column.csv s.csv --count 1 --no-vectors": [1.0],
    "svds s.csv column.csv --count 1 --no-vectors": [np.linalg.norm(S, 2)],
    "cdist s.csv s.csv column.csv --metric cityblock": abs(S[:, None] - S) @ V,
    "cholesky-update l.csv column.csv": np.linalg.cholesky(S + np.outer(V, V)),
    "cholesky-append corner.csv last.csv": L,
    "softmax column.csv": np.exp(V[:, None]) / np.exp(V).sum(),
    "logsumexp column.csv column.csv": WEIGHTED,
    "logsumexp column.csv row.csv": WEIGHTED,
    "logsumexp column.csv v.npy": WEIGHTED,
    "logsumexp v.npy column.csv": WEIGHTED,
    "logsumexp s.csv column.csv --axis 0": np.log(V @ np.exp(S)),
    "expm integers.npy": [[1.0, 2], [0, 1]],
}


@pytest.fixture
def stocked(connected):
    connected.save(s=S, v=V, integers=np.array([[0, 2], [0, 0]]), flats=np.stack([FLAT, FLAT]))
    tables = {"s": S, "l": L, "corner": L[:2, :2], "last": S[2], "column": V, "row": V[None], "flat": FLAT}
    for name, table in tables.items():
        np.savetxt(connected.folder / f"{name}.csv", table, delimiter=",")
    return connected


@pytest.mark.parametrize("command", EXPECTED)
def test_results(stocked, command):
    assert_close(stocked.result(command), np.asarray(EXPECTED[command]))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cg s.csv s.csv", "s.csv, as b: it has shape [3, 3], but must be a vector"),
        ("cg s.csv v.npy s.npy", "s.npy, as start: "),
        ("eigsh s.csv s.csv --count 1", "s.csv, as start: "),
    ],
)
def test_a_matrix_is_not_taken_for_a_batch_of_vectors(stocked, command, cause):
    assert cause in stocked.fails(1, command)


def test_one_matrixs_results_lose_their_padding(stocked):
    null, rank = stocked.results("null-space flat.csv", 2)
    assert_close(null * np.sign(null[0]), np.array([[1], [1], [-1]]) / np.sqrt(3))
    basis, _ = stocked.results("orth flat.csv", 2)
    assert (basis.shape, rank) == ((4, 2), 2)
    assert_close(basis @ basis.T @ FLAT, FLAT)
    w, v, _ = stocked.results("eigh-by-value s.csv --above 2", 3)
    assert_close(w, np.linalg.eigvalsh(S)[1:])
    assert_close(S @ v, v * w)
    assert not stocked.stderr


def test_an_empty_null_space(stocked):
    assert_same(stocked.results("null-space s.csv", 2)[0], np.empty((3, 0)))
    assert "cannot hold a tensor of shape [3, 0]" in stocked.fails(1, "null-space s.csv -o null.csv -o -")


def test_padding_that_stays_is_told(stocked):
    assert stocked.results("orth flats.npy", 2)[0].shape == (2, 4, 3)
    assert "basis is padded with zeros; the part that counts stops at rank" in stocked.stderr
    stocked.ok("null-space flat.csv -o null.npy -o @rank")
    assert "starts at rank" in stocked.stderr and stocked.load("null").shape == (3, 3)
    stocked.ok("null-space flat.csv -o @null -o -")
    assert "@null is padded with zeros; slice it with --ranges :,2:3" in stocked.stderr
    assert_close(np.linalg.norm(stocked.result("slice @null --ranges :,2:3"), axis=0), np.ones(1))
    stocked.ok("rm @null @rank")


def test_doubtful_results_are_told(stocked):
    stocked.save(minus=-S, some=np.stack([S, np.diag([1.0, 1, 0])]))
    stocked.results("sylvester s.csv minus.npy s.csv", 2)
    assert "solves a perturbed one" in stocked.stderr
    stocked.results("logm some.npy", 2)
    assert "in 1 of 2 cases the matrix is singular" in stocked.stderr
    for command in ["lyapunov s.csv s.csv", "sqrtm minus.npy --complex"]:
        stocked.results(command, 2)
        assert not stocked.stderr


def test_a_matrix_that_is_not_as_assumed_is_refused(stocked):
    stocked.save(upper=L.T, uneven=S + np.triu(S), last=np.array([1.0, 0, 0, 9]))
    for command in [
        "update upper.npy column.csv",
        "downdate upper.npy column.csv",
        "append upper.npy last.npy",
    ]:
        assert "give option upper" in stocked.fails(1, f"cholesky-{command}")
    for command in [
        "eigsh uneven.npy --count 1",
        "eigsh s.csv column.csv uneven.npy --count 1",
        "sqrtm uneven.npy --hermitian",
        "logm uneven.npy --hermitian",
    ]:
        assert "is not symmetric" in stocked.fails(1, command)


def test_one_triangle_stands_for_the_symmetric_matrix(stocked):
    stocked.save(half=np.triu(S))
    assert_close(stocked.result("eigsh half.npy --count 1 --no-vectors"), np.linalg.eigvalsh(S)[2:])
    root = stocked.results("sqrtm half.npy --hermitian", 2)[0]
    assert_close(root @ root, S)
