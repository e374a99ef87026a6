"""Operators and ufuncs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Callable, TypeVar

import numpy as np

from . import _bounds, _expressions, _indexing, _jobs, _loops, _rules, _tensors
from ._calls import user_site
from ._cells import View, fetch
from ._dispatch import DOWNLOAD_HINT, IMPLEMENTATIONS, unsupported
from ._loops import Loop
from ._tensors import BOOL, PYTHON_NUMBERS, DType
from ._values import Piece

Array = TypeVar("Array", bound=View)

_POWERS = {2: "square", 1: "positive", 0.5: "sqrt", -1: "reciprocal"}
_PLAIN = {
    ufunc
    for ufunc, op in _loops.OPS.items()
    if op not in ("reciprocal", "power", "sign") and op not in _rules.COMPARISONS
}


def argument(like: View, value: Any) -> Any:
    """As a remote array, a local one or a Python number."""
    if type(value) in PYTHON_NUMBERS or isinstance(value, View):
        return value
    value = _jobs.operand(value)
    if isinstance(value, Piece):
        return like._holding(value.value)
    if isinstance(value, np.ndarray):
        return value
    return next(kind for kind in (int, float, complex) if isinstance(value, kind))(value)  # of a subclass


def remote(like: Array, value: Any, dtype: DType | None = None) -> Array:
    """The value itself, if it is a remote array of that dtype."""
    if isinstance(value, type(like)) and value._cell.session is like._cell.session:
        if dtype is None or value.dtype == dtype:
            return value
        return run(like, Loop("cast", value.dtype, dtype, dtype), (value,))
    return like._holding(_jobs.to_remote(like._cell.session, value, dtype).value)


def run(like: Array, loop: Loop, arguments: Sequence[Any]) -> Array:
    """A pending call of an elementwise op. Each remote argument's dtype is known, so that nothing waits."""
    op, work, gives, result = loop
    session, site = like._cell.session, user_site(3)
    for one in arguments:
        if not isinstance(one, View):
            arguments = _without_local_arrays(like, arguments, work)
            break
    operands: list[Any] = []
    with session.lock:
        for one in arguments:
            if isinstance(one, View):
                one = one._operand()
                if one.dtype is not work and (operands or op != "where"):
                    one = _expressions.cast(one, work, site)
            operands.append(one)
        value = _expressions.call(session, op, operands, gives, site)
        if result is not gives:
            value = _expressions.cast(value, result, site).value
        return like._holding(value)


def _without_local_arrays(like: View, arguments: Sequence[Any], dtype: DType) -> list[Any]:
    """Remote arrays and bare numbers. A number needs an array from which to take its dtype."""
    has_array = like is arguments[0] or like is arguments[-1]
    for one in () if has_array else arguments:
        has_array = has_array or isinstance(one, View) or bool(getattr(one, "shape", ()))
    given = []
    for one in arguments:
        if not isinstance(one, View):
            is_bare = has_array and dtype is not BOOL and not getattr(one, "shape", ())
            one, has_array = _loops.number_as(one, dtype) if is_bare else remote(like, one, dtype), True
        given.append(one)
    return given


def select(like: Array, mask: Any, x: Any, y: Any) -> Array:
    """np.where."""
    mask, x, y = (argument(like, one) for one in (mask, x, y))
    dtype = _jobs.common_dtype([x, y])
    if dtype.kind in "iu":  # where NumPy's ufuncs refuse a number that does not fit, this wraps it
        x, y = (np.asarray(one).astype(dtype) if type(one) is int else one for one in (x, y))
    return run(like, Loop("where", dtype, dtype, dtype), (remote(like, mask, BOOL), x, y))


