"""New arrays with entries inserted, left out, repeated or shifted."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from .. import _ops, _rules
from .._array import RemoteArray
from .._dispatch import implements, refuse
from .._rules import axis_index
from . import creation
from .arguments import along, array_of, converted, indices_of, local, of_array, on_axis
from .shapes import padded


def _positions(indices: Any, axis: int, extent: int, past_end: bool = False) -> Any:
    """Local indices, counted from the front."""
    indices = np.asarray(indices)
    if indices.size and indices.dtype.kind not in "iu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    for extreme in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not -extent <= extreme < extent + past_end:
            raise IndexError(f"index {extreme} is out of bounds for axis {axis} with size {extent}")
    return indices.astype(np.int64) + extent * (indices < 0)


def _skipping(like: Any, count: int, gaps: Any) -> Any:
    """Counts from 0, and leaves out a number ahead of each of the sorted places in `gaps`."""
    places = creation.arange(like, count)
    return places + np.searchsorted(gaps, places, "right")


def _spliced(a: Any, axis: int, start: int, stop: int, *middle: Any) -> Any:
    return np.concatenate(
        [a[on_axis(axis, slice(start))], *middle, a[on_axis(axis, slice(stop, None))]], axis
    )


@of_array("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = along(arr, axis, takes_scalar=False)
    extent = arr.shape[axis]
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        at = int(_positions(obj, axis, extent))
        return _spliced(arr, axis, at, at + 1)
    obj = np.arange(*obj.indices(extent)) if isinstance(obj, slice) else array_of(obj)
    if obj.dtype == bool and obj.size:
        if obj.shape != (extent,):
            raise ValueError(f"a mask for delete must be a vector of the axis's length, {extent}")
        return arr[on_axis(axis, ~obj)]
    if isinstance(obj, RemoteArray):
        kept = creation.ones(obj, extent, bool)
        kept[obj] = False
        return arr[on_axis(axis, kept)]
    gone = np.unique(_positions(obj, axis, extent))
    return arr[on_axis(axis, _skipping(arr, extent - gone.size, gone - np.arange(gone.size)))]


@of_array("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = along(arr, axis, takes_scalar=False)
    extent, values = arr.shape[axis], converted(array_of(values), arr.dtype)
    places = np.arange(*obj.indices(extent)) if isinstance(obj, slice) else np.asarray(local(obj))
    places = (
        np.flatnonzero(places) if places.dtype == bool and places.ndim == 1 else indices_of(places.tolist())
    )
    if places.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    if places.size == 1:
        at = int(_positions(places.item(), axis, extent, past_end=True))
        values = padded(values, arr.ndim)
        values = values if places.ndim else np.moveaxis(values, 0, axis)
        shape = (*arr.shape[:axis], values.shape[axis], *arr.shape[axis + 1 :])
        return _spliced(arr, axis, at, at, np.broadcast_to(values, shape))
    places = _positions(places, axis, extent, past_end=True)
    result = creation.zeros(arr, (*arr.shape[:axis], extent + places.size, *arr.shape[axis + 1 :]), arr.dtype)
    result[on_axis(axis, _skipping(arr, extent, np.sort(places)))] = arr
    places[np.argsort(places, kind="stable")] += np.arange(places.size)
    result[on_axis(axis, places)] = values
    return result


@implements("roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    pairs, shifts = np.broadcast(local(shift), axis), [0] * a.ndim
    if pairs.ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    for amount, one in pairs:
        shifts[axis_index(one, a.ndim)] += operator.index(amount)
    result = a
    for one, amount in enumerate(shifts):
        if a.size and (cut := -amount % a.shape[one]):
            result = np.concatenate(np.split(result, [cut], one)[::-1], one)
    return a.copy() if result is a else result


def _repeated(a: Any, axis: int, count: int, each: bool) -> Any:
    """With each entry of an axis `count` times in turn, or else all of them `count` times over."""
    if count == 1:
        return a
    outer, inner = math.prod(a.shape[: axis + each]), math.prod(a.shape[axis + each :])
    copies = np.broadcast_to(a.reshape(outer, 1, inner), (outer, count, inner)).copy()
    return copies.reshape(*a.shape[:axis], count * a.shape[axis], *a.shape[axis + 1 :])


@implements("tile")
def tile(A: Any, reps: Any) -> Any:
    counts = _rules.new_shape(local(reps))
    tiled = padded(A, len(counts))
    if not isinstance(tiled, RemoteArray):
        tiled = _ops.to_remote(reps, tiled)
    for back, count in enumerate(reversed(counts), 1):
        tiled = _repeated(tiled, tiled.ndim - back, count, each=False)
    return tiled.copy()


@implements("repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = along(a, axis)
    counts, extent = indices_of(repeats), a.shape[axis]
    if counts.shape in ((), (1,)):
        return _repeated(a, axis, _rules.new_shape(counts.item())[0], each=True).copy()
    if counts.shape != (extent,):
        raise ValueError(f"operands could not be broadcast together with shape {(extent,)} {counts.shape}")
    least, total = np.stack([counts.min(initial=0), counts.sum()]).tolist()
    if least < 0:
        raise ValueError("repeats may not contain negative values.")
    sources = np.searchsorted(np.cumsum(counts), creation.arange(a, total), "right")
    return a[on_axis(axis, _ops.bounded(sources, 0, extent - 1))]


@implements("resize")
def resize(a: Any, new_shape: Any) -> Any:
    shape = _rules.new_shape(new_shape)
    if not a.size:
        return creation.zeros(a, shape, a.dtype)
    count = math.prod(shape)
    return tile(a.reshape(-1), -(-count // a.size))[:count].reshape(shape)


_STATISTICS: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_BY_INDEX = ("edge", "reflect", "symmetric", "wrap")


@implements("pad")
def pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None, **rest: Any
) -> Any:
    if mode not in (modes := ("constant", "empty", *_BY_INDEX, *_STATISTICS)):
        raise TypeError(f"linalgd does not support the mode {mode!r} of pad, only {', '.join(modes)}")
    if rest.get("reflect_type") == "even":
        del rest["reflect_type"]
    refuse("pad", **rest)
    if constant_values is not None and mode != "constant":
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: constant_values")
    widths = np.broadcast_to(indices_of(local(pad_width)), (array.ndim, 2))
    if (widths < 0).any():
        raise ValueError("index can't contain negative values")
    constants = np.broadcast_to(array_of(0 if constant_values is None else constant_values), (array.ndim, 2))
    if mode == "constant" and not np.ndim(constant_values) and widths.any(1).sum() > 1:
        # One copy of the array, and not one for each axis.
        starts = widths[:, 0].tolist()
        result = creation.full(array, (widths.sum(1) + array.shape).tolist(), constants[0, 0], array.dtype)
        result[tuple(slice(start, start + n) for start, n in zip(starts, array.shape))] = array
        return result
    result = array
    for axis, (before, after) in enumerate(widths.tolist()):
        if not (before or after):
            continue
        extent = array.shape[axis]
        if not extent and mode not in ("constant", "empty"):
            raise ValueError(f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'")
        if mode in _BY_INDEX:
            sources = np.pad(np.arange(extent), (before, after), mode)
            ends = [result[on_axis(axis, one)] for one in (sources[:before], sources[before + extent :])]
        else:
            fills = (
                [_STATISTICS[mode](result, axis, keepdims=True)] * 2
                if mode in _STATISTICS
                else constants[axis]
            )
            if mode in ("mean", "median") and array.dtype.kind in "iu":
                fills = [np.rint(one) for one in fills]
            ends = [
                creation.full(
                    array, (*result.shape[:axis], width, *result.shape[axis + 1 :]), fill, array.dtype
                )
                for width, fill in zip((before, after), fills)
            ]
        result = np.concatenate([ends[0], result, ends[1]], axis)
    return array.copy() if result is array else result
