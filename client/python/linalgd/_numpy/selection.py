"""Choosing and replacing entries, by conditions and by indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops, _rules
from .._dispatch import implements
from .._rules import axis_index
from .._tensors import BOOL
from . import creation
from .arguments import (
    along,
    array_of,
    changes_array,
    converted,
    first_remote,
    indices_of,
    into,
    local,
    of_array,
    on_axis,
    operand_of,
    remote,
    within,
)
from .reductions import mask_of

# By conditions


@implements("where")
def where(condition: Any, /, *branches: Any) -> Any:
    if not branches:
        return nonzero(condition)
    if len(branches) != 2:
        raise ValueError("either both or neither of x and y should be given")
    return _ops.apply("where", *map(operand_of, (condition, *branches)))


@implements("select")
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select takes as many cases as conditions, and at least one")
    choices = [operand_of(one) for one in (*choicelist, default)]
    dtype = _ops.common_dtype(choices)
    *cases, result = (converted(array_of(one), dtype) for one in choices)
    for condition, case in zip(map(array_of, condlist[::-1]), cases[::-1]):
        if condition.dtype != BOOL:
            raise TypeError(f"select takes conditions of bools, not of {condition.dtype}")
        result = np.where(condition, case, result)
    return result


@implements("nonzero")
def nonzero(a: Any) -> tuple[Any, ...]:
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero().")
    found, shape = _ops.apply("nonzero", a), a.shape

    def row(axis: int) -> Any:
        return _ops.lazy(a, lambda: _ops.bounded(found[axis].copy(), 0, shape[axis] - 1))

    return tuple(map(row, range(a.ndim)))


implements("flatnonzero")(lambda a: nonzero(a.reshape(-1))[0])


@implements("argwhere")
def argwhere(a: Any) -> Any:
    found, rank = _ops.apply("nonzero", np.atleast_1d(a)), a.ndim
    return _ops.lazy(a, lambda: found.T[:, :rank])


@implements("compress")
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    mask = converted(array_of(condition), BOOL)
    a, axis = along(_ops.to_remote(first_remote([a, mask, out]), array_of(a)), axis)
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    if mask.size > a.shape[axis]:  # which is an error only if an entry past the end is true
        return take(a, np.flatnonzero(mask), axis, out)
    return into(out, a[on_axis(axis, slice(mask.size))][on_axis(axis, mask)])


implements("extract")(lambda condition, arr: compress(array_of(condition).reshape(-1), arr))


@changes_array("copyto")
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src = operand_of(src)
    stand_in = _ops.stand_in(src)  # for NumPy's verdict on the cast
    np.copyto(np.empty(np.shape(stand_in), dst.dtype), stand_in, casting)
    if where is not True:
        src = converted(array_of(src), dst.dtype)
        src = np.where(mask_of(dst, where), src, dst)
    dst[...] = src


def _mask_like(a: Any, mask: Any) -> Any:
    if (mask := array_of(mask)).size != a.size:
        raise ValueError("mask and data must be the same size")
    return converted(mask, BOOL).reshape(a.shape)


def _cycled(values: Any, shape: Any) -> Any:
    """Repeated to fill a shape, unless it is one value, which broadcasts."""
    return values.reshape(()) if values.size == 1 else np.resize(values, shape)


@changes_array("putmask")
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    mask = _mask_like(a, mask)
    if (values := array_of(values)).size:
        copyto(a, _cycled(values, a.shape), "unsafe", mask)


@changes_array("place")
def place(arr: Any, mask: Any, vals: Any) -> None:
    mask, values = _mask_like(arr, mask), array_of(vals)
    count = 1 if values.size == 1 else int(np.count_nonzero(mask))
    if count and not values.size:
        raise ValueError("Cannot insert from an empty array!")
    arr[mask] = _cycled(values, count)


# By indices


def _in_range(indices: Any, extent: int, mode: str) -> Any:
    """With the mode "raise", that is left to whatever uses them."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if mode == "raise" or not extent:
        return indices
    return indices % extent if mode == "wrap" else np.clip(indices, 0, extent - 1)


