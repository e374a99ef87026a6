"""NumPy's sums, statistics and norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import _layout, _rules, _tensors
from ._array import RemoteArray, implements, refuse
from ._jobs import apply, cast
from ._scaling import exponent_of, first_finite, power_of_two
from ._tensors import BOOL, F64, I64
from ._ufuncs import floating, select


def _count(a: RemoteArray, axis: Any) -> int:
    return math.prod(a.shape[one] for one in _rules.axis_indices(axis, a.ndim))


def reduce_by(op: str, a: RemoteArray, axis: Any, keepdims: bool) -> RemoteArray:
    """The daemon's `sum` or `norm`."""
    axes = _rules.axis_indices(axis, a.ndim)
    if not axes:
        return a.copy() if op == "sum" else apply("abs", a)
    return apply(op, a, axis=None if axis is None else axes, keepdims=bool(keepdims))


def without_axes(result: RemoteArray, axis: Any, keepdims: bool) -> RemoteArray:
    """Finishes a reduction that has kept its dimensions so far."""
    axes = _rules.axis_indices(axis, result.ndim)
    return _layout.reshape(result, _rules.reduced(result.shape, axes, keepdims))


def accumulator(name: str, a: RemoteArray, dtype: Any) -> tuple[_tensors.DType, _tensors.DType]:
    """The dtypes in which a sum or product is computed, and given."""
    result = _tensors.wire_dtype(np.sum(np.empty(0, a.dtype), dtype=dtype).dtype)
    is_count = a.dtype == BOOL and result == I64  # and so exact in float64
    return F64 if is_count else floating(name, result), result


