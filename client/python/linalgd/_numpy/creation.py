"""New arrays, made in the daemon. `like` is a remote array or a box, and says where."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from .. import _ops, _rules, _tensors
from .._array import RemoteArray
from .._dispatch import implements
from .._tensors import F64, I64
from .arguments import NUMPY_1, array_of, converted, first_remote, guarded, inexact, local, operand_of, remote
from .shapes import padded


def _check_device(like: Any, device: Any) -> None:
    if device is not None and device is not getattr(like, "box", like):
        raise ValueError(f"the device must be the array's own box, not {device!r}; Box.put moves an array")


def _is_column_major(order: Any) -> bool:
    if order not in (None, "C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return bool(order == "F")


@implements("full", like=True)
def full(
    like: Any, shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Any:
    _check_device(like, device)
    shape, value = _rules.new_shape(shape), operand_of(fill_value)
    if isinstance(value, RemoteArray) or np.ndim(value):
        dtype = _tensors.wire_dtype(value.dtype if dtype is None else dtype)
        return np.broadcast_to(_ops.to_remote(like, converted(value, dtype)), shape).copy(order)
    if _is_column_major(order):
        return full(like, shape[::-1], value, dtype).T
    element = _tensors.local_array(np.full((), value, dtype))
    return _ops.create(like, "full", shape=shape, dtype=element.dtype, value=_tensors.number(element.item()))


@implements("zeros", "empty", like=True)
def zeros(like: Any, shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
    return full(like, shape, 0, np.dtype(dtype), order, device=device)


@implements("ones", like=True)
def ones(like: Any, shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
    return full(like, shape, 1, np.dtype(dtype), order, device=device)


@implements("full_like")
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(a, shape, fill_value, dtype, order, device=device)


implements("zeros_like", "empty_like")(lambda a, *args, **kwargs: full_like(a, 0, *args, **kwargs))
implements("ones_like")(lambda a, *args, **kwargs: full_like(a, 1, *args, **kwargs))


# Conversions


@implements("copy")
def copy(a: Any, order: Any = "K", subok: bool = False) -> Any:
    return a.copy(order)


@implements("astype")
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    _check_device(x, device)
    return x.astype(dtype, copy=copy)


@implements("asarray", "asanyarray", like=True)
def asarray(
    like: Any, a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Any:
    _check_device(like, device)
    _is_column_major(order)
    if first_remote([a]) is None:
        result = _ops.to_remote(like, a if dtype is None or hasattr(a, "_mask") else np.asarray(a, dtype))
    else:
        result = _ops.to_remote(like, array_of(a))
        result = result if dtype is None else converted(result, dtype)
        result = result.astype(result.dtype, order or "K", copy=False)
    if copy is False and result is not a:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return result.copy() if copy and result is a else result


@implements("array", like=True)
def array(
    like: Any,
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Any:
    return padded(asarray(like, object, dtype, order, copy=None if NUMPY_1 and not copy else copy), ndmin)


implements("ascontiguousarray", like=True)(
    lambda like, a, dtype=None: padded(asarray(like, a, dtype, "C"), 1)
)


# Sequences


@implements("arange", like=True)
def arange(
    like: Any, start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None
) -> Any:
    _check_device(like, device)
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified.")
    given = [
        np.asarray(local(one)) for one in (0 if start is None else start, stop, 1 if step is None else step)
    ]
    dtype = _tensors.wire_dtype(
        np.result_type(I64, *(one.dtype for one in given)) if dtype is None else dtype
    )
    start, stop, step = (one.item() for one in given)
    if all(isinstance(one, int) for one in (start, stop, step)):
        count = max(-((start - stop) // step), 0)
    elif math.isfinite(steps := (stop - start) / step):
        count = max(math.ceil(steps), 0)
    else:
        raise ValueError(f"arange: cannot compute the length from {start} to {stop} in steps of {step}")
    if dtype.kind not in "iu":  # NumPy's step is the difference of the first two values
        step = (start + step) - start if count > 1 else 0
        return converted(_ops.create(like, "arange", count=count, start=start, step=step, dtype=F64), dtype)
    start, step = int(start) if count else 0, int(start + step) - int(start) if count > 1 else 0
    return _ops.create(like, "arange", count=count, start=start, step=step, dtype=dtype)


def linspace_on(
    like: Any,
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    _check_device(like, device)
    if (num := operator.index(num)) < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    ends = [operand_of(start), operand_of(stop)]
    work = inexact(_ops.common_dtype([*ends, 1.0]))
    start, stop = (converted(array_of(one), work) for one in ends)
    intervals = num - bool(endpoint)
    step = (stop - start) / intervals if intervals > 0 else np.nan
    values: Any
    if work.kind == "f" and first_remote(ends) is None and not (start.ndim or stop.ndim):
        bounds = {"start": float(start), "stop": float(stop), "endpoint": bool(endpoint)}
        values = _ops.create(like, "linspace", count=num, dtype=work, **bounds)
    else:
        counts = arange(like, num).reshape((-1,) + (1,) * max(start.ndim, stop.ndim))
        values = counts.astype(work) * (step if intervals > 0 else stop - start) + start
        values = np.where(counts == intervals, stop, values) if endpoint and num > 1 else values
    values = np.moveaxis(values, 0, axis)
    if dtype is not None:
        values = converted(np.floor(values) if np.dtype(dtype).kind in "iu" else values, dtype)
    return (values, step) if retstep else values


@implements("linspace")
def linspace(start: Any, stop: Any, *args: Any, **kwargs: Any) -> Any:
    return linspace_on(first_remote([start, stop]), start, stop, *args, **kwargs)


@implements("logspace")
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base):
        raise TypeError("linalgd does not support logspace with an array for its base")
    values = np.power(
        base, linspace_on(first_remote([start, stop, base]), start, stop, num, endpoint, axis=axis)
    )
    return values if dtype is None else converted(values, dtype)


@implements("geomspace")
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    start, stop = remote(start, stop)
    work = _ops.common_dtype([start, stop, np.zeros(())])
    start, stop = converted(start, work), converted(stop, work)
    sign = guarded(
        start / abs(start), np.all((start != 0) & (stop != 0)), "Geometric sequence cannot include zero"
    )
    values = sign * logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    values[:1] = start
    if endpoint and num > 1:
        values[-1] = stop
    return converted(np.moveaxis(values, 0, axis), work if dtype is None else dtype)


@implements("fromfunction", like=True)
def fromfunction(like: Any, function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*np.meshgrid(*(arange(like, n, dtype=dtype) for n in shape), indexing="ij"), **kwargs)


# Patterns


def diagonal_offsets(like: Any, rows: int, columns: int) -> Any:
    """For each entry of a matrix, which diagonal it is on. It stays an expression of two vectors."""
    rows, columns = _rules.new_shape((rows, columns))
    return arange(like, columns) - arange(like, rows)[:, None]


@implements("eye", like=True)
def eye(
    like: Any, N: int, M: Any = None, k: int = 0, dtype: Any = float, order: Any = "C", *, device: Any = None
) -> Any:
    _check_device(like, device)
    shape, k = _rules.new_shape((N, N if M is None else M)), operator.index(k)
    if _is_column_major(order):
        return eye(like, shape[1], shape[0], -k, dtype).T
    if k:
        return (diagonal_offsets(like, *shape) == k).astype(np.dtype(dtype))
    return _ops.create(like, "eye", shape=shape, dtype=np.dtype(dtype))


implements("identity", like=True)(lambda like, n, dtype=None: eye(like, n, dtype=dtype))


@implements("tri", like=True)
def tri(like: Any, N: int, M: Any = None, k: int = 0, dtype: Any = float) -> Any:
    return converted(diagonal_offsets(like, N, N if M is None else M) <= k, np.dtype(dtype))
