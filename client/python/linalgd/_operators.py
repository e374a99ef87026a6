"""Python's operators, each of which is a ufunc."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from . import _ufuncs
from ._cells import View
from ._tensors import PYTHON_NUMBERS

Binary = Callable[[Any, Any], Any]


def _binary(ufunc: np.ufunc, is_reflected: bool = False) -> Binary:
    is_product = ufunc is np.matmul

    def method(self: View, other: Any, /) -> Any:
        operands = (other, self) if is_reflected else (self, other)
        if type(other) is type(self) or type(other) in PYTHON_NUMBERS:
            return _ufuncs.matmul(self, operands) if is_product else _ufuncs.call(self, ufunc, operands)
        return NotImplemented if getattr(other, "__array_ufunc__", ufunc) is None else ufunc(*operands)

    return method


def _in_place(ufunc: np.ufunc) -> Binary:
    making = _binary(ufunc)

    def method(self: View, other: Any, /) -> Any:
        # An array without dimensions stands for NumPy's scalar, and `total += x` makes a new one of those.
        if not self.shape and self._cell.settle().size == 1:
            return making(self, other)
        if type(other) is type(self) or type(other) in PYTHON_NUMBERS or type(other) is np.ndarray:
            _ufuncs.update(ufunc, self, other)
            return self
        return ufunc(self, other, out=(self,))

    return method


def _equality(ufunc: np.ufunc) -> Binary:
    comparing = _binary(ufunc)

    def method(self: View, other: Any, /) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else comparing(self, other)

    return method


def _three(ufunc: np.ufunc) -> tuple[Binary, Binary, Binary]:
    return _binary(ufunc), _binary(ufunc, True), _in_place(ufunc)


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    def method(self: View, /) -> Any:
        return _ufuncs.call(self, ufunc, (self,))

    return method


class Operators(View):
    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        for one in (*inputs, *kwargs.get("out", ())):
            if not isinstance(one, (View, np.ndarray)) and hasattr(one, "__array_ufunc__"):
                return NotImplemented
        return _ufuncs.dispatch(self, ufunc, method, inputs, kwargs)

    __add__, __radd__, __iadd__ = _three(np.add)
    __sub__, __rsub__, __isub__ = _three(np.subtract)
    __mul__, __rmul__, __imul__ = _three(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _three(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three(np.floor_divide)
    __mod__, __rmod__, __imod__ = _three(np.remainder)
    __pow__, __rpow__, __ipow__ = _three(np.power)
    __lshift__, __rlshift__, __ilshift__ = _three(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _three(np.right_shift)
    __and__, __rand__, __iand__ = _three(np.bitwise_and)
    __or__, __ror__, __ior__ = _three(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _three(np.bitwise_xor)
    __matmul__, __rmatmul__, __imatmul__ = _three(np.matmul)
    __divmod__, __rdivmod__ = _binary(np.divmod), _binary(np.divmod, True)
    __lt__ = _binary(np.less)
    __le__ = _binary(np.less_equal)
    __eq__ = _equality(np.equal)
    __ne__ = _equality(np.not_equal)
    __gt__ = _binary(np.greater)
    __ge__ = _binary(np.greater_equal)
    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)
    __abs__ = _unary(np.absolute)
    __invert__ = _unary(np.invert)
