"""The shapes and dtypes of each op's outputs, so that nothing waits to learn them.

They follow from the op's row in _op_table.py, as in protocol/ops/shapes.c. A rule refuses what it cannot give
a shape for, as NumPy would. All else is the daemon's to judge.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from numpy.linalg import LinAlgError

from ._op_table import OPS, Operand
from ._tensors import DTYPES, I64, DType, Shape, real_dtype

Options = dict[str, Any]
Outputs = list[tuple[Shape, DType]]

# NumPy 2 has moved it.
AxisError: Any = getattr(np, "exceptions", np).AxisError


def broadcast(*shapes: Shape) -> Shape:
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(map(str, shapes))
        raise ValueError(f"operands could not be broadcast together with shapes {listed}") from None


def axis_index(axis: Any, rank: int) -> int:
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise AxisError(index, rank)
    return index % rank


def axis_indices(axes: Any, rank: int) -> Shape:
    """None is all of them."""
    if axes is None:
        return tuple(range(rank))
    indices = tuple(axis_index(axis, rank) for axis in (axes if np.iterable(axes) else [axes]))
    if len(set(indices)) < len(indices):
        raise ValueError("duplicate value in 'axis'")
    return indices


def reduced(shape: Shape, axes: Shape, keepdims: object) -> Shape:
    return tuple(1 if axis in axes else n for axis, n in enumerate(shape) if keepdims or axis not in axes)


def as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


def new_shape(shape: Any) -> Shape:
    extents = as_shape(shape)
    if any(extent < 0 for extent in extents):
        raise ValueError("negative dimensions are not allowed")
    return extents


def reshaped(old: Shape, wanted: Any) -> Shape:
    shape, size = as_shape(wanted), math.prod(old)
    known = math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple(size // known if extent == -1 else extent for extent in shape)
    if math.prod(shape) != size or any(extent < 0 for extent in shape):
        raise ValueError(f"cannot reshape array of size {size} into shape {as_shape(wanted)}")
    return shape


def matrices(shape: Shape) -> tuple[Shape, int, int]:
    if len(shape) < 2:
        raise LinAlgError(f"{len(shape)}-dimensional array given. Array must be at least two-dimensional")
    return shape[:-2], shape[-2], shape[-1]


def squares(shape: Shape) -> tuple[Shape, int]:
    batch, rows, columns = matrices(shape)
    if rows != columns:
        raise LinAlgError(f"Last 2 dimensions of the array must be square, not {rows} x {columns}")
    return batch, rows


def _dtype(rule: str, data: DType, options: Options) -> DType:
    if rule == "data":
        return data
    if rule == "option":
        return DTYPES[options["dtype"]]
    if rule in ("real", "complex"):
        return real_dtype(data) if rule == "real" else np.promote_types(data, np.complex64)
    return I64 if rule == "index" else DTYPES[rule]


def _core(operand: Operand, options: Options, absent: str) -> list[str]:
    name, default = operand.transposed_by or ("", None)
    dims = operand.dims if options.get(name) in (None, default) else operand.dims[::-1]
    return [dim for dim in dims if dim not in absent]


@functools.lru_cache(maxsize=1024)
def _by_signature(name: str, shapes: tuple[Shape, ...], dtype: DType, choices: tuple[Any, ...]) -> Outputs:
    op, options = OPS[name], dict(zip(_SHAPING_OPTIONS[name], choices))
    extents: dict[str, int] = {}
    absent, batches = "", []
    for operand, shape in zip(op.inputs, shapes):
        if operand.optional and not shape:
            raise ValueError(f"{name}: an operand has no dimensions; multiply by a scalar with *")
        if operand.optional and len(shape) == 1:
            absent += operand.optional
        dims = _core(operand, options, absent)
        if len(dims) == 2 and not operand.broadcasts:
            (squares if dims[0] == dims[1] else matrices)(shape)
        batches.append(shape[: -len(dims) or None])
        for dim, extent in zip(reversed(dims), reversed(shape)):
            if extents.setdefault(dim, extent) != extent and operand.optional:
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"{name}: shapes {listed} do not match: {extents[dim]} is not {extent}")
    extents["r"] = min(shapes[0][-2:], default=0)
    outputs = next((those for key, value, those in op.forms if options[key] == value), op.outputs)
    batch = broadcast(*batches)
    return [
        ((*batch, *(extents[dim] for dim in _core(one, options, absent))), _dtype(one.dtype, dtype, options))
        for one in outputs
    ]


def _reduction(shapes: Sequence[Shape], options: Options) -> Shape:
    return reduced(shapes[0], axis_indices(options.get("axis"), len(shapes[0])), options.get("keepdims"))


def _slice(shapes: Sequence[Shape], options: Options) -> Shape:
    ranges = options["ranges"]
    cut = tuple(len(range(n)[slice(*(bounds or [None]))]) for n, bounds in zip(shapes[0], ranges))
    return cut + shapes[0][len(ranges) :]


def _concatenate(shapes: Sequence[Shape], options: Options) -> Shape:
    first = shapes[0]
    if not first:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = axis_index(options.get("axis", 0), len(first))
    before, after = first[:axis], first[axis + 1 :]
    for shape in shapes:
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise ValueError(f"shapes {first} and {shape} cannot be concatenated along axis {axis}")
    return (*before, sum(shape[axis] for shape in shapes), *after)


# By an op's shaping or, where that is "rule", by its name.
_RULES: dict[str, Callable[[Sequence[Shape], Options], Shape]] = {
    "broadcast": lambda shapes, _: broadcast(*shapes),
    "reduction": _reduction,
    "option": lambda _, options: new_shape(options["shape"]),
    "reshape": lambda shapes, options: reshaped(shapes[0], options["shape"]),
    "slice": _slice,
    "concatenate": _concatenate,
}
# The options on which a signature depends.
_SHAPING_OPTIONS = {
    name: [one.transposed_by[0] for one in op.inputs if one.transposed_by] + [form[0] for form in op.forms]
    for name, op in OPS.items()
}
# For each op whose shapes are known: the least and most inputs, its rule unless it has a signature, and the
# rule for its first output's dtype. Plain tuples are quicker to read than rows.
_PLANS = {
    name: (op.least, op.most, _RULES.get(name) or _RULES.get(op.shaping), op.outputs[0].dtype)
    for name, op in OPS.items()
    if op.shaping != "rule" or name in _RULES
}
# Ops that take integers and halves as they are.
MOVERS = frozenset(name for name, op in OPS.items() if op.takes_integers)
COMPARISONS = frozenset(name for name in MOVERS if OPS[name].outputs[0].dtype == "bool")
# The position of a mask, pivots or indices, which keep their own dtype.
SELECTORS = {name: at for name, op in OPS.items() for at, one in enumerate(op.inputs) if one.dtype != "data"}
TAKE_NUMBERS = frozenset(name for name, op in OPS.items() if any(one.number for one in op.inputs))


def batch_size(op: str, shapes: Sequence[Shape]) -> int:
    vectors = [at for at, one in enumerate(OPS[op].inputs if op in OPS else ()) if len(one.dims) == 1]
    return math.prod(broadcast(*(shape[: -1 if at in vectors else -2] for at, shape in enumerate(shapes))))


def outputs_of(op: str, shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    if op not in _PLANS:
        raise NotImplementedError(f"this package does not know the shapes that the op {op!r} gives")
    least, most, rule, result = _PLANS[op]
    if not least <= len(shapes) <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise TypeError(f"{op} takes {wanted} inputs, not {len(shapes)}")
    if rule is None:
        return _by_signature(op, tuple(shapes), dtype, tuple(map(options.get, _SHAPING_OPTIONS[op]))).copy()
    try:
        if result != "data" and (shapes or "dtype" in options):
            dtype = _dtype(result, dtype, options)
        return [(rule(shapes, options), dtype)]
    except KeyError as missing:
        raise TypeError(f"{op} needs the option {missing}") from None
