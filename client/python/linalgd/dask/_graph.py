"""What the ops share in making a Dask graph: checking operands, lining up batches, and adding tasks."""

from __future__ import annotations

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.linalg import LinAlgError
from numpy.typing import DTypeLike

from ._worker import Job, Kernel

Index = tuple[int, ...]
Key = tuple[Any, ...]
Chunks = tuple[tuple[int, ...], ...]


def operands(*values: Any, integers: bool = True) -> list[da.Array]:
    """As Dask arrays of one dtype that LAPACK has. Integers become float64, as in `numpy.linalg`."""
    arrays = [da.asanyarray(value) for value in values]
    for array in arrays:
        if type(array._meta) is not np.ndarray:
            raise TypeError(f"linalgd takes chunks that are NumPy arrays, not {type(array._meta).__name__}")
        if any(map(math.isnan, array.shape)):
            raise ValueError("the chunks' sizes are unknown; compute_chunk_sizes() finds them")
    dtypes = [np.float64 if integers and one.dtype.kind in "biu" else one.dtype for one in arrays]
    dtype = np.result_type(*dtypes)
    if dtype.char not in "fdFD":
        raise TypeError(f"linalgd.dask takes float32, float64, complex64 and complex128, not {dtype}")
    return [array.astype(dtype) for array in arrays]


def require_matrices(array: da.Array, square: bool = False) -> None:
    if array.ndim < 2:
        raise LinAlgError(f"an array of shape {array.shape} is no matrix: it needs two dimensions or more")
    if square and array.shape[-1] != array.shape[-2]:
        raise LinAlgError(f"the last two dimensions must be square, and the shape is {array.shape}")


def common_cuts(*cuts: Sequence[int]) -> tuple[int, ...]:
    """The chunks of an axis that is cut wherever one of these cuts it."""
    ends = sorted({end for one in cuts for end in itertools.accumulate(one)} - {0})
    return tuple(map(operator.sub, ends, [0, *ends])) or (0,)


def align_batches(arrays: Sequence[da.Array], cores: Sequence[Chunks]) -> tuple[list[da.Array], Chunks]:
    """Rechunks each array to its `cores` in the last two axes, and all alike in their batches' axes.

    Also gives the chunks of the broadcast batch. An axis that is broadcast stays so, and is not copied.
    """
    shape = np.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    batch = tuple(
        common_cuts(*(one.chunks[axis] for one in arrays if one.ndim >= -axis and one.shape[axis] == extent))
        for axis, extent in enumerate(shape, -2 - len(shape))
    )
    aligned = []
    for array, core in zip(arrays, cores):
        own = zip(array.shape[:-2], batch[len(batch) + 2 - array.ndim :])
        aligned.append(array.rechunk((*((1,) if extent == 1 else cuts for extent, cuts in own), *core)))
    return aligned, batch


def indices(chunks: Chunks) -> Iterator[Index]:
    return itertools.product(*(range(len(cuts)) for cuts in chunks))


def key_of(array: da.Array, batch: Index, row: int = 0, column: int = 0) -> Key:
    """The chunk of an aligned array that serves this chunk of the broadcast batch."""
    own = zip(batch[len(batch) + 2 - array.ndim :], array.numblocks)
    return (array.name, *(index if count > 1 else 0 for index, count in own), row, column)


def place_in(chunks: Chunks, index: Index) -> str:
    spans = (f"{sum(cuts[:at])}:{sum(cuts[: at + 1])}" for cuts, at in zip(chunks, index))
    return f", counting within the chunk [{', '.join(spans)}]" if index else ""


class Graph:
    """The tasks of one op."""

    def __init__(self, op: str, inputs: Sequence[da.Array], *parameters: object) -> None:
        self._op, self._inputs = op, inputs
        self._token = tokenize(op, *inputs, *parameters)
        self._tasks: dict[Any, Task] = {}
        self._picks: dict[str, dict[Any, Task]] = defaultdict(dict)  # a layer for each of several outputs

    def name(self, part: str = "") -> str:
        return f"linalgd-{self._op}{part and '-' + part}-{self._token}"

    def on_worker(self, key: Key, function: Any, inputs: Sequence[Key] = ()) -> Key:
        self._tasks[key] = Task(key, function, *map(TaskRef, inputs))
        return key

    def on_daemon(
        self, key: Key, kernel: Kernel, inputs: Sequence[Key], place: str = "", outputs: Sequence[Key] = ()
    ) -> Key:
        """With `outputs`, the kernel gives several arrays, and they get those keys."""
        for position, output in enumerate(outputs):
            self._picks[output[0]][output] = Task(output, operator.getitem, TaskRef(key), position)
        return self.on_worker(key, Job(kernel, inputs, outputs or [key], place), inputs=inputs)

    def array(self, name: str, chunks: Chunks, dtype: DTypeLike) -> da.Array:
        graph = HighLevelGraph.from_collections(self.name(), self._tasks, dependencies=self._inputs)
        if name in self._picks:
            layers: dict[str, Any] = {**graph.layers, name: self._picks[name]}
            graph = HighLevelGraph(layers, {**graph.dependencies, name: {self.name()}})
        array: da.Array = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
        return array
