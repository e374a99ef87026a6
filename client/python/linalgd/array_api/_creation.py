"""Making arrays, and converting them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._array import RemoteArray
from .._box import Box
from .._numpy import creation
from ._operands import box_for, remote

__all__ = [
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip


def asarray(obj: Any, /, *, dtype: Any = None, device: Box | None = None, copy: bool | None = None) -> Any:
    box = box_for(device, obj)
    if not isinstance(obj, RemoteArray):
        if copy is False:
            raise ValueError("a local array cannot become a remote one without a copy")
        return creation.asarray(box, obj, dtype)
    result = astype(obj, obj.dtype if dtype is None else dtype, copy=bool(copy), device=box)
    if copy is False and result is not obj:
        raise ValueError("an array cannot change its dtype or its box without a copy")
    return result


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Box | None = None) -> Any:
    box = box_for(device, x)
    return x.to_device(box).astype(dtype, copy=copy) if isinstance(x, RemoteArray) else box.put(x, dtype)


def from_dlpack(x: Any, /, *, device: Box | None = None, copy: bool | None = None) -> Any:
    if copy is False and not (isinstance(x, RemoteArray) and box_for(device, x) is x.box):
        raise BufferError("an array cannot go to a box without a copy")
    return asarray(
        x if isinstance(x, (RemoteArray, np.ndarray)) else np.from_dlpack(x), device=device, copy=copy
    )


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, device: Box | None = None
) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    return creation.arange(box_for(device), start, stop, step, dtype=dtype)


def linspace(
    start: Any, stop: Any, /, num: int, *, dtype: Any = None, device: Box | None = None, endpoint: bool = True
) -> Any:
    return creation.linspace_on(box_for(device), start, stop, num, endpoint=endpoint, dtype=dtype)


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Any = None, device: Box | None = None
) -> Any:
    return creation.eye(box_for(device), n_rows, n_cols, k, np.dtype(dtype))


def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Box | None = None) -> Any:
    return creation.full(box_for(device, fill_value), shape, fill_value, dtype)


def zeros(shape: Any, *, dtype: Any = None, device: Box | None = None) -> Any:
    return full(shape, 0, dtype=np.dtype(dtype), device=device)


def ones(shape: Any, *, dtype: Any = None, device: Box | None = None) -> Any:
    return full(shape, 1, dtype=np.dtype(dtype), device=device)


def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None, device: Box | None = None) -> Any:
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=box_for(device, x))


def zeros_like(x: Any, /, *, dtype: Any = None, device: Box | None = None) -> Any:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Any, /, *, dtype: Any = None, device: Box | None = None) -> Any:
    return full_like(x, 1, dtype=dtype, device=device)


empty = zeros
empty_like = zeros_like


def meshgrid(*arrays: Any, indexing: Any = "xy") -> tuple[Any, ...]:
    return tuple(np.meshgrid(*map(remote, arrays), indexing=indexing))


def tril(x: Any, /, *, k: int = 0) -> Any:
    return np.tril(remote(x), k)


def triu(x: Any, /, *, k: int = 0) -> Any:
    return np.triu(remote(x), k)
