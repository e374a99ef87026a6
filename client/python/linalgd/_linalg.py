"""np.linalg's factorizations and solvers. Where NumPy's versions differ, these follow the installed one."""

from __future__ import annotations

import functools
from collections import namedtuple
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _jobs, _layout, _rules, _tensors
from ._dispatch import implements
from ._functions import expand_dims, triangle
from ._jobs import apply
from ._layout import index
from ._reductions import any_true, count_nonzero, greatest, vector_norm
from ._session import LazyValue, Value
from ._tensors import F16, F64, DType
from ._ufuncs import call, imag, real, select

_NUMPY_1 = np.__version__.startswith("1.")


def _result_type(name: str, fields: str) -> Any:
    """NumPy's own named tuple where it has one."""
    module = getattr(np.linalg, "_linalg", None) or getattr(np.linalg, "linalg", None)
    return getattr(module, name, None) or namedtuple(name, fields)


EigResult = _result_type("EigResult", "eigenvalues eigenvectors")
EighResult = _result_type("EighResult", "eigenvalues eigenvectors")
QRResult = _result_type("QRResult", "Q R")
SlogdetResult = _result_type("SlogdetResult", "sign logabsdet")
SVDResult = _result_type("SVDResult", "U S Vh")


def _common_type(*arrays: _jobs.Operand) -> DType:
    dtypes = [_jobs.common_dtype([one]) for one in arrays]
    if F16 in dtypes:
        raise TypeError("array type float16 is unsupported in linalg")
    return np.result_type(*(dtype if dtype.kind in "fc" else F64 for dtype in dtypes))


def _job(op: str, *inputs: object, **options: Any) -> list[Value]:
    operands = [_jobs.operand(one) for one in inputs]
    return _jobs.submit_checked(op, operands, options, {}, _common_type(*operands))


def _in_double(a: Value) -> Value:
    """NumPy factors in double precision. We do where single would lose more than the data's own digits."""
    return _jobs.cast(a, np.promote_types(_common_type(a), F64))


def is_upper(uplo: str) -> bool:
    if uplo.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return uplo.upper() == "U"


@implements("linalg.cholesky")
def cholesky(a: Value, /, *, upper: bool = False) -> Value:
    return _job("cholesky", a, upper=bool(upper))[0]


@implements("linalg.solve")
def solve(a: Any, b: Any) -> Value:
    if _NUMPY_1 and 1 < np.ndim(b) == np.ndim(a) - 1:  # a stack of vectors
        return index(_job("solve", a, expand_dims(b, -1))[0], (..., 0))
    return _job("solve", a, b)[0]


@implements("linalg.inv")
def inv(a: Value) -> Value:
    return _job("inv", a)[0]


@implements("linalg.slogdet")
def slogdet(a: Value) -> Any:
    return SlogdetResult(*_job("slogdet", a))


@implements("linalg.det")
def det(a: Value) -> Value:
    sign, logarithm = _job("slogdet", _in_double(a))  # exp magnifies the logarithm's rounding
    return _jobs.cast(apply("multiply", sign, apply("exp", logarithm)), _common_type(a))