@of_array("take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    a, axis = along(a, axis)
    return into(out, a[on_axis(axis, _in_range(indices_of(indices), a.shape[axis], mode))].copy())


@changes_array("put")
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    indices, values = _in_range(indices_of(ind), a.size, mode).reshape(-1), array_of(v)
    if values.size:
        flat = a.reshape(-1)
        flat[indices] = _cycled(values, indices.size)
        if not _ops.same_cell(flat, a):
            a[...] = flat.reshape(a.shape)


def _indices_along(arr: Any, indices: Any, axis: Any) -> tuple[Any, Any, int]:
    indices = array_of(indices)
    if axis is None:
        arr, axis = arr.reshape(-1), 0
    axis = axis_index(axis, arr.ndim)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return arr, indices, axis


@of_array("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return _ops.take_along_axis(*_indices_along(arr, indices, axis))


@changes_array("put_along_axis")
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    target, indices, at = _indices_along(arr, indices, axis)
    if axis is None:
        return put(arr, indices, np.broadcast_to(array_of(values), indices.shape))
    key = [
        indices if one == at else creation.arange(arr, n).reshape((-1,) + (1,) * (arr.ndim - 1 - one))
        for one, n in enumerate(arr.shape)
    ]
    target[tuple(key)] = operand_of(values)


@of_array("choose")
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    choices = [operand_of(one) for one in choices]
    picks = within(
        _in_range(indices_of(a), len(choices), mode), len(choices), "invalid entry in choice array"
    )
    return into(out, select([picks == at for at in range(len(choices))], choices, choices[0]))


@implements("ix_")
def ix_(*args: Any) -> tuple[Any, ...]:
    vectors = [array_of(one) for one in args]
    if any(one.ndim != 1 for one in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    vectors = [np.flatnonzero(one) if one.dtype == BOOL or not one.size else one for one in vectors]
    return tuple(
        one.reshape([-1 if at == axis else 1 for at in range(len(args))]) for axis, one in enumerate(vectors)
    )


def _strides(shape: Sequence[int], order: str) -> list[int]:
    if order not in ("C", "F"):
        raise ValueError("only 'C' or 'F' order is permitted")
    return [math.prod(shape[at + 1 :] if order == "C" else shape[:at]) for at in range(len(shape))]


@implements("unravel_index")
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    shape = _rules.new_shape(local(shape))
    size = math.prod(shape)
    indices = within(indices_of(indices), size, f"an index is out of bounds for array with size {size}")
    return tuple(indices // stride % n for n, stride in zip(shape, _strides(shape, order)))


@implements("ravel_multi_index")
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    shape, coordinates = _rules.new_shape(local(dims)), remote(*multi_index)
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    if not len(coordinates) == len(modes) == len(shape):
        raise ValueError(f"multi_index and mode must be sequences of length {len(shape)}")
    if math.prod(shape) >= 2**63:
        raise ValueError("invalid dims: array size defined by dims is larger than the maximum possible size.")
    terms = (
        within(_in_range(indices_of(one), n, how), n, "invalid entry in coordinates array") * stride
        for one, n, how, stride in zip(coordinates, shape, modes, _strides(shape, order))
    )
    return sum(terms, next(terms))


@implements("apply_along_axis")
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    """As in NumPy a loop, and so with jobs for each vector."""
    axis = axis_index(axis, arr.ndim)
    vectors = np.moveaxis(arr, axis, -1)
    if 0 in (batch := vectors.shape[:-1]):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results = creation.asarray(arr, [func1d(vectors[at], *args, **kwargs) for at in np.ndindex(batch)])
    results = results.reshape(batch + results.shape[1:])
    return np.moveaxis(
        results, range(len(batch), results.ndim), range(axis, axis + results.ndim - len(batch))
    )
