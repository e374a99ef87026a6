"""NumPy's functions that are a few lines on top of its reductions and ufuncs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import _jobs, _layout, _rules, _tensors
from ._array import RemoteArray, implements, refuse
from ._jobs import apply, cast
from ._layout import cut
from ._reductions import accumulator, greatest, least
from ._tensors import BOOL, F64, I64
from ._ufuncs import select


@implements("prod")
def product(
    a: RemoteArray, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, **rest: Any
) -> RemoteArray:
    """Folds each axis in half until one entry is left."""
    refuse("prod", out=out, **rest)
    axes, (work, result) = _rules.axis_indices(axis, a.ndim), accumulator("prod", a, dtype)
    shape = _rules.reduced(a.shape, axes, keepdims)
    if not a.size:
        return a.box.ones(shape, result)
    a = cast(a, work)
    for one in axes:
        while half := (extent := a.shape[one]) // 2:
            pairs = apply("multiply", cut(a, one, 0, half), cut(a, one, half, 2 * half))
            a = _layout.join([pairs, cut(a, one, extent - 1, extent)], one) if extent % 2 else pairs
    return cast(_layout.reshape(a, shape), result)


@implements("cumsum")
def running_total(a: RemoteArray, axis: Any = None, dtype: Any = None, out: Any = None) -> RemoteArray:
    """Each pass doubles the number of entries that a sum covers."""
    refuse("cumsum", out=out)
    work, result = accumulator("cumsum", a, dtype)
    a = cast(_layout.reshape(a, a.size if axis is None else a.shape), work)
    axis = _rules.axis_index(axis or 0, a.ndim)
    extent, reach = a.shape[axis], 1
    while reach < extent:
        sums = apply("add", cut(a, axis, 0, extent - reach), cut(a, axis, reach, extent))
        a, reach = _layout.join([cut(a, axis, 0, reach), sums], axis), 2 * reach
    return cast(a, result)


@implements("diff")
def diff(a: Any, n: int = 1, axis: int = -1, **rest: Any) -> Any:
    refuse("diff", **rest)
    if n < 0 or not a.ndim:
        raise ValueError("diff takes an order that is not negative, and at least one dimension")
    axis = _rules.axis_index(axis, a.ndim)
    for _ in range(min(n, extent := a.shape[axis])):
        later, earlier = cut(a, axis, 1, extent), cut(a, axis, 0, extent - 1)
        a, extent = later ^ earlier if a.dtype == BOOL else later - earlier, extent - 1
    return a


def _position_of(
    name: str, a: RemoteArray, axis: Any = None, out: Any = None, *, keepdims: bool = False
) -> RemoteArray:
    """The first extreme, or the first NaN."""
    refuse(name, out=out)
    shape = _rules.reduced(a.shape, _rules.axis_indices(axis, a.ndim), keepdims)
    axis, extents = (0, (a.size,)) if axis is None else (_rules.axis_index(axis, a.ndim), a.shape)
    a = _layout.reshape(a, _layout.around(extents, axis))
    hits = (a == (greatest if name == "argmax" else least)(a, 1, keepdims=True)) | np.isnan(a)
    extent = a.shape[1]
    side = math.isqrt(extent) + 1  # the positions are made in the daemon, from two vectors this long
    digits = np.arange(side, dtype=float)
    positions = (a.box.put(side * digits[:, None]) + digits).reshape(-1, 1)[:extent]
    return _layout.reshape(cast(least(select(hits, positions, extent), 1), I64), shape)


implements("argmax")(lambda *args, **kwargs: _position_of("argmax", *args, **kwargs))
implements("argmin")(lambda *args, **kwargs: _position_of("argmin", *args, **kwargs))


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
) -> RemoteArray:
    refuse("cov", fweights=fweights, aweights=aweights)
    parts = _jobs.remote(m) if y is None else _jobs.remote(m, y)
    if any(one.ndim > 2 for one in parts):
        raise ValueError("cov takes at most 2 dimensions")
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if not rowvar and any(one.ndim == 2 and len(one) == 1 for one in parts):
        raise NotImplementedError("linalgd does not support cov of one row with rowvar=False")
    kind = _tensors.wire_dtype(np.result_type(F64, *(one.dtype for one in parts)) if dtype is None else dtype)
    rows = [one.reshape(1, one.size) if one.ndim < 2 else one if rowvar else one.T for one in parts]
    x = cast(rows[0] if y is None else _layout.join(rows, 0), kind)
    x = x - x.mean(1, keepdims=True)
    freedom = max(x.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return cast(apply("divide", apply("matmul", x, x, trans_b="c"), freedom), kind).squeeze()


@implements("corrcoef")
def correlation(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = covariance(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = np.sqrt(c.diagonal().real)
    c = c / deviations[:, None] / deviations
    return c.clip(-1, 1) if c.dtype.kind == "f" else c.real.clip(-1, 1) + 1j * c.imag.clip(-1, 1)


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x: Any = _jobs.operand(a)
    y: Any = _jobs.operand(b)
    if _jobs.common_dtype([y]).kind not in "fc":
        y = y * 1.0
    with np.errstate(invalid="ignore"):
        close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return close | np.isnan(x) & np.isnan(y) if equal_nan else close


implements("allclose")(lambda *args, **kwargs: isclose(*args, **kwargs).all())


@implements("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = _jobs.remote(a1, a2)
    if x.shape != y.shape:
        return x.box.full((), False)
    equal: Any = x == y
    return (equal | np.isnan(x) & np.isnan(y) if equal_nan else equal).all()
