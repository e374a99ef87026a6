"""Sylvester's, Lyapunov's and Riccati's equations."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ... import _ops
from ..._tensors import F64, DType
from .._common import NOT_FINITE, arrays, warn
from ._schur import NO_SCHUR_FORM, inexact_type, run_unchecked

__all__ = [
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_discrete_lyapunov",
    "solve_lyapunov",
    "solve_sylvester",
]

_LEAST_BILINEAR_ORDER = 10
# By info, as in protocol/ops/info.h.
_RICCATI_ERRORS: dict[int, tuple[type[Exception], str]] = {
    -12: (ValueError, "Matrix q should be symmetric/hermitian."),
    -13: (ValueError, "Matrix r should be symmetric/hermitian."),
    -14: (ValueError, "Matrix r is numerically singular."),
    -15: (ValueError, "Matrix e is numerically singular."),
    -16: (ValueError, "Reordering of (A, B) failed: the problem is very ill-conditioned."),
    -17: (LinAlgError, "Failed to find a finite solution."),
    -18: (LinAlgError, "The associated {} pencil has eigenvalues too close to the {}"),
}


def _matrices(*values: Any) -> list[Any]:
    return [a if a is None or a.ndim >= 2 else a.reshape(1, a.size) for a in arrays(*values)]


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


def _require_square(**matrices: Any) -> None:
    for name, a in matrices.items():
        _require(a.shape[-1] == a.shape[-2], f"Matrix {name} should be square.")


def _solve_linear(op: str, *inputs: Any, dtype: DType, discrete: bool = False) -> tuple[Any, Any]:
    """The solution, and whether each equation had to be perturbed."""
    options = {"discrete": True} if discrete else {}
    (x, perturbed), failures = run_unchecked(
        op, *inputs, dtype=dtype, check_finite=True, screened=len(inputs), **options
    )
    if NOT_FINITE in failures:
        raise LinAlgError("The solution overflows.")
    if failures.size:
        raise LinAlgError(NO_SCHUR_FORM)
    return x, perturbed


def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    """The x with a x + x b = q."""
    a, b, q = _matrices(a, b, q)
    _require_square(a=a, b=b)
    _require(
        q.shape[-2:] == (a.shape[-1], b.shape[-1]), "Matrix q should have the rows of a and the columns of b."
    )
    return _solve_linear("sylvester", a, b, q, dtype=inexact_type(a, b, q))[0]


def _solve_lyapunov(a: Any, q: Any, dtype: DType, discrete: bool, perturbs: bool) -> Any:
    _require_square(a=a, q=q)
    _require(a.shape[-1] == q.shape[-1], "Matrix a and q should have the same shape.")
    x, perturbed = _solve_linear("lyapunov", a, q, dtype=dtype, discrete=discrete)
    if _ops.waits(x) and perturbed.get().any():
        pair = (
            "product is very close to or exactly one" if discrete else "sum is very close to or exactly zero"
        )
        problem = f'Input "a" has an eigenvalue pair whose {pair}.'
        if not perturbs:
            raise LinAlgError(f"The equation is singular. {problem}")
        warn(f"{problem} The solution is obtained via perturbing the coefficients.", RuntimeWarning)
    return x


def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    """The x with a x + x a^H = q."""
    a, q = _matrices(a, q)
    return _solve_lyapunov(a, q, inexact_type(a, q), discrete=False, perturbs=True)


solve_lyapunov = solve_continuous_lyapunov


def solve_discrete_lyapunov(a: Any, q: Any, method: str | None = None) -> Any:
    """The x with a x a^H - x + q = 0, in double precision.

    Both methods solve it on a's Schur form. "direct" raises for a singular equation, and "bilinear" warns.
    """
    if method is not None and method.lower() not in ("direct", "bilinear"):
        raise ValueError(f"Unknown solver {method}")
    a, q = _matrices(a, q)
    perturbs = a.shape[-1] >= _LEAST_BILINEAR_ORDER if method is None else method.lower() == "bilinear"
    return _solve_lyapunov(a, q, np.result_type(a.dtype, q.dtype, F64), discrete=True, perturbs=perturbs)


def _widened(weight: Any, dtype: DType) -> Any:
    """An asymmetry that was only rounding in single precision must not count in double."""
    if weight.dtype.kind not in "fc" or np.finfo(weight.dtype).bits >= 64 or weight.size == 0:
        return weight
    wide = weight.astype(dtype)
    skew = wide - wide.mT.conj()
    asymmetry, norm = (np.linalg.norm(a, 1, axis=(-2, -1), keepdims=True) for a in (skew, wide))
    return np.where(asymmetry <= 100 * float(np.finfo(weight.dtype).eps) * norm, wide - skew / 2, wide)


def _solve_riccati(a: Any, b: Any, q: Any, r: Any, e: Any, s: Any, balanced: bool, discrete: bool) -> Any:
    a, b, q, r, e, s = _matrices(a, b, q, r, e, s)
    _require_square(a=a, q=q, r=r)
    n, k = b.shape[-2:]
    _require(a.shape[-1] == n, "Matrix a and b should have the same number of rows.")
    _require(q.shape[-1] == n, "Matrix a and q should have the same shape.")
    _require(r.shape[-1] == k, "Matrix b and r should have the same number of cols.")
    if e is not None:
        _require_square(e=e)
        _require(e.shape[-1] == n, "Matrix a and e should have the same shape.")
    if s is not None:
        _require(s.shape[-2:] == (n, k), "Matrix b and s should have the same shape.")
        e = _ops.create(a, "eye", shape=(n, n)) if e is None else e
    others = [one for one in (e, s) if one is not None]
    dtype = np.result_type(*(one.dtype for one in (a, b, q, r, *others)), F64)
    inputs = [a, b, _widened(q, dtype), _widened(r, dtype), *others]
    (x,), failures = run_unchecked(
        "riccati",
        *inputs,
        dtype=dtype,
        check_finite=True,
        screened=len(inputs),
        discrete=discrete,
        balanced=bool(balanced),
    )
    for info, (error, message) in _RICCATI_ERRORS.items():
        if info in failures:
            words = ("symplectic", "unit circle") if discrete else ("Hamiltonian", "imaginary axis")
            raise error(message.format(*words))
    if failures.size:
        raise LinAlgError("The QZ iteration failed, or the pencil overflows.")
    return x


def solve_continuous_are(
    a: Any, b: Any, q: Any, r: Any, e: Any = None, s: Any = None, balanced: bool = True
) -> Any:
    """The stabilizing x with a^H x e + e^H x a - g r^-1 g^H + q = 0, where g = e^H x b + s."""
    return _solve_riccati(a, b, q, r, e, s, balanced, discrete=False)


def solve_discrete_are(
    a: Any, b: Any, q: Any, r: Any, e: Any = None, s: Any = None, balanced: bool = True
) -> Any:
    """The stabilizing x with a^H x a - e^H x e - g (r + b^H x b)^-1 g^H + q = 0, where g = a^H x b + s."""
    return _solve_riccati(a, b, q, r, e, s, balanced, discrete=True)
