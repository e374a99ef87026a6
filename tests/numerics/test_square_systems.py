import numpy as np
import pytest
from hard_matrices import DTYPES, assert_close, epsilon, normal, staircase, times, wilkinson, wright
from wire import decode, encode

GROWING = {
    "wilkinson 12": lambda dtype: wilkinson(12, dtype),
    "wilkinson 30": lambda dtype: wilkinson(30, dtype),
    "wilkinson 70": lambda dtype: wilkinson(70, dtype),
    "overflowing": lambda dtype: wilkinson(140, dtype),
    "inexact": lambda dtype: wilkinson(32, dtype, -0.83),
    "wright": lambda dtype: wright(60, dtype),
}
growing = pytest.mark.parametrize("kind", GROWING)
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


@growing
@every_dtype
def test_growth_spoils_no_op(run, kind, dtype):
    a = GROWING[kind](dtype)
    n, x = len(a), staircase(len(a))
    assert_close(run("solve", a, times(a, x)), x, 10 * n)
    assert_close(times(a, run("inv", a)), np.eye(n), 10 * n)
    assert_close(run("lu_solve", *run("lu", a), times(a, x)), x, 10 * n)
    sign, logarithm = run("slogdet", a)
    assert_close(logarithm, np.log(np.linalg.svd(a.astype("c16"), compute_uv=False)).sum(), 10 * n)
    assert_close(sign, 1j**n if a.dtype.kind == "c" and kind != "wright" else 1, 10 * n)


@pytest.mark.parametrize("n", [30, 40])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_growth_is_found_in_a_column_of_any_unit(run, n, unit):
    a, x = wilkinson(n, "f4"), staircase(n)
    b = times(a, x)
    a[:, -1] *= unit
    x[-1] /= unit
    np.testing.assert_allclose(run("solve", a, b), x, rtol=1e-5)


@every_dtype
@pytest.mark.parametrize("n", [2, 40])
def test_a_small_row_is_not_lost_beside_a_large_one(run, dtype, n):
    a, b = np.eye(n, dtype=dtype), np.ones(n, dtype)
    huge = 8 / epsilon(dtype)
    a[:2, :2], b[:2] = [[2, huge], [1, 1]], [huge, 2]
    assert_close(run("solve", a, b), np.ones(n), 4)


@every_dtype
@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize("huge", [1e12, 1e17, 1e30])
def test_a_huge_row_with_a_small_pivot_spoils_no_op(run, dtype, n, huge):
    a = np.eye(n, dtype=dtype)
    a[:3, :3] = [[2, huge, 3 * huge], [1, 1, 2], [1, 3, 1]]
    b = times(a, np.ones(n))
    assert_close(run("solve", a, b, strict=True), np.ones(n), 30)
    assert_close(run("lu_solve", *run("lu", a), b), np.ones(n), 30)
    sign, logarithm = run("slogdet", a)
    assert_close(sign, 1, 4)
    assert_close(logarithm, np.log(7 * huge - 10), 4)


@every_dtype
@pytest.mark.parametrize("n", [2, 40])
def test_rows_at_both_ends_of_the_range(run, dtype, n):
    huge = float(np.finfo(dtype).max) ** 0.65
    a = np.eye(n, dtype=dtype)
    a[:2, :2] = [[huge, huge], [1 / huge, 2 / huge]]
    for strict in (False, True):
        assert_close(run("solve", a, times(a, np.ones(n)), strict=strict), np.ones(n), 30)
        diagonal = np.diag(a.diagonal())
        assert_close(run("solve", diagonal, a.diagonal().copy(), strict=strict), np.ones(n), 4)


@pytest.mark.parametrize("n, below", [(30, 1), (56, 1), (100, 0.5)])
def test_a_triangle_with_a_huge_inverse_has_no_growth(run, n, below):
    a = np.eye(n) - below * np.tri(n, k=-1)
    np.testing.assert_allclose(run("solve", a, np.ones(n)), (1.0 + below) ** np.arange(n), rtol=1e-13)
    assert run("slogdet", a) == [1, 0]


