"""`numpy.linalg` for Dask arrays, with each worker's share computed by the daemon on its box.

Dask holds every chunk and the daemons hold only copies, so losing a daemon loses nothing.
"""

from ._batched import det, eig, eigh, eigvals, eigvalsh, inv, map_matrices, qr, slogdet, solve, svd, svdvals
from ._blocked import cholesky, matmul
from ._worker import DaemonPlugin

__all__ = [
    "DaemonPlugin",
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "map_matrices",
    "matmul",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
]
