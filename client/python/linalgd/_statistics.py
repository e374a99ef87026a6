"""NumPy's functions that are a few lines on top of its reductions and ufuncs."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from . import _jobs, _layout, _rules, _tensors
from ._dispatch import implements, refuse
from ._functions import clip, squeeze
from ._jobs import apply, cast
from ._layout import cut
from ._reductions import accumulator, all_true, deviations, reduce_by
from ._scaling import exponent_of, first_finite, power_of_two, times_power_of_two
from ._session import Value
from ._tensors import BOOL, F64
from ._ufuncs import call, floating, imag, real

_FOLDS_IN_RANGE = 4  # a scaled factor is at least 2^-62, so 16 of them have a normal product


@implements("prod")
def product(
    a: Value, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> Value:
    """Folds each axis in half until one entry is left. Exponents are summed apart, so nothing overflows."""
    refuse("prod", out=out, **rest)
    axes, (work, result) = _rules.axis_indices(axis, a.ndim), accumulator("prod", a, dtype)
    shape = _rules.reduced(a.shape, axes, keepdims)
    if not a.size:
        return _jobs.full(a.session, shape, 1, result)
    a, exponents, folds = cast(a, np.promote_types(work, F64)), _jobs.full(a.session, (), 0.0), 0
    for one in axes:
        while half := (extent := a.shape[one]) // 2:
            if folds % _FOLDS_IN_RANGE == 0:
                exponent = exponent_of(apply("abs", a))
                a = apply("multiply", a, power_of_two(apply("negative", exponent)))
                exponents = apply("add", exponents, reduce_by("sum", exponent, axis, True))
            pairs = apply("multiply", cut(a, one, 0, half), cut(a, one, half, 2 * half))
            a = _layout.join([pairs, cut(a, one, extent - 1, extent)], one) if extent % 2 else pairs
            folds += 1
    return cast(_layout.reshape(times_power_of_two(a, exponents) if folds else a, shape), result)


def _prefix_sums(a: Value, axis: int) -> Value:
    """Sklansky's scan: each pass adds a block's last sum to all of the next block, which keeps order."""
    before, extent, after = _layout.around(a.shape, axis)
    if extent < 2 or not a.size:
        return a
    passes = (extent - 1).bit_length()
    sums = _layout.reshape(a, (before, extent, after))
    if padding := 2**passes - extent:
        sums = _layout.join([sums, _jobs.full(a.session, (before, padding, after), 0, a.dtype)], 1)
    for width in (2**power for power in range(passes)):
        sums = _layout.reshape(sums, (-1, 2 * width, after))
        later = apply("add", cut(sums, 1, width - 1, width), cut(sums, 1, width, 2 * width))
        sums = _layout.join([cut(sums, 1, 0, width), later], 1)
    return _layout.reshape(cut(_layout.reshape(sums, (before, -1, after)), 1, 0, extent), a.shape)


@implements("cumsum")
def running_total(a: Value, axis: Any = None, dtype: Any = None, out: Any = None) -> Value:
    refuse("cumsum", out=out)
    work, result = accumulator("cumsum", a, dtype)
    a = cast(_layout.reshape(a, a.size if axis is None else a.shape), work)
    axis = _rules.axis_index(axis or 0, a.ndim)
    sums = _prefix_sums(a, axis)
    if work == result:  # A block's sum is the difference of two results, and so up to twice as large.
        halves = _prefix_sums(apply("multiply", a, 0.5), axis)
        sums = first_finite(sums, apply("add", halves, halves))
    return cast(sums, result)


@implements("diff")
def diff(a: Any, n: int = 1, axis: int = -1, **rest: Any) -> Any:
    refuse("diff", **rest)
    if (n := operator.index(n)) < 0 or not a.ndim:
        raise ValueError("diff takes an order that is not negative, and at least one dimension")
    axis = _rules.axis_index(axis, a.ndim)
    for _ in range(min(n, extent := a.shape[axis])):
        later, earlier = cut(a, axis, 1, extent), cut(a, axis, 0, extent - 1)
        a, extent = call(np.logical_xor if a.dtype == BOOL else np.subtract, later, earlier), extent - 1
    return a


def _scaled_covariance(
    m: Any, y: Any, rowvar: bool, ddof: Any, dtype: Any
) -> tuple[Value, Value, _tensors.DType]:
    """That of the variables over powers of two, the column of their exponents, and the result's dtype."""
    parts = _jobs.remote(m) if y is None else _jobs.remote(m, y)
    if any(one.ndim > 2 for one in parts):
        raise ValueError("cov takes at most 2 dimensions")
    if (ddof := _jobs.local_number(ddof)) != int(ddof):
        raise ValueError("ddof must be integer")
    if not rowvar and any(one.ndim == 2 and one.shape[0] == 1 for one in parts):
        raise NotImplementedError("linalgd does not support cov of one row with rowvar=False")
    kind = _tensors.wire_dtype(np.result_type(F64, *(one.dtype for one in parts)) if dtype is None else dtype)
    rows = [
        _layout.reshape(one, (1, one.size)) if one.ndim < 2 else one if rowvar else apply("transpose", one)
        for one in parts
    ]
    x, exponents, _ = deviations(
        cast(rows[0] if y is None else _layout.join(rows, 0), floating("cov", kind)), 1
    )
    return (
        apply("divide", apply("matmul", x, x, trans_b="c"), int(max(x.shape[1] - ddof, 0))),
        exponents,
        kind,
    )


