"""NumPy's arrays, dtypes and numbers as the wire has them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

PYTHON_NUMBERS = frozenset([bool, int, float, complex])
MAX_RANK = 8
BORROW_BYTES = 1 << 15  # from here on, a send of its own is cheaper than a copy

DTYPES: dict[str, DType] = {
    "bool": np.dtype(bool),
    **{f"f{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    **{f"c{8 * size}": np.dtype(f"<c{size}") for size in (8, 16)},
    **{f"{kind}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
}
LABELS = {dtype: label for label, dtype in DTYPES.items()}
LAPACK_LABELS = {DTYPES[label]: label for label in ("f32", "f64", "c64", "c128")}
BOOL, F16, F32, F64, I32, I64 = (DTYPES[label] for label in ("bool", "f16", "f32", "f64", "i32", "i64"))


def wire_dtype(like: Any) -> DType:
    """The little-endian form of a dtype that the daemon has."""
    dtype: DType = np.dtype(like)
    if dtype not in LABELS:
        dtype = dtype.newbyteorder("<") if dtype.kind in "fciu" else dtype
        if dtype not in LABELS:
            raise TypeError(f"linalgd has no dtype {dtype}")
    return dtype


def dtype_of(tensor: dict[str, Any]) -> DType:
    if tensor["dtype"] not in DTYPES:
        raise TypeError(f"NumPy has no dtype for {tensor['dtype']}")
    return DTYPES[tensor["dtype"]]


def real_dtype(dtype: DType) -> DType:
    return DTYPES[f"f{4 * dtype.itemsize}"] if dtype.kind == "c" else dtype


def byte_count(shape: Shape, dtype: DType) -> int:
    return math.prod(shape) * dtype.itemsize


def check_rank(shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise NotImplementedError(f"linalgd's arrays have at most {MAX_RANK} dimensions, not {len(shape)}")


def check_out(out: object, shape: Shape, dtype: DType) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out is {out.dtype} {out.shape}, but the result is {dtype} {shape}")
    if not (out.flags.c_contiguous and out.flags.writeable):
        raise ValueError("out must be C-contiguous and writable")


def local_array(value: object, dtype: DType | None = None) -> Array:
    """`dtype` is for Python's numbers, which may fit none of NumPy's integers."""
    if hasattr(value, "_mask"):
        raise TypeError("linalgd does not support masked arrays; fill them first")
    array = np.asarray(value)
    if array.dtype == object and isinstance(value, int) and dtype is not None:
        array = array.astype(dtype)
    if array.dtype == object and array is not value:
        raise TypeError(f"linalgd cannot make a dense array of numbers of this {type(value).__name__}")
    wire_dtype(array.dtype)
    check_rank(array.shape)
    return array


def bytes_of(array: Array) -> memoryview:
    """A C-contiguous array's own memory."""
    return array.reshape(-1).view(np.uint8).data


def header(array: Array, dtype: DType) -> tuple[dict[str, Any], Array]:
    """A tensor without data, in the layout that saves a copy, and the array whose C order they have."""
    tensor = {"dtype": LABELS[dtype], "shape": array.shape}
    if array.ndim > 1 and not array.flags.c_contiguous and abs(array.strides[-2]) < abs(array.strides[-1]):
        return {**tensor, "layout": "col"}, array.swapaxes(-1, -2)
    return tensor, array


def encode(array: Array, dtype: DType) -> dict[str, Any]:
    """Past BORROW_BYTES, `data` is a memoryview, and mostly of the array itself."""
    tensor, ordered = header(array, dtype)
    packed = ordered.astype(dtype, order="C", copy=False)
    tensor["data"] = bytes_of(packed) if packed.nbytes > BORROW_BYTES else packed.tobytes()
    return tensor


def pieces(array: Array, dtype: DType, most_bytes: int) -> Iterator[memoryview]:
    """The elements in C order. What must be gathered or converted is so one piece at a time."""
    if array.flags.c_contiguous:
        array = array.reshape(-1)
    rows = most_bytes // byte_count(array.shape[1:], dtype)
    if rows == 0:
        for row in array:
            yield from pieces(row, dtype, most_bytes)
        return
    for start in range(0, len(array), rows):
        yield bytes_of(np.ascontiguousarray(array[start : start + rows], dtype))


def decode(tensor: dict[str, Any]) -> Array:
    """A writable array for a row-major tensor that has its data."""
    return np.ndarray(tensor["shape"], dtype_of(tensor), bytearray(tensor["data"]))


def number(value: complex) -> complex:
    """The daemon takes no bool for a number."""
    return int(value) if isinstance(value, bool) else value


def check_fit(array: Array, dtype: DType) -> None:
    """Integers must not wrap around on their way."""
    if dtype.kind in "iu" and array.dtype.kind in "iu" and array.size and not np.can_cast(array.dtype, dtype):
        for extreme in int(array.min()), int(array.max()):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise OverflowError(f"the integer {extreme} is out of bounds for {dtype}")


def plain(value: Any) -> Any:
    """A number or an option's value in MessagePack's types."""
    if value is None or type(value) in (bool, float, str):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, (list, tuple)):
        return [plain(entry) for entry in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return float(value)
    if isinstance(value, (int, float, str)):
        return value
    raise TypeError(f"{type(value).__name__} is neither a number, a string nor a list of them")