@every_dtype
@pytest.mark.parametrize("n", [2, 40])
def test_every_solver_may_overflow_on_the_way(run, dtype, n):
    huge = float(np.finfo(dtype).max) * 0.45
    unit = huge**0.75
    a, b, x = np.eye(n, dtype=dtype), np.zeros((n, 2), dtype), np.zeros(n)
    a[:2, :2], b[:2, 0], x[:2] = np.array([[1, 0.75], [0.75, 1]]) * unit, [huge, -huge], [4, -4]
    b[:, 1] = np.nan
    for solution in [
        run("solve", a, b),
        run("solve", a, b, assume="positive"),
        run("cholesky_solve", run("cholesky", a), b),
        run("lu_solve", *run("lu", a), b),
    ]:
        assert_close(solution[:, 0], x * (huge / unit), 30)
        assert np.isnan(solution[:, 1]).all()
    a[:2, :2], b[:2, 0] = [[1, 0], [unit, unit]], [huge**0.3, 0]
    assert_close(run("triangular_solve", a, b)[:, 0], x / 4 * huge**0.3, 4)


@every_dtype
@pytest.mark.parametrize("n", [6, 40])
def test_a_determinant_is_the_product_of_the_pivots(run, dtype, n):
    def det(corner):
        a = np.eye(n, dtype=dtype)
        a[: len(corner), : len(corner)] = corner
        return run("det", a)

    assert det([[1, 2], [4, 4]]) == -4
    assert det(np.diag([3, 5, 7, 11, 13, 17])) == 255255
    assert_close(det([[1, 2], [3, 4]]), -2, 1)
    assert det([[1, 2], [2, 4]]) == 0
    huge = 2.0 ** (np.finfo(dtype).maxexp - 4)
    assert det(np.diag([huge] * 3 + [1 / huge] * 3)) == det(np.diag([1 / huge] * 3 + [huge] * 3)) == 1
    assert det(np.diag([huge, -huge])) == -np.inf
    # These are factored again with their rows scaled.
    assert det([[huge, huge], [1 / huge, 4 / huge]]) == 3
    assert_close(
        det(wilkinson(n, dtype)), 2.0 ** (n - 1) * (1j**n if np.dtype(dtype).kind == "c" else 1), 10 * n
    )


def test_a_determinant_keeps_a_small_row(run):
    sign, logarithm = run("slogdet", np.array([[2, 1e9, 1e9], [1, 1, 0], [1, 0, 1]], "f4"))
    assert sign == -1
    assert_close(logarithm, np.log(2e9), 4)


@every_dtype
@pytest.mark.parametrize("n", [2, 40])
def test_factors_and_substitutions_may_overflow_on_the_way(run, dtype, n):
    huge = np.finfo(dtype).max * (0.45 if np.dtype(dtype).kind == "c" else 0.9)
    a, b, x = np.eye(n, dtype=dtype), np.zeros(n, dtype), np.zeros(n)
    a[:2, :2], b[:2], x[1] = [[1, 1], [-1, 1]], huge, 1
    assert_close(run("solve", a, b), x * huge, 4)
    assert_close(run("solve", a * huge, b), x, 4)
    assert_close(run("slogdet", a * huge)[1], np.log(2) + n * np.log(float(huge)), 4)