def call(like: Array, ufunc: np.ufunc, arguments: Sequence[Any], how: dict[str, Any] | None = None) -> Any:
    """Each has been through `argument`. `how` has the call's `dtype` and `casting`."""
    if ufunc in _PLAIN:
        return run(like, _loops.loop_of(ufunc, arguments, how), arguments)
    if ufunc not in _loops.OPS and not _loops.adopt(ufunc):
        return _call_other(like, ufunc, arguments, how or {})
    if ufunc is np.reciprocal and _loops.result_dtype(ufunc, arguments, how or {}).kind in "iu":
        dtype = _loops.result_dtype(ufunc, arguments, how or {})
        if dtype.kind == "u":
            x: Any = remote(like, arguments[0], dtype)
            return remote(like, x == 1, dtype)
        return run(like, Loop("power", dtype, dtype, dtype), (arguments[0], -1))
    loop = _loops.loop_of(ufunc, arguments, how)
    op = loop.op
    if op == "power":
        exponent = arguments[1]
        if loop.work.kind == "i" and not isinstance(exponent, View) and np.any(np.less(exponent, 0)):
            raise ValueError("Integers to negative integer powers are not allowed.")
        if (
            type(exponent) in (int, float)
            and exponent in _POWERS
            and _rules.takes(_POWERS[exponent], loop.work)
        ):
            return run(like, loop._replace(op=_POWERS[exponent]), arguments[:1])
    elif op in _rules.COMPARISONS and (answer := _compare_integers(like, ufunc, loop, arguments)) is not None:
        return answer
    elif op == "sign" and _loops.NUMPY_1 and loop.work.kind == "c":
        z: Any = remote(like, arguments[0], loop.work)
        sign = np.sign(select(z, z.real == 0, z.imag, z.real))
        return remote(like, select(like, np.isnan(z), np.nan, sign), loop.result)
    return run(like, loop, arguments)


def _compare_integers(like: Array, ufunc: np.ufunc, loop: Loop, arguments: Sequence[Any]) -> Array | None:
    """For those that the loop's dtype cannot hold."""
    if loop.work.kind in "biu":
        least, most = _bounds.of_dtype(loop.work)
        beyond = [(one > most) - (one < least) if type(one) is int else 0 for one in arguments]
        if not any(beyond):
            return None
        x = next((one for one in arguments if type(one) is not int), 0)  # all its elements give one answer
        return run(like, loop._replace(op="equal" if ufunc(*beyond) else "not_equal"), (x, x))
    kinds = [one.dtype.kind if hasattr(one, "dtype") else "" for one in arguments]
    if sorted(kinds) != ["i", "u"]:
        return None
    unsigned = np.dtype(np.uint64)
    arrays: list[Any] = [remote(like, one) for one in arguments]
    if_not_negative = run(like, loop._replace(work=unsigned), arrays)
    if_negative = bool(ufunc(*(-(kind == "i") for kind in kinds)))
    return select(like, arrays[kinds.index("i")] < 0, if_negative, if_not_negative)


# The ufuncs that are no op. Each formula takes remote arrays of the result's dtype.


def _heaviside(x: Any, at_zero: Any) -> Any:
    return select(x, x == 0, at_zero, np.sign(np.maximum(x, 0)))


def _modf(x: Any) -> Any:
    whole = np.trunc(x)
    return np.copysign(select(x, np.isinf(x), 0, x - whole), x), whole


def _logaddexp2(x: Any, y: Any) -> Any:
    return select(x, x == y, x + 1, np.maximum(x, y) + np.log1p(np.exp2(-abs(x - y))) / math.log(2))


_FORMULAS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi)),
    "clip": lambda x, least, most: np.minimum(np.maximum(x, least), most),
    "divmod": lambda x, y: (x // y, x % y),
    "heaviside": _heaviside,
    "logaddexp2": _logaddexp2,
    "modf": _modf,
    "spacing": lambda x: np.nextafter(x, select(x, x < 0, -np.inf, np.inf * np.ones((), x.dtype))) - x,
}


