"""Eigenvalues, singular values, QR and changes to a Cholesky factor, against SciPy."""

import linalgd.scipy.linalg as ours
import numpy as np
import pytest

theirs = pytest.importorskip("scipy.linalg")

each_dtype = pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])


@pytest.fixture
def draw(box):
    rng = np.random.default_rng(17)

    def draw(dtype, *shape):
        real, imaginary = rng.standard_normal((2, *shape))
        return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)

    return draw


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def positive(g):
    return g @ adjoint(g) / g.shape[-1] + np.eye(g.shape[-2], dtype=g.dtype)


def local(results):
    return [local(one) for one in results] if isinstance(results, tuple) else np.asarray(results)


def assert_near(got, wanted, scale=None):
    got = np.asarray(got)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    scale = np.abs(wanted).max(initial=0) if scale is None else scale
    assert np.abs(got - wanted).max(initial=0) <= 1000 * np.finfo(got.dtype).eps * scale


def assert_pairs(a, b, kind, w, v):
    left, right = [(a @ v, b @ v), (a @ (b @ v), v), (b @ (a @ v), v)][kind - 1]
    assert_near(left, right * w, np.abs(a).max() * len(a))
    metric = np.linalg.inv(b) if kind == 3 else b
    assert_near(adjoint(v) @ metric @ v, np.eye(len(w), dtype=v.dtype))


@each_dtype
@pytest.mark.parametrize("kind", [None, 1, 2, 3])
def test_eigh_with_b_and_subsets(draw, dtype, kind):
    for n, lower in (7, False), (40, True):
        g = draw(dtype, n, n)
        a, b = g + adjoint(g), positive(draw(dtype, n, n)) if kind else np.eye(n, dtype=dtype)
        triangle = np.tril if lower else np.triu
        given = [triangle(a), triangle(b) if kind else None]
        every = theirs.eigvalsh(*given, lower=lower, type=kind or 1)
        middle = (every[1:] + every[:-1]) / 2
        for subset, part in [
            ({}, slice(None)),
            ({"subset_by_index": [2, 4]}, slice(2, 5)),
            ({"subset_by_index": [1, n - 1]}, slice(1, None)),
            ({"subset_by_value": [middle[0], middle[2]]}, slice(1, 3)),
            ({"subset_by_value": [middle[1], np.inf]}, slice(2, None)),
            ({"subset_by_value": [-np.inf, every[0] - 1]}, slice(0)),
        ]:
            w, v = local(ours.eigh(*given, lower=lower, type=kind or 1, **subset))
            assert_near(w, every[part], np.abs(every).max())
            assert_near(ours.eigvalsh(*given, lower=lower, type=kind or 1, **subset), w, np.abs(every).max())
            assert_pairs(a, b, kind or 1, w, v)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_large_pair_is_reduced_in_strips(draw, kind):
    g = draw("c16", 515, 515)
    a, b = g + adjoint(g), positive(draw("c16", 515, 3))
    assert_pairs(a, b, kind, *local(ours.eigh(a, b, type=kind, subset_by_index=[0, 2])))


@each_dtype
def test_subsets_of_split_repeated_and_badly_scaled_spectra(draw, dtype):
    values = np.repeat([3.0, 1, 0, 2, 1], 8)
    assert ours.eigvalsh(np.diag(values).astype(dtype), subset_by_value=[1, 2]).tolist() == [2] * 8
    q = np.linalg.qr(draw(dtype, 40, 40))[0]
    huge = float(np.finfo(dtype).max) ** 0.8
    for a in np.diag(values), q * values @ adjoint(q), np.diag(-np.arange(40.0)):
        for scale in 1, huge, 1 / huge:
            w, v = local(ours.eigh((a * scale).astype(dtype), subset_by_index=[5, 9]))
            w = (w / scale).astype(w.dtype)
            assert_near(w, theirs.eigvalsh(a.astype(dtype))[5:10], 40)
            assert_pairs(a.astype(dtype), np.eye(40, dtype=dtype), 1, w, v)