@every_dtype
@pytest.mark.parametrize("n, sides", [(2, 1), (2, 3), (40, 1), (40, 3)])
def test_subnormal_systems_are_solved(daemon, client, run, dtype, n, sides):
    tiny = np.finfo(dtype).tiny / 16
    a = ((np.diag(np.arange(n) % 2 + 1) + np.eye(n, k=-1)) * tiny).astype(dtype)
    x = np.ones((n, sides))
    b = times(a, x)
    assert_close(run("solve", a, b), x, 4)
    if daemon.is_cpu or np.finfo(dtype).bits == 32:
        assert_close(run("lstsq", a, b)[0], x, 100 * n)
    else:
        assert client.refusal(client.start("lstsq", a, b)).code == "not_finite"
    assert_close(run("slogdet", a)[1], n * np.log(float(tiny)) + n // 2 * np.log(2), 4)


@every_dtype
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("trans", "ntc")
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("end", ["tiny", "max"])
def test_a_triangle_at_an_end_of_the_range_gives_the_solution_or_an_error(
    daemon, client, run, dtype, side, trans, upper, end
):
    n, is_complex = 34, np.dtype(dtype).kind == "c"
    scale = float(np.finfo(dtype).tiny) / 16 if end == "tiny" else float(np.finfo(dtype).max) * 0.6
    shape = (np.eye(n) + np.eye(n, k=2 * upper - 1) / 4) * (1 + 0.5j if is_complex else 1)
    used = {"n": shape, "t": shape.T, "c": shape.conj().T}[trans]
    x = np.ones((n, n)) / 2
    a, b = (shape * scale).astype(dtype), ((used @ x if side == "left" else x @ used) * scale).astype(dtype)
    options = {"side": side, "trans": trans, "upper": upper, "alpha": 0.5}
    if daemon.is_cpu or (end == "max" and not is_complex):
        assert_close(run("triangular_solve", a, b, **options), x / 2, 100)
    else:
        refusal = client.refusal(client.start("triangular_solve", a, b, options=options))
        assert refusal.code == "singular" and "cannot be divided by" in refusal.message


def test_a_singular_triangle_fails_by_default(client):
    for n in (2, 40):
        refusal = client.refusal(client.start("triangular_solve", np.tri(n, k=-1), np.ones(n)))
        assert refusal.code == "singular" and "pivot 1" in refusal.message


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize("n", [30, 36])
@pytest.mark.parametrize("keep", [False, True])
def test_only_the_matrices_that_need_it_are_tried_again(client, n, layout, keep):
    plain = normal((2, 4, n, n), "f4") + 8 * np.eye(n, dtype="f4")
    mixed = plain.copy()
    mixed[0, 1] = mixed[1, 1] = mixed[1, 2] = wilkinson(n, "f4")
    mixed[0, 2, 0, 0] = np.nan
    mixed[1, 3, :, 4] = 0
    b = normal((4, n, 2), "f4")

    def solved(a, **options):
        arguments = {"check": False, "options": options, "keep": ["x" if keep else None]}
        reply = client.run("solve", encode(a, layout), encode(b, layout), **arguments)
        return client.get("x") if keep else decode(reply["outputs"][0]), reply

    x, reply = solved(mixed)
    assert decode(reply["info"]).tolist() == [[0, 0, -1, 0], [0, 0, 0, 5]]
    same = (mixed == plain).all(axis=(2, 3))
    assert (x[same] == solved(plain)[0][same]).all()
    for place in [(0, 1), (1, 1), (1, 2)]:
        assert_close(x[place], np.linalg.lstsq(mixed[place].astype("f8"), b[place[1]], rcond=None)[0], 4)
    reply = solved(mixed, verify=True, condition=True)[1]
    good = decode(reply["info"]) == 0
    assert (decode(reply["residual"])[good] < 30).all()
    assert 1 <= decode(reply["rcond"])[0, 1] * n * 1.001 < 3


def test_a_batch_that_shares_a_growing_matrix_is_solved(run):
    a, x = wilkinson(30, "f4"), normal((50, 30, 1))
    assert_close(run("solve", a, times(a, x)), x, 100)


def test_a_retry_leaves_a_consumed_input_as_it_was(client):
    a, x = wilkinson(40, "f4"), np.tile(staircase(40), (40, 1))
    client.call("put", name="a", tensor=a)
    client.call("put", name="x", tensor=times(a, x))
    client.run("solve", "a", "x", keep=["x"])
    assert_close(client.get("x"), x, 100)


def test_lu_keeps_lapacks_pivots_without_growth_and_fails_where_none_help(client, run):
    lower = np.eye(40) - np.tri(40, k=-1)
    lu, pivots = run("lu", lower)
    assert (lu == lower).all() and (pivots == np.arange(1, 41)).all()
    tall = np.vstack([wilkinson(40, "f4"), np.zeros((1, 40), "f4")])
    refusal = client.refusal(client.start("lu", tall))
    assert refusal.code == "no_convergence" and "factors that grow" in refusal.message
