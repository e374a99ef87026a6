"""The matrix exponential."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._tensors import F64
from .._common import arrays, info_of, lapack_type, run, warn

__all__ = ["expm"]


def expm(A: ArrayLike) -> Any:
    """The exponential of each matrix. One that is not finite gives NaN, and so does one that overflows."""
    (a,) = arrays(A)
    if a.ndim < 2 and a.size == 1:
        a = a.reshape(1, 1)
    if a.ndim < 2:
        raise np.linalg.LinAlgError("The input array must be at least two-dimensional")
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if a.shape[-1] == 1 and a.size:
        return np.exp(a)
    dtype = lapack_type(a) if a.dtype.kind in "fc" else F64
    (result,) = run("expm", a, check_finite=False, check=False, dtype=dtype)
    if (info := info_of(result)) is not None:
        was_finite = np.asarray(np.isfinite(a).all(axis=(-2, -1)))
        if info.reshape(was_finite.shape)[was_finite].any():
            warn("overflow encountered in expm", RuntimeWarning)
    return result
