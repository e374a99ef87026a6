"""Eigenvalues, singular values, QR, and what is made from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops
from .._common import arrays, require_square, run

__all__ = ["eig", "eigh", "eigvals", "eigvalsh", "null_space", "orth", "pinvh", "qr", "svd", "svdvals"]

# For each of LAPACK's drivers: whether it takes b, and whether it gives subsets.
_EIGH_DRIVERS = {
    "ev": (False, False),
    "evd": (False, False),
    "evr": (False, True),
    "evx": (False, True),
    "gv": (True, False),
    "gvd": (True, False),
    "gvx": (True, True),
}
_QR_MODES = {"full": "complete", "qr": "complete", "economic": "reduced", "r": "r", "raw": "raw"}


def _pencil(a: ArrayLike, b: ArrayLike | None) -> list[Any]:
    given = arrays(a) if b is None else arrays(a, b)
    if len({require_square(one) for one in given}) > 1:
        raise ValueError(
            f"a and b must have the same order, not the shapes {given[0].shape} and {given[1].shape}"
        )
    return given


def _matrix(a: ArrayLike) -> Any:
    (a,) = arrays(a)
    if np.ndim(a) < 2:
        raise ValueError(f"expected a matrix, not the shape {np.shape(a)}")
    return a


def _cut(padded: Any, counts: Any, from_count: bool = False) -> Any:
    """The last axis up to the count, or from it on. That is waited for at the first use."""
    if _ops.is_placeholder(counts):
        raise TypeError("a channel's step cannot use a result whose shape depends on the data")

    def make() -> Any:
        found = np.unique(counts.get()).tolist() or [0]
        if len(found) > 1:
            raise ValueError(f"a batch's results must have one shape, but their ranks or counts are {found}")
        return padded[..., found[0] :] if from_count else padded[..., : found[0]]

    return _ops.lazy(padded, make)


def _check_driver(driver: str | None, has_b: bool, has_subset: bool) -> None:
    if driver is None:
        return
    if driver not in _EIGH_DRIVERS:
        raise ValueError(f"driver {driver!r} is unknown; it may be None or one of {', '.join(_EIGH_DRIVERS)}")
    takes_b, gives_subsets = _EIGH_DRIVERS[driver]
    if takes_b != has_b:
        raise ValueError(f"driver {driver!r} {'needs' if takes_b else 'takes no'} b")
    if has_subset and not gives_subsets:
        raise ValueError(f"driver {driver!r} gives no subset of the eigenvalues")


def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """Eigenvalues and eigenvectors of a Hermitian a, alone or with a positive definite b.

    All drivers give the same results but for rounding, so the daemon chooses the method.
    """
    _check_driver(driver, b is not None, subset_by_index is not None or subset_by_value is not None)
    given = _pencil(a, b)
    options: dict[str, Any] = {"upper": not lower, "vectors": not eigvals_only}
    if b is not None:
        if type not in (1, 2, 3):
            raise ValueError(f"type must be 1, 2 or 3, not {type!r}")
        options["type"] = int(type)
    op, order = "eigh", given[0].shape[-1]
    if subset_by_index is not None and subset_by_value is not None:
        raise ValueError("give subset_by_index or subset_by_value, not both")
    if subset_by_index is not None and order:
        first, last = map(int, subset_by_index)
        if not 0 <= first <= last < order:
            raise ValueError(f"subset_by_index must ascend within [0, {order - 1}], and is [{first}, {last}]")
        op, options = "eigh_by_index", {**options, "first": first, "count": last - first + 1}
    if subset_by_value is not None:
        above, up_to = map(float, subset_by_value)
        if not above < up_to:
            raise ValueError(f"subset_by_value must ascend, and is [{above}, {up_to}]")
        op, options = "eigh_by_value", {**options, "above": above, "up_to": up_to}
    outputs = run(op, *given, check_finite=check_finite, **options)
    if subset_by_value is not None:
        outputs = [_cut(one, outputs[-1]) for one in outputs[:-1]]
    return outputs[0] if eigvals_only else tuple(outputs)


def eigvalsh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """The eigenvalues that `eigh` gives."""
    return eigh(
        a,
        b,
        lower=lower,
        eigvals_only=True,
        type=type,
        check_finite=check_finite,
        subset_by_index=subset_by_index,
        subset_by_value=subset_by_value,
        driver=driver,
    )


def _ratios(homogeneous: Any) -> Any:
    """A zero denominator gives Inf, or NaN under a zero numerator."""
    numerators, denominators = homogeneous[..., 0, :], homogeneous[..., 1, :]
    undivided = np.where(numerators == 0, numerators.dtype.type(math.nan), numerators.dtype.type(math.inf))
    return np.where(denominators == 0, undivided.astype(numerators.dtype), numerators / denominators)


def _real_if_possible(vectors: Any, numerators: Any) -> Any:
    """Real matrices have real vectors if all their values are real. That is waited for at the first use."""
    if _ops.is_placeholder(vectors):
        return vectors
    has_pairs = (numerators.imag != 0).any()
    return _ops.lazy(vectors, lambda: vectors if has_pairs else vectors.real)


def eig(
    a: ArrayLike,
    b: ArrayLike | None = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """The eigenvalues w of a v = w b v, and then the left and the right eigenvectors, as asked."""
    given = _pencil(a, b)
    if b is None and not left:
        numerators, *vectors = run("eig", *given, check_finite=check_finite, screened=1, vectors=bool(right))
        w = np.stack([numerators, np.ones_like(numerators)], axis=-2) if homogeneous_eigvals else numerators
    else:
        sides = "both" if left and right else "left" if left else "right" if right else "none"
        w, *vectors = run("generalized_eig", *given, check_finite=check_finite, screened=2, vectors=sides)
        numerators = w[..., 0, :]
        if not homogeneous_eigvals:
            w = numerators if b is None else _ratios(w)
    if all(one.dtype.kind != "c" for one in given):
        vectors = [_real_if_possible(one, numerators) for one in vectors]
    return (w, *vectors) if vectors else w


def eigvals(
    a: ArrayLike,
    b: ArrayLike | None = None,
    overwrite_a: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """The eigenvalues that `eig` gives."""
    return eig(a, b, right=False, check_finite=check_finite, homogeneous_eigvals=homogeneous_eigvals)


def _check_svd_driver(driver: object) -> None:
    if not isinstance(driver, str):
        raise TypeError(f"lapack_driver must be a string, not {driver!r}")
    if driver not in ("gesdd", "gesvd"):
        raise ValueError(f"lapack_driver must be 'gesdd' or 'gesvd', not {driver!r}")


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """u, s and vh, or s alone. The drivers differ only in rounding, so the daemon chooses the method."""
    _check_svd_driver(lapack_driver)
    options: dict[str, Any] = {"vectors": bool(compute_uv), "full": bool(full_matrices)}
    outputs = run("svd", _matrix(a), check_finite=check_finite, screened=1, **options)
    return tuple(outputs) if compute_uv else outputs[0]


def svdvals(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """The singular values, descending."""
    return svd(a, compute_uv=False, check_finite=check_finite)


def _bound(name: str, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, and is {value}")
    return None if value is None else float(value)


def orth(A: ArrayLike, rcond: float | None = None) -> Any:
    """An orthonormal basis of the range, in columns."""
    basis, rank = run("orth", _matrix(A), check_finite=True, screened=1, rcond=_bound("rcond", rcond))
    return _cut(basis, rank)


def null_space(
    A: ArrayLike,
    rcond: float | None = None,
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """An orthonormal basis of the null space, in columns."""
    _check_svd_driver(lapack_driver)
    basis, rank = run(
        "null_space", _matrix(A), check_finite=check_finite, screened=1, rcond=_bound("rcond", rcond)
    )
    return _cut(basis, rank, from_count=True)


def pinvh(
    a: ArrayLike,
    atol: float | None = None,
    rtol: float | None = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    """The pseudo-inverse of a Hermitian matrix. The rank is a remote array."""
    options: dict[str, Any] = {
        "upper": not lower,
        "cutoff": _bound("atol", atol),
        "rcond": _bound("rtol", rtol),
    }
    inverse, rank = run("pinvh", *_pencil(a, None), check_finite=check_finite, **options)
    return (inverse, rank) if return_rank else inverse


def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Any, ...]:
    """q unless the mode is "r", then r, and then with `pivoting` the order of the columns."""
    if mode not in _QR_MODES:
        raise ValueError(f"mode must be 'full', 'r', 'economic' or 'raw', not {mode!r}")
    if lwork not in (None, -1):
        raise NotImplementedError("qr: the daemon sizes its own workspace, so lwork must be None or -1")
    matrix = _matrix(a)
    *batch, rows, columns = matrix.shape
    outputs = run(
        "pivoted_qr" if pivoting else "qr",
        matrix,
        check_finite=check_finite,
        screened=1,
        mode=_QR_MODES[mode],
    )
    order = [_ops.bounded(outputs.pop(), 0, max(columns - 1, 0))] if pivoting else []
    if mode == "raw":
        return (tuple(outputs), np.triu(outputs[0][..., :columns, :]), *order)
    if mode == "r" and rows > columns:
        zeros = np.zeros_like(outputs[0], shape=(*batch, rows - columns, columns))
        return (np.concatenate([outputs[0], zeros], axis=-2), *order)
    return (*outputs, *order)
