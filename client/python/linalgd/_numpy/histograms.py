"""Counting what falls into bins. The client needs the data's extremes, unless it is given a range."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from .. import _ops
from .._dispatch import implements
from .._tensors import F64, I64
from . import creation
from .arguments import array_of, converted, first_remote, indices_of, local, of_array, remote


def _extremes(a: Any) -> Any:
    """The least and the greatest as a local vector, in one round trip."""
    return local(np.stack([a.min(), a.max()])) if a.size else np.empty(0, a.dtype)


def _tally(bins: Any, count: int, weights: Any) -> Any:
    """The bins are known to lie in range(count)."""
    totals = creation.zeros(bins, count, I64 if weights is None else weights.dtype)
    if bins.size:
        _ops.scatter(
            totals, _ops.bounded(bins.copy(), 0, count - 1), 1 if weights is None else weights, "add"
        )
    return totals


@of_array("bincount")
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    if x.ndim != 1:
        raise ValueError(f"bincount takes a vector, not an array of shape {x.shape}")
    bins = indices_of(x)
    if (count := operator.index(minlength)) < 0:
        raise ValueError("'minlength' must not be negative")
    if weights is not None:
        weights = array_of(weights).astype(F64, casting="safe", copy=False)
        if weights.shape != bins.shape:
            raise ValueError("The weights and list don't have the same length.")
    bounds = _ops.bounds_of(bins)
    if bins.size and not (bounds and bounds[0] >= 0 and bounds[1] < count):
        least, most = _extremes(bins).tolist()
        if least < 0:
            raise ValueError("bincount takes no negative elements")
        count = max(count, most + 1)
    return _tally(bins, count, weights)


def _edges(a: Any, bins: Any, limits: Any, among_several: bool = False) -> Any:
    """As a local vector, from NumPy, which has other rules for their dtype in several dimensions."""
    if isinstance(bins, str):
        raise TypeError(f"linalgd does not support bins={bins!r}; give a number of bins, or their edges")
    if a.dtype.kind == "c":
        raise TypeError("linalgd does not support histograms of complex numbers")
    a = a.astype(np.uint8) if a.dtype == bool else a
    bins, limits = local(bins), local(limits)
    sample = _extremes(a) if limits is None and not np.ndim(bins) else np.empty(0, a.dtype)
    if among_several:
        return np.histogramdd(sample[:, None], [bins], [limits])[1][0]
    return np.histogram_bin_edges(sample, bins, limits)


def _counts(columns: list[Any], edges: list[Any], weights: Any, density: bool) -> Any:
    """Each axis gets a bin at either end for what is outside, which is then cut off."""
    bins, shape = 0, [len(one) + 1 for one in edges]
    for column, bounds, extent in zip(columns, edges, shape):
        # The last bin includes its right edge.
        bins = bins * extent + np.searchsorted(bounds, column, "right") - (column == bounds[-1:])
    if weights is not None:
        weights = converted(
            weights, np.promote_types(weights.dtype, F64 if weights.dtype.kind == "f" else I64)
        )
    counts = _tally(bins, math.prod(shape), weights).reshape(shape)[(slice(1, -1),) * len(shape)]
    if not density:
        return counts.copy()
    volumes = math.prod(np.ix_(*(np.diff(one).astype(F64) for one in edges)))
    return counts / volumes / counts.sum()


def _weights_for(shape: tuple[int, ...], weights: Any) -> Any:
    if weights is not None and (weights := array_of(weights)).shape != shape:
        raise ValueError("weights should have the same shape as a.")
    return None if weights is None else weights.reshape(-1)


@of_array("histogram_bin_edges")
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    _weights_for(a.shape, weights)
    return _ops.to_remote(a, _edges(a, bins, range))


@of_array("histogram")
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    weights, edges = _weights_for(a.shape, weights), _edges(a, bins, range)
    counts = _counts([a.reshape(-1)], [edges], weights, density)
    return counts if density or weights is None else converted(counts, weights.dtype), _ops.to_remote(
        a, edges
    )


@implements("histogramdd")
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if hasattr(sample, "shape"):
        sample = sample.T if sample.ndim == 2 else [sample]
    *columns, _ = remote(*sample, first_remote([sample, bins, weights]))
    bins = bins if np.iterable(bins) else [bins] * len(columns)
    limits = [None] * len(columns) if range is None else range
    if (
        not len(bins) == len(limits) == len(columns)
        or len({one.shape for one in columns}) != 1
        or columns[0].ndim != 1
    ):
        raise ValueError(
            "the sample's coordinates must be equally long vectors, with bins and a range for each"
        )
    edges = [_edges(column, count, ends, True) for column, count, ends in zip(columns, bins, limits)]
    counts = _counts(columns, edges, _weights_for(columns[0].shape, weights), density)
    return converted(counts, F64), [_ops.to_remote(counts, one) for one in edges]


@implements("histogram2d")
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, ...]:
    shares_edges = hasattr(bins, "__len__") and len(bins) != 2
    counts, edges = histogramdd([x, y], [bins, bins] if shares_edges else bins, range, density, weights)
    return counts, *edges
