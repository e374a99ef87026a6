"""The standard's dtypes, which are NumPy's, and what can be asked about them."""

from __future__ import annotations

import builtins
import functools
from typing import Any, NamedTuple

import numpy as np

from .._array import RemoteArray
from .._tensors import DType

__all__ = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64",
    "complex64", "complex128", "can_cast", "finfo", "iinfo", "isdtype", "result_type",
]  # fmt: skip

# Scalar types, as in NumPy's own namespace. The dtype object of float64 would compare equal to None.
bool = np.bool_
int8, int16, int32, int64 = np.int8, np.int16, np.int32, np.int64
uint8, uint16, uint32, uint64 = np.uint8, np.uint16, np.uint32, np.uint64
float32, float64, complex64, complex128 = np.float32, np.float64, np.complex64, np.complex128

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
# The kinds of dtype that a Python number adapts to.
_HOSTS: dict[type, str] = {builtins.bool: "biufc", int: "iufc", float: "fc", complex: "c"}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def is_number(value: object) -> builtins.bool:
    """Python's own. NumPy's scalars have a dtype, and count as arrays."""
    return type(value) in _HOSTS


def _dtype_of(value: Any) -> DType:
    dtype: DType = np.dtype(
        value.dtype if isinstance(value, (RemoteArray, np.ndarray, np.generic)) else value
    )
    return dtype


def can_cast(from_: Any, to: Any, /) -> builtins.bool:
    return np.can_cast(_dtype_of(from_), to)


def finfo(type: Any, /) -> FloatInfo:
    info = np.finfo(_dtype_of(type))
    limits = float(info.eps), float(info.max), float(info.min), float(info.smallest_normal)
    return FloatInfo(info.bits, *limits, info.dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    info = np.iinfo(_dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    if isinstance(kind, tuple):
        return any([isdtype(dtype, one) for one in kind])
    if not isinstance(kind, str):
        return builtins.bool(np.dtype(dtype) == np.dtype(kind))
    if kind not in _KINDS:
        raise ValueError(f"there is no kind of dtype {kind!r}; the kinds are {', '.join(map(repr, _KINDS))}")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """No value has a say, as in NumPy 2. Mixtures that the standard leaves open are also as there."""
    dtypes = [_dtype_of(one) for one in arrays_and_dtypes if not is_number(one)]
    if not dtypes:
        raise ValueError("result_type needs at least one array or dtype")
    return functools.reduce(_with_number, filter(is_number, arrays_and_dtypes), np.result_type(*dtypes))


def _with_number(dtype: DType, number: complex) -> DType:
    if dtype.kind in _HOSTS[type(number)]:
        return dtype
    return np.promote_types(dtype, complex64 if dtype.kind == "f" else type(number))
