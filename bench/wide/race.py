"""One case: every way is tried and checked, and then linalgd and the best peers take turns."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from . import unique
from .case import Case
from .entrant import LONG_SECONDS, Entrant, Trial

# A way that is this many times slower than the best peer's is not raced.
HOPELESS = 1.4
MOST_RIVALS = 2
TURN_SECONDS = 0.01
ROUNDS = 5
RACE_SECONDS = 1.0  # for all rounds together; a longer case gets fewer
ONCE_SECONDS = 2.0  # a run that takes this long is not repeated


class Runner(NamedTuple):
    entrant: Entrant
    way: int
    trial: Trial


class Result(NamedTuple):
    seconds: float
    peer_seconds: float
    peer: str
    way: str
    left_out: str  # the peers that failed or disagreed, and why

    @property
    def speed_up(self) -> float:
        return self.peer_seconds / self.seconds


def runners_of(entrant: Entrant, case: Case) -> list[Runner]:
    return [Runner(entrant, way, trial) for way, trial in enumerate(entrant.call("prepare", case))]


def checked_rivals(ours: Runner, peers: list[Entrant], case: Case) -> tuple[list[Runner], list[str]]:
    """The first way of the first peer is the reference."""
    rivals, left_out = [], []
    for peer in peers:
        try:
            rivals += runners_of(peer, case)
        except RuntimeError as error:
            left_out.append(f"{peer.name}: {error}")
    if not rivals:
        raise RuntimeError(f"no peer ran it: {'; '.join(left_out)}")
    expected = rivals[0].trial.digests
    if not unique.agree(ours.trial.digests, expected, case.dtype):
        raise RuntimeError(f"its result differs from that of {rivals[0].entrant.name}")
    right = [one for one in rivals if unique.agree(one.trial.digests, expected, case.dtype)]
    differing = {one.entrant.name for one in rivals if not any(one is other for other in right)}
    return right, left_out + [f"{name}: its result differs" for name in differing]


def race(case: Case, linalgd: Entrant, peers: list[Entrant], effort: float) -> Result:
    """`effort` scales the rounds. With 0 the trials' times stand."""
    (ours,) = runners_of(linalgd, case)
    rivals, left_out = checked_rivals(ours, peers, case)
    rivals.sort(key=lambda one: one.trial.seconds)
    best = rivals[0].trial.seconds
    runners = [ours, *(one for one in rivals[:MOST_RIVALS] if one.trial.seconds < HOPELESS * best)]
    trials = [one.trial.seconds for one in runners]
    rounds = int(effort * min(ROUNDS, max(RACE_SECONDS / sum(trials), min(trials) < ONCE_SECONDS)))
    turns = [
        [
            one.entrant.call("turn", one.way, TURN_SECONDS, one.trial.seconds < LONG_SECONDS / 2)
            for one in runners
        ]
        for _ in range(rounds)
    ]
    seconds, *others = map(statistics.median, zip(*turns or [trials], strict=True))
    winner = runners[1 + others.index(min(others))]
    return Result(seconds, min(others), winner.entrant.name, winner.trial.way, "; ".join(left_out))
