"""Fits a Gaussian process to noisy samples of a curve, and plots it with its uncertainty.

Only the points travel. The kernel matrix, 512 MB for 8,000 of them, is built and factored in the daemon.
"""

from __future__ import annotations

import argparse
from typing import Any

import linalgd
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
LENGTH_SCALE, NOISE = 0.5, 0.25


def curve(x: Floats) -> Floats:
    return np.asarray(np.sin(2 * x) + 0.3 * np.cos(5 * x), np.float64)


def sample(count: int) -> tuple[Floats, Floats]:
    """There are no samples between 5 and 6.5."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 8.5, count)
    x[x > 5] += 1.5
    return x, curve(x) + NOISE * random.standard_normal(count)


def kernel(box: linalgd.Box, x: Floats, y: Floats) -> Any:
    """One job, which makes no array but the result."""
    return np.exp(-0.5 / LENGTH_SCALE**2 * (box.put(x)[:, None] - y) ** 2)


def fit(box: linalgd.Box, x: Floats, y: Floats, queries: Floats) -> tuple[Floats, Floats, float]:
    """The posterior's mean and standard deviation at the queries, and the log marginal likelihood."""
    with box.pipelined():  # a failure is raised by the downloads below
        factor = np.linalg.cholesky(box.submit("add_diagonal", kernel(box, x, x), NOISE**2))
        # A Cholesky factor is finite, so the solvers need not read it once more to check.
        weights = linalgd.cho_solve((factor, True), np.asarray_chkfinite(y), check_finite=False)
        cross = kernel(box, x, np.asarray_chkfinite(queries))
        explained = linalgd.solve_triangular(factor, cross, lower=True, check_finite=False)
    mean = weights @ cross
    deviation = np.sqrt(np.maximum(1 - np.sum(explained**2, axis=0), 0))
    likelihood = -0.5 * (y @ weights) - np.log(np.diag(factor)).sum() - 0.5 * len(x) * np.log(2 * np.pi)
    # Nothing has waited up to here.
    return np.asarray(mean), np.asarray(deviation), float(likelihood)


def plot(path: str, x: Floats, y: Floats, queries: Floats, mean: Floats, deviation: Floats) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(x, y, ".", color="0.6", markersize=2, label="samples")
    axes.fill_between(queries, mean - 2 * deviation, mean + 2 * deviation, alpha=0.3, label="mean ± 2σ")
    axes.plot(queries, mean, label="posterior mean")
    axes.plot(queries, curve(queries), "k--", linewidth=1, label="true curve")
    axes.set(xlabel="x", ylabel="y", title=f"A Gaussian process fitted to {len(x):,} samples")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=8000)
    parser.add_argument("--plot", metavar="FILE", help="where to save the plot; needs matplotlib")
    arguments = parser.parse_args()
    x, y = sample(arguments.points)
    queries = np.linspace(0, 10, 400)
    with linalgd.connect() as box:
        mean, deviation, likelihood = fit(box, x, y, queries)
    covered = np.mean(np.abs(mean - curve(queries)) < 2 * deviation)
    print(f"log marginal likelihood: {likelihood:.6f}")
    print(f"the band of 2 sigma holds {covered:.0%} of the true curve")
    if arguments.plot:
        plot(arguments.plot, x, y, queries, mean, deviation)


if __name__ == "__main__":
    main()
