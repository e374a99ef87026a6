"""Sums, means and extremes. Each is one job, fused with the expression that it reduces."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _ops, _rules, _tensors
from .._tensors import BOOL, DType
from . import creation
from .arguments import array_of, converted, count_along, inexact, into, of_array, operand_of, widened


def reduce(name: str, a: Any, axis: Any, keepdims: Any, **options: Any) -> Any:
    """One of the daemon's reductions."""
    if axis is not None and not a.ndim and axis in (0, -1) and name not in ("mean", "var", "std"):
        axis = None  # NumPy lets a scalar pass for a vector
    return _ops.reduce(name, a, axis, bool(keepdims), **options)


def mask_of(a: Any, where: Any) -> Any:
    """Remote, and of a's shape."""
    if (mask := array_of(where)).dtype != BOOL:
        raise TypeError(
            f"Cannot cast array data from {mask.dtype!r} to {BOOL!r} according to the rule 'safe'"
        )
    mask = _ops.to_remote(a, mask)
    return mask if mask.shape == a.shape else np.broadcast_to(mask, a.shape)


def _masked(a: Any, where: Any, neutral: Any) -> Any:
    return a if where is True else np.where(mask_of(a, where), a, np.asarray(neutral, a.dtype))


def _as_scalar_of(a: Any, value: Any) -> Any:
    return converted(array_of(value), a.dtype) if hasattr(value, "dtype") else np.asarray(value, a.dtype)


@functools.cache
def _default_accumulator(dtype: DType) -> DType:
    return _tensors.wire_dtype(np.empty(0, dtype).sum().dtype)


def accumulated(a: Any, dtype: Any, out: Any = None) -> Any:
    """In the dtype of its sum or product."""
    if dtype is None:
        dtype = _default_accumulator(a.dtype if out is None else np.promote_types(a.dtype, out.dtype))
    return converted(a, dtype)


def _fold(op: str, of_bools: str, ufunc: np.ufunc) -> Any:
    def fold(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = _masked(accumulated(a, dtype, out), where, ufunc.identity)
        result = reduce(of_bools if a.dtype.kind == "b" else op, a, axis, keepdims)
        return into(out, result if initial is None else ufunc(result, _as_scalar_of(a, initial)), "unsafe")

    return fold


total = of_array("sum")(_fold("sum", "any", np.add))
product = of_array("prod")(_fold("prod", "all", np.multiply))


@of_array("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return total(converted(a, BOOL), axis, keepdims=keepdims)


def _truth(op: str) -> Any:
    def truth(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Any:
        return into(out, reduce(op, _masked(a, where, op == "all"), axis, keepdims))

    return truth


of_array("any")(_truth("any"))
of_array("all")(_truth("all"))


# Moments


def _count(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    return count_along(a, axis) if where is True else total(mask_of(a, where), axis, keepdims=keepdims)


@of_array("mean")
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    a = converted(a, inexact(a.dtype) if dtype is None else dtype)
    if where is True and a.dtype.kind in "fc":
        return into(out, reduce("mean", a, axis, keepdims), "unsafe")
    terms = widened(a)
    means = total(terms, axis, terms.dtype, None, keepdims, where=where) / _count(a, axis, keepdims, where)
    return into(out, converted(means, a.dtype), "unsafe")


_mean = mean  # which is also the name of a parameter below


def _spread(op: str) -> Any:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: Any = None,
    ) -> Any:
        if correction is not None and ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = _ops.local_number(ddof if correction is None else correction)
        if dtype is not None and (a.dtype.kind == "c" or np.dtype(dtype).kind != "f"):
            raise TypeError(f"linalgd does not support a dtype in {op}, but a floating one for real data")
        a = converted(a, inexact(a.dtype) if dtype is None else dtype)
        if where is True and mean is None:
            return into(out, reduce(op, a, axis, keepdims, correction=float(ddof)), "unsafe")
        wide = widened(a)
        centre = _mean(wide, axis, keepdims=True, where=where) if mean is None else operand_of(mean)
        squares = total(np.square(abs(wide - centre)), axis, keepdims=keepdims, where=where)
        result = squares / np.maximum(_count(a, axis, keepdims, where) - ddof, 0)
        return into(
            out, converted(result if op == "var" else np.sqrt(result), _tensors.real_dtype(a.dtype)), "unsafe"
        )

    return spread


variance = of_array("var")(_spread("var"))
deviation = of_array("std")(_spread("std"))


# Extremes


def _check_ordered(op: str, a: Any, axis: Any) -> None:
    extreme = "maximum" if op.endswith("max") else "minimum"
    if a.dtype.kind == "c":
        raise TypeError(f"linalgd does not support the {extreme} of complex numbers; np.sort orders them")
    if a.ndim and not count_along(a, axis):
        raise ValueError(f"zero-size array to reduction operation {extreme} which has no identity")


def _extreme(op: str, ufunc: np.ufunc) -> Any:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        if initial is None:
            if where is not True:
                raise ValueError(f"{ufunc.__name__} has no identity, so a where mask needs 'initial'")
            _check_ordered(op, a, axis)
            return into(out, reduce(op, a, axis, keepdims), "unsafe")
        start = _as_scalar_of(a, initial)
        if not a.size:
            shape = _rules.reduced(a.shape, _rules.axis_indices(axis, a.ndim), keepdims)
            return into(out, creation.full(a, shape, start), "unsafe")
        a = ufunc(a, start)
        return extreme(a if where is True else np.where(mask_of(a, where), a, start), axis, out, keepdims)

    return extreme


of_array("max", "amax")(_extreme("max", np.maximum))
of_array("min", "amin")(_extreme("min", np.minimum))


@of_array("logaddexp.reduce")
def log_of_summed_exponentials(a: Any, axis: Any = 0, out: Any = None, keepdims: bool = False) -> Any:
    dtype = np.logaddexp(np.empty(0, a.dtype), np.empty(0, a.dtype)).dtype
    a = widened(converted(a, dtype))
    peak = np.max(a, axis, keepdims=True, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, 0)
    sums = total(np.exp(a - peak), axis, keepdims=keepdims)
    return into(out, converted(np.log(sums) + peak.reshape(sums.shape), dtype), "unsafe")


@of_array("ptp")
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    return into(out, np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims))


def _place_of_extreme(op: str) -> Any:
    def place(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        axis = None if axis is None else _rules.axis_index(axis, a.ndim or 1)
        _check_ordered(op, a, axis)
        return into(out, reduce(op, a, axis, keepdims))

    return place


of_array("argmax")(_place_of_extreme("argmax"))
of_array("argmin")(_place_of_extreme("argmin"))
