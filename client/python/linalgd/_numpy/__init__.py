"""NumPy's functions on remote arrays. Importing a module enters its functions in _dispatch's table.

Parameters have NumPy's names. The modules call one another as np.NAME, which also serves local operands.
"""

from . import (  # noqa: F401
    creation,
    diagonals,
    downloads,
    editing,
    einsum,
    elementwise,
    histograms,
    joining,
    linalg,
    nans,
    norms,
    polynomials,
    products,
    quantiles,
    reductions,
    scans,
    selection,
    sets,
    shapes,
    sorting,
    statistics,
)
from .joining import c_, r_

__all__ = ["c_", "r_"]
