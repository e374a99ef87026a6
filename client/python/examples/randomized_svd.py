"""Finds the leading singular triplets of a big matrix by projecting it onto a few random directions.

The matrix, a low-rank signal under noise, is made in the daemon, and only singular values come back.
"""

from __future__ import annotations

import argparse
from typing import Any

import linalgd
import numpy as np

OVERSAMPLING, POWER_ITERATIONS = 10, 2


def randomized_svd(a: linalgd.RemoteArray, rank: int) -> tuple[Any, Any, Any]:
    directions = a.box.random((a.shape[1], rank + OVERSAMPLING), a.dtype, seed=0)
    basis = np.linalg.qr(a @ directions).Q
    for _ in range(POWER_ITERATIONS):
        basis = np.linalg.qr(a.T @ basis).Q
        basis = np.linalg.qr(a @ basis).Q
    u, s, vh = np.linalg.svd(basis.T @ a, full_matrices=False)
    return basis @ u[:, :rank], s[:rank], vh[:rank]


def noisy_matrix(box: linalgd.Box, rows: int, columns: int, rank: int) -> Any:
    a = box.random((rows, columns), seed=1)
    a *= 1e-3
    a += (box.random((rows, rank), seed=2) * np.geomspace(1, 0.05, rank)) @ box.random(
        (rank, columns), seed=3
    )
    return a


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--columns", type=int, default=4000)
    parser.add_argument("--rank", type=int, default=20)
    arguments = parser.parse_args()
    with linalgd.connect() as box, box.pipelined():  # nothing waits until a result is printed
        a = noisy_matrix(box, arguments.rows, arguments.columns, arguments.rank)
        u, s, vh = randomized_svd(a, arguments.rank)
        left_over = np.linalg.norm(a - (u * s) @ vh) / np.linalg.norm(a)
        print("singular values:", np.asarray(s).round(1))
        print(f"relative error: {float(left_over):.2e}")


if __name__ == "__main__":
    main()
