"""Diagonals and triangles."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .. import _ops
from .._dispatch import implements
from .._rules import axis_indices
from . import creation
from .arguments import array_of, changes_array, of_array


def diagonal_view(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, writeable: bool = True) -> Any:
    """Its last axis is the diagonal."""
    axes, offset = axis_indices((axis1, axis2), a.ndim), operator.index(offset)
    corner = np.moveaxis(a, axes, (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    *strides, down, across = _ops.strides_of(corner)
    shape = (*corner.shape[:-2], min(corner.shape[-2:]))
    return _ops.strided(corner, shape, (*strides, down + across), writeable=writeable)


@implements("diagonal")
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return diagonal_view(a, offset, axis1, axis2, writeable=False)


@of_array("trace")
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None) -> Any:
    return np.sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


implements("linalg.diagonal")(lambda x, /, *, offset=0: diagonal(x, offset, -2, -1))
implements("linalg.trace")(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))


@implements("diag")
def diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    square = creation.zeros(v, (v.size + abs(operator.index(k)),) * 2, v.dtype)
    diagonal_view(square, k)[...] = v
    return square


implements("diagflat")(lambda v, k=0: diag(v.reshape(-1), k))


def _order_of_cube(a: Any) -> int:
    if a.ndim < 2 or len(set(a.shape)) > 1:
        raise ValueError(f"the array must have two or more dimensions of equal length, not {a.shape}")
    return int(a.shape[0])


@changes_array("fill_diagonal")
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    count = min(a.shape) if a.ndim == 2 else _order_of_cube(a)
    if wrap and a.ndim == 2:
        np.put(a, creation.arange(a, 0, a.size, a.shape[1] + 1), val)
    elif (values := array_of(val)).size:
        view = _ops.strided(a, (count,), (sum(_ops.strides_of(a)),))
        view[...] = np.resize(values, count) if values.ndim else val


implements("diag_indices_from")(lambda arr: (creation.arange(arr, _order_of_cube(arr)),) * arr.ndim)


def _triangle_mask(m: Any, k: Any, side: np.ufunc) -> Any:
    if not m.ndim:
        raise TypeError("a triangle takes an array of at least one dimension")
    return side(creation.diagonal_offsets(m, *(m.shape * 2)[-2:]), k)


implements("tril")(lambda m, k=0: np.where(_triangle_mask(m, k, np.less_equal), m, np.zeros((), m.dtype)))
implements("triu")(lambda m, k=0: np.where(_triangle_mask(m, k, np.greater_equal), m, np.zeros((), m.dtype)))


def _triangle_indices(arr: Any, k: Any, side: np.ufunc) -> Any:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return np.nonzero(_triangle_mask(arr, k, side))


implements("tril_indices_from")(lambda arr, k=0: _triangle_indices(arr, k, np.less_equal))
implements("triu_indices_from")(lambda arr, k=0: _triangle_indices(arr, k, np.greater_equal))
