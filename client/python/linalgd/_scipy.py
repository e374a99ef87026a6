"""scipy.linalg's solvers for remote arrays, which SciPy itself does not dispatch.

At least one array must be remote. Leading dimensions are a batch. `overwrite_*` and `check_finite` are there
for SciPy's callers and change nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _jobs
from ._array import RemoteArray
from ._tensors import F32, F64, I32, LAPACK_LABELS, DType

_TRANSPOSITIONS = {0: "n", 1: "t", 2: "c", "N": "n", "T": "t", "C": "c"}


def _lapack_type(*arrays: _jobs.Operand) -> DType:
    """As SciPy picks it: single precision wherever that holds the data."""
    dtypes = [_jobs.common_dtype([one]) for one in arrays]
    return np.result_type(*(one if one in LAPACK_LABELS else np.promote_types(one, F32) for one in dtypes))


def _job(op: str, *inputs: object, check: bool = True, **options: Any) -> list[RemoteArray]:
    operands = [_jobs.operand(one) for one in inputs]
    dtype = _lapack_type(operands[0], operands[-1])
    return _jobs.submit(_jobs.session_of(operands), op, operands, options, {"check": check}, dtype)


def _transposition(trans: int | str) -> str:
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANSPOSITIONS[trans]


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[RemoteArray, bool]:
    """The Cholesky factor, with zeros in its other triangle, and `lower`."""
    return _job("cholesky", a, upper=not lower)[0], lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool], b: ArrayLike, overwrite_b: bool = False, check_finite: bool = True
) -> RemoteArray:
    """Solves a x = b from what `cho_factor` gave."""
    factor, lower = c_and_lower
    return _job("cholesky_solve", factor, b, upper=not lower)[0]


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[RemoteArray, RemoteArray]:
    """The packed factors, and pivots that count from 0. A singular matrix fails only in `lu_solve`."""
    lu, pivots = _job("lu", a, check=False)
    return lu, _shifted(pivots, -1)


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> RemoteArray:
    """Solves a x = b from what `lu_factor` gave; with `trans` 1 or 2, for a's transpose or adjoint."""
    lu, pivots = lu_and_piv
    shifted = _shifted(pivots, 1) if isinstance(pivots, RemoteArray) else np.asarray(pivots) + 1
    return _job("lu_solve", lu, shifted, b, trans=_transposition(trans))[0]


def _shifted(pivots: RemoteArray, amount: int) -> RemoteArray:
    return _jobs.cast(_jobs.apply("add", _jobs.cast(pivots, F64), amount), I32)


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
    return _job("triangular_solve", a, b, upper=not lower, **options)[0]
