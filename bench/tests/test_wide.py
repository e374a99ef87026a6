"""The wide benchmark at tiny sizes. It needs SciPy, so scripts/check-python runs it. It judges no time."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench.wide.array_work import OPS
from bench.wide.case import Case, work
from bench.wide.groups import GROUPS, cases_of
from bench.wide.track import Track

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LINALGD_BUILD", ROOT / "build"))


@pytest.fixture(scope="module")
def track():
    with Track(BUILD, ["numpy"]) as track:
        yield track


def test_every_case_agrees_with_numpy_and_every_op_has_one(track):
    # The files' peers are pandas and pyarrow.
    cases = [case for name in GROUPS if name != "files" for case in cases_of(name, seed=1, tiny=True)]
    cases = [one for one in cases if "numpy" in one.peers and one.work.ways_of("numpy")]
    distinct = {(one.work.code, one.dtype[0], one.interface): one for one in cases}
    ran = set()
    for case in distinct.values():
        assert track.race(case, effort=0).left_out == "", case
        # A function inside an expression is not a job of its own.
        ran.update(track.entrant("linalgd").call("ops"), re.findall(r"\w+", case.work.code))
    assert set(OPS) - ran == set()


@pytest.mark.parametrize(
    "wrong", ["x + y * 1.001", "(x + y)[1:]", "x + y + np.nan", "np.where(x > 3, 0, x + y)"]
)
def test_a_wrong_result_is_caught(track, wrong):
    with pytest.raises(RuntimeError, match="its result differs"):
        track.race(Case(work("x + y", linalgd=wrong), (400, 400)), effort=0)


def test_a_peer_that_is_wrong_or_fails_cannot_win(track):
    result = track.race(Case(work("np.sort(x)", numpy="np.sort(x) ; x"), (300, 300)), effort=0)
    assert (result.way, result.left_out) == ("np.sort(x)", "numpy: its result differs")


def test_a_run_is_summed_up_and_drawn(tmp_path):
    def run(*words):
        return subprocess.run([sys.executable, "-B", "-m", *words], cwd=ROOT, check=True, capture_output=True)

    details, chart = tmp_path / "details.csv", tmp_path / "chart.svg"
    printed = run(
        "bench.wide", "tiny", "--peers=numpy", "--effort=0.2", "--build", BUILD, "--details", details
    )
    count = len(list(csv.DictReader(details.read_text().splitlines())))
    assert count == len(cases_of("tiny", 0))
    assert f"tiny: {count} cases, geometric mean".encode() in printed.stdout
    run("bench.wide.chart", details, chart)
    assert len(ElementTree.parse(chart).findall(".//{*}circle")) == count + 1
