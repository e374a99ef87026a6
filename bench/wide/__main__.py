"""Races linalgd against the fastest of NumPy with SciPy, PyTorch and jitted JAX, over the whole product.

A figure is a speed-up: the best peer's time over linalgd's. Peers that are not installed are left out.
"""

from __future__ import annotations

import os

# The workers get their own. This process's threads must not spin beside theirs.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import csv
import statistics
import sys
from pathlib import Path

from . import ROOT
from .groups import GROUPS, cases_of
from .race import Result
from .track import Track

COLUMNS = ["group", "case", "speed_up", *Result._fields]
WORST = 3


def arguments_of() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.wide", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default all but riccati")
    parser.add_argument("--only", default="", help="a part of the cases' names")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sizes")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the number of rounds")
    parser.add_argument("--peers", default="numpy,torch,jax")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--details", default=os.devnull, help="a CSV file for every case")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    return arguments


def summary(name: str, speed_ups: dict[str, float]) -> str:
    group, worst = GROUPS[name], sorted(speed_ups, key=speed_ups.__getitem__)[:WORST]
    mean, least = statistics.geometric_mean(speed_ups.values()), speed_ups[worst[0]]
    verdict = "met" if mean >= group.mean and least >= group.worst else "MISSED"
    head = f"{name}: {len(speed_ups)} cases, geometric mean {mean:.2f}, worst {least:.2f}"
    lines = [f"{head}; goal {group.mean:.3g}, {group.worst:.3g}: {verdict}"]
    return "\n".join(lines + [f"{speed_ups[case]:10.2f}  {case}" for case in worst])


def main() -> int:
    arguments, summaries, failures = arguments_of(), [], 0
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    with Track(arguments.build, arguments.peers.split(",")) as track, open(arguments.details, "w") as file:
        details = csv.writer(file, lineterminator="\n")
        details.writerow(COLUMNS)
        for name in arguments.groups or [name for name in GROUPS if name != "riccati"]:
            speed_ups = {}
            for case in (case for case in cases_of(name, arguments.seed) if arguments.only in str(case)):
                try:
                    result = track.race(case, arguments.effort)
                except RuntimeError as error:
                    print(f"{name}: {case}: FAILED: {error}", flush=True)
                    failures += 1
                    continue
                speed_ups[str(case)] = result.speed_up
                details.writerow([name, case, f"{result.speed_up:.4g}", *result])
                file.flush()
                times = (
                    f"{result.seconds * 1e3:10.3f} ms {result.peer_seconds * 1e3:10.3f} ms {result.peer:5}"
                )
                without = f"  (without {result.left_out})" if result.left_out else ""
                print(f"{result.speed_up:7.2f} {times}  {case}{without}", flush=True)
            if speed_ups:
                summaries.append(summary(name, speed_ups))
    print("", *summaries, f"{failures} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
