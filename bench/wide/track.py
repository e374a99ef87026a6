"""Where cases are raced: a private daemon, the entrants, and a folder in memory for their files."""

from __future__ import annotations

import importlib.util
import math
import os
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from . import race
from .case import Case
from .entrant import Entrant
from .inputs import Inputs


class Track(ExitStack):
    def __init__(self, build: Path, peers: list[str]) -> None:
        super().__init__()
        self._build, self._peers = build.resolve(), list(filter(importlib.util.find_spec, peers))
        self._entrants: dict[tuple[str, float], Entrant] = {}

    def __enter__(self) -> Track:
        with ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
            self._address, self._folder = f"unix:{home}/socket", Path(home, "files")
            self._folder.mkdir()
            self._inputs = Inputs(self._folder)
            command = [str(self._build / "bin/linalgd"), "--listen", self._address, "--devices", "cpu"]
            environment = {**os.environ, "XDG_STATE_HOME": home}
            environment.pop("OPENBLAS_NUM_THREADS", None)
            daemon = stack.enter_context(
                subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(daemon.terminate)
            if not any("ready" in line for line in daemon.stderr or ()):
                raise SystemExit(f"{command[0]} did not start")
            self.push(stack.pop_all())
        return self

    def entrant(self, name: str, blas_threads: float = math.inf) -> Entrant:
        """Starts it at its first use."""
        if (name, blas_threads) not in self._entrants:
            entrant = Entrant(name, self._build, self._address, self._folder, blas_threads)
            self._entrants[name, blas_threads] = self.enter_context(closing(entrant))
            entrant.call("__repr__")  # so that it does not start beside another's turn
        return self._entrants[name, blas_threads]

    def race(self, case: Case, effort: float) -> race.Result:
        self._inputs.provide(case)
        # A batch is spread over the cores, and threads within one small matrix would only slow it down.
        threads = 1 if case.is_batch else math.inf
        names = [name for name in case.peers if name in self._peers and case.work.ways_of(name)]
        peers = [self.entrant(name, math.inf if name == "torch" else threads) for name in names]
        return race.race(case, self.entrant("linalgd"), peers, effort)
