"""Cholesky from host to host on a GPU, with PyTorch or CuPy, and a product with PyTorch.

Input and output are pageable NumPy arrays that are used again and again. No run reads the factorization's
status, which is to the peer's advantage.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from ways import Absent, Peer, Problem, Way, Ways

STAGED_PIECES = (4, 8, 16)

Job = Callable[[], None]


class Torch:
    writes_column_major = True

    def __init__(self) -> None:
        import torch

        self.module = torch

    def current_stream(self) -> Any:
        return self.module.cuda.current_stream()

    def new_stream(self) -> Any:
        return self.module.cuda.Stream()

    def pinned_like(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(self.module.empty(array.shape, dtype=self.module.float64, pin_memory=True).numpy())

    def start(self, a: np.ndarray, out: np.ndarray, stream: Any) -> None:
        torch = self.module
        torch.cuda.set_stream(stream)
        factor, _ = torch.linalg.cholesky_ex(torch.from_numpy(a).to("cuda", non_blocking=True))
        torch.from_numpy(out).copy_(factor.mT, non_blocking=True)

    def multiply(self, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
        torch, stream = self.module, self.current_stream()
        torch.cuda.set_stream(stream)
        left, right = (torch.from_numpy(x).to("cuda", non_blocking=True) for x in (a, b))
        torch.from_numpy(out).copy_(left @ right, non_blocking=True)
        stream.synchronize()


class CuPy:
    writes_column_major = False

    def __init__(self) -> None:
        import cupy

        self.module = cupy

    def current_stream(self) -> Any:
        return self.module.cuda.get_current_stream()

    def new_stream(self) -> Any:
        return self.module.cuda.Stream(non_blocking=True)

    def pinned_like(self, array: np.ndarray) -> np.ndarray:
        memory = self.module.cuda.alloc_pinned_memory(array.nbytes)
        return np.frombuffer(memory, array.dtype, array.size).reshape(array.shape)

    def start(self, a: np.ndarray, out: np.ndarray, stream: Any) -> None:
        stream.use()
        on_device = self.module.empty(a.shape, a.dtype)
        on_device.set(a, stream=stream)
        self.module.linalg.cholesky(on_device).get(stream=stream, out=out, blocking=False)


def direct(library: Torch | CuPy, a: np.ndarray, out: np.ndarray) -> Job:
    """The driver copies from and to the arrays themselves."""
    stream = library.current_stream()

    def job() -> None:
        library.start(a, out, stream)
        stream.synchronize()

    return job


def staged(library: Torch | CuPy, a: np.ndarray, out: np.ndarray, pieces: int) -> Job:
    """Threads copy pieces through pinned memory, while other pieces cross the bus or are factored."""
    sources, targets = np.array_split(a, pieces), np.array_split(out, pieces)
    pinned_in = [library.pinned_like(piece) for piece in sources]
    pinned_out = [library.pinned_like(piece) for piece in targets]
    streams = [library.new_stream() for _ in range(pieces)]
    threads = ThreadPoolExecutor(pieces)

    def unload(piece: int) -> None:
        streams[piece].synchronize()
        np.copyto(targets[piece], pinned_out[piece])

    def job() -> None:
        unloads = []
        for piece, _ in enumerate(threads.map(np.copyto, pinned_in, sources)):
            library.start(pinned_in[piece], pinned_out[piece], streams[piece])
            unloads.append(threads.submit(unload, piece))
        for pending in unloads:
            pending.result()

    return job


def way_into(result: np.ndarray, job: Job) -> Way:
    def fresh_result() -> np.ndarray:
        result.fill(np.nan)
        job()
        return result

    return Way(job, fresh_result)


class Gpu(Peer):
    trials = 4

    def __init__(self, name: str) -> None:
        self.library = Torch() if name == "torch" else CuPy()
        self.title = f"{name} {self.library.module.__version__}"
        if not self.library.module.cuda.is_available():
            raise Absent("it sees no GPU")

    def way(self, make_job: Callable[..., Job], a: np.ndarray) -> Way:
        out = np.empty_like(a)
        result = out.swapaxes(-1, -2) if self.library.writes_column_major else out
        return way_into(result, make_job(self.library, a, out))

    def ways(self, problem: Problem) -> Ways:
        a = problem.inputs[0]
        if problem.op == "matmul" and isinstance(self.library, Torch):
            out = np.empty_like(a)
            return {
                "direct": partial(way_into, out, partial(self.library.multiply, a, problem.inputs[1], out))
            }
        ways: Ways = {"direct": partial(self.way, direct, a)}
        for pieces in STAGED_PIECES if a.ndim > 2 else ():
            ways[f"pinned in {pieces} pieces"] = partial(self.way, partial(staged, pieces=pieces), a)
        return ways


start = Gpu
