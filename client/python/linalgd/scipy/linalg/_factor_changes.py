"""Beyond SciPy: changing a Cholesky factor in O(n^2) for each vector.

`c` is a factor from `cholesky` or `cho_factor`, upper unless `lower`, or a batch of them. Only that triangle
is used. A vector has one dimension, and several are the columns of a matrix.
"""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from ... import _ops
from .._common import arrays, lapack_type, require_finite, run

__all__ = ["cholesky_append", "cholesky_downdate", "cholesky_update"]


def cholesky_update(
    c: ArrayLike, v: ArrayLike, lower: bool = False, overwrite_c: bool = False, check_finite: bool = True
) -> Any:
    """From the factor of a, that of a + v v^H. With `overwrite_c` it may be made in c's memory."""
    factor, vectors = arrays(c, v)
    if overwrite_c and _ops.can_overwrite(
        factor, "cholesky_update", vectors, dtype=lapack_type(factor, vectors)
    ):
        if check_finite:  # first, so that a bad vector does not cost the factor
            vectors = require_finite(vectors)
        return _ops.overwrite(factor, "cholesky_update", vectors, upper=not lower)
    return run("cholesky_update", factor, vectors, check_finite=check_finite, screened=2, upper=not lower)[0]


def cholesky_downdate(c: ArrayLike, v: ArrayLike, lower: bool = False, check_finite: bool = True) -> Any:
    """From the factor of a, that of a - v v^H. Unless that is positive definite it raises, leaving c."""
    return run("cholesky_downdate", *arrays(c, v), check_finite=check_finite, screened=2, upper=not lower)[0]


def cholesky_append(c: ArrayLike, columns: ArrayLike, lower: bool = False, check_finite: bool = True) -> Any:
    """From the factor of a, of order n, that of the matrix of order n + k whose last k columns are given.

    If that is not positive definite it raises, and c is intact.
    """
    return run(
        "cholesky_append", *arrays(c, columns), check_finite=check_finite, screened=2, upper=not lower
    )[0]
