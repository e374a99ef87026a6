"""Indexing and assignment, as NumPy's."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _bounds, _expressions, _jobs, _loops, _rules, _views
from ._calls import user_site
from ._cells import View, fetch
from ._requests import recorder_among
from ._tensors import BOOL, I32, I64, Shape
from ._values import Piece, Remote, claim
from ._views import Move, out_of_bounds

Array = TypeVar("Array", bound=View)

_ALL = slice(None)
_PLAIN = frozenset([int, slice, type(None)])
_INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays "
    "are valid indices"
)


class _Index(NamedTuple):
    """Integers or a mask, local or remote. `axis` is the array's own, for messages."""

    array: Any
    axis: int
    is_checked: bool = False

    @property
    def rank(self) -> int:
        """How many axes it indexes."""
        return self.array.ndim if self.array.dtype == BOOL else 1


class _Selection(NamedTuple):
    """A key, as a view whose axes from `axis` on are then indexed by arrays."""

    view: Any
    indices: list[_Index]
    axis: int
    is_element: bool  # NumPy gives a scalar, which is no view


# Reading a key


def _entry(like: View, entry: Any) -> Any:
    """As an int, a slice, None, an ellipsis, or an array of integers or bools."""
    if type(entry) in _PLAIN or entry is Ellipsis:
        return entry
    if not isinstance(entry, (View, np.ndarray, bool, np.bool_)) and hasattr(entry, "__index__"):
        return operator.index(entry)
    if isinstance(entry, (list, tuple)) and _jobs.first_remote(entry) is not None:
        entry = like._holding(_jobs.to_remote(like._cell.session, entry).value)
    elif not isinstance(entry, (View, np.ndarray)):
        entry = np.asarray(entry)
        entry = entry if entry.size else entry.astype(I64)
    if entry.dtype.kind not in "biu":
        raise IndexError(
            "arrays used as indices must be of integer (or boolean) type" if entry.ndim else _INVALID
        )
    return entry


def _is_better_fetched(entry: Any, extents: Shape) -> bool:
    """A remote integer whose value is here already, or that might be out of range and so is waited for."""
    if not isinstance(entry, View) or entry.shape or entry.dtype == BOOL:
        return False
    value = entry._cell.settle()
    return value.known is not None or (not _is_within(value, extents[0]) and _jobs.waits(value))


def _select(a: View, key: Any) -> _Selection:
    entries: Sequence[Any] = key if isinstance(key, tuple) else (key,)
    shape = a.shape
    if _PLAIN.issuperset(map(type, entries)):
        _check_count(len(entries) - entries.count(None), len(shape))
        view = _view(a, entries)
        return _Selection(view, [], 0, not view.shape)
    entries = [_entry(a, one) for one in entries]
    ellipses = sum(one is Ellipsis for one in entries)
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    count = (
        sum(_Index(one, 0).rank if hasattr(one, "dtype") else one is not None for one in entries) - ellipses
    )
    _check_count(count, len(shape))
    plain: list[Any] = []
    indices: list[_Index] = []
    places: list[int] = []  # the axes of the view that are indexed by arrays
    axis = 0
    for one in entries:
        one = int(one) if _is_better_fetched(one, shape[axis:]) else one
        if one is Ellipsis:
            rank = len(shape) - count
            plain += [_ALL] * rank
        elif type(one) in _PLAIN:
            rank = one is not None
            plain.append(one)
        else:
            rank, first = _Index(one, axis).rank, sum(type(entry) is not int for entry in plain)
            if one.dtype == BOOL:
                _check_mask(one.shape, shape, axis)
                one = one if one.size else np.zeros(one.shape, BOOL)
            plain += [_ALL] * rank or [None]  # a lone bool indexes a new axis
            indices.append(_Index(one if rank else one[None], axis))
            places += range(first, first + max(rank, 1))
        axis += rank
    view = _view(a, plain)
    # Integers count as arrays here. If anything stands between two of them, their axes come first.
    spots = [at for at, one in enumerate(entries) if type(one) is int or hasattr(one, "dtype")]
    are_scalars = all(isinstance(one.array, View) and not one.array.shape for one in indices)
    if indices and (are_scalars or spots[-1] - spots[0] >= len(spots)):
        order = [*places, *(one for one in range(view.ndim) if one not in places)]
        view, places = view._seeing(_views.permuted(view._layout(), order)), [0]
    if indices and are_scalars:
        view, indices = view._picking([_as_index(one.array._claim()) for one in indices]), []
    return _Selection(view, indices, places[0] if indices else 0, not ellipses and not view.shape)


def _check_count(count: int, rank: int) -> None:
    if count > rank:
        raise IndexError(f"too many indices for array: array is {rank}-dimensional, but {count} were indexed")


