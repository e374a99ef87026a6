"""SciPy's linear algebra in the daemon, with SciPy's names, arguments and results.

A call whose arrays are all local uploads them to the Box that was opened last. Leading dimensions are a
batch. `overwrite_*` is only a permission, and changes nothing.
"""

from . import linalg, sparse, spatial, special

__all__ = ["linalg", "sparse", "spatial", "special"]