@each_dtype
def test_eig_on_both_sides_and_with_b(draw, dtype):
    jordan = (np.eye(6, k=1) + np.eye(6)).astype(dtype)
    graded = draw(dtype, 6, 6) * (10.0 ** np.arange(6)).astype(dtype)
    for a in draw(dtype, 6, 6), positive(draw(dtype, 6, 6)), jordan, graded:
        for b in None, positive(draw(dtype, 6, 6)):
            metric = np.eye(6, dtype=dtype) if b is None else b
            wanted = theirs.eig(a, b, left=True)
            w, left, right = got = local(ours.eig(a, b, left=True))
            assert [one.dtype for one in got] == [one.dtype for one in wanted]
            size = np.abs(a).max()
            assert_near(np.abs(w[:, None] - wanted[0]).min(axis=0), 0 * w.real, size)
            assert_near(metric @ right * w, (a @ right).astype(w.dtype), size)
            assert_near(adjoint(metric) @ left * w.conj(), (adjoint(a) @ left).astype(w.dtype), size)
            assert_near(np.linalg.norm([left, right], axis=1), np.ones((2, 6), w.real.dtype))
            (numerators, denominators), right = local(ours.eig(a, b, homogeneous_eigvals=True))
            assert_near(metric @ right * numerators, a @ right * denominators, size)
            assert_near(ours.eig(a, b, left=True, right=False)[1], left)


def test_eigenvalues_of_singular_pairs(box):
    a, b = np.diag([2.0, 1, 0]), np.diag([4.0, 0, 0])
    np.testing.assert_array_equal(local(ours.eigvals(a, b)), theirs.eigvals(a, b))


@each_dtype
@pytest.mark.parametrize("shape", [(7, 4), (4, 7), (5, 5), (0, 3), (3, 0)])
def test_qr_and_svd(draw, dtype, shape):
    a = draw(dtype, *shape)
    if not a.size:
        q, r, order = local(ours.qr(a, pivoting=True))
        assert (q.tolist(), r.shape, order.tolist()) == (np.eye(len(a)).tolist(), shape, [*range(shape[1])])
        return
    for mode in "full", "economic", "r", "raw":
        for pivoting in False, True:
            got, wanted = (
                list(ours.qr(a, mode=mode, pivoting=pivoting)),
                list(theirs.qr(a, mode=mode, pivoting=pivoting)),
            )
            if pivoting:
                assert got.pop().tolist() == wanted.pop().tolist()
            if mode == "raw":
                got, wanted = [*got[0], got[1]], [*wanted[0], wanted[1]]
            assert len(got) == len(wanted)
            for one, other in zip(got, wanted):
                assert_near(one, other)
    for full in False, True:
        u, s, vh = got = local(ours.svd(a, full))
        assert [one.shape for one in got] == [one.shape for one in theirs.svd(a, full)]
        assert_near(u[:, : len(s)] * s @ vh[: len(s)], a)
    assert_near(ours.svdvals(a), theirs.svdvals(a))


@each_dtype
@pytest.mark.parametrize("scale", [1, 1e-15, 1e15, 0])
def test_bases_and_pinvh_find_the_rank(draw, dtype, scale):
    for m, n in (9, 5), (5, 9), (6, 6):
        a = draw(dtype, m, 3) @ draw(dtype, 3, n) * scale
        for name in "orth", "null_space":
            for rcond in None, 0.9:
                got, wanted = local(getattr(ours, name)(a, rcond)), getattr(theirs, name)(a, rcond)
                assert got.shape == wanted.shape
                assert_near(got @ adjoint(got), wanted @ adjoint(wanted), 1)
    q = np.linalg.qr(draw(dtype, 9, 3))[0]
    a = np.triu(q * np.array([3, -2, 1], dtype) @ adjoint(q) * scale)
    for bounds, rank in ({}, 3), ({"rtol": 0.5}, 2), ({"atol": 1.5 * scale, "rtol": 0.3}, 1):
        inverse, found = ours.pinvh(a, lower=False, return_rank=True, **bounds)
        assert int(found) == (rank if scale else 0)
        assert_near(inverse, theirs.pinvh(a, lower=False, **bounds))


def test_a_batch_needs_one_rank(draw):
    a = draw("f8", 2, 4, 4)
    a[0, 0] = 0
    with pytest.raises(ValueError, match="one shape"):
        local(ours.null_space(a))
    a[1, 2] = 0
    assert_near(a @ local(ours.null_space(a)), np.zeros((2, 4, 1)), 1)


