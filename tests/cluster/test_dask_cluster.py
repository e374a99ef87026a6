"""linalgd.dask on a real cluster of two boxes, which die in several ways."""

import os
import re
import signal
import socket
import struct

import dask
import dask.array as da
import linalgd
import linalgd.dask as ld
import numpy as np
import pytest
from daemons import Daemon, wait_until
from dask_rig import HTTP, MANUAL, SETTINGS, Box
from distributed import Client, Event, LocalCluster
from wire import positive_definite

A = positive_definite(240)
CUTS = (30, 45, 15, 30, 70, 50)
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture(scope="module")
def cluster():
    how = {"host": "127.0.0.1", "dashboard_address": HTTP, "scheduler_kwargs": {"dashboard": False}}
    with dask.config.set(SETTINGS), LocalCluster(n_workers=0, **how) as local, Client(local) as client:
        boxes = [Box(name, Daemon(), local.scheduler_address) for name in ("box1", "box2")]
        yield client, boxes
        for box in boxes:
            box.kill_worker()
            box.daemon.exit_status = box.daemon.process.poll() or 0
            box.daemon.stop()


@pytest.fixture
def boxes(cluster):
    client, both = cluster
    for box in both:
        box.revive()
    client.wait_for_workers(2, timeout=120)
    return both


@pytest.fixture
def dask_client(cluster, boxes):
    yield cluster[0]
    cluster[0].register_plugin(ld.DaemonPlugin())


def blocked(gate=None):
    """A Cholesky factor, and its product with itself. The right half of the input waits for the gate."""
    a = da.from_array(A, (CUTS, CUTS))
    if gate:
        zero = da.from_delayed(dask.delayed(lambda: np.array(float(not gate.wait())))(), (), float)
        a = da.concatenate([a[:, :120], a[:, 120:] + zero], axis=1)
    factor = ld.cholesky(a)
    return da.stack([factor, ld.matmul(factor, factor.T)])


def is_right(result):
    return np.allclose(result, [np.linalg.cholesky(A), A], rtol=0, atol=1e-10)


def work_on(boxes, lazy):
    before = [box.jobs_done for box in boxes]
    return lazy.compute(), [box.jobs_done - count for box, count in zip(boxes, before, strict=True)]


def stop_midway(client, boxes):
    """Starts the work, and freezes a daemon that has done some. Returns once its worker waits for more."""
    before, gate = {box: box.jobs_done for box in boxes}, Event()
    future = client.compute(blocked(gate))
    box = wait_until(lambda: next((one for one in boxes if one.jobs_done >= before[one] + 15), None), "work")
    box.daemon.process.send_signal(signal.SIGSTOP)
    gate.set()
    address = next(at for at, one in client.scheduler_info()["workers"].items() if one["name"] == box.name)

    def is_waiting():
        stacks = client.call_stack(keys=client.processing([address])[address]).get(address, {})
        return any("linalgd/_link.py" in line for stack in stacks.values() for line in stack)

    wait_until(is_waiting, "a task to be inside a call to the daemon")
    assert not future.done()
    return future, box


def test_both_daemons_work_on_blocks_and_on_batches(boxes):
    result, jobs = work_on(boxes, blocked())
    assert is_right(result) and min(jobs) > 0
    batch = positive_definite(6, 200)
    result, jobs = work_on(boxes, ld.inv(da.from_array(batch, (9, 6, 6))))
    assert np.allclose(result, np.linalg.inv(batch)) and min(jobs) > 0


def test_a_block_goes_to_each_box_once_at_most(dask_client):
    def count_uploads(dask_worker):
        def put(box, chunk, original=linalgd.Box.put):
            uploads.append(chunk.tobytes())
            return original(box, chunk)

        uploads = dask_worker.uploads = []
        linalgd.Box.put = put

    dask_client.run(count_uploads)
    assert np.allclose(ld.cholesky(da.from_array(A, 40)).compute(), np.linalg.cholesky(A))
    uploads = dask_client.run(lambda dask_worker: dask_worker.uploads).values()
    assert sum(map(len, uploads)) >= 21 and all(len(set(one)) == len(one) for one in uploads)


