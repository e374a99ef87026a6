"""Joining arrays, of which some may be local."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _ops
from .._dispatch import implements
from .._rules import axis_index, axis_indices
from .arguments import array_of, converted, first_remote, into, local, operand_of
from .shapes import padded

_MOST_INPUTS = 512


def _join(parts: list[Any], axis: int) -> Any:
    if first_remote(parts) is None:
        return np.concatenate(parts, axis)
    if len(parts) <= _MOST_INPUTS:
        return _ops.apply("concatenate", *parts, axis=axis)
    return _join(
        [_join(parts[at : at + _MOST_INPUTS], axis) for at in range(0, len(parts), _MOST_INPUTS)], axis
    )


@implements("concatenate", "concat")
def concatenate(
    arrays: Iterable[Any], /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = [array_of(one).reshape(-1) if axis is None else array_of(one) for one in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, but both were provided.")
    if dtype is None:
        dtype = np.result_type(*{one.dtype for one in parts}) if out is None else out.dtype
    parts = [one.astype(dtype, casting=casting, copy=False) for one in parts]
    return into(out, _join(parts, axis_index(axis or 0, max(parts[0].ndim, 1))))


implements("append")(lambda arr, values, axis=None: concatenate([arr, values], axis))


@implements("stack")
def stack(arrays: Iterable[Any], axis: int = 0, out: Any = None, **how: Any) -> Any:
    parts = [array_of(one) for one in arrays]
    if len({one.shape for one in parts}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenate([np.expand_dims(one, axis) for one in parts], axis, out, **how)


@implements("vstack", "row_stack")
def vstack(tup: Iterable[Any], **how: Any) -> Any:
    return concatenate([padded(one, 2) for one in tup], 0, **how)


@implements("hstack")
def hstack(tup: Iterable[Any], **how: Any) -> Any:
    parts = [padded(one, 1) for one in tup]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), **how)


@implements("dstack")
def dstack(tup: Iterable[Any]) -> Any:
    return concatenate([np.atleast_3d(array_of(one)) for one in tup], 2)


@implements("column_stack")
def column_stack(tup: Iterable[Any]) -> Any:
    return concatenate([one if one.ndim > 1 else one.reshape(-1, 1) for one in map(array_of, tup)], 1)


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
            return padded(nested, dimensions)
        return concatenate([assemble(one, level - 1) for one in nested], -level)

    levels = depth(arrays)
    dimensions = max(levels, rank(arrays))
    return assemble(arrays, levels) if levels else arrays.copy()


class Joiner:
    """np.r_ or np.c_, which NumPy does not dispatch, for items that may be remote."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getitem__(self, key: Any) -> Any:
        items = list(key) if isinstance(key, tuple) else [key]
        if first_remote(items) is None:
            return self._original[key]
        axis, rank, first_axis = self._original.axis, self._original.ndmin, self._original.trans1d
        if isinstance(items[0], str):
            directive = items.pop(0)
            if directive in ("r", "c"):
                raise TypeError("linalgd does not support np.matrix, which 'r' and 'c' ask for")
            given = [int(one) for one in directive.split(",")]
            axis, rank, first_axis = given + [axis, rank, first_axis][len(given) :]
        operands = [
            np.r_[slice(*local([one.start, one.stop, one.step]))]
            if isinstance(one, slice)
            else operand_of(one)
            for one in items
        ]
        dtype, parts = _ops.common_dtype(operands), []
        for one in operands:
            own = np.ndim(one)
            part = padded(converted(array_of(one), dtype), rank)
            if 0 < own < rank:  # its own axes begin at first_axis
                start = first_axis if first_axis >= 0 else first_axis + rank - own + 1
                part = np.moveaxis(part, range(-own, 0), axis_indices(range(start, start + own), rank))
            parts.append(part)
        return concatenate(parts, axis)


r_, c_ = Joiner(np.r_), Joiner(np.c_)
