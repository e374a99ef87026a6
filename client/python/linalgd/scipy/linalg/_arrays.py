"""Norms, and matrices that are built from parts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops
from ..._numpy.shapes import padded
from .._common import arrays, require_finite

__all__ = ["block_diag", "norm", "toeplitz"]

_MOST_BLOCKS = 512  # in one job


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
    batches = [one.shape[:-2] for one in blocks]
    if len(set(batches)) > 1:
        batch = np.broadcast_shapes(*batches)
        blocks = [np.broadcast_to(one, (*batch, *one.shape[-2:])) for one in blocks]
    dtype = np.result_type(*[one.dtype for one in blocks])
    while True:
        groups = [blocks[start : start + _MOST_BLOCKS] for start in range(0, len(blocks), _MOST_BLOCKS)]
        blocks = [_ops.started("block_diagonal", group, dtype, {})[0] for group in groups]
        if len(blocks) == 1:
            return blocks[0]


def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Any:
    """The matrix with the first column c, the first row r but for r[0], and constant diagonals.

    Without r it is Hermitian, but for c[0].
    """
    column, row = arrays(c, r)
    column = padded(column, 1)
    row = column.conj() if row is None else padded(row, 1)
    return _ops.started("toeplitz", (column, row), np.promote_types(column.dtype, row.dtype), {})[0]
