"""Operators and ufuncs. The installed NumPy decides each result's dtype, by running on empty stand-ins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from . import _jobs, _layout, _rules, _tensors
from ._dispatch import DOWNLOAD_HINT, implements
from ._jobs import Operand, apply, cast
from ._op_table import OPS
from ._session import Session, Value
from ._tensors import BOOL, F16, F32, F64, DType

# The ufuncs that an op is named after.
_OPS = {np.fabs: "abs"} | {ufunc: op for op in OPS if isinstance(ufunc := getattr(np, op, None), np.ufunc)}
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_REWRITES: dict[np.ufunc, Callable[[Operand], tuple[str, tuple[Operand, ...]]]] = {
    np.square: lambda x: ("multiply", (x, x)),
    np.reciprocal: lambda x: ("divide", (1, x)),
}
_ARITHMETIC = {
    np.positive,
    *_REWRITES,
    *(one for one, op in _OPS.items() if OPS[op].outputs[0].dtype != "bool"),
}
_UNCHANGED_KINDS: dict[np.ufunc, str] = {np.positive: "biufc", np.conjugate: "biuf", np.absolute: "bu"}


def floating(name: str, dtype: DType) -> DType:
    """What the daemon computes a result of this dtype in."""
    if dtype.kind not in "fc":
        raise TypeError(
            f"linalgd does not support {name} with a result of {dtype}, as the daemon has no integer "
            "arithmetic; convert with a.astype(float)"
        )
    return F32 if dtype == F16 else dtype


def select(mask: Operand, x: Operand, y: Operand) -> Value:
    return apply("where", mask, x, y)


@implements("real")
def real(val: Value) -> Value:
    return apply("real", val) if val.dtype.kind == "c" else val


@implements("imag")
def imag(val: Value) -> Value:
    return apply("imag", val) if val.dtype.kind == "c" else _jobs.full(val.session, val.shape, 0, val.dtype)


def logical_not(x: Value) -> Value:
    return select(x, False, True)


_LOGIC: dict[np.ufunc, Callable[..., Value]] = {
    np.logical_not: logical_not,
    np.logical_and: lambda x, y: select(x, y, False),
    np.logical_or: lambda x, y: select(x, True, y),
    np.logical_xor: lambda x, y: apply("not_equal", x, y),
}
_BITWISE: dict[np.ufunc, np.ufunc] = {
    np.invert: np.logical_not,
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
}


def _is_infinite(x: Value) -> Value:
    if x.dtype.kind == "c":
        return select(_is_infinite(real(x)), True, _is_infinite(imag(x)))
    return apply("equal", apply("abs", x), np.inf)


def _sign(x: Value) -> Value:
    if x.dtype.kind in "bc":
        raise TypeError(f"linalgd does not support sign of {x.dtype}")
    others = select(apply("less", x, 0), -1, apply("abs", x))
    return cast(select(apply("greater", x, 0), 1, others), x.dtype)


_CLASSIFIERS: dict[np.ufunc, Callable[[Value], Value]] = {
    np.isfinite: lambda x: apply("isfinite", x),
    np.isinf: _is_infinite,
    np.isnan: lambda x: apply("not_equal", x, x),
    np.sign: _sign,
}


def _compare(session: Session, ufunc: np.ufunc, inputs: Sequence[Operand]) -> Value:
    if all(isinstance(one, int) or _jobs.common_dtype([one]).kind in "biu" for one in inputs):
        return _compare_integers(session, ufunc, inputs)
    dtype = _jobs.common_dtype(inputs)
    # As arrays, Python's numbers are rounded to that dtype by NumPy itself.
    arrays = [one if isinstance(one, Value) else _tensors.local_array(one, dtype) for one in inputs]
    return _jobs.submit(session, ufunc.__name__, arrays, {}, dtype=dtype)[0]


def _compare_integers(session: Session, ufunc: np.ufunc, inputs: Sequence[Operand]) -> Value:
    """Exactly, even if no dtype holds both."""
    op = ufunc.__name__
    arrays = [_jobs.to_remote(session, one) for one in inputs if not isinstance(one, int)]
    if not arrays:
        return _jobs.to_remote(session, ufunc(*inputs))
    x, dtype = arrays[0], np.promote_types(arrays[0].dtype, arrays[-1].dtype)
    if len(arrays) == 1:
        least, most = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        beyond = [(one > most) - (one < least) if isinstance(one, int) else 0 for one in inputs]
        if any(beyond):  # every element gives the same answer
            return apply("equal" if ufunc(*beyond) else "not_equal", x, x)
        return _jobs.submit(
            session, op, [one if isinstance(one, int) else x for one in inputs], {}, dtype=dtype
        )[0]
    if dtype.kind != "f":
        return _jobs.submit(session, op, arrays, {}, dtype=dtype)[0]
    # One is uint64, and the other is signed.
    signs = [-(one.dtype.kind == "i") for one in arrays]
    as_unsigned = _jobs.submit(session, op, arrays, {}, dtype=np.dtype(np.uint64))[0]
    return select(call(np.less, arrays[signs.index(-1)], 0), bool(ufunc(*signs)), as_unsigned)


def _narrowed_scalars(inputs: Sequence[Operand], result: DType) -> list[DType]:
    """NumPy 1 narrows a scalar only if its value fits, which we cannot know of a remote one."""
    scalars = (one.dtype for one in inputs if isinstance(one, Value) and not one.shape)
    return [dtype for dtype in scalars if not np.can_cast(dtype, result)]


def _arithmetic(
    session: Session, ufunc: np.ufunc, inputs: Sequence[Operand], dtype: Any, out: Value | None
) -> Value:
    if ufunc is np.matmul:
        stand_ins = [np.empty(0, _jobs.common_dtype([one])) for one in inputs]
    else:
        stand_ins = [_jobs.stand_in(one) for one in inputs]
    result = _tensors.wire_dtype(ufunc(*stand_ins, dtype=dtype).dtype)
    first = inputs[0]
    if result.kind in _UNCHANGED_KINDS.get(ufunc, ""):
        return _jobs.to_remote(session, first, result)
    work = floating(ufunc.__name__, result)
    op, inputs = _REWRITES[ufunc](first) if ufunc in _REWRITES else (_OPS[ufunc], inputs)
    if op == "power" and type(inputs[1]) in (int, float) and inputs[1] == 2:
        op, inputs = "multiply", (first, first)
    elif op == "power" and type(inputs[1]) is float and inputs[1] == 0.5:
        op, inputs = "sqrt", (first,)
    elif op == "power" and type(inputs[1]) in (int, float) and inputs[1] == -1:
        op, inputs = "divide", (1, first)
    elif op in ("maximum", "minimum") and result.kind == "c":
        raise TypeError(f"linalgd does not support the {op} of complex numbers")
    elif op == "abs" and (source := _jobs.common_dtype(inputs)).kind == "c":
        work = source
    elif op == "matmul":
        work = result
    elif dtype is None and (scalars := _narrowed_scalars(inputs, result)):
        work = np.result_type(work, *scalars)
    elif result == F16:  # NumPy rounds the operands to halves first
        inputs = [_jobs.to_remote(session, one, F16) for one in inputs]
    overwrite = out if out is not None and out.dtype == result else None
    return cast(_jobs.submit(session, op, inputs, {}, dtype=work, overwrite=overwrite)[0], result)


def _call(
    session: Session, ufunc: np.ufunc, inputs: Sequence[Operand], dtype: Any, out: Value | None
) -> Value:
    if ufunc in _ARITHMETIC:
        return _arithmetic(session, ufunc, inputs, dtype, out)
    if dtype is not None:
        raise TypeError(f"linalgd does not support the argument 'dtype' of {ufunc.__name__}")
    if ufunc in _COMPARISONS:
        return _compare(session, ufunc, inputs)
    if ufunc in _BITWISE and _jobs.common_dtype(inputs) == BOOL:
        ufunc = _BITWISE[ufunc]
    if ufunc in _LOGIC:
        return _LOGIC[ufunc](*(_jobs.to_remote(session, one, BOOL) for one in inputs))
    if ufunc in _CLASSIFIERS:
        return _CLASSIFIERS[ufunc](_jobs.to_remote(session, inputs[0]))
    raise TypeError(f"linalgd does not support the ufunc {ufunc.__name__} here; {DOWNLOAD_HINT}")


def call(ufunc: np.ufunc, *inputs: Any, dtype: Any = None) -> Any:
    """The ufunc, in the daemon if an input is there."""
    operands = [_jobs.operand(one) for one in inputs]
    if not any(isinstance(one, Value) for one in operands):
        return ufunc(*operands)
    return _call(_jobs.session_of(operands), ufunc, operands, dtype, None)


def _check_out(ufunc: np.ufunc, inputs: Sequence[Operand], out: Value) -> None:
    shapes = [_jobs.shape_of(one) for one in inputs]
    shape = (
        _rules.outputs_of("matmul", shapes, F64, {})[0][0]
        if ufunc is np.matmul
        else _rules.broadcast(*shapes)
    )
    if (shape if ufunc is np.matmul else _rules.broadcast(shape, out.shape)) != out.shape:
        raise ValueError(f"non-broadcastable output operand with shape {out.shape} doesn't match {shape}")


def _fit_to_out(ufunc: np.ufunc, result: Value, out: Value) -> Value:
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(
            f"Cannot cast ufunc {ufunc.__name__!r} output from {result.dtype!r} to {out.dtype!r} "
            "with casting rule 'same_kind'"
        )
    if result.recorder and not out.recorder:
        raise TypeError("a channel's step cannot change an array from outside it; pass that as `state`")
    return broadcast_to(cast(result, out.dtype), out.shape)


@implements("broadcast_to")
def broadcast_to(array: Value, shape: Any, subok: bool = False) -> Value:
    shape = _rules.new_shape(shape)
    if _rules.broadcast(array.shape, shape) != shape:
        raise ValueError(f"cannot broadcast an array of shape {array.shape} to {shape}")
    return array if array.shape == shape else select(_jobs.full(array.session, shape, True), array, array)


def dispatch(
    session: Session,
    ufunc: np.ufunc,
    method: str,
    inputs: Sequence[Any],
    out: Value | None,
    kwargs: dict[str, Any],
) -> Value:
    """What a user's call of a ufunc gives. With `out`, the caller replaces that value by the result."""
    if method not in ("__call__", "outer"):
        raise TypeError(f"linalgd does not support {ufunc.__name__}.{method}; {DOWNLOAD_HINT}")
    for key in kwargs.keys() - {"dtype"}:
        raise TypeError(f"linalgd does not support the argument {key!r} of {ufunc.__name__}")
    if ufunc in (np.multiply, np.power) and any(isinstance(one, np.matrix) for one in inputs):
        raise TypeError("linalgd does not support * and ** with np.matrix; convert it with np.asarray")
    operands = [_jobs.operand(one) for one in inputs]
    if method == "outer":
        x, y = (_jobs.to_remote(session, one) for one in operands)
        operands = [_layout.reshape(x, x.shape + (1,) * y.ndim), y]
    if out is not None:
        _check_out(ufunc, operands, out)
    result = _call(session, ufunc, operands, kwargs.get("dtype"), out)
    return result if out is None else _fit_to_out(ufunc, result, out)
