"""For a function that is not supported, the nearest that is."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

# What to try, and the functions that it is for. NumPy's and SciPy's go by their last names.
_TABLE = {
    "linalgd.cho_factor": "cho_factor",
    "linalgd.cho_solve": "cho_solve",
    "linalgd.lu_factor": "lu lu_factor",
    "linalgd.lu_solve": "lu_solve",
    "linalgd.solve_triangular": "solve_triangular",
    "np.linalg.solve": "solve_banded solveh_banded solve_toeplitz tensorsolve",
    "np.linalg.inv": "tensorinv",
    "np.linalg.eigh, and a function of the eigenvalues": "expm logm sqrtm funm fractional_matrix_power",
    "np.linalg.eigh": "eigsh eigh_tridiagonal",
    "np.linalg.eigvals of the companion matrix": "roots",
    "np.linalg.svd": "svds orth null_space polar orthogonal_procrustes",
    "np.linalg.norm(x[:, None] - y, axis=-1)": "cdist pdist distance_matrix",
    "np.block": "block_diag",
    "np.logaddexp.reduce": "logsumexp",
    "np.exp(a - a.max()), divided by its sum": "softmax",
    "1 / (1 + np.exp(-a))": "expit",
    "(a - a.mean()) / a.std()": "zscore",
    "np.argsort": "rankdata",
    "np.select": "piecewise",
    "np.moveaxis": "rollaxis",
    "np.sort": "sort_complex msort",
    "np.convolve": "polymul fftconvolve",
    "np.polyval": "poly1d",
    "np.may_share_memory": "shares_memory",
    "np.interp": "interp1d",
    "np.flatnonzero and a slice": "trim_zeros",
    "a reduction with a tuple of axes": "apply_over_axes",
    "np.einsum": "einsum_path",
    "np.lib.stride_tricks.sliding_window_view": "as_strided",
}
_NEIGHBOURS = {name: neighbour for neighbour, names in _TABLE.items() for name in names.split()}


def advice(name: str, supported: Iterable[str]) -> str:
    """A clause for an error message, or nothing. `supported` has names such as "linalg.svd"."""
    module, _, last = name.rpartition(".")
    if "index_tricks" in module and last == "__getitem__":
        return "linalgd.c_ and linalgd.r_ do what np.c_ and np.r_ do; "
    if "scimath" in module:
        return f"try np.{last} of a.astype(complex); " * (last != "logn")
    if last in _NEIGHBOURS:
        return f"try {_NEIGHBOURS[last]}; "
    # Of two with one last name, SciPy's linalg is nearer to NumPy's.
    ordered = sorted(supported, key=lambda one: ("linalg" in one) == ("linalg" in module))
    by_last_name = {one.rpartition(".")[2]: one for one in ordered}
    close = difflib.get_close_matches(last, by_last_name, 1, 0.8)
    return f"try np.{by_last_name[close[0]]}; " if close else ""
