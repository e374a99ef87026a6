"""The start on boxes whose driver, cards or libraries are amiss, on the simulated CUDA."""

import os
import re
import subprocess

import numpy as np
import pytest
from daemons import ROOT
from wire import positive_definite

A = positive_definite(70)


def names(entries):
    return [entry["name"] for entry in entries]


def linalg_status(programs, daemon):
    command = [programs / "linalg", "status", "--address", daemon.address]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "condition, cause",
    [
        ("too_old", "compute capability 6.0"),
        ("no_code", "CMAKE_CUDA_ARCHITECTURES"),
        ("new_ptx", "update the driver"),
        ("taken", "compute mode"),
        ("no_pools", "no memory pools"),
        ("no_solver", "starting cuSOLVER"),
        ("wrong", "self-tests"),
        ("leaves_bus", "CUDA error 999"),
    ],
)
def test_a_card_that_cannot_be_used_is_named_and_the_others_serve(
    start_simulated, programs, condition, cause
):
    env = {"LADSIM_DEVICES": "3", "LADSIM_CARDS": f"good,{condition}"}
    daemon = start_simulated(devices="auto" if len(condition) % 2 else "cuda,cpu", env=env)
    assert re.search(f"going on without cuda:1: .*{cause}", daemon.log)
    status = daemon.status()
    assert names(status["devices"]) == ["cuda:0", "cuda:2", "cpu"]
    assert names(status["skipped"]) == ["cuda:1"] and cause in status["skipped"][0]["cause"]
    assert re.search(f"^cuda:1 .*{cause}", linalg_status(programs, daemon), re.M)
    with daemon.connect() as client:
        for device in "cuda:0", "cuda:2":
            factor = client.compute("cholesky", A, device=device)
            np.testing.assert_allclose(factor, np.linalg.cholesky(A), atol=1e-12)
        refusal = client.refused("run", op="cholesky", inputs=[A], device="cuda:1")
        assert refusal.code == "unavailable" and cause in refusal.message


@pytest.mark.parametrize("devices, cards", [("cuda:0,cuda:1", "good,taken"), ("cuda,cpu", "taken,taken")])
def test_the_start_stops_without_a_card_that_is_named_or_without_any(start_simulated, devices, cards):
    with pytest.raises(AssertionError, match="`devices` names .*cuda:1: .*compute mode"):
        start_simulated(devices=devices, env={"LADSIM_CARDS": cards})


def test_cards_that_are_lost_with_another_are_skipped_too(start_simulated):
    env = {"LADSIM_FAIL": "cudaMemPoolCreate:2:999", "LADSIM_ARM_FILE": ""}
    status = start_simulated(devices="auto", env=env).status()
    assert names(status["devices"]) == ["cpu"] and sorted(names(status["skipped"])) == ["cuda:0", "cuda:1"]


@pytest.mark.parametrize(
    "code, advice",
    [(35, "update the driver"), (802, "nvidia-fabricmanager"), (803, "reboot"), (804, "cuda-compat")],
)
def test_a_driver_that_does_not_start_is_a_warning_with_advice(start_simulated, programs, code, advice):
    env = {"LADSIM_FAIL": f"cudaGetDeviceCount:1:{code}", "LADSIM_ARM_FILE": ""}
    daemon = start_simulated(devices="auto", env=env)
    assert re.search(f"warning: going on without cuda: .*{code}.*{advice}", daemon.log)
    assert re.search(f"^cuda .*{advice}", linalg_status(programs, daemon), re.M)
    with pytest.raises(AssertionError, match=advice):
        start_simulated(devices="cuda,cpu", env=env)


def test_the_self_test_gives_its_memory_back(start_simulated):
    assert start_simulated(devices="cuda:0").counters()["pool_bytes"] < 2 * 2**20  # the workers' scratch


def test_a_working_box_skips_nothing(daemon, programs):
    assert daemon.status()["skipped"] == [] and "SKIPPED" not in linalg_status(programs, daemon)


@pytest.mark.parametrize("code", [220, 999])
def test_a_gpu_that_leaves_the_bus_is_lost(start_simulated, code):
    daemon = start_simulated(
        devices="cuda:0", env={"LADSIM_FAIL": f"cudaLaunchKernel:1:{code}"}, exit_status=1
    )
    daemon.arm_file.touch()
    with daemon.connect() as client:
        assert client.refused("run", op="cholesky", inputs=[A]).code == "device_lost"
    assert daemon.process.wait(60) == 1


def test_a_routine_that_is_switched_off_by_hand_is_not_even_tested(start_simulated):
    env = {"LADSIM_FAIL": "cusolverDnXgeev:1:700", "LADSIM_ARM_FILE": ""}
    daemon = start_simulated("switch_off = geev.looped", devices="cuda:0", env=env)
    assert daemon.counters()["failures_injected"] == 0
    with pytest.raises(AssertionError, match="error: switch_off: there is no routine 'geev'"):
        start_simulated("switch_off = geev", devices="auto")


def test_a_library_that_is_wrong_only_at_large_sizes_is_switched_off(start_simulated):
    env = {"LADSIM_WRONG": "cusolverDnDpotrfBatched", "LADSIM_WRONG_FROM": "100", "LINALGD_SELF_TEST": "full"}
    daemon = start_simulated(devices="cuda:0", env=env)
    assert re.findall(r"(\S+ in \w+) fails its self-test", daemon.log) == ["potrf.batched in f64"]
    a = positive_definite(120, 5)
    with daemon.connect() as client:
        np.testing.assert_allclose(client.compute("cholesky", a), np.linalg.cholesky(a), atol=1e-12)


@pytest.mark.parametrize(
    "known, cards, own",
    [
        ("75 80 86 90 100 120", "9.0 8.6 9.0", "90-real;86-real;75-virtual"),
        ("75 80 86 90 100 120", "7.0 13.0", "75"),
        ("75 80 86 90 100 120", "", "75"),
        ("61 70 75 80 90 100 120", "6.1 7.0", "70-real;70-virtual"),
    ],
)
def test_a_plain_build_is_for_the_cards_of_the_box(tmp_path, known, cards, own):
    for name, form, words in ("nvcc", "sm_%s", known), ("nvidia-smi", "%s", cards):
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '{form}\\n' {words}\n")
        (tmp_path / name).chmod(0o755)
    script = tmp_path / "show.cmake"
    script.write_text(
        "cmake_minimum_required(VERSION 3.22)\nset(CMAKE_CUDA_COMPILER nvcc)\n"
        f'include("{ROOT}/scripts/cmake/GpuArchitectures.cmake")\nmessage("${{own_architectures}}")'
    )
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (
        subprocess.run(["cmake", "-P", script], env=env, capture_output=True, text=True).stderr == own + "\n"
    )
