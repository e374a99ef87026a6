"""Weighted means, covariances and correlations."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _ops, _tensors
from .._dispatch import implements
from .._rules import axis_indices
from .._tensors import F64, DType
from . import creation
from .arguments import array_of, converted, count_along, guarded, of_array, remote, widened
from .elementwise import by_parts


@of_array("average")
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    if weights is None:
        means = np.mean(a, axis, keepdims=keepdims)
        return (means, np.full_like(means, count_along(a, axis))) if returned else means
    weights = array_of(weights)
    if weights.shape != a.shape:
        if axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        axes = axis_indices(axis, a.ndim)
        if weights.shape != tuple(a.shape[one] for one in axes):
            raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
        weights = weights.transpose(np.argsort(axes)).reshape(
            [n if at in axes else 1 for at, n in enumerate(a.shape)]
        )
    dtype = np.result_type(a.dtype, weights.dtype, *([F64] if a.dtype.kind in "biu" else []))
    scale = np.sum(weights, axis, dtype, keepdims=keepdims)
    means = np.sum(converted(a, dtype) * converted(weights, dtype), axis, keepdims=keepdims) / scale
    means = guarded(means, np.all(scale != 0), "Weights sum to zero, can't be normalized", ZeroDivisionError)
    return (means, creation.full(a, means.shape, scale)) if returned else means


def _variables(m: Any, y: Any, rowvar: bool, dtype: Any) -> tuple[Any, DType]:
    """One in each row, and the dtype of their covariance."""
    parts = remote(m) if y is None else remote(m, y)
    if any(one.ndim > 2 for one in parts):
        raise ValueError("cov takes at most 2 dimensions")
    if not rowvar and any(one.ndim == 2 and one.shape[0] == 1 for one in parts):  # NumPy's versions disagree
        raise NotImplementedError("linalgd does not support cov of one row with rowvar=False")
    kind = _tensors.wire_dtype(np.result_type(F64, *(one.dtype for one in parts)) if dtype is None else dtype)
    rows = [
        converted(one.reshape(1, -1) if one.ndim < 2 else one if rowvar else one.T, kind) for one in parts
    ]
    return widened(rows[0] if y is None else np.concatenate(rows)), kind


def _scatter_matrix(x: Any, weights: Any = None) -> tuple[Any, Any]:
    """That of the rows over powers of two, which keep the squares in range, and the column of exponents."""
    bound = -np.finfo(x.dtype).minexp
    exponents = np.clip(np.floor(np.log2(np.max(abs(x), 1, keepdims=True, initial=0))), -bound, bound)
    x = x * np.exp2(-exponents)
    x = x - average(x, 1, weights, keepdims=True)
    return (x if weights is None else x * weights) @ x.conj().T, exponents


def _weights(name: str, values: Any, count: int) -> Any:
    if (weights := converted(array_of(values), F64)).shape != (count,):
        raise RuntimeError(f"{name} must be a vector with a weight for each of the {count} samples")
    if name == "fweights":
        weights = guarded(weights, np.all(weights == np.rint(weights)), "fweights must be integer", TypeError)
    return guarded(weights, ~np.any(weights < 0), f"{name} cannot be negative")


@of_array("cov")
def covariance(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if (ddof := int(not bias) if ddof is None else _ops.local_number(ddof)) != int(ddof):
        raise ValueError("ddof must be integer")
    x, kind = _variables(m, y, rowvar, dtype)
    count, weights = x.shape[1], None
    freedom = count - ddof
    if fweights is not None or aweights is not None:
        importance: Any = 1.0 if aweights is None else _weights("aweights", aweights, count)
        weights = importance * (1.0 if fweights is None else _weights("fweights", fweights, count))
        freedom = weights.sum() - ddof * (weights * importance).sum() / weights.sum()
    scatter, exponents = _scatter_matrix(x, weights)
    both = exponents + exponents.T
    half = np.floor(both / 2)  # as the whole power may be out of range
    return np.squeeze(
        converted(scatter / np.maximum(freedom, 0) * np.exp2(half) * np.exp2(both - half), kind)
    )


@implements("corrcoef")
def correlation(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    rows, kind = _variables(x, y, rowvar, dtype)
    c, _ = _scatter_matrix(rows)
    if c.size == 1:
        return np.squeeze(converted(c / c, kind))
    spreads = np.sqrt(np.diagonal(c).real)
    return converted(by_parts(lambda part: np.clip(part, -1, 1), c / spreads[:, None] / spreads), kind)
