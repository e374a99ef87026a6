"""cg, eigsh and svds against SciPy. From order 200 the last two iterate."""

import linalgd
import numpy as np
import pytest
from daemons import Daemon
from linalgd.scipy.sparse import linalg as ours

theirs = pytest.importorskip("scipy.sparse.linalg")
dense = pytest.importorskip("scipy.linalg")

N = 208
every_dtype = pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
SPECTRA = {
    "spread": np.linspace(-1, 1.01, N) ** 3 + np.linspace(-1, 1.01, N),
    "decaying": 0.3 ** np.arange(N),
    "repeated": np.r_[[3] * 11, np.linspace(0, 1, N - 11)],
    "rank 3": np.r_[3, 2, 1, np.zeros(N - 3)],
    "hidden": np.r_[-10, np.ones(N - 1)],
    "zero": np.zeros(N),
}


@pytest.fixture(scope="module")
def daemon():
    """Threads that meet thousands of times in a job are slow where other tests share the cores."""
    one = Daemon("[daemon]\ncpu_threads = 1")
    yield one
    one.stop()


def normal(dtype, *shape, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def unitary(dtype, m, n, seed=0):
    return np.linalg.qr(normal(np.promote_types(dtype, "f8"), m, n, seed=seed))[0]


def hermitian(dtype, spectrum, seed=0):
    q = unitary(dtype, len(spectrum), len(spectrum), seed)
    a = q * spectrum @ q.conj().T
    return ((a + a.conj().T) / 2).astype(dtype)


def local(results):
    return [np.asarray(one) for one in results]


def assert_near(got, wanted, scale, roundings=100):
    assert np.abs(np.asarray(got) - wanted).max() <= roundings * np.finfo(got.dtype).eps * float(scale)


def assert_eigenpairs(a, found, wanted):
    (w, v), norm = local(found), np.abs(a).sum(0).max()
    assert (w.dtype, v.dtype) == (a.real.dtype, a.dtype)
    assert_near(w, np.sort(wanted), norm)
    assert_near(a @ v, v * w, norm)
    assert_near(v.conj().T @ v, np.eye(len(w)), 1)


def assert_triplets(a, found, wanted):
    (u, s, vh), norm = local(found), np.linalg.norm(a, 2)
    assert (u.dtype, s.dtype, vh.dtype) == (a.dtype, a.real.dtype, a.dtype)
    assert_near(s, np.sort(wanted), norm)
    assert_near(a @ vh.conj().T, u * s, norm)
    assert_near(u.conj().T @ a, s[:, None] * vh, norm)
    assert_near(u.conj().T @ u, np.eye(len(s)), 1)
    assert_near(vh @ vh.conj().T, np.eye(len(s)), 1)


@every_dtype
def test_cg_takes_scipys_steps(box, dtype):
    a, b, x0 = hermitian(dtype, np.linspace(1, 30, 40)), normal(dtype, 40), normal(dtype, 40, seed=1)
    m = hermitian(dtype, np.linspace(1, 2, 40), seed=2)
    for arguments in (
        {},
        {"maxiter": 3},
        {"x0": x0, "M": m, "maxiter": 4},
        {"x0": "Mb", "M": m, "rtol": 0.1},
        {"M": m, "rtol": 0, "atol": 0.5},
    ):
        (x, info), (wanted, wanted_info) = ours.cg(a, b[:, None], **arguments), theirs.cg(a, b, **arguments)
        assert (x.dtype, x.shape, info) == (wanted.dtype, wanted.shape, wanted_info)
        assert_near(x, wanted, 1, 1000)


def test_each_system_of_a_batch_stops_by_itself(box):
    a = np.stack([np.eye(30), hermitian("f8", np.geomspace(1, 1e4, 30)), np.eye(30), np.zeros((30, 30))])
    a[2, 0, 1] = np.nan
    x, info = ours.cg(a, b := normal("f8", 30), maxiter=5)
    assert info.tolist() == [0, 5, -1, 1]
    assert np.allclose(x[0], b) and np.allclose(x[1], theirs.cg(a[1], b, maxiter=5)[0])
    assert np.isnan(np.asarray(x[2])).all() and not np.asarray(x[3]).any()
    sides = normal("f8", 3, 30) * [[1], [0], [1e200]]
    x, info = ours.cg(a[1], sides, x0=b, rtol=1e-10)
    assert not info.any() and np.allclose(np.asarray(x) @ a[1], sides, rtol=1e-6, atol=0)


def test_cg_solves_singular_and_badly_scaled_systems(box):
    a = hermitian("f8", np.r_[0, 0, 1:19])
    b = a @ normal("f8", 20)
    assert np.allclose(ours.cg(a, b, rtol=1e-10)[0], np.linalg.pinv(a, 1e-10) @ b)
    a = hermitian("f4", np.r_[1:21])
    x, info = ours.cg(a * np.float32(1e-25), b.astype("f4") * np.float32(1e-30))
    assert info == 0 and np.allclose(a @ np.asarray(x) * 1e5, b, atol=1e-2)


def test_in_a_pipeline_not_converging_fails_the_result(box):
    a = box.put(hermitian("f8", np.geomspace(1, 1e4, 30)))
    with box.pipelined():
        x, _ = ours.cg(a, np.ones(30), maxiter=2)
    with pytest.raises(linalgd.Error, match="did not converge"):
        np.asarray(x)


@pytest.mark.parametrize("sigma", [None, 0.3])
@pytest.mark.parametrize("which", ["LM", "SM", "LA", "SA", "BE"])
@pytest.mark.parametrize(("dtype", "n"), [("f8", 20), ("c16", 20), ("f8", N)])
def test_eigsh_chooses_and_orders_as_scipy_does(box, dtype, n, which, sigma):
    a = hermitian(dtype, spectrum := np.linspace(-1, 1.013, n))
    how = {"which": which, "sigma": sigma, "return_eigenvectors": False}
    # ARPACK is quick and sure only on a small matrix, so it gets the values that might be chosen.
    few = spectrum if n == 20 else np.r_[spectrum[:6], spectrum[n // 2 - 5 : n // 2 + 45], spectrum[-6:]]
    wanted = theirs.eigsh(np.diag(few).astype("f8" if which == "BE" else dtype), 5, ncv=len(few), **how)
    assert_near(ours.eigsh(a, 5, **how), wanted, 1, 1000)
    assert_eigenpairs(a, ours.eigsh(a, 5, which=which, sigma=sigma), wanted)


@every_dtype
@pytest.mark.parametrize("name", SPECTRA)
def test_hard_spectra(box, dtype, name):
    """With maxiter, a search that does not converge is not rescued by the whole decomposition."""
    spectrum = SPECTRA[name]
    wanted = spectrum[np.argsort(-abs(spectrum))[:12]]
    a = hermitian(dtype, spectrum)
    assert_eigenpairs(a, ours.eigsh(a, 12, maxiter=12), wanted)
    a = (unitary(dtype, N + 30, N, seed=1) * spectrum @ unitary(dtype, N, N)).astype(dtype)
    a = a.T if len(name) % 2 else a
    assert_triplets(a, ours.svds(a, 12, maxiter=12), abs(wanted))


@pytest.mark.parametrize(
    "a", [np.eye(N), np.ones((N, N)), np.diag(np.arange(N) // 100.0)], ids=["eye", "ones", "steps"]
)
def test_exact_invariant_subspaces(box, a):
    wanted = np.linalg.eigvalsh(a)[-10:]
    assert_eigenpairs(a, ours.eigsh(a, 10, v0=np.ones(N), maxiter=2), wanted)
    assert_triplets(a, ours.svds(a, 10, v0=np.zeros(N), maxiter=2), wanted)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_isolated_value_does_not_hide_a_larger_crowd_at_the_other_end(box, dtype, sign):
    spectrum = sign * np.r_[1, -1.0001 * np.cos(np.linspace(0, 1.5, 255))]
    a = np.diag(spectrum).astype(dtype)
    assert_eigenpairs(a, ours.eigsh(a, 1), spectrum[1:2])


def test_an_unwanted_eigenvector_as_the_start_does_not_end_the_search(box):
    a = np.diag(np.linspace(0, 1, N))
    assert_eigenpairs(a, ours.eigsh(a, 1, v0=np.eye(N)[-2]), [1])


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e-28), ("c8", 1e30), ("f8", 1e-280), ("c16", 1e290)])
def test_badly_scaled_matrices(box, dtype, scale):
    spectrum = scale * 0.8 ** np.arange(N)
    a = hermitian(dtype, spectrum)
    assert_eigenpairs(a, ours.eigsh(a, 3), spectrum[:3])
    assert_near(ours.svds(a, 3, return_singular_vectors=False), spectrum[2::-1], scale)


def test_the_whole_decomposition_rescues_a_search_that_cannot_converge(box):
    spectrum = np.geomspace(1e-9, 1, N)
    a = np.stack([hermitian("f8", spectrum), hermitian("f8", -spectrum)])
    w, v = ours.eigsh(a, 3, which="SA")
    assert_eigenpairs(a[0], (w[0], v[0]), spectrum[:3])
    assert_eigenpairs(a[1], (w[1], v[1]), -spectrum[-3:])
    singular = np.diag(np.arange(N, dtype=float))
    assert_eigenpairs(singular, ours.eigsh(singular, 3, sigma=7), [6, 7, 8])


@every_dtype
@pytest.mark.parametrize(("n", "sigma"), [(12, None), (N, None), (N, 0.1)])
def test_generalized_problems(box, dtype, n, sigma):
    a, m = hermitian(dtype, np.linspace(-1, 2, n)), hermitian(dtype, np.linspace(1, 3, n), seed=1)
    w, v = local(ours.eigsh(a, 4, m, sigma))
    every = dense.eigh(a, m, eigvals_only=True)
    assert_near(w, np.sort(every[np.argsort(-abs(every) if sigma is None else abs(every - sigma))[:4]]), 2)
    assert_near(a @ v, m @ v * w, 2)
    assert_near(v.conj().T @ m @ v, np.eye(4), 1)
    with pytest.raises(np.linalg.LinAlgError, match="M is not positive definite"):
        ours.eigsh(a, 4, a)


def test_what_has_converged_comes_with_the_exception(box):
    a = hermitian("f8", np.r_[100, 50, np.linspace(0, 1, N - 2)])
    for function, wanted in ((ours.eigsh, [50, 100]), (ours.svds, [1e4, 2500])):
        with pytest.raises(theirs.ArpackNoConvergence, match="2/5") as caught:
            function(a, 5, maxiter=1)
        w, v = local([caught.value.eigenvalues, caught.value.eigenvectors])
        assert np.allclose(w, wanted) and np.allclose((a if function is ours.eigsh else a @ a) @ v, v * w)
    assert ours.ArpackNoConvergence is theirs.ArpackNoConvergence
    assert np.allclose(ours.eigsh(a, 5, maxiter=1, tol=0.1)[0], [1, 1, 1, 50, 100], rtol=0.1)


def test_a_larger_basis_needs_fewer_restarts(box):
    a = np.diag(np.linspace(0, 1, 700) ** 8)
    with pytest.raises(theirs.ArpackNoConvergence):
        ours.eigsh(a, 2, maxiter=1)
    assert_eigenpairs(a, ours.eigsh(a, 2, maxiter=1, ncv=344), np.diag(a)[-2:])


def test_results_repeat_unless_the_seed_changes(box):
    a = box.put(hermitian("f8", SPECTRA["repeated"]))
    first, again, other = (np.asarray(ours.eigsh(a, 2, rng=rng)[1]) for rng in (None, None, 1))
    assert np.array_equal(first, again) and not np.allclose(abs(first), abs(other))


@every_dtype
@pytest.mark.parametrize("which", ["LM", "SM"])
@pytest.mark.parametrize("shape", [(9, 14), (14, 9)])
def test_svds_gives_what_scipy_does(box, dtype, which, shape):
    a = normal(dtype, *shape)
    wanted = np.sort(theirs.svds(a.astype("c16"), 3, which=which, return_singular_vectors=False))
    assert_triplets(a, ours.svds(a, 3, which=which), wanted)
    assert ours.svds(a, 3, return_singular_vectors="u")[2] is None
    assert ours.svds(a, 3, return_singular_vectors="vh")[0] is None


def test_too_large_a_k_gives_all_eigenvalues(box):
    with pytest.warns(RuntimeWarning, match="k >= N"):
        assert np.asarray(ours.eigsh(np.diag([1, -3]), 5, return_eigenvectors=False)).tolist() == [-3, 1]


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (NotImplementedError, "callback", lambda a: ours.cg(a, a[0], callback=print)),
        (NotImplementedError, "OPinv", lambda a: ours.eigsh(a, sigma=1, OPinv=a)),
        (NotImplementedError, "mode", lambda a: ours.eigsh(a, sigma=1, mode="cayley")),
        (NotImplementedError, "solver", lambda a: ours.svds(a, solver="propack")),
        (TypeError, "dense", lambda a: ours.eigsh(theirs.aslinearoperator(a))),
        (ValueError, "incompatible", lambda a: ours.cg(a, a[0, 1:])),
        (ValueError, "atol", lambda a: ours.cg(a, a[0], atol=-1)),
        (ValueError, "square", lambda a: ours.eigsh(a[1:])),
        (ValueError, "which", lambda a: ours.eigsh(a, which="LR")),
        (ValueError, "`k`", lambda a: ours.svds(a, N)),
        (ValueError, "NaN", lambda a: ours.eigsh(a * np.nan)),
        (ValueError, "NaN", lambda a: ours.svds(a, v0=a[0] + np.inf)),
    ],
)
def test_refusals(box, error, words, call):
    with pytest.raises(error, match=words):
        call(np.eye(N))
