"""Measuring the devices, and routing by stored figures. Times on the simulated CUDA mean nothing, so what is
measured is checked for its form alone, and routing is checked with figures that are written here."""

import itertools
import os
import re
import signal
import subprocess
import zlib

import numpy as np
import pytest
from daemons import BUILD, SIMULATED_MODULE, Daemon, wait_until
from wire import Refused, positive_definite

pytestmark = pytest.mark.skipif(not SIMULATED_MODULE.exists(), reason="built without the CUDA toolkit")

DEVICES = "cuda:0,cpu"
FAMILIES = "elementwise matmul cholesky lu vector_solve matrix_solve qr eigh eig svd".split()
TINY = positive_definite(4)
FREE_GPU = ["bus cuda:0 0 1e-6", "point cuda:0 cholesky f64 1e9 0 1"]


def settings(folder, figures="stored", time="1ms"):
    return (
        f"[daemon]\ncuda_module = {SIMULATED_MODULE}\nstate_directory = {folder}\n"
        f"[routing]\nfigures = {figures}\ncalibration_time = {time}\n"
    )


def calibrate(folder, state, devices=DEVICES, **changes):
    config = folder / "linalgd.ini"
    config.write_text(settings(state, **changes))
    command = [BUILD / "bin/linalgd", "--config", config, "--devices", devices, "--calibrate"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def sealed(lines):
    text = "".join(f"{line}\n" for line in lines).encode()
    return text + b"crc32 %08x\n" % zlib.crc32(text)


def reload(daemon):
    """What it logs."""
    before = len(daemon.log)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded the settings" in daemon.log[before:], "the reload")
    return daemon.log[before:]


def device_for(daemon, op, *inputs):
    with daemon.connect() as client:
        return client.run(op, *inputs)["device"]


class Box:
    """A daemon that started on the figures of --calibrate."""

    def __init__(self, folder):
        self.state = folder / "state"
        self.file = self.state / "calibration"
        self.calibration = calibrate(folder, self.state, time="500ms")
        assert self.calibration.returncode == 0, self.calibration.stderr
        self.measured = self.file.read_bytes()
        self.heading = re.findall(r"^(?:linalgd|made-with) .*", self.measured.decode(), re.MULTILINE)
        self.daemon = Daemon(settings(self.state), devices=DEVICES)
        self.first_log = self.daemon.log

    def load(self, content, figures="stored"):
        self.file.write_bytes(content)
        self.daemon.write_config(settings(self.state, figures))
        return reload(self.daemon)

    def route_by(self, lines):
        assert f"routing by the figures in {self.file}" in self.load(sealed(self.heading + lines))


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    one = Box(tmp_path_factory.mktemp("calibration"))
    yield one
    one.daemon.stop()


def test_calibrate_prints_and_stores_every_family_and_a_start_takes_that(box):
    lines = box.measured.decode().splitlines()
    assert sealed(lines[:-1]) == box.measured and lines[0] == "linalgd calibration 1"
    assert any(line.startswith("bus cuda:0 ") for line in lines)
    for family, dtype in itertools.product(FAMILIES, ["f32", "f64"]):
        for device in "cuda:0", "cpu":
            assert sum(line.startswith(f"point {device} {family} {dtype} ") for line in lines) >= 2
        row = rf"^{family} +{dtype} +[\d.]+ us +\d+ +[\d.]+((?: +[\w-]+)*)$"
        gpu, cpu = re.findall(row, box.calibration.stdout, re.MULTILINE)
        assert re.fullmatch(r"( +(\d+|never|-)){4}", gpu) and not cpu
        assert family == "elementwise" or "-" not in gpu.split()[2:], "order 16 is within any reach"
    assert f"routing by the figures in {box.file}" in box.first_log
    assert sorted(os.listdir(box.state)) == ["calibration", "lock"]


def test_jobs_cross_over_where_the_figures_do(box):
    """The CPU takes 1 ns a flop, and the GPU 1 ms for anything. Orders 60 and 120 lie either side."""
    box.route_by(
        ["bus cuda:0 0 1e-6", "point cuda:0 cholesky f64 1e9 1e6 1", "point cpu cholesky f64 1000 0 1000"]
    )
    assert device_for(box.daemon, "cholesky", positive_definite(60)) == "cpu"
    assert device_for(box.daemon, "cholesky", positive_definite(120)) == "cuda:0"
    assert device_for(box.daemon, "cholesky", np.stack([positive_definite(60)] * 6)) == "cuda:0"


def test_figures_count_only_for_their_family_and_precision(box):
    box.route_by([*FREE_GPU, "point cuda:0 matrix_solve f64 1e9 0 1", "point cuda:7 lu f64 1e9 0 1"])
    assert device_for(box.daemon, "cholesky", TINY) == "cuda:0"
    assert device_for(box.daemon, "cholesky", TINY.astype(np.complex128)) == "cuda:0"
    assert device_for(box.daemon, "cholesky", TINY.astype(np.float32)) == "cpu"
    assert device_for(box.daemon, "lu", TINY) == "cpu"
    assert device_for(box.daemon, "triangular_solve", TINY, np.ones((4, 9))) == "cuda:0"
    assert device_for(box.daemon, "triangular_solve", TINY, np.ones((4, 8))) == "cpu"


def test_a_slow_bus_keeps_jobs_with_their_inputs(box):
    box.route_by(["bus cuda:0 0 1e4", "point cuda:0 cholesky f64 1e9 0 1"])
    with box.daemon.connect() as client:
        for device in "cpu", "cuda:0":
            client.run("add", positive_definite(8), 0, keep=["a"], device=device)
            assert client.run("cholesky", "a", keep=["l"])["device"] == device


def test_a_queue_sends_the_overflow_to_the_slower_device(box):
    box.route_by(["bus cuda:0 0 1e-6", "point cuda:0 lu f64 1e9 0 1e6", "point cpu lu f64 1e9 0 2e6"])
    a = positive_definite(40)
    assert device_for(box.daemon, "lu", a) == "cuda:0"
    with box.daemon.connect() as client:
        deliver = client.promise("a", a)
        jobs = [client.start("lu", "a") for _ in range(12)]
        deliver()
        assert {client.wait(job)["device"] for job in jobs} == {"cuda:0", "cpu"}


def test_measured_times_correct_the_figures_until_a_reload(box):
    """The figures are far above any real time: an hour on the CPU, and a quarter of that on the GPU."""
    lines = ["point cuda:0 lu f64 1e9 0 9e11", "point cpu lu f64 1e9 0 3.6e12"]
    box.route_by(lines)
    with box.daemon.connect() as client:
        for expected in "cuda:0", "cuda:0", "cpu":
            assert client.run("lu", TINY)["device"] == expected
            for _ in range(2):
                client.run("lu", TINY, device="cpu")
    box.route_by(lines)
    assert device_for(box.daemon, "lu", TINY) == "cuda:0"


def test_a_curve_that_ends_at_tiny_matrices_says_nothing_of_large_ones(box):
    """By these figures the CPU is slower at every size. By the built-in ones it beats a GPU of 1 s a job."""
    box.route_by(["bus cuda:0 0 1e-6", "point cuda:0 lu f64 1e9 1e9 1", "point cpu lu f64 100 0 1e9"])
    assert device_for(box.daemon, "lu", TINY) == "cuda:0"
    assert device_for(box.daemon, "lu", positive_definite(100)) == "cpu"


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_figures_refuse_a_job_only_beyond_doubt(box, device):
    """max_job_time is 6 hours."""
    with box.daemon.connect() as client:
        box.route_by([f"point {device} cholesky f64 1e9 0 {50 * 3600e9}"])
        assert client.run("cholesky", TINY, device=device)["device"] == device
        box.route_by([f"point {device} cholesky f64 1e9 0 {70 * 3600e9}"])
        with pytest.raises(Refused, match="too_large.*would take about"):
            client.run("cholesky", TINY, device=device)


def with_line(line):
    return lambda lines: sealed([*lines, line])


def replacing(old, new):
    return lambda lines: sealed([line.replace(old, new) for line in lines])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (replacing("Simulated", "Another"), "stale, as it was not measured with cuda:0: Simulated"),
        (replacing("OpenBLAS 0", "OpenBLAS 9"), "stale, as it was not measured with cpu: "),
        (replacing(" threads", "0 threads"), "stale, as it was not measured with cpu: "),
        (replacing("with linalgd ", "with linalgd 9"), "stale, as it was not measured with linalgd "),
        (replacing("calibration 1", "calibration 2"), "stale, as its format is not 1"),
        (lambda lines: sealed(lines).replace(b"1e9", b"1e8"), "checksum does not match"),
        (lambda lines: sealed(lines)[:-20], "checksum does not match"),
        (lambda lines: b"", "is no calibration"),
        (lambda lines: sealed(lines) + bytes(2**21), "is no calibration"),
        (with_line("point cpu lu f64 1000 nan 1"), "damaged at line 7"),
        (with_line("point cpu lu f64 1000 0 0"), "damaged at line 7"),
        (with_line("point cpu lu i32 1000 0 1"), "damaged at line 7"),
        (with_line("point cpu lu f64 1000 0 1 1"), "damaged at line 7"),
        (with_line("point cuda:0 cholesky f64 1e8 0 1"), "damaged at line 7"),
        (with_line("\n".join(f"point cpu lu f64 {i} 0 1" for i in range(1, 14))), "damaged at line 19"),
    ],
)
def test_stale_or_damaged_figures_give_way_to_the_built_in_ones(box, spoil, complaint):
    box.route_by(FREE_GPU)
    log = box.load(spoil(box.heading + FREE_GPU))
    assert complaint in log and "routing by the built-in figures" in log
    assert device_for(box.daemon, "cholesky", TINY) == "cpu"


