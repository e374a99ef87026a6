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
from ._tensors import DTYPES, F16, I64, DType, Shape, real_dtype

Options = dict[str, Any]
Outputs = list[tuple[Shape, DType]]

# NumPy 2 has moved it.
AxisError: Any = getattr(np, "exceptions", np).AxisError


@functools.lru_cache(maxsize=1024)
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
    shape = shape.tolist() if hasattr(shape, "tolist") else shape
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


def _form(op: str, options: Options) -> list[Operand]:
    return next((those for key, value, those in OPS[op].forms if options.get(key) == value), OPS[op].outputs)


def _core(operand: Operand, options: Options, absent: str) -> list[str]:
    name, default = operand.transposed_by or ("", None)
    dims = operand.dims if options.get(name) in (None, default) else operand.dims[::-1]
    return [dim for dim in dims if dim not in absent]


@functools.lru_cache(maxsize=1024)
def _by_signature(name: str, shapes: tuple[Shape, ...], dtype: DType, choices: tuple[Any, ...]) -> Outputs:
    check_count(name, len(shapes))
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
    if name in _OWN_K:
        extents["k"] = _OWN_K[name](options)
    batch = broadcast(*batches)
    return [
        ((*batch, *(extents[dim] for dim in _core(one, options, absent))), _dtype(one.dtype, dtype, options))
        for one in _form(name, options)
    ]


def _reduction(shapes: Sequence[Shape], options: Options) -> Shape:
    return reduced(shapes[0], axis_indices(options.get("axis"), len(shapes[0])), options.get("keepdims"))


def _softmax(shapes: Sequence[Shape], options: Options) -> Shape:
    axis_indices(options.get("axis"), len(shapes[0]))
    return shapes[0]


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


def _block_diagonal(shapes: Sequence[Shape], _: Options) -> Shape:
    batches, rows, columns = zip(*map(matrices, shapes))
    if len(set(batches)) > 1:
        raise ValueError(f"block_diagonal: the batches {' and '.join(map(str, sorted(set(batches))))} differ")
    return (*batches[0], sum(rows), sum(columns))


def _along(shapes: Sequence[Shape], options: Options) -> Shape:
    shape = shapes[0]
    axis = axis_index(options.get("axis", -1), len(shape))
    return (*shape[:axis], shape[axis] + bool(options.get("include_initial")), *shape[axis + 1 :])


def _gather(shapes: Sequence[Shape], options: Options) -> Shape:
    shape, *indices = shapes
    axis = axis_index(options.get("axis", 0), len(shape))
    return (*shape[:axis], *broadcast(*indices), *shape[axis + len(indices) :])


def _take_along_axis(shapes: Sequence[Shape], options: Options) -> Shape:
    shape, indices = shapes
    if len(shape) != len(indices):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    axis = axis_index(options.get("axis", -1), len(shape))
    return broadcast((*shape[:axis], 1, *shape[axis + 1 :]), indices)


