"""NumPy's functions that shape, join and build arrays. Parameters have NumPy's names."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _jobs, _layout, _rules, _tensors
from ._dispatch import implements, refuse
from ._jobs import apply, cast, remote
from ._reductions import total
from ._rules import axis_index, axis_indices
from ._session import Value
from ._ufuncs import broadcast_to, call, select

implements("shape")(lambda a: a.shape)
implements("ndim")(lambda a: a.ndim)
implements("size")(lambda a, axis=None: math.prod(a.shape[one] for one in axis_indices(axis, a.ndim)))
implements("iscomplexobj")(lambda x: x.dtype.kind == "c")
implements("isrealobj")(lambda x: x.dtype.kind != "c")
implements("copy")(lambda a, order="K", subok=False: a)


@implements("result_type")
def result_type(*arrays_and_dtypes: Any) -> _tensors.DType:
    return np.result_type(*map(_jobs.stand_in, arrays_and_dtypes))


@implements("astype")
def astype(x: Value, dtype: Any, /, *, casting: Any = "unsafe", copy: bool = True) -> Value:
    np.empty(0, x.dtype).astype(dtype, casting=casting)  # for NumPy's errors and warnings
    return cast(x, _tensors.wire_dtype(dtype))


@implements("where")
def where(condition: Any, *branches: Any) -> Value:
    if len(branches) != 2:
        raise TypeError(
            "linalgd does not support where without x and y; the op dense_to_sparse finds indices"
        )
    return select(*map(_jobs.operand, (condition, *branches)))


@implements("clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **rest: Any) -> Any:
    low, high = rest.pop("min", a_min), rest.pop("max", a_max)
    refuse("clip", out=out, **rest)
    a = a if low is None else call(np.maximum, a, low)
    return a if high is None else call(np.minimum, a, high)


# Shapes


def _local(function: str, name: str, value: Any) -> Any:
    """For an argument by which NumPy dispatches, but that decides the result's shape."""
    if isinstance(value, Value):
        raise TypeError(f"linalgd does not support a remote {name!r} in {function}; a.tolist() downloads it")
    return value


@implements("reshape")
def reshape(a: Value, shape: Any = None, order: str = "C", *, newshape: Any = None, copy: Any = None) -> Any:
    shape = newshape if shape is None else shape
    if order == "F":
        return transpose(_layout.reshape(transpose(a), _rules.reshaped(a.shape, shape)[::-1]))
    if order != "C":
        raise NotImplementedError(f"linalgd does not support the order {order!r}, only 'C' and 'F'")
    return _layout.reshape(a, shape)


@implements("ravel")
def ravel(a: Value, order: str = "C") -> Any:
    return reshape(a, a.size, order)


