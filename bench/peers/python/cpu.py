"""Batches of small matrices on the CPU, with NumPy, PyTorch or JAX.

Inputs and results stay in the library's own arrays, as the daemon's stay in the daemon. Most of these calls
take a batch on one core, so each is also tried on a piece of the batch in every thread. No run reads a
status that it can do without.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from ways import THREADS, Peer, Problem, Way, Ways

Call = Callable[..., Any]
SPLITS = {"whole": 1, f"in {THREADS} threads": THREADS} if THREADS > 1 else {"whole": 1}
HELPERS = ThreadPoolExecutor(max(THREADS - 1, 1))


def in_pieces(call: Call, to_array: Call, problem: Problem, count: int) -> Way:
    """The caller's thread takes the first piece. Results are not joined until they are checked."""
    split = (np.array_split(operand, count) for operand in problem.inputs)
    first, *others = ([to_array(x) for x in piece] for piece in zip(*split, strict=True))

    def run() -> list[Any]:
        pending = [HELPERS.submit(call, *piece) for piece in others]
        return [call(*first), *(result.result() for result in pending)]

    return Way(run, lambda: np.concatenate([np.asarray(result) for result in run()]))


def substitute(lower: np.ndarray, b: np.ndarray) -> np.ndarray:
    """NumPy has no triangular solve. This takes a row of every matrix at a time."""
    x = np.empty_like(b)
    for i in range(b.shape[1]):
        row = slice(i, i + 1)
        rest = b[:, row] - lower[:, row, :i] @ x[:, :i] if i else b[:, row]
        np.divide(rest, lower[:, row, row], out=x[:, row])
    return x


def substitute_twice(lower: np.ndarray, b: np.ndarray) -> np.ndarray:
    x = substitute(lower, b)
    for i in reversed(range(b.shape[1])):
        row = slice(i, i + 1)
        if i + 1 < b.shape[1]:
            x[:, row] -= lower[:, i + 1 :, row].swapaxes(1, 2) @ x[:, i + 1 :]
        x[:, row] /= lower[:, row, row]
    return x


class NumPy(Peer):
    title = f"NumPy {np.__version__}"

    def ways(self, problem: Problem) -> Ways:
        solve = np.linalg.solve
        calls: dict[str, dict[str, Call]] = {
            "cholesky": {"cholesky": np.linalg.cholesky},
            "triangular_solve": {"substitution": substitute, "solve": solve},
            "cholesky_solve": {
                "substitution": substitute_twice,
                "solve": lambda lower, b: solve(lower @ lower.swapaxes(1, 2), b),
            },
            "solve": {"solve": solve},
            "inv": {"inv": np.linalg.inv},
            "matmul": {"matmul": np.matmul},
        }
        return {
            f"{name}, {split}": partial(in_pieces, call, np.asarray, problem, count)
            for name, call in calls[problem.op].items()
            for split, count in SPLITS.items()
        }


class Torch(Peer):
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.title = f"PyTorch {torch.__version__}"
        linalg = torch.linalg
        self.calls: dict[str, Call] = {
            "cholesky": lambda a: linalg.cholesky_ex(a)[0],
            "triangular_solve": lambda a, b: linalg.solve_triangular(a, b, upper=False),
            "cholesky_solve": lambda a, b: torch.cholesky_solve(b, a),
            "solve": lambda a, b: linalg.solve_ex(a, b)[0],
            "inv": lambda a: linalg.inv_ex(a)[0],
            "matmul": torch.bmm,
        }

    def with_threads(self, call: Call, threads: int) -> Call:
        """The number is the calling thread's own, and the ways take turns."""

        def limited(*operands: Any) -> Any:
            if self.torch.get_num_threads() != threads:
                self.torch.set_num_threads(threads)
            return call(*operands)

        return limited

    def ways(self, problem: Problem) -> Ways:
        def by_rows(x: np.ndarray) -> Any:
            return self.torch.from_numpy(x).clone()

        def by_columns(x: np.ndarray) -> Any:
            return self.torch.from_numpy(x).mT.clone(memory_format=self.torch.contiguous_format).mT

        call = self.calls[problem.op]
        return {
            f"{layout}, {split}": partial(
                in_pieces, self.with_threads(call, THREADS // count), to_array, problem, count
            )
            for layout, to_array in {"column-major": by_columns, "row-major": by_rows}.items()
            for split, count in SPLITS.items()
        }


class Jax(Peer):
    def __init__(self) -> None:
        # A LAPACK call may block a thread of XLA's pool while it waits for the others. With a call from each
        # of our threads, a pool of as many deadlocks.
        os.environ["PJRT_NPROC"] = str(2 * THREADS)
        import jax
        import jax.scipy.linalg

        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", True)
        # Each run is waited for, so a hand-over to another thread would only cost time.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self.jax = jax
        self.title = f"JAX {jax.__version__}"
        self.calls: dict[str, Call] = {
            "cholesky": partial(jax.lax.linalg.cholesky, symmetrize_input=False),
            "triangular_solve": partial(jax.lax.linalg.triangular_solve, left_side=True, lower=True),
            "cholesky_solve": lambda a, b: jax.scipy.linalg.cho_solve((a, True), b),
            "solve": jax.numpy.linalg.solve,
            "inv": jax.numpy.linalg.inv,
            "matmul": jax.numpy.matmul,
        }

    def ways(self, problem: Problem) -> Ways:
        compiled = self.jax.jit(self.calls[problem.op])

        def call(*operands: Any) -> Any:
            return compiled(*operands).block_until_ready()

        return {
            f"jitted, {split}": partial(in_pieces, call, self.jax.device_put, problem, count)
            for split, count in SPLITS.items()
        }


def start(name: str) -> Peer:
    peers: dict[str, Callable[[], Peer]] = {"numpy": NumPy, "torch": Torch, "jax": Jax}
    return peers[name]()
