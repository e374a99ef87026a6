"""NumPy arrays that live in a linalgd daemon.

with linalgd.connect() as box:
    a = box.put(x)
    y = np.asarray(np.linalg.solve(a @ a.T, b))
"""

# The layers, lowest first. A module imports only from its own layer and those before it.
#   link     errors _tensors _calls _failures _deferred _interrupts _framing _dial _link _shared
#   session  _progress _session _op_table _rules _recorder _modes _jobs
#   NumPy    _dispatch _layout _ufuncs _scaling _reductions _functions _linalg _products _einsum _statistics
#   public   _views _array _scipy _stream _channel _box dask
from . import errors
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
