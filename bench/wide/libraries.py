"""The peers: how each takes its arrays, and runs a case's code to its end."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .case import Case
from .inputs import names_in
from .unique import adjoint

THREADS = len(os.sched_getaffinity(0))
HELPERS = ThreadPoolExecutor(max(THREADS - 1, 1))
Call = Callable[..., Any]


class Way(NamedTuple):
    title: str
    run: Callable[[], Any]
    fetch: Callable[[Any], list[Any]]  # NumPy arrays, from what `run` gave


def listed(found: Any) -> list[Any]:
    return list(found) if isinstance(found, (tuple, list)) else [found]


def function_of(text: str, modules: dict[str, Any]) -> Call:
    """The text is an expression, or lines that end with one."""
    *lines, last = text.splitlines()
    body = "".join(f"\n {line}" for line in [*lines, f"return {last}"])
    scope = dict(modules)
    exec(f"def run({', '.join(names_in(text))}):{body}", scope)
    return scope["run"]  # type: ignore[no-any-return]


def substitute(lower: Any, b: Any) -> Any:
    """NumPy has no triangular solve. This takes a row of every matrix at a time."""
    x = np.empty_like(b)
    for i in range(b.shape[-2]):
        row = slice(i, i + 1)
        rest = b[..., row, :] - lower[..., row, :i] @ x[..., :i, :] if i else b[..., row, :]
        np.divide(rest, lower[..., row, row], out=x[..., row, :])
    return x


def substitute_twice(lower: Any, b: Any) -> Any:
    """An upper triangle is a lower one in reverse."""
    reverse = np.ascontiguousarray(adjoint(lower)[..., ::-1, ::-1])
    return substitute(reverse, substitute(lower, b)[..., ::-1, :])[..., ::-1, :]


class Library:
    """As it stands, NumPy with SciPy."""

    def __init__(self) -> None:
        import scipy.linalg
        import scipy.sparse.linalg
        import scipy.spatial.distance
        import scipy.special

        own = {
            "random": np.random.default_rng(),
            "substitute": substitute,
            "substitute_twice": substitute_twice,
        }
        self.modules = self.named(np, np.linalg, scipy) | own

    @staticmethod
    def named(numpy: Any, la: Any, scipy: Any) -> dict[str, Any]:
        parts = ("linalg", "special", "sparse", "spatial")
        return {"np": numpy, "la": la} | {name: getattr(scipy, name, None) for name in parts}

    def to_array(self, x: Any) -> Any:
        return x

    def to_numpy(self, x: Any) -> Any:
        return np.asarray(x)

    def fetch(self, found: Any) -> list[Any]:
        return [self.to_numpy(one) for one in listed(found)]

    def compiled(self, text: str, arrays: list[Any], threads: int) -> Call:
        """Gives what returns when the work is done."""
        return function_of(text, self.modules)

    def ways(self, text: str, case: Case) -> Iterator[Callable[[], Way]]:
        if case.interface == "command":
            yield partial(self.on_files, text)
        elif case.interface == "convert":
            yield partial(self.converting, text)
        else:
            yield partial(self.in_pieces, text, 1)
            # Most of these libraries take a batch on one core.
            if case.is_batch and THREADS > 1:
                yield partial(self.in_pieces, text, THREADS)

    def in_pieces(self, text: str, count: int, order: Call = np.asarray) -> Way:
        """The caller's thread takes the first piece. Results are not joined until they are checked."""
        split = [np.array_split(order(np.load(f"{name}.npy")), count) for name in names_in(text)]
        mine, *others = ([self.to_array(pieces[i]) for pieces in split] for i in range(count))
        call = self.compiled(text, mine, THREADS // count)
        if not others:
            return Way(text, partial(call, *mine), self.fetch)

        def run() -> list[Any]:
            pending = [HELPERS.submit(call, *piece) for piece in others]
            return [call(*mine), *(result.result() for result in pending)]

        def join(found: list[Any]) -> list[Any]:
            return [np.concatenate(parts) for parts in zip(*map(self.fetch, found), strict=True)]

        return Way(f"{text}, in {count} threads", run, join)

    def on_files(self, text: str) -> Way:
        def load() -> list[Any]:
            return [self.to_array(np.load(f"{name}.npy")) for name in names_in(text)]

        def run() -> list[Any]:
            results = self.fetch(call(*load()))
            for i, result in enumerate(results):
                np.save(f"out{i}.npy", result)
            return results

        call = self.compiled(text, load(), THREADS)
        return Way(text, run, list)

    def converting(self, text: str) -> Way:
        import pandas
        import pyarrow.csv
        import scipy.io

        modules = self.modules | {"pandas": pandas, "pyarrow": pyarrow, "io": scipy.io}
        return Way(text, function_of(text, modules), lambda _: [])


class Aliased:
    """A module under NumPy's names."""

    def __init__(self, module: Any, **aliases: Any) -> None:
        self.__dict__.update(vars(module) | aliases)


class Torch(Library):
    """It reads no status that it can do without."""

    def __init__(self) -> None:
        import torch

        self.torch, la = torch, torch.linalg
        numpy = Aliased(
            torch,
            asarray=torch.as_tensor,
            astype=lambda x, dtype: x.to(dtype),
            bitwise_invert=torch.bitwise_not,
            conj=torch.conj_physical,
            equal=torch.eq,
            max=torch.amax,
            min=torch.amin,
            power=torch.pow,
            sign=torch.sgn,
            sort=lambda x: torch.sort(x)[0],
            take_along_axis=torch.take_along_dim,
        )
        unchecked = Aliased(
            la,
            cholesky=lambda a: la.cholesky_ex(a)[0],
            inv=lambda a: la.inv_ex(a)[0],
            solve=lambda a, b: la.solve_ex(a, b)[0],
        )
        scipy = SimpleNamespace(linalg=Aliased(la, expm=la.matrix_exp), special=torch.special)
        self.modules = self.named(numpy, unchecked, scipy)

    def ways(self, text: str, case: Case) -> Iterator[Callable[[], Way]]:
        """Batches also lie by columns, as its LAPACK takes them."""
        yield from super().ways(text, case)
        if case.is_batch and case.interface != "command":
            yield partial(self.in_pieces, text, THREADS, lambda x: x.mT.copy().mT)

    def to_array(self, x: Any) -> Any:
        return self.torch.from_numpy(x)

    def to_numpy(self, x: Any) -> Any:
        return x.resolve_conj().numpy() if self.torch.is_tensor(x) else np.asarray(x)

    def compiled(self, text: str, arrays: list[Any], threads: int) -> Call:
        call, torch = function_of(text, self.modules), self.torch

        def limited(*operands: Any) -> Any:
            # The number is the calling thread's own.
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            return call(*operands)

        return limited


class Jax(Library):
    def __init__(self) -> None:
        # A LAPACK call may block a thread of XLA's pool while it waits for the others. With a call from each
        # of our threads, a pool of as many deadlocks.
        os.environ["PJRT_NPROC"] = str(2 * THREADS)
        import jax
        import jax.scipy.linalg
        import jax.scipy.special

        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", True)
        # Each run is waited for, so a hand-over to another thread would only cost time.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self.jax = jax
        self.modules = self.named(jax.numpy, jax.numpy.linalg, jax.scipy) | {"jax": jax, "lax": jax.lax}

    def to_array(self, x: Any) -> Any:
        return self.jax.device_put(x)

    def compiled(self, text: str, arrays: list[Any], threads: int) -> Call:
        call = self.jax.jit(function_of(text, self.modules))
        call.lower(*arrays).compile()

        def finished(*operands: Any) -> Any:
            results = listed(call(*operands))
            for result in results:
                result.block_until_ready()
            return results

        return finished
