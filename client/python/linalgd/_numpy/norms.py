"""Norms of vectors and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _ops, _rules, _tensors
from .._dispatch import implements
from .._tensors import F64
from .arguments import converted, count_along


def _p_norm(x: Any, p: float, axis: Any) -> Any:
    """With its dimensions kept. The entry with the greatest power is scaled to 1."""
    sizes = abs(converted(x, np.promote_types(x.dtype, F64)))
    unit: Any = 1
    if count_along(x, axis) and abs(p) > 1 / 16:  # under that, a ratio that underflows would still count
        unit = (np.max if p > 0 else np.min)(sizes, axis, keepdims=True)
        unit = np.where(np.isfinite(unit) & (unit != 0), unit, 1)
    return np.power(np.sum(np.power(sizes / unit, p), axis, keepdims=True), 1 / p) * unit


@implements("linalg.vector_norm")
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if x.dtype.kind not in "fc":
        x = x.astype(F64)
    if ord is None or (ord := _ops.local_number(ord)) == 2:
        return _ops.reduce("norm", x, axis, keepdims)
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if ord == 0:
        norms = np.count_nonzero(x, axis, keepdims=keepdims)
    elif ord == 1:
        norms = np.sum(abs(x), axis, keepdims=keepdims)
    elif ord == np.inf:
        norms = np.max(abs(x), axis, keepdims=keepdims, initial=0)
    elif ord == -np.inf:
        norms = np.min(abs(x), axis, keepdims=keepdims)
    else:
        norms = _p_norm(x, float(ord), axis)
        norms = norms if keepdims else np.squeeze(norms, axis)
    return converted(norms, _tensors.real_dtype(x.dtype))


def _matrix_norm(x: Any, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if order in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if order in (2, -2, "nuc"):
        values = np.linalg.svd(np.moveaxis(x, axes, (-2, -1)), compute_uv=False)
        norms = vector_norm(values, axis=-1, ord={2: np.inf, -2: -np.inf, "nuc": 1}[order])
    elif order in (1, -1, np.inf, -np.inf):
        summed, compared = axes if abs(order) == 1 else axes[::-1]
        sums = vector_norm(x, axis=summed, keepdims=True, ord=1)
        norms = vector_norm(sums, axis=compared, ord=np.inf if order > 0 else -np.inf)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return norms.reshape(_rules.reduced(x.shape, axes, keepdims))


@implements("linalg.matrix_norm")
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements("linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if (axis is None and ord is None) or len(axes := _rules.axis_indices(axis, x.ndim)) == 1:
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return _matrix_norm(x, _ops.local_number(ord), axes, keepdims)
