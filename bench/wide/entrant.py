"""Each library in a process of its own, which is stopped between its turns so that no idle thread spins."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Iterable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.io
import scipy.sparse

from . import libraries, unique
from .case import Case
from .interfaces import Linalgd

# The daemon reuses its buffers. So can a peer, if malloc keeps what is freed.
KEEP_MEMORY = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296:glibc.malloc.top_pad=67108864"
TRIAL_SECONDS = 0.004
# One run that takes this long needs no other to warm it up.
LONG_SECONDS = 0.1


class Trial(NamedTuple):
    way: str
    seconds: float
    digests: list[unique.Digest]


def read_back(path: str) -> Any:
    if path.endswith(".npy"):
        numbers = np.load(path)
    elif path.endswith(".mtx"):
        numbers = scipy.io.mmread(path)
    else:
        import pyarrow.csv

        table = pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(autogenerate_column_names=True))
        numbers = np.column_stack(table.columns)
    os.unlink(path)
    return numbers.toarray() if scipy.sparse.issparse(numbers) else numbers


def repeat(way: libraries.Way, seconds: float) -> float:
    """Runs for that long, but at least once, and gives the time of a run."""
    run, clock, runs = way.run, time.perf_counter, 0
    start = clock()
    while True:
        run()
        runs += 1
        if (passed := clock() - start) >= seconds:
            return passed / runs


def set_cores(caller: Iterable[int], others: Iterable[int]) -> None:
    for thread in map(int, os.listdir("/proc/self/task")):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, caller if thread == os.getpid() else others)


def time_apart(way: libraries.Way, seconds: float) -> float:
    """Some kernels wake a library's thread on its caller's core, where the two spin against each other."""
    first, *rest = cores = os.sched_getaffinity(0)
    set_cores([first], rest or cores)
    try:
        repeat(way, seconds / 3)
        return repeat(way, seconds)
    finally:
        set_cores(cores, cores)


class Worker:
    def __init__(self, name: str, build: Path, address: str) -> None:
        kinds = {"numpy": libraries.Library, "torch": libraries.Torch, "jax": libraries.Jax}
        self.name, self.library = name, kinds[name]() if name in kinds else Linalgd(build, address)
        self.ways: list[libraries.Way] = []

    def time(self, way: libraries.Way, seconds: float, is_short: bool) -> float:
        """A short run is warmed up first. A peer gets the better of that and of its threads set apart."""
        if not is_short:
            return repeat(way, seconds)
        apart = math.inf if isinstance(self.library, Linalgd) else time_apart(way, seconds)
        repeat(way, seconds / 3)
        return min(apart, repeat(way, seconds))

    def try_way(self, way: libraries.Way, case: Case) -> Trial:
        start = time.perf_counter()
        found = way.run()
        seconds = time.perf_counter() - start
        results = [read_back(case.work.job.split()[1])] if case.interface == "convert" else way.fetch(found)
        digests = list(map(unique.digest, case.work.compared(*results)))
        del found, results
        if seconds < LONG_SECONDS:
            seconds = self.time(way, TRIAL_SECONDS, is_short=True)
        return Trial(way.title, seconds, digests)

    def prepare(self, case: Case) -> list[Trial]:
        texts = case.work.ways_of(self.name)
        self.ways = []
        self.ways = [make() for text in texts for make in self.library.ways(text, case)]
        return [self.try_way(way, case) for way in self.ways]

    def turn(self, way: int, seconds: float, is_short: bool) -> float:
        return self.time(self.ways[way], seconds, is_short)

    def ops(self) -> list[str]:
        assert isinstance(self.library, Linalgd)
        with self.library.box.profile(quiet=True) as profile:
            self.ways[0].run()
        return list(profile.ops)


def serve(link: Connection, name: str, build: Path, address: str, folder: Path) -> None:
    os.chdir(folder)
    warnings.simplefilter("ignore")
    worker = Worker(name, build, address)
    with contextlib.suppress(EOFError):
        while True:
            method, arguments = link.recv()
            try:
                link.send(getattr(worker, method)(*arguments))
            except Exception as error:
                link.send(RuntimeError(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"))


class Entrant:
    def __init__(
        self, name: str, build: Path, address: str, folder: Path, blas_threads: float = math.inf
    ) -> None:
        context = multiprocessing.get_context("spawn")
        self.name, (self._link, theirs) = name, context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, name, build, address, folder))
        threads = str(min(blas_threads, libraries.THREADS))
        with mock.patch.dict(os.environ, GLIBC_TUNABLES=KEEP_MEMORY, OPENBLAS_NUM_THREADS=threads):
            self._process.start()
        theirs.close()

    def _signal(self, number: int) -> None:
        assert self._process.pid
        os.kill(self._process.pid, number)

    def call(self, method: str, *arguments: Any) -> Any:
        """Calls a method of its Worker. Raises RuntimeError for what that raises."""
        self._signal(signal.SIGCONT)
        self._link.send((method, arguments))
        answer = self._link.recv()
        self._signal(signal.SIGSTOP)
        if isinstance(answer, RuntimeError):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()
