"""Devices, and arguments in the form in which either NumPy promotes them as the standard does."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._array import RemoteArray
from .._box import Box, default_box
from .._loops import NUMPY_1
from ._dtypes import is_number, result_type


def box_for(device: Box | None, like: object = None) -> Box:
    if device is None:
        return like.box if isinstance(like, RemoteArray) else default_box()
    if not isinstance(device, Box):
        raise ValueError(f"a device is a box from linalgd.connect(), not {device!r}")
    return device


def remote(x: Any) -> Any:
    """A local array goes to the default box, so that every result is remote."""
    return x if isinstance(x, RemoteArray) else default_box().put(x)


def some_remote(*values: Any) -> list[Any]:
    """With at least one of them remote."""
    if any(isinstance(one, RemoteArray) for one in values):
        return list(values)
    if all(map(is_number, values)):
        raise TypeError("at least one argument must be an array")
    return [one if is_number(one) else remote(one) for one in values]


def promoted(*values: Any) -> list[Any]:
    """Operands of one call. NumPy 1 would let the value of one without dimensions decide the dtype."""
    if not NUMPY_1 or all(np.ndim(one) for one in values):
        return list(values)
    operands = [one if is_number(one) or hasattr(one, "dtype") else np.asarray(one) for one in values]
    dtype = result_type(*operands)
    if dtype.kind == "f" and not any(np.result_type(one).kind == "f" for one in operands):
        return operands  # uint64 with a signed integer, which must not be rounded before a comparison
    return [_converted(one, dtype) for one in operands]


def _converted(value: Any, dtype: Any) -> Any:
    if not is_number(value):
        return value.astype(dtype, copy=False)
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        return value
    return dtype.type(value)