def test_builtin_passes_over_good_figures(box):
    assert "routing by the built-in figures" in box.load(sealed(box.heading + FREE_GPU), figures="builtin")
    assert device_for(box.daemon, "cholesky", TINY) == "cpu"


def test_measure_replaces_stale_figures_once(box, start_daemon, tmp_path):
    file = tmp_path / "calibration"
    file.write_bytes(replacing("Simulated", "Another")(box.heading))
    daemon = start_daemon(settings(tmp_path, "measure"), devices=DEVICES)
    assert re.search("stale(.|\n)*measuring cuda:0(.|\n)*routing by the figures just measured", daemon.log)
    assert [(one["memory_used"], one["done"]) for one in daemon.status()["devices"][:1]] == [(0, 0)]
    daemon.process.terminate()
    daemon.process.wait(60)
    daemon.start()
    assert "measuring" not in daemon.log and f"routing by the figures in {file}" in daemon.log
    file.unlink()
    assert "routing by the same figures as before" in reload(daemon)


def test_a_single_device_needs_no_figures(start_daemon, tmp_path):
    log = start_daemon(settings(tmp_path, "measure")).log
    assert "routing" not in log and "measuring" not in log
    done = calibrate(tmp_path, tmp_path, devices="cpu")
    assert done.returncode == 1 and "cpu is the only device" in done.stderr


def test_calibrate_refuses_before_it_measures(tmp_path):
    done = calibrate(tmp_path, tmp_path / "no/such/folder")
    assert done.returncode == 1 and "cannot write" in done.stderr and "measuring" not in done.stderr
    assert "builtin, stored or measure" in calibrate(tmp_path, tmp_path, figures="guess").stderr


def test_a_device_that_is_lost_leaves_the_stored_figures_alone(tmp_path, monkeypatch):
    """The simulator fails calls only once this file exists, which is after the self-test."""
    (tmp_path / "calibration").write_text("the old figures")
    (tmp_path / "linalgd.ini").write_text(settings(tmp_path, time="20s"))
    monkeypatch.setenv("LADSIM_FAIL", "cudaLaunchKernel:1:700")
    monkeypatch.setenv("LADSIM_ARM_FILE", str(tmp_path / "armed"))
    command = [BUILD / "bin/linalgd", "--config", tmp_path / "linalgd.ini", "--devices", DEVICES]
    with subprocess.Popen([*command, "--calibrate"], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "measuring cuda:0" in line)
        (tmp_path / "armed").touch()
        assert "measuring cuda:0: " in process.stderr.read()
    assert process.returncode == 1 and (tmp_path / "calibration").read_text() == "the old figures"
