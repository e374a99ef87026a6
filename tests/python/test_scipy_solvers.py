"""linalgd.scipy.linalg's solvers, factors and builders, against SciPy's."""

import subprocess
import sys
import warnings

import linalgd
import numpy as np
import pytest
from differential import FLOATS, check, lines
from linalgd.scipy import linalg as ours

theirs = pytest.importorskip("scipy.linalg")
NAMES = {"local_names": {"s": theirs}, "remote_names": {"s": ours}}
# Batches and assume_a came to SciPy piece by piece.
IS_RECENT = tuple(map(int, sys.modules["scipy"].__version__.split(".")[:2])) >= (1, 17)
recent = pytest.mark.skipif(not IS_RECENT, reason="needs SciPy 1.17")
each_dtype = pytest.mark.parametrize("dtype", FLOATS)


def normal(shape, dtype="float64", seed=0):
    parts = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def regular(shape, dtype="float64"):
    """Each triangle also stands for a positive definite matrix."""
    return (normal(shape, dtype) * (1 - np.eye(shape[-1])) + 4 * shape[-1] * np.eye(shape[-1])).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def outcome(function, *arguments, **keywords):
    """The error's or the first warning's class, or None."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            function(*arguments, **keywords)
        except np.linalg.LinAlgError:
            return np.linalg.LinAlgError
    assert all(one.filename == __file__ for one in caught) or function.__module__.startswith("scipy")
    return caught[0].category if caught else None


@recent
@pytest.mark.parametrize(
    "structure",
    [
        None,
        "gen",
        "pos",
        "sym",
        "her",
        "diagonal",
        "upper triangular",
        "lower triangular",
        "tridiagonal",
        "banded",
    ],
)
def test_each_structure(box, structure):
    for at, dtype in enumerate(FLOATS):
        a, b = regular((2, 5, 5)[at % 2 :], dtype), normal([(5,), (5, 2), (3, 1, 5, 2), (5,)][at], dtype)
        for more in ["", "lower=True", "transposed=True"][: 2 if a.dtype.kind == "c" else 3]:
            check(box, f"s.solve(a, b, assume_a={structure!r}, {more})", a, b, **NAMES)
        a = a * np.eye(5, dtype=dtype) if structure == "diagonal" else a  # SciPy leaves the rest as it is
        for more in ["", "lower=True"] * (structure not in ("tridiagonal", "banded")):
            check(box, f"s.inv(a, assume_a={structure!r}, {more})", a, **NAMES)


@recent
@pytest.mark.parametrize(
    "expression",
    lines("""
    s.solve(a, b); s.solve(a[:1, :1], b); s.solve(a[:0, :0], b[:0]); s.solve(a, b[:3]); s.solve(a[:3], b)
    s.solve(a, b, assume_a='other'); s.inv(a); s.inv(a[:0, :0]); s.inv(a[0]); s.det(a[:0, :0]); s.det(a[:3])
    s.cholesky(a); s.cholesky(a, True); s.cholesky(-a); s.cholesky(a[0, 0]); s.cholesky(a[:3])
    s.lu(a[::-1]); s.lu(a[::-1, :2], p_indices=True); s.lu(a[1:3], True); s.lu(np.stack([a[::-1], a]))
    s.lu(np.stack([a[::-1, :3], a[:, 1:]]), True); s.lu(a * 0); s.lu(a[[2, 0, 1, 3]], p_indices=True); s.lu(b)
    s.pinv(a[:3]); s.pinv(a[:, :3], return_rank=True)[0]; s.pinv(a, atol=-1); s.pinv(a[:0])
    s.lstsq(a[:, :2], b)[:2]; s.lstsq(a[:, :2], a[:, 2:])[1::2]; s.lstsq(a[:3], b[:3])[:2]; s.lstsq(a, b[:3])
    s.lstsq(a[:, :2], b, lapack_driver='gelsy')[:2]; s.lstsq(a, b, lapack_driver='other')
    (*s.lstsq(np.stack([a[:, :2], a[:, 2:]]), b)[:2],); s.norm(a, axis=0); s.norm(a, 1, (1, 0), True)
    s.block_diag(a, b, a[:0], 2 * a[0, 0]); s.block_diag(np.stack([a, a]), b); s.toeplitz(b)
    s.toeplitz(b, a[0, :3]); s.toeplitz(a, b[:2]); s.toeplitz(b[0], b)
    """),
)
def test_results_and_refusals(box, expression):
    for dtype in (*FLOATS, "int64"):
        check(box, expression, regular((4, 4), dtype), normal((4,), dtype), **NAMES)


@each_dtype
def test_scalar_results(box, dtype):
    a = regular((4, 4), dtype)
    for got, expected in [(ours.det(a), theirs.det(a)), (ours.norm(a, "nuc"), theirs.norm(a, "nuc"))]:
        assert got.dtype == expected.dtype and got.item() == pytest.approx(
            expected, float(50 * np.finfo(dtype).eps)
        )
    assert ours.det(np.diag(np.full(3, 1e30, dtype))).item() == pytest.approx(1e90)


@recent
@each_dtype
def test_singular_and_badly_scaled_systems(box, dtype):
    epsilon, full = np.finfo(dtype).eps, regular((4, 4), dtype)
    hidden = np.tril(normal((4, 4), dtype, 1))
    hidden[0, 0] = 0  # pivoting would leave a rounding error in its place
    scales = np.array([1, 1, 1, epsilon / 100], dtype)
    jordan = (np.eye(4) * epsilon**0.5 + np.eye(4, k=1)).astype(dtype)
    cases = [full, full * 0, hidden, hidden.T, jordan, full * scales, np.diag(scales), np.ones((4, 4), dtype)]
    cases += [np.stack([full, hidden]), np.stack([np.tril(full), full * scales])]
    seen = set()
    for a in cases:
        for how in [None, "diagonal", "lower triangular"]:
            expected = outcome(theirs.solve, a, full[0], assume_a=how)
            assert outcome(ours.solve, box.put(a), full[0], assume_a=how) is expected, (a, how)
            assert outcome(ours.inv, a, assume_a=how) is outcome(theirs.inv, a, assume_a=how), (a, how)
            seen.add(expected)
    assert seen == {None, np.linalg.LinAlgError, ours.LinAlgWarning}


@each_dtype
@pytest.mark.parametrize("order", [5, 150])
def test_an_inverse_keeps_its_structure(box, dtype, order):
    a = normal((order, order), dtype)
    lower = np.tril(a) / order + np.diag(np.linspace(0.1, 1, order)).astype(dtype)
    lower[-1, 0] = 2  # which would be the pivot
    positive = a @ adjoint(a) + np.eye(order, dtype=dtype)
    positive = positive + adjoint(positive)
    for matrix, keeps in [
        (lower, np.tril),
        (lower.T, np.triu),
        (positive, adjoint),
        (np.stack([lower, a]), lambda x: np.stack([np.tril(x[0]), x[1]])),
    ]:
        x = ours.inv(matrix).get()
        assert np.array_equal(x, keeps(x))
        assert_small_residual(matrix, x)


def assert_small_residual(a, x):
    error, size, inverse = (np.linalg.norm(one, 1, (-2, -1)) for one in (a @ x - np.eye(a.shape[-1]), a, x))
    assert np.all(error < 10 * size * inverse * np.finfo(a.dtype).eps)


def test_the_inverse_of_a_nearly_singular_positive_matrix(box):
    q = np.linalg.qr(normal((140, 140)))[0]
    a = (q * np.logspace(0, -13, 140)) @ q.T
    a = a + a.T
    assert_small_residual(a, ours.inv(a, assume_a="pos").get())


@each_dtype
def test_cut_offs(box, dtype):
    u, v = (np.linalg.qr(normal((rows, 4), dtype))[0] for rows in (7, 4))
    a, b = (u * np.array([100, 10, 0.5, 0], dtype)) @ v, normal((7,), dtype)
    close = {"rtol": 0, "atol": 2000 * np.finfo(dtype).eps}
    for how in [{"rtol": 1e-4}, {"atol": 1, "rtol": 0}, {"atol": 6, "rtol": 0.05}, {"rtol": 2}]:
        for matrix in (a, a.T, a[:, :3]):
            (x, rank), expected = (s.pinv(matrix, return_rank=True, **how) for s in (ours, theirs))
            assert rank.item() == expected[1]
            np.testing.assert_allclose(x, expected[0], **close)
    for cond in (1e-4, 0.02):
        for got, expected in zip(ours.lstsq(a, b, cond), theirs.lstsq(a, b, cond)):
            np.testing.assert_allclose(got, expected, **close)
            assert got.shape == np.shape(expected)
    x, ranks = ours.pinv(np.stack([a, u]), rtol=1e-4, return_rank=True)
    np.testing.assert_allclose(x, [theirs.pinv(a, rtol=1e-4), adjoint(u)], **close)
    assert ranks.tolist() == [3, 4]


@pytest.mark.parametrize("shape", [(50, 40), (40, 50), (2, 40, 40)])
@pytest.mark.parametrize("rank", [0, 20, 40])
def test_lstsq_takes_the_singular_values_from_what_it_has_factored(box, shape, rank):
    a = normal((*shape[:-1], rank)) @ np.random.default_rng(0).standard_normal((rank, shape[-1]))
    _, _, found, values = ours.lstsq(box.put(a), normal(shape[-2:-1]), 1e-10)
    assert np.all(found.get() == rank)
    np.testing.assert_allclose(values.get(), np.linalg.svd(a, compute_uv=False), rtol=0, atol=1e-12)


def test_lstsq_gives_singular_values_without_a_wait_in_a_pipeline_or_a_step(box):
    a, b = normal((50, 20)) @ normal((20, 40)), normal((50,))
    with box.profile(quiet=True) as profile, box.pipelined():
        values = ours.lstsq(box.put(a), b, 1e-10)[3] + 0
    assert profile.downloads == 0
    with box.channel(lambda matrix: ours.lstsq(matrix, b, 1e-10)[3], a) as channel:
        for found in (values.get(), *channel.map([a])):
            np.testing.assert_allclose(found, np.linalg.svd(a, compute_uv=False), rtol=0, atol=1e-12)


def test_what_lstsq_leaves_for_later_is_of_the_arrays_as_they_were(box):
    a, b = normal((6, 2)), normal((6,))
    far = box.put(a), box.put(b)
    x, residues, _, values = ours.lstsq(*far)
    for one in (*far, x):
        one[...] = 0
    np.testing.assert_allclose([residues.item(), *values.get()], np.hstack(theirs.lstsq(a, b)[1::2]))


@pytest.mark.parametrize(
    "expression",
    lines("""
    s.solve(bad, good); s.solve(good, bad); s.solve(0 * good, bad); s.solve(bad, good, assume_a='pos')
    s.solve(bad, good, assume_a='diagonal'); s.solve(bad, good, assume_a='upper triangular'); s.inv(bad)
    s.inv(bad, assume_a='sym'); s.det(bad); s.lstsq(bad, good)[0]; s.lstsq(good, bad)[0]; s.pinv(bad)
    s.norm(bad); s.norm(bad, -1); s.norm(bad, axis=0); s.cholesky(bad); s.lu(bad)[1]
    """),
)
def test_check_finite(box, expression):
    names = {"s": ours, "good": box.eye(2), "bad": box.put([[1, 0], [np.inf, 1]])}
    with pytest.raises(ValueError, match="^array must not contain infs or NaNs$"):
        eval(expression, names)
    with box.pipelined():
        result = eval(expression, names)
    with pytest.raises((linalgd.errors.NotFiniteError, linalgd.errors.SingularError)):
        result.get()


def test_an_array_that_has_changed_is_checked_again(box):
    a, b = box.put(regular((3, 3))), box.ones(3)
    ours.solve_triangular(a, b)
    with pytest.raises(ValueError, match="infs or NaNs"):
        b /= 0
        ours.solve_triangular(a, b)
    a[2, 0], b[...] = np.nan, 1
    ours.solve_triangular(a[:2, :2], b[:2])
    with pytest.raises(ValueError, match="infs or NaNs"):
        ours.solve_triangular(a, b)


def test_long_doubles_are_rounded(box):
    x = ours.solve(np.eye(2, dtype=np.longdouble), np.ones(2, np.clongdouble))
    assert x.dtype == np.complex128 and x.tolist() == [1, 1]


def test_pivots_out_of_range_are_not_unpacked(box):
    assert box.run("lu_unpack", np.ones((3, 1)), [3])[0].tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match=r"lu_unpack: pivots\[0\] = 4 .* from 1 to 3"):
        box.run("lu_unpack", np.ones((3, 1)), [4])


def test_solvers_in_a_channel(box):
    a, b = regular((3, 3)), normal((3,))
    with box.channel(lambda a, b: ours.solve(a, b) + ours.lstsq(a, b)[0], a, b) as channel:
        np.testing.assert_allclose(*channel.map([a], [b]), 2 * theirs.solve(a, b))


@pytest.mark.parametrize("name", ["solve", "cho_solve", "lstsq", "block_diag"])
def test_scipy_names_the_counterpart(box, name):
    a = box.eye(65)
    with pytest.raises(TypeError, match=rf"; linalgd\.scipy\.linalg\.{name} does the same"):
        getattr(theirs, name)((a, True) if name == "cho_solve" else a, a)


def test_scipy_is_not_imported():
    program = "import sys, linalgd.scipy.linalg; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_joins_that_are_written_past_the_cache_are_exact(box):
    a, b = normal((1201, 1003)), normal((1201, 1099), seed=1)
    np.testing.assert_array_equal(
        np.asarray(ours.block_diag(box.put(a), box.put(b))), theirs.block_diag(a, b)
    )
    joined = np.concatenate([box.put(a), box.put(b)[::-1], box.put(a)], axis=1)
    np.testing.assert_array_equal(np.asarray(joined), np.concatenate([a, b[::-1], a], axis=1))
