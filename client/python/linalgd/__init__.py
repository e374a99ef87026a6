"""NumPy arrays that live in a linalgd daemon.

with linalgd.connect() as box:
    a = box.put(x)
    y = np.asarray(np.linalg.solve(a @ a.T, b))
"""

from . import _einsum, _functions, _linalg, _products, _statistics, errors  # noqa: F401 (for `implements`)
from ._array import RemoteArray, Report
from ._box import Box, connect
from ._channel import Channel
from ._scipy import cho_factor, cho_solve, lu_factor, lu_solve, solve_triangular
from ._stream import Slice
from ._version import __version__
from .errors import Error

__all__ = [
    "Box",
    "Channel",
    "Error",
    "RemoteArray",
    "Report",
    "Slice",
    "__version__",
    "cho_factor",
    "cho_solve",
    "connect",
    "errors",
    "lu_factor",
    "lu_solve",
    "solve_triangular",
]
