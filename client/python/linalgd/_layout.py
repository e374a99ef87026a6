"""Indexing and permuting, out of the daemon's reshape, slice, concatenate and swap of the last two axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _jobs, _rules
from ._dispatch import DOWNLOAD_HINT
from ._jobs import Operand, apply
from ._session import Value
from ._tensors import BOOL, Array, Shape

_MOST_INPUTS = 512
_MOST_SLICES_PER_PASS = 32


def reshape(a: Value, shape: Any) -> Value:
    shape = _rules.reshaped(a.shape, shape)
    return a if shape == a.shape else apply("reshape", a, shape=shape)


def reshape_any(a: Any, shape: Any) -> Any:
    """A local operand stays local."""
    a = _jobs.operand(a)
    return reshape(a, shape) if isinstance(a, Value) else np.reshape(a, shape)


def cut(a: Value, axis: int, start: int, stop: int) -> Value:
    if start == 0 and stop >= a.shape[axis]:
        return a
    return apply("slice", a, ranges=[*[None] * axis, [start, stop]])


def join(parts: Sequence[Operand], axis: int) -> Value:
    if len(parts) <= _MOST_INPUTS:
        return apply("concatenate", *parts, axis=axis)
    session, dtype = _jobs.session_of(parts), _jobs.common_dtype(parts)
    groups = (parts[start : start + _MOST_INPUTS] for start in range(0, len(parts), _MOST_INPUTS))
    return join(
        [_jobs.submit(session, "concatenate", one, {"axis": axis}, dtype=dtype)[0] for one in groups], axis
    )


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The shape with all before the axis merged, and all after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def permute(a: Value, axes: Sequence[int]) -> Value:
    rank = a.ndim
    if rank > 1 and list(axes) == [*range(rank - 2), rank - 1, rank - 2]:
        return apply("transpose", a)
    extents, order = a.shape, list(range(rank))
    in_place = max(count for count in range(rank + 1) if list(axes[:count]) == sorted(axes[:count]))
    for axis in axes[in_place:]:
        at = order.index(axis)
        before, extent, after = around(tuple(extents[one] for one in order), at)
        if extent > 1 and after > 1:
            a = apply("transpose", reshape(a, (before, extent, after)))
        order.append(order.pop(at))
    return reshape(a, [extents[axis] for axis in axes])


def reverse(a: Value, axis: int) -> Value:
    """Reverses each digit of the index in turn, so a long axis takes few requests and few passes."""
    before, extent, after = around(a.shape, axis)
    if extent < 2 or not a.size:
        return a
    passes = next(count for count in range(1, 64) if _MOST_SLICES_PER_PASS**count >= extent)
    radix = next(base for base in range(2, _MOST_SLICES_PER_PASS + 1) if base**passes >= extent)
    padding = radix**passes - extent
    work = reshape(a, (before, extent, after))
    if padding:
        work = join([_jobs.full(a.session, (before, padding, after), 0, a.dtype), work], 1)
    for digit in range(passes):
        work = reshape(work, (before * radix**digit, radix, -1))
        work = join([cut(work, 1, at, at + 1) for at in reversed(range(radix))], 1)
    return reshape(cut(reshape(work, (before, -1, after)), 1, 0, extent), a.shape)


def _every(a: Value, axis: int, step: int) -> Value:
    """Every step-th entry of an axis that begins and ends with one of them."""
    before, extent, after = around(a.shape, axis)
    count = extent // step
    flat = reshape(a, (before, extent, after))
    groups = reshape(cut(flat, 1, 0, extent - 1), (before, count, step, after))
    firsts = reshape(cut(groups, 2, 0, 1), (before, count, after))
    picked = join([firsts, cut(flat, 1, extent - 1, extent)], 1)
    return reshape(picked, (*a.shape[:axis], count + 1, *a.shape[axis + 1 :]))


def _gather(a: Value, axis: int, indices: Array) -> Value:
    """One slice for each run of consecutive indices."""
    positions = np.arange(a.shape[axis])[indices]
    if not positions.size:
        return cut(a, axis, 0, 0)
    runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
    groups = (runs[start : start + _MOST_INPUTS] for start in range(0, len(runs), _MOST_INPUTS))
    parts = [join([cut(a, axis, int(run[0]), int(run[-1]) + 1) for run in one], axis) for one in groups]
    return parts[0] if len(parts) == 1 else join(parts, axis)


def _integer_index(entry: Any, axis: int, extent: int) -> range:
    if isinstance(entry, bool) or getattr(entry, "dtype", None) == BOOL:
        raise NotImplementedError(f"linalgd does not support a bool as an index; {DOWNLOAD_HINT}")
    try:
        index = operator.index(entry)
    except TypeError:
        raise IndexError("only integers, slices, ellipsis and None are valid indices") from None
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    return range(index % extent, index % extent + 1)


def _parse_key(entries: list[Any], extents: Shape) -> tuple[list[range], list[int]]:
    """The entries picked from each axis, and the result's shape."""
    ellipses = [at for at, entry in enumerate(entries) if entry is Ellipsis]
    indexed = sum(entry is not None for entry in entries) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if indexed > len(extents):
        raise IndexError(
            f"too many indices for array: array is {len(extents)}-dimensional, but {indexed} were indexed"
        )
    at = ellipses[0] if ellipses else len(entries)
    entries[at : at + 1] = [slice(None)] * (len(extents) - indexed)
    picks: list[range] = []
    shape = []
    for entry in entries:
        axis = len(picks)
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            picks.append(range(extents[axis])[entry])
            shape.append(len(picks[-1]))
        else:
            picks.append(_integer_index(entry, axis, extents[axis]))
    return picks, shape


