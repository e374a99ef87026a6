"""scipy.linalg's solvers for remote arrays, which SciPy itself does not dispatch.

At least one array must be remote. Leading dimensions are a batch. `overwrite_*` is there for SciPy's
callers and changes nothing.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _jobs, _layout
from ._array import RemoteArray, unwrap
from ._reductions import all_true
from ._session import Value
from ._tensors import F32, F64, I32, DType
from ._ufuncs import call, select

_NOT_FINITE = -1  # a matrix's info; other failures that leave no factors are below it
_TRANSPOSITIONS = {0: "n", 1: "t", 2: "c", "N": "n", "T": "t", "C": "c"}


def _lapack_type(*arrays: _jobs.Operand) -> DType:
    """As SciPy picks it: single precision wherever that holds the data."""
    return np.result_type(*(np.promote_types(_jobs.common_dtype([one]), F32) for one in arrays))


def _require_finite(operands: list[_jobs.Operand], last: _jobs.Operand) -> Any:
    """Raises SciPy's error for NaN or Inf. In a pipeline, the copy of `last` that it gives fails instead."""
    for one in operands:
        finite = all_true(call(np.isfinite, one)) if isinstance(one, Value) else np.isfinite(one).all()
        if isinstance(finite, Value) and not _jobs.waits(finite):
            # Only a factorization can fail a job on account of a value.
            one_or_nan = select(finite, np.ones((1, 1)), np.nan)
            root = _jobs.submit(finite.session, "cholesky", [one_or_nan], {}, what="check_finite")[0]
            last = select(_layout.reshape(root, ()), last, last)
        elif not finite:
            raise ValueError("array must not contain infs or NaNs")
    return last


def _job(op: str, *inputs: object, check_finite: bool, **options: Any) -> list[RemoteArray]:
    operands = [_jobs.operand(unwrap(one)) for one in inputs]
    dtype = _lapack_type(operands[0], operands[-1])
    if check_finite:  # SciPy trusts the factors in lu_solve
        operands[-1] = _require_finite(operands[-1:] if op == "lu_solve" else operands, operands[-1])
    outputs = _jobs.submit_checked(op, operands, options, {"check": op != "lu"}, dtype)
    connection = next(one._connection for one in inputs if isinstance(one, RemoteArray))
    return [RemoteArray(connection, one) for one in outputs]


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
    if not _jobs.waits(lu._value):
        if check_finite:  # factors that have failed are NaN
            lu = RemoteArray(lu._connection, _require_finite([lu._value], lu._value))
    elif (info := lu.wait().info) is not None:
        if (info < (0 if check_finite else _NOT_FINITE)).any():
            raise np.linalg.LinAlgError("lu_factor: the factors overflow, or grow too much to be accurate")
        if (info > 0).any():
            _warn_of_singular(info[info > 0][0])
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
    return _job("lu_solve", lu, shifted, b, check_finite=check_finite, trans=_transposition(trans))[0]


def _shifted(pivots: RemoteArray, amount: int) -> RemoteArray:
    shifted = _jobs.apply("add", _jobs.cast(pivots._value, F64), amount)
    return RemoteArray(pivots._connection, _jobs.cast(shifted, I32))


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
