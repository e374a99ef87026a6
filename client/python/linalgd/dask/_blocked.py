"""Products and Cholesky factors of matrices that are themselves cut into blocks.

A task sums several products of blocks in the daemon, and downloads only the sum. `split_every` bounds how
many: more means fewer transfers, and fewer means more tasks that can run at once, each in less memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from .._array import RemoteArray
from .._tensors import Array, DType, Shape
from ._graph import (
    Graph,
    Key,
    align_batches,
    common_cuts,
    indices,
    key_of,
    operands,
    place_in,
    require_matrices,
)


def _add_products(total: RemoteArray | None, pairs: Sequence[RemoteArray], **options: Any) -> Any:
    for a, b in zip(pairs[::2], pairs[1::2]):
        total = a.box.submit("matmul", a, b, *([] if total is None else [total]), **options)
    return total


def _sum_products(*pairs: RemoteArray) -> Any:
    return _add_products(None, pairs)


def _sum_chunks(first: Array, *others: Array) -> Array:
    return sum(others, first)


def _groups(keys: Sequence[Key], size: int) -> list[Sequence[Key]]:
    return [keys[start : start + size] for start in range(0, len(keys), size)]


def _check_split(split_every: int) -> None:
    if split_every < 1:
        raise ValueError(f"split_every must be at least 1, not {split_every}")


def matmul(a: Any, b: Any, *, split_every: int = 8) -> da.Array:
    """a @ b, with batches and vectors as in NumPy. The result has a's chunks of rows and b's of columns."""
    _check_split(split_every)
    a, b = operands(a, b, integers=False)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} do not match")
    if a.ndim == 1 or b.ndim == 1:
        left, right = a[None, :] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
        kept = [0 if one.ndim == 1 else slice(None) for one in (a, b)]
        product: da.Array = matmul(left, right, split_every=split_every)[(..., *kept)]
        return product

    rows, inner, columns = a.chunks[-2], common_cuts(a.chunks[-1], b.chunks[-2]), b.chunks[-1]
    (a, b), batch = align_batches([a, b], [(rows, inner), (inner, columns)])
    graph = Graph("matmul", [a, b], split_every)
    for *rest, i, j in indices((*batch, rows, columns)):
        at = tuple(rest)
        pairs = [key for k in range(len(inner)) for key in (key_of(a, at, i, k), key_of(b, at, k, j))]
        _add_sum(graph, (*at, i, j), _groups(pairs, 2 * split_every), max(split_every, 2))
    return graph.array(graph.name(), (*batch, rows, columns), a.dtype)


def _add_sum(graph: Graph, index: Key, groups: Sequence[Sequence[Key]], fan_in: int) -> None:
    """Partial sums have been downloaded, so the workers add them up, in a tree."""
    level = 0
    while True:
        keys = [(graph.name(f"part{level}"), *index, part) for part in range(len(groups))]
        keys = keys if len(keys) > 1 else [(graph.name(), *index)]
        for key, group in zip(keys, groups):
            if level == 0:
                graph.on_daemon(key, _sum_products, group)
            else:
                graph.on_worker(key, _sum_chunks, inputs=group)
        if len(keys) == 1:
            return
        groups, level = _groups(keys, fan_in), level + 1


def _zeros(shape: Shape, dtype: DType) -> Array:
    return np.zeros(shape, dtype)


def _update(block: RemoteArray, *pairs: RemoteArray) -> Any:
    return _add_products(block, pairs, alpha=-1, trans_b="c")


def _factor_diagonal(block: RemoteArray, *pairs: RemoteArray) -> Any:
    return block.box.submit("cholesky", _update(block, *pairs))


def _factor_below(diagonal: RemoteArray, block: RemoteArray, *pairs: RemoteArray) -> Any:
    return block.box.submit("triangular_solve", diagonal, _update(block, *pairs), side="right", trans="c")


def cholesky(a: Any, *, upper: bool = False, split_every: int = 4) -> da.Array:
    """L with a = L L^H, from the lower triangle of each matrix; or with `upper`, U from the upper one.

    The blocks are a's chunks of rows, in both axes.
    """
    _check_split(split_every)
    (a,) = operands(a)
    require_matrices(a, square=True)
    if upper:
        return _transposed(cholesky(_transposed(a), split_every=split_every))

    cuts = common_cuts(a.chunks[-2])
    (a,), batch = align_batches([a], [(cuts, cuts)])
    graph, chunks = Graph("cholesky", [a], split_every), (*batch, cuts, cuts)
    for index in indices(chunks):
        at, (i, j), key = index[:-2], index[-2:], (graph.name(), *index)
        if i < j:
            shape = tuple(axis[position] for axis, position in zip(chunks, index))
            graph.on_worker(key, partial(_zeros, shape, a.dtype))
            continue
        # L[i, j] L[j, j]^H = A[i, j] - the sum over k < j of L[i, k] L[j, k]^H
        block = key_of(a, at, i, j)
        pairs = [(graph.name(), *at, row, k) for k in range(j) for row in (i, j)]
        *earlier, last = _groups(pairs, 2 * split_every) or [[]]
        for part, group in enumerate(earlier):
            block = graph.on_daemon((graph.name("update"), *index, part), _update, [block, *group])
        if i == j:
            graph.on_daemon(key, _factor_diagonal, [block, *last], place_in(chunks, index))
        else:
            graph.on_daemon(key, _factor_below, [(graph.name(), *at, j, j), block, *last])
    return graph.array(graph.name(), chunks, a.dtype)


def _transposed(a: da.Array) -> da.Array:
    swapped: da.Array = da.swapaxes(a, -1, -2)
    return swapped
