"""Exact scaling by powers of two, which keeps a computation in range on the way to a result that is."""

from __future__ import annotations

import math

import numpy as np

from ._jobs import apply, cast
from ._session import Value
from ._tensors import I32
from ._ufuncs import select

_SPARE_BITS = 10


def _as_exponent(x: Value) -> Value:
    """The nearest number towards 0 that `power_of_two` takes, and 0 for NaN."""
    bound = -np.finfo(x.dtype).minexp - _SPARE_BITS
    return cast(cast(apply("minimum", apply("maximum", x, -bound), bound), I32), x.dtype)


def exponent_of(magnitude: Value) -> Value:
    return _as_exponent(apply("divide", apply("log", magnitude), math.log(2)))


def power_of_two(exponent: Value) -> Value:
    """A library's pow may be off in its last bits, which a sum with a larger number rounds away."""
    power = apply("power", 2, exponent)
    larger = apply("multiply", power, 2**_SPARE_BITS)
    return apply("subtract", apply("add", larger, power), larger)


def times_power_of_two(x: Value, exponent: Value) -> Value:
    """In two steps, as the power itself may be out of range."""
    half = _as_exponent(apply("divide", exponent, 2))
    rest = _as_exponent(apply("subtract", exponent, half))
    return apply("multiply", apply("multiply", x, power_of_two(half)), power_of_two(rest))


def first_finite(plain: Value, scaled: Value) -> Value:
    """Of two ways to a result, the second counts only where it mends an overflow of the first."""
    return select(apply("isfinite", plain), plain, select(apply("isfinite", scaled), scaled, plain))
