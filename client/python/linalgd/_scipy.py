"""scipy.linalg's solvers for remote arrays, which SciPy itself does not dispatch.

At least one array must be remote. Leading dimensions are a batch. `overwrite_*` is there for SciPy's
callers and changes nothing.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _ops
from ._array import RemoteArray
from ._numpy.arguments import array_of
from ._tensors import F32, F64, DType

_NOT_FINITE = -1  # a matrix's info; other failures that leave no factors are below it
_TRANSPOSITIONS = {0: "n", 1: "t", 2: "c", "N": "n", "T": "t", "C": "c"}


def _lapack_type(*arrays: Any) -> DType:
    """As SciPy picks it: single precision wherever that holds the data."""
    return np.result_type(*(np.promote_types(one.dtype, F32) for one in arrays))


def _require_finite(arrays: list[Any], last: Any) -> Any:
    """Raises SciPy's error for NaN or Inf. In a pipeline, the copy of `last` that it gives fails instead."""
    for one in arrays:
        finite = np.isfinite(one).all()
        if isinstance(finite, RemoteArray) and not _ops.waits(finite):
            # A factorization is what fails as not_finite.
            one_or_nan = np.where(finite, np.ones((1, 1)), np.nan)
            (root,) = _ops.checked("cholesky", one_or_nan, dtype=F64, what="check_finite")
            last = np.where(root.reshape(()), last, last)
        elif not finite:
            raise ValueError("array must not contain infs or NaNs")
    return last


def _job(op: str, *inputs: object, check_finite: bool, **options: Any) -> list[RemoteArray]:
    arrays = [array_of(one) for one in inputs]
    dtype = _lapack_type(arrays[0], arrays[-1])
    if check_finite:  # SciPy trusts the factors in lu_solve
        arrays[-1] = _require_finite(arrays[-1:] if op == "lu_solve" else arrays, arrays[-1])
    return _ops.checked(op, *arrays, dtype=dtype, settings={"check": op != "lu"}, **options)


def _warn_of_singular(pivot: int) -> None:
    try:
        from scipy.linalg import LinAlgWarning as category
    except ImportError:
        category = RuntimeWarning  # its base
    warnings.warn(f"Diagonal number {pivot} is exactly zero. Singular matrix.", category, stacklevel=3)


def _transposition(trans: int | str) -> str:
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANSPOSITIONS[trans]


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[RemoteArray, bool]:
    """The Cholesky factor, with zeros in its other triangle, and `lower`."""
    return _job("cholesky", a, check_finite=check_finite, upper=not lower)[0], lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool], b: ArrayLike, overwrite_b: bool = False, check_finite: bool = True
) -> RemoteArray:
    """Solves a x = b from what `cho_factor` gave."""
    factor, lower = c_and_lower
    return _job("cholesky_solve", factor, b, check_finite=check_finite, upper=not lower)[0]


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[RemoteArray, RemoteArray]:
    """The packed factors, and pivots that count from 0. A singular matrix warns, and fails in `lu_solve`."""
    lu, pivots = _job("lu", a, check_finite=check_finite)
    if not _ops.waits(lu):
        if check_finite:  # factors that have failed are NaN
            lu = _require_finite([lu], lu)
    elif (info := lu.wait().info) is not None:
        if (info < (0 if check_finite else _NOT_FINITE)).any():
            raise np.linalg.LinAlgError("lu_factor: the factors overflow, or grow too much to be accurate")
        if (info > 0).any():
            _warn_of_singular(info[info > 0][0])
    return lu, pivots - 1


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> RemoteArray:
    """Solves a x = b from what `lu_factor` gave; with `trans` 1 or 2, for a's transpose or adjoint."""
    lu, pivots = lu_and_piv
    shifted = array_of(pivots) + 1
    return _job("lu_solve", lu, shifted, b, check_finite=check_finite, trans=_transposition(trans))[0]


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> RemoteArray:
    """Solves a x = b for a triangular a."""
    options: dict[str, Any] = {"trans": _transposition(trans), "unit_diagonal": bool(unit_diagonal)}
    return _job("triangular_solve", a, b, check_finite=check_finite, upper=not lower, **options)[0]
