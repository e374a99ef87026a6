"""Which op a ufunc is, and in which dtypes. The installed NumPy decides those, by running on stand-ins."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _jobs, _rules, _tensors
from ._cells import View
from ._dispatch import unsupported
from ._tensors import BOOL, F16, F64, I64, DType

NUMPY_1 = np.__version__.startswith("1.")

_RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "absolute": "abs",
    "conjugate": "conj",
    "fabs": "abs",
    "float_power": "power",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
}
OPS: dict[np.ufunc, str] = {
    ufunc: op
    for name, op in [*zip(_rules.ELEMENTWISE, _rules.ELEMENTWISE), *_RENAMED.items()]
    if isinstance(ufunc := getattr(np, name, None), np.ufunc) and op in _rules.ELEMENTWISE
}
_SPECIAL = ("erf", "erfc", "expit", "gammaln", "logit")
_EXACT_EXTREMES = {"fmax": "maximum", "fmin": "minimum"}


def adopt(ufunc: np.ufunc) -> bool:
    """Enters one of SciPy's ufuncs in OPS, if it is an op. SciPy may have been imported at any time."""
    name = ufunc.__name__
    if name in _SPECIAL and getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is ufunc:
        OPS[ufunc] = name
    return ufunc in OPS


class Loop(NamedTuple):
    """The op takes operands of the dtype `work`, and gives `gives`, which is cast to `result`."""

    op: str
    work: DType
    gives: DType
    result: DType


_loops: dict[object, Loop] = {}


def _key_in_numpy_2(operand: Any) -> object:
    kind = type(operand)
    return kind if kind in _tensors.PYTHON_NUMBERS else operand.dtype


def _key_in_numpy_1(operand: Any) -> object:
    """It looks at the value of a scalar."""
    kind = type(operand)
    if kind not in _tensors.PYTHON_NUMBERS:
        if operand.shape or isinstance(operand, View):
            return operand.dtype, not operand.shape
        kind, operand = operand.dtype, operand.item()
    if isinstance(operand, int):
        return kind, operand < 0, (~operand if operand < 0 else operand).bit_length()
    return kind, "small" if abs(operand.real) < 65000 > abs(operand.imag) else np.min_scalar_type(
        operand
    ).char


_key = _key_in_numpy_1 if NUMPY_1 else _key_in_numpy_2


def stand_ins(operands: Sequence[Any]) -> list[Any]:
    """NumPy 2 does not look at a number's value to choose a dtype."""
    if NUMPY_1:
        return [_jobs.stand_in(one) for one in operands]
    return [
        type(one)(1) if type(one) in _tensors.PYTHON_NUMBERS else np.ones(1, one.dtype) for one in operands
    ]


def result_dtype(ufunc: np.ufunc, operands: Sequence[Any], how: dict[str, Any]) -> DType:
    """Raises what NumPy raises. `how` has a call's `dtype` and `casting`."""
    with np.errstate(all="ignore"):
        result = ufunc(*stand_ins(operands), **how)
    return _tensors.wire_dtype(np.asarray(result[0] if ufunc.nout > 1 else result).dtype)


def loop_of(ufunc: np.ufunc, operands: Sequence[Any], how: dict[str, Any] | None = None) -> Loop:
    """The operands are arrays, local or remote, and Python's numbers."""
    if how:
        return _resolve(ufunc, operands, how)
    key = (ufunc, *map(_key, operands))
    loop = _loops.get(key)
    if loop is None:
        loop = _loops[key] = _resolve(ufunc, operands, {})
    return loop


def _resolve(ufunc: np.ufunc, operands: Sequence[Any], how: dict[str, Any]) -> Loop:
    op = OPS[ufunc]
    if op in _rules.COMPARISONS:
        return Loop(op, _compared_as(operands), BOOL, BOOL)
    work = gives = result = result_dtype(ufunc, operands, how)
    if op.startswith("is") or op == "signbit":
        work = _jobs.common_dtype(stand_ins(operands))
        work = F64 if op == "signbit" and work.kind != "f" else work
    elif op == "abs" and (source := _jobs.common_dtype(stand_ins(operands))).kind == "c":
        work, gives = source, _tensors.real_dtype(source)
    elif NUMPY_1 and not how and result.kind != "b":
        # NumPy 1 narrows a scalar only if its value fits, which we cannot know of a remote one.
        scalars = [one.dtype for one in operands if isinstance(one, View) and not one.shape]
        wider = np.result_type(result, *scalars)
        work = gives = wider if (wider.kind in "iu") == (result.kind in "iu") else result
    if work.kind in "biu":
        op = _EXACT_EXTREMES.get(op, op)
    if not _rules.takes(op, work):
        raise unsupported(f"{'scipy.special' if op in _SPECIAL else 'numpy'}.{ufunc.__name__}", f" of {work}")
    return Loop(op, work, gives, result)


def _compared_as(operands: Sequence[Any]) -> DType:
    """Integers are compared exactly. F64 stands for uint64 with a signed integer, which no dtype holds."""
    if not all(isinstance(one, int) or _jobs.common_dtype([one]).kind in "biu" for one in operands):
        return _jobs.common_dtype(stand_ins(operands))
    dtypes = [one.dtype for one in operands if not isinstance(one, int)]
    dtype = _tensors.wire_dtype(np.result_type(*dtypes) if dtypes else I64)
    return dtype


def number_as(number: Any, dtype: DType) -> Any:
    """As the daemon takes a bare number of that dtype, which is not bool."""
    kind = dtype.kind
    if kind == "f":
        return float(np.float16(number)) if dtype == F16 else float(number)
    if kind == "c":
        return complex(number)
    number = int(number)
    bits = 8 * dtype.itemsize
    if not (0 <= number < 1 << bits if kind == "u" else -(1 << bits - 1) <= number < 1 << bits - 1):
        raise OverflowError(f"Python integer {number} out of bounds for {dtype}")
    return number
