"""/metrics and /health."""

import contextlib
import http.client
import os
import re
import shutil
import socket
import subprocess

import numpy as np
import pytest
from daemons import BUILD, Daemon, wait_until
from service import holding

ON = "[daemon]\nmetrics = 127.0.0.1:0\n"
SAMPLE = re.compile(r'(\w+)(?:\{((?:\w+="(?:[^"\\]|\\[\\"n])*",?)+)\})? (\S+)')
ODD_NAME = b'q"\\\x1b\xff'


def port_of(daemon):
    return int(re.search(r"metrics at http://127.0.0.1:(\d+)/metrics", daemon.log)[1])


def fetch(daemon, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port_of(daemon), timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(daemon):
    """The samples by their name and labels, as they are written."""
    code, text = fetch(daemon, "/metrics")
    assert code == 200
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    assert all(SAMPLE.fullmatch(line) for line in lines)
    samples = {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}
    assert len(samples) == len(lines)
    return samples


@pytest.fixture(scope="module")
def daemon():
    """Some work is done, and one user has a name that needs escaping."""

    class WithOddUser(Daemon):
        def write_config(self, config):
            super().write_config(config)
            text = self.config_path.read_bytes()
            self.config_path.write_bytes(text.replace(b"[user bob]", b"[user " + ODD_NAME + b"]"))

    one = WithOddUser(ON)
    with one.connect("ada") as ada, one.connect("bob"):
        ada.call("put", name="@a", tensor=np.eye(300))
        one.times = [ada.run("matmul", "@a", "@a")["time_us"] for _ in range(3)]
        ada.refused("run", op="cholesky", inputs=[-np.eye(2)])
    yield one
    one.stop()


def test_the_figures_are_those_of_status(daemon):
    with daemon.connect("admin") as admin:
        wait_until(lambda: admin.call("status")["connections"] == 1)
        samples, status = scrape(daemon), admin.call("status")
    (cpu,) = status["devices"]
    ada = next(user for user in status["users"] if user["name"] == "ada")
    expected = {
        "linalgd_connections": 1,
        "linalgd_jobs_done_total": 3,
        "linalgd_jobs_failed_total": 1,
        "linalgd_jobs_queued": 0,
        "linalgd_memory_used_bytes": status["memory"]["used"],
        "linalgd_memory_limit_bytes": status["memory"]["limit"],
        'linalgd_device_workers{device="cpu"}': cpu["workers"],
        'linalgd_device_busy_seconds_total{device="cpu"}': cpu["busy_us"] / 1e6,
        'linalgd_user_tensors{user="ada"}': 1,
        'linalgd_user_jobs_done_total{user="ada"}': 3,
        'linalgd_user_jobs_done_total{user="admin"}': 0,
        'linalgd_user_memory_used_bytes{user="ada"}': ada["memory_used"],
        'linalgd_user_device_busy_seconds_total{user="ada",device="cpu"}': ada["devices"][0]["busy_us"] / 1e6,
    }
    assert {name: samples[name] for name in expected} == expected
    assert ada["memory_used"] >= 8 * 300 * 300
    assert ada["devices"][0]["busy_us"] == cpu["busy_us"] > 0


@pytest.mark.parametrize(("metric", "phases"), [("queue", ["queue"]), ("run", ["transfer", "compute"])])
def test_the_histograms_hold_the_times_that_the_jobs_reported(daemon, metric, phases):
    samples, name = scrape(daemon), f"linalgd_job_{metric}_seconds"
    seconds = np.array([sum(times[phase] for phase in phases) for times in daemon.times]) / 1e6
    assert samples[f'{name}_count{{device="cpu"}}'] == 3
    assert samples[f'{name}_sum{{device="cpu"}}'] == pytest.approx(seconds.sum(), abs=7e-6)
    buckets = {float(key.split('"')[-2]): n for key, n in samples.items() if key.startswith(f"{name}_bucket")}
    assert len(buckets) == 19
    for bound, count in buckets.items():
        assert (seconds + 2e-6 <= bound).sum() <= count <= (seconds <= bound).sum()


def test_a_name_is_escaped(daemon):
    assert scrape(daemon)[r'linalgd_user_weight{user="q\"\\x5c\\x1b\\xff"}'] == 1


def test_promtool_accepts_the_page(daemon):
    promtool = shutil.which("promtool", path=f"{BUILD}/tools{os.pathsep}{os.environ['PATH']}")
    if not promtool:
        pytest.skip("promtool is absent; scripts/fetch-promtool gets it")

    def check(text):
        return subprocess.run([promtool, "check", "metrics"], input=text, text=True, capture_output=True)

    page = fetch(daemon, "/metrics")[1]
    done = check(page)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert check(page.replace("_total", "")).returncode != 0


def test_a_stuck_worker_fails_health_and_its_time_shows_meanwhile(start_daemon, tmp_path):
    hold, busy = tmp_path / "hold", 'linalgd_user_device_busy_seconds_total{user="ada",device="cpu"}'
    limits = "[limits]\nstuck_after = 200ms\nstuck_slowdown = 1\n"
    daemon = start_daemon(ON + limits, env=holding(hold))
    hold.touch()
    with daemon.connect("ada") as ada:
        try:
            job = ada.start("cholesky", np.eye(400))
            wait_until(lambda: fetch(daemon, "/health")[0] == 503)
            assert "a worker of cpu is stuck" in fetch(daemon, "/health")[1]
            meanwhile = scrape(daemon)[busy]
        finally:
            hold.unlink()
        ada.wait(job)
    assert 0.2 <= meanwhile <= scrape(daemon)[busy]
    assert fetch(daemon, "/health")[0] == 200


def test_other_requests_are_refused(daemon):
    assert fetch(daemon, "/health") == (200, "ok\n")
    assert fetch(daemon, "/metrics", "HEAD") == (200, "")
    assert fetch(daemon, "/")[0] == 404
    assert fetch(daemon, "/metrics", "POST")[0] == 405
    assert fetch(daemon, "/" + "x" * 20_000)[0] == 414


def test_idle_connections_give_way(start_daemon):
    daemon = start_daemon(ON + "[limits]\nlogin_timeout = 1h\n")
    before = daemon.descriptor_count()
    idle = [socket.create_connection(("127.0.0.1", port_of(daemon)), 60) for _ in range(200)]
    assert fetch(daemon, "/health")[0] == 200
    wait_until(lambda: daemon.descriptor_count() <= before + 32)
    assert idle[0].recv(1) == b""
    for one in idle:
        one.close()
    wait_until(lambda: daemon.descriptor_count() == before)


def test_an_unfinished_request_times_out(start_daemon):
    daemon = start_daemon(ON + "[limits]\nlogin_timeout = 200ms\n")
    with socket.create_connection(("127.0.0.1", port_of(daemon)), 60) as slow:
        slow.sendall(b"GET /health HT")
        assert slow.recv(1) == b""


@contextlib.contextmanager
def drain_held_open(daemon):
    """By a reply that is not read until the end."""
    with daemon.connect("ada") as ada:
        request = ada.start("full", options={"shape": [8_000_000], "value": 1}, device="cpu")
        wait_until(lambda: scrape(daemon)["linalgd_jobs_done_total"] == 1)
        yield
        ada.wait(request)
    daemon.process.wait(60)


def test_health_fails_while_stopping(start_daemon):
    daemon = start_daemon(ON)
    with drain_held_open(daemon):
        daemon.process.terminate()
        wait_until(lambda: fetch(daemon, "/health") == (503, "stopping\n"))


def test_health_fails_after_a_lost_device(start_simulated):
    daemon = start_simulated(ON, env={"LADSIM_FAIL": "cudaLaunchKernel:1:700"}, exit_status=1)
    with drain_held_open(daemon), daemon.connect("bob") as bob:
        assert scrape(daemon)['linalgd_user_device_memory_used_bytes{user="bob",device="cuda:1"}'] == 0
        daemon.arm_file.touch()
        assert bob.refused("run", op="cholesky", inputs=[np.eye(9)], device="cuda").code == "device_lost"
        assert fetch(daemon, "/health") == (503, "a device was lost\n")


def test_metrics_are_off_by_default_and_a_bad_address_stops_the_start(start_daemon, daemon):
    assert "metrics" not in start_daemon().log
    for address, cause in [
        ("9810", "metrics: expected HOST:PORT"),
        (f"127.0.0.1:{port_of(daemon)}", "in use"),
    ]:
        with pytest.raises(AssertionError, match=cause):
            start_daemon(f"[daemon]\nmetrics = {address}\n")
