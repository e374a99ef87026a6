"""Races the functions of linalgd.scipy against SciPy's.

Each library starts from its own arrays and leaves the results there; the daemon's time runs until all of them
are complete. The two take turns in one run, and the results must agree. A ratio is the daemon's time over
SciPy's, and is marked where it misses its goal. A case that takes seconds is run only once.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
import scipy.spatial.distance
import scipy.special
from racing import ROUNDS, linalgd, median_seconds, parser_of, private_box

CASE_SECONDS = 2.5  # for all rounds after the first
REST_SECONDS = 0.12  # OpenBLAS's idle threads spin for nearly as long
TOP = 20


def as_they_are(*results: Any) -> Any:
    return results


def moduli(*results: Any) -> Any:
    return [abs(one) for one in results]


def spectrum(values: Any, *_: Any) -> Any:
    return [np.sort(values.real), np.sort(abs(values.imag))]


def eigen_product(values: Any, vectors: Any) -> Any:
    return [(vectors * values) @ np.linalg.pinv(vectors)]


def svd_product(u: Any, s: Any, vh: Any) -> Any:
    return [(u * s) @ vh, np.sort(s)]


def schur_product(t: Any, z: Any) -> Any:
    return [z @ t @ z.T, np.tril(t, -2)]


def projector(basis: Any) -> Any:
    return [basis @ basis.T]


def upper_factor(factor: Any, _: bool) -> Any:
    return [np.triu(factor)]


# A call of the inputs below, with what makes its results the same for every correct method.
Unique = Callable[..., Any]
ONE_MATRIX: dict[str, Unique] = {
    "linalg.solve(a, v)": as_they_are,
    "linalg.solve(a, b)": as_they_are,
    "linalg.solve(positive, v)": as_they_are,
    "linalg.solve(positive, v, assume_a='pos')": as_they_are,
    "linalg.solve(symmetric, v, assume_a='sym')": as_they_are,
    "linalg.inv(a)": as_they_are,
    "linalg.inv(positive)": as_they_are,
    "linalg.det(near_one)": as_they_are,
    "linalg.lstsq(a, v)": as_they_are,
    "linalg.lstsq(deficient, v, 1e-10)": as_they_are,
    "linalg.pinv(a)": as_they_are,
    "linalg.pinv(deficient)": as_they_are,
    "linalg.pinvh(symmetric)": as_they_are,
    "linalg.norm(a)": as_they_are,
    "linalg.cholesky(positive)": as_they_are,
    "linalg.cho_factor(positive)": upper_factor,
    "linalg.cho_solve((root, False), v)": as_they_are,
    "linalg.cho_solve((root, False), b)": as_they_are,
    "linalg.lu(a)": as_they_are,
    "linalg.lu_factor(a)": as_they_are,
    "linalg.lu_solve((lu, pivots), v)": as_they_are,
    "linalg.lu_solve((lu, pivots), b)": as_they_are,
    "linalg.solve_triangular(root, v)": as_they_are,
    "linalg.solve_triangular(root, b)": as_they_are,
    "linalg.qr(a)": moduli,
    "linalg.qr(a, pivoting=True)": moduli,
    "linalg.svd(a)": svd_product,
    "linalg.svdvals(a)": as_they_are,
    "linalg.eig(a)": eigen_product,
    "linalg.eigvals(a)": spectrum,
    "linalg.eigh(symmetric)": moduli,
    "linalg.eigh(symmetric, positive)": moduli,
    "linalg.eigh(symmetric, subset_by_index=[0, top - 1])": moduli,
    "linalg.eigvalsh(symmetric)": as_they_are,
    "linalg.eigvalsh(symmetric, positive)": as_they_are,
    "linalg.schur(a)": schur_product,
    "linalg.expm(a)": as_they_are,
    "linalg.sqrtm(shifted)": as_they_are,
    "linalg.logm(shifted)": as_they_are,
    "linalg.polar(a)": as_they_are,
    "linalg.solve_sylvester(shifted, near_one, b)": as_they_are,
    "linalg.solve_continuous_lyapunov(shifted, positive)": as_they_are,
    "linalg.solve_discrete_lyapunov(contraction, positive)": as_they_are,
    "linalg.null_space(deficient)": projector,
    "linalg.orth(deficient)": projector,
    "linalg.block_diag(a, b)": as_they_are,
    "linalg.toeplitz(v)": as_they_are,
    "sparse.linalg.cg(positive, v, rtol=1e-10)": as_they_are,
    **{
        f"spatial.distance.cdist(a, b, {metric!r})": as_they_are
        for metric in ("euclidean", "sqeuclidean", "cityblock", "cosine")
    },
    **{f"special.{name}(a)": as_they_are for name in ("expit", "erf", "erfc", "logsumexp", "softmax")},
    **{f"special.{name}(shares)": as_they_are for name in ("logit", "gammaln")},
}
RICCATI: dict[str, Unique] = {
    "linalg.solve_continuous_are(a, b, positive, positive)": as_they_are,
    "linalg.solve_discrete_are(a, b, positive, positive)": as_they_are,
}
BATCHES: dict[str, Unique] = {"linalg.expm(a)": as_they_are, "linalg.sqrtm(shifted)": as_they_are}
ITERATIONS: dict[str, Unique] = {
    "sparse.linalg.eigsh(symmetric, top, which='LA')": spectrum,
    "sparse.linalg.svds(a, top)": svd_product,
}


class Inputs(dict[str, Any]):
    """Each is made at its first use. a and b have their eigenvalues in the unit disc, or nearly."""

    def __init__(self, order: int, *batch: int) -> None:
        super().__init__(top=min(TOP, order // 2))
        self.shape = (*batch, order, order)

    def __missing__(self, name: str) -> Any:
        n, random = self.shape[-1], np.random.default_rng(list(name.encode()))
        recipes: dict[str, Callable[[], Any]] = {
            "a": lambda: random.standard_normal(self.shape) / n**0.5,
            "b": lambda: random.standard_normal(self.shape) / n**0.5,
            "v": lambda: random.standard_normal(n),
            "shares": lambda: random.uniform(size=self.shape),
            "symmetric": lambda: self["a"] + self["a"].T,
            "positive": lambda: self["b"] @ self["b"].T + np.eye(n) / 100,
            "deficient": lambda: self["a"][:, : n // 2] @ self["b"][: n // 2],
            "shifted": lambda: self["a"] + 5 * np.eye(n),
            "near_one": lambda: self["b"] / 2 + np.eye(n),
            "contraction": lambda: self["a"] / 2,
            "root": lambda: scipy.linalg.cholesky(self["positive"]),
            "lu": lambda: scipy.linalg.lu_factor(self["a"])[0],
            "pivots": lambda: scipy.linalg.lu_factor(self["a"])[1],
        }
        return self.setdefault(name, recipes[name]())


class Group(NamedTuple):
    title: str
    cases: dict[str, Unique]
    inputs: Inputs
    goal: float


def call(code: Any, names: dict[str, Any]) -> tuple[Any, ...]:
    found = eval(code, names)
    results = tuple(found) if isinstance(found, (tuple, list)) else (found,)
    for one in results:
        if isinstance(one, linalgd.RemoteArray):
            one.wait()
    return results


def race(box: linalgd.Box, text: str, unique: Unique, inputs: Inputs) -> dict[str, float]:
    code, local = compile(text, text, "eval"), {}
    for name in code.co_names:
        try:
            local[name] = inputs[name]
        except KeyError:  # a module or a function
            continue
    remote = {name: box.put(one) if isinstance(one, np.ndarray) else one for name, one in local.items()}
    box.zeros(1).wait()  # behind the uploads
    module = code.co_names[0]
    runs = {
        "linalgd": partial(call, code, {**remote, module: getattr(linalgd.scipy, module)}),
        "SciPy": partial(call, code, {**local, module: getattr(scipy, module)}),
    }
    first, results = {}, []
    for name, run in runs.items():
        start = time.perf_counter()
        found = run()
        first[name] = time.perf_counter() - start
        results.append(unique(*map(np.asarray, found)))
    for ours, theirs in zip(*results, strict=True):
        scale = float(np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 * scale, err_msg=text)
    rounds = min(ROUNDS, int(CASE_SECONDS / sum(first.values())))
    return median_seconds(runs, REST_SECONDS, rounds) if rounds else first


def groups(arguments: Any) -> Iterator[Group]:
    yield Group(f"order {arguments.order}", ONE_MATRIX, Inputs(arguments.order), 1.1)
    yield Group(f"order {arguments.riccati_order}", RICCATI, Inputs(arguments.riccati_order), 1.1)
    for order in map(int, arguments.batch_orders.split(",")):
        yield Group(f"{arguments.batch} of order {order}", BATCHES, Inputs(order, arguments.batch), 1 / 3)
    inputs = Inputs(arguments.iteration_order)
    yield Group(f"the top {inputs['top']} of order {arguments.iteration_order}", ITERATIONS, inputs, 1)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--order", type=int, default=1000, help="of one matrix")
    parser.add_argument("--riccati-order", type=int, default=300, help="SciPy takes minutes at 1000")
    parser.add_argument("--batch", type=int, default=5000, help="matrices for expm and sqrtm")
    parser.add_argument("--batch-orders", default="2,3,4,8,12,16")
    parser.add_argument("--iteration-order", type=int, default=4000, help="for eigsh and svds")
    arguments, failures = parser.parse_args(), 0
    with private_box(arguments.daemon) as box:
        for group in groups(arguments):
            if texts := [text for text in group.cases if arguments.only in text]:
                print(f"\n{group.title:56}{'linalgd':>13}{'SciPy':>13}{'ratio':>8}")
            for text in texts:
                try:
                    ours, theirs = race(box, text, group.cases[text], group.inputs).values()
                except (AssertionError, AttributeError, ValueError, linalgd.Error) as error:
                    print(f"{text:56}failed: {' '.join(str(error).split())[:200]}", flush=True)
                    failures += 1
                    continue
                miss = f"  over {group.goal:.2f}" * (ours > group.goal * theirs)
                times = f"{ours * 1e3:10.2f} ms{theirs * 1e3:10.2f} ms"
                print(f"{text:56}{times}{ours / theirs:8.2f}{miss}", flush=True)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
