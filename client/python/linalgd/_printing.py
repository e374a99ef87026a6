"""Shows a remote array's numbers as NumPy would, from as few of them as that takes."""

from __future__ import annotations

from html import escape
from typing import Any, Protocol

import numpy as np

from ._tensors import Array, Shape
from .errors import Error


class Printable(Protocol):
    @property
    def shape(self) -> Shape: ...

    def __getitem__(self, key: Any, /) -> Printable: ...

    def _peek(self) -> Array:
        """Downloads it. Ctrl-C ends the wait, and leaves the work alone."""

    def _facts(self) -> dict[str, str]:
        """What is known without waiting. It raises nothing."""


def _numbers(a: Printable) -> str | None:
    """None if it has none: it has failed, its connection has ended, or it stands for a channel's items."""
    options = np.get_printoptions()
    edge = options["edgeitems"]
    try:
        shape = a.shape
        if np.prod(shape, dtype=float) <= options["threshold"] or all(n <= 2 * edge + 1 for n in shape):
            return str(a._peek())
        # One element stands for the middle of each long axis, so that NumPy still leaves something out.
        kept = [
            [*range(edge + 1), *range(n - max(edge, 1), n)] if n > 2 * edge + 1 else range(n) for n in shape
        ]
        corners = a[np.ix_(*kept)]._peek()
    except (Error, TypeError):
        return None
    return np.array2string(corners, threshold=0)


def text(a: Printable) -> str:
    """For `str`. An array without numbers gives its repr, which has its state."""
    return _numbers(a) or repr(a)


def html(a: Printable) -> str:
    """For a notebook."""
    numbers = _numbers(a)
    facts = escape(", ".join(a._facts().values()))
    return (f"<pre>{escape(numbers)}</pre>" if numbers else "") + f"<small>RemoteArray {facts}</small>"
