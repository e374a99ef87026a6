"""The table of the NumPy functions that run in the daemon."""

from __future__ import annotations

import functools
import re
from types import ModuleType
from typing import Any, Callable, NoReturn, TypeVar

import numpy as np

from ._neighbours import advice

Function = TypeVar("Function", bound=Callable[..., Any])

# Each takes NumPy's arguments, among which are remote arrays.
IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}
# These are given the array that was passed as `like=`, ahead of their arguments.
TAKE_LIKE: set[object] = set()
# The module linalgd.array_api puts itself here.
NAMESPACES: list[ModuleType] = []

DOWNLOAD_HINT = "np.asarray(a) downloads the array"

_names: list[str] = []


def implements(*names: str, like: bool = False) -> Callable[[Function], Function]:
    """A name such as "linalg.svdvals" counts if this version of NumPy has it."""

    def register(function: Function) -> Function:
        for name in names:
            found: Any = np
            if original := functools.reduce(
                lambda one, word: getattr(one, word, None), name.split("."), found
            ):
                IMPLEMENTATIONS[original] = function
                _names.append(name)
                if like:
                    TAKE_LIKE.add(original)
        return function

    return register


def refuse(function: str, **arguments: object) -> None:
    """Raises for any of these arguments that is not None."""
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"linalgd does not support the argument {name!r} of {function}")


def unsupported(name: str, reason: str = "") -> TypeError:
    """The error for a function such as "numpy.fft.fft", with the nearest that is supported."""
    shown = re.sub(r"\._\w+(?=\.\w)(?!\._)", "", name)  # without the private module that defines it
    return TypeError(f"linalgd does not support {shown}{reason}; {advice(name, _names)}{DOWNLOAD_HINT}")


class Lacking:
    """A last base class, for the attributes that only NumPy's arrays have.

    A `__getattr__` would slow down every other attribute.
    """

    __slots__ = ()

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if hasattr(type(self), name)]


class _Hint:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, _: object, kind: type) -> NoReturn:
        lack = f"{kind.__name__!r} object has no attribute {self._name!r}"
        raise AttributeError(f"{lack}: linalgd does not support it; {DOWNLOAD_HINT}")


for _name in dir(np.ndarray):
    if not _name.startswith("_"):
        setattr(Lacking, _name, _Hint(_name))
