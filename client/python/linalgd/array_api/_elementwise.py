"""The elementwise functions."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from .. import _ops
from .._array import RemoteArray
from .._numpy import elementwise
from ._operands import promoted, remote, some_remote

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and", "bitwise_invert",
    "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "ceil", "clip", "conj",
    "copysign", "cos", "cosh", "divide", "equal", "exp", "expm1", "floor", "floor_divide", "greater",
    "greater_equal", "hypot", "imag", "isfinite", "isinf", "isnan", "less", "less_equal", "log", "log10",
    "log1p", "log2", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum",
    "minimum", "multiply", "negative", "nextafter", "not_equal", "positive", "pow", "real", "reciprocal",
    "remainder", "round", "sign", "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
    "trunc",
]  # fmt: skip


def _named(function: Callable[..., Any], like: Callable[..., Any]) -> Callable[..., RemoteArray]:
    function.__name__ = function.__qualname__ = like.__name__
    function.__doc__ = f"The standard's form of np.{like.__name__}."
    return function


def _unary(function: Callable[..., Any]) -> Callable[[Any], RemoteArray]:
    def unary(x: Any, /) -> Any:
        return function(remote(x))

    return _named(unary, function)


def _binary(function: Callable[..., Any]) -> Callable[[Any, Any], RemoteArray]:
    def binary(x1: Any, x2: Any, /) -> Any:
        return function(*promoted(*some_remote(x1, x2)))

    return _named(binary, function)


def _rounding(function: Callable[..., Any]) -> Callable[[Any], RemoteArray]:
    def rounding(x: Any, /) -> Any:
        x = remote(x)
        return x.copy() if x.dtype.kind in "biu" else function(x)  # NumPy 1 would make floats of integers

    return _named(rounding, function)


abs = _unary(np.absolute)
acos = _unary(np.arccos)
acosh = _unary(np.arccosh)
asin = _unary(np.arcsin)
asinh = _unary(np.arcsinh)
atan = _unary(np.arctan)
atanh = _unary(np.arctanh)
bitwise_invert = _unary(np.invert)
ceil = _rounding(np.ceil)
conj = _unary(np.conjugate)
cos = _unary(np.cos)
cosh = _unary(np.cosh)
exp = _unary(np.exp)
expm1 = _unary(np.expm1)
floor = _rounding(np.floor)
imag = _unary(np.imag)
isfinite = _unary(np.isfinite)
isinf = _unary(np.isinf)
isnan = _unary(np.isnan)
log = _unary(np.log)
log10 = _unary(np.log10)
log1p = _unary(np.log1p)
log2 = _unary(np.log2)
logical_not = _unary(np.logical_not)
negative = _unary(np.negative)
positive = _unary(np.positive)
real = _unary(np.real)
reciprocal = _unary(np.reciprocal)
round = _unary(np.round)
signbit = _unary(np.signbit)
sin = _unary(np.sin)
sinh = _unary(np.sinh)
sqrt = _unary(np.sqrt)
square = _unary(np.square)
tan = _unary(np.tan)
tanh = _unary(np.tanh)
trunc = _rounding(np.trunc)

add = _binary(np.add)
atan2 = _binary(np.arctan2)
bitwise_and = _binary(np.bitwise_and)
bitwise_left_shift = _binary(np.left_shift)
bitwise_or = _binary(np.bitwise_or)
bitwise_right_shift = _binary(np.right_shift)
bitwise_xor = _binary(np.bitwise_xor)
copysign = _binary(np.copysign)
divide = _binary(np.divide)
equal = _binary(np.equal)
floor_divide = _binary(np.floor_divide)
greater = _binary(np.greater)
greater_equal = _binary(np.greater_equal)
hypot = _binary(np.hypot)
less = _binary(np.less)
less_equal = _binary(np.less_equal)
logaddexp = _binary(np.logaddexp)
logical_and = _binary(np.logical_and)
logical_or = _binary(np.logical_or)
logical_xor = _binary(np.logical_xor)
maximum = _binary(np.maximum)
minimum = _binary(np.minimum)
multiply = _binary(np.multiply)
nextafter = _binary(np.nextafter)
not_equal = _binary(np.not_equal)
pow = _binary(np.power)
remainder = _binary(np.remainder)
subtract = _binary(np.subtract)


def sign(x: Any, /) -> Any:
    """Of a complex number it is x / |x|, unlike NumPy 1's."""
    x = remote(x)
    return _ops.apply("sign", x) if x.dtype.kind == "c" else np.sign(x)


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """The result has x's dtype."""
    x = remote(x)
    return elementwise.clip(x, min, max).astype(x.dtype, copy=False)
