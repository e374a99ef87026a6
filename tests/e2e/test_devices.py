"""Several devices, on the simulated CUDA: routing, moving, spilling and faults."""

import re
import subprocess

import numpy as np
import pytest
from daemons import wait_until
from service import holding
from wire import decode, positive_definite

MIB = 2**20
A = positive_definite(70)  # too large for the module's own factorization kernels


def used(daemon, name):
    return next(device["memory_used"] for device in daemon.status()["devices"] if device["name"] == name)


def keep_mebibytes(client, name, value, device="cuda:0"):
    return client.run("full", options={"shape": [MIB // 8], "value": value}, keep=[name], device=device)


def test_auto_goes_by_size_and_by_where_the_inputs_live(start_simulated):
    with start_simulated().connect() as client:
        assert client.run("cholesky", positive_definite(4))["device"] == "cpu"
        for device in "cuda:0", "cuda:1":
            keep_mebibytes(client, "x", 1, device)
            assert client.run("sum", "x")["device"] == device
        a = np.eye(1000)
        assert client.run("matmul", a, a, keep=["y"])["device"].startswith("cuda")
        client.run("add", positive_definite(8), 0, keep=["small"], device="cuda:1")
        assert client.run("cholesky", "small", keep=["l"])["device"] == "cuda:1"
        batch = positive_definite(40, 60)
        assert client.run("eigh", batch)["device"].startswith("cuda")
        assert client.run("eig", batch)["device"] == "cpu"


def test_several_gpus_are_all_used(start_simulated):
    with start_simulated().connect() as client:
        deliver = client.promise("a", A)
        jobs = [client.start("cholesky", "a", device="cuda") for _ in range(16)]
        deliver()
        assert {client.wait(job)["device"] for job in jobs} == {"cuda:0", "cuda:1"}


def test_a_chain_on_kept_tensors_copies_nothing_and_a_warm_job_synchronizes_once(start_simulated):
    daemon = start_simulated()
    a = positive_definite(200)
    with daemon.connect() as client:
        client.call("put", name="a", tensor=a)
        client.run("cholesky", "a", keep=["l"], device="cuda:1")
        before = daemon.counters()
        client.run("cholesky", a, device="cuda:1")
        middle = daemon.counters()
        client.start("cholesky_solve", "l", "a", keep=["x"], device="cuda:1")
        client.run("matmul", "x", "x", keep=["x"], device="cuda:1")
        after = daemon.counters()
        np.testing.assert_allclose(client.get("x"), np.eye(200), atol=1e-12)
    assert middle["synchronizations"] - before["synchronizations"] == 1
    assert after["handles_created"] == before["handles_created"]
    assert after["bytes_uploaded"] == middle["bytes_uploaded"]
    assert after["bytes_downloaded"] - middle["bytes_downloaded"] == 4


def test_a_tensor_moves_to_the_device_that_needs_it(start_simulated):
    daemon = start_simulated()
    with daemon.connect() as client:
        keep_mebibytes(client, "x", 2)
        assert used(daemon, "cuda:0") == MIB and used(daemon, "cpu") < MIB
        for device in "cuda:1", "cpu", "cuda:0":
            reply = client.run("sum", "x", device=device)
            assert reply["device"] == device and decode(reply["outputs"][0]) == MIB // 4
        client.run("negative", "x", keep=["x"], device="cuda:1")
        assert [used(daemon, name) for name in ("cuda:0", "cuda:1")] == [0, MIB]
        assert all(client.compute("sum", "x", device=device) == -MIB // 4 for device in ("cpu", "cuda:0"))


@pytest.mark.parametrize("limit", ["device_memory", "user_device_memory"])
def test_a_full_gpu_spills_idle_tensors(start_simulated, limit):
    daemon = start_simulated(f"[limits]\n{limit} = 4M")
    with daemon.connect() as client:
        for i in range(10):
            keep_mebibytes(client, f"{i}", i)
        assert used(daemon, "cuda:0") <= 4 * MIB and used(daemon, "cpu") >= 6 * MIB
        sums = [client.start("add", f"{i}", f"{9 - i}", device="cuda:0") for i in range(10)]
        assert all((decode(client.wait(job)["outputs"][0]) == 9).all() for job in sums)


def test_a_job_that_no_gpu_has_room_for_goes_to_the_cpu_or_fails_alone(start_simulated):
    with start_simulated("[limits]\ndevice_memory = 4M").connect() as client:
        a = np.eye(1000)
        reply = client.run("matmul", a, a)
        assert reply["device"] == "cpu" and (decode(reply["outputs"][0]) == a).all()
        refusal = client.refused("run", op="matmul", inputs=[a, a], device="cuda")
        assert refusal.code == "quota_exceeded" and "4 MiB" in refusal.message
        assert client.run("cholesky", A, device="cuda:0")["device"] == "cuda:0"


def test_out_of_memory_in_the_driver_spills_and_retries(start_simulated):
    daemon = start_simulated(env={"LADSIM_FAIL": "cudaMallocFromPoolAsync:1:2"})
    with daemon.connect() as client:
        keep_mebibytes(client, "old", 1)
        daemon.arm_file.touch()
        keep_mebibytes(client, "new", 2)
        assert daemon.counters()["failures_injected"] == 1 and used(daemon, "cuda:0") == MIB
        assert (client.compute("add", "old", "new", device="cuda:0") == 3).all()


def test_a_backend_that_declines_passes_the_job_on(start_simulated):
    with start_simulated("switch_off = geev.looped").connect() as client:
        client.run("add", positive_definite(200), 0, keep=["a"], device="cuda:0")
        assert client.run("eig", "a", options={"vectors": False})["device"] == "cpu"
        refusal = client.refused("run", op="eig", inputs=[A], device="cuda")
        assert refusal.code == "unavailable" and "geev" in refusal.message


def test_a_routine_that_fails_its_self_test_is_switched_off(start_simulated):
    daemon = start_simulated(devices="cuda:0", env={"LADSIM_WRONG": "cusolverDnDpotrfBatched"})
    assert "potrf.batched in f64 fails its self-test" in daemon.log
    a = positive_definite(70, 5)
    with daemon.connect() as client:
        np.testing.assert_allclose(client.compute("cholesky", a), np.linalg.cholesky(a), atol=1e-12)
    env = {name: value for name, value in daemon.env.items() if name != "LADSIM_COUNTERS"}
    result = subprocess.run([*daemon.command, "--self-test"], env=env, capture_output=True, text=True)
    assert result.returncode == 1
    assert re.search(r"cuda:0 +potrf.batched +f32:ok f64:FAILED c64:ok", result.stdout)


def test_a_named_gpu_that_is_missing_stops_the_start(start_simulated):
    with pytest.raises(
        AssertionError, match="cannot be used: there is no cuda:2, as the driver shows 2 GPUs"
    ):
        start_simulated(devices="cuda:2")


def test_an_error_that_is_not_sticky_fails_its_job_alone(start_simulated):
    daemon = start_simulated(env={"LADSIM_FAIL": "cusolverDnXpotrf:1:7"})
    daemon.arm_file.touch()
    with daemon.connect() as client:
        assert client.refused("run", op="cholesky", inputs=[A], device="cuda:0").code == "internal"
        np.testing.assert_allclose(
            client.compute("cholesky", A, device="cuda:0"), np.linalg.cholesky(A), atol=1e-12
        )


def test_a_sticky_error_answers_device_lost_and_ends_the_daemon(start_simulated):
    daemon = start_simulated(env={"LADSIM_FAIL": "cudaLaunchKernel:1:700"}, exit_status=1)
    with daemon.connect() as client:
        deliver = client.promise("a", A)
        jobs = [client.start("cholesky", "a", device="cuda") for _ in range(6)]
        daemon.arm_file.touch()
        deliver()
        assert {client.refusal(job).code for job in jobs} == {"device_lost"}
        assert not client.receive()
    assert daemon.process.wait(60) == 1
    assert "must restart" in daemon.log


def test_an_idle_daemon_gives_gpu_memory_back(start_simulated):
    daemon = start_simulated("[limits]\nidle_release = 100ms")
    with daemon.connect() as client:
        client.run("full", options={"shape": [8 * MIB], "value": 0}, keep=["x"], device="cuda:0")
        held = daemon.counters()["pool_bytes"]
        client.call("free", names=["x"])
        wait_until(lambda: daemon.counters()["pool_bytes"] <= held - 64 * MIB)


def test_a_move_between_gpus_that_the_host_has_no_room_for_fails_cleanly(start_simulated):
    by_way_of_the_host = {"LADSIM_WRONG": "cudaMemcpyPeerAsync"}
    daemon = start_simulated(
        "[limits]\nhost_memory = 1M\nuser_memory = 1G\nmemory_wait = 1ms", env=by_way_of_the_host
    )
    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        for client in ada, bob:
            keep_mebibytes(client, "x", 1)
        # Each gives up room on cuda:1 while the other's worker looks for some to free.
        jobs = [(one, one.start("sum", "x", device="cuda:1")) for _ in range(1000) for one in (ada, bob)]
        assert {client.refusal(job).code for client, job in jobs} == {"quota_exceeded"}
        assert used(daemon, "cuda:1") == 0
        assert ada.compute("sum", "x", device="cuda:0") == MIB // 8


def test_an_input_that_leaves_for_a_gpu_while_a_short_batch_waits_is_fetched_by_a_worker(
    start_simulated, tmp_path
):
    hold, notes = tmp_path / "hold", tmp_path / "pages"
    env = {**holding(hold), "LAD_TEST_PAGES": str(notes)}
    a = positive_definite(8, 12288)
    with start_simulated("cpu_threads = 2", env=env).connect() as client:
        client.call("put", name="a", tensor=a)
        hold.touch()
        try:
            for order in (200, 201):
                client.start("cholesky", np.eye(order), device="cpu")
            wait_until(lambda: client.call("status")["jobs"]["running"] == 2)
            batch = client.start("cholesky", "a", device="cpu")
            client.run("diagonal", "a", device="cuda:0")
            notes.write_text("")
        finally:
            hold.unlink()
        np.testing.assert_allclose(
            decode(client.wait(batch)["outputs"][0]), np.linalg.cholesky(a), atol=1e-12
        )
        assert set(notes.read_text().splitlines()) == {"other madvise 6"}
