"""NumPy's sums, means, extremes and vector norms."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from . import _jobs, _layout, _rules, _tensors
from ._dispatch import implements, refuse
from ._jobs import apply, cast
from ._scaling import exponent_of, first_finite, power_of_two
from ._session import Value
from ._tensors import BOOL, F64, I64
from ._ufuncs import call, floating, logical_not, real, select


def _count(a: Value, axis: Any) -> int:
    return math.prod(a.shape[one] for one in _rules.axis_indices(axis, a.ndim))


def reduce_by(op: str, a: Value, axis: Any, keepdims: bool) -> Value:
    """One of the daemon's reductions."""
    axes = _rules.axis_indices(axis, a.ndim)
    if not axes and axis is not None:
        return apply("abs", a) if op == "norm" else a
    return apply(op, a, axis=None if axis is None else axes, keepdims=bool(keepdims))


def without_axes(result: Value, axis: Any, keepdims: bool) -> Value:
    """Finishes a reduction that has kept its dimensions so far."""
    axes = _rules.axis_indices(axis, result.ndim)
    return _layout.reshape(result, _rules.reduced(result.shape, axes, keepdims))


def accumulator(name: str, a: Value, dtype: Any) -> tuple[_tensors.DType, _tensors.DType]:
    """The dtypes in which a sum or product is computed, and given."""
    result = _tensors.wire_dtype(np.sum(np.empty(0, a.dtype), dtype=dtype).dtype)
    is_count = a.dtype == BOOL and result == I64  # and so exact in float64
    return F64 if is_count else floating(name, result), result


