import numpy as np

DTYPES = ["f4", "f8", "c8", "c16"]


def epsilon(dtype):
    return float(np.finfo(dtype).eps)


def normal(shape, dtype="f8", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def wilkinson(n, dtype, below=-1):
    """Well conditioned, and partial pivoting doubles its last column at each step."""
    a = np.eye(n) + below * np.tri(n, k=-1)
    a[:, -1] = 1
    return (a * (1j if np.dtype(dtype).kind == "c" else 1)).astype(dtype)


def wright(blocks, dtype):
    """Of multiple shooting (Wright, 1993): the growth is exponential with multipliers under 1."""
    a = np.eye(2 * blocks) - np.kron(np.eye(blocks, k=-1), [[0.95, 0.3], [0.3, 0.95]])
    a[:2, -2:] = np.eye(2)
    return a.astype(dtype)


def staircase(n):
    return np.arange(n) % 7 + 1.0


def times(a, x):
    return (a.astype("c16" if a.dtype.kind == "c" else "f8") @ x).astype(a.dtype)


def assert_close(got, right, roundings):
    """Within so many roundings of the largest entry."""
    right = np.asarray(right)
    assert got.shape == right.shape
    np.testing.assert_allclose(got, right, rtol=0, atol=roundings * epsilon(got.dtype) * abs(right).max())
