"""NumPy's products other than matmul, all by way of it or of multiply."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _rules
from .._dispatch import implements
from . import creation
from .arguments import array_of, converted, into, of_array, remote, widened
from .shapes import padded

implements("linalg.matmul")(lambda x1, x2, /: np.matmul(x1, x2))


@implements("tensordot", "linalg.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = remote(a, b)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = _rules.axis_indices(of_a, a.ndim), _rules.axis_indices(of_b, b.ndim)
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise ValueError(f"shape-mismatch for sum: axes {of_a} of {a.shape} and {of_b} of {b.shape}")
    free_a = [axis for axis in range(a.ndim) if axis not in of_a]
    free_b = [axis for axis in range(b.ndim) if axis not in of_b]
    rows, columns = [a.shape[axis] for axis in free_a], [b.shape[axis] for axis in free_b]
    inner = math.prod(a.shape[axis] for axis in of_a)
    left = a.transpose([*free_a, *of_a]).reshape(math.prod(rows), inner)
    right = b.transpose([*of_b, *free_b]).reshape(inner, math.prod(columns))
    return (left @ right).reshape(rows + columns)


@implements("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = array_of(a), array_of(b)
    if not (a.ndim and b.ndim):
        result = np.multiply(a, b, dtype=np.promote_types(a.dtype, b.dtype))
    else:
        result = a @ b if b.ndim <= 2 else np.tensordot(a, b, (-1, -2))
    return into(out, result, "no")


@implements("inner")
def inner(a: Any, b: Any, /) -> Any:
    return tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else dot(a, b)


@implements("vdot")
def vdot(a: Any, b: Any, /) -> Any:
    return array_of(a).reshape(-1).conj() @ array_of(b).reshape(-1)


@implements("vecdot", "linalg.vecdot")
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    x1, x2 = (np.moveaxis(array_of(one), axis, -1) for one in (x1, x2))
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"vecdot: the vectors have the lengths {x1.shape[-1]} and {x2.shape[-1]}")
    dtype = np.promote_types(x1.dtype, x2.dtype)
    products = widened(converted(x1, dtype)).conj() * x2
    return converted(np.sum(products, -1, products.dtype), dtype)


@implements("matvec")
def matvec(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) < 2 or not np.ndim(x2):
        raise ValueError(f"the matrices have the shape {np.shape(x1)}, and the vectors {np.shape(x2)}")
    return (x1 @ x2[..., None])[..., 0]


@implements("vecmat")
def vecmat(x1: Any, x2: Any, /) -> Any:
    return matvec(np.swapaxes(x2, -1, -2), x1.conj() if np.ndim(x1) else x1)


@implements("outer")
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(array_of(a).reshape(-1, 1), array_of(b).reshape(-1), out=out)


@implements("linalg.outer")
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(x1, x2)


@implements("kron")
def kron(a: Any, b: Any) -> Any:
    a, b = remote(a, b)
    slow, fast = padded(a, b.ndim).shape, padded(b, a.ndim).shape
    spread_a = a.reshape([extent for n in slow for extent in (n, 1)])
    spread_b = b.reshape([extent for n in fast for extent in (1, n)])
    return (spread_a * spread_b).reshape([m * n for m, n in zip(slow, fast)])


@implements("cross")
def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = (np.moveaxis(one, at, -1) for one, at in zip(remote(a, b), (axisa, axisb)))
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    dtype = np.promote_types(a.dtype, b.dtype)

    def term(i: int, j: int) -> Any:
        is_given = i < a.shape[-1] and j < b.shape[-1]
        return converted(a[..., i], dtype) * b[..., j] if is_given else np.zeros((), dtype)

    if a.shape[-1] == b.shape[-1] == 2:
        return term(0, 1) - term(1, 0)
    parts = [term(i, j) - term(j, i) for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.stack(parts, axisc)


@implements("linalg.cross")
def cross_of_triples(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    x1, x2 = remote(x1, x2)
    if any(one.shape[_rules.axis_index(axis, one.ndim)] != 3 for one in (x1, x2)):
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(x1, x2, axis=axis)


@of_array("linalg.matrix_power")
def matrix_power(a: Any, n: int) -> Any:
    order, n = _rules.squares(a.shape)[1], operator.index(n)
    if n == 0:
        return creation.full(a, a.shape, creation.eye(a, order, dtype=a.dtype))
    base = np.linalg.inv(a) if n < 0 else a
    result = base
    for bit in bin(abs(n))[3:]:
        result = result @ result if bit == "0" else result @ result @ base
    return result


@implements("linalg.multi_dot")
def multi_dot(arrays: Sequence[Any], *, out: Any = None) -> Any:
    """Multiplies in the order that takes the fewest operations."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(arrays) == 2:
        return dot(arrays[0], arrays[1], out)
    factors = remote(*arrays) if out is None else remote(*arrays, out)[:-1]
    if any(one.ndim != 2 for one in factors[1:-1]) or not {factors[0].ndim, factors[-1].ndim} <= {1, 2}:
        raise np.linalg.LinAlgError("multi_dot takes matrices, and vectors only at its ends")
    extents = [
        math.prod(factors[0].shape[:-1]),
        *(one.shape[0] for one in factors[1:]),
        math.prod(factors[-1].shape[1:]),
    ]
    # For each range, its cost and where it splits.
    best = {(at, at + 1): (0, at) for at in range(len(factors))}
    for length in range(2, len(factors) + 1):
        for start in range(len(factors) - length + 1):
            stop = start + length
            best[start, stop] = min(
                (best[start, at][0] + best[at, stop][0] + extents[start] * extents[at] * extents[stop], at)
                for at in range(start + 1, stop)
            )
    return into(out, _multiply_range(factors, best, 0, len(factors)))


def _multiply_range(
    factors: Sequence[Any], best: dict[tuple[int, int], tuple[int, int]], start: int, stop: int
) -> Any:
    if stop - start == 1:
        return factors[start]
    at = best[start, stop][1]
    return _multiply_range(factors, best, start, at) @ _multiply_range(factors, best, at, stop)
