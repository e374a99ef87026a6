"""The functions that give views, and those that only ask about shapes and dtypes."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops, _rules
from .._dispatch import implements
from .._rules import axis_index, axis_indices
from .arguments import NUMPY_1, array_of, count_along, local, of_array, on_axis, remote

implements("shape")(lambda a: a.shape)
implements("ndim")(lambda a: a.ndim)
implements("size")(lambda a, axis=None: count_along(a, axis))
implements("iscomplexobj")(lambda x: x.dtype.kind == "c")
implements("isrealobj")(lambda x: x.dtype.kind != "c")
implements("result_type")(lambda *arrays_and_dtypes: np.result_type(*map(_ops.stand_in, arrays_and_dtypes)))
implements("can_cast")(lambda from_, to, casting="safe": np.can_cast(from_.dtype, to, casting))
implements("real")(lambda val: val.real)
implements("imag")(lambda val: val.imag)
implements("transpose", "permute_dims")(lambda a, axes=None: a.transpose(axes))


def _sequence(arrays: Sequence[Any]) -> Any:
    return list(arrays) if NUMPY_1 else tuple(arrays)


@implements("may_share_memory")
def may_share_memory(a: Any, b: Any, /) -> bool:
    """Whether they are views of one array."""
    return type(a) is type(b) and bool(a.size and b.size) and _ops.same_cell(a, b)


@implements("reshape")
def reshape(a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None, copy: Any = None) -> Any:
    return a.reshape(newshape if shape is None else shape, order=order, copy=copy)


@implements("ravel")
def ravel(a: Any, order: str = "C") -> Any:
    """As in NumPy, a view only of elements that lie side by side."""
    flat = a.reshape(-1, order=order)
    return flat if flat.size < 2 or _ops.strides_of(flat) == (1,) else flat.copy()


@implements("swapaxes")
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    first, second = axis_index(axis1, a.ndim), axis_index(axis2, a.ndim)
    return a.transpose([{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@implements("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: Any, /) -> Any:
    return x.mT


@implements("moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    sources, places = axis_indices(source, a.ndim), axis_indices(destination, a.ndim)
    if len(sources) != len(places):
        raise ValueError("`source` and `destination` arguments must have the same number of elements")
    moved, others = dict(zip(places, sources)), (axis for axis in range(a.ndim) if axis not in sources)
    return a.transpose([moved[at] if at in moved else next(others) for at in range(a.ndim)])


@implements("squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    axes = axis_indices(axis, a.ndim)
    if axis is not None and any(a.shape[one] != 1 for one in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a.reshape([n for one, n in enumerate(a.shape) if n != 1 or one not in axes])


@implements("expand_dims")
def expand_dims(a: Any, axis: Any) -> Any:
    rank = a.ndim + len(_rules.as_shape(axis))
    added, extents = axis_indices(axis, rank), iter(a.shape)
    return a.reshape([1 if one in added else next(extents) for one in range(rank)])


def padded(a: Any, rank: int) -> Any:
    """With leading axes added up to a rank."""
    a = array_of(a)
    return a if a.ndim >= rank else a.reshape((1,) * (rank - a.ndim) + a.shape)


def _one_or_all(arrays: Sequence[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else _sequence(arrays)


implements("atleast_1d")(lambda *arys: _one_or_all([padded(one, 1) for one in arys]))
implements("atleast_2d")(lambda *arys: _one_or_all([padded(one, 2) for one in arys]))
implements("atleast_3d")(
    lambda *arys: _one_or_all(
        [padded(one, 2)[..., None] if np.ndim(one) < 3 else array_of(one) for one in arys]
    )
)


@implements("flip")
def flip(m: Any, axis: Any = None) -> Any:
    axes = axis_indices(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if one in axes else 1) for one in range(m.ndim))]


implements("flipud")(lambda m: flip(m, 0))
implements("fliplr")(lambda m: flip(m, 1))


@implements("rot90")
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    if len(axes := tuple(axes)) != 2:
        raise ValueError("len(axes) must be 2.")
    first, second = axis_indices(axes, m.ndim)
    turns = operator.index(k) % 4
    flipped = flip(m, [(), second, (first, second), first][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


# Views in which elements repeat


@implements("broadcast_to")
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    shape = _rules.new_shape(shape)
    if _rules.broadcast(array.shape, shape) != shape:
        raise ValueError(f"cannot broadcast an array of shape {array.shape} to {shape}")
    strides = [0 if n == 1 else stride for n, stride in zip(array.shape, _ops.strides_of(array))]
    return _ops.strided(array, shape, (0,) * (len(shape) - array.ndim) + tuple(strides), writeable=False)


@implements("broadcast_arrays")
def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    arrays = remote(*args)
    shape = _rules.broadcast(*(one.shape for one in arrays))
    return _sequence([one if one.shape == shape else broadcast_to(one, shape) for one in arrays])


@implements("meshgrid")
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        x.reshape([-1 if at == axis else 1 for at in range(len(xi))]) for x, axis in zip(remote(*xi), axes)
    ]
    grids = grids if sparse else broadcast_arrays(*grids)
    return _sequence([one.copy() for one in grids] if copy else grids)


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    windows = _rules.new_shape(window_shape)
    axes = range(x.ndim) if axis is None else [axis_index(one, x.ndim) for one in _rules.as_shape(axis)]
    if len(axes) != len(windows):
        raise ValueError(f"window_shape has {len(windows)} extents for {len(axes)} axes")
    shape, strides = list(x.shape), _ops.strides_of(x)
    for one, window in zip(axes, windows):
        if shape[one] < window:
            raise ValueError("window shape cannot be larger than input array shape")
        shape[one] -= window - 1
    return _ops.strided(
        x, (*shape, *windows), (*strides, *(strides[one] for one in axes)), writeable=writeable
    )


# Splitting


@implements("unstack")
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    return tuple(moveaxis(x, axis, 0))


@of_array("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    axis, cuts = axis_index(axis, ary.ndim), local(indices_or_sections)
    if not np.iterable(cuts):
        if (count := int(cuts)) <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, longer = divmod(ary.shape[axis], count)
        cuts = itertools.accumulate(each + (at < longer) for at in range(count - 1))
    bounds = [0, *cuts, None]
    return [ary[on_axis(axis, slice(start, stop))] for start, stop in zip(bounds, bounds[1:])]


@of_array("split")
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    sections = local(indices_or_sections)
    if not np.iterable(sections) and ary.shape[axis_index(axis, ary.ndim)] % sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, sections, axis)


@of_array("vsplit")
def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    if ary.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections)


of_array("hsplit")(lambda ary, indices_or_sections: split(ary, indices_or_sections, int(ary.ndim > 1)))
of_array("dsplit")(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))
