"""Reductions and scans."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._numpy import scans
from ._operands import remote

# The standard lacks bincount and median. scikit-learn looks for them, and downloads the array otherwise.
__all__ = [
    "all", "any", "bincount", "cumulative_prod", "cumulative_sum", "diff", "max", "mean", "median", "min",
    "prod", "std", "sum", "var",
]  # fmt: skip


def all(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.all(remote(x), axis, keepdims=keepdims)


def any(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.any(remote(x), axis, keepdims=keepdims)


def max(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.max(remote(x), axis, keepdims=keepdims)


def mean(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.mean(remote(x), axis, keepdims=keepdims)


def median(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.median(remote(x), axis, keepdims=keepdims)


def min(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.min(remote(x), axis, keepdims=keepdims)


def prod(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    return np.prod(remote(x), axis, dtype, keepdims=keepdims)


def sum(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    return np.sum(remote(x), axis, dtype, keepdims=keepdims)


def std(x: Any, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False) -> Any:
    return np.std(remote(x), axis, ddof=correction, keepdims=keepdims)


def var(x: Any, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False) -> Any:
    return np.var(remote(x), axis, ddof=correction, keepdims=keepdims)


def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    return scans.cumulative_prod(remote(x), axis=axis, dtype=dtype, include_initial=include_initial)


def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    return scans.cumulative_sum(remote(x), axis=axis, dtype=dtype, include_initial=include_initial)


def diff(x: Any, /, n: int = 1, *, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    """scikit-learn passes `n` by position, which the standard does not promise."""
    ends = {key: end for key, end in (("prepend", prepend), ("append", append)) if end is not None}
    return np.diff(remote(x), n, axis, **ends)


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    return np.bincount(remote(x), weights, minlength)
