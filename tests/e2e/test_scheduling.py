"""Cancellation, deadlines, priority and weights, judged by order and by counts, never by a clock."""

import os

import numpy as np
import pytest
from daemons import wait_until
from wire import positive_definite

A = positive_definite(4)
ONE_CORE = "[daemon]\ncpu_threads = 1\n"


def start_endless_batch(client, **args):
    """Minutes of work in slices of milliseconds."""
    client.start("random", options={"shape": [300, 1, 1, 2**12]}, keep=["x"])
    client.start("random", options={"shape": [300, 2**12, 1]}, keep=["y"])
    client.start("random", options={"shape": [300, 1, 1, 1, 1]}, keep=["c"])
    return client.start("matmul", "x", "y", "c", keep=["z"], **args)


def test_cancel_answers_a_waiting_job_and_fails_its_names(client):
    client.promise("a", A)
    job, follower = client.start("cholesky", "a", keep=["l"]), client.send("get", name="l")
    assert client.call("cancel", id=job) == {"cancelled": True}
    assert client.refusal(job).code == client.refusal(follower).code == "cancelled"
    assert client.call("cancel", id=job) == {"cancelled": False}


def test_deadlines_hold_for_jobs_and_gets(client):
    client.promise("a", A)
    for request in client.start("cholesky", "a", timeout_ms=20), client.send("get", name="a", timeout_ms=0):
        assert client.refusal(request).code == "deadline_exceeded"
    assert "outputs" in client.run("cholesky", A, timeout_ms=60_000)


def test_cancel_stops_a_running_batch_at_the_next_slice(start_daemon):
    daemon = start_daemon()
    with daemon.connect("ada") as client:
        job = start_endless_batch(client, stream="s")
        client.outfeed()
        assert client.call("cancel", id=job)["cancelled"]
        assert client.refusal(job).code == "cancelled"
        last = client.outfeeds[-1]["offset"] if client.outfeeds else 0
        assert last < 300**3 / 2
        client.outfeeds.clear()
        wait_until(lambda: client.call("status")["jobs"]["running"] == 0)
        assert not client.outfeeds
    wait_until(lambda: daemon.memory_of("ada") == 0)


def test_the_longest_job_is_a_setting(start_daemon):
    with start_daemon("[limits]\nmax_job_time = 100ms").connect() as client:
        assert "max_job_time" in client.refusal(start_endless_batch(client)).message
        assert client.refusal(client.start("eig", np.eye(1500))).code == "too_large"


def test_a_short_job_passes_a_batch(start_daemon):
    with start_daemon(ONE_CORE).connect() as client:
        batch = start_endless_batch(client, stream="s")
        client.outfeed()
        client.run("cholesky", positive_definite(100))
        assert client.call("cancel", id=batch)["cancelled"]


def test_priority_orders_a_users_own_jobs(start_daemon):
    with start_daemon(ONE_CORE).connect() as client:
        deliver = client.promise("a", positive_definite(100))
        jobs = {client.start("cholesky", "a", keep=["l"], priority=p): p for p in (0, 5, -3, 9, 1, 2)}
        deliver()
        for job in jobs:
            client.wait(job)
        assert [jobs[job] for job in client.order if job in jobs] == [9, 5, 2, 1, 0, -3]


def test_users_are_served_by_weight_whatever_their_priority_and_connections(start_daemon):
    daemon = start_daemon(ONE_CORE + "[user bob]\nweight = 3")
    clients = [daemon.connect(user) for user in ["ada"] * 4 + ["bob"]]
    for client in clients:
        start_endless_batch(client, stream="s", priority=100 if client is not clients[-1] else 0)

    def served():
        return np.array(
            [user["devices"][0]["busy_us"] for user in daemon.status()["users"] if user["name"] != "admin"]
        )

    # The jobs that make the inputs run in the other lane.
    wait_until(lambda: daemon.status()["jobs"]["done"] == 3 * len(clients))
    first = served()
    wait_until(lambda: (served() - first).sum() > 1e6)
    start = served()
    wait_until(lambda: (served() - start).sum() > 1e6)
    ada, bob = served() - start
    assert 2.4 < bob / ada < 3.75
    for client in clients:
        client.socket.close()


def test_cancel_finds_each_request_whatever_came_and_went_between(client):
    deliver = client.promise("late", np.ones(1))
    client.call("open", channel="waiting", infeed=["x"], outfeed=["x"])
    client.notify("infeed", channel="waiting", tensors=["late"])
    jobs = [client.start("negative", "late") for _ in range(40)]
    assert not client.call("cancel", id=0)["cancelled"]
    jobs += [client.send("close", channel="waiting"), *(client.start("negative", "late") for _ in range(40))]
    for job in np.random.default_rng(0).permutation(jobs[::2]).tolist():
        assert client.call("cancel", id=job)["cancelled"]
        assert client.refusal(job).code == "cancelled"
        assert not client.call("cancel", id=job)["cancelled"]
    deliver()
    for job in jobs[1::2]:
        assert client.wait(job)["outputs"] and not client.call("cancel", id=job)["cancelled"]


def test_workers_keep_to_their_own_cores_only_for_slices(start_daemon):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("no worker gets a core of its own here")
    daemon = start_daemon()

    def confined():
        masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir(daemon.proc / "task")]
        return [core for mask in masks if mask != cores for core in mask]

    with daemon.connect() as client:
        client.run("random", options={"shape": [4000, 16, 16]}, keep=["a"])
        client.run("eigh", np.eye(3))
        assert confined() == []
        client.run("matmul", "a", "a", keep=["b"])
        homes = confined()
        assert len(set(homes)) == len(homes) >= 2
        client.run("eigh", np.eye(3))
        assert len(confined()) == len(homes) - 1
