"""Conjugate gradients, and a few eigenvalues or singular values. Each is one job that loops in the daemon."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .... import _ops
from ...._tensors import F64, Array, DType
from ..._common import NOT_FINITE, arrays, info_of, lapack_type, require_square, run, scipy_class, warn

__all__ = ["cg", "eigsh", "svds"]

_MOST_ITERATIONS = 2**31 - 1
_WHICH = {"LM": "largest", "SM": "smallest", "LA": "highest", "SA": "lowest", "BE": "ends"}


class ArpackError(RuntimeError):
    """Stands for SciPy's where that is not installed."""


class ArpackNoConvergence(ArpackError):
    """The same. It holds what has converged."""

    def __init__(self, msg: str, eigenvalues: Any, eigenvectors: Any) -> None:
        super().__init__(msg)
        self.eigenvalues, self.eigenvectors = eigenvalues, eigenvectors


def exception(name: str) -> type[Any]:
    return scipy_class("sparse.linalg", name, globals()[name])


def _dense(function: str, *values: Any) -> list[Any]:
    for one in values:
        if hasattr(type(one), "matvec") or hasattr(type(one), "tocsr"):
            raise TypeError(f"{function} takes dense matrices here, not a {type(one).__name__}")
    return arrays(*values)


def _refuse(function: str, **arguments: bool) -> None:
    for name, is_given in arguments.items():
        if is_given:
            raise NotImplementedError(f"linalgd's {function} does not support this `{name}`")


def _whole(value: Any, least: int, most: float, message: str) -> int:
    if int(value) != value or not least <= value <= most:
        raise ValueError(message)
    return int(value)


def _limit(maxiter: Any) -> dict[str, Any]:
    if maxiter is None:
        return {}
    most = _whole(maxiter, 1, math.inf, "`maxiter` must be a positive integer.")
    return {"max_iterations": min(most, _MOST_ITERATIONS)}


def _tolerance(name: str, value: Any, may_be_infinite: bool = True) -> float:
    if value is None or not value >= 0 or (value == math.inf and not may_be_infinite):
        raise ValueError(f"`{name}` must be a non-negative floating point value.")
    return min(float(value), sys.float_info.max)


def _seed(rng: Any) -> dict[str, Any]:
    if rng is None:
        return {}
    if isinstance(rng, np.random.RandomState):
        return {"seed": int(rng.randint(2**31))}
    if not isinstance(
        rng, (int, np.integer, np.random.Generator, np.random.BitGenerator, np.random.SeedSequence)
    ):
        raise ValueError(f"{rng!r} is neither a NumPy Generator nor an integer seed")
    return {"seed": int(np.random.default_rng(rng).integers(2**63))}


def _iterate(op: str, inputs: list[Any], dtype: DType, **options: Any) -> tuple[list[Any], Array | None]:
    """The outputs, and the info if any is not 0. In a pipeline, which reads none, the job fails."""
    given = [one for one in inputs if one is not None]
    outputs = run(
        op, *given, dtype=dtype, check_finite=False, check=not all(map(_ops.waits, given)), **options
    )
    return outputs, info_of(outputs[0])


def _zero_vector(a: Any, dtype: DType) -> Any:
    return np.zeros_like(a, dtype, shape=a.shape[-1:])


def _require_order(name: str, matrix: Any, n: int) -> None:
    if matrix is not None and matrix.shape[-2:] != (n, n):
        raise ValueError(f"{name} has the shape {matrix.shape}, but A has order {n}")


def _vector(name: str, vector: Any, a: Any) -> Any:
    n = a.shape[-1]
    if a.ndim == 2 and vector.shape == (n, 1):
        return vector.reshape(n)
    if vector.shape[-1:] != (n,):
        raise ValueError(f"shapes of A {a.shape} and {name} {vector.shape} are incompatible")
    return vector


