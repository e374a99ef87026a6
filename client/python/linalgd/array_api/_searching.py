"""Searching, sorting and sets."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._numpy import sets, sorting
from ._operands import promoted, remote, some_remote

__all__ = [
    "argmax", "argmin", "argsort", "count_nonzero", "isin", "nonzero", "searchsorted", "sort", "unique_all",
    "unique_counts", "unique_inverse", "unique_values", "where",
]  # fmt: skip


def argmax(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Any:
    return np.argmax(remote(x), axis, keepdims=keepdims)


def argmin(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Any:
    return np.argmin(remote(x), axis, keepdims=keepdims)


def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.count_nonzero(remote(x), axis, keepdims=keepdims)


def nonzero(x: Any, /) -> Any:
    if not np.ndim(x):
        raise ValueError("nonzero needs an array with at least one dimension")
    return np.nonzero(remote(x))


def searchsorted(x1: Any, x2: Any, /, *, side: Any = "left", sorter: Any = None) -> Any:
    x1, x2 = promoted(*some_remote(x1, x2))
    return np.searchsorted(x1, x2, side, sorter)


def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Any:
    """Of a condition alone it is `nonzero`. The standard lacks that, but scikit-learn relies on it."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise TypeError("where takes a condition and two arrays or numbers")
    condition, x1, x2 = some_remote(condition, x1, x2)
    return np.where(condition, *promoted(x1, x2))


def argsort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    return sorting.argsort(remote(x), axis, descending=descending)


def sort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    return sorting.sort(remote(x), axis, descending=descending)


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Any:
    x1, x2 = promoted(*some_remote(x1, x2))
    return np.isin(x1, x2, invert=invert)


def unique_all(x: Any, /) -> Any:
    return sets.unique_all(remote(x))


def unique_counts(x: Any, /) -> Any:
    return sets.unique_counts(remote(x))


def unique_inverse(x: Any, /) -> Any:
    return sets.unique_inverse(remote(x))


def unique_values(x: Any, /) -> Any:
    return sets.unique_values(remote(x))
