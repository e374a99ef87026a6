"""A daemon whose BLAS is wrong moves to other kernels, or does not start. wrong_blas.c stands in for it."""

import os
import platform
import re
import subprocess

import numpy as np
import pytest
from daemons import BUILD
from service import INTERPOSED
from test_activation import launcher  # noqa: F401
from wire import Client

RESTART = re.compile(r"kernels are wrong .*; restarting with OPENBLAS_CORETYPE=(\w+)")
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it names core types of x86")


def wrong(routine, **when):
    """The variables of wrong_blas.c, without LAD_WRONG_."""
    chosen = {f"LAD_WRONG_{key.upper()}": str(value) for key, value in {"routine": routine, **when}.items()}
    library = str(BUILD / "tests/e2e/lad_wrong_blas.so")
    return INTERPOSED | {"LD_PRELOAD": library, **chosen}


def under_nehalem(**when):
    return wrong("dgemm", core="Nehalem", **{"from": 200}, **when) | {"OPENBLAS_CORETYPE": "Nehalem"}


@pytest.fixture
def refusal(tmp_path):
    def run(env, *flags, config=tmp_path / "ini"):
        settings = f"[daemon]\ncpu_threads = 2\nstate_directory = {tmp_path}/state\n"
        (tmp_path / "ini").write_text(settings)
        command = [BUILD / "bin/linalgd", "--config", config, "--devices", "cpu", *flags]
        command += ["--listen", f"unix:{tmp_path}/socket"]
        ended = subprocess.run(
            command, env=os.environ | env, input=settings, capture_output=True, text=True, timeout=120
        )
        assert ended.returncode == 1 and "listening" not in ended.stderr and not ended.stdout, ended.stderr
        return ended.stderr

    return run


def multiplies(client):
    a = np.random.default_rng(0).integers(-9, 9, (300, 300))
    return np.array_equal(client.compute("matmul", a * 1.0, a * 1.0), a @ a)


@pytest.mark.parametrize("flags", [[], ["--self-test"], ["--calibrate"]])
def test_each_core_type_is_tried_once_and_then_it_refuses(refusal, flags):
    log = refusal(wrong("sgemm", **{"from": 256}), *flags)
    assert re.search(r"wrong for gemm in f32 .* on 1 thread: its relative error .* No other kernels", log)
    tried = RESTART.findall(log)
    assert len(tried) == len(set(tried)) and (len(tried) >= 2 or platform.machine() != "x86_64")


@pytest.mark.parametrize(
    "routine, case",
    [
        ("cgemm", "gemm in c64"),
        ("zgemm", "gemm in c128"),
        ("sgemv", "gemm in f32"),
        ("ctrsm", "trsm in c64"),
        ("dtrsv", "trsm in f64"),
        ("spotrf", "potrf in f32"),
        ("sgetrf", "getrf in f32"),
        ("cgeqrf", "geqrf in c64"),
        ("sorgqr", "orgqr in f32"),
        ("zlarfb", "geqrf in c128"),
        ("cheevd", "syevd in c64"),
        ("sgeev", "geev in f32"),
        ("dgesdd", "gesvd in f64"),
    ],
)
def test_one_wrong_element_of_any_routine_is_found(refusal, routine, case):
    # Settings that come through a pipe would be empty after a restart, so there is none.
    log = refusal(wrong(routine, **{"from": 33}), config="/dev/stdin")
    assert f"wrong for {case}" in log and not RESTART.search(log)


@x86
@pytest.mark.parametrize(
    "when, cause",
    [
        ({}, "on 1 thread: its relative error"),
        ({"threads": 2}, "on 2 threads"),
        ({"crash": 1}, "with SIGILL"),
    ],
)
def test_wrong_kernels_are_left_even_if_the_environment_names_them(start_daemon, when, cause):
    daemon = start_daemon("[daemon]\ncpu_threads = 2", env=under_nehalem(**when))
    (chosen,) = RESTART.findall(daemon.log)
    assert cause in daemon.log and re.search(f"cpu: .*OpenBLAS .* {chosen} ", daemon.log)
    with daemon.connect() as client:
        assert multiplies(client)


@x86
def test_inherited_sockets_and_notifications_outlast_the_restart(launcher):  # noqa: F811
    listener = launcher.listener(("127.0.0.1", 0))
    launcher.manager.env |= under_nehalem()
    with Client(listener.getsockname()) as client:
        hello = client.send("hello", token="secret")
        launcher.inherit(net=listener)
        client.wait(hello)
        assert multiplies(client)
    assert launcher.manager.until("READY")["STATUS"] == "Serving on cpu"
    assert len(RESTART.findall(launcher.log)) == 1


def test_systemd_hears_why_it_refuses(refusal, launcher):  # noqa: F811
    refusal(wrong("sgemm") | launcher.manager.env)
    assert "kernels are wrong for gemm" in launcher.manager.next()["STATUS"]
