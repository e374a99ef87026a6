"""Polynomials, convolution and linear interpolation."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._dispatch import implements, refuse
from .._tensors import F64, I64
from . import creation
from .arguments import array_of, converted, of_array, remote
from .shapes import padded, sliding_window_view

# From this length, the work on each element outweighs a few more jobs.
_LONG_SIGNAL = 2**17


@implements("polyval")
def polyval(p: Any, x: Any) -> Any:
    p, x = array_of(p), array_of(x)
    y = np.zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y if len(p) else remote(y, p)[0]


@implements("polyder")
def polyder(p: Any, m: int = 1) -> Any:
    if (m := operator.index(m)) < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements("vander")
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    factors = creation.ones(x, (len(x), len(x) if N is None else N), np.promote_types(x.dtype, I64))
    factors[:, 1:] = x[:, None]
    powers = np.cumprod(factors, 1)
    return powers if increasing else powers[:, ::-1]


@implements("polyfit")
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    refuse("polyfit", full=full or None, cov=cov or None)
    x, y = remote(x, y) if w is None else remote(x, y, w)[:2]
    if (deg := operator.index(deg)) < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(x) != len(y):
        raise TypeError("polyfit takes a vector x that is not empty, and a vector or matrix y of its length")
    powers = vander(x + 0.0, deg + 1)
    if w is not None:
        if (w := array_of(w)).shape != x.shape:
            raise TypeError("expected w and y to have the same length")
        powers, y = powers * w[:, None], (y.T * w).T
    lengths = np.linalg.norm(powers, axis=0)
    rcond = len(x) * np.finfo((x + 0.0).dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / lengths, y + 0.0, rcond)[0].T / lengths).T


def _window_sums(signal: Any, kernel: Any, before: int, after: int) -> Any:
    """With that many zeros before and after the signal."""
    is_padded = before or after
    padded_signal = np.pad(signal, (before, after)) if is_padded else signal
    products = sliding_window_view(padded_signal, kernel.size) * kernel
    if is_padded:  # the padding must not meet a NaN or Inf of the kernel
        is_signal = np.pad(creation.ones(signal, signal.size, bool), (before, after))
        products = np.where(
            sliding_window_view(is_signal, kernel.size), products, np.zeros((), products.dtype)
        )
    return np.sum(products, -1, products.dtype)


def _slide(signal: Any, kernel: Any, mode: str, late: bool = False) -> Any:
    """The kernel is not the longer. With `late`, an even one's "same" part begins one further on."""
    if signal.ndim != 1 or kernel.ndim != 1 or not kernel.size:
        raise ValueError("convolve and correlate take two vectors that are not empty")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    reach = kernel.size - 1
    before = (reach + (not late)) // 2
    before, after = {"full": (reach, reach), "same": (before, reach - before), "valid": (0, 0)}[mode]
    if signal.size < max(_LONG_SIGNAL, 4 * reach) or not (before or after):
        return _window_sums(signal, kernel, before, after)
    # Only the ends need padding.
    parts = [(signal[:reach], before, 0), (signal, 0, 0), (signal[-reach:], 0, after)]
    return np.concatenate(
        [_window_sums(part, kernel, *widths) for part, *widths in parts if part.size + sum(widths) > reach]
    )


@implements("convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    signal, kernel = sorted((padded(one, 1) for one in remote(a, v)), key=lambda one: -one.size)
    return _slide(signal, kernel[::-1], mode)


@implements("correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = remote(a, v)
    return _slide(a, v.conj(), mode) if a.size >= v.size else _slide(v.conj()[::-1], a[::-1], mode, late=True)


@of_array("interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    x, xp, fp = remote(x, xp, fp)
    x, xp = (one.astype(F64, casting="safe", copy=False) for one in (x, xp))
    fp = converted(fp, np.promote_types(fp.dtype, F64))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError("xp and fp must be vectors of the same length, and not empty")
    if period is not None:
        if (period := abs(period)) == 0:
            raise ValueError("period must be a non-zero value")
        x, xp, left, right = x % period, xp % period, None, None
        order = np.argsort(xp)
        xp, fp = xp[order], fp[order]
        xp, fp = (
            np.concatenate([xp[-1:] - period, xp, xp[:1] + period]),
            np.concatenate([fp[-1:], fp, fp[:1]]),
        )
    lower = np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
    upper = np.minimum(lower + 1, xp.size - 1)
    x0, x1, f0, f1 = xp[lower], xp[upper], fp[lower], fp[upper]
    slope = (f1 - f0) / (x1 - x0)
    from_left = slope * (x - x0) + f0
    # An infinite end gives NaN from its own side only.
    between = np.where(np.isnan(from_left), slope * (x - x1) + f1, from_left)
    between = np.where((x == x0) | (f0 == f1) & ~np.isnan(x), f0, between)
    left, right = (
        fp[at] if one is None else converted(array_of(one), fp.dtype) for at, one in ((0, left), (-1, right))
    )
    return np.where(x < xp[0], left, np.where(x > xp[-1], right, between))
