"""The inputs that a case's code names, as files that every library loads."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.linalg
import scipy.sparse

from .case import Case, Shape
from .unique import adjoint

FEW = 8
BY_COLUMNS = ("root", "updated", "lu")  # as SciPy makes its factors


class Maker(dict[str, Any]):
    """Makes each input of one shape and dtype at its first use."""

    def __init__(self, shape: Shape, dtype: str) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.batch, (self.m, self.n), self.size = shape[:-2], shape[-2:], math.prod(shape)

    def __missing__(self, name: str) -> Any:
        self.random = np.random.default_rng(list(name.encode()))
        return self.setdefault(
            name, np.asarray(RECIPES[name](self), order="F" if name in BY_COLUMNS else "C")
        )

    def normal(self, *shape: int, scale: float = 1) -> Any:
        if self.dtype.kind in "ib":
            return self.random.integers(0 if self.dtype.kind == "b" else 1, 30, shape).astype(self.dtype)
        real = self.random.standard_normal(shape)
        numbers = real + 1j * self.random.standard_normal(shape) if self.dtype.kind == "c" else real
        return (numbers * scale).astype(self.dtype)

    def eye(self, times: float) -> Any:
        return (times * np.eye(self.m, self.n)).astype(self.dtype)


RECIPES: dict[str, Callable[[Maker], Any]] = {
    # Elements of order 1.
    "x": lambda of: of.normal(*of.shape),
    "y": lambda of: of.normal(*of.shape),
    "flat": lambda of: of.normal(of.size),
    "shares": lambda of: of.random.uniform(0.01, 0.99, of.shape).astype(of.dtype),
    "over_one": lambda of: of["shares"] + 1,
    "mask": lambda of: of.random.random(of.shape) < 0.5,
    "other_mask": lambda of: of.random.random(of.shape) < 0.5,
    "points": lambda of: of.normal(of.n, 3),
    "rows": lambda of: of.random.permutation(of.m),
    "places": lambda of: of.random.permutation(of.size),
    "columns": lambda of: of.random.integers(0, of.n, of.shape),
    "labels": lambda of: of.random.integers(0, 1000, of.size),
    "edges": lambda of: np.sort(of.normal(1000)),
    "sparse_x": lambda of: of["x"] * (of["shares"] < 0.05),
    "entries": lambda of: np.argwhere(of["sparse_x"]),
    "values": lambda of: of["sparse_x"][of["sparse_x"] != 0],
    "short": lambda of: (of["x"] * 100).round(2),
    # Matrices with their eigenvalues in or near the unit disc, and what is made of them.
    "a": lambda of: of.normal(*of.shape, scale=of.n**-0.5),
    "b": lambda of: of.normal(*of.shape, scale=of.n**-0.5),
    "v": lambda of: of.normal(of.m),
    "column": lambda of: of.normal(*of.batch, of.m, 1),
    "few": lambda of: of.normal(*of.batch, of.m, FEW),
    "symmetric": lambda of: of["a"] + adjoint(of["a"]),
    "positive": lambda of: of["b"] @ adjoint(of["b"]) + of.eye(0.05),
    "deficient": lambda of: of["a"][..., : of.n // 2] @ of["b"][..., : of.n // 2, :],
    "shifted": lambda of: of["a"] + of.eye(5),
    "general": lambda of: of["shifted"][..., of.random.permutation(of.m), :] / 5,
    "contraction": lambda of: of["a"] / 2,
    "lower": lambda of: np.linalg.cholesky(of["positive"]),
    "root": lambda of: adjoint(of["lower"]),
    "updated": lambda of: scipy.linalg.cholesky(of["positive"] + np.outer(of["v"], of["v"].conj())),
    "lu": lambda of: scipy.linalg.lu_factor(of["general"])[0],
    "pivots": lambda of: scipy.linalg.lu_factor(of["general"])[1],
}


def names_in(text: str) -> list[str]:
    """Attributes and keywords are not inputs."""
    found = re.findall(r"(?<![\w.'])\w+(?![\w(']|=[^=])", text)
    return [name for name in dict.fromkeys(found) if name in RECIPES]


def write(path: Path, numbers: Any) -> None:
    if path.suffix == ".npy":
        np.save(path, numbers)
    elif path.suffix == ".mtx":
        scipy.io.mmwrite(path, scipy.sparse.coo_array(numbers) if "sparse" in path.stem else numbers)
    else:
        import pyarrow.csv

        table = pyarrow.table({str(j): column for j, column in enumerate(numbers.T)})
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(include_header=False))


class Inputs:
    """The files of the latest shape and dtype, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._maker = folder, Maker((0, 0), "float64")

    def provide(self, case: Case) -> None:
        if (self._maker.shape, self._maker.dtype) != (case.shape, np.dtype(case.dtype)):
            self._maker = Maker(case.shape, case.dtype)
            for path in self._folder.iterdir():
                path.unlink()
        work = case.work
        texts = [work.code, *(way for ways in work.ways.values() for way in ways)]
        files = [f"{name}.npy" for name in names_in(" ".join(texts))]
        for name in work.job.split()[:1] if case.interface == "convert" else files:
            if not (path := self._folder / name).exists():
                write(path, self._maker[path.stem])
