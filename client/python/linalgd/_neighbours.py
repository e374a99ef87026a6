"""For a function that is not supported, the nearest that is."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

# What to try, and the functions that it is for. NumPy's and SciPy's go by their last names.
_TABLE = {
    "np.linalg.solve": "solve_banded solveh_banded solve_toeplitz tensorsolve",
    "np.linalg.inv": "tensorinv",
    "np.linalg.eigh, and a function of the eigenvalues": "funm fractional_matrix_power",
    "np.linalg.eigh": "eigh_tridiagonal",
    "np.linalg.eigvals of the companion matrix": "roots",
    "np.linalg.svd": "orthogonal_procrustes",
    "linalgd.scipy.spatial.distance.cdist": "pdist distance_matrix",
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

# By a module such as "scipy.linalg", the functions that it has under linalgd too. linalgd.scipy fills it.
COUNTERPARTS: dict[str, list[str]] = {}


def counterpart(name: str) -> str | None:
    """The public name of one of SciPy's functions, if linalgd.scipy has it too."""
    module, _, last = name.replace("the ufunc ", "scipy.special.").rpartition(".")
    for public, names in COUNTERPARTS.items():
        if last in names and f"{module}.".startswith(f"{public}."):
            return f"{public}.{last}"
    return None


def advice(name: str, supported: Iterable[str]) -> str:
    """A clause for an error message, or nothing. `supported` has names such as "linalg.svd"."""
    module, _, last = name.replace("the ufunc ", "scipy.special.").rpartition(".")
    if "index_tricks" in module and last == "__getitem__":
        return "linalgd.c_ and linalgd.r_ do what np.c_ and np.r_ do; "
    if "scimath" in module:
        return f"try np.{last} of a.astype(complex); " * (last != "logn")
    if public := counterpart(name):
        return f"linalgd.{public} does the same in the daemon; "
    if last in _NEIGHBOURS:
        return f"try {_NEIGHBOURS[last]}; "
    # Of two with one last name, SciPy's linalg is nearer to NumPy's.
    ordered = sorted(supported, key=lambda one: ("linalg" in one) == ("linalg" in module))
    by_last_name = {one.rpartition(".")[2]: one for one in ordered}
    close = difflib.get_close_matches(last, by_last_name, 1, 0.8)
    return f"try np.{by_last_name[close[0]]}; " if close else ""
