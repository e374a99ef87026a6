"""The shapes and dtypes of each op's outputs, so that nothing waits to learn them.

A rule refuses what it cannot give a shape for, as NumPy would. All else is the daemon's to judge.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from numpy.linalg import LinAlgError

from ._tensors import BOOL, DTYPES, I32, DType, Shape, real_dtype

Options = dict[str, Any]
Outputs = list[tuple[Shape, DType]]
Rule = Callable[[Sequence[Shape], DType, Options], Outputs]

# NumPy 2 has moved it.
AxisError: Any = getattr(np, "exceptions", np).AxisError


def broadcast(*shapes: Shape) -> Shape:
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(map(str, shapes))
        raise ValueError(f"operands could not be broadcast together with shapes {listed}") from None


def axis_index(axis: Any, rank: int) -> int:
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise AxisError(index, rank)
    return index % rank


def axis_indices(axes: Any, rank: int) -> Shape:
    """None is all of them."""
    if axes is None:
        return tuple(range(rank))
    indices = tuple(axis_index(axis, rank) for axis in (axes if np.iterable(axes) else [axes]))
    if len(set(indices)) < len(indices):
        raise ValueError("duplicate value in 'axis'")
    return indices


def reduced(shape: Shape, axes: Shape, keepdims: object) -> Shape:
    return tuple(1 if axis in axes else n for axis, n in enumerate(shape) if keepdims or axis not in axes)


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def new_shape(shape: Any) -> Shape:
    extents = as_shape(shape)
    if any(extent < 0 for extent in extents):
        raise ValueError("negative dimensions are not allowed")
    return extents


def reshaped(old: Shape, wanted: Any) -> Shape:
    shape, size = as_shape(wanted), math.prod(old)
    known = math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple(size // known if extent == -1 else extent for extent in shape)
    if math.prod(shape) != size or any(extent < 0 for extent in shape):
        raise ValueError(f"cannot reshape array of size {size} into shape {as_shape(wanted)}")
    return shape


def matrices(shape: Shape) -> tuple[Shape, int, int]:
    if len(shape) < 2:
        raise LinAlgError(f"{len(shape)}-dimensional array given. Array must be at least two-dimensional")
    return shape[:-2], shape[-2], shape[-1]


def squares(shape: Shape) -> tuple[Shape, int]:
    batch, rows, columns = matrices(shape)
    if rows != columns:
        raise LinAlgError(f"Last 2 dimensions of the array must be square, not {rows} x {columns}")
    return batch, rows


def _matmul(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    a, b = shapes[:2]
    if not a or not b:
        raise ValueError("matmul: an operand has no dimensions; multiply by a scalar with *")
    left = a[-2:] if options.get("trans_a") in (None, "n") else a[:-3:-1]
    right = b[-2:] if options.get("trans_b") in (None, "n") else b[:-3:-1]
    if left[-1] != right[0]:
        raise ValueError(f"matmul: shapes {a} and {b} do not match: {left[-1]} is not {right[0]}")
    return [(broadcast(a[:-2], b[:-2]) + left[:-1] + right[1:], dtype)]


def _solution(a: Shape, b: Shape, from_right: bool = False) -> Shape:
    batch, rows, columns = matrices(a)
    if not b or b[-1 if from_right or len(b) == 1 else -2] != rows:
        raise ValueError(f"a right-hand side of shape {b} does not match a matrix of shape {a}")
    if len(b) == 1:
        return (*batch, columns)
    return broadcast(batch, b[:-2]) + (b[-2:] if from_right else (columns, b[-1]))


def _solve(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    batch, order = squares(shapes[0])
    if len(shapes) == 3:
        batch = broadcast(batch, shapes[1][:-1])
    return [(_solution((*batch, order, order), shapes[-1], options.get("side") == "right"), dtype)]


def _lstsq(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    a, b = shapes
    return [(_solution(a, b), dtype), (broadcast(a[:-2], b[:-2]), I32)]


def _pinv(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    return [((*batch, n, m), dtype), (batch, I32)]


def _square(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    squares(shapes[0])
    return [(shapes[0], dtype)]


def _lu(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    return [(shapes[0], dtype), ((*batch, min(m, n)), I32)]


def _slogdet(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    batch = squares(shapes[0])[0]
    return [(batch, dtype), (batch, real_dtype(dtype))]


def _qr(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    inner = m if options.get("mode") == "complete" else min(m, n)
    outputs = [((*batch, m, inner), dtype), ((*batch, inner, n), dtype)]
    return outputs[1:] if options.get("mode") == "r" else outputs


def _eigh(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    batch, n = squares(shapes[0])
    return [((*batch, n), real_dtype(dtype)), (shapes[0], dtype)][: 2 if options.get("vectors", True) else 1]


def _eig(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    return [(shape, np.promote_types(dtype, np.complex64)) for shape, _ in _eigh(shapes, dtype, options)]


def _svd(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    values = ((*batch, min(m, n)), real_dtype(dtype))
    if not options.get("vectors", True):
        return [values]
    left, right = (m, n) if options.get("full") else (min(m, n), min(m, n))
    return [((*batch, m, left), dtype), values, ((*batch, right, n), dtype)]


def _elementwise(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    return [(broadcast(*shapes), dtype)]


def _sum(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    axes = axis_indices(options.get("axis"), len(shapes[0]))
    return [(reduced(shapes[0], axes, options.get("keepdims")), dtype)]


def _sqdist(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    (x_batch, m, _d), (y_batch, n, _d) = map(matrices, shapes)
    return [((*broadcast(x_batch, y_batch), m, n), dtype)]


def _diagonal(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    return [((*batch, min(m, n)), dtype)]


def _add_diagonal(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    return [((*broadcast(batch, shapes[1][:-1]), m, n), dtype)]


def _transpose(shapes: Sequence[Shape], dtype: DType, _: Options) -> Outputs:
    batch, m, n = matrices(shapes[0])
    return [((*batch, n, m), dtype)]


def _slice(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    ranges = options["ranges"]
    cut = tuple(len(range(n)[slice(*(bounds or [None]))]) for n, bounds in zip(shapes[0], ranges))
    return [(cut + shapes[0][len(ranges) :], dtype)]


def _concatenate(shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    first = shapes[0]
    if not first:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = axis_index(options.get("axis", 0), len(first))
    before, after = first[:axis], first[axis + 1 :]
    for shape in shapes:
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise ValueError(f"shapes {first} and {shape} cannot be concatenated along axis {axis}")
    return [((*before, sum(shape[axis] for shape in shapes), *after), dtype)]


def _created(_: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    return [(new_shape(options["shape"]), DTYPES[options["dtype"]] if "dtype" in options else dtype)]


def _real_valued(rule: Rule) -> Rule:
    return lambda shapes, dtype, options: rule(shapes, real_dtype(dtype), options)


def _each(names: str, least: int, most: int, rule: Rule) -> dict[str, tuple[int, int, Rule]]:
    return dict.fromkeys(names.split(), (least, most, rule))


# For each op, the least and the most inputs, and its rule.
RULES = {
    **_each("matmul", 2, 3, _matmul),
    **_each("cholesky inv", 1, 1, _square),
    **_each("solve triangular_solve cholesky_solve", 2, 2, _solve),
    **_each("lu_solve", 3, 3, _solve),
    **_each("lstsq", 2, 2, _lstsq),
    **_each("pinv", 1, 1, _pinv),
    **_each("lu", 1, 1, _lu),
    **_each("slogdet", 1, 1, _slogdet),
    **_each("qr", 1, 1, _qr),
    **_each("eigh", 1, 1, _eigh),
    **_each("eig", 1, 1, _eig),
    **_each("svd", 1, 1, _svd),
    **_each("add subtract multiply divide power maximum minimum", 2, 2, _elementwise),
    **_each("negative conj sqrt exp log sin cos", 1, 1, _elementwise),
    **_each("abs real imag", 1, 1, _real_valued(_elementwise)),
    **_each("isfinite", 1, 1, lambda shapes, _dtype, _: [(shapes[0], BOOL)]),
    **_each("where", 3, 3, _elementwise),
    **_each("sum", 1, 1, _sum),
    **_each("norm", 1, 1, _real_valued(_sum)),
    **_each("sqdist", 2, 2, _sqdist),
    **_each("diagonal", 1, 1, _diagonal),
    **_each("add_diagonal", 2, 2, _add_diagonal),
    **_each("transpose", 1, 1, _transpose),
    **_each("reshape", 1, 1, lambda shapes, dtype, options: [(reshaped(shapes[0], options["shape"]), dtype)]),
    **_each("slice", 1, 1, _slice),
    **_each("concatenate", 1, 1024, _concatenate),
    **_each("cast", 1, 1, lambda shapes, _dtype, options: [(shapes[0], DTYPES[options["dtype"]])]),
    **_each("full eye random", 0, 0, _created),
    **_each("sparse_to_dense", 2, 3, _created),
}

# Ops that only move elements, and so take any dtype.
MOVERS = frozenset(
    "where diagonal transpose reshape slice concatenate cast sparse_to_dense dense_to_sparse".split()
)
# The position of a mask, pivots or indices, which keep their own dtype.
SELECTORS = {"where": 0, "lu_solve": 1, "sparse_to_dense": 0}
TAKE_NUMBERS = frozenset(
    "add subtract multiply divide power maximum minimum where add_diagonal sparse_to_dense".split()
)


def batch_size(op: str, shapes: Sequence[Shape]) -> int:
    vectors = 1 if op in ("lu_solve", "add_diagonal") else None  # the position of a batch of them
    return math.prod(broadcast(*(shape[: -1 if at == vectors else -2] for at, shape in enumerate(shapes))))


def outputs_of(op: str, shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    if op not in RULES:
        raise NotImplementedError(f"this package does not know the shapes that the op {op!r} gives")
    least, most, rule = RULES[op]
    if not least <= len(shapes) <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise TypeError(f"{op} takes {wanted} inputs, not {len(shapes)}")
    try:
        return rule(shapes, dtype, options)
    except KeyError as missing:
        raise TypeError(f"{op} needs the option {missing}") from None