@implements("cov")
def covariance(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Value:
    refuse("cov", fweights=fweights, aweights=aweights)
    c, exponents, kind = _scaled_covariance(m, y, rowvar, int(not bias) if ddof is None else ddof, dtype)
    return squeeze(cast(times_power_of_two(c, apply("add", exponents, apply("transpose", exponents))), kind))


@implements("corrcoef")
def correlation(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c, _, kind = _scaled_covariance(x, y, rowvar, 1, dtype)
    if c.size == 1:
        return cast(squeeze(apply("divide", c, c)), kind)
    spreads = apply("sqrt", real(apply("diagonal", c)))
    c = apply("divide", apply("divide", c, _layout.reshape(spreads, (-1, 1))), spreads)
    clipped = clip(real(c), -1, 1)
    if kind.kind == "c":
        clipped = call(np.add, clipped, call(np.multiply, 1j, clip(imag(c), -1, 1)))
    return cast(clipped, kind)


def _or_both_nan(equal: Value, x: Any, y: Any) -> Any:
    return call(np.logical_or, equal, call(np.logical_and, call(np.isnan, x), call(np.isnan, y)))


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x: Any = _jobs.operand(a)
    y: Any = _jobs.operand(b)
    if _jobs.common_dtype([y]).kind not in "fc":
        y = call(np.multiply, y, 1.0) if isinstance(y, Value) else y * 1.0
    with np.errstate(invalid="ignore"):
        if any(isinstance(one, Value) for one in (y, rtol, atol)):
            bound = call(np.add, atol, call(np.multiply, rtol, call(np.absolute, y)))
        else:  # a Python number stays one, and so does not promote x
            bound = atol + rtol * abs(y)
        near = call(np.less_equal, call(np.absolute, call(np.subtract, x, y)), bound)
        close = call(np.logical_or, call(np.logical_and, near, call(np.isfinite, y)), call(np.equal, x, y))
    return _or_both_nan(close, x, y) if equal_nan else close


implements("allclose")(lambda *args, **kwargs: all_true(isclose(*args, **kwargs)))


@implements("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = _jobs.remote(a1, a2)
    if x.shape != y.shape:
        return _jobs.full(x.session, (), False)
    equal = call(np.equal, x, y)
    return all_true(_or_both_nan(equal, x, y) if equal_nan else equal)
