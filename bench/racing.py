"""What the Python benchmarks share: the source tree's package, a private daemon, and taking turns."""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "client/python"))

import linalgd  # noqa: E402

__all__ = ["ROUNDS", "linalgd", "median_seconds", "parser_of", "private_box"]

ROUNDS = 5
TURN_SECONDS = 0.03


def take_turn(run: Callable[[], Any]) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < TURN_SECONDS:
        run()
        count += 1
    return elapsed / count


def seconds_each(run: Callable[[], Any], rest: float) -> float:
    """Rests until the last library's threads have stopped spinning. Short runs then get a turn to warm up."""
    time.sleep(rest)
    seconds = take_turn(run)
    return take_turn(run) if seconds < TURN_SECONDS else seconds


def median_seconds(
    runs: Mapping[str, Callable[[], Any]], rest: float, rounds: int = ROUNDS
) -> dict[str, float]:
    """The runs take turns."""
    turns = [{name: seconds_each(run, rest) for name, run in runs.items()} for _ in range(rounds)]
    return {name: statistics.median(one[name] for one in turns) for name in runs}


@contextlib.contextmanager
def private_box(program: str) -> Iterator[linalgd.Box]:
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/socket"
        command = [program, "--listen", address, "--devices", "cpu"]
        environment = {**os.environ, "XDG_STATE_HOME": folder}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                if not any("ready" in line for line in daemon.stderr or ()):
                    sys.exit(f"{program} did not start")
                with linalgd.connect(address) as box:
                    yield box
            finally:
                daemon.terminate()


def parser_of(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--daemon", default=str(ROOT / "build/bin/linalgd"))
    parser.add_argument("--only", default="", help="a part of the cases' names")
    return parser
