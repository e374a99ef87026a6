"""Medians and quantiles, by the definitions of Hyndman and Fan and under NumPy's names for them."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from .. import _ops, _rules
from .._array import RemoteArray
from .._dispatch import refuse
from .._tensors import I64
from . import creation
from .arguments import converted, count_along, inexact, into, local, of_array


def _plotting(alpha: float, beta: float) -> Callable[[Any, Any], Any]:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _between(position: Any) -> Any:
    return (np.floor(position) + np.ceil(position)) / 2


# Where the quantile q lies among n sorted values, counting from 0.
_DISCRETE: dict[str, Callable[[Any, Any], Any]] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
_INTERPOLATED: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: _between((n - 1) * q),
    "averaged_inverted_cdf": lambda n, q: _between(n * q) - 0.5,
    "interpolated_inverted_cdf": _plotting(0, 1),
    "hazen": _plotting(0.5, 0.5),
    "weibull": _plotting(0, 0),
    "median_unbiased": _plotting(1 / 3, 1 / 3),
    "normal_unbiased": _plotting(3 / 8, 3 / 8),
}


def _order_statistics(rows: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """The values at two arrays of ranks, of which `upper` is the same as `lower` or one more."""
    if isinstance(lower, RemoteArray):
        ordered: Any = np.sort(rows)
        lower, upper = (_ops.bounded(one, 0, rows.shape[-1] - 1) for one in (lower, upper))
        return _ops.take_along_axis(ordered, lower, -1), _ops.take_along_axis(ordered, upper, -1)
    if lower.size != 1 or rows.dtype.kind == "c":
        ordered = np.sort(rows)
        return ordered[..., lower], ordered[..., upper]
    parted = np.partition(rows, rank := upper.item())
    above = parted[..., rank : rank + 1]
    return above if lower == upper else parted[..., :rank].max(-1, keepdims=True), above


def _summary(
    a: Any,
    q: Any,
    axis: Any,
    keepdims: bool,
    skips_nan: bool,
    position_of: Callable[[Any, Any], Any],
    combine: Callable[[Any, Any, Any], Any],
) -> Any:
    """`combine` takes the two values around each position, and the position's fraction."""
    axes = _rules.axis_indices(axis, a.ndim)
    shape, n = _rules.reduced(a.shape, axes, keepdims), count_along(a, axes)
    if not n:
        return creation.full(a, q.shape + shape, np.nan)
    rows = np.moveaxis(a, axes, range(-len(axes), 0)).reshape(math.prod(shape), n)
    may_be_nan = a.dtype.kind in "fc"
    # NaN sorts last, so skipping it only shortens a row.
    count = np.maximum(np.sum(~np.isnan(rows), -1, keepdims=True), 1) if skips_nan and may_be_nan else n
    position = np.clip(position_of(count, q.reshape(-1)), 0, count - 1)
    lower, upper = np.floor(position), np.ceil(position)
    values = combine(*_order_statistics(rows, lower.astype(I64), upper.astype(I64)), position - lower)
    if may_be_nan and not skips_nan:
        values = np.where(np.isnan(rows).any(-1, keepdims=True), np.asarray(np.nan, values.dtype), values)
    return values.T.reshape(q.shape + shape).copy()


def _interpolate(below: Any, above: Any, fraction: Any) -> Any:
    """From the nearer end, so that both are met exactly."""
    below, above = (converted(one, np.promote_types(one.dtype, float)) for one in (below, above))
    rise = above - below
    between = np.where(fraction < 0.5, below + rise * fraction, above - rise * (1 - fraction))
    return np.where(below == above, below, between)


def _quantile(name: str, whole: int, skips_nan: bool) -> None:
    @of_array(name)
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
    ) -> Any:
        refuse(name, weights=weights)
        # NumPy judges q and the method, and gives the result's dtype.
        dtype = getattr(np, name)(np.ones((1, 1), a.dtype), q := local(q), 0, method=method).dtype
        q = np.asarray(q, float) / whole
        if method in _DISCRETE:
            result = _summary(a, q, axis, keepdims, skips_nan, _DISCRETE[method], lambda below, *_: below)
        else:
            result = _summary(a, q, axis, keepdims, skips_nan, _INTERPOLATED[method], _interpolate)
        return into(out, converted(result, dtype if a.size else inexact(dtype)))


def _halfway(below: Any, above: Any, _: Any) -> Any:
    return np.mean(np.stack([below, above]), 0)


def _median(name: str, skips_nan: bool) -> None:
    @of_array(name)
    def median(
        a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> Any:
        result = _summary(a, np.array(0.5), axis, keepdims, skips_nan, _INTERPOLATED["linear"], _halfway)
        return into(out, converted(result, inexact(a.dtype)))


for _prefix in ("", "nan"):
    _quantile(f"{_prefix}quantile", 1, bool(_prefix))
    _quantile(f"{_prefix}percentile", 100, bool(_prefix))
    _median(f"{_prefix}median", bool(_prefix))
