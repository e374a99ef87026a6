"""SciPy's linear algebra in the daemon, with SciPy's names, arguments and results.

A call whose arrays are all local uploads them to the Box that was opened last. Leading dimensions are a
batch. `overwrite_*` is only a permission, and changes nothing.
"""

from .._neighbours import COUNTERPARTS
from . import linalg, sparse, spatial, special

__all__ = ["linalg", "sparse", "spatial", "special"]

for _module in (linalg, sparse.linalg, spatial.distance, special):
    _names = [name for name, one in vars(_module).items() if name[0] != "_" and callable(one)]
    COUNTERPARTS[_module.__name__.removeprefix("linalgd.")] = _names
