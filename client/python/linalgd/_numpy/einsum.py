"""np.einsum, as a view or a chain of products."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._dispatch import implements, refuse
from .arguments import converted, into, remote, widened
from .diagonals import diagonal_view

_BROADCAST_LABELS = "01234567"  # for the axes of an ellipsis, aligned at the end
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class _Term(NamedTuple):
    array: Any
    labels: list[str]  # one for each axis

    def arranged(self, *groups: Sequence[str]) -> Any:
        """With one axis for each group of labels."""
        axes = [[self.labels.index(label) for label in group] for group in groups]
        shape = [math.prod(self.array.shape[axis] for axis in group) for group in axes]
        return self.array.transpose(list(itertools.chain(*axes))).reshape(shape)

    def summed_to(self, needed: Collection[str]) -> _Term:
        if not (axes := tuple(axis for axis, label in enumerate(self.labels) if label not in needed)):
            return self
        return _Term(
            np.sum(self.array, axes, self.array.dtype), [one for one in self.labels if one in needed]
        )

    def spread(self, labels: Sequence[str]) -> Any:
        """With an axis for each label, of extent 1 for those that it lacks."""
        return self.arranged(*([label] if label in self.labels else [] for label in labels))


def _labels(text: str, rank: int) -> list[str]:
    hidden = rank - len(text.replace("...", ""))
    return list(text.replace("...", _BROADCAST_LABELS[len(_BROADCAST_LABELS) - hidden :]))


def _term(array: Any, labels: list[str], extents: dict[str, int]) -> _Term:
    """With diagonals taken, and without the axes that broadcast."""
    while twice := next((label for label in labels if labels.count(label) > 1), None):
        first, second = [axis for axis, label in enumerate(labels) if label == twice][:2]
        if array.shape[first] != array.shape[second]:
            raise ValueError(f"einsum: the axes {twice!r} of an operand of shape {array.shape} differ")
        array = diagonal_view(array, 0, first, second)
        labels = [label for axis, label in enumerate(labels) if axis not in (first, second)] + [twice]
    for label, extent in zip(labels, array.shape):
        if extent not in (1, extents[label]):
            raise ValueError(f"einsum: the axis {label!r} has the extents {extent} and {extents[label]}")
    labels = [label for label, extent in zip(labels, array.shape) if extent == extents[label]]
    return _Term(array.reshape([extents[label] for label in labels]), labels)


def _product(x: _Term, y: _Term, needed: set[str], extents: dict[str, int]) -> _Term:
    x, y = x.summed_to(needed.union(y.labels)), y.summed_to(needed.union(x.labels))
    batch = [label for label in x.labels if label in y.labels and label in needed]
    inner = [label for label in x.labels if label not in needed]
    rows = [label for label in x.labels if label not in y.labels]
    columns = [label for label in y.labels if label not in x.labels]
    labels = batch + rows + columns
    if not inner or (batch and not rows + columns):  # an expression, perhaps with a sum, does it in one pass
        every = x.labels + columns
        return _Term(x.spread(every) * y.spread(every), every).summed_to(labels)
    product = x.arranged(batch, rows, inner) @ y.arranged(batch, inner, columns)
    return _Term(product.reshape([extents[label] for label in labels]), labels)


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


def _as_text(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The subscripts and operands of the form in which a list of axes follows each operand."""

    def text(axes: Sequence[Any]) -> str:
        if not all(one is Ellipsis or 0 <= one < len(_LETTERS) for one in axes):
            raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
        return "".join("..." if one is Ellipsis else _LETTERS[one] for one in axes)

    inputs = ",".join(map(text, arguments[1::2]))
    return (
        (f"{inputs}->{text(arguments[-1])}", arguments[:-1:2])
        if len(arguments) % 2
        else (inputs, arguments[::2])
    )


@implements("einsum")
def einsum(
    *arguments: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    casting: Any = "safe",
    **rest: Any,
) -> Any:
    """`optimize` only chooses an order of the products, and here they are always ordered."""
    refuse("einsum", **rest)
    subscripts, operands = (
        (arguments[0], arguments[1:]) if isinstance(arguments[0], str) else _as_text(arguments)
    )
    arrays = remote(*operands) if out is None else remote(*operands, out)[:-1]
    # NumPy judges the subscripts, and gives the result's rank and dtype.
    models = (np.ones((1,) * one.ndim, one.dtype) for one in arrays)
    model = np.einsum(subscripts, *models, dtype=dtype, casting=casting)
    arrays = [converted(one, model.dtype) for one in arrays]
    inputs, arrow, result = subscripts.replace(" ", "").partition("->")
    if not arrow:
        result = "..." + "".join(sorted(one for one in inputs if one.isalpha() and inputs.count(one) == 1))
    labelled = [(one, _labels(text, one.ndim)) for one, text in zip(arrays, inputs.split(","))]
    extents: dict[str, int] = {}
    for array, labels in labelled:
        extents.update((label, n) for label, n in zip(labels, array.shape) if extents.get(label, 1) == 1)
    output = _labels(result, model.ndim)
    terms = [
        _term(widened(array) if len(arrays) > 1 else array, labels, extents) for array, labels in labelled
    ]
    return into(out, converted(_contract(terms, output, extents).arranged(*output), model.dtype), casting)
