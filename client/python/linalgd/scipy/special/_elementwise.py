"""Special functions of real elements. They become a part of pending expressions, as ufuncs do."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops, _ufuncs
from ..._tensors import F32, F64
from .._common import arrays

__all__ = ["erf", "erfc", "expit", "gammaln", "logit"]


def _apply(op: str, x: ArrayLike, out: Any) -> Any:
    (a,) = arrays(x)
    if a.dtype.kind == "c":
        raise TypeError(f"linalgd does not support {op} of {a.dtype}")
    result = _ops.apply(op, a.astype(F32 if a.dtype == F32 else F64, copy=False))
    if out is None:
        return result
    _ufuncs.store(np.positive, result, out)
    return out


def expit(x: ArrayLike, /, out: Any = None) -> Any:
    """The logistic function, 1 / (1 + exp(-x))."""
    return _apply("expit", x, out)


def logit(x: ArrayLike, /, out: Any = None) -> Any:
    """The inverse of `expit`, log(x / (1 - x))."""
    return _apply("logit", x, out)


def erf(z: ArrayLike, /, out: Any = None) -> Any:
    """The error function."""
    return _apply("erf", z, out)


def erfc(x: ArrayLike, /, out: Any = None) -> Any:
    """1 - erf(x), accurate where that is small."""
    return _apply("erfc", x, out)


def gammaln(x: ArrayLike, /, out: Any = None) -> Any:
    """The logarithm of the modulus of the gamma function."""
    return _apply("gammaln", x, out)
