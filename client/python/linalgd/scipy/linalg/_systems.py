"""Square systems, determinants and least squares."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops, _tensors
from ..._numpy import creation
from ..._numpy.arguments import converted, guarded, inexact
from ..._numpy.linalg import mirrored
from ..._numpy.shapes import padded
from ..._tensors import F32, F64, I64, DType
from .._common import arrays, lapack_type, require_finite, require_square, run, warn

__all__ = ["det", "inv", "lstsq", "pinv", "solve"]

_STRUCTURES: dict[Any, str] = {
    None: "detect",
    **dict.fromkeys(["gen", "general", "banded"], "general"),
    **dict.fromkeys(["pos", "positive definite"], "positive"),
    **dict.fromkeys(["sym", "symmetric"], "symmetric"),
    **dict.fromkeys(["her", "hermitian"], "hermitian"),
    **{name: name for name in ["diagonal", "tridiagonal", "upper triangular", "lower triangular"]},
}
_MOST_NAMED = 10  # matrices in a warning


def _structure(assume_a: str | None) -> str:
    if assume_a not in _STRUCTURES:
        raise ValueError(f"{assume_a} is not a recognized matrix structure")
    return _STRUCTURES[assume_a]


@functools.cache
def _epsilon(dtype: DType) -> float:
    return float(np.finfo(dtype).eps)


def _warn_of_condition(rcond: Any, dtype: DType) -> None:
    rcond = rcond.ravel()
    if (bad := (rcond < _epsilon(dtype)).nonzero()[0]).size:
        named = ", ".join(f"slice {at} has rcond = {rcond[at]:.6g}" for at in bad[:_MOST_NAMED])
        more = f", and {bad.size - _MOST_NAMED} more" * (bad.size > _MOST_NAMED)
        warn(f"An ill-conditioned matrix detected: {named}{more}.")


def _as_assumed(a: Any, structure: str, lower: bool) -> tuple[Any, str]:
    """The matrix that the entries which count stand for, and the op's `assume` for it."""
    if structure in ("detect", "general"):
        return a, structure
    if structure == "positive":
        return a if lower else a.mT.conj(), structure
    if structure == "hermitian":
        return mirrored(a if lower else a.mT.conj()), "general"
    if structure == "symmetric":
        return mirrored(a if lower else a.mT, conjugate=False), "general"
    if structure == "tridiagonal":
        return np.tril(np.triu(a, -1), 1), "general"
    return np.tril(a) if structure == "lower triangular" else np.triu(a), "detect"


def _run_square(op: str, *inputs: Any, **options: Any) -> Any:
    """In a pipeline nobody would read the estimate of the condition."""
    estimates = all(map(_ops.waits, inputs))
    (x,) = run(op, *inputs, condition=estimates, **options)
    if estimates and x.size and (rcond := _ops.receipt(x, "rcond")) is not None:
        _warn_of_condition(rcond, x.dtype)
    return x


def _divide_by_diagonal(a: Any, b: Any, check_finite: bool) -> Any:
    """b is a matrix."""
    diagonal = (require_finite(a, b) if check_finite else a).diagonal(0, -2, -1)
    x = b / diagonal[..., None]
    if not x.size:
        return x
    least, most = np.min(abs(diagonal), -1), np.max(abs(diagonal), -1)
    x = guarded(
        x, np.all(least != 0), "the matrix is singular: its diagonal has a zero", np.linalg.LinAlgError
    )
    if _ops.waits(x):
        _warn_of_condition((least / most).get(), x.dtype)
    return x


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Any:
    """Solves a x = b, and warns if no digit of x can be trusted.

    Without `assume_a`, triangular and positive definite matrices are found out. With it, only the entries
    that it names count; of a symmetric or Hermitian matrix, the upper triangle unless `lower`.
    """
    structure = _structure(assume_a)
    given, sides = arrays(a, b)
    given, sides = padded(given, 2), padded(sides, 1)
    dtype = np.promote_types(inexact(np.promote_types(given.dtype, sides.dtype)), F32)
    given, order = converted(given, dtype), require_square(given, "Expected square matrix")
    if transposed and dtype.kind == "c":
        raise NotImplementedError("as in SciPy, a complex system cannot be `transposed`; pass a.mT instead")
    is_vector, is_scalar = sides.ndim == 1, given.size == 1
    if sides.shape[-1 if is_vector else -2] != order and not is_scalar:
        raise ValueError(f"incompatible shapes: a has {given.shape}, and b has {sides.shape}")
    if structure == "diagonal" or is_scalar:
        x = _divide_by_diagonal(given, converted(sides[:, None] if is_vector else sides, dtype), check_finite)
        return x[..., 0] if is_vector else x
    options: dict[str, Any] = {"check_finite": check_finite, "dtype": dtype}
    if structure in ("upper triangular", "lower triangular"):
        options.update(upper=structure == "upper triangular", trans="t" if transposed else "n")
        return _run_square("triangular_solve", given, sides, **options)
    matrix, assume = _as_assumed(given, structure, lower)
    options.update(assume=assume, screened=1, sources=[given] * (structure not in ("detect", "general")))
    return _run_square(
        "solve", matrix.mT if transposed and assume != "positive" else matrix, sides, **options
    )


