"""Races array code on remote arrays against the same code in NumPy, PyTorch and jitted JAX.

Usage: python bench/arrays.py [--daemon PROGRAM] [--sizes N,N,...] [--only TEXT]

Each library starts from its own arrays and leaves the result there; the daemon's time runs until it has
answered. The libraries take turns in one run, and each result is checked against NumPy's. A figure is the
time of the best peer over the daemon's, in the median round. Peers that are not installed are left out.
"""

from __future__ import annotations

import importlib.util
import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from racing import linalgd, median_seconds, parser_of, private_box

REST_SECONDS = 0.03

Code = Callable[..., Any]


class Case(NamedTuple):
    """`code` takes a namespace and then the named inputs. JAX cannot compile a shape that depends on data."""

    inputs: str
    code: Code
    compiles: bool = True


def kernel(xp: Any, x: Any, y: Any) -> Any:
    return xp.exp(-((x[:, None] - y[None]) ** 2).sum(-1))


def values_of(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


CASES = {
    "a + b": Case("a b", lambda xp, a, b: a + b),
    "a > b": Case("a b", lambda xp, a, b: a > b),
    "chain of five": Case("a b", lambda xp, a, b: (2 * a + b) * (a - b) / 3),
    "logistic": Case("a", lambda xp, a: 1 / (1 + xp.exp(-a))),
    "tanh": Case("a", lambda xp, a: xp.tanh(a)),
    "a + b.T": Case("a b", lambda xp, a, b: a + b.T),
    "sum": Case("a", lambda xp, a: a.sum()),
    "sum, axis 0": Case("a", lambda xp, a: a.sum(0)),
    "count": Case("a b", lambda xp, a, b: (a > b).sum()),
    "var, axis 1": Case("a", lambda xp, a: xp.var(a, axis=1, correction=0)),
    "argmax, axis 1": Case("a", lambda xp, a: a.argmax(1)),
    "Gaussian kernel": Case("points points", kernel),
    "cumsum": Case("v", lambda xp, v: v.cumsum(0)),
    "sort": Case("v", lambda xp, v: values_of(xp.sort(v))),
    "argsort of rows": Case("a", lambda xp, a: xp.argsort(a)),
    "rows by a permutation": Case("a rows", lambda xp, a, rows: a[rows]),
    "elements by indices": Case("v places", lambda xp, v, places: v[places]),
    "elements by a mask": Case("v", lambda xp, v: v[v > 0], compiles=False),
    "a.T @ x": Case("a", lambda xp, a: a.T @ a[0]),
    "a.T @ a": Case("a", lambda xp, a: a.T @ a),
}


def make_inputs(elements: int) -> dict[str, Any]:
    random, n = np.random.default_rng(elements), math.isqrt(elements) | 1
    return {
        "a": random.standard_normal((n, n)),
        "b": random.standard_normal((n, n)),
        "v": random.standard_normal(n * n),
        "points": random.standard_normal((n, 3)),
        "rows": random.permutation(n),
        "places": random.permutation(n * n),
    }


class Library(NamedTuple):
    to_array: Code
    prepare: Callable[[Case], Code]  # gives what runs a case to its end


def finished(code: Code, wait: str) -> Code:
    def run(*inputs: Any) -> Any:
        result = code(*inputs)
        getattr(result, wait)()
        return result

    return run


def libraries(box: linalgd.Box) -> dict[str, Library]:
    found = {
        "linalgd": Library(box.put, lambda case: finished(partial(case.code, np), "wait")),
        "NumPy": Library(np.asarray, lambda case: partial(case.code, np)),
    }
    if importlib.util.find_spec("torch"):
        import torch

        found["PyTorch"] = Library(torch.tensor, lambda case: partial(case.code, torch))
    if importlib.util.find_spec("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)

        def compiled(case: Case) -> Code:
            code = partial(case.code, jax.numpy)
            return finished(jax.jit(code) if case.compiles else code, "block_until_ready")

        found["JAX"] = Library(jax.device_put, compiled)
    return found


def race(case: Case, inputs: dict[str, Any], entrants: dict[str, Library]) -> dict[str, float]:
    local = [inputs[name] for name in case.inputs.split()]
    expected = case.code(np, *local)
    runs = {name: partial(one.prepare(case), *map(one.to_array, local)) for name, one in entrants.items()}
    for name, run in runs.items():
        np.testing.assert_allclose(np.asarray(run()), expected, rtol=1e-9, atol=1e-7, err_msg=name)
    return median_seconds(runs, REST_SECONDS)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--sizes", default="1000,100000,1000000,4000000", help="elements of an input")
    arguments = parser.parse_args()
    with private_box(arguments.daemon) as box:
        entrants = libraries(box)
        for size in map(int, arguments.sizes.split(",")):
            inputs, speed_ups = make_inputs(size), []
            print(f"\n{f'{size:,} elements':24}{'linalgd':>12}{'over NumPy':>12}{'over the best':>15}")
            for title in (title for title in CASES if arguments.only in title):
                times = race(CASES[title], inputs, entrants)
                ours = times.pop("linalgd")
                best = min(times, key=times.__getitem__)
                speed_ups.append((times["NumPy"] / ours, times[best] / ours))
                print(
                    f"{title:24}{ours * 1e3:9.3f} ms{speed_ups[-1][0]:12.2f}{speed_ups[-1][1]:15.2f}  {best}"
                )
            means = [statistics.geometric_mean(column) for column in zip(*speed_ups)]
            print(f"{'geometric mean':36}{means[0]:12.2f}{means[1]:15.2f}", flush=True)


if __name__ == "__main__":
    main()
