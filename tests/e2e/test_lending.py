"""What a short job gets on an idle CPU, judged by threads, counts and bits."""

import os
import resource

import numpy as np
import pytest
from daemons import wait_until
from service import INTERPOSED
from wire import decode, positive_definite

RNG = np.random.default_rng(0)
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is no core to lend")


def threads(daemon, name):
    return [one for one in daemon.proc.glob("task/*") if (one / "comm").read_text().strip() == name]


def times_run(daemon, name):
    return sum(int((one / "schedstat").read_text().split()[2]) for one in threads(daemon, name))


def is_asleep(daemon):
    return all(one.read_text().rsplit(")")[-1].split()[0] == "S" for one in daemon.proc.glob("task/*/stat"))


@two_cores
@pytest.mark.parametrize(("config", "is_helped"), [("", True), ("cpu_threads = 1", False)])
def test_only_a_job_that_is_worth_it_gets_helpers_and_they_go_to_sleep(start_daemon, config, is_helped):
    daemon = start_daemon("[daemon]\n" + config)
    with daemon.connect() as client:
        client.run("matmul", np.eye(20), np.eye(20))
        assert not threads(daemon, "helper")
        client.run("matmul", np.eye(200), np.eye(200))
        assert bool(threads(daemon, "helper")) == is_helped
        client.run("matmul", np.eye(600), np.eye(600))
        wait_until(lambda: is_asleep(daemon))


@two_cores
def test_a_busy_cpu_lends_nothing_and_that_changes_no_bit(start_daemon, tmp_path):
    crawl = tmp_path / "crawl"
    daemon = start_daemon(env={**INTERPOSED, "LAD_TEST_CRAWL": str(crawl)})
    a, b, line = RNG.standard_normal((201, 201)), RNG.standard_normal((201, 130)), RNG.standard_normal(60_001)
    definite, batch = positive_definite(201), positive_definite(12, 500)
    jobs = [("matmul", a, b), ("matmul", a, a[0]), ("solve", a, b), ("cholesky", definite), ("lu", a)]
    jobs += [("inv", a), ("triangular_solve", definite, b), ("solve", batch, batch), ("matmul", batch, batch)]
    jobs += [("sum", line), ("cumulative_sum", line), ("exp", line), ("argsort", line[:20_000]), ("norm", a)]
    with daemon.connect() as client:
        crawl.touch()
        neighbour = client.start("eig", RNG.standard_normal((300, 300)))
        wait_until(lambda: crawl.stat().st_size > 0)
        beside = [client.run(*job)["outputs"] for job in jobs]
        assert not threads(daemon, "helper")
        assert client.call("cancel", id=neighbour)["cancelled"]
        wait_until(lambda: client.call("status")["jobs"]["running"] == 0)
        crawl.unlink()
        for job, expected in zip(jobs, beside, strict=True):
            assert all(client.run(*job)["outputs"] == expected for _ in range(3)), job[0]
        assert threads(daemon, "helper")


def test_the_loop_runs_a_repeated_job_only_for_a_lone_user(start_daemon):
    daemon, rounds = start_daemon(), 50

    def hand_overs(*clients):
        before = times_run(daemon, "cpu")
        for _ in range(rounds):
            for client in clients:
                client.run("add", "a", "a", keep=["b"])
        return times_run(daemon, "cpu") - before

    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        for client in ada, bob:
            client.call("put", name="a", tensor=np.ones(30_000))
        wait_until(lambda: hand_overs(ada) < rounds / 2)
        assert hand_overs(ada, bob) > rounds


def test_the_loop_is_not_caught_again_by_values_that_make_a_quick_plan_slow(start_daemon):
    daemon, rounds, on_workers = start_daemon("[daemon]\ncpu_threads = 1"), 20, 0
    with daemon.connect() as client:
        for name, scale in ("quick", 1), ("slow", 1e300):
            client.call("put", name=name, tensor=RNG.random(200_000) * scale)
        for _ in range(rounds):
            client.run("sin", "quick", keep=["y"])
            before = times_run(daemon, "cpu")
            client.run("sin", "slow", keep=["y"])
            on_workers += times_run(daemon, "cpu") > before
    assert on_workers > rounds / 2


def test_a_low_limit_on_the_stack_stops_no_kernel(start_daemon):
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, limits[1]))
    try:
        daemon = start_daemon()
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, limits)
    a = positive_definite(24, 40).astype(complex)
    with daemon.connect() as client:
        for batch in a[:2], a, a, a:
            assert np.allclose(client.compute("solve", batch, batch), np.eye(24))


@pytest.mark.parametrize("polls", [True, False])
def test_busy_poll_decides_whether_any_thread_spins(start_daemon, tmp_path, polls):
    yields = tmp_path / "yields"
    config = f"[daemon]\nbusy_poll = {'yes' if polls else 'no'}"
    with start_daemon(config, env={**INTERPOSED, "LAD_TEST_YIELDS": str(yields)}).connect() as client:
        assert ("busy_poll" in client.call("hello")["features"]) == polls
        yields.touch()
        for size in 10, 10**5, 10**5, 10**7, 10**7:
            client.run("full", options={"shape": [size]}, keep=["a"])
        wait_until(lambda: client.call("status") and (yields.stat().st_size > 0) == polls, seconds=20)


def test_peek_brings_the_data_of_small_kept_outputs(client):
    a = positive_definite(6)
    values, vectors = client.run("eigh", a, keep=["w", "v"], peek=True)["outputs"]
    assert np.array_equal(decode(values), client.get("w")) and "data" not in vectors
    assert "data" not in client.run("sum", "w", keep=["s"], peek=False)["outputs"][0]
    assert client.refused("run", op="sum", inputs=["w"], peek=1).code == "invalid_argument"


def test_peek_leaves_a_result_on_its_gpu(start_simulated):
    with start_simulated(devices="cuda:0,cpu").connect() as client:
        reply = client.run("sum", np.ones(3), keep=["s"], device="cuda:0", peek=True)
        assert "data" not in reply["outputs"][0] and client.get("s") == 3
