"""Sums of exponentials, without overflow on the way. Each function is one job."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _ops, _rules
from ..._tensors import F16, F32, PYTHON_NUMBERS, DType
from .._common import arrays

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _run(op: str, inputs: list[Any], dtype: DType, axis: Any, **options: Any) -> list[Any]:
    """Halves are computed in single precision."""
    if axis is not None:
        options["axis"] = _rules.axis_indices(axis, max(one.ndim for one in inputs))
    work = np.promote_types(dtype, F32)
    outputs = _ops.apply_all(op, *(one.astype(work, copy=False) for one in inputs), **options)
    return [one.astype(F16) for one in outputs] if dtype == F16 else outputs


def logsumexp(
    a: ArrayLike,
    axis: Any = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """log(sum(b * exp(a))). With `return_sign`, the logarithm of the sum's modulus, and the sum's sign."""
    given = [a] if b is None else [a, b]
    inputs = arrays(*given)
    # Python's numbers take the precision of an array beside them.
    kinds: list[Any] = [
        one if type(one) in PYTHON_NUMBERS else sent.dtype for one, sent in zip(given, inputs)
    ]
    dtype = np.result_type(*kinds, 1.0)
    inputs = [one if one.ndim else one.reshape(1) for one in inputs]
    outputs = _run("logsumexp", inputs, dtype, axis, keepdims=bool(keepdims), return_sign=bool(return_sign))
    return tuple(outputs) if return_sign else outputs[0]


def _normalized(op: str, x: ArrayLike, axis: Any) -> Any:
    (a,) = arrays(x)
    if any(a.shape[at] == 0 for at in _rules.axis_indices(axis, a.ndim)):
        raise ValueError(f"{op} needs at least one entry along its axes, and the shape is {a.shape}")
    return _run(op, [a], np.promote_types(a.dtype, F16), axis)[0]


def softmax(x: ArrayLike, axis: Any = None) -> Any:
    """exp(x) over its sum along the axes, which default to all."""
    return _normalized("softmax", x, axis)


def log_softmax(x: ArrayLike, axis: Any = None) -> Any:
    """The logarithm of `softmax`, also where that underflows."""
    return _normalized("log_softmax", x, axis)
