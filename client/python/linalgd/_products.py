"""NumPy's products other than matmul, all by way of it or of multiply."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _jobs, _layout, _rules
from ._dispatch import implements, refuse
from ._jobs import remote
from ._linalg import inv
from ._session import Value
from ._ufuncs import broadcast_to, call


@implements("linalg.matmul")
def matmul(x1: Any, x2: Any, /) -> Any:
    return call(np.matmul, x1, x2)


@implements("tensordot", "linalg.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Value:
    a, b = remote(a, b)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = _rules.axis_indices(of_a, a.ndim), _rules.axis_indices(of_b, b.ndim)
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise ValueError(f"shape-mismatch for sum: axes {of_a} of {a.shape} and {of_b} of {b.shape}")
    free_a = [axis for axis in range(a.ndim) if axis not in of_a]
    free_b = [axis for axis in range(b.ndim) if axis not in of_b]
    rows, columns = [a.shape[axis] for axis in free_a], [b.shape[axis] for axis in free_b]
    inner = math.prod(a.shape[axis] for axis in of_a)
    left = _layout.reshape(_layout.permute(a, [*free_a, *of_a]), (math.prod(rows), inner))
    right = _layout.reshape(_layout.permute(b, [*of_b, *free_b]), (inner, math.prod(columns)))
    return _layout.reshape(matmul(left, right), rows + columns)


@implements("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    refuse("dot", out=out)
    if not (np.ndim(a) and np.ndim(b)):
        a, b = remote(a, b)
        return call(np.multiply, a, b, dtype=np.promote_types(a.dtype, b.dtype))
    return matmul(a, b) if np.ndim(b) <= 2 else tensordot(a, b, (-1, -2))


@implements("inner")
def inner(a: Any, b: Any, /) -> Any:
    return tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else dot(a, b)


@implements("vdot")
def vdot(a: Any, b: Any, /) -> Any:
    a = _layout.reshape_any(a, -1)
    return matmul(call(np.conjugate, a) if a.dtype.kind == "c" else a, _layout.reshape_any(b, -1))


@implements("outer")
def outer(a: Any, b: Any, out: Any = None) -> Any:
    refuse("outer", out=out)
    return call(np.multiply, _layout.reshape_any(a, (-1, 1)), _layout.reshape_any(b, -1))


@implements("linalg.outer")
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(x1, x2)


@implements("kron")
def kron(a: Any, b: Any) -> Any:
    a, b = remote(a, b)
    rank = max(a.ndim, b.ndim)
    slow, fast = ((1,) * (rank - one.ndim) + one.shape for one in (a, b))
    spread_a = _layout.reshape(a, [extent for n in slow for extent in (n, 1)])
    spread_b = _layout.reshape(b, [extent for n in fast for extent in (1, n)])
    return _layout.reshape(call(np.multiply, spread_a, spread_b), [m * n for m, n in zip(slow, fast)])


@implements("linalg.matrix_power")
def matrix_power(a: Value, n: int) -> Any:
    order, n = _rules.squares(a.shape)[1], operator.index(n)
    if n == 0:
        return broadcast_to(_jobs.create(a.session, "eye", (order, order), a.dtype), a.shape)
    base = inv(a) if n < 0 else a
    result = base
    for bit in bin(abs(n))[3:]:
        result = matmul(result, result) if bit == "0" else matmul(matmul(result, result), base)
    return result


@implements("linalg.multi_dot")
def multi_dot(arrays: Sequence[Any], *, out: Any = None) -> Any:
    """Multiplies in the order that takes the fewest operations."""
    refuse("multi_dot", out=out)
    if len(arrays := _layout.rows_of(arrays)) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(arrays) == 2:
        return dot(*arrays)
    factors = remote(*arrays)
    if any(one.ndim != 2 for one in factors[1:-1]) or not {factors[0].ndim, factors[-1].ndim} <= {1, 2}:
        raise np.linalg.LinAlgError("multi_dot takes matrices, and vectors only at its ends")
    extents = [
        math.prod(factors[0].shape[:-1]),
        *(one.shape[0] for one in factors[1:]),
        math.prod(factors[-1].shape[1:]),
    ]
    best = {
        (at, at + 1): (0, at) for at in range(len(factors))
    }  # for each range, its cost and where it splits
    for length in range(2, len(factors) + 1):
        for start in range(len(factors) - length + 1):
            stop = start + length
            best[start, stop] = min(
                (best[start, at][0] + best[at, stop][0] + extents[start] * extents[at] * extents[stop], at)
                for at in range(start + 1, stop)
            )
    return _multiply_range(factors, best, 0, len(factors))


def _multiply_range(
    factors: Sequence[Value], best: dict[tuple[int, int], tuple[int, int]], start: int, stop: int
) -> Any:
    if stop - start == 1:
        return factors[start]
    at = best[start, stop][1]
    return matmul(_multiply_range(factors, best, start, at), _multiply_range(factors, best, at, stop))
