"""A job that iterates may take any time, however small it is."""

import numpy as np
from daemons import wait_until
from test_metrics import ON, fetch

# Conjugate gradients neither converge on a matrix that is not Hermitian, nor overflow on this one for hours.
ENDLESS = ("cg", np.array([[1, 0.5], [-0.5, 1]]), np.array([1.0, 2]))
LIMIT = {"options": {"max_iterations": 2**31 - 1}}


def running(daemon):
    return daemon.status()["jobs"]["running"]


def test_it_holds_up_no_short_job_and_no_neighbour_and_can_be_cancelled(start_daemon):
    daemon = start_daemon("[daemon]\ncpu_threads = 1")
    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        job = ada.start(*ENDLESS, **LIMIT)
        wait_until(lambda: running(daemon) == 1)
        assert np.allclose(ada.compute("eigh", np.diag([2.0, 1]), options={"vectors": False}), [1, 2])
        assert np.allclose(bob.compute("cg", 2 * np.eye(3), np.ones(3)), 0.5)
        assert ada.call("cancel", id=job)["cancelled"]
        wait_until(lambda: running(daemon) == 0)


def test_max_job_time_stops_it(start_daemon):
    daemon = start_daemon("[limits]\nmax_job_time = 100ms")
    with daemon.connect() as client:
        assert (
            "ran for longer than this daemon's max_job_time"
            in client.refusal(client.start(*ENDLESS, **LIMIT)).message
        )
        wait_until(lambda: running(daemon) == 0)


def test_its_worker_is_not_taken_for_stuck(start_daemon):
    daemon = start_daemon(ON + "[limits]\nstuck_after = 400ms\nstuck_slowdown = 1")
    with daemon.connect("ada") as ada:
        job = ada.start(*ENDLESS, **LIMIT)
        wait_until(lambda: any(user["devices"][0]["busy_us"] > 600_000 for user in daemon.status()["users"]))
        assert fetch(daemon, "/health")[0] == 200
        assert ada.call("cancel", id=job)["cancelled"]
