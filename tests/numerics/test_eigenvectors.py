import numpy as np
import pytest
from hard_matrices import DTYPES, assert_close, epsilon, normal
from wire import decode

every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def residuals(a, w, v):
    """As `verify` has them, for each matrix."""
    norm = lambda m: abs(m).sum(-2).max(-1)  # noqa: E731
    error = a.astype("c16") @ v - v.astype("c16") * w[..., None, :]
    return norm(error) / (a.shape[-1] * norm(a) * norm(v) * epsilon(a.dtype))


@every_dtype
def test_balancing_spoils_no_vector(run, dtype):
    w, v = run("eig", np.array([[0, 1, 1e-20], [1e-20, 2, 0], [1, 2, 0]], dtype))
    at = abs(w - 2).argmin()
    assert_close(w[at], 2, 4)
    assert_close(abs(v[:, at]), np.array([2, 4, 5]) / np.sqrt(45), 30)


@every_dtype
@pytest.mark.parametrize("n, count", [(4, 20), (7, 10), (20, 2)])
def test_matrices_with_tiny_entries_have_small_residuals(client, dtype, n, count):
    dice = np.random.default_rng(n).random((count, n, n))
    a = (normal((count, n, n), dtype) * np.where(dice < 1.5 / n, 1, 1e-20)).astype(dtype)
    reply = client.run("eig", a, options={"verify": True})
    w, v = map(decode, reply["outputs"])
    assert residuals(a, w, v).max() < 30 and decode(reply["residual"]).max() < 30
    np.testing.assert_allclose(np.linalg.norm(v, axis=-2), 1, rtol=20 * epsilon(dtype))
    if a.dtype.kind == "f":
        columns = v.swapaxes(-1, -2)
        assert (columns[w.imag == 0].imag == 0).all()
        assert_close(columns[w.imag > 0], columns[w.imag < 0].conj(), 10)


@every_dtype
@pytest.mark.parametrize("n, count", [(3, 600), (4, 300), (7, 400)])
def test_graded_matrices_have_small_residuals(run, dtype, n, count):
    """Some need new vectors, and a few have eigenvalues that balancing has spoilt."""
    dice = np.random.default_rng(n).random((count, n, n))
    a = (normal((count, n, n), dtype) * np.where(dice < 1.5 / n, 1, 1e-8)).astype(dtype)
    assert residuals(a, *run("eig", a)).max() < 30


@pytest.mark.parametrize("phase", [1, -1, 1j, -1j])
def test_a_vector_is_mended_whatever_the_phase_of_the_last_pivot(run, phase):
    """Without balancing, the least eigenvalue would have only eight digits."""
    a = np.array([[-0.67, -0.25, 0.59], [5.5e-9, 1.4e-8, 1.2e-8], [0.71, -1.1e-8, 0.65]])
    a = phase * a * (1 + 0.1 * normal((60, 3, 3)))
    w, v = run("eig", a)
    assert residuals(a, w, v).max() < 30
    np.testing.assert_allclose(w.prod(-1), np.linalg.det(a), rtol=1e-10)


def test_mending_the_vectors_keeps_the_small_eigenvalues(run):
    roots = np.array([-1, -0.1, 1e-6, 1e-5, 1e-4])
    a = np.eye(5, k=-1)
    a[0] = -np.poly(roots)[1:]
    assert residuals(a, *np.linalg.eig(a)) > 30
    w, v = run("eig", a)
    assert residuals(a, w, v) < 30
    np.testing.assert_allclose(np.sort(w.real), roots, rtol=1e-12)


def test_a_repeated_eigenvalue_keeps_independent_vectors(run):
    w, v = run("eig", np.kron(np.eye(2), [[0, 1, 1e-20], [1e-20, 2, 0], [1, 2, 0]]))
    assert np.linalg.svd(v[:, abs(w - 2) < 1e-9], compute_uv=False)[1] > 0.05


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_eigenvalues_near_the_largest_number(run, dtype):
    values = np.array([0.3, 0.6]) * float(np.finfo(dtype).max)
    w, v = run("eig", np.diag(values).astype(dtype))
    assert_close(w / np.array(values[0], dtype), [1, 2], 4)
    assert_close(abs(v), np.eye(2), 4)
