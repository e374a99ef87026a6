"""np.einsum, as a chain of batched matrix products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _jobs, _layout, _tensors
from ._dispatch import implements, refuse
from ._functions import diagonal
from ._reductions import reduce_by
from ._session import Value
from ._ufuncs import floating

_BROADCAST_LABELS = "01234567"  # for the axes of an ellipsis, aligned at the end


class _Term(NamedTuple):
    array: Value
    labels: list[str]  # one for each axis

    def arranged(self, *groups: Sequence[str]) -> Value:
        """With one axis for each group of labels."""
        axes = [[self.labels.index(label) for label in group] for group in groups]
        shape = [math.prod(self.array.shape[axis] for axis in group) for group in axes]
        return _layout.reshape(_layout.permute(self.array, list(itertools.chain(*axes))), shape)

    def summed_to(self, needed: Collection[str]) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        return _Term(reduce_by("sum", self.array, axes, False), [one for one in self.labels if one in needed])


def _labels(text: str, rank: int) -> list[str]:
    hidden = rank - len(text.replace("...", ""))
    return list(text.replace("...", _BROADCAST_LABELS[len(_BROADCAST_LABELS) - hidden :]))


def _term(array: Value, labels: list[str], extents: dict[str, int]) -> _Term:
    """With diagonals taken, and without the axes that broadcast."""
    while twice := next((label for label in labels if labels.count(label) > 1), None):
        first, second = [axis for axis, label in enumerate(labels) if label == twice][:2]
        if array.shape[first] != array.shape[second]:
            raise ValueError(f"einsum: the axes {twice!r} of an operand of shape {array.shape} differ")
        array = diagonal(array, 0, first, second)
        labels = [label for axis, label in enumerate(labels) if axis not in (first, second)] + [twice]
    for label, extent in zip(labels, array.shape):
        if extent not in (1, extents[label]):
            raise ValueError(f"einsum: the axis {label!r} has the extents {extent} and {extents[label]}")
    labels = [label for label, extent in zip(labels, array.shape) if extent == extents[label]]
    return _Term(_layout.reshape(array, [extents[label] for label in labels]), labels)


def _product(x: _Term, y: _Term, needed: set[str], extents: dict[str, int]) -> _Term:
    x, y = x.summed_to(needed.union(y.labels)), y.summed_to(needed.union(x.labels))
    batch = [label for label in x.labels if label in y.labels and label in needed]
    inner = [label for label in x.labels if label not in needed]
    rows = [label for label in x.labels if label not in y.labels]
    columns = [label for label in y.labels if label not in x.labels]
    left, right = x.arranged(batch, rows, inner), y.arranged(batch, inner, columns)
    product = _jobs.apply("matmul" if inner else "multiply", left, right)
    labels = batch + rows + columns
    return _Term(_layout.reshape(product, [extents[label] for label in labels]), labels)


def _contract(terms: list[_Term], output: list[str], extents: dict[str, int]) -> _Term:
    """Takes the pair with the smallest product first, and of equal ones the leftmost, as NumPy does."""

    def needed(pair: tuple[int, int]) -> set[str]:
        return set(output).union(*(term.labels for at, term in enumerate(terms) if at not in pair))

    def size(pair: tuple[int, int]) -> int:
        labels = needed(pair).intersection(terms[pair[0]].labels + terms[pair[1]].labels)
        return math.prod(extents[label] for label in labels)

    while len(terms) > 1:
        pair = min(itertools.combinations(range(len(terms)), 2), key=size)
        product = _product(terms[pair[0]], terms[pair[1]], needed(pair), extents)
        terms = [product] + [term for at, term in enumerate(terms) if at not in pair]
    return terms[0].summed_to(output)


@implements("einsum")
def einsum(subscripts: Any, *operands: Any, optimize: Any = False, **rest: Any) -> Value:
    refuse("einsum", **rest)
    if not isinstance(subscripts, str):
        raise TypeError("linalgd does not support einsum with lists of axes; give the subscripts as a string")
    arrays = _jobs.remote(*operands)
    # NumPy judges the subscripts, and gives the result's rank and dtype.
    model = np.einsum(subscripts, *(np.ones((1,) * one.ndim, one.dtype) for one in arrays))
    dtype = _tensors.wire_dtype(model.dtype)
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    if not arrow:
        result = "..." + "".join(sorted(one for one in inputs if one.isalpha() and inputs.count(one) == 1))
    labelled = [(one, _labels(text, one.ndim)) for one, text in zip(arrays, inputs.split(","))]
    extents: dict[str, int] = {}
    for array, labels in labelled:
        extents.update((label, n) for label, n in zip(labels, array.shape) if extents.get(label, 1) == 1)
    work, output = floating("einsum", dtype), _labels(result, model.ndim)
    terms = [_term(_jobs.cast(array, work), labels, extents) for array, labels in labelled]
    return _jobs.cast(_contract(terms, output, extents).arranged(*output), dtype)
