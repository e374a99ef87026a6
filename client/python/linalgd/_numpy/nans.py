"""The reductions and scans that skip NaN. Those for quantiles are in quantiles.py."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from .arguments import guarded, into, of_array
from .reductions import mask_of


def _replaced(a: Any, value: float) -> Any:
    return np.where(np.isnan(a), np.asarray(value, a.dtype), a) if a.dtype.kind in "fc" else a


def _numbers(a: Any, where: Any) -> Any:
    """The `where` that also leaves out NaN."""
    if a.dtype.kind not in "fc":
        return where
    return ~np.isnan(a) if where is True else ~np.isnan(a) & mask_of(a, where)


def _with_neutral(function: Callable[..., Any], neutral: float) -> Any:
    return lambda a, *args, **kwargs: function(_replaced(a, neutral), *args, **kwargs)


of_array("nansum")(_with_neutral(np.sum, 0))
of_array("nanprod")(_with_neutral(np.prod, 1))
of_array("nancumsum")(_with_neutral(np.cumsum, 0))
of_array("nancumprod")(_with_neutral(np.cumprod, 1))
of_array("nanmean")(
    lambda a, *args, where=True, **kwargs: np.mean(a, *args, where=_numbers(a, where), **kwargs)
)


def _spread(function: Callable[..., Any]) -> Any:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        **rest: Any,
    ) -> Any:
        where = _numbers(a, where)
        result = function(a, axis, dtype, None, ddof, keepdims, where=where, **rest)
        if a.dtype.kind in "fc" and (ddof := rest.get("correction", ddof)):  # var gives Inf for too few
            enough = np.sum(where, axis, keepdims=keepdims) > ddof
            result = np.where(enough, result, np.asarray(np.nan, result.dtype))
        return into(out, result, "unsafe")

    return spread


of_array("nanvar")(_spread(np.var))
of_array("nanstd")(_spread(np.std))


def _extreme(function: Callable[..., Any], neutral: float) -> Any:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        result = function(_replaced(a, neutral), axis, None, keepdims, initial, where)
        if initial is None and a.dtype.kind == "f":
            result = np.where(
                np.all(np.isnan(a), axis, keepdims=keepdims), np.asarray(np.nan, a.dtype), result
            )
        return into(out, result, "unsafe")

    return extreme


of_array("nanmax")(_extreme(np.max, -np.inf))
of_array("nanmin")(_extreme(np.min, np.inf))


def _place_of_extreme(function: Callable[..., Any], neutral: float) -> Any:
    def place(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        result = function(_replaced(a, neutral), axis, keepdims=keepdims)
        if a.dtype.kind == "f":
            result = guarded(result, ~np.any(np.all(np.isnan(a), axis)), "All-NaN slice encountered")
        return into(out, result)

    return place


of_array("nanargmax")(_place_of_extreme(np.argmax, -np.inf))
of_array("nanargmin")(_place_of_extreme(np.argmin, np.inf))
