"""Norms, and matrices that are built from parts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops, _rules
from ..._numpy import creation
from ..._numpy.shapes import padded
from .._common import arrays, require_finite

__all__ = ["block_diag", "norm", "toeplitz"]


def norm(
    a: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    """As np.linalg.norm."""
    (x,) = arrays(a)
    if not check_finite:
        return np.linalg.norm(x, ord, axis, keepdims)
    if ord not in (None, "fro") or not _ops.waits(x):
        return np.linalg.norm(require_finite(x), ord, axis, keepdims)
    # A finite sum of squares vouches for its terms, which spares a pass.
    norms: Any = np.linalg.norm(x, ord, axis, keepdims)
    if not (np.isfinite(norms).all() if norms.ndim else math.isfinite(norms)):
        require_finite(x)
    return norms


def block_diag(*arrs: ArrayLike) -> Any:
    """The matrix with these blocks along its diagonal. A vector is one row."""
    blocks = [padded(one, 2) for one in arrays(*(arrs or [[]]))]
    batch = np.broadcast_shapes(*(one.shape[:-2] for one in blocks))
    extents = (sum(one.shape[axis] for one in blocks) for axis in (-2, -1))
    whole = creation.zeros(blocks[0], (*batch, *extents), np.result_type(*(one.dtype for one in blocks)))
    top = left = 0
    for block in blocks:
        rows, columns = block.shape[-2:]
        whole[..., top : top + rows, left : left + columns] = block
        top, left = top + rows, left + columns
    return whole


def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Any:
    """The matrix with the first column c, the first row r but for r[0], and constant diagonals.

    Without r it is Hermitian, but for c[0].
    """
    column, row = arrays(c, r)
    column = padded(column, 1)
    row = column.conj() if row is None else padded(row, 1)
    batch = _rules.broadcast(column.shape[:-1], row.shape[:-1])
    shape = (*batch, column.shape[-1], row.shape[-1])
    if 0 in shape:
        return creation.zeros(column, shape, np.result_type(column.dtype, row.dtype))
    parts = [column[..., ::-1], row[..., 1:]]
    if batch:
        parts = [np.broadcast_to(one, (*batch, one.shape[-1])) for one in parts]
    # Each row starts one place earlier in this line.
    line = _ops.apply("concatenate", *parts, axis=len(batch))
    return _ops.strided(line, shape, (*_ops.strides_of(line)[:-1], -1, 1), shape[-2] - 1).copy()
