"""The polar decomposition."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from .._common import arrays, run

__all__ = ["polar"]


def polar(a: ArrayLike, side: str = "right") -> tuple[Any, Any]:
    """u and p of a = u p, or on the left of a = p u."""
    if side not in ("right", "left"):
        raise ValueError("`side` must be either 'right' or 'left'")
    (matrix,) = arrays(a)
    if matrix.ndim < 2:
        raise ValueError(f"`a` must be a 2-D array, or a batch of them, not of shape {matrix.shape}")
    u, p = run("polar", matrix, check_finite=True, screened=1, side=side)
    return u, p
