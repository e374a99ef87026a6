"""The standard's `linalg` extension."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._numpy import linalg, norms, products, shapes
from ._operands import remote, some_remote

__all__ = [
    "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr", "slogdet",
    "solve", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip


def cholesky(x: Any, /, *, upper: bool = False) -> Any:
    return linalg.cholesky(remote(x), upper=upper)


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return products.cross_of_triples(*some_remote(x1, x2), axis=axis)


def det(x: Any, /) -> Any:
    return np.linalg.det(remote(x))


def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return np.diagonal(remote(x), offset, -2, -1)


def eig(x: Any, /) -> Any:
    """Always complex, where NumPy's is real if all eigenvalues are."""
    return linalg.EigResult(*linalg.complex_eig(remote(x), vectors=True))


def eigvals(x: Any, /) -> Any:
    """Always complex."""
    return linalg.complex_eig(remote(x), vectors=False)[0]


def eigh(x: Any, /) -> Any:
    return np.linalg.eigh(remote(x))


def eigvalsh(x: Any, /) -> Any:
    return np.linalg.eigvalsh(remote(x))


def inv(x: Any, /) -> Any:
    return np.linalg.inv(remote(x))


def matmul(x1: Any, x2: Any, /) -> Any:
    return np.matmul(*some_remote(x1, x2))


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norms.matrix_norm(remote(x), keepdims=keepdims, ord=ord)


def matrix_power(x: Any, n: int, /) -> Any:
    return np.linalg.matrix_power(remote(x), n)


def matrix_rank(x: Any, /, *, rtol: Any = None) -> Any:
    return linalg.matrix_rank(remote(x), rtol=rtol)


def matrix_transpose(x: Any, /) -> Any:
    return shapes.matrix_transpose(remote(x))


def outer(x1: Any, x2: Any, /) -> Any:
    return products.outer_of_vectors(*some_remote(x1, x2))


def pinv(x: Any, /, *, rtol: Any = None) -> Any:
    x = remote(x)
    if rtol is None and x.ndim > 1:
        rtol = max(x.shape[-2:]) * float(np.finfo(x.dtype if x.dtype.kind in "fc" else float).eps)
    return linalg.pinv(x, rtol=rtol)


def qr(x: Any, /, *, mode: Any = "reduced") -> Any:
    return np.linalg.qr(remote(x), mode)


def slogdet(x: Any, /) -> Any:
    return np.linalg.slogdet(remote(x))


def solve(x1: Any, x2: Any, /) -> Any:
    return linalg.solve_as_numpy_2(*some_remote(x1, x2))


def svd(x: Any, /, *, full_matrices: bool = True) -> Any:
    return np.linalg.svd(remote(x), full_matrices)


def svdvals(x: Any, /) -> Any:
    return linalg.svdvals(remote(x))


def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    x1, x2 = some_remote(x1, x2)
    return np.tensordot(x1, x2, axes)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return np.trace(remote(x), offset, -2, -1, dtype)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return products.vecdot(*some_remote(x1, x2), axis=axis)


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return norms.vector_norm(remote(x), axis=axis, keepdims=keepdims, ord=ord)
