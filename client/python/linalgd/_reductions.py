"""NumPy's sums, statistics and norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import _layout, _rules, _tensors
from ._array import RemoteArray, implements, refuse
from ._jobs import apply, cast
from ._tensors import BOOL, F64, I64
from ._ufuncs import floating


def _count(a: RemoteArray, axis: Any) -> int:
    return math.prod(a.shape[one] for one in _rules.axis_indices(axis, a.ndim))


def reduce_by(op: str, a: RemoteArray, axis: Any, keepdims: bool) -> RemoteArray:
    """The daemon's `sum` or `norm`."""
    axes = _rules.axis_indices(axis, a.ndim)
    if not axes:
        return a.copy() if op == "sum" else apply("abs", a)
    return apply(op, a, axis=None if axis is None else axes, keepdims=bool(keepdims))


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
    sums = reduce_by("sum", cast(a, floating("mean", result)), axis, keepdims)
    return cast(apply("divide", sums, _count(a, axis)), result)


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
    a = cast(a, floating("var", result))
    length = reduce_by("norm", apply("subtract", a, mean(a, axis, keepdims=True)), axis, keepdims)
    deviation = apply("divide", length, math.sqrt(max(_count(a, axis) - ddof, 0)))
    return cast(
        apply("multiply", deviation, deviation) if power == 2 else deviation, _tensors.real_dtype(result)
    )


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
    return cast(_layout.reshape(a, _rules.reduced(a.shape, axes, keepdims)), dtype)


@implements("max", "amax")
def greatest(*args: Any, **kwargs: Any) -> RemoteArray:
    return _extreme("maximum", *args, **kwargs)


@implements("min", "amin")
def least(*args: Any, **kwargs: Any) -> RemoteArray:
    return _extreme("minimum", *args, **kwargs)


def _greatest_or_zero(a: RemoteArray, axis: Any, keepdims: bool) -> RemoteArray:
    return greatest(a, axis, keepdims=keepdims) if _count(a, axis) else total(a, axis, keepdims=keepdims)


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
        powers = apply("power", apply("abs", x), float(ord))
        norms = apply("power", reduce_by("sum", powers, axis, keepdims), 1 / float(ord))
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
