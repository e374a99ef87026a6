"""The Schur form, and the functions of a matrix that rest on it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ... import _ops
from ..._tensors import F32, F64, Array, DType
from .._common import arrays, info_of, require_square, run, scipy_class, warn

__all__ = ["logm", "schur", "sqrtm"]

# As in protocol/ops/info.h.
_NO_RESULT = -11
_NEGATIVE, _SINGULAR, _ILL_CONDITIONED = 1, 2, 4

_REGIONS = {None: "none", "lhp": "left", "rhp": "right", "iuc": "inside", "ouc": "outside"}
_MAX_SMALL_ORDER = 16  # up to which the CPU's Schur method is quicker than eigh
_NOT_GIVEN: Any = object()
NO_SCHUR_FORM = "Schur form not found. Possibly ill-conditioned."


class LogmExactlySingularWarning(UserWarning):
    """Stands for SciPy's where that is not installed."""


class LogmNearlySingularWarning(UserWarning):
    """Stands for SciPy's where that is not installed."""


def inexact_type(*given: Any) -> DType:
    """Integers of any width count as doubles."""
    return np.result_type(*(F64 if a.dtype.kind in "iu" else np.promote_types(a.dtype, F32) for a in given))


def run_unchecked(op: str, /, *inputs: Any, dtype: DType, **options: Any) -> tuple[list[Any], Array]:
    """A job's outputs, and its distinct infos but 0. In a pipeline a bad matrix fails the job instead."""
    outputs = run(op, *inputs, dtype=dtype, check=not all(map(_ops.waits, inputs)), **options)
    info = info_of(outputs[0])
    return outputs, np.empty(0, np.int32) if info is None else np.unique(info[info != 0])


def schur(
    a: Any,
    output: str = "real",
    lwork: int | None = None,
    overwrite_a: bool = False,
    sort: Any = None,
    check_finite: bool = True,
) -> tuple[Any, ...]:
    """T and Z with a = Z T Z^H. With `sort`, also how many eigenvalues it has put first."""
    if output not in ("real", "complex", "r", "c"):
        raise ValueError(f"argument must be 'real', or 'complex', not {output!r}")
    if callable(sort):
        raise NotImplementedError(
            "schur cannot call a function on the daemon; sort by 'lhp', 'rhp', 'iuc' or 'ouc'"
        )
    if not (sort is None or isinstance(sort, str)) or sort not in _REGIONS:
        raise ValueError(f"sort must be None, 'lhp', 'rhp', 'iuc' or 'ouc', not {sort!r}")
    if lwork not in (None, -1):
        raise NotImplementedError("schur does not support lwork: the daemon sizes its own workspace")
    (a,) = arrays(a)
    n = require_square(a)
    dtype = np.promote_types(inexact_type(a), F32 if output[0] == "r" else np.complex64)
    outputs, failures = run_unchecked(
        "schur", a, dtype=dtype, check_finite=check_finite, screened=1, sort=_REGIONS[sort]
    )
    if n + 1 in failures:
        raise LinAlgError("Eigenvalues could not be separated for reordering.")
    if n + 2 in failures:
        raise LinAlgError("Leading eigenvalues do not satisfy sort condition.")
    if failures.size:
        raise LinAlgError(NO_SCHUR_FORM)
    if sort and a.ndim == 2 and _ops.waits(a):
        outputs[2] = int(outputs[2])
    return tuple(outputs)


def _suits_eigh(a: Any) -> bool:
    if a.size == 0 or not _ops.waits(a):
        return False
    has_gpu = any(device["name"] != "cpu" for device in a.box.hello["devices"])
    return (has_gpu or a.shape[-1] > _MAX_SMALL_ORDER) and bool((a == a.mT.conj()).all())


def _principal(op: str, a: Any, dtype: DType) -> tuple[Any, int, bool]:
    """The result, the flags of all its matrices together, and whether any has no finite result.

    A pipeline cannot learn whether a real matrix has a real result, so there one that has none fails.
    """
    waits = _ops.waits(a)
    (x, spectra), failures = run_unchecked(
        op, a, dtype=dtype, check_finite=False, hermitian=_suits_eigh(a), complex=waits
    )
    if (failures > 0).any():
        raise LinAlgError(NO_SCHUR_FORM)
    flags = int(np.bitwise_or.reduce(spectra.get(), axis=None)) if waits else 0
    if x.dtype != dtype and not flags & _NEGATIVE:
        x = x.real.copy()
    return x, flags, _NO_RESULT in failures


def _deprecated(name: str, value: Any) -> None:
    if value is not _NOT_GIVEN:
        warn(f"The `{name}` argument is deprecated and will be removed in SciPy 1.18.0.", DeprecationWarning)


def sqrtm(A: Any, disp: Any = _NOT_GIVEN, blocksize: Any = _NOT_GIVEN) -> Any:
    """The principal square root, or NaN if there is none. Real for a real A without negative eigenvalues."""
    _deprecated("disp", disp)
    _deprecated("blocksize", blocksize)
    if isinstance(A, np.ndarray) and A.dtype.char in "gG":
        A = A.astype(F64 if A.dtype.char == "g" else np.complex128)
    (a,) = arrays(A)
    a = a.reshape(1, 1) if a.ndim < 2 and a.size == 1 else a
    if a.ndim < 2:
        raise LinAlgError("The input array must be at least two-dimensional")
    if a.shape[-1] != a.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    x, flags, failed = _principal("sqrtm", a, F64 if a.dtype == bool else inexact_type(a))
    if (failed or flags & (_SINGULAR | _ILL_CONDITIONED)) and a.shape[-1] > 1:
        state = "singular" if failed or flags & _SINGULAR else "ill-conditioned"
        warn(f"Matrix is {state}. The result might be inaccurate or the array might not have a square root.")
    if disp is False:
        return x, np.linalg.norm(x @ x - a, axis=(-2, -1)) ** 2 / np.linalg.norm(a, axis=(-2, -1))
    return x


def _logm_error(a: Any, x: Any) -> Any:
    exponential = run("expm", x, check_finite=False, check=False)[0]
    return np.linalg.norm(exponential - a, 1, axis=(-2, -1)) / np.linalg.norm(a, 1, axis=(-2, -1))


def logm(A: Any, disp: Any = _NOT_GIVEN) -> Any:
    """The principal logarithm, in double precision. It is real for a real A without negative eigenvalues."""
    _deprecated("disp", disp)
    (a,) = arrays(A)
    a = a.reshape(1, 1) if a.ndim < 2 and a.size == 1 else a
    require_square(a, "expected a square matrix")
    x, flags, _ = _principal("logm", a, np.promote_types(a.dtype, F64))
    for flag, stand_in, message in (
        (_SINGULAR, LogmExactlySingularWarning, "The logm input matrix is exactly singular."),
        (_ILL_CONDITIONED, LogmNearlySingularWarning, "The logm input matrix may be nearly singular."),
    ):
        if flags & flag:
            warn(message, scipy_class("linalg._matfuncs_inv_ssq", stand_in.__name__, stand_in))
            break
    if not disp:
        return x, _logm_error(a, x)
    if a.size and _ops.waits(a) and not (error := float(_logm_error(a, x).max())) < 1000 * np.finfo(F64).eps:
        warn(f"logm result may be inaccurate, approximate err = {error}", RuntimeWarning)
    return x