@implements("sum")
def total(
    a: RemoteArray, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> RemoteArray:
    refuse("sum", out=out, **rest)
    work, result = accumulator("sum", a, dtype)
    return cast(reduce_by("sum", cast(a, work), axis, keepdims), result)


@implements("count_nonzero")
def count_nonzero(a: RemoteArray, axis: Any = None, *, keepdims: bool = False) -> RemoteArray:
    return total(cast(a, BOOL), axis, keepdims=keepdims)


@implements("any")
def any_true(
    a: RemoteArray, axis: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> RemoteArray:
    refuse("any", out=out, **rest)
    return cast(total(cast(a, BOOL), axis, np.float32, keepdims=keepdims), BOOL)


@implements("all")
def all_true(a: RemoteArray, axis: Any = None, out: Any = None, keepdims: bool = False, **rest: Any) -> Any:
    refuse("all", out=out, **rest)
    return ~any_true(~cast(a, BOOL), axis, keepdims=keepdims)


def _mean_dtype(a: RemoteArray, dtype: Any) -> _tensors.DType:
    return _tensors.wire_dtype(dtype) if dtype is not None else a.dtype if a.dtype.kind in "fc" else F64


@implements("mean")
def mean(
    a: RemoteArray, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> RemoteArray:
    refuse("mean", out=out, **rest)
    result = _mean_dtype(a, dtype)
    a, count = cast(a, floating("mean", result)), _count(a, axis)
    means = apply("divide", reduce_by("sum", a, axis, True), count)
    if count > 1:
        factor = 0.5 ** count.bit_length()
        means = first_finite(means, apply("divide", _scaled_sum(a, axis, factor), count * factor))
    return cast(without_axes(means, axis, keepdims), result)


def _scaled_sum(a: RemoteArray, axis: Any, factor: float) -> RemoteArray:
    """The sum of factor * a, with its dimensions kept. A product with a vector saves a copy of a."""
    axes = _rules.axis_indices(axis, a.ndim)
    if a.ndim > 1 and a.ndim - 1 in axes:
        terms = apply("matmul", a, a.box.full((a.shape[-1], 1), factor, a.dtype))
    elif a.ndim - 2 in axes:
        terms = apply("matmul", a.box.full((1, a.shape[-2]), factor, a.dtype), a)
    else:
        terms = apply("multiply", a, factor)
    return reduce_by("sum", terms, axis, True)


def deviations(a: RemoteArray, axis: Any) -> tuple[Any, RemoteArray, RemoteArray]:
    """Those from the mean times a factor 2^-e that keeps their squares in range; e; and that factor."""
    exponent = exponent_of(reduce_by("norm", a, axis, True))
    factor = power_of_two(apply("negative", exponent))
    scaled: Any = apply("multiply", a, factor)
    scaled -= apply("divide", reduce_by("sum", scaled, axis, True), _count(a, axis))
    return scaled, exponent, factor


def _spread(
    power: int,
    a: RemoteArray,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    **rest: Any,
) -> RemoteArray:
    refuse("var" if power == 2 else "std", out=out, **rest)
    if dtype is not None and (a.dtype.kind == "c" or np.dtype(dtype).kind != "f"):
        raise TypeError("linalgd does not support a dtype in var and std, but a floating one for real data")
    result = _mean_dtype(a, dtype)
    squares, _, factor = deviations(cast(a, floating("var", result)), axis)
    squares *= squares.conj()
    spread = apply(
        "divide", reduce_by("sum", squares, axis, True).real, float(max(_count(a, axis) - ddof, 0))
    )
    spread = apply("divide", apply("divide", spread, factor) if power == 2 else apply("sqrt", spread), factor)
    return cast(without_axes(spread, axis, keepdims), _tensors.real_dtype(result))


@implements("var")
def variance(*args: Any, **kwargs: Any) -> RemoteArray:
    return _spread(2, *args, **kwargs)


@implements("std")
def standard_deviation(*args: Any, **kwargs: Any) -> RemoteArray:
    return _spread(1, *args, **kwargs)


def _extreme(
    op: str, a: RemoteArray, axis: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> RemoteArray:
    """Folds each axis in half until one entry is left. The halves of an odd extent overlap."""
    refuse(op[:3], out=out, **rest)
    if a.dtype.kind == "c":
        raise TypeError(f"linalgd does not support the {op} of complex numbers")
    axes, dtype = _rules.axis_indices(axis, a.ndim), a.dtype
    if not _count(a, axis):
        raise ValueError(f"zero-size array to reduction operation {op} which has no identity")
    a = cast(a, F64 if dtype.kind != "f" and dtype.itemsize < 8 else floating(op[:3], dtype))
    for one in axes:
        while (extent := a.shape[one]) > 1:
            a = apply(op, _layout.cut(a, one, 0, (extent + 1) // 2), _layout.cut(a, one, extent // 2, extent))
    return cast(without_axes(a, axis, keepdims), dtype)


@implements("max", "amax")
def greatest(*args: Any, **kwargs: Any) -> RemoteArray:
    return _extreme("maximum", *args, **kwargs)


@implements("min", "amin")
def least(*args: Any, **kwargs: Any) -> RemoteArray:
    return _extreme("minimum", *args, **kwargs)


def _greatest_or_zero(a: RemoteArray, axis: Any, keepdims: bool) -> RemoteArray:
    return greatest(a, axis, keepdims=keepdims) if _count(a, axis) else total(a, axis, keepdims=keepdims)


def _p_norm(x: RemoteArray, p: float, axis: Any) -> RemoteArray:
    """With its dimensions kept. The entry with the greatest power is scaled to 1."""
    sizes = apply("abs", cast(x, np.promote_types(x.dtype, F64)))
    unit: Any = 1
    if _count(x, axis) and abs(p) > 1 / 16:  # under that, a ratio that underflows would still count
        unit = (greatest if p > 0 else least)(sizes, axis, keepdims=True)
        unit = select(select(apply("isfinite", unit), unit, 0), unit, 1)
    sums = reduce_by("sum", apply("power", apply("divide", sizes, unit), p), axis, True)
    return apply("multiply", apply("power", sums, 1 / p), unit)


@implements("linalg.vector_norm")
def vector_norm(x: RemoteArray, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> RemoteArray:
    if isinstance(ord, str):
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


def _matrix_norm(x: RemoteArray, order: Any, axes: tuple[int, ...], keepdims: bool) -> RemoteArray:
    if order in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if order in (2, -2, "nuc"):
        others = [axis for axis in range(x.ndim) if axis not in axes]
        values: Any = np.linalg.svd(_layout.permute(x, [*others, *axes]), compute_uv=False)
        norms = vector_norm(values, axis=-1, ord={2: np.inf, -2: -np.inf, "nuc": 1}[order])
    elif order in (1, -1, np.inf, -np.inf):
        summed, compared = axes if abs(order) == 1 else axes[::-1]
        sums = vector_norm(x, axis=summed, keepdims=True, ord=1)
        norms = vector_norm(sums, axis=compared, ord=np.inf if order > 0 else -np.inf)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return _layout.reshape(norms, _rules.reduced(x.shape, axes, keepdims))


@implements("linalg.matrix_norm")
def matrix_norm(x: RemoteArray, /, *, keepdims: bool = False, ord: Any = "fro") -> RemoteArray:
    return norm(x, ord, (-2, -1), keepdims)


@implements("linalg.norm")
def norm(x: RemoteArray, ord: Any = None, axis: Any = None, keepdims: bool = False) -> RemoteArray:
    axes = _rules.axis_indices(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return _matrix_norm(x, ord, axes, keepdims)