# By an op's shaping or, where that is "rule", by its name.
_RULES: dict[str, Callable[[Sequence[Shape], Options], Shape]] = {
    "broadcast": lambda shapes, _: broadcast(*shapes),
    "reduction": _reduction,
    "option": lambda _, options: new_shape(options["shape"]),
    "reshape": lambda shapes, options: reshaped(shapes[0], options["shape"]),
    "slice": _slice,
    "concatenate": _concatenate,
    "block_diagonal": _block_diagonal,
    "gather": _gather,
    "take_along_axis": _take_along_axis,
    "logsumexp": lambda shapes, options: _reduction([broadcast(*shapes)], options),
    **dict.fromkeys(["softmax", "log_softmax"], _softmax),
    "searchsorted": lambda shapes, _: shapes[1],
    **dict.fromkeys(["update", "isin", "unique"], lambda shapes, _: shapes[0]),
    **dict.fromkeys(["arange", "linspace"], lambda _, options: new_shape(options["count"])),
    **dict.fromkeys(["sort", "argsort", "partition", "argpartition"], _along),
    **{name: _along for name in OPS if name.startswith("cumulative_")},
}
# The options on which a signature depends.
_SHAPING_OPTIONS = {
    name: [one.transposed_by[0] for one in op.inputs if one.transposed_by] + [form[0] for form in op.forms]
    for name, op in OPS.items()
}
_COUNTED = ("eigh_by_index", "eigsh", "svds")
_SHAPING_OPTIONS.update({name: [*_SHAPING_OPTIONS[name], "count"] for name in _COUNTED})
# The extent k, where no input has it.
_OWN_K: dict[str, Callable[[Options], int]] = {
    **dict.fromkeys(_COUNTED, lambda options: options.get("count") or 0),
    "generalized_eig": lambda _: 2,
}
# For each op whose shapes are known: its rule unless it has a signature, and the rule for its output's dtype.
# Plain tuples are quicker to read than rows.
_PLANS = {
    name: (_RULES.get(name) or _RULES.get(op.shaping), _form(name, {"inverse": True})[0].dtype)
    for name, op in OPS.items()
    if op.shaping != "rule" or name in _RULES
}
_HAVE_SIGNATURES = frozenset(name for name, (rule, _) in _PLANS.items() if rule is None)
ELEMENTWISE = frozenset(name for name, op in OPS.items() if op.shaping == "broadcast")
UPDATES = frozenset(name for name, op in OPS.items() if op.shaping == "update")
COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
# Ops with a mask, pivots, indices or another input that keeps its own dtype.
HAVE_SELECTORS = frozenset(name for name, op in OPS.items() if any(one.dtype != "data" for one in op.inputs))


def _input(op: str, position: int) -> Operand:
    """The last that the row names stands for any further ones."""
    inputs = OPS[op].inputs if op in OPS else []
    return inputs[min(position, len(inputs) - 1)] if inputs else Operand()


@functools.lru_cache(maxsize=1024)
def role(op: str, position: int) -> str:
    """The rule for an input's dtype."""
    return _input(op, position).dtype


def takes_number(op: str, position: int) -> bool:
    return _input(op, position).number


@functools.lru_cache(maxsize=4096)
def takes(op: str, dtype: DType) -> bool:
    """Whether the op's data may have this dtype. Of an unknown op, the daemon is to judge."""
    return op not in OPS or ("h" if dtype == F16 else dtype.kind.replace("u", "i")) in OPS[op].kinds


def knows_shapes(op: str, options: Options) -> bool:
    return op in _PLANS and (op != "unique" or bool(options.get("inverse")))


def output_count(op: str, options: Options) -> int:
    return len(_form(op, options))


def check_count(op: str, count: int) -> None:
    if op not in OPS:
        raise NotImplementedError(f"this package does not know the shapes that the op {op!r} gives")
    least, most = OPS[op].least, OPS[op].most
    if not least <= count <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise TypeError(f"{op} takes {wanted} inputs, not {count}")


def batch_size(op: str, shapes: Sequence[Shape]) -> int:
    vectors = [at for at, one in enumerate(OPS[op].inputs if op in OPS else ()) if len(one.dims) == 1]
    return math.prod(broadcast(*(shape[: -1 if at in vectors else -2] for at, shape in enumerate(shapes))))


@functools.lru_cache(maxsize=1024)
def reduction_of(op: str, shape: Shape, dtype: DType, axes: Shape | None, keepdims: bool | None) -> Outputs:
    return outputs_of(op, [shape], dtype, {"axis": axes, "keepdims": keepdims})


def outputs_of(op: str, shapes: Sequence[Shape], dtype: DType, options: Options) -> Outputs:
    """The list may be shared, and so must not be changed."""
    if op in _HAVE_SIGNATURES:
        choices = tuple(map(options.get, _SHAPING_OPTIONS[op])) if options else ()
        return _by_signature(op, tuple(shapes), dtype, choices)
    check_count(op, len(shapes))
    rule, result = _PLANS[op]
    assert rule
    if op == "logsumexp":  # the only one of these with several outputs
        return [(rule(shapes, options), _dtype(one.dtype, dtype, options)) for one in _form(op, options)]
    try:
        if result != "data" and (shapes or "dtype" in options):
            dtype = _dtype(result, dtype, options)
        return [(rule(shapes, options), dtype)]
    except KeyError as missing:
        raise TypeError(f"{op} needs the option {missing}") from None