def is_array(entry: object) -> bool:
    return isinstance(entry, (list, tuple, range)) or bool(getattr(entry, "ndim", 0))


def _index_by_vector(a: Value, entries: list[Any], at: int) -> Value:
    vector = _jobs.operand(entries[at])
    if not isinstance(vector, np.ndarray) or vector.ndim > 1 or sum(map(is_array, entries)) > 1:
        raise NotImplementedError(
            f"linalgd does not support indexing by arrays or masks, but for one local vector; {DOWNLOAD_HINT}"
        )
    a = _basic_index(a, [*entries[:at], slice(None), *entries[at + 1 :]])
    is_kept = [entry is None or entry is Ellipsis or isinstance(entry, slice) for entry in entries]
    after_ellipsis = any(entry is Ellipsis for entry in entries[:at])
    axis = a.ndim - 1 - sum(is_kept[at + 1 :]) if after_ellipsis else sum(is_kept[:at])
    a = _gather(a, axis, vector if vector.size else vector.astype(int))
    # As in NumPy, the vector's axis comes first if a slice parts it from an integer.
    if any(is_kept[is_kept.index(False) : len(entries) - is_kept[::-1].index(False)]):
        return permute(a, [axis, *(one for one in range(a.ndim) if one != axis)])
    return a


def index(a: Value, key: Any) -> Value:
    entries = list(key) if isinstance(key, tuple) else [key]
    for at, entry in enumerate(entries):
        if is_array(entry):
            return _index_by_vector(a, entries, at)
    return _basic_index(a, entries)


def rows_of(arrays: Any) -> list[Any]:
    """An array counts as the sequence of its rows."""
    if isinstance(arrays, Value):
        return [index(arrays, row) for row in range(arrays.shape[0])]
    return list(arrays)


def _basic_index(a: Value, entries: list[Any]) -> Value:
    picks, shape = _parse_key(entries, a.shape)
    hull = [[min(pick[0], pick[-1]), max(pick[0], pick[-1]) + 1] if pick else [0, 0] for pick in picks]
    if hull != [[0, extent] for extent in a.shape]:
        a = apply("slice", a, ranges=hull)
    for axis, pick in enumerate(picks):
        if len(pick) > 1 and abs(pick.step) > 1:
            a = _every(a, axis, abs(pick.step))
        if len(pick) > 1 and pick.step < 0:
            a = reverse(a, axis)
    return reshape(a, shape)