@implements("transpose")
def transpose(a: Value, axes: Any = None) -> Value:
    order = axis_indices(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return _layout.permute(a, order[::-1] if axes is None else order)


@implements("swapaxes")
def swapaxes(a: Value, axis1: int, axis2: int) -> Value:
    first, second = axis_index(axis1, a.ndim), axis_index(axis2, a.ndim)
    return _layout.permute(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@implements("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: Value, /) -> Value:
    return swapaxes(x, -1, -2)


@implements("moveaxis")
def moveaxis(a: Value, source: Any, destination: Any) -> Value:
    sources, places = axis_indices(source, a.ndim), axis_indices(destination, a.ndim)
    if len(sources) != len(places):
        raise ValueError("`source` and `destination` arguments must have the same number of elements")
    moved, others = dict(zip(places, sources)), (axis for axis in range(a.ndim) if axis not in sources)
    return _layout.permute(a, [moved[at] if at in moved else next(others) for at in range(a.ndim)])


@implements("squeeze")
def squeeze(a: Value, axis: Any = None) -> Value:
    axes = axis_indices(axis, a.ndim)
    if axis is not None and any(a.shape[one] != 1 for one in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return _layout.reshape(a, [n for one, n in enumerate(a.shape) if n != 1 or one not in axes])


@implements("expand_dims")
def expand_dims(a: Any, axis: Any) -> Any:
    rank = np.ndim(a) + len(_rules.as_shape(axis))
    added, extents = axis_indices(axis, rank), iter(np.shape(a))
    return _layout.reshape_any(a, [1 if one in added else next(extents) for one in range(rank)])


def _padded(a: Any, rank: int) -> Any:
    return _layout.reshape_any(a, (1,) * (rank - np.ndim(a)) + np.shape(a))


implements("atleast_1d")(lambda a, /: _padded(a, 1))
implements("atleast_2d")(lambda a, /: _padded(a, 2))


@implements("flip")
def flip(m: Value, axis: Any = None) -> Value:
    axes = axis_indices(axis, m.ndim)
    return _layout.index(m, tuple(slice(None, None, -1 if one in axes else 1) for one in range(m.ndim)))


implements("flipud")(lambda m: flip(m, 0))
implements("fliplr")(lambda m: flip(m, 1))


@implements("tile")
def tile(A: Value, reps: Any) -> Value:
    counts = _rules.new_shape(_local("tile", "reps", reps))
    tiled: Value = _padded(A, len(counts))
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        before, extent, after = _layout.around(tiled.shape, axis)
        copies = broadcast_to(
            _layout.reshape(tiled, (before, 1, extent * after)), (before, count, extent * after)
        )
        tiled = _layout.reshape(copies, (*tiled.shape[:axis], count * extent, *tiled.shape[axis + 1 :]))
    return tiled


# Joining and splitting


@implements("concatenate")
def concatenate(
    arrays: Iterable[Any], /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Value:
    refuse("concatenate", out=out)
    parts = [
        _jobs.operand(_layout.reshape_any(one, -1) if axis is None else one)
        for one in _layout.rows_of(arrays)
    ]
    if dtype is not None or casting != "same_kind":
        dtype = _jobs.common_dtype(parts) if dtype is None else dtype
        parts = [astype(one, dtype, casting=casting) for one in remote(*parts)]
    return _layout.join(parts, axis_index(axis or 0, max(len(_jobs.shape_of(parts[0])), 1)))


implements("append")(lambda arr, values, axis=None: concatenate([arr, values], axis))


@implements("stack")
def stack(arrays: Iterable[Any], axis: int = 0, out: Any = None, **rest: Any) -> Value:
    parts = _layout.rows_of(arrays)
    if len({np.shape(one) for one in parts}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenate([expand_dims(one, axis) for one in parts], axis, out, **rest)


@implements("vstack")
def vstack(tup: Iterable[Any], **rest: Any) -> Value:
    return concatenate([_padded(one, 2) for one in _layout.rows_of(tup)], 0, **rest)


@implements("hstack")
def hstack(tup: Iterable[Any], **rest: Any) -> Value:
    parts = [_padded(one, 1) for one in _layout.rows_of(tup)]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, **rest)


@implements("column_stack")
def column_stack(tup: Iterable[Any]) -> Value:
    return concatenate(
        [one if np.ndim(one) > 1 else _layout.reshape_any(one, (-1, 1)) for one in _layout.rows_of(tup)], 1
    )


@implements("block")
def block(arrays: Any) -> Any:
    def depth(nested: Any) -> int:
        if isinstance(nested, tuple):
            raise TypeError("only lists can be used to arrange blocks")
        depths = {depth(one) for one in nested} if isinstance(nested, list) else {-1}
        if len(depths) != 1:
            raise ValueError("the lists of blocks must be equally deep, and not empty")
        return depths.pop() + 1

    def rank(nested: Any) -> int:
        return max(map(rank, nested)) if isinstance(nested, list) else np.ndim(nested)

    def assemble(nested: Any, level: int) -> Any:
        if not level:
            return _padded(nested, dimensions)
        parts = [assemble(one, level - 1) for one in nested]
        is_remote = any(isinstance(one, Value) for one in parts)
        return concatenate(parts, -level) if is_remote else np.concatenate(parts, -level)

    dimensions = max(depth(arrays), rank(arrays))
    return assemble(arrays, depth(arrays))


@implements("array_split")
def array_split(ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    sections = _local("split", "indices_or_sections", indices_or_sections)
    axis = axis_index(axis, ary.ndim)
    runs = np.array_split(np.arange(ary.shape[axis]), sections)
    bounds = [(int(run[0]), int(run[-1]) + 1) if len(run) else (0, 0) for run in runs]
    return [_layout.cut(ary, axis, start, stop) for start, stop in bounds]


@implements("split")
def split(ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    sections = _local("split", "indices_or_sections", indices_or_sections)
    if not np.iterable(sections) and ary.shape[axis] % sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, sections, axis)


# Diagonals and triangles


@implements("diagonal")
def diagonal(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    matrices = moveaxis(a, (axis1, axis2), (-2, -1))
    return apply("diagonal", _layout.index(matrices, np.s_[..., max(-offset, 0) :, max(offset, 0) :]))


@implements("trace")
def trace(
    a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Value:
    return total(diagonal(a, offset, axis1, axis2), -1, dtype, out)


implements("linalg.diagonal")(lambda x, /, *, offset=0: diagonal(x, offset, -2, -1))
implements("linalg.trace")(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))


@implements("diag")
def diag(v: Value, k: int = 0) -> Value:
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    n, k = v.size, operator.index(k)
    square = select(_jobs.create(v.session, "eye", (n, n), bool), v, np.zeros((), v.dtype))
    if k == 0:
        return square
    beside, across = (_jobs.full(v.session, one, 0, v.dtype) for one in [(n, abs(k)), (abs(k), n + abs(k))])
    order = 1 if k > 0 else -1
    return vstack([hstack([beside, square][::order]), across][::order])


def triangle(m: Value, k: int, keeps_lower: bool) -> Value:
    """The mask is made in the daemon, from two vectors of indices."""
    if m.ndim == 1:
        m = broadcast_to(m, m.shape * 2)
    rows, columns = (np.arange(extent, dtype=float) for extent in m.shape[-2:])
    edge = rows[:, None] + _jobs.local_number(k)
    kept = call(np.less_equal if keeps_lower else np.greater_equal, _jobs.to_remote(m.session, columns), edge)
    return select(kept, m, np.zeros((), m.dtype))


implements("tril")(lambda m, k=0: triangle(m, k, True))
implements("triu")(lambda m, k=0: triangle(m, k, False))


# New arrays


@implements("full_like")
def full_like(
    a: Value,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Value:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else np.dtype(dtype)
    if isinstance(fill_value, Value) or np.ndim(fill_value):
        return broadcast_to(_jobs.to_remote(a.session, fill_value, _tensors.wire_dtype(dtype)), shape)
    return _jobs.full(a.session, shape, fill_value, dtype)


implements("zeros_like", "empty_like")(lambda a, *args, **kwargs: full_like(a, 0, *args, **kwargs))
implements("ones_like")(lambda a, *args, **kwargs: full_like(a, 1, *args, **kwargs))
