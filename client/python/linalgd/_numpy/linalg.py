"""np.linalg's factorizations and solvers. Where NumPy's versions differ, these follow the installed one."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _ops, _rules, _tensors
from .._array import RemoteArray
from .._dispatch import implements
from .._tensors import F16, F64, DType
from . import creation
from .arguments import NUMPY_1, array_of, converted, inexact, named_result, of_array, operand_of, remote
from .norms import norm, vector_norm

EigResult = named_result("EigResult", "eigenvalues eigenvectors")
EighResult = named_result("EighResult", "eigenvalues eigenvectors")
QRResult = named_result("QRResult", "Q R")
SlogdetResult = named_result("SlogdetResult", "sign logabsdet")
SVDResult = named_result("SVDResult", "U S Vh")


@functools.cache
def _promoted(*dtypes: DType) -> DType:
    if F16 in dtypes:
        raise TypeError("array type float16 is unsupported in linalg")
    return np.result_type(*map(inexact, dtypes))


def _common_type(*arrays: Any) -> DType:
    return _promoted(*[one.dtype for one in arrays])


def _job(op: str, *inputs: Any, **options: Any) -> list[Any]:
    arrays = list(map(array_of, inputs))
    return _ops.checked(op, *arrays, dtype=_common_type(*arrays), **options)


def _in_double(a: Any) -> Any:
    """NumPy factors in double precision. We do where single would lose more than the data's own digits."""
    return converted(a, np.promote_types(_common_type(a), F64))


def is_upper(uplo: str) -> bool:
    if uplo.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return uplo.upper() == "U"


@implements("linalg.cholesky")
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    return _job("cholesky", a, upper=bool(upper))[0]


def solve_as_numpy_2(a: Any, b: Any) -> Any:
    return _job("solve", a, b)[0]


@implements("linalg.solve")
def solve(a: Any, b: Any) -> Any:
    a, b = array_of(a), array_of(b)
    if NUMPY_1 and 1 < b.ndim == a.ndim - 1:  # a stack of vectors
        return solve_as_numpy_2(a, b[..., None])[..., 0]
    return solve_as_numpy_2(a, b)


implements("linalg.inv")(lambda a: _job("inv", a)[0])
implements("linalg.det")(lambda a: converted(_job("det", _in_double(a))[0], _common_type(a)))
implements("linalg.slogdet")(lambda a: SlogdetResult(*_job("slogdet", a)))


@implements("linalg.qr")
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise NotImplementedError(f"linalgd does not support the mode {mode!r} of qr")
    outputs = _job("qr", a, mode=mode)
    return outputs[0] if mode == "r" else QRResult(*outputs)


@implements("linalg.eigh")
def eigh(a: Any, UPLO: str = "L") -> Any:
    return EighResult(*_job("eigh", a, upper=is_upper(UPLO)))


@implements("linalg.eigvalsh")
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _job("eigh", a, upper=is_upper(UPLO), vectors=False)[0]


@functools.cache
def _numpy_gives_real_eigenvalues() -> bool:
    return bool(np.linalg.eigvals(np.ones((1, 1))).dtype.kind == "f")


def complex_eig(a: Any, vectors: bool) -> list[Any]:
    return _job("eig", a, vectors=vectors)


def _eig(a: Any, vectors: bool) -> list[Any]:
    """As in NumPy, real if all eigenvalues of a real input are. That is asked at a result's first use."""
    outputs = complex_eig(a, vectors)
    if a.dtype.kind == "c" or _ops.is_placeholder(a) or not _numpy_gives_real_eigenvalues():
        return outputs
    is_complex = functools.cache(np.any(outputs[0].imag).item)

    def settle(output: Any) -> Any:
        return output if is_complex() else output.real.copy()

    return [_ops.lazy(a, functools.partial(settle, output)) for output in outputs]


implements("linalg.eig")(lambda a: EigResult(*_eig(a, True)))
implements("linalg.eigvals")(lambda a: _eig(a, False)[0])


