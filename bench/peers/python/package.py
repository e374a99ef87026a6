"""The daemon through its Python package, with the defaults: NumPy arrays go in, and one comes back."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial

import linalgd
from ways import Peer, Problem, Way, Ways


class Package(Peer):
    title = f"linalgd {linalgd.__version__}"

    def __init__(self, name: str) -> None:
        self.connections = ExitStack()

    def round_trip(self, problem: Problem) -> Way:
        box = self.connections.enter_context(linalgd.connect(problem.address, token=problem.token))
        run = partial(box.run, problem.op, *problem.inputs)
        return Way(run, run)

    def ways(self, problem: Problem) -> Ways:
        return {"run": partial(self.round_trip, problem)}

    def close(self) -> None:
        self.connections.close()


start = Package