def inv(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Any:
    """The inverse. `assume_a`, `lower` and the warning are as in `solve`."""
    structure, (given,) = _structure(assume_a), arrays(a)
    order = require_square(given, "Expected square matrix")
    given = converted(given, lapack_type(given))
    if structure == "diagonal":
        return _divide_by_diagonal(given, given.box.eye(order, dtype=given.dtype), check_finite)
    matrix, assume = _as_assumed(given, structure, lower)
    sources = [given] * (structure not in ("detect", "general"))
    x = _run_square("inv", matrix, check_finite=check_finite, screened=1, sources=sources, assume=assume)
    return mirrored(x, structure == "hermitian") if structure in ("symmetric", "hermitian") else x


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """The determinant, always in double precision."""
    (given,) = arrays(a)
    if given.ndim < 2:
        raise ValueError(f"a must be at least two-dimensional, and has the shape {given.shape}")
    require_square(given, "Last 2 dimensions of the array must be square")
    dtype = np.promote_types(given.dtype, F64)
    return run("det", given, check_finite=check_finite, screened=1, dtype=dtype, check=check_finite)[0]


def _residues(a: Any, b: Any, x: Any) -> Any:
    """In double precision, or the rounding of a x would outweigh a good fit's."""
    wide = np.promote_types(x.dtype, F64)
    fit = converted(a, wide) @ (x[..., None] if b.ndim == 1 else x)
    squares = np.square(np.linalg.norm((b[:, None] if b.ndim == 1 else b) - fit, axis=-2))
    return converted(squares[..., 0] if b.ndim == 1 else squares, _tensors.real_dtype(x.dtype))


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Any, Any, Any, Any]:
    """The shortest x that minimises |a x - b|, the squared residues, a's rank and its singular values.

    Singular values up to `cond` times the largest count as zero. The residues and the singular values are
    computed at their first use. All drivers give the same x, and "gelsy" gives neither of those two.
    """
    if lapack_driver not in (None, "gelsd", "gelss", "gelsy"):
        raise ValueError(f"lapack_driver must be 'gelsd', 'gelss' or 'gelsy', not {lapack_driver!r}")
    matrix, sides = arrays(a, b)
    if matrix.ndim < 2 or sides.ndim < 1:
        raise ValueError(f"lstsq takes a matrix, and a vector or a matrix, not {matrix.shape} {sides.shape}")
    (rows, columns), dtype = matrix.shape[-2:], lapack_type(matrix, sides)
    if sides.shape[-min(sides.ndim, 2)] != rows:
        raise ValueError(f"Shape mismatch: {matrix.shape} and {sides.shape} differ in their number of rows")
    epsilon, cond = _epsilon(dtype), _ops.local_number(cond)
    # LAPACK takes a cut-off that makes no sense for the unit roundoff.
    rcond = epsilon if cond is None else float(cond) if 0 < cond < 1 else epsilon / 2
    # The values of a small matrix, or of one that is far from square, are as quickly had from itself.
    shorter = min(rows, columns)
    has_core = lapack_driver != "gelsy" and shorter > 32 and max(rows, columns) < 16 * shorter
    options: dict[str, Any] = {"rcond": rcond, **({"core": True} if has_core else {})}
    x, rank, *core = run("lstsq", matrix, sides, check_finite=check_finite, screened=1, **options)
    if lapack_driver == "gelsy":
        return x, creation.zeros(x, (*rank.shape, 0), dtype), rank.astype(I64), None
    matrix, sides, solution = matrix.astype(dtype), sides.copy(), x.copy()  # which keep what they are now

    def residues() -> Any:
        if columns == 0 or (rows > columns and np.all(rank == columns)):
            return _residues(matrix, sides, solution)
        return creation.zeros(matrix, (*rank.shape, 0), dtype)

    def singular_values() -> Any:
        blocks = core or [matrix]
        if core and rank.ndim == 0 and _ops.waits(rank) and 0 < (kept := int(rank)) < shorter:
            blocks = [core[0][:kept, :kept], core[0][kept:, kept:]]
        parts = [run("svd", one, check_finite=False, vectors=False)[0] for one in blocks]
        values = np.concatenate(parts, axis=-1)
        return np.broadcast_to(values, (*rank.shape, values.shape[-1])).copy()

    return x, _ops.lazy(x, residues), rank.astype(I64), _ops.lazy(x, singular_values)


def pinv(
    a: ArrayLike,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    """The pseudo-inverse, without the singular values up to `atol` plus `rtol` times the largest."""
    (matrix,) = arrays(a)
    if matrix.ndim < 2:
        raise ValueError(f"expected matrix, not the shape {matrix.shape}")
    usual = max(matrix.shape[-2:]) * _epsilon(lapack_type(matrix))
    least, share = float(0 if atol is None else atol), float(usual if rtol is None else rtol)
    if not (least >= 0 and share >= 0):
        raise ValueError(f"atol and rtol must not be negative or NaN, and are {least} and {share}")
    options: dict[str, Any] = {"cutoff": min(least, np.finfo(F64).max), "rcond": min(share, 1.0)}
    x, rank = run("pinv", matrix, check_finite=check_finite, screened=1, **options)
    return (x, rank.astype(I64)) if return_rank else x
