import numpy as np
import pytest
from hard_matrices import DTYPES, assert_close, normal, staircase, times, wilkinson
from wire import decode, encode, positive_definite

STRICT = {"options": {"strict": True}}
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def assert_nearly_singular(client, op, *inputs, **options):
    refusal = client.refusal(client.start(op, *inputs, options={"strict": True, **options}))
    assert refusal.code == "singular", refusal


@every_dtype
@pytest.mark.parametrize("n", [3, 12, 50])
def test_a_system_that_is_singular_to_rounding_is_refused(client, dtype, n):
    wide = np.result_type(dtype, "f8")
    a = (normal((6, n, n - 1), wide, 1) @ normal((6, n - 1, n), wide, 2)).astype(dtype)
    a[2] = normal((n, n), dtype)
    info = decode(client.run("solve", a, np.ones(n, dtype), check=False, **STRICT)["info"])
    assert (info != 0).tolist() == [True, True, False, True, True, True]


def test_every_solver_refuses_it(client, run):
    a, b = np.arange(1, 10).reshape(3, 3) / 10, np.array([1.0, 0, 0])
    assert_nearly_singular(client, "solve", a, b)
    assert_nearly_singular(client, "inv", a)
    lu = np.array([[0.7, 0.8, 0.9], [1 / 7, 0.6 / 7, 1.2 / 7], [4 / 7, 0.5, 1e-17]])
    assert_nearly_singular(client, "lu_solve", lu, np.array([3, 3, 3], "i4"), b)
    gram = np.array([[1, 1], [1, 1 + 2.0**-52]])
    assert_nearly_singular(client, "solve", gram, b[:2], assume="positive")
    assert_nearly_singular(client, "cholesky_solve", run("cholesky", gram), b[:2])


@every_dtype
@pytest.mark.parametrize("kind", ["dense", "tridiagonal", "bidiagonal", "diagonal"])
def test_scaling_alone_is_no_reason_to_refuse(run, dtype, kind):
    n = 12
    pattern = {"dense": (n, n), "tridiagonal": (1, 1), "bidiagonal": (1, 0), "diagonal": (0, 0)}[kind]
    core = np.tril(np.triu(normal((n, n), dtype), -pattern[0]), pattern[1]) + 8 * np.eye(n)
    rows, columns = 2.0 ** np.random.default_rng(1).integers(-25, 25, (2, n))
    a = (rows[:, None] * core * columns).astype(dtype)
    x = run("solve", a, times(a, 1 / columns), strict=True)
    assert_close(x * columns.astype(dtype), np.ones(n), 1 / np.sqrt(np.finfo(dtype).eps))


def test_hard_systems_with_right_digits_pass(run):
    hilbert = 1 / (np.add.outer(np.arange(10), np.arange(10)) + 1)
    np.testing.assert_allclose(run("solve", hilbert, hilbert.sum(1), strict=True), 1, rtol=1e-2)
    a = wilkinson(70, "f4")
    assert_close(run("solve", a, times(a, staircase(70)), strict=True), staircase(70), 10)
    tiny = np.diag([1e-39, 2e-39]).astype("c8")
    assert_close(run("solve", tiny, tiny.diagonal().copy(), strict=True), [1, 1], 4)


@pytest.mark.parametrize("op", ["cholesky", "eigh", "inv"])
@pytest.mark.parametrize(
    "a",
    [[[2, 1], [0.5, 2]], [[1e18, 0, 0], [0, 2, 1], [0, -1, 2]], [[2, 1j], [1j, 2]], [[2 + 1j, 0], [0, 2]]],
    ids=["plain", "graded", "complex symmetric", "complex diagonal"],
)
def test_a_full_matrix_that_is_not_hermitian_is_refused(client, op, a):
    options = {"strict": True, "assume": "positive"} if op == "inv" else {"strict": True}
    refusal = client.refusal(client.start(op, np.array(a), options=options))
    assert refusal.code == "invalid_argument" and "nor a single triangle" in refusal.message


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("layout", ["row", "col"])
def test_either_triangle_alone_stands_for_the_matrix(run, upper, layout):
    a = positive_definite(5) + 1j * (np.eye(5, k=1) - np.eye(5, k=-1))
    unread = np.where(np.tri(5, k=-1).T if not upper else np.tri(5, k=-1), np.nan, a)
    given = encode(np.stack([a, np.tril(a), np.triu(a), a * (1 + 1e-14 * np.tri(5)), unread]), layout)
    factor = np.linalg.cholesky(a)
    factors = run("cholesky", given, upper=upper, strict=True, jitter=1e-9)
    assert_close(factors, np.stack([factor.conj().T if upper else factor] * 5), 100)
    w, v = run("eigh", given, upper=upper, strict=True)
    assert_close(a @ v, v * w[:, None], 200)


@pytest.mark.parametrize("op", ["triangular_solve", "cholesky_solve"])
@pytest.mark.parametrize("upper", [False, True])
def test_a_triangle_on_the_other_side_is_refused(client, run, op, upper):
    a, b = np.array([[4.0, 1], [1, 5]]), np.array([1.0, 2])
    own, other = (np.triu(a), np.tril(a)) if upper else (np.tril(a), np.triu(a))
    refusal = client.refusal(client.start(op, other, b, options={"strict": True, "upper": upper}))
    assert refusal.code == "invalid_argument" and "option upper" in refusal.message
    for given in (own, a):
        assert_close(run(op, given, b, strict=True, upper=upper), run(op, own, b, upper=upper), 4)