def _check_mask(mask: Shape, shape: Shape, first: int) -> None:
    for axis, extent in enumerate(mask, first):
        if extent not in (0, shape[axis]):  # NumPy lets an empty axis match any
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is {shape[axis]} "
                f"but size of corresponding boolean axis is {extent}"
            )


def _view(a: Array, entries: Any) -> Array:
    window = _views.indexed(a._layout(), entries)
    return a._seeing(window, _moves(entries, window.shape) if a._has_any_shape else None)


def _moves(entries: Any, shape: Shape) -> list[Move] | None:
    if all(one == _ALL for one in entries):
        return []
    cuts = [slice(one, one + 1 or None) if type(one) is int else one for one in entries if one is not None]
    if any(one.step not in (None, 1) for one in cuts):
        return None
    ends = [[None if end is None else operator.index(end) for end in (one.start, one.stop)] for one in cuts]
    moves: list[Move] = [("slice", tuple(map(tuple, ends)))]
    return moves if all(type(one) is slice for one in entries) else [*moves, ("reshape", shape)]


# Index arrays


def _waits(view: View, claims: list[Any]) -> bool:
    return _jobs.waits(view._cell.settle()) and not recorder_among(claims)


def _is_within(index: Remote, extent: int) -> bool:
    least, most = _bounds.of(index)
    return 0 in index.shape or (-extent <= least and most < extent)


def _check_range(least: int, most: int, axis: int, extent: int) -> None:
    if most >= extent or least < -extent:
        raise out_of_bounds(most if most >= extent else least, axis, extent)


def _as_index(index: Piece) -> Piece:
    return index if index.dtype == I32 else _jobs.cast(index, I64)


def _without_masks(indices: list[_Index]) -> list[_Index]:
    """That waits for the count of a remote mask."""
    plain = []
    for index in indices:
        array: Any = index.array
        if array.dtype != BOOL:
            plain.append(index)
            continue
        if isinstance(array, View):
            rows: Any = array._holding(
                _jobs.submit_any(array._cell.session, "nonzero", [array._claim()], {})[0]
            )
        else:
            rows = np.nonzero(array)
        plain += [_Index(rows[at], index.axis + at, True) for at in range(array.ndim)]
    return plain


def _common_shape(indices: list[_Index]) -> Shape:
    shapes = [one.array.shape for one in indices]
    try:
        return _rules.broadcast(*shapes)
    except ValueError:
        listed = " ".join(map(str, shapes))
        message = f"shape mismatch: indexing arrays could not be broadcast together with shapes {listed}"
        raise IndexError(message) from None


def _operands(view: View, indices: list[_Index], first: int) -> tuple[list[Any], list[int]]:
    """The indices as a job takes them, and which of them to wait for, as they may be out of range."""
    common = _common_shape(indices)
    operands, doubtful = [], []
    for at, ((array, axis, is_checked), extent) in enumerate(zip(indices, view.shape[first:])):
        is_checked = is_checked or 0 in common
        if isinstance(array, View):
            array = _as_index(array._claim())
            if not (is_checked or _is_within(array, extent)):
                doubtful.append(at)
        else:
            array = array.astype(I64, copy=False) if array.dtype != I32 else array
            if not is_checked:
                _check_range(int(array.min()), int(array.max()), axis, extent)
        operands.append(array)
    return operands, doubtful if doubtful and _waits(view, operands) else []


def _narrow_bounds(index: Piece, least: int, most: int) -> None:
    """So that the same indices are not waited for again."""
    if index.window is None:
        known = _bounds.of(index)
        index.value.bounds = max(least, known[0]), min(most, known[1])


def _prefers_mask(selection: _Selection) -> bool:
    """Whether the key's one array is a mask, and no larger than its indices would be."""
    mask = selection.indices[0].array
    if len(selection.indices) > 1 or mask.dtype != BOOL:
        return False
    return isinstance(mask, View) or 8 * np.count_nonzero(mask) * mask.ndim > max(mask.size, 1 << 16)


# Reading


def index(a: Array, key: Any) -> Array:
    selection = _select(a, key)
    view, indices, axis, is_element = selection
    result: Array = view
    if not indices:
        return result._copy() if is_element else result
    session, options = a._cell.session, {"axis": axis}
    if _prefers_mask(selection) and (
        isinstance(mask := indices[0].array, View) or not view._cell.value.recorder
    ):
        inputs = [view._claim(), _jobs.operand(mask)]
        if isinstance(mask, View):
            return a._holding(_jobs.submit_any(session, "compress", inputs, options)[0])
        shape = (*view.shape[:axis], int(np.count_nonzero(mask)), *view.shape[axis + mask.ndim :])
        return a._holding(_jobs.submit(session, "compress", inputs, options, outputs=[(shape, a.dtype)])[0])
    operands, doubtful = _operands(view, _without_masks(indices), axis)
    (value,) = _jobs.submit(session, "gather", [view._claim(), *operands], options)
    if doubtful and value.call:
        session.wait(value.call)
        for at in doubtful if value.size else ():
            _narrow_bounds(operands[at], -view.shape[axis + at], view.shape[axis + at] - 1)
    return a._holding(value)