def test_a_failed_matrix_reaches_the_client_as_linalgerror(boxes):
    with pytest.raises(np.linalg.LinAlgError, match=r"not positive definite.*\[0:30, 0:30\]"):
        ld.cholesky(da.from_array(-A, 30)).compute()


def test_the_manuals_first_example(dask_client, capsys):
    with dask.config.set(dask.config.collect_env({"DASK_SCHEDULER_ADDRESS": dask_client.scheduler.address})):
        exec(EXAMPLES[0], {})
    assert capsys.readouterr().out.splitlines() == ["True", "True", "(2000, 8, 1)"]


def test_the_manuals_plugin_overrides_the_environment(dask_client, boxes):
    first = boxes[0].daemon.address
    exec(EXAMPLES[1], {"client": dask_client, "ld": ld, "first_address": first, "second_address": first})
    result, jobs = work_on(boxes, blocked())
    assert is_right(result) and jobs[0] > 0 and jobs[1] == 0


def test_a_worker_without_a_daemon_passes_its_tasks_on_unless_they_are_pinned(dask_client, boxes, tmp_path):
    addresses = {"box1": f"unix:{tmp_path}/s", "127.0.0.1": boxes[0].daemon.address}
    dask_client.register_plugin(ld.DaemonPlugin(addresses))
    lazy = ld.inv(da.from_array(np.arange(1.0, 13).reshape(12, 1, 1), 1))
    result, jobs = work_on(boxes, lazy)
    assert np.allclose(result.ravel(), 1 / np.arange(1, 13)) and jobs[0] >= 12 and jobs[1] == 0
    with pytest.raises(ConnectionError, match=tmp_path.name):
        dask_client.compute(ld.inv(np.eye(2)), workers=["box1"]).result(120)


def test_a_daemon_alone_dies_midway_and_is_used_again_once_back(dask_client, boxes):
    future, victim = stop_midway(dask_client, boxes)
    victim.kill_daemon()
    assert is_right(future.result(120))
    victim.revive()
    result, jobs = work_on(boxes, ld.inv(da.from_array(positive_definite(2, 40), (1, 2, 2))))
    assert min(jobs) > 0


def test_a_daemon_is_stopped_in_good_order_midway(dask_client, boxes):
    future, victim = stop_midway(dask_client, boxes)
    victim.daemon.process.terminate()
    victim.daemon.process.send_signal(signal.SIGCONT)
    assert is_right(future.result(120))
    assert victim.daemon.process.wait(60) == 0


def test_every_daemon_dies_midway_and_one_restarts(dask_client, boxes):
    def misses():
        times = dask_client.run(lambda dask_worker: dask_worker.plugins["linalgd"]._binding._absent_since)
        return all(times.values())

    dask_client.register_plugin(ld.DaemonPlugin())
    future, victim = stop_midway(dask_client, boxes)
    for box in boxes:
        box.kill_daemon()
    wait_until(misses, "both workers to miss their daemons")
    victim.revive()
    assert is_right(future.result(120))


def test_when_no_daemon_comes_back_the_client_is_told(dask_client, boxes):
    dask_client.register_plugin(ld.DaemonPlugin(patience=0.2))
    future, _ = stop_midway(dask_client, boxes)
    for box in boxes:
        box.kill_daemon()
    with pytest.raises(ConnectionError, match="socket"):
        future.result(120)


def test_a_task_that_brings_down_every_daemon_comes_to_an_end(dask_client, boxes):
    def fatal(a):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(os.environ["LINALGD_ADDRESS"].removeprefix("unix:"))
            pid = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        os.kill(pid, signal.SIGKILL)
        return -a

    def has_ended():
        for box in boxes:
            box.revive()
        return future.done()

    dask_client.register_plugin(ld.DaemonPlugin())
    future = dask_client.compute(ld.map_matrices(fatal, np.eye(2), outputs=[((2, 2), float)])[0])
    wait_until(has_ended, "the task to be given up")
    with pytest.raises(linalgd.errors.DisconnectedError):
        future.result()


def test_a_whole_box_dies_midway(dask_client, boxes):
    future, victim = stop_midway(dask_client, boxes)
    victim.kill_worker()
    victim.kill_daemon()
    assert is_right(future.result(120))