def cg(
    A: ArrayLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: ArrayLike | None = None,
    callback: None = None,
) -> tuple[Any, Any]:
    """x with A x = b, and an info: 0, the iterations that were not enough, or -1 for NaN or Inf.

    A may be [..., n, n] and b [..., n]. Then the info is a NumPy array.
    """
    _refuse("cg", callback=callback is not None)
    starts_from_b = isinstance(x0, str)
    if starts_from_b and x0 != "Mb":
        raise ValueError(f"x0 must be an array or 'Mb', not {x0!r}")
    a, side, start, inverse = _dense("cg", A, b, None if starts_from_b else x0, M)
    _require_order("M", inverse, require_square(a))
    side = _vector("b", side, a)
    dtype = np.result_type(*(one.dtype if one.dtype.kind in "fc" else F64 for one in (a, side)), np.float32)
    if any(one is not None and one.dtype.kind == "c" for one in (start, inverse)):
        dtype = np.promote_types(dtype, np.complex64)
    if starts_from_b:
        start = side if inverse is None else (inverse @ side[..., None])[..., 0]
    elif start is not None:
        start = _vector("x0", start, a)
    elif inverse is not None:
        start = _zero_vector(a, dtype)
    options = {"tolerance": _tolerance("rtol", rtol), "absolute_tolerance": _tolerance("atol", atol)}
    (x,), info = _iterate("cg", [a, side, start, inverse], dtype, **options, **_limit(maxiter))
    info = np.zeros(x.shape[:-1], np.int32) if info is None else info.reshape(x.shape[:-1])
    return x, info if info.ndim else int(info)


def _count_found(function: str, info: Array, k: int) -> tuple[int, str]:
    """How many values have converged for every matrix, and the words for that. Other failures raise."""
    if (info == NOT_FINITE).any():
        raise ValueError(f"{function}: an array has infs or NaNs, or the values overflow")
    if (info < 0).any():
        raise np.linalg.LinAlgError(f"{function}: M is not positive definite")
    found = max(k - int(info.max()), 0)
    return found, f"No convergence ({found}/{k} eigenvectors converged)"


def _least_wanted_first(w: Any, which: str, sigma: float | None) -> Any:
    keys = w if sigma is None else 1 / (w - sigma)
    keys = abs(keys) if which in ("LM", "SM") else keys
    return np.take_along_axis(w, np.argsort(-keys if which in ("SM", "SA") else keys), -1)


