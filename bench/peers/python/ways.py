"""What the peers share: a problem, the ways to do it, and the choice of the fastest."""

from __future__ import annotations

import math
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# As many as the daemon takes.
THREADS = len(os.sched_getaffinity(0))
# A way that is this many times slower than the best so far gets no further trial.
HOPELESS = 1.6
TRIAL_SECONDS = 0.002
AGREEMENT = 1e-6


class Absent(Exception):
    """The peer cannot run here, for the reason given."""


@dataclass(frozen=True)
class Problem:
    """Inputs are as a NumPy user has them: row-major, and whole where they are symmetric or triangular."""

    op: str
    inputs: tuple[np.ndarray, ...]
    jobs: int
    address: str
    token: str


@dataclass(frozen=True)
class Way:
    run: Callable[[], object]
    """Returns when the work is done."""
    fresh_result: Callable[[], np.ndarray]
    """Runs once more, and gives a result that owes nothing to an earlier run."""


Ways = dict[str, Callable[[], Way]]


class Peer(ABC):
    title: str
    trials = 2

    @abstractmethod
    def ways(self, problem: Problem) -> Ways:
        """How to make each way, with the plainest first."""

    def close(self) -> None:  # noqa: B027
        """Ends whatever it has started."""


def repeat(way: Way, seconds: float) -> tuple[int, float]:
    """Runs for that long, but at least once. Gives the runs and their time."""
    run, clock, runs = way.run, time.perf_counter, 0
    start = clock()
    while True:
        run()
        runs += 1
        if (passed := clock() - start) >= seconds:
            return runs, passed


def best_time(way: Way, trials: int, to_beat: float) -> float:
    best = math.inf
    for _ in range(trials):
        runs, passed = repeat(way, TRIAL_SECONDS)
        best = min(best, passed / runs)
        if best > HOPELESS * to_beat:
            break
    return best


def fastest_way(peer: Peer, problem: Problem) -> tuple[str, Way]:
    """A later way that fails, or disagrees with the first, is named and left out."""
    (best_name, make), *others = peer.ways(problem).items()
    best = make()
    if not others:
        return best_name, best
    expected = best.fresh_result().copy()
    tolerance = AGREEMENT * np.abs(expected).max()
    least = best_time(best, peer.trials, math.inf)
    for name, make in others:
        try:
            way = make()
            if not np.abs(way.fresh_result() - expected).max() <= tolerance:
                raise ArithmeticError("its result differs")
        except Exception as error:
            print(f"{peer.title}, {name}: left out: {error!r}", file=sys.stderr)
            continue
        if (seconds := best_time(way, peer.trials, least)) < least:
            best_name, best, least = name, way, seconds
    return best_name, best
