"""The elementwise functions that are not ufuncs. Each is an expression, and so fuses with those around it."""

from __future__ import annotations

import operator
from typing import Any, Callable

import numpy as np

from .. import _ops, _tensors
from .._dispatch import implements
from . import creation
from .arguments import array_of, converted, inexact, into, of_array, operand_of, remote


def by_parts(function: Callable[[Any], Any], a: Any) -> Any:
    """Applies a function of real numbers, to each part if they are complex."""
    return _ops.apply("complex", function(a.real), function(a.imag)) if a.dtype.kind == "c" else function(a)


@of_array("clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **how: Any) -> Any:
    if (a_min is not None or a_max is not None) and how.keys() & {"min", "max"}:
        raise ValueError("clip takes a_min and a_max, or min and max, but not both")
    low, high = how.pop("min", a_min), how.pop("max", a_max)
    if a.dtype.kind in "iu":  # a bound that the dtype cannot hold binds nothing
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if high is not None:
        return np.minimum(
            a if low is None else np.maximum(a, operand_of(low)), operand_of(high), out=out, **how
        )
    return np.maximum(a, a if low is None else operand_of(low), out=out, **how)


@of_array("round", "around")
def around(a: Any, decimals: int = 0, out: Any = None) -> Any:
    decimals = operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return into(out, a.copy())
    if not decimals:
        return into(out, np.rint(a))
    if a.dtype == bool:
        raise TypeError("bools cannot be rounded to decimals")
    work = converted(a, inexact(a.dtype))
    unit = np.asarray(10.0 ** min(abs(decimals), 308), _tensors.real_dtype(work.dtype))
    rounded = by_parts(lambda x: np.rint(x * unit) / unit if decimals > 0 else np.rint(x / unit) * unit, work)
    return into(out, converted(rounded, a.dtype))


of_array("fix")(lambda x, out=None: np.trunc(x, out=out))


@implements("nan_to_num")
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    def replaced(part: Any) -> Any:
        limits = np.finfo(part.dtype)
        values = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
        cases = [converted(array_of(one), part.dtype) for one in values]
        return np.select([np.isnan(part), part == np.inf, part == -np.inf], cases, part)

    result = by_parts(replaced, x) if x.dtype.kind in "fc" else x.copy()
    return result if copy else into(x, result)


def _is_infinity(infinity: float) -> Any:
    def test(x: Any, out: Any = None) -> Any:
        if x.dtype.kind == "c":
            raise TypeError("a complex infinity has no sign")
        return np.equal(x, infinity, out=out)

    return test


of_array("isposinf")(_is_infinity(np.inf))
of_array("isneginf")(_is_infinity(-np.inf))
implements("isreal")(lambda x: x.imag == 0)
implements("iscomplex")(lambda x: x.imag != 0)


@implements("real_if_close")
def real_if_close(a: Any, tol: float = 100) -> Any:
    """Over 1, `tol` counts epsilons."""
    if a.dtype.kind != "c":
        return a
    return a.real if np.all(abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol)) else a


@implements("angle")
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return converted(radians * (180 / np.pi), radians.dtype) if deg else radians


@implements("sinc")
def sinc(x: Any) -> Any:
    turned = np.pi * x
    return np.where(turned == 0, np.ones((), turned.dtype), np.sin(turned) / turned)


# Comparisons


def _or_both_nan(equal: Any, x: Any, y: Any) -> Any:
    return equal | (np.isnan(x) & np.isnan(y))


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y, rtol, atol = map(operand_of, (a, b, rtol, atol))
    if _ops.common_dtype([y]).kind not in "fc":
        y = y * 1.0
    with np.errstate(invalid="ignore"):
        close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return _or_both_nan(close, x, y) if equal_nan else close


implements("allclose")(lambda *args, **kwargs: np.all(isclose(*args, **kwargs)))


@implements("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = remote(a1, a2)
    if x.shape != y.shape:
        return creation.full(x, (), False)
    return np.all(_or_both_nan(x == y, x, y) if equal_nan else x == y)


@implements("array_equiv")
def array_equiv(a1: Any, a2: Any) -> Any:
    x, y = remote(a1, a2)
    fit = all(m == n or 1 in (m, n) for m, n in zip(x.shape[::-1], y.shape[::-1]))
    return np.all(x == y) if fit else creation.full(x, (), False)
