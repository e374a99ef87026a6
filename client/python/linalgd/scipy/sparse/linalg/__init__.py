"""scipy.sparse.linalg, for dense remote matrices."""

# ruff: noqa: F403
from . import _iterations
from ._iterations import *


def __getattr__(name: str) -> type[Exception]:
    """The exceptions are SciPy's own where it is installed, so they are found only when they are needed."""
    if name in ("ArpackError", "ArpackNoConvergence"):
        return _iterations.exception(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