def _call_other(like: Array, ufunc: np.ufunc, arguments: Sequence[Any], how: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if ufunc is np.matmul:
        return matmul(like, arguments, how)
    if name not in _FORMULAS:
        raise unsupported(f"numpy.{name}" if getattr(np, name, None) is ufunc else f"the ufunc {name}")
    dtype = _loops.result_dtype(ufunc, arguments, how)
    for one in arguments:
        if type(one) is int:
            _loops.number_as(one, dtype)  # for its OverflowError
    result = _FORMULAS[name](*(remote(like, one, dtype) for one in arguments))
    return (
        tuple(remote(like, one, dtype) for one in result) if ufunc.nout > 1 else remote(like, result, dtype)
    )


def matmul(like: Array, arguments: Sequence[Any], how: dict[str, Any] | None = None) -> Array:
    x, y = arguments
    if how or not (isinstance(x, View) and isinstance(y, View) and (dtype := x.dtype) is y.dtype):
        stand_ins = (np.empty(0, _jobs.common_dtype([one])) for one in arguments)
        dtype = _tensors.wire_dtype(np.matmul(*stand_ins, **(how or {})).dtype)
    return like._holding(_jobs.submit(like._cell.session, "matmul", arguments, {}, None, dtype)[0])


# `out` and `where`


def _local(value: Any) -> Any:
    return fetch(value._claim()) if isinstance(value, View) else value


def store(ufunc: np.ufunc, result: Any, out: Any, where: Any = True, casting: Any = "same_kind") -> None:
    """Writes a ufunc's result to a remote or local array."""
    is_cast = result.dtype is not out.dtype
    if is_cast and not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(
            f"Cannot cast ufunc {ufunc.__name__!r} output from {result.dtype!r} to {out.dtype!r} "
            f"with casting rule {casting!r}"
        )
    shape = result.shape if where is True else _rules.broadcast(result.shape, _jobs.shape_of(where))
    if shape != out.shape and (ufunc.signature or _rules.broadcast(shape, out.shape) != out.shape):
        raise ValueError(f"non-broadcastable output operand with shape {out.shape} doesn't match {shape}")
    if isinstance(out, View):
        out._check_writeable("output array")
        if is_cast or not (isinstance(result, View) and result._cell.session is out._cell.session):
            result = remote(out, result, out.dtype)
        with out._cell.session.lock:
            out._write((result if where is True else select(out, where, result, out))._claim())
    elif where is True and (result.shape, result.dtype) == (out.shape, out.dtype) and out.flags.carray:
        result.get(out)
    else:
        np.copyto(out, result.get(), "unsafe", _local(where))


def update(ufunc: np.ufunc, out: View, other: Any) -> None:
    """`out += other` and its like. No other thread's change is lost between the reading and the writing."""
    if isinstance(other, View):
        other._cell.settle()
    elif isinstance(other, np.ndarray) and other.nbytes > _tensors.BORROW_BYTES:
        other = remote(out, other)
    else:
        other = argument(out, other)
    with out._cell.session.lock:
        store(ufunc, call(out, ufunc, (out, other)), out)


def _is_local_update(arguments: Sequence[Any], outs: Sequence[Any]) -> bool:
    """As in `w -= step`, where it is less traffic to download the operand than to send w both ways."""
    if not all(isinstance(one, np.ndarray) for one in outs):
        return False
    local_size = sum(one.size for one in arguments if isinstance(one, np.ndarray))
    return bool(sum(one.size for one in arguments if isinstance(one, View)) < outs[0].size + local_size)


def _call_in_full(like: View, ufunc: np.ufunc, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    outs = keywords.pop("out", None) or (None,) * ufunc.nout
    where = keywords.pop("where", True)
    keywords.pop("order", None), keywords.pop("subok", None)
    if where is not True:
        where = bool(where) if type(where) in PYTHON_NUMBERS else argument(like, where)
        if not np.can_cast(_jobs.common_dtype([where]), BOOL):
            raise TypeError("the argument 'where' must be an array of bools")
    if ufunc in IMPLEMENTATIONS:
        results = IMPLEMENTATIONS[ufunc](*arguments, **keywords)
    elif unknown := keywords.keys() - {"dtype", "casting"}:
        raise TypeError(f"linalgd does not support the argument {unknown.pop()!r} of {ufunc.__name__}")
    elif not ufunc.signature and _is_local_update(arguments, outs):
        *arguments, where = map(_local, (*arguments, where))
        return ufunc(*arguments, out=outs, where=where, **keywords)
    else:
        results = call(like, ufunc, arguments, {key: one for key, one in keywords.items() if one is not None})
    results = list(results) if ufunc.nout > 1 else [results]
    for at, out in enumerate(outs):
        if out is not None:
            store(ufunc, results[at], out, where, keywords.get("casting", "same_kind"))
            results[at] = out
        elif where is not True:  # the other elements may be anything
            results[at] = select(like, where, results[at], results[at])
    return tuple(results) if ufunc.nout > 1 else results[0]


# A ufunc's methods

_REDUCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.fmax: np.nanmax,
    np.fmin: np.nanmin,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_EXTREMES: dict[np.ufunc, str] = {
    np.maximum: "max",
    np.minimum: "min",
    np.logical_or: "max",
    np.logical_and: "min",
}
_OF_BOOLS: dict[np.ufunc, np.ufunc] = {np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or}


def _reduce(ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None, out: Any = None, **rest: Any) -> Any:
    function = _REDUCTIONS.get(ufunc) or IMPLEMENTATIONS.get(ufunc.reduce)
    if function is None:
        return NotImplemented
    if ufunc in (np.add, np.multiply):
        rest["dtype"] = dtype
    elif dtype is not None:
        a = a.astype(dtype)
    return function(a, axis=axis, out=out and out[0], **rest)


def _accumulate(ufunc: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    if not a.ndim:
        raise TypeError("cannot accumulate on a scalar")
    if ufunc in (np.add, np.multiply):
        result = (np.cumsum if ufunc is np.add else np.cumprod)(a, axis, dtype)
    elif ufunc in _EXTREMES:
        a = remote(
            a, a, BOOL if ufunc.__name__.startswith("logical") else _tensors.wire_dtype(dtype or a.dtype)
        )
        op, options = f"cumulative_{_EXTREMES[ufunc]}", {"axis": _rules.axis_index(axis, a.ndim)}
        if not _rules.takes(op, a.dtype):
            return NotImplemented
        result = a._holding(_jobs.submit(a._cell.session, op, [a._claim()], options)[0])
    else:
        return NotImplemented
    if out:
        store(ufunc, result, out[0], casting="unsafe")
    return out[0] if out else result


def _at(ufunc: np.ufunc, a: Any, key: Any, values: Any = None) -> Any:
    if not isinstance(a, View):
        raise TypeError(
            f"{ufunc.__name__}.at cannot change a local array by remote ones; use np.asarray on those"
        )
    is_sum = ufunc in (np.add, np.subtract)
    if not is_sum and (ufunc not in _EXTREMES or (ufunc.__name__.startswith("logical") and a.dtype != BOOL)):
        return NotImplemented
    values = argument(a, values)
    if not np.can_cast(_loops.result_dtype(ufunc, [a, values], {}), a.dtype, "same_kind"):
        raise TypeError(f"{ufunc.__name__}.at cannot combine {_jobs.common_dtype([values])} with {a.dtype}")
    if ufunc is np.subtract:
        values = call(a, np.negative, [remote(a, values, a.dtype)])
    _indexing.assign(a, key, values, "add" if is_sum else _EXTREMES[ufunc])
    return None


def dispatch(
    like: View, ufunc: np.ufunc, method: str, inputs: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    """What a user's call of a ufunc, or of one of its methods, gives."""
    if method in ("__call__", "outer"):
        if ufunc in (np.multiply, np.power) and any(isinstance(one, np.matrix) for one in inputs):
            raise TypeError("linalgd does not support * and ** with np.matrix; convert it with np.asarray")
        arguments = [argument(like, one) for one in inputs]
        if method == "outer":
            x, y = (one if isinstance(one, View) else np.asarray(one) for one in arguments)
            arguments = [x[(..., *[None] * y.ndim)], y]  # type: ignore[index]
        if keywords or ufunc in IMPLEMENTATIONS:
            return _call_in_full(like, ufunc, arguments, keywords)
        return call(like, ufunc, arguments)
    first = inputs[0] if method == "at" else remote(like, inputs[0])
    function = {"reduce": _reduce, "accumulate": _accumulate, "at": _at}.get(method)
    same = _OF_BOOLS.get(ufunc, ufunc) if first.dtype == BOOL else ufunc
    result = function(same, first, *inputs[1:], **keywords) if function else NotImplemented  # type: ignore[operator]
    if result is NotImplemented:
        raise TypeError(
            f"linalgd does not support {ufunc.__name__}.{method} of {first.dtype}; add, maximum and minimum "
            f"have reduce, accumulate and at; {DOWNLOAD_HINT}"
        )
    return result
