"""The table of the NumPy functions that run in the daemon."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from types import FrameType, ModuleType
from typing import Any, Callable, NoReturn, TypeVar

import numpy as np

from ._neighbours import advice, counterpart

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
    # It is shown without the private module that defines it.
    shown = counterpart(name) or re.sub(r"\._\w+(?=\.\w)(?!\._)", "", name)
    return TypeError(f"linalgd does not support {shown}{reason}; {advice(name, _names)}{DOWNLOAD_HINT}")


def library_function(frame: FrameType | None) -> str | None:
    """If a frame is NumPy's or SciPy's, the function by which the stack entered them."""
    function = None
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(("numpy.", "scipy.")):
        if module.startswith("numpy.testing"):
            return None
        if not function or "._lib." not in module:  # SciPy's decorators are in there
            function = f"{module}.{frame.f_code.co_name}"
        if frame.f_code.co_name == "wrapper" and inspect.isfunction(wrapped := frame.f_locals.get("f")):
            function = f"{wrapped.__module__}.{wrapped.__name__}"  # it converts before it calls that
        frame = frame.f_back
    return function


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
        # SciPy's iterations look for this last, before they refuse an operator without a word of advice.
        if self._name == "matvec" and (function := library_function(sys._getframe(1))):
            raise unsupported(function)
        lack = f"{kind.__name__!r} object has no attribute {self._name!r}"
        raise AttributeError(f"{lack}: linalgd does not support it; {DOWNLOAD_HINT}")


for _name in (*dir(np.ndarray), "matvec"):
    if not _name.startswith("_"):
        setattr(Lacking, _name, _Hint(_name))
