"""Sorting, and searching what is sorted."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _ops, _rules
from .._dispatch import implements, refuse
from .arguments import along, array_of, converted, indices_of, local, of_array, remote


def _check_kind(kind: Any, order: Any, stable: Any) -> None:
    """The daemon's sort is stable, which satisfies every kind."""
    refuse("sort", order=order)
    if kind is not None and stable is not None:
        raise ValueError("`kind` and `stable` parameters can't be provided at the same time.")
    np.empty(0).sort(kind=kind)


@implements("sort")
def sort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, descending: Any = None
) -> Any:
    _check_kind(kind, order, stable)
    a, axis = along(a, axis, takes_scalar=False)
    return _ops.apply("sort", a, axis=axis, descending=bool(descending) or None)


@implements("argsort")
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, descending: Any = None
) -> Any:
    _check_kind(kind, order, stable)
    a, axis = along(a, axis)
    return _ops.apply("argsort", a, axis=axis, descending=bool(descending) or None)


def _partition(prefix: str) -> Any:
    def partition(a: Any, kth: Any, axis: Any = -1, kind: str = "introselect", order: Any = None) -> Any:
        refuse("partition", order=order)
        if kind != "introselect":
            raise ValueError(f"select kind must be 'introselect' (got {kind!r})")
        a, axis = along(a, axis, takes_scalar=bool(prefix))
        places, extent = _rules.as_shape(local(kth)), a.shape[axis]
        for one in places:
            if a.size and not -extent <= one < extent:
                raise ValueError(f"kth(={one}) out of bounds ({extent})")
        if len(places) != 1 or not a.size:
            return (argsort if prefix else sort)(a, axis)
        return _ops.apply(f"{prefix}partition", a, axis=axis, kth=places[0])

    return partition


implements("partition")(_partition(""))
implements("argpartition")(_partition("arg"))


@implements("lexsort")
def lexsort(keys: Any, axis: int = -1) -> Any:
    first, *others = remote(*keys)
    if any(one.shape != first.shape for one in others):
        raise ValueError("all keys need to be the same shape")
    order = argsort(first, axis)
    for key in others:
        order = np.take_along_axis(order, argsort(np.take_along_axis(key, order, axis), axis), axis)
    return order


@of_array("searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if a.ndim != 1:
        raise ValueError(f"searchsorted searches a vector, not an array of shape {a.shape}")
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    if sorter is not None:
        if (sorter := indices_of(sorter)).shape != a.shape:
            raise ValueError("sorter.size must equal a.size")
        a = a[sorter]
    values = array_of(v)
    dtype = np.promote_types(a.dtype, values.dtype)
    return _ops.apply("searchsorted", converted(a, dtype), converted(values, dtype), side=side)


@of_array("digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = array_of(bins)
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("x and bins may not be complex")
    if bins.ndim != 1:
        raise ValueError(f"bins must be a vector, not of shape {bins.shape}")
    side = "left" if right else "right"
    if not np.any(bins[1:] < bins[:-1]):
        return searchsorted(bins, x, side)
    if np.any(bins[1:] > bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return bins.size - searchsorted(bins[::-1], x, side)
