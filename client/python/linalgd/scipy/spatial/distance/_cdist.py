"""Distances between two sets of points."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .... import _ops
from ...._array import RemoteArray
from ...._numpy.arguments import array_of
from ...._tensors import F64
from ..._common import arrays

__all__ = ["cdist"]

_NAMES = {
    "euclidean": ("euclid", "eu", "e"),
    "sqeuclidean": ("sqeuclid", "sqe"),
    "cityblock": ("cblock", "cb", "c"),
    "cosine": ("cos",),
}
_METRICS = {name: metric for metric, short in _NAMES.items() for name in (metric, *short)}


def _metric(metric: object) -> str:
    listed = ", ".join(_NAMES)
    if not isinstance(metric, str):
        raise TypeError(f"the daemon cannot call a function, so the metric must be a string: one of {listed}")
    if metric.lower() not in _METRICS:
        raise ValueError(f"Unknown Distance Metric: {metric}; linalgd has {listed}")
    return _METRICS[metric.lower()]


def _check_weights(w: Any, columns: int) -> None:
    if w.shape != (columns,):
        raise ValueError(f"Weights must have same size as input vector: ({columns},), not {w.shape}")
    if (not isinstance(w, RemoteArray) or _ops.waits(w)) and (w < 0).any():
        raise ValueError("Input weights should be all non-negative")


def _check_out(out: Any, shape: tuple[int, int]) -> None:
    if not isinstance(out, (np.ndarray, RemoteArray)):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"Output array has incorrect shape: {out.shape}, not {shape}")
    if out.dtype != F64:
        raise ValueError(f"wrong out dtype, expected float64, not {out.dtype}")
    if isinstance(out, np.ndarray) and not out.flags.c_contiguous:
        raise ValueError("Output array must be C-contiguous")


def cdist(
    XA: ArrayLike,
    XB: ArrayLike,
    metric: str = "euclidean",
    *,
    out: Any = None,
    w: ArrayLike | None = None,
    **others: Any,
) -> Any:
    """The distance from each row of XA to each row of XB, in float64. `out` may be local or remote."""
    name, weights = _metric(metric), None if w is None else array_of(w)
    if others:  # after the metric, since they are mostly those of one that is missing
        raise TypeError(f"cdist got an unexpected keyword argument {min(others)!r} for the metric {name}")
    x, y, sent, _ = arrays(XA, XB, weights, out if isinstance(out, RemoteArray) else None)
    for label, points in ("XA", x), ("XB", y):
        if points.ndim != 2:
            raise ValueError(f"{label} must be a 2-dimensional array.")
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"XA and XB must have the same number of columns, not {x.shape[1]} and {y.shape[1]}")
    inputs = [x, y] if sent is None else [x, y, sent]
    if any(one.dtype.kind == "c" for one in inputs):
        raise TypeError("cdist takes real points and weights")
    if weights is not None:
        _check_weights(weights, x.shape[1])
    if out is not None:
        _check_out(out, (x.shape[0], y.shape[0]))
    distances = _ops.apply("cdist", *(one.astype(F64, copy=False) for one in inputs), metric=name)
    if out is None:
        return distances
    if isinstance(out, RemoteArray):
        out[...] = distances
    else:
        distances.get(out)
    return out
