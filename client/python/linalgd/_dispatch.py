"""The table of the NumPy functions that run in the daemon."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Each takes NumPy's arguments with values in place of remote arrays, and gives values likewise.
IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}

DOWNLOAD_HINT = "np.asarray(a) downloads the array"


def implements(*names: str) -> Callable[[Function], Function]:
    """A name such as "linalg.svdvals" counts if this version of NumPy has it."""

    def register(function: Function) -> Function:
        for name in names:
            if original := getattr(np.linalg if "." in name else np, name.rpartition(".")[2], None):
                IMPLEMENTATIONS[original] = function
        return function

    return register


def refuse(function: str, **arguments: object) -> None:
    """Raises for any of these arguments that is not None."""
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"linalgd does not support the argument {name!r} of {function}")