@each_dtype
@pytest.mark.parametrize("lower", [False, True])
def test_changes_to_a_factor(box, draw, dtype, lower):
    def factor(a):
        return np.linalg.cholesky(a) if lower else adjoint(np.linalg.cholesky(a))

    for batch, k in ((), None), ((), 3), ((2,), 2):
        a = positive(draw(dtype, *batch, 37, 37))
        v = draw(dtype, *batch, 37, k or 1)
        more, given = a + v @ adjoint(v), v if k else v[:, 0]
        assert_near(ours.cholesky_update(factor(a), given, lower), factor(more))
        assert_near(ours.cholesky_downdate(factor(more), given, lower), factor(a))
        n = 37 - (k or 1)
        assert_near(
            ours.cholesky_append(factor(a[..., :n, :n]), a[..., n:] if k else a[:, n], lower), factor(a)
        )

        kept = box.put(factor(a))
        before = kept.copy()
        assert ours.cholesky_update(kept, given, lower, overwrite_c=True) is kept
        assert ours.cholesky_update(kept, 0 * given, lower, overwrite_c=True) is kept
        assert_near(kept, factor(more))
        assert_near(before, factor(a))


@each_dtype
def test_an_update_takes_any_triangle_and_scale(draw, dtype):
    g = draw(dtype, 9, 5)
    wanted = adjoint(np.linalg.cholesky(adjoint(g) @ g))
    assert_near(ours.cholesky_update(np.zeros((5, 5), dtype), adjoint(g)), wanted)
    huge = float(np.finfo(dtype).max) ** 0.8
    for scale in 1, huge, 1 / huge:
        r = np.linalg.qr(g[1:], mode="r") * scale + np.tril(np.full((5, 5), np.nan, dtype), -1)
        assert_near(ours.cholesky_update(r, g[0].conj() * scale), wanted * scale)


def test_a_failed_change_leaves_the_factor(box):
    kept = box.put(np.eye(3))
    with pytest.raises(np.linalg.LinAlgError, match="not be positive definite.*order 2"):
        ours.cholesky_downdate(kept, [0.6, 0.9, 0])
    with pytest.raises(np.linalg.LinAlgError, match="not be positive definite.*order 4"):
        ours.cholesky_append(kept, [1, 1, 1, 2])
    with pytest.raises(ValueError, match="NaN"):
        ours.cholesky_update(kept, [0, np.nan, 0], overwrite_c=True)
    assert kept.tolist() == np.eye(3).tolist()


@pytest.mark.parametrize(
    "error, words, call",
    [
        (
            np.linalg.LinAlgError,
            "b that is not positive definite.*order 2",
            lambda a: ours.eigh(a, np.diag([1, -1, 1])),
        ),
        (ValueError, "NaN", lambda a: ours.eigh(a, a * np.nan)),
        (ValueError, "NaN", lambda a: ours.eig(a, a * np.nan)),
        (ValueError, "NaN", lambda a: ours.qr(a * np.nan, pivoting=True)),
        (ValueError, "same order", lambda a: ours.eig(a, a[1:, 1:])),
        (ValueError, "square", lambda a: ours.pinvh(a[1:])),
        (ValueError, "type", lambda a: ours.eigh(a, a, type=4)),
        (ValueError, "unknown", lambda a: ours.eigh(a, driver="best")),
        (ValueError, "needs b", lambda a: ours.eigh(a, driver="gv")),
        (ValueError, "no subset", lambda a: ours.eigh(a, driver="evd", subset_by_index=[0, 1])),
        (ValueError, "ascend", lambda a: ours.eigh(a, subset_by_index=[0, 3])),
        (ValueError, "ascend", lambda a: ours.eigh(a, subset_by_value=[1, 1])),
        (ValueError, "negative", lambda a: ours.pinvh(a, atol=-1)),
        (ValueError, "lapack_driver", lambda a: ours.svd(a, lapack_driver="best")),
        (ValueError, "a row for each", lambda a: ours.cholesky_append(a, a)),
        (NotImplementedError, "lwork", lambda a: ours.qr(a, lwork=9)),
    ],
)
def test_refusals(box, error, words, call):
    with pytest.raises(error, match=words):
        call(np.eye(3))
