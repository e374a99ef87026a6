"""Ops on whole matrices: one task for each chunk of the batch."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.utils import funcname
from numpy.typing import DTypeLike

from .._array import RemoteArray
from .._numpy.linalg import EighResult, EigResult, QRResult, SlogdetResult, SVDResult, is_upper
from .._rules import outputs_of
from .._tensors import DType, Shape
from ._graph import Graph, align_batches, indices, key_of, operands, place_in, require_matrices
from ._worker import Kernel


def _as_declared(
    function: Kernel, outputs: Sequence[tuple[Shape, DType]], pipelined: bool, *chunks: RemoteArray
) -> Any:
    with chunks[0].box.pipelined() if pipelined else nullcontext():
        made = function(*chunks)
    made = tuple(made) if isinstance(made, (tuple, list)) else (made,)
    batch = np.broadcast_shapes(*(chunk.shape[:-2] for chunk in chunks))
    wanted = [(batch + shape, dtype) for shape, dtype in outputs]
    got = [(one.shape, one.dtype) if isinstance(one, RemoteArray) else type(one) for one in made]
    if got != wanted:
        raise ValueError(f"{funcname(function)} gave {got}, and `outputs` asks for remote arrays of {wanted}")
    return made


def map_matrices(
    function: Kernel, *arrays: Any, outputs: Sequence[tuple[Sequence[int], DTypeLike]]
) -> tuple[da.Array, ...]:
    """Calls `function` with remote arrays for each chunk of the arrays' broadcast batch.

    The arrays are promoted to one dtype, and their last two axes are never cut. `outputs` has, for each
    array that the function returns, its shape after the batch's axes, and its dtype. What it computes on
    the way stays in the daemon.
    """
    return _map(function, *arrays, outputs=outputs, pipelined=False)


def _map(
    function: Kernel, *arrays: Any, outputs: Sequence[tuple[Sequence[int], DTypeLike]], pipelined: bool = True
) -> tuple[da.Array, ...]:
    """A function may be pipelined if it catches no error, as its task downloads all that it gives."""
    if not arrays or not outputs:
        raise ValueError("map_matrices needs at least one array and one output")
    inputs = operands(*arrays)
    for array in inputs:
        require_matrices(array)
    inputs, batch = align_batches(inputs, [((one.shape[-2],), (one.shape[-1],)) for one in inputs])
    declared = [(tuple(shape), np.dtype(dtype)) for shape, dtype in outputs]
    kernel = partial(_as_declared, function, declared, pipelined)
    graph = Graph(funcname(function).strip("_<>"), inputs, function, declared)
    names = [graph.name(f"out{position}") for position in range(len(declared))]
    names = names if len(names) > 1 else [graph.name()]
    for index in indices(batch):
        sources, place = [key_of(array, index) for array in inputs], place_in(batch, index)
        keys = [(name, *index, *(0,) * len(shape)) for name, (shape, _) in zip(names, declared)]
        if len(keys) == 1:
            graph.on_daemon(keys[0], kernel, sources, place)
        else:
            graph.on_daemon((graph.name(), *index), kernel, sources, place, keys)
    return tuple(
        graph.array(name, (*batch, *((extent,) for extent in shape)), dtype)
        for name, (shape, dtype) in zip(names, declared)
    )


def _map_op(function: Kernel, op: str, value: Any, **options: Any) -> tuple[da.Array, ...]:
    """For a function of one array whose results have the shapes and dtypes of this op's."""
    (a,) = operands(value)
    require_matrices(a, square=op not in ("qr", "svd"))
    return _map(function, a, outputs=outputs_of(op, [tuple(map(int, a.shape[-2:]))], a.dtype, options))


def solve(a: Any, b: Any) -> da.Array:
    """x with a x = b. b is a vector only if it has one dimension."""
    a, b = operands(a, b)
    require_matrices(a, square=True)
    columns = b[:, None] if b.ndim == 1 else b
    if b.ndim == 0 or columns.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: a of shape {a.shape} and b of shape {b.shape} do not match")
    (x,) = _map(np.linalg.solve, a, columns, outputs=[(columns.shape[-2:], a.dtype)])
    return x[..., 0] if b.ndim == 1 else x


def inv(a: Any) -> da.Array:
    return _map_op(np.linalg.inv, "inv", a)[0]


def det(a: Any) -> da.Array:
    (a,) = operands(a)
    require_matrices(a, square=True)
    return _map(np.linalg.det, a, outputs=[((), a.dtype)])[0]


def slogdet(a: Any) -> Any:
    return SlogdetResult(*_map_op(np.linalg.slogdet, "slogdet", a))


def qr(a: Any, mode: str = "reduced") -> Any:
    """`mode` is "reduced", "complete", or "r" for R alone."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode is 'reduced', 'complete' or 'r', not {mode!r}")
    outputs = _map_op(partial(np.linalg.qr, mode=mode), "qr", a, mode=mode)
    return outputs[0] if mode == "r" else QRResult(*outputs)


def eigh(a: Any, UPLO: str = "L") -> Any:
    return EighResult(*_map_op(partial(np.linalg.eigh, UPLO=UPLO), "eigh", a, upper=is_upper(UPLO)))


def eigvalsh(a: Any, UPLO: str = "L") -> da.Array:
    return _map_op(partial(np.linalg.eigvalsh, UPLO=UPLO), "eigh", a, upper=is_upper(UPLO), vectors=False)[0]


def _eig(a: RemoteArray, vectors: bool = True) -> Any:
    return a.box.submit("eig", a, vectors=vectors)


def eig(a: Any) -> Any:
    """Both are complex even where NumPy's would be real, as a Dask array's dtype comes before its values."""
    return EigResult(*_map_op(_eig, "eig", a))


def eigvals(a: Any) -> da.Array:
    """Always complex, as for `eig`."""
    return _map_op(partial(_eig, vectors=False), "eig", a, vectors=False)[0]


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return svdvals(a)
    full = bool(full_matrices)
    return SVDResult(*_map_op(partial(np.linalg.svd, full_matrices=full), "svd", a, full=full))


def svdvals(a: Any) -> da.Array:
    return _map_op(partial(np.linalg.svd, compute_uv=False), "svd", a, vectors=False)[0]
