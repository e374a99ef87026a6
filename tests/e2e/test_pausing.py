"""Long jobs give way and can be stopped. A job that crawls through LAPACK stands in for one of hours."""

import socket
import struct

import numpy as np
import pytest
from daemons import wait_until
from service import INTERPOSED, holding
from wire import decode, positive_definite

RNG = np.random.default_rng(0)
SQUARE = RNG.standard_normal((160, 160))
DEFINITE = positive_definite(700)
LOWER = np.linalg.cholesky(DEFINITE)


class Rig:
    """While `crawl` exists, each Householder reflector takes milliseconds."""

    def __init__(self, start_daemon, folder, config="", **env):
        self.crawl = folder / "crawl"
        self.daemon = start_daemon(config, env={**INTERPOSED, "LAD_TEST_CRAWL": str(self.crawl), **env})

    def start_crawling(self, client, op="eig", *inputs, **args):
        before = self.reflectors()
        self.crawl.touch()
        job = client.start(op, *(inputs or [SQUARE]), **args)
        wait_until(lambda: self.reflectors() > before)
        return job

    def reflectors(self):
        return self.crawl.stat().st_size if self.crawl.exists() else 0

    def running(self):
        return self.daemon.status()["jobs"]["running"]

    def busy(self):
        return {user["name"]: user["devices"][0]["busy_us"] for user in self.daemon.status()["users"]}


@pytest.fixture
def start_rig(start_daemon, tmp_path):
    yield lambda config="", **env: Rig(start_daemon, tmp_path, config, **env)
    (tmp_path / "crawl").unlink(missing_ok=True)


@pytest.fixture
def rig(start_rig):
    return start_rig()


def test_a_neighbours_long_jobs_pass_and_change_no_bit(rig):
    with rig.daemon.connect("ada") as ada, rig.daemon.connect("bob") as bob:
        alone = ada.run("eig", SQUARE)["outputs"]
        job = rig.start_crawling(ada)
        for _ in range(3):
            assert np.allclose(bob.compute("cholesky", DEFINITE), LOWER)
        assert rig.running() == 1
        rig.crawl.unlink()
        assert ada.wait(job)["outputs"] == alone


def test_a_users_own_urgent_job_passes(rig):
    with rig.daemon.connect("ada") as ada:
        job = rig.start_crawling(ada)
        assert np.allclose(ada.compute("cholesky", DEFINITE, priority=1), LOWER)
        assert ada.call("cancel", id=job)["cancelled"]


@pytest.mark.parametrize("how", ["cancel", "deadline", "reset", "admin"])
def test_a_running_and_a_paused_job_end_and_free_their_memory(rig, how):
    ada = rig.daemon.connect("ada")
    limit = {"timeout_ms": 700} if how == "deadline" else {}
    jobs = [rig.start_crawling(ada, priority=priority, **limit) for priority in (0, 1)]
    if how != "deadline":
        wait_until(lambda: rig.running() == 2)
    if how == "cancel":
        assert all(ada.call("cancel", id=job)["cancelled"] for job in jobs)
    elif how == "reset":
        ada.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        ada.socket.close()
    elif how == "admin":
        with rig.daemon.connect("admin") as admin:
            admin.call("cancel_user", user="ada")
    wait_until(lambda: rig.running() == 0 and rig.daemon.memory_of("ada") == 0, seconds=20)
    assert rig.reflectors() < 5000  # a small part of either job's
    ada.socket.close()
    rig.crawl.unlink()
    with rig.daemon.connect("bob") as bob:
        assert np.allclose(
            np.sort_complex(bob.compute("eig", SQUARE)), np.sort_complex(np.linalg.eigvals(SQUARE))
        )


def test_long_jobs_advance_by_weight(start_rig):
    rig = start_rig("[user bob]\nweight = 3")
    with rig.daemon.connect("ada") as ada, rig.daemon.connect("bob") as bob:
        jobs = {client: rig.start_crawling(client) for client in (ada, bob)}
        wait_until(lambda: rig.running() == 2)
        start = rig.busy()
        end = wait_until(lambda: (now := rig.busy())["ada"] > start["ada"] + 400_000 and now)
        assert 2.4 < (end["bob"] - start["bob"]) / (end["ada"] - start["ada"]) < 3.75
        assert all(client.call("cancel", id=job)["cancelled"] for client, job in jobs.items())


def test_max_job_time_stops_one_long_call_and_counts_no_pause_or_wait(start_rig):
    rig = start_rig("[daemon]\ncpu_threads = 1\n[limits]\nmax_job_time = 700ms")
    with rig.daemon.connect("ada") as ada:
        paused = rig.start_crawling(ada)
        urgent = [ada.start("eig", SQUARE + shift, priority=1) for shift in (1, 2)]
        for job in urgent:
            assert "max_job_time" in ada.refusal(job).message
        rig.crawl.unlink()
        assert ada.wait(paused)["time_us"]["queue"] > 1_300_000


def test_a_job_outwaits_memory_wait_for_what_the_job_that_gave_way_holds(start_rig):
    rig = start_rig("[limits]\nuser_memory = 16M\nmemory_wait = 20ms")
    with rig.daemon.connect("ada") as ada, rig.daemon.connect("ada") as other:
        ada.call("put", name="@a", tensor=DEFINITE)
        first = rig.start_crawling(ada, "qr", "@a", keep=["q", "r"])
        ada.send("free", names=["q", "r"])
        urgent = other.start("qr", "@a", priority=1)
        start = rig.reflectors()
        wait_until(lambda: rig.reflectors() > start + 100)
        assert rig.running() == 1
        rig.crawl.unlink()
        ada.wait(first)
        assert np.allclose(np.matmul(*map(decode, other.wait(urgent)["outputs"])), DEFINITE)


