"""The arithmetic of strided views. It touches no data."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._tensors import Shape

# How a view was taken, such as ("transpose", axes).
Move = tuple[Any, ...]


class Window(NamedTuple):
    """Which elements of a tensor a view has, counted in the tensor's C order.

    `moves` lead from the whole tensor to the view. Only a channel whose items may have any shape keeps them.
    """

    shape: Shape
    strides: Shape
    offset: int = 0
    part: str | None = None  # "real" or "imag"
    moves: tuple[Move, ...] | None = None


def packed_strides(shape: Shape) -> Shape:
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= extent or 1
    return tuple(strides[::-1])


@functools.lru_cache(maxsize=1024)
def whole(shape: Shape) -> Window:
    return Window(shape, packed_strides(shape))


def is_packed(window: Window) -> bool:
    """Whether its elements are a run of the tensor's."""
    if window.part:
        return False
    packed = whole(window.shape).strides
    if window.strides == packed or 0 in window.shape:
        return True
    if 1 not in window.shape:
        return False
    return all(n == 1 or one == other for n, one, other in zip(window.shape, window.strides, packed))


def packing_order(window: Window) -> list[int] | None:
    """For a window that is not packed, the order of its axes in which it is, if there is one."""
    if is_packed(window):
        return None
    axes = sorted(range(len(window.shape)), key=lambda axis: -window.strides[axis])
    return axes if is_packed(permuted(window, axes)) else None


def fits(window: Window, size: int) -> bool:
    """Whether it stays inside a tensor of that size."""
    spans = [(extent - 1) * stride for extent, stride in zip(window.shape, window.strides)]
    least, most = (window.offset + sum(pick(span, 0) for span in spans) for pick in (min, max))
    return 0 in window.shape or (least >= 0 and most < size)


def may_repeat(window: Window) -> bool:
    """Whether two of its elements may be one. None are if each axis steps past all that finer ones reach."""
    reach = 0
    for step, extent in sorted(zip(map(abs, window.strides), window.shape)):
        if extent > 1 and step <= reach:
            return 0 not in window.shape
        reach += step * (extent - 1)
    return False


def indexed(window: Window, entries: Sequence[int | slice | None]) -> Window:
    """Axes past the last entry stay whole."""
    extents, steps, offset = window.shape, window.strides, window.offset
    shape, strides, axis = [], [], 0
    for entry in entries:
        if entry is None:
            shape.append(1)
            strides.append(0)
            continue
        extent, stride = extents[axis], steps[axis]
        if isinstance(entry, slice):
            start, stop, step = entry.indices(extent)
            count = len(range(start, stop, step))
            shape.append(count)
            strides.append(stride * step if count > 1 else stride)
            offset += start * stride if count else 0
        elif -extent <= entry < extent:
            offset += entry % extent * stride
        else:
            raise out_of_bounds(entry, axis, extent)
        axis += 1
    return Window((*shape, *extents[axis:]), (*strides, *steps[axis:]), offset, window.part)


def out_of_bounds(index: int, axis: int, extent: int) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def permuted(window: Window, axes: Sequence[int]) -> Window:
    shape, strides = map(window.shape.__getitem__, axes), map(window.strides.__getitem__, axes)
    return Window(tuple(shape), tuple(strides), window.offset, window.part)


def reshaped(window: Window, shape: Shape) -> Window | None:
    """The same elements in C order, if strides can express that."""
    if math.prod(shape) <= 1:
        return Window(shape, packed_strides(shape), window.offset, window.part)
    # Axes that continue one another are one run. Each new axis must lie within a run.
    runs: list[list[int]] = []
    for extent, stride in zip(window.shape, window.strides):
        if extent > 1 and runs and runs[-1][1] == extent * stride:
            runs[-1] = [runs[-1][0] * extent, stride]
        elif extent > 1:
            runs.append([extent, stride])
    strides, left, stride = [], 1, 1
    for extent in reversed(shape):
        if left == 1 and extent > 1:
            left, stride = runs.pop()
        if left % extent:
            return None
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return Window(shape, tuple(strides[::-1]), window.offset, window.part)
