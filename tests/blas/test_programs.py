"""The drop-in library inside whole programs, and beside daemons that fail."""

import contextlib
import re
import signal
import socket
import subprocess
import sys
import threading

import pytest
from daemons import BUILD, SANITIZED, wait_until
from drop_in import LIBRARY, SYSTEM_LIBRARIES, Outcome, environment, jobs_done, run

CALLER = BUILD / "tests/blas/blas_caller"
STAND_IN, WIDE_STAND_IN = (BUILD / f"tests/blas/blas_stand_in{end}.so" for end in ("", "_wide"))


def call(address, *commands, status=0, **settings):
    lines = "".join(f"{command}\n" for command in commands)
    outcome = run([CALLER], environment(address, preloaded=False, **settings), status, input=lines)
    assert status or outcome.stdout == "ok\n" * len(commands)
    return outcome


@contextlib.contextmanager
def conversation(address, log, **settings):
    """Gives a function that has the caller do one command, and tells what it has logged so far."""
    env, pipe = environment(address, preloaded=False, **settings), subprocess.PIPE
    with (
        log.open("w") as stderr,
        subprocess.Popen([CALLER], env=env, stdin=pipe, stdout=pipe, stderr=stderr, text=True) as caller,
    ):

        def ask(command):
            print(command, file=caller.stdin, flush=True)
            assert caller.stdout.readline() == "ok\n", log.read_text()
            return Outcome("", log.read_text())

        yield ask
    assert caller.returncode == 0


@contextlib.contextmanager
def relayed(daemon, requests, most_answered=2**40):
    """The address of a relay for one connection. It copies what goes up to `requests`, and breaks after so
    many bytes have come down."""

    def relay(source, sink, most, copy):
        with contextlib.suppress(OSError):
            while most > 0 and (data := source.recv(min(most, 65536))):
                copy += data
                sink.sendall(data)
                most -= len(data)
            sink.shutdown(socket.SHUT_RDWR)

    def serve():
        with door.accept()[0] as near, socket.create_connection(("127.0.0.1", daemon.port)) as far:
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upward = threading.Thread(target=relay, args=(near, far, 2**40, requests))
            upward.start()
            relay(far, near, most_answered, bytearray())
            upward.join()

    with socket.create_server(("127.0.0.1", 0)) as door:
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        yield f"tcp:127.0.0.1:{door.getsockname()[1]}"
        server.join()


def test_only_the_routines_are_exported():
    listed = subprocess.run(
        ["nm", "-D", "--defined-only", LIBRARY], capture_output=True, text=True, check=True
    )
    forms = [
        "cblas_?gemm",
        "cblas_?trsm",
        "?gemm_",
        "?trsm_",
        "?potrf_",
        "?getrf_",
        "?gesv_",
        "?posv_",
        "?gesdd_",
    ]
    expected = {form.replace("?", letter) for form in forms for letter in "sdcz"}
    assert set(listed.stdout.split()[2::3]) == expected | {"ssyevd_", "dsyevd_", "cheevd_", "zheevd_"}


def test_numpy_whose_blas_is_loaded_privately(daemon):
    program = """
import numpy as np
a = np.random.default_rng(0).standard_normal((60, 60))
def times(x, y): return np.einsum("ik,kj", x, y)
p = times(a, a.T) + np.eye(60)
assert np.allclose(a @ p, times(a, p))
assert np.allclose(times(a, np.linalg.solve(a, p)), p)
l = np.linalg.cholesky(p); assert np.allclose(times(l, l.T), p)
w, v = np.linalg.eigh(p); assert np.allclose(times(p, v), v * w)
u, s, vh = np.linalg.svd(a); assert np.allclose(times(u * s, vh), a)
assert np.allclose(np.linalg.slogdet(a)[1], np.log(s).sum())
assert np.allclose(a[:2, :2] @ p[:2, :2], times(a[:2, :2], p[:2, :2]))
"""
    before = jobs_done(daemon)
    outcome = run([sys.executable, "-c", program], environment(daemon.address, min_flops="1e4"))
    assert outcome.sent == dict.fromkeys(
        ["cblas_dgemm", "dgesv_", "dpotrf_", "dsyevd_", "dgesdd_", "dgetrf_"], 1
    )
    assert outcome.agrees_with(jobs_done(daemon) - before)