def take_along_axis(a: Array, indices: Any, axis: int) -> Array:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    try:
        _rules.outputs_of("take_along_axis", [a.shape, indices.shape], a.dtype, {"axis": axis})
    except ValueError as error:
        if a.ndim == indices.ndim and -a.ndim <= axis < a.ndim:
            raise IndexError(f"shape mismatch: {error}") from None
        raise
    axis %= a.ndim
    operands, doubtful = _operands(a, [_Index(indices, axis)], axis)
    (value,) = _jobs.submit(a._cell.session, "take_along_axis", [a._claim(), *operands], {"axis": axis})
    if doubtful and value.call:
        value.session.wait(value.call)
    return a._holding(value)


# Writing


def _elements(view: View, values: Any) -> Any:
    """A number of the view's dtype, or an array that has it."""
    dtype = view.dtype
    if type(values) is float and dtype.kind in "fc":
        return _loops.number_as(values, dtype)
    if isinstance(values, (list, tuple)) and _jobs.first_remote(values) is not None:
        values = view._holding(_jobs.to_remote(view._cell.session, values).value)
    if isinstance(values, View):
        if values.dtype.kind == "c" != dtype.kind:
            np.empty(0, values.dtype).astype(dtype)  # for NumPy's warning
        return values
    if isinstance(values, np.ndarray) and values.ndim:
        return _jobs.operand(values)
    array = np.asarray(values, dtype)
    return array if array.ndim or dtype == BOOL else array.item()


def _fitted(view: View, elements: Any, shape: Shape) -> Any:
    """As a claim that broadcasts to the shape, or a number."""
    if not hasattr(elements, "shape"):
        return elements
    given = elements.shape
    extra = max(len(given) - len(shape), 0)
    fits = all(one in (1, other) for one, other in zip(given[::-1], shape[::-1]))
    if not fits or math.prod(given[:extra]) != 1:
        raise ValueError(f"could not broadcast input array from shape {given} into shape {shape}")
    return _jobs.to_remote(view._cell.session, elements[(0,) * extra] if extra else elements, view.dtype)


def assign(a: View, key: Any, values: Any, combine: str = "replace") -> None:
    """a[key] = values. Another `combine` is that of `scatter`."""
    a._check_writeable()
    selection = _select(a, key)
    view, indices, axis, is_element = selection
    if not indices and combine != "replace":
        selection = _select(view, (None, ...))
        view, indices = selection.view, [_Index(np.zeros((), I64), 0)]
    elif not indices and isinstance(values, View) and view._is_same(values):  # as `a[i] += x` ends
        return
    elements = _elements(view, values)
    if not indices:
        if is_element and math.prod(given := _jobs.shape_of(elements)) == 1 and given:
            np.zeros(1)[0] = np.zeros(given)  # for NumPy's error or warning
        view._write(_fitted(view, elements, view.shape))
    elif not (combine == "replace" and _prefers_mask(selection) and _blend(selection, elements)):
        _scatter(view, _without_masks(indices), axis, elements, combine)


def _blend(selection: _Selection, elements: Any) -> bool:
    """Assigns by a mask without counting it, unless the elements differ along its axis."""
    view, ((mask, _, _),), axis, _ = selection
    after = view.shape[axis + mask.ndim :]
    if math.prod(_jobs.shape_of(elements)[: -len(after) or None]) != 1:
        return False
    session = view._cell.session
    elements = _fitted(view, elements, after)
    spread = _jobs.to_remote(session, mask[(..., *[None] * len(after))] if after else mask)
    with session.lock:
        operands = (spread, elements, view._operand())
        view._write(claim(_expressions.call(session, "where", operands, view.dtype, user_site())))
    return True


def _scatter(view: View, indices: list[_Index], axis: int, elements: Any, combine: str) -> None:
    session = view._cell.session
    shape = (*view.shape[:axis], *_common_shape(indices), *view.shape[axis + len(indices) :])
    elements = _fitted(view, elements, shape)
    operands, doubtful = _operands(view, indices, axis)
    # A job that fails in place would cost the array, so the indices are checked first.
    with session.lock:
        extremes = [
            [
                claim(_expressions.reduce(name, _expressions.ready(operands[at]), {}))
                for name in ("min", "max")
            ]
            for at in doubtful
        ]
    for at, pair in zip(doubtful, extremes):
        least, most = (int(fetch(one)) for one in pair)
        _narrow_bounds(operands[at], least, most)
        _check_range(least, most, indices[at].axis, view.shape[axis + at])
    claims = [_jobs.to_remote(session, one) for one in operands]
    view._cell.update(
        "scatter", view._fixed_window(), [elements, *claims], {"axis": axis, "combine": combine}
    )
