"""Changing shapes, joining and picking."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._numpy import shapes
from ._operands import remote, some_remote

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip", "moveaxis",
    "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack", "take", "take_along_axis", "tile",
    "unstack",
]  # fmt: skip


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    return tuple(np.broadcast_arrays(*map(remote, arrays)))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: Any, /, shape: tuple[int, ...]) -> Any:
    return np.broadcast_to(remote(x), shape)


def concat(arrays: Sequence[Any], /, *, axis: int | None = 0) -> Any:
    return np.concatenate(some_remote(*arrays), axis)


def expand_dims(x: Any, /, axis: Any = 0) -> Any:
    return np.expand_dims(remote(x), axis)


def flip(x: Any, /, *, axis: Any = None) -> Any:
    return np.flip(remote(x), axis)


def moveaxis(x: Any, source: Any, destination: Any, /) -> Any:
    return np.moveaxis(remote(x), source, destination)


def permute_dims(x: Any, /, axes: tuple[int, ...]) -> Any:
    return np.transpose(remote(x), axes)


def repeat(x: Any, repeats: Any, /, *, axis: int | None = None) -> Any:
    return np.repeat(remote(x), repeats, axis)


def reshape(x: Any, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Any:
    return remote(x).reshape(shape, copy=copy)


def roll(x: Any, /, shift: Any, *, axis: Any = None) -> Any:
    return np.roll(remote(x), shift, axis)


def squeeze(x: Any, /, axis: Any) -> Any:
    return np.squeeze(remote(x), axis)


def stack(arrays: Sequence[Any], /, *, axis: int = 0) -> Any:
    return np.stack(some_remote(*arrays), axis)


def take(x: Any, indices: Any, /, *, axis: int | None = None) -> Any:
    return np.take(remote(x), indices, axis)


def take_along_axis(x: Any, indices: Any, /, *, axis: int = -1) -> Any:
    return np.take_along_axis(remote(x), indices, axis)


def tile(x: Any, repetitions: tuple[int, ...], /) -> Any:
    return np.tile(remote(x), repetitions)


def unstack(x: Any, /, *, axis: int = 0) -> Any:
    return shapes.unstack(remote(x), axis=axis)
