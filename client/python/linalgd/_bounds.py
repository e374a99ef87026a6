"""The ranges of integer arrays. An index whose range is known need not be waited for."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from ._tensors import Array, DType
from ._values import Bounds, Piece, Value

_MOST_ELEMENTS_SCANNED = 1 << 20


@functools.cache
def of_dtype(dtype: DType) -> Bounds:
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def of_array(array: Array, dtype: DType) -> Bounds | None:
    """Once it has been converted to the dtype."""
    if dtype.kind not in "iu" or array.dtype.kind not in "iu" or not 0 < array.size <= _MOST_ELEMENTS_SCANNED:
        return None
    return _unless_wrapped((int(array.min()), int(array.max())), dtype)


def of(operand: Any) -> Bounds:
    """Of an integer, or of an array of integers or bools."""
    if isinstance(operand, (Value, Piece)):
        return operand.value.bounds or of_dtype(operand.dtype)
    if isinstance(operand, np.ndarray):
        return of_array(operand, operand.dtype) or of_dtype(operand.dtype)
    return int(operand), int(operand)


def union(*ranges: Bounds) -> Bounds:
    return min(least for least, _ in ranges), max(most for _, most in ranges)


def _unless_wrapped(bounds: Bounds | None, dtype: DType) -> Bounds | None:
    least, most = of_dtype(dtype)
    return bounds if bounds and least <= bounds[0] and bounds[1] <= most else None


def _corners(function: Callable[[int, int], int], x: Bounds, y: Bounds) -> Bounds:
    results = [function(one, other) for one in x for other in y]
    return min(results), max(results)


_FUNCTIONS: dict[str, Callable[..., Bounds | None]] = {
    "copy": lambda x: x,
    "cast": lambda x: x,
    "where": lambda _, x, y: union(x, y),
    "add": lambda x, y: (x[0] + y[0], x[1] + y[1]),
    "subtract": lambda x, y: (x[0] - y[1], x[1] - y[0]),
    "multiply": lambda x, y: _corners(int.__mul__, x, y),
    "floor_divide": lambda x, y: _corners(int.__floordiv__, x, y) if y[0] > 0 else None,
    "remainder": lambda _, y: (0, y[1] - 1) if y[0] > 0 else None,
    "minimum": lambda x, y: (min(x[0], y[0]), min(x[1], y[1])),
    "maximum": lambda x, y: (max(x[0], y[0]), max(x[1], y[1])),
}
# Ops whose output has only elements of the first input.
_SELECTIONS = frozenset(
    "copy gather take_along_axis compress sort partition cumulative_max cumulative_min max min".split()
)


def of_function(op: str, operands: Sequence[Any], dtype: DType) -> Bounds | None:
    """Of an elementwise op's result, which has that integer dtype."""
    if op not in _FUNCTIONS or (op in ("cast", "copy") and operands[0].dtype.kind in "fc"):
        return None
    return _unless_wrapped(_FUNCTIONS[op](*map(of, operands)), dtype)


def of_op(op: str, inputs: Sequence[Any], options: dict[str, Any], dtype: DType) -> Bounds | None:
    """Of any other op's only output, likewise."""
    shape, axis = getattr(inputs[0], "shape", ()) if inputs else (), options.get("axis")
    if op in _SELECTIONS:
        return of(inputs[0])
    if op == "concatenate":
        return union(*map(of, inputs))
    if op in ("argmax", "argmin"):
        return 0, math.prod(shape if axis is None else np.take(shape, axis).reshape(-1).tolist()) - 1
    if op in ("argsort", "argpartition") and shape:
        return 0, shape[-1 if axis is None else axis] - 1
    if op == "nonzero":
        return 0, max(shape, default=1) - 1
    if op == "searchsorted":
        return 0, math.prod(shape)
    start, step = options.get("value" if op == "full" else "start", 0), options.get("step", 1)
    if op in ("full", "arange") and isinstance(start, int) and isinstance(step, int):
        last = start + step * max(options.get("count", 0) - 1, 0)
        return _unless_wrapped((min(start, last), max(start, last)), dtype)
    return None