@implements("linalg.qr")
def qr(a: Value, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise NotImplementedError(f"linalgd does not support the mode {mode!r} of qr")
    outputs = _job("qr", a, mode=mode)
    return outputs[0] if mode == "r" else QRResult(*outputs)


@implements("linalg.eigh")
def eigh(a: Value, UPLO: str = "L") -> Any:
    return EighResult(*_job("eigh", a, upper=is_upper(UPLO)))


@implements("linalg.eigvalsh")
def eigvalsh(a: Value, UPLO: str = "L") -> Value:
    return _job("eigh", a, upper=is_upper(UPLO), vectors=False)[0]


@functools.cache
def _numpy_gives_real_eigenvalues() -> bool:
    return bool(np.linalg.eigvals(np.ones((1, 1))).dtype.kind == "f")


def _eig(a: Value, vectors: bool) -> Sequence[Value | LazyValue]:
    """As in NumPy, real if all eigenvalues of a real input are. That is asked at a result's first use."""
    outputs = _job("eig", a, vectors=vectors)
    if a.dtype.kind == "c" or a.recorder or not _numpy_gives_real_eigenvalues():
        return outputs
    is_complex = functools.cache(any_true(imag(outputs[0])).item)

    def settle(output: Value) -> Value:
        return output if is_complex() else real(output)

    return [functools.partial(settle, output) for output in outputs]


@implements("linalg.eig")
def eig(a: Value) -> Any:
    return EigResult(*_eig(a, True))


@implements("linalg.eigvals")
def eigvals(a: Value) -> Value | LazyValue:
    return _eig(a, False)[0]


def _mirrored(a: Value) -> Value:
    """The Hermitian matrix that has a's lower triangle."""
    _rules.squares(a.shape)
    a = _jobs.cast(a, _common_type(a))
    below = triangle(a, -1, keeps_lower=True)
    off_diagonal = apply("add", below, apply("transpose", below, conjugate=True))
    return apply("add_diagonal", off_diagonal, real(apply("diagonal", a)))


@implements("linalg.svd")
def svd(a: Value, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = _mirrored(a) if hermitian else a
    if not compute_uv:
        return svdvals(a)
    return SVDResult(*_job("svd", a, full=bool(full_matrices)))


@implements("linalg.svdvals")
def svdvals(x: Value, /) -> Value:
    return _job("svd", x, vectors=False)[0]


def _epsilon(dtype: DType) -> float:
    return float(np.finfo(dtype).eps)


@implements("linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Value | LazyValue, ...]:
    """The residuals and singular values are computed at their first use, as most callers drop them."""
    dtype = _common_type(_jobs.operand(a), _jobs.operand(b))
    a, b = (_jobs.cast(one, dtype) for one in _jobs.remote(a, b))
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError(
            f"lstsq takes one matrix, and a vector or a matrix, not {a.shape} {b.shape}"
        )
    if a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError(f"Incompatible dimensions: {a.shape} and {b.shape}")
    rows, columns = a.shape
    if (rcond := _jobs.local_number(rcond)) is None:
        x, rank = _job("lstsq", a, b)
    else:  # LAPACK takes any other cut-off for the unit roundoff
        x, rank = _job("lstsq", _in_double(a), b, rcond=float(rcond) if 0 < rcond < 1 else _epsilon(F64) / 2)

    def residuals() -> Value:
        if rows <= columns or rank.item() < columns:
            return _jobs.full(a.session, 0, 0, _tensors.real_dtype(dtype))
        lengths = vector_norm(apply("subtract", b, apply("matmul", _in_double(a), x)), axis=0)
        return _jobs.cast(
            _layout.reshape(apply("multiply", lengths, lengths), -1), _tensors.real_dtype(dtype)
        )

    for one in a, b, x, rank:  # the lazy results need them as they are now
        one.owners += 1
    return _jobs.cast(x, dtype), residuals, rank, lambda: svdvals(a)


def _scaled_by_largest(values: Value, factor: Any) -> Any:
    factor = expand_dims(factor, -1) if np.ndim(factor) else factor
    return call(np.multiply, greatest(values, -1, keepdims=True), factor)


@implements("linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if rtol is not None and rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    a, cutoff = _mirrored(a) if hermitian else a, rtol if rcond is None else rcond
    if cutoff is None:
        return _job("pinv", a)[0]
    if np.ndim(cutoff) or isinstance(cutoff, Value):  # the op takes one local number
        u, s, vh = svd(_in_double(a), False)
        inverse = select(call(np.greater, s, _scaled_by_largest(s, cutoff)), apply("divide", 1, s), 0)
        x = apply("matmul", vh, apply("multiply", u, expand_dims(inverse, -2)), trans_a="c", trans_b="c")
    else:
        x = _job("pinv", _in_double(a), rcond=float(min(max(cutoff, 0), 1)))[0]
    return _jobs.cast(x, _common_type(a))


@implements("linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Value:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if A.ndim < 2:
        return count_nonzero(any_true(A))
    s = svd(A if tol is None and rtol is None else _in_double(A), compute_uv=False, hermitian=hermitian)
    if not s.size:
        return count_nonzero(s, -1)
    if tol is None:
        threshold = _scaled_by_largest(s, max(A.shape[-2:]) * _epsilon(s.dtype) if rtol is None else rtol)
    else:
        threshold = expand_dims(tol, -1)
    return count_nonzero(call(np.greater, s, threshold), -1)


@implements("linalg.cond")
def cond(x: Value, p: Any = None) -> Any:
    if 0 in _rules.matrices(x.shape)[1:]:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    dtype, x = _tensors.real_dtype(_common_type(x)), _in_double(x)
    if (p := _jobs.local_number(p)) in (None, 2, -2):
        s = svdvals(x)
        largest, smallest = index(s, (..., 0)), index(s, (..., -1))
        ratio = apply("divide", smallest, largest) if p == -2 else apply("divide", largest, smallest)
    else:
        inverse = _jobs.submit(x.session, "inv", [x], {}, {"check": False})[0]
        ratio = apply("multiply", norm(x, p, (-2, -1)), norm(inverse, p, (-2, -1)))
    singular = select(any_true(call(np.isnan, x), (-2, -1)), False, call(np.isnan, ratio))
    return _jobs.cast(select(singular, np.inf, ratio), dtype)


def _matrix_norm(x: Value, order: Any, axes: tuple[int, ...], keepdims: bool) -> Value:
    if order in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if order in (2, -2, "nuc"):
        others = [axis for axis in range(x.ndim) if axis not in axes]
        values = svdvals(_layout.permute(x, [*others, *axes]))
        norms = vector_norm(values, axis=-1, ord={2: np.inf, -2: -np.inf, "nuc": 1}[order])
    elif order in (1, -1, np.inf, -np.inf):
        summed, compared = axes if abs(order) == 1 else axes[::-1]
        sums = vector_norm(x, axis=summed, keepdims=True, ord=1)
        norms = vector_norm(sums, axis=compared, ord=np.inf if order > 0 else -np.inf)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return _layout.reshape(norms, _rules.reduced(x.shape, axes, keepdims))


@implements("linalg.matrix_norm")
def matrix_norm(x: Value, /, *, keepdims: bool = False, ord: Any = "fro") -> Value:
    return norm(x, ord, (-2, -1), keepdims)


@implements("linalg.norm")
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    axes = _rules.axis_indices(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return _matrix_norm(x, _jobs.local_number(ord), axes, keepdims)
