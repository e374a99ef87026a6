"""Cholesky and LU factors, and solving with them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops
from ..._numpy.shapes import padded
from ..._tensors import I32, Array, real_dtype
from .._common import (
    NOT_FINITE,
    arrays,
    info_of,
    lapack_type,
    note_finite,
    require_finite,
    require_square,
    run,
    warn,
)

__all__ = ["cho_factor", "cho_solve", "cholesky", "lu", "lu_factor", "lu_solve", "solve_triangular"]

_TRANSPOSITIONS = {0: "n", 1: "t", 2: "c", "N": "n", "T": "t", "C": "c"}


def _transposition(trans: int | str) -> str:
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANSPOSITIONS[trans]


def cholesky(a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """U with a = U^H U, from a's upper triangle; or with `lower`, L with a = L L^H from its lower one."""
    matrix = padded(arrays(a)[0], 2)
    require_square(matrix)
    (factor,) = run("cholesky", matrix, check_finite=check_finite, upper=not lower)
    if _ops.waits(factor):
        note_finite(factor)
    return factor


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    """The Cholesky factor, with zeros in its other triangle, and `lower`."""
    return cholesky(a, lower, overwrite_a, check_finite), lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool], b: ArrayLike, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    """Solves a x = b from what `cho_factor` gave."""
    factor, lower = c_and_lower
    return run("cholesky_solve", *arrays(factor, b), check_finite=check_finite, upper=not lower)[0]


def _factor(a: ArrayLike, check_finite: bool) -> tuple[Any, Any, Array | None]:
    """The op's factors, pivots and info. A singular matrix is no failure."""
    (matrix,) = arrays(a)
    if matrix.ndim < 2:
        raise ValueError(f"a must be at least two-dimensional, and has the shape {matrix.shape}")
    packed, pivots = run("lu", matrix, check_finite=check_finite, screened=1, check=False)
    if check_finite and not _ops.waits(packed):
        packed = require_finite(packed)  # factors that have failed are NaN
    info = info_of(packed)
    if info is not None and (info < (0 if check_finite else NOT_FINITE)).any():
        raise np.linalg.LinAlgError("the LU factors overflow, or grow too much to be accurate")
    return packed, pivots, info


def lu(
    a: ArrayLike,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Any, ...]:
    """p, l and u with a = p l u. With `p_indices`, a = l[p] u. With `permute_l`, just p l and u."""
    packed, pivots, _ = _factor(a, check_finite)
    rows, lower, upper = _ops.apply_all("lu_unpack", packed, pivots)
    count = rows.shape[-1]
    rows = _ops.bounded(rows, 0, max(count - 1, 0))
    if permute_l:
        return _ops.take_along_axis(lower, rows[..., None], -2), upper
    if p_indices:
        return rows.astype(I32), lower, upper
    return (rows[..., None] == np.arange(count)).astype(real_dtype(packed.dtype)), lower, upper


def lu_factor(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Any, Any]:
    """The packed factors, and pivots that count from 0. A singular matrix warns, and fails in `lu_solve`."""
    packed, pivots, info = _factor(a, check_finite)
    if info is not None and (info > 0).any():
        warn(f"Diagonal number {info[info > 0][0]} is exactly zero. Singular matrix.")
    return packed, pivots - 1


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """Solves a x = b from what `lu_factor` gave; with `trans` 1 or 2, for a's transpose or adjoint."""
    packed, pivots, b = arrays(*lu_and_piv, b)
    options: dict[str, Any] = {
        "dtype": lapack_type(packed, b),
        "trans": _transposition(trans),
        "zero_based": True,
    }
    # SciPy trusts the factors.
    return run("lu_solve", packed, pivots, b, check_finite=check_finite, screened=2, **options)[0]


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """Solves a x = b for a triangular a."""
    options: dict[str, Any] = {"trans": _transposition(trans), "unit_diagonal": bool(unit_diagonal)}
    return run("triangular_solve", *arrays(a, b), check_finite=check_finite, upper=not lower, **options)[0]
