"""What NumPy's functions have in common: operands that may be local, `out`, and checks of values."""

from __future__ import annotations

import functools
import math
import sys
from collections import namedtuple
from collections.abc import Iterable
from typing import Any, Callable, cast

import numpy as np

from .. import _ops, _tensors
from .._array import RemoteArray
from .._dispatch import Function, implements
from .._rules import axis_index, axis_indices
from .._tensors import F32, F64, I64, DType

NUMPY_1 = np.__version__.startswith("1.")


def first_remote(values: Iterable[Any]) -> Any:
    """Of values in lists and tuples to any depth. None if all are local."""
    for value in values:
        found = first_remote(value) if isinstance(value, (list, tuple)) else value
        if isinstance(found, RemoteArray):
            return found
    return None


def array_of(value: Any) -> Any:
    """A remote or a local array, wherever the value is. A list that holds remote arrays is stacked."""
    if isinstance(value, RemoteArray):
        return value
    if isinstance(value, (list, tuple)) and first_remote(value) is not None:
        return np.stack([array_of(one) for one in value])
    return _tensors.local_array(value)


def operand_of(value: Any) -> Any:
    """As `array_of`, but Python's numbers stay as they are, since NumPy promotes them differently."""
    return value if type(value) in (bool, int, float, complex) else array_of(value)


def remote(*values: Any) -> list[Any]:
    """All as remote arrays, where at least one is."""
    return _ops.remote(*map(array_of, values))


def local(value: Any) -> Any:
    """For an argument that the client must know, such as a quantile."""
    if isinstance(value, (list, tuple)):
        return (tuple if isinstance(value, tuple) else list)(map(local, value))
    return value.get() if isinstance(value, RemoteArray) else value


def after_download(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Calls NumPy's own function."""
    return getattr(np, name)(*local(args), **{key: local(one) for key, one in kwargs.items()})


def of_array(*names: str) -> Callable[[Function], Function]:
    """As `implements`, and uploads the first argument if NumPy has dispatched on account of another."""

    def register(function: Function) -> Function:
        first = function.__code__.co_varnames[0]

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            a = args[0] if args else kwargs.pop(first)
            if not isinstance(a, RemoteArray):
                a = _ops.to_remote(first_remote([a, args, [*kwargs.values()]]), array_of(a))
            return function(a, *args[1:], **kwargs)

        return cast(Function, implements(*names)(call))

    return register


def changes_array(name: str) -> Callable[[Function], Function]:
    """As `implements`, for a function that writes to its first argument. A local one asks for a download."""

    def register(function: Function) -> Function:
        first = function.__code__.co_varnames[0]

        def call(*args: Any, **kwargs: Any) -> Any:
            if isinstance(args[0] if args else kwargs[first], RemoteArray):
                return function(*args, **kwargs)
            return after_download(name, *args, **kwargs)

        implements(name)(call)
        return function

    return register


def into(out: Any, result: Any, casting: Any = "same_kind") -> Any:
    """The result, or `out` once it holds that."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out has the shape {out.shape}, but the result has {result.shape}")
    np.copyto(out, result, casting)
    return out


def converted(a: Any, dtype: Any) -> Any:
    return a if a.dtype == dtype else a.astype(dtype)


def inexact(dtype: DType) -> DType:
    """That of a mean of such numbers."""
    return dtype if dtype.kind in "fc" else F64


def widened(a: Any) -> Any:
    """Halves as float32, for a computation of several steps."""
    return a.astype(F32) if a.dtype == np.float16 else a


def indices_of(value: Any) -> Any:
    """As int64. An empty list has no dtype to refuse."""
    indices = array_of(value)
    if indices.dtype.kind not in "biu" and (indices.size or hasattr(value, "dtype")):
        raise TypeError(f"Cannot cast array data from {indices.dtype!r} to {I64!r}: integers are needed")
    return converted(indices, I64)


def along(a: Any, axis: Any, takes_scalar: bool = True) -> tuple[Any, int]:
    """The array, flattened if the axis is None, and the axis counted from the front."""
    if axis is None or (takes_scalar and not a.ndim):
        a, axis = a.reshape(-1), axis or 0
    return a, axis_index(axis, a.ndim)


def on_axis(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies an index to one axis."""
    return (slice(None),) * axis + (index,)


def count_along(a: Any, axis: Any) -> int:
    return int(math.prod(a.shape[one] for one in axis_indices(axis, a.ndim)))


def guarded(result: Any, holds: Any, message: str, error: type[Exception] = ValueError) -> Any:
    """The result, or an error unless a condition on values holds. In a pipeline, the result fails instead."""
    if not isinstance(holds, RemoteArray) or _ops.waits(holds):
        if not holds:
            raise error(message)
        return result
    # An index out of range is the one way for any value to fail a job.
    (passed,) = _ops.checked(
        "gather", np.ones(1), (~holds).astype(I64), dtype=F64, what=f"a check ({message})"
    )
    return np.where(passed, result, result)


def within(indices: Any, count: int, message: str) -> Any:
    """The indices, which must lie in range(count)."""
    is_remote = isinstance(indices, RemoteArray)
    bounds = _ops.bounds_of(indices) if is_remote else None
    if bounds and bounds[0] >= 0 and bounds[1] < count:
        return indices
    checked = guarded(indices, np.all((indices >= 0) & (indices < count)), message)
    return _ops.bounded(checked.copy(), 0, count - 1) if is_remote else checked


def named_result(name: str, fields: str) -> Any:
    """NumPy's own named tuple where it has one."""
    for module in ("numpy.linalg._linalg", "numpy.linalg.linalg", "numpy.lib._arraysetops_impl"):
        if name in (names := getattr(sys.modules.get(module), "__dict__", {})):
            return names[name]
    return namedtuple(name, fields)