def mirrored(a: Any, conjugate: bool = True) -> Any:
    """The Hermitian matrix, or else the symmetric one, that has a's lower triangle."""
    order, a = _rules.squares(a.shape)[1], converted(a, _common_type(a))
    offsets = creation.diagonal_offsets(a, order, order)
    if not conjugate or a.dtype.kind != "c":
        return np.where(offsets < 0, a, a.mT)
    return np.where(offsets < 0, a, np.where(offsets > 0, a.mT.conj(), a.real))


@implements("linalg.svd")
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = mirrored(a) if hermitian else a
    if not compute_uv:
        return svdvals(a)
    return SVDResult(*_job("svd", a, full=bool(full_matrices)))


@implements("linalg.svdvals")
def svdvals(x: Any, /) -> Any:
    return _job("svd", x, vectors=False)[0]


def _epsilon(dtype: DType) -> float:
    return float(np.finfo(dtype).eps)


@implements("linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    """The residuals and singular values are computed at their first use, as most callers drop them."""
    a, b = remote(a, b)
    dtype = _common_type(a, b)
    a, b = a.astype(dtype), b.astype(dtype)  # copies, which keep what the arrays are now
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError(
            f"lstsq takes one matrix, and a vector or a matrix, not {a.shape} {b.shape}"
        )
    if a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError(f"Incompatible dimensions: {a.shape} and {b.shape}")
    rows, columns = a.shape
    if (rcond := _ops.local_number(rcond)) is None:
        x, rank = _job("lstsq", a, b)
    else:  # LAPACK takes any other cut-off for the unit roundoff
        x, rank = _job("lstsq", _in_double(a), b, rcond=float(rcond) if 0 < rcond < 1 else _epsilon(F64) / 2)

    def residuals() -> Any:
        if rows <= columns or rank.item() < columns:
            return creation.zeros(a, 0, _tensors.real_dtype(dtype))
        lengths = vector_norm(b - _in_double(a) @ x, axis=0)
        return converted(np.square(lengths), _tensors.real_dtype(dtype)).reshape(-1)

    return x.astype(dtype), _ops.lazy(a, residuals), rank.copy(), _ops.lazy(a, lambda: svdvals(a))


def _scaled_by_largest(values: Any, factor: Any) -> Any:
    factor = operand_of(factor)
    return np.max(values, -1, keepdims=True, initial=0) * (factor[..., None] if np.ndim(factor) else factor)


@of_array("linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if rtol is not None and rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    a, cutoff = mirrored(a) if hermitian else a, rtol if rcond is None else rcond
    if cutoff is None:
        return _job("pinv", a)[0]
    if np.ndim(cutoff) or isinstance(cutoff, RemoteArray):  # the op takes one local number
        u, s, vh = svd(_in_double(a), False)
        inverse = np.where(s > _scaled_by_largest(s, cutoff), 1 / s, 0)
        x = ((u * inverse[..., None, :]) @ vh).conj().mT
    else:
        x = _job("pinv", _in_double(a), rcond=float(min(max(cutoff, 0), 1)))[0]
    return converted(x, _common_type(a))


@of_array("linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if A.ndim < 2:
        return np.count_nonzero(np.any(A))
    s = svd(A if tol is None and rtol is None else _in_double(A), compute_uv=False, hermitian=hermitian)
    if tol is None:
        threshold = _scaled_by_largest(s, max(A.shape[-2:]) * _epsilon(s.dtype) if rtol is None else rtol)
    else:
        threshold = array_of(tol)[..., None]
    return np.count_nonzero(s > threshold, -1)


@implements("linalg.cond")
def cond(x: Any, p: Any = None) -> Any:
    if 0 in _rules.matrices(x.shape)[1:]:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    dtype, x = _tensors.real_dtype(_common_type(x)), _in_double(x)
    if (p := _ops.local_number(p)) in (None, 2, -2):
        s = svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        ratio = norm(x, p, (-2, -1)) * norm(_job("inv", x, settings={"check": False})[0], p, (-2, -1))
    singular = np.isnan(ratio) & ~np.any(np.isnan(x), (-2, -1))
    return converted(np.where(singular, np.inf, ratio), dtype)
