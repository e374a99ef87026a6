"""Running totals and differences along an axis, and the calculus on top of them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .. import _ops
from .._dispatch import implements
from .._rules import axis_index, axis_indices
from .._tensors import BOOL
from .arguments import NUMPY_1, along, array_of, converted, inexact, into, of_array, on_axis, operand_of
from .reductions import accumulated


def _scan(op: str, a: Any, axis: Any, dtype: Any, out: Any, include_initial: bool = False) -> Any:
    a, axis = along(accumulated(a, dtype, out), axis)
    work = a.astype(float) if a.dtype == BOOL else a
    result = _ops.apply(op, work, axis=axis, include_initial=bool(include_initial) or None)
    return into(out, converted(result, a.dtype), "unsafe")


of_array("cumsum")(lambda a, axis=None, dtype=None, out=None: _scan("cumulative_sum", a, axis, dtype, out))
of_array("cumprod")(lambda a, axis=None, dtype=None, out=None: _scan("cumulative_prod", a, axis, dtype, out))


def _cumulative(op: str) -> Any:
    def cumulative(
        x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
    ) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError(f"{op} needs an axis for an array of more than one dimension")
        return _scan(op, x, axis, dtype, out, include_initial)

    return of_array(op)(cumulative)


cumulative_sum, cumulative_prod = _cumulative("cumulative_sum"), _cumulative("cumulative_prod")


def _neighbours(a: Any, axis: int) -> tuple[Any, Any]:
    """All but the last along an axis, and all but the first."""
    return a[on_axis(axis, slice(-1))], a[on_axis(axis, slice(1, None))]


@of_array("diff")
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if (n := operator.index(n)) == 0:
        return a
    if n < 0 or not a.ndim:
        raise ValueError("diff takes an order that is not negative, and at least one dimension")
    axis = axis_index(axis, a.ndim)
    if prepend is not None or append is not None:
        parts = [array_of(one) for one in (prepend, a, append) if one is not None]
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        a = np.concatenate([one if one.ndim else np.broadcast_to(one, edge) for one in parts], axis)
    for _ in range(min(n, a.shape[axis] + 1)):
        earlier, later = _neighbours(a, axis)
        a = later != earlier if a.dtype == BOOL else later - earlier
    return a


@of_array("ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    earlier, later = _neighbours(ary.reshape(-1), 0)
    parts = [one for one in (to_begin, later - earlier, to_end) if one is not None]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, None, dtype=ary.dtype)


@of_array("trapezoid", "trapz")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is None:
        widths = operand_of(dx)
    elif (x := array_of(x)).ndim == 1:
        widths = np.diff(x).reshape([-1] + [1] * (y.ndim - 1 - axis_index(axis, y.ndim)))
    else:
        widths = np.diff(x, axis=axis)
    earlier, later = _neighbours(y, axis_index(axis, y.ndim))
    return np.sum(widths * (later + earlier) / 2.0, axis)


def _slope_of_parabola(f: Any, first: Any, second: Any, at: int) -> Any:
    """Through three values that are `first` and `second` apart, at the one of them numbered `at`."""
    left, right = (f[1] - f[0]) / first, (f[2] - f[1]) / second
    bend = (right - left) / (first + second)
    return right + bend * second if at == 2 else left + bend * (first if at else -first)


def _derivative(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the first axis. The spacing is a number, or the coordinates."""
    if len(f) <= edge_order:
        raise ValueError(f"a gradient of edge_order {edge_order} takes more than {edge_order} elements")
    if np.ndim(spacing):
        if spacing.shape != (len(f),):
            raise ValueError("distances must be scalars, or vectors of the length of their dimension")
        steps = np.diff(converted(spacing, inexact(spacing.dtype))).reshape([-1] + [1] * (f.ndim - 1))
        inner = _slope_of_parabola((f[:-2], f[1:-1], f[2:]), steps[:-1], steps[1:], 1)
    else:
        steps, inner = [spacing] * 2, (f[2:] - f[:-2]) / (2.0 * spacing)
    if edge_order == 1:
        first, last = (f[1:2] - f[:1]) / steps[0], (f[-1:] - f[-2:-1]) / steps[-1]
    else:
        first = _slope_of_parabola(f[:3, None], steps[0], steps[1], 0)
        last = _slope_of_parabola(f[-3:, None], steps[-2], steps[-1], 2)
    return np.concatenate([first, inner, last], dtype=f.dtype)


@of_array("gradient")
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    axes, spacings = axis_indices(axis, f.ndim), [operand_of(one) for one in varargs] or [1.0]
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("gradient takes one spacing, or one for each axis")
    if edge_order not in (1, 2):
        raise ValueError("'edge_order' must be 1 or 2")
    if f.dtype == BOOL:
        raise TypeError("gradient does not take bools, which cannot be subtracted")
    f = converted(f, inexact(f.dtype))
    slopes = [
        np.moveaxis(_derivative(np.moveaxis(f, one, 0), spacing, edge_order), 0, one)
        for one, spacing in zip(axes, spacings)
    ]
    return slopes[0] if len(slopes) == 1 else slopes if NUMPY_1 else tuple(slopes)


@implements("unwrap")
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    if p.dtype.kind == "c":
        raise TypeError("unwrap takes real numbers, such as those of np.angle")
    steps, axis = np.diff(p, axis=axis), axis_index(axis, p.ndim)
    dtype, half = np.result_type(steps, period), period / 2
    # Of the steps that differ by whole periods, the shortest. Of two such, that which keeps the direction.
    turns = np.sign(steps) * np.ceil((abs(steps) - half) / period)
    turns = np.where(abs(steps) < (half if discont is None else discont), 0, turns)
    return converted(p - period * _scan("cumulative_sum", turns, axis, None, None, p.shape[axis] > 0), dtype)
