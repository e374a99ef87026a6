"""Where NumPy gives a view we give a copy. This refuses the programs that could tell the difference."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._calls import origin_text, user_site
from ._layout import is_array
from ._tensors import Shape

_NAMES = """
array_split atleast_1d atleast_2d broadcast_to diagonal expand_dims flip fliplr flipud matrix_transpose
moveaxis ravel real reshape split squeeze swapaxes transpose
"""
_FUNCTIONS = {getattr(module, name, None) for module in (np, np.linalg) for name in _NAMES.split()}


def gives_views(function: object, array: Any, args: Sequence[Any]) -> bool:
    if function is np.einsum:  # of one operand, with no axis summed
        given, arrow, kept = args[0].partition("->")
        sums = (label not in kept if arrow else given.count(label) > 1 for label in given if label.isalpha())
        return len(args) == 2 and not any(sums)
    if function is np.imag:
        return bool(array.dtype.kind == "c")
    return function in _FUNCTIONS or (function is np.diag and array.ndim == 2)


def index_gives_view(key: object, result: Shape) -> bool:
    entries = key if isinstance(key, tuple) else (key,)
    return not any(map(is_array, entries)) and bool(result or any(entry is Ellipsis for entry in entries))


def may_give_itself(function: Any, kwargs: dict[str, Any]) -> bool:
    """Whether NumPy gives the array itself, and no copy, if the call changes nothing."""
    if function.__name__ == "astype":
        return not kwargs.get("copy", True)
    return function in (np.linalg.matrix_power, np.diff)


class Memory:
    """What an array and its views would share in NumPy, until one of them is changed in place."""

    def __init__(self, owner: object) -> None:
        self._owner = weakref.ref(owner)
        self.change: str | None = None  # says where it happened

    def check_read(self) -> None:
        if self.change is not None:
            raise ValueError(
                "linalgd does not support views, and NumPy's would show a change that this array has missed; "
                f"take a .copy() before the change, or the view after it{self.change}"
            )

    def check_write(self, array: object) -> None:
        owner = self._owner()
        if owner is not None and owner is not array:
            raise ValueError(
                "linalgd does not support views, so a change in place would not reach the array that this "
                "one was taken from; write `a = a + b` for `a += b`, or take a .copy(), which costs nothing"
            )

    def note_write(self, what: str) -> None:
        self.change = origin_text(what, user_site())