def eigsh(
    A: ArrayLike,
    k: int = 6,
    M: ArrayLike | None = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: ArrayLike | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: None = None,
    OPinv: None = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """k eigenvalues, ascending, and eigenvectors of a Hermitian A. M must be positive definite.

    Without the vectors, the values come in the order that SciPy gives them.
    """
    _refuse("eigsh", Minv=Minv is not None, OPinv=OPinv is not None, mode=mode in ("buckling", "cayley"))
    if mode != "normal":
        raise ValueError(f"unrecognized mode {mode!r}")
    if which not in _WHICH:
        raise ValueError(f"which must be one of {' '.join(_WHICH)}")
    a, metric, start = _dense("eigsh", A, M, v0)
    n, dtype = require_square(a), lapack_type(a, metric)
    _require_order("M", metric, n)
    k = _whole(k, 1, math.inf, "k must be greater than 0.")
    options = {"tolerance": _tolerance("tol", max(tol, 0)), **_limit(maxiter), **_seed(rng)}
    if is_whole := k >= n:
        warn("k >= N, so this is the whole decomposition, as eigh gives it", RuntimeWarning)
        k = n
    elif ncv is not None:
        options["basis"] = min(_whole(ncv, k + 1, math.inf, f"ncv must be k<ncv<=n, ncv={ncv}"), n)
    if sigma is not None:
        if np.imag(sigma) != 0:
            raise ValueError(f"sigma must be real, not {sigma}")
        sigma = options["shift"] = float(np.real(sigma))
    if start is not None:
        start = _vector("v0", start, a)
    elif metric is not None:
        start = _zero_vector(a, dtype)

    # What has converged is reported with its vectors.
    vectors = bool(return_eigenvectors) or maxiter is not None
    options.update(count=k, which=_WHICH[which], vectors=vectors)
    (w, *v), info = _iterate("eigsh", [a, start, metric], dtype, **options)
    if info is not None:
        found, words = _count_found("eigsh", info, k)
        raise exception("ArpackNoConvergence")(words, w[..., :found], v[0][..., :found] if v else None)
    if return_eigenvectors:
        return w, v[0]
    ascends = is_whole or which == "BE" or (which == "LA" if sigma is None else dtype.kind == "f")
    return w if ascends else _least_wanted_first(w, which, sigma)


def svds(
    A: ArrayLike,
    k: int = 6,
    ncv: int | None = None,
    tol: float = 0,
    which: str = "LM",
    v0: ArrayLike | None = None,
    maxiter: int | None = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: Any = None,
    options: None = None,
    *,
    random_state: Any = None,
) -> Any:
    """u, s and vh for the k largest or smallest singular values, which ascend."""
    solver, which = str(solver).lower(), str(which).upper()
    _refuse("svds", solver=solver in ("lobpcg", "propack"), options=bool(options))
    if solver != "arpack":
        raise ValueError(f"solver must be one of arpack, lobpcg and propack, not {solver!r}")
    if which not in ("LM", "SM"):
        raise ValueError(f"`which` must be in ('LM', 'SM'), not {which!r}")
    if return_singular_vectors not in (True, False, "u", "vh"):
        raise ValueError("`return_singular_vectors` must be in (True, False, 'u', 'vh')")
    if rng is not None and random_state is not None:
        raise TypeError("svds() got multiple values for `rng`, which `random_state` also names")
    a, start = _dense("svds", A, v0)
    if a.dtype.kind == "b":
        raise ValueError("`A` must be of numeric data type.")
    if 0 in a.shape[-2:]:
        raise ValueError("`A` must not be empty.")
    a = np.atleast_2d(a)
    order = min(a.shape[-2:])
    k = _whole(k, 1, order - 1, "`k` must be an integer satisfying `0 < k < min(A.shape)`.")
    # SciPy's tolerance is the root of the one for the residuals.
    settings = {"tolerance": min(_tolerance("tol", tol, may_be_infinite=False), 1) ** 2, **_limit(maxiter)}
    settings.update(_seed(random_state if rng is None else rng))
    if ncv is not None:
        settings["basis"] = _whole(
            ncv, k + 1, order - 1, "`ncv` must be an integer satisfying `k < ncv < min(A.shape)`."
        )
    if start is not None and start.dtype.kind not in "fc":
        raise ValueError("`v0` must be of floating or complex floating data type.")
    if start is not None and start.shape not in ((order,), (*a.shape[:-2], order)):
        raise ValueError(f"`v0` must have shape {(order,)}.")

    vectors = bool(return_singular_vectors) or maxiter is not None
    settings.update(count=k, which=_WHICH[which], vectors=vectors)
    outputs, info = _iterate("svds", [a, start], lapack_type(a), **settings)
    u, s, vh = outputs if vectors else (None, outputs[0], None)
    if info is not None:
        # As in SciPy, these are eigenpairs of the smaller of A^H A and A A^H.
        found, words = _count_found("svds", info, k)
        short = u if vh is None or a.shape[-2] < a.shape[-1] else np.swapaxes(vh, -1, -2).conj()
        raise exception("ArpackNoConvergence")(
            words, s[..., :found] ** 2, None if short is None else short[..., :found]
        )
    if u is None or vh is None or not return_singular_vectors:
        return s[..., ::-1]
    return (
        None if return_singular_vectors == "vh" else u[..., ::-1],
        s[..., ::-1],
        None if return_singular_vectors == "u" else vh[..., ::-1, :],
    )