def test_the_other_jobs_of_a_merged_batch_outlive_a_cancelled_one(start_rig):
    rig = start_rig(LINALGD_SIMD="baseline")  # wider kernels make these reflectors without LAPACK
    a, sides = RNG.standard_normal((700, 300)), RNG.standard_normal((4, 700))
    with rig.daemon.connect("ada") as ada:
        deliver = ada.promise("a", a)
        jobs = [ada.start("lstsq", "a", side) for side in sides]
        rig.crawl.touch()
        deliver()
        wait_until(lambda: rig.reflectors() and rig.running() == 4)
        for job in jobs[0], jobs[2]:
            assert ada.call("cancel", id=job)["cancelled"]
            wait_until(lambda job=job: rig.running() == (3 if job == jobs[0] else 2))
        rig.crawl.unlink()
        for at in 1, 3:
            assert np.allclose(
                decode(ada.wait(jobs[at])["outputs"][0]), np.linalg.lstsq(a, sides[at], rcond=None)[0]
            )
        assert ada.call("status")["jobs"]["merged"] == 2


def test_a_stop_ends_running_and_paused_jobs(start_rig):
    rig = start_rig("[limits]\ndrain_timeout = 50ms")
    with rig.daemon.connect("ada") as ada, rig.daemon.connect("bob") as bob:
        jobs = {client: rig.start_crawling(client) for client in (ada, bob)}
        wait_until(lambda: rig.running() == 2)
        rig.daemon.process.terminate()
        assert all(client.refusal(job).code == "unavailable" for client, job in jobs.items())
    assert rig.daemon.process.wait(60) == 0 and "still running" not in rig.daemon.log


def test_a_library_without_pause_points_gets_a_warning(rig, start_daemon):
    assert "cannot be paused" in start_daemon(env={**INTERPOSED, "LAD_TEST_SYMBOLIC": "1"}).log
    assert "cannot be paused" not in rig.daemon.log


def test_every_core_gets_a_worker_and_openblas_no_more_callers_than_it_has_buffers(start_daemon, tmp_path):
    hold, a = tmp_path / "hold", positive_definite(70)
    env = holding(hold)
    daemon = start_daemon("[daemon]\ncpu_threads = 150\nmerge_jobs = no", env=env)
    hold.touch()
    with daemon.connect("ada") as ada:
        jobs = [ada.start("cholesky", a) for _ in range(150)]
        wait_until(lambda: ada.call("status")["jobs"]["running"] == 150)
        wait_until(lambda: hold.stat().st_size > 46)
        most = int(daemon.log.split("MAX_THREADS=")[1].split(";")[0])
        assert hold.stat().st_size <= most - 2
        hold.unlink()
        assert all(np.allclose(decode(ada.wait(job)["outputs"][0]), np.linalg.cholesky(a)) for job in jobs)


def test_a_gpu_gets_no_further_step_of_a_cancelled_product(start_simulated, tmp_path):
    hold, a = tmp_path / "hold", np.diag(np.arange(1500.0))
    env = {"LADSIM_HOLD_FILE": str(hold), "LADSIM_MODELS": "T4"}
    daemon = start_simulated("gpu_step = 5ms", devices="cuda:0", env=env)

    def products():
        return daemon.counters().get("cublasGemmEx_64", 0)

    with daemon.connect("ada") as ada:
        ada.call("put", name="a", tensor=a)
        start = products()
        assert (ada.compute("matmul", "a", "a") == a * a).all()
        steps = products() - start
        hold.touch()
        job = ada.start("matmul", "a", "a")
        wait_until(lambda: daemon.counters()["streams_held"] == 1)
        assert ada.call("cancel", id=job)["cancelled"]
        ada.call("status")
        hold.unlink()
        wait_until(lambda: ada.call("status")["jobs"]["running"] == 0)
        assert steps >= 8 and products() - start - steps == 1


@pytest.mark.parametrize("gpus", [False, True], ids=["cpu", "simulated"])
def test_random_long_jobs_of_three_users_end_right_or_cancelled(start_daemon, start_simulated, gpus):
    daemon = (
        start_simulated("gpu_step = 1ms", devices="cuda:0", env={"LADSIM_MODELS": "T4"})
        if gpus
        else start_daemon()
    )
    rng = np.random.default_rng(1)
    big = positive_definite(1000) if gpus else DEFINITE
    cases = [
        ("matmul", [big, big], big @ big),
        ("solve", [big, big], np.eye(len(big))),
        ("inv", [big], np.linalg.inv(big)),
    ]
    if not gpus:
        cases += [("cholesky", [big], LOWER), ("eigh", [big], np.linalg.eigvalsh(big))]
    clients = [daemon.connect(user) for user in ("ada", "bob", "admin")]
    started = []
    for client in clients:
        client.call("put", name="a", tensor=big)
    for _ in range(9 if gpus else 20):
        client, (op, inputs, expected) = clients[rng.integers(3)], cases[rng.integers(len(cases))]
        job = client.start(op, *["a"] * len(inputs), priority=int(rng.integers(3)))
        started.append([client, job, expected, False])
        client.call("status")
    for entry in started:
        victim = started[rng.integers(len(started))]
        if rng.random() < 0.4 and not victim[3]:
            victim[3] = victim[0].call("cancel", id=victim[1])["cancelled"]
        client, job, expected, cancelled = entry
        if cancelled:
            assert client.refusal(job).code == "cancelled"
        else:
            assert np.allclose(decode(client.wait(job)["outputs"][0]), expected)
    for client in clients:
        client.socket.close()
    wait_until(lambda: daemon.status()["memory"]["used"] == 0)
