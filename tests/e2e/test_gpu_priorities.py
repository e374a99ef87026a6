"""Short work passes long work on a GPU, and nobody pays for another's kernel. On the simulated CUDA."""

import numpy as np
import pytest
from daemons import wait_until
from wire import decode

GPU = "cuda:0"
SMALL = np.eye(70)
# Long by its chain of steps on a GPU, and yet quick on the simulator.
LONG = {"op": "eig", "inputs": [np.diag(np.arange(400.0))]}


@pytest.fixture
def hold_file(tmp_path):
    return tmp_path / "hold"


@pytest.fixture
def daemon(start_simulated, hold_file):
    yield start_simulated(devices=GPU, env={"LADSIM_HOLD_FILE": str(hold_file)})
    hold_file.unlink(missing_ok=True)


def wait_for_held(daemon, count):
    wait_until(lambda: daemon.counters()["streams_held"] == count)
    return daemon.counters()["urgent_streams_held"]


def charges(daemon):
    return {user["name"]: user["devices"][0]["busy_us"] for user in daemon.status()["users"]}


def test_a_short_job_passes_a_long_one(daemon, hold_file):
    hold_file.write_text("only streams of the least priority")
    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        long_job = ada.send("run", **LONG)
        assert wait_for_held(daemon, 1) == 0
        assert (decode(bob.run("matmul", SMALL, SMALL, timeout_ms=20000)["outputs"][0]) == SMALL).all()
        assert wait_for_held(daemon, 1) == 0
        hold_file.unlink()
        ada.wait(long_job)


@pytest.mark.parametrize(
    "second, urgent", [({"op": "matmul", "inputs": [SMALL] * 2}, 1), (LONG, 0)], ids=["short", "long"]
)
def test_nobody_is_charged_while_behind_another_users_kernel(daemon, hold_file, second, urgent):
    hold_file.touch()
    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        first_job = ada.send("run", **LONG)
        wait_for_held(daemon, 1)
        second_job = bob.send("run", **second)
        assert wait_for_held(daemon, 2) == urgent
        start = charges(daemon)["ada"]
        wait_until(lambda: charges(daemon)["ada"] > start + 200_000)
        assert charges(daemon)["bob"] == 0
        assert daemon.status()["devices"][0]["busy_us"] <= charges(daemon)["ada"]
        hold_file.unlink()
        ada.wait(first_job)
        times = bob.wait(second_job)["time_us"]
    assert times["compute"] <= charges(daemon)["bob"]
    assert times["queue"] + times["transfer"] + times["compute"] >= 200_000