@implements("sum")
def total(
    a: Value, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> Value:
    refuse("sum", out=out, **rest)
    work, result = accumulator("sum", a, dtype)
    return cast(reduce_by("sum", cast(a, work), axis, keepdims), result)


@implements("count_nonzero")
def count_nonzero(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return total(cast(a, BOOL), axis, keepdims=keepdims)


def _truth(
    name: str, a: Value, axis: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> Value:
    refuse(name, out=out, **rest)
    a = cast(a, BOOL)
    if a.size and not a.recorder:
        return reduce_by("max" if name == "any" else "min", a, axis, keepdims)
    # Those ops refuse an empty array, which a channel's item may be.
    count = total(a if name == "any" else logical_not(a), axis, np.float32, keepdims=keepdims)
    return apply("greater" if name == "any" else "equal", count, 0)


any_true = implements("any")(partial(_truth, "any"))
all_true = implements("all")(partial(_truth, "all"))


def _mean_dtype(a: Value, dtype: Any) -> _tensors.DType:
    return _tensors.wire_dtype(dtype) if dtype is not None else a.dtype if a.dtype.kind in "fc" else F64


@implements("mean")
def mean(
    a: Value, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> Value:
    refuse("mean", out=out, **rest)
    result = _mean_dtype(a, dtype)
    a, count = cast(a, floating("mean", result)), _count(a, axis)
    means = apply("divide", reduce_by("sum", a, axis, True), count)
    if count > 1:
        factor = 0.5 ** count.bit_length()
        means = first_finite(means, apply("divide", _scaled_sum(a, axis, factor), count * factor))
    return cast(without_axes(means, axis, keepdims), result)


def _scaled_sum(a: Value, axis: Any, factor: float) -> Value:
    """The sum of factor * a, with its dimensions kept. A product with a vector saves a copy of a."""
    axes = _rules.axis_indices(axis, a.ndim)
    if a.ndim > 1 and a.ndim - 1 in axes:
        terms = apply("matmul", a, _jobs.full(a.session, (a.shape[-1], 1), factor, a.dtype))
    elif a.ndim - 2 in axes:
        terms = apply("matmul", _jobs.full(a.session, (1, a.shape[-2]), factor, a.dtype), a)
    else:
        terms = apply("multiply", a, factor)
    return reduce_by("sum", terms, axis, True)


def deviations(a: Value, axis: Any) -> tuple[Value, Value, Value]:
    """Those from the mean times a factor 2^-e that keeps their squares in range; e; and that factor."""
    exponent = exponent_of(reduce_by("norm", a, axis, True))
    factor = power_of_two(apply("negative", exponent))
    scaled = apply("multiply", a, factor)
    means = apply("divide", reduce_by("sum", scaled, axis, True), _count(a, axis))
    (scaled,) = _jobs.submit(a.session, "subtract", [scaled, means], {}, overwrite=scaled)
    return scaled, exponent, factor


def _spread(
    power: int,
    a: Value,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    **rest: Any,
) -> Value:
    refuse("var" if power == 2 else "std", out=out, **rest)
    if dtype is not None and (a.dtype.kind == "c" or np.dtype(dtype).kind != "f"):
        raise TypeError("linalgd does not support a dtype in var and std, but a floating one for real data")
    result = _mean_dtype(a, dtype)
    squares, _, factor = deviations(cast(a, floating("var", result)), axis)
    factors = [squares, call(np.conjugate, squares)]
    (squares,) = _jobs.submit(a.session, "multiply", factors, {}, overwrite=squares)
    spread = apply(
        "divide",
        real(reduce_by("sum", squares, axis, True)),
        float(max(_count(a, axis) - _jobs.local_number(ddof), 0)),
    )
    spread = apply("divide", apply("divide", spread, factor) if power == 2 else apply("sqrt", spread), factor)
    return cast(without_axes(spread, axis, keepdims), _tensors.real_dtype(result))


implements("var")(partial(_spread, 2))
implements("std")(partial(_spread, 1))


def _extreme(
    op: str, a: Value, axis: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> Value:
    refuse(op, out=out, **rest)
    extreme = "maximum" if op.endswith("max") else "minimum"
    if a.dtype.kind == "c":
        raise TypeError(f"linalgd does not support the {extreme} of complex numbers")
    if axis is not None and (op.startswith("arg") or not np.iterable(axis)):
        axis = _rules.axis_index(axis, a.ndim or 1)  # NumPy lets a scalar pass for a vector here
        axis = axis if a.ndim else None
    if not _count(a, axis):
        raise ValueError(f"zero-size array to reduction operation {extreme} which has no identity")
    return reduce_by(op, a, axis, keepdims)


greatest = implements("max", "amax")(partial(_extreme, "max"))
least = implements("min", "amin")(partial(_extreme, "min"))
implements("argmax")(partial(_extreme, "argmax"))
implements("argmin")(partial(_extreme, "argmin"))


def _greatest_or_zero(a: Value, axis: Any, keepdims: bool) -> Value:
    return greatest(a, axis, keepdims=keepdims) if _count(a, axis) else total(a, axis, keepdims=keepdims)


def _p_norm(x: Value, p: float, axis: Any) -> Value:
    """With its dimensions kept. The entry with the greatest power is scaled to 1."""
    sizes = apply("abs", cast(x, np.promote_types(x.dtype, F64)))
    unit: Any = 1
    if _count(x, axis) and abs(p) > 1 / 16:  # under that, a ratio that underflows would still count
        unit = (greatest if p > 0 else least)(sizes, axis, keepdims=True)
        unit = select(select(apply("isfinite", unit), unit, 0), unit, 1)
    sums = reduce_by("sum", apply("power", apply("divide", sizes, unit), p), axis, True)
    return apply("multiply", apply("power", sums, 1 / p), unit)


@implements("linalg.vector_norm")
def vector_norm(x: Value, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Value:
    if isinstance(ord := _jobs.local_number(ord), str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    result = _tensors.real_dtype(_mean_dtype(x, None))
    x = cast(x, floating("norm", _mean_dtype(x, None)))
    if ord is None or ord == 2:
        norms = reduce_by("norm", x, axis, keepdims)
    elif ord == 0:
        norms = count_nonzero(x, axis, keepdims=keepdims)
    elif ord == 1:
        norms = reduce_by("sum", apply("abs", x), axis, keepdims)
    elif ord == np.inf:
        norms = _greatest_or_zero(apply("abs", x), axis, keepdims)
    elif ord == -np.inf:
        norms = least(apply("abs", x), axis, keepdims=keepdims)
    else:
        norms = without_axes(_p_norm(x, float(ord), axis), axis, keepdims)
    return cast(norms, result)
