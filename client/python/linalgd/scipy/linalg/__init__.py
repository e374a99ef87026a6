"""scipy.linalg for remote arrays."""

# ruff: noqa: F403
from numpy.linalg import LinAlgError as LinAlgError

from .. import _common
from ._arrays import *
from ._equations import *
from ._exponential import *
from ._factor_changes import *
from ._factors import *
from ._polar import *
from ._schur import *
from ._spectra import *
from ._systems import *


def __getattr__(name: str) -> type[Warning]:
    """SciPy is imported only for a program that asks for its warning."""
    if name == "LinAlgWarning":
        return _common.linalg_warning()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