def test_threads_and_forks(daemon):
    before = jobs_done(daemon)
    # The sanitizer's allocator may be locked for good in the child of a threaded program.
    children = 0 if SANITIZED else 3
    outcome = call(daemon.address, "multiply 8", f"crowd {children}", "multiply 8")
    assert jobs_done(daemon) - before == outcome.sent["dgemm_"] == 2 + (4 + 1 + children) * 10
    assert not outcome.warnings


def test_the_programs_state_is_left_alone(daemon, monkeypatch):
    # The connection whose descriptor was taken cannot be closed.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    commands = ["trapping 8", "interrupted 300", "bad_stride 8", "rounding_up 8", "reusing_descriptors 8"]
    outcome = call(daemon.address, *commands)
    assert outcome.sent == {"dgemm_": 3}
    assert outcome.kept == [("dgemm_", "the daemon only rounds to nearest")]
    assert not outcome.warnings


def test_what_the_real_library_calls_for_a_failed_matrix_stays_here(daemon):
    reference = SYSTEM_LIBRARIES / "lapack/liblapack.so.3"
    if not reference.exists():
        pytest.skip("the reference LAPACK is not installed")
    outcome = call(daemon.address, "not_positive 200", "multiply 8", library=reference)
    assert [routine for routine, _ in outcome.kept] == ["dpotrf_"]
    assert outcome.sent == {"dgemm_": 1}


def test_the_threshold_is_exact(daemon):
    outcome = call(daemon.address, "multiply 2", "multiply 9", "multiply 10", min_flops=2000)
    assert (outcome.sent, outcome.kept) == ({"dgemm_": 1}, [("dgemm_", "under LINALGD_BLAS_MIN_FLOPS")])


def test_a_bad_setting_is_named_and_small_calls_need_no_daemon(tmp_path):
    outcome = call(f"unix:{tmp_path}/none", "multiply 100", min_flops="lots")
    assert outcome.warnings == [
        "linalgd_blas: ignoring LINALGD_BLAS_MIN_FLOPS: 'lots' is not a number of 0 or more"
    ]
    assert not outcome.sent and not outcome.kept


def test_by_estimated_time_a_gpu_beats_a_tuned_library_and_a_cpu_does_not(
    daemon, start_simulated, monkeypatch
):
    monkeypatch.setenv("STAND_IN_GAUGE_US", "30")
    simulated = start_simulated(devices="cuda:0")
    on_gpu, on_cpu = (
        call(one.address, "multiply 100", "multiply 300", min_flops=None, library=STAND_IN)
        for one in (simulated, daemon)
    )
    assert jobs_done(simulated) == on_gpu.sent["dgemm_"] == 1
    assert (on_cpu.sent, on_cpu.kept) == ({}, [("dgemm_", "quicker than on this daemon")])


def test_by_estimated_time_a_measured_network_beats_a_slow_library(daemon, monkeypatch):
    monkeypatch.setenv("STAND_IN_GAUGE_US", "10000")
    before = jobs_done(daemon)
    outcome = call(f"tcp:127.0.0.1:{daemon.port}", "multiply 300", min_flops=None, library=STAND_IN)
    assert jobs_done(daemon) - before == outcome.sent["dgemm_"] == 1


def test_by_estimated_time_a_cpu_beats_the_reference_library_at_every_routine(daemon, monkeypatch):
    folders = [SYSTEM_LIBRARIES / name for name in ("blas", "lapack")]
    if not all((folder / f"lib{folder.name}.so.3").exists() for folder in folders):
        pytest.skip("the reference BLAS and LAPACK are not installed")
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, folders)))
    program = """
import numpy as np
from numpy.linalg import cholesky, eigh, slogdet, solve, svd
a = np.eye(600)
a @ (2 * a), solve(a, a), cholesky(a), eigh(a), svd(a), slogdet(a)
"""
    outcome = run([sys.executable, "-c", program], environment(daemon.address, min_flops=None))
    assert (outcome.kept, outcome.warnings) == ([], [])
    assert set(outcome.sent) == {"cblas_dgemm", "dgesv_", "dpotrf_", "dsyevd_", "dgesdd_", "dgetrf_"}


