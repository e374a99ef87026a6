"""Distinct values, and membership. A result's length depends on the data, so its first use waits."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _ops
from .._dispatch import implements
from .._rules import axis_index
from . import creation
from .arguments import NUMPY_1, converted, named_result, remote

UniqueAllResult = named_result("UniqueAllResult", "values indices inverse_indices counts")
UniqueCountsResult = named_result("UniqueCountsResult", "values counts")
UniqueInverseResult = named_result("UniqueInverseResult", "values inverse_indices")


def _ranks_of_rows(rows: Any) -> Any:
    """For each row, how many distinct rows sort before it."""
    ranks = creation.zeros(rows, len(rows), int)
    if rows.size:
        order = np.lexsort(rows.T[::-1])
        ordered = rows[order]
        ranks[order[1:]] = np.cumsum(np.any(ordered[1:] != ordered[:-1], 1))
    return ranks


@implements("unique")
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The values are always sorted, which `sorted=False` allows."""
    keys, how = ar, {"equal_nan": bool(equal_nan)}
    if axis is not None:
        axis = axis_index(axis, ar.ndim)
    if by_rows := axis is not None and ar.ndim > 1:
        rows = np.moveaxis(ar, axis, 0)
        keys = _ranks_of_rows(rows.reshape(len(rows), math.prod(rows.shape[1:])))
    if return_index or return_counts or by_rows:
        values, first, counts = _ops.apply_all("unique", keys, **how)
    else:
        values = _ops.apply("unique", keys, only_values=True, **how)
    results = [np.take(ar, first, axis) if by_rows else values]
    if return_index:
        results.append(first)
    if return_inverse:
        inverse = keys if by_rows else _ops.apply("unique", keys, inverse=True, **how)
        results.append(inverse.reshape(-1) if NUMPY_1 and not by_rows else inverse)
    if return_counts:
        results.append(counts)
    return tuple(results) if len(results) > 1 else results[0]


@implements("unique_values")
def unique_values(x: Any, /) -> Any:
    return unique(x, equal_nan=False)


@implements("unique_counts")
def unique_counts(x: Any, /) -> Any:
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements("unique_inverse")
def unique_inverse(x: Any, /) -> Any:
    values, inverse = unique(x, return_inverse=True, equal_nan=False)
    return UniqueInverseResult(values, inverse.reshape(x.shape))


@implements("unique_all")
def unique_all(x: Any, /) -> Any:
    values, first, inverse, counts = unique(x, True, True, True, equal_nan=False)
    return UniqueAllResult(values, first, inverse.reshape(x.shape), counts)


@implements("isin")
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Any:
    """`assume_unique` and `kind` only choose among NumPy's methods."""
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: {kind!r}. Please use None, 'sort' or 'table'.")
    x, members = remote(element, test_elements)
    members, dtype = members.reshape(-1), np.promote_types(x.dtype, members.dtype)
    if dtype.kind == "f" and x.dtype.kind in "iu" and members.dtype.kind in "iu":
        # No dtype holds both uint64 and signed integers, but only members that x's dtype holds can match.
        limits, dtype = np.iinfo(x.dtype), x.dtype
        members = members[(members >= limits.min) & (members <= limits.max)]
    return _ops.apply("isin", converted(x, dtype), converted(members, dtype), invert=bool(invert))


implements("in1d")(lambda ar1, ar2, *args, **kwargs: isin(ar1, ar2, *args, **kwargs).reshape(-1))
implements("union1d")(lambda ar1, ar2: unique(np.concatenate([ar1, ar2], None)))


@implements("intersect1d")
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False) -> Any:
    ar1, ar2 = remote(ar1, ar2)
    values, first = unique(ar1, return_index=True)
    is_shared = isin(values, ar2)
    shared = converted(values[is_shared], np.promote_types(ar1.dtype, ar2.dtype))
    if not return_indices:
        return shared
    others, second = unique(ar2, return_index=True)
    return shared, first[is_shared], second[isin(others, shared)]


@implements("setdiff1d")
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    ar1, ar2 = remote(ar1, ar2)
    values = ar1.reshape(-1) if assume_unique else unique(ar1)
    return values[isin(values, ar2, invert=True)]


@implements("setxor1d")
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    return np.sort(np.concatenate([setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)]))
