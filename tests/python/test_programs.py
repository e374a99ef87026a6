"""Programs written for NumPy run unchanged on remote arrays, and download only what they ask for."""

import numpy as np
import pytest


def k_means(X, k, iterations=50):
    rng = np.random.default_rng(0)
    centers = X[rng.choice(len(X), k, replace=False)]
    for _ in range(iterations):
        distances = np.sqrt(((X[:, np.newaxis, :] - centers[np.newaxis, :, :]) ** 2).sum(axis=2))
        labels = np.argmin(distances, axis=1)
        previous = centers.copy()
        for j in range(k):
            members = X[labels == j]
            if len(members) > 0:
                centers[j] = members.mean(axis=0)
        if np.allclose(centers, previous):
            break
    inertia = sum(np.sum((X[labels == j] - centers[j]) ** 2) for j in range(k))
    return centers, labels, np.bincount(labels, minlength=k), inertia


def logistic_regression(X, y, penalty=1e-2):
    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    X = (X - X.mean(axis=0)) / X.std(axis=0)
    X = np.hstack([np.ones((X.shape[0], 1)), X])
    n, d = X.shape
    w = np.zeros_like(X[0])
    for _ in range(20):
        p = np.clip(sigmoid(X.dot(w)), 1e-12, 1 - 1e-12)
        gradient = X.T @ (p - y) / n
        gradient[1:] += penalty * w[1:]
        hessian = (X.T * (p * (1 - p))) @ X / n
        hessian[np.diag_indices(d)] += penalty
        w -= np.linalg.solve(hessian, gradient)
        if np.linalg.norm(gradient) < 1e-6:
            break
    loss = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    return w, loss, np.mean((p > 0.5).astype(int) == y)


def fast_ica(X, tolerance=1e-8):
    def decorrelate(W):
        s, u = np.linalg.eigh(np.dot(W, W.T))
        return np.linalg.multi_dot([u, np.diag(1.0 / np.sqrt(s)), u.T, W])

    X = X.copy()
    X -= X.mean(axis=1, keepdims=True)
    d, E = np.linalg.eigh(np.cov(X))
    X = E @ np.diag(d**-0.5) @ E.T @ X
    W = decorrelate(np.random.default_rng(0).standard_normal((len(X), len(X))))
    for _ in range(100):
        g = np.tanh(W @ X)
        W_new = decorrelate(g @ X.T / X.shape[1] - (1 - g**2).mean(axis=1)[:, None] * W)
        change = np.max(np.abs(np.abs(np.einsum("ij,ij->i", W_new, W)) - 1))
        W = W_new
        if change < tolerance:
            break
    S = W @ X
    kurtosis = np.mean(S**4, axis=1) - 3
    return (S[np.argsort(kurtosis)[::-1]],)


def lanczos(A, m):
    n = A.shape[0]
    Q = np.zeros((n, m + 1), like=A)
    alpha, beta = np.zeros(m, like=A), np.zeros(m, like=A)
    q = np.random.default_rng(0).standard_normal(n)
    Q[:, 0] = q / np.linalg.norm(q)
    for j in range(m):
        v = A @ Q[:, j]
        alpha[j] = np.dot(Q[:, j], v)
        v -= alpha[j] * Q[:, j]
        if j > 0:
            v -= beta[j - 1] * Q[:, j - 1]
        v -= Q[:, : j + 1] @ (Q[:, : j + 1].T @ v)
        beta[j] = np.linalg.norm(v)
        if beta[j] < 1e-12:
            break
        Q[:, j + 1] = v / beta[j]
    T = np.diag(alpha) + np.diag(beta[:-1], 1) + np.diag(beta[:-1], -1)
    theta, s = np.linalg.eigh(T)
    ritz = Q[:, :m] @ s[:, -1]
    return theta, ritz * np.sign(ritz[np.argmax(np.abs(ritz))])


def ensemble_kalman_filter(ensemble, observations, observed, noise=0.5, dt=0.02):
    def lorenz96(x):
        return (np.roll(x, -1, axis=0) - np.roll(x, 2, axis=0)) * np.roll(x, 1, axis=0) - x + 8

    rng = np.random.default_rng(0)
    n, members = ensemble.shape
    apart = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    taper = np.exp(-((np.minimum(apart, n - apart) / 4) ** 2))
    R = noise**2 * np.eye(len(observed))
    means, spreads = [], []
    for y in observations:
        ensemble = ensemble + dt * lorenz96(ensemble + dt / 2 * lorenz96(ensemble))
        mean = np.mean(ensemble, axis=1)
        ensemble = mean[:, None] + 1.05 * (ensemble - mean[:, None])
        P = taper * np.cov(ensemble)
        K = P[:, observed] @ np.linalg.inv(P[np.ix_(observed, observed)] + R)
        perturbed = np.tile(y.reshape(-1, 1), (1, members)) + rng.normal(0, noise, (len(y), members))
        innovation = perturbed - ensemble[observed, :]
        innovation[np.isnan(innovation)] = 0
        ensemble += K @ innovation
        means.append(ensemble.mean(axis=1))
        spreads.append(np.sqrt(np.trace(P) / n))
    return np.vstack(means), np.stack(spreads), np.percentile(ensemble, [5, 95], axis=1)


def normals(points, k):
    squared = np.sum(points**2, axis=1)
    distances = squared[:, None] + squared[None, :] - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    neighbours = points[np.argpartition(distances, k, axis=1)[:, :k]]
    centred = neighbours - neighbours.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(np.einsum("nki,nkj->nij", centred, centred) / k)
    result = vectors[:, :, 0]
    inward = np.sum(result * (points - points.mean(0)), axis=1) < 0
    result[inward] *= -1
    curvature = values[:, 0] / values.sum(axis=1)
    return result, curvature[curvature > np.median(curvature)].mean()


def inputs_of(program):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((300, 3))
    observations = rng.normal(2, 1, (8, 12))
    observations[rng.random(observations.shape) < 0.1] = np.nan
    square = rng.standard_normal((60, 60))
    return {
        k_means: (x + 4 * rng.integers(0, 2, (300, 3)), 4),
        logistic_regression: (3 * x + 1, (x @ [1, -2, 0.5] + rng.logistic(size=300) > 0).astype(int)),
        fast_ica: (x[:3] @ rng.laplace(size=(3, 500)),),
        lanczos: (square + square.T, 12),
        ensemble_kalman_filter: (rng.normal(2, 1, (24, 10)), observations, list(range(0, 24, 2))),
        normals: (x / np.linalg.norm(x, axis=1, keepdims=True) * [1, 2, 1.5], 8),
    }[program]


# With the most `if`s on a remote value that each may run. One of those downloads a byte.
@pytest.mark.parametrize(
    "program, decisions",
    [
        (k_means, 50),
        (logistic_regression, 20),
        (fast_ica, 100),
        (lanczos, 12),
        (ensemble_kalman_filter, 0),
        (normals, 0),
    ],
)
def test_a_program(box, program, decisions):
    inputs = inputs_of(program)
    far = [box.put(one) if isinstance(one, np.ndarray) else one for one in inputs]
    with box.profile(quiet=True) as computing:
        results = program(*far)
    assert computing.bytes_down == computing.downloads <= decisions, computing
    with box.profile(quiet=True) as fetching:
        fetched = [one.get() for one in results]
    assert fetching.bytes_down == sum(one.nbytes for one in fetched)
    for got, expected in zip(fetched, program(*inputs)):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-9)