def test_one_answer_serves_many_calls_of_about_one_size(daemon, monkeypatch):
    monkeypatch.setenv("STAND_IN_GAUGE_US", "10000")
    requests = bytearray()
    with relayed(daemon, requests) as address:
        commands = [f"multiply {130 + i % 2}" for i in range(40)]
        assert call(address, *commands, min_flops=None, library=STAND_IN).sent == {"dgemm_": 40}
    assert 1 <= requests.count(b"estimate") <= 10


def test_no_daemon_is_one_warning(tmp_path):
    outcome = call(f"unix:{tmp_path}/none", "multiply 8", "crowd 0")
    (warning,) = outcome.warnings
    assert re.search("cannot connect to unix:.*/none.*computing here", warning)
    call(f"unix:{tmp_path}/none", "broken_stderr 8")


def test_a_refusal_is_one_warning_and_other_calls_go_on(start_daemon):
    small = start_daemon("[limits]\nuser_memory = 1M")
    outcome = call(small.address, "multiply 300", "multiply 300", "multiply 8")
    (warning,) = outcome.warnings
    assert re.search("quota_exceeded|too_large", warning)
    assert jobs_done(small) == outcome.sent["dgemm_"] == 1


def test_arrays_past_the_shared_room_and_the_message_limit(start_daemon):
    tight = start_daemon("[limits]\nuser_memory = 16M\nmax_message = 256K")
    assert call(tight.address, "multiply 300", "multiply 8", "multiply 300").sent == {"dgemm_": 3}


def test_a_daemon_that_goes_and_comes_back(start_daemon, tmp_path):
    mortal = start_daemon()
    with conversation(mortal.address, tmp_path / "log") as ask:
        ask("multiply 8")
        mortal.process.kill()
        mortal.process.wait()
        assert ask("multiply 8").kept == [("dgemm_", "no daemon")]
        mortal.start()
        wait_until(lambda: ask("multiply 8").sent["dgemm_"] == 2)
        assert len(ask("multiply 8").warnings) == 1


def test_a_daemon_that_hangs(start_daemon, tmp_path):
    frozen = start_daemon()
    with conversation(frozen.address, tmp_path / "log", timeout_ms=1000) as ask:
        ask("multiply 8")
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: "T (stopped)" in (frozen.proc / "status").read_text())
            ask("multiply 8")
            outcome = ask("multiply 8")
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        ask("multiply 8")
    (warning,) = outcome.warnings
    assert "did not answer in time" in warning
    assert outcome.kept[-1] == ("dgemm_", "no daemon")


def test_a_connection_that_breaks_in_the_middle_of_the_answer(daemon):
    before = jobs_done(daemon)
    with relayed(daemon, bytearray(), most_answered=200 * 200 * 8 // 2) as address:
        outcome = call(address, "multiply 200")
    assert (jobs_done(daemon) - before, outcome.sent, len(outcome.warnings)) == (1, {}, 1)


def test_a_daemon_that_inherits_the_preload_sends_nothing(daemon, start_daemon):
    before = jobs_done(daemon)
    heir = start_daemon(env=environment(daemon.address))
    assert call(heir.address, "multiply 200").sent == {"dgemm_": 1}
    assert (jobs_done(heir), jobs_done(daemon)) == (1, before)
    assert "linalgd_blas" not in heir.log


def test_a_library_with_64_bit_integers_keeps_its_calls(daemon):
    assert call(daemon.address, "multiply 8", library=STAND_IN).sent
    assert not call(daemon.address, "multiply 8", library=WIDE_STAND_IN).sent


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("/no/such/libblas.so", "cannot load"),
        ("libm.so.6", "has no real dgemm_"),
        (LIBRARY, "has no real dgemm_"),
    ],
)
def test_a_named_library_that_will_not_do(daemon, library, cause):
    (message,) = call(daemon.address, "multiply 8", library=library, status=127).warnings
    assert cause in message


def test_no_real_library_at_all(daemon, tmp_path, monkeypatch):
    for name in ["libblas.so.3", "liblapack.so.3", "libopenblas.so.0"]:
        (tmp_path / name).write_text("not a library")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    (message,) = call(daemon.address, "multiply 8", status=127).warnings
    assert "no real BLAS or LAPACK has dgemm_" in message
