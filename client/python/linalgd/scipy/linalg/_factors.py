"""Cholesky and LU factors, and solving with them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops
from .._common import NOT_FINITE, arrays, info_of, lapack_type, require_finite, run, warn

__all__ = ["cho_factor", "cho_solve", "lu_factor", "lu_solve", "solve_triangular"]

_TRANSPOSITIONS = {0: "n", 1: "t", 2: "c", "N": "n", "T": "t", "C": "c"}


def _transposition(trans: int | str) -> str:
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANSPOSITIONS[trans]


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    """The Cholesky factor, with zeros in its other triangle, and `lower`."""
    return run("cholesky", *arrays(a), check_finite=check_finite, upper=not lower)[0], lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool], b: ArrayLike, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    """Solves a x = b from what `cho_factor` gave."""
    factor, lower = c_and_lower
    return run("cholesky_solve", *arrays(factor, b), check_finite=check_finite, upper=not lower)[0]


def lu_factor(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Any, Any]:
    """The packed factors, and pivots that count from 0. A singular matrix warns, and fails in `lu_solve`."""
    lu, pivots = run("lu", *arrays(a), screened=1, check=False, check_finite=check_finite)
    if not _ops.waits(lu):
        if check_finite:  # factors that have failed are NaN
            lu = require_finite(lu)
    elif (info := info_of(lu)) is not None:
        if (info < (0 if check_finite else NOT_FINITE)).any():
            raise np.linalg.LinAlgError("lu_factor: the factors overflow, or grow too much to be accurate")
        if (info > 0).any():
            warn(f"Diagonal number {info[info > 0][0]} is exactly zero. Singular matrix.")
    return lu, pivots - 1


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """Solves a x = b from what `lu_factor` gave; with `trans` 1 or 2, for a's transpose or adjoint."""
    lu, pivots, b = arrays(*lu_and_piv, b)
    options: dict[str, Any] = {"dtype": lapack_type(lu, b), "trans": _transposition(trans)}
    # SciPy trusts the factors.
    return run("lu_solve", lu, pivots + 1, b, check_finite=check_finite, screened=2, **options)[0]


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
