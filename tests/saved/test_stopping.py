"""After a clean stop each @ name is as it was, and after anything else none passes for what it is not."""

import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from daemons import wait_until
from saved_rig import MIB, NEW, OLD, described, falls_back_to, holds, listed, store
from service import Manager

INDEFINITE = -np.eye(2)
NEWEST = np.ones(3, "f4")


def rebind_saved(rig):
    store(rig.client, "@a", OLD)
    rig.client.call("put", name="@a", tensor=NEW)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_each_name_comes_back_as_it_was_stop_after_stop(rig, how):
    client = rig.client
    rebind_saved(rig)
    for name in "@saved", "@failed over saved":
        store(client, name, OLD)
    for name in "@unsaved", "@failed":
        client.call("put", name=name, tensor=NEW)
    failed = ["@failed", "@failed over saved", "@never good"]
    for name in failed:
        client.refused("run", op="cholesky", inputs=[INDEFINITE], keep=[name])
    with rig.daemon.connect("bob") as bob:
        bob.call("put", name="@a", tensor=NEWEST)
    before, saved_copy = described(client), rig.file("@a").read_bytes()
    errors = [str(client.refused("get", name=name)) for name in failed]

    client = rig.restart(how)
    assert described(client) == before and rig.figures()["memory_used"] < MIB
    written = {path: path.stat().st_mtime_ns for path in rig.files()}
    client = rig.restart(how)
    assert described(client) == before
    assert {path: path.stat().st_mtime_ns for path in rig.files()} == written
    assert rig.file("@a").read_bytes() == saved_copy
    assert [str(client.refused("get", name=name)) for name in failed] == errors
    assert holds(client, "@a", NEW) and holds(client, "@unsaved", NEW) and holds(client, "@saved", OLD)
    assert falls_back_to(client, "@failed", NEW, "positive definite")
    assert falls_back_to(client, "@failed over saved", OLD, "positive definite")
    assert client.refused("restore", name="@never good").code == "not_found"
    assert [name for name, (_, saved) in listed(client).items() if saved] == ["@failed over saved", "@saved"]
    with rig.daemon.connect("bob") as bob:
        assert holds(bob, "@a", NEWEST)


def test_what_did_not_finish_comes_back_as_failed_with_the_cause(make_rig):
    rig = make_rig("[limits]\ndrain_timeout = 0")
    client = rig.client
    store(client, "@upload", OLD)
    client.call("put", name="@job", tensor=NEW)
    client.promise("@upload", OLD)
    # It outlasts the drain, so the daemon writes the names while a worker is busy.
    client.run("random", options={"shape": [3000, 3000], "seed": 1}, keep=["big"])
    client.start("eig", "big", options={"vectors": False}, keep=["@job"])
    wait_until(lambda: client.call("status")["jobs"]["running"] == 1)
    rig.daemon.process.terminate()
    assert rig.daemon.process.wait(60) == 0
    client = rig.start()
    assert falls_back_to(client, "@upload", OLD, "0 of 48 bytes: the daemon is stopping")
    assert falls_back_to(client, "@job", NEW, "the daemon stopped before this was done")


def test_saving_or_freeing_deletes_the_shutdown_copy(rig):
    rebind_saved(rig)
    rig.client.call("put", name="@freed", tensor=OLD)
    rig.client.refused("run", op="cholesky", inputs=[INDEFINITE], keep=["@failed"])
    client = rig.restart()
    assert rig.figures()["disk_used"] == 3 * 4096
    client.call("save", name="@a")
    client.call("free", names=["@freed", "@failed"])
    assert rig.files() == {rig.file("@a")} and rig.figures()["disk_used"] == 4096
    client = rig.restart(signal.SIGKILL)
    assert listed(client) == {"@a": ("ready", True)} and holds(client, "@a", NEW)


def test_a_crash_after_a_stop(rig):
    for name in "@a", "@untouched":
        store(rig.client, name, OLD)
    for name in "@a", "@untouched", "@unsaved":
        rig.client.call("put", name=name, tensor=NEW)
    client = rig.restart()
    for name in "@a", "@unsaved", "@young":
        client.call("put", name=name, tensor=NEWEST)
    rig.restart(signal.SIGKILL)
    assert "'@a' of user ada is back as failed" in rig.daemon.log
    client = rig.restart()
    assert holds(client, "@untouched", NEW) and "@young" not in listed(client)
    assert falls_back_to(client, "@a", OLD) and falls_back_to(client, "@unsaved", NEW)
    assert listed(rig.restart(signal.SIGKILL))["@a"] == ("ready", True)


def test_only_the_first_binding_after_a_save_waits_for_the_disk(rig):
    store(rig.client, "@a", OLD)
    with rig.disk("slow", "sync_directory"):
        rig.client.call("put", name="@a", tensor=NEW)
        assert rig.calls() == ["sync_directory"] and rig.file("@a", "changed").exists()
        for name in "@a", "@a", "@other":
            rig.client.call("put", name=name, tensor=NEWEST)
        assert rig.calls() == ["sync_directory"]


def test_a_kill_at_each_call_of_the_stop(rig):
    """The disk is slow, so that the kill follows the call that is counted."""
    found = set()
    for calls in range(1, 7):
        rebind_saved(rig)
        rig.client.call("put", name="@b", tensor=NEWEST)
        rig.client.socket.close()
        with rig.disk("slow", "sync_directory"), rig.disk("slow", "sync_file"), rig.disk("slow", "rename"):
            rig.daemon.process.terminate()
            wait_until(lambda n=calls: len([call for call in rig.calls() if call != "unlink"]) >= n)
            rig.daemon.process.kill()
            rig.daemon.process.wait()
        client = rig.start()
        for name, current in ("@a", NEW), ("@b", NEWEST):
            state = listed(client)[name][0]
            found.add(state)
            if state == "ready":
                assert holds(client, name, current)
            else:
                assert "ended before it had written this" in client.refused("get", name=name).message
        client.call("restore", name="@a")
        assert holds(client, "@a", OLD) or holds(client, "@a", NEW)
        client.call("free", names=["@a", "@b"])
        assert not rig.files()
    assert found == {"ready", "failed"}


@pytest.mark.parametrize(
    "limit, cause", [("quota", "limit of 1 MiB on the disk space"), ("disk", "disk has no room for 2 MiB")]
)
def test_what_finds_no_room_is_logged_and_says_so(make_rig, limit, cause):
    rig = make_rig("[limits]\nuser_disk = 1M" if limit == "quota" else "")
    if limit == "disk":
        resource.prlimit(rig.daemon.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    store(rig.client, "@a", OLD)
    for name, array in {"@a": np.ones(2 * MIB, "u1"), "@big": np.ones(2 * MIB, "u1"), "@small": NEW}.items():
        rig.client.call("put", name=name, tensor=array)
    rig.stop()
    losses = [line for line in rig.daemon.log.splitlines() if "of user ada is not kept" in line]
    assert len(losses) == 2 and all(cause in line for line in losses)
    client = rig.start()
    refusal = client.refused("get", name="@big")
    assert refusal.code == "not_found" and cause in refusal.message and "restore" not in refusal.message
    assert client.refused("get", name="@a").code == "unavailable" and falls_back_to(client, "@a", OLD, cause)
    assert holds(client, "@small", NEW)


def test_a_disk_without_room_even_for_the_cause(small_disk, make_rig):
    if not small_disk:
        pytest.skip("mounting is not permitted")
    rig = make_rig(state=small_disk)
    store(rig.client, "@a", OLD)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(MIB))
    for name in "@a", "@b":
        rig.client.call("put", name=name, tensor=NEW)
    client = rig.restart()
    assert "disk was full" in client.refused("get", name="@b").message
    assert falls_back_to(client, "@a", OLD, "disk was full")


@pytest.mark.parametrize("at", [32, 520], ids=["header", "data"])
def test_a_damaged_shutdown_copy_does_not_let_the_saved_one_pass(rig, at):
    rebind_saved(rig)
    rig.stop()
    data = bytearray(rig.file("@a", "shutdown").read_bytes())
    data[at] ^= 2
    rig.file("@a", "shutdown").write_bytes(data)
    client = rig.start()
    for _ in range(2):
        message = client.refused("get", name="@a").message
        assert "shutdown copy" in message and "is damaged" in message and "`restore`" in message
    assert rig.file("@a", "damaged").read_bytes() == data
    assert falls_back_to(rig.restart(signal.SIGKILL), "@a", OLD)


def test_systemd_is_asked_to_wait_while_the_disk_makes_progress(make_rig):
    with Manager() as manager:
        rig = make_rig(env=manager.env)
        rig.client.call("put", name="@a", tensor=OLD)
        with rig.disk("hold", "sync_file") as reached:
            rig.daemon.process.terminate()
            manager.until("EXTEND_TIMEOUT_USEC")
            reached()
            assert int(manager.until("EXTEND_TIMEOUT_USEC")["EXTEND_TIMEOUT_USEC"]) > 30e6
        assert rig.daemon.process.wait(60) == 0
        assert holds(rig.start(), "@a", OLD)


def test_a_stuck_disk_ends_the_stop_with_a_failure(make_rig):
    rig = make_rig("[limits]\ndisk_timeout = 10ms")
    rebind_saved(rig)
    with rig.disk("hold", "sync_file"):
        rig.daemon.process.terminate()
        assert rig.daemon.process.wait(60) == 1 and "disk_timeout" in rig.daemon.log
    assert falls_back_to(rig.start(), "@a", OLD, "ended before it had written this")


def test_the_files_of_a_stop_always_open(rig):
    rig.stop()
    here = Path(__file__).parent
    shutil.copy(here / "format-1.tensor", rig.file("@fixture", "shutdown"))
    shutil.copy(here / "format-1.failed", rig.file("@fixture", "failed"))
    client = rig.start()
    assert client.refused("get", name="@fixture").code == "singular"
    assert falls_back_to(client, "@fixture", np.array([[1.0, 2, 3], [4, 5, 6]]), "a pivot is zero")


def test_tensors_on_a_simulated_gpu_take_turns_in_the_hosts_memory(make_rig, start_simulated):
    rig = make_rig("[limits]\nhost_memory = 3M\nuser_memory = 64M", start=start_simulated)
    rig.client.call("put", name="@0", tensor=np.zeros(MIB // 4))
    for number in 1, 2:
        options = {"shape": [MIB // 4], "value": number}
        rig.client.run("full", options=options, keep=[f"@{number}"], device=f"cuda:{number - 1}")
    rig.daemon.command[rig.daemon.command.index("--devices") + 1] = "cpu"
    client = rig.restart(config="")
    assert all(holds(client, f"@{number}", np.full(MIB // 4, float(number))) for number in range(3))


def test_after_a_lost_simulated_gpu_what_has_a_copy_elsewhere_comes_back(make_rig, start_simulated):
    rig = make_rig(start=start_simulated, env={"LADSIM_FAIL": "cudaLaunchKernel:1:700"})
    client, eye = rig.client, np.eye(200)
    rebind_saved(rig)
    client.call("put", name="@both", tensor=OLD)
    client.run("negative", "@both", keep=["used"], device="cuda:0")
    for name in "@saved", "@lost":
        client.run("eye", options={"shape": [200, 200]}, keep=[name], device="cuda:0")
    client.call("save", name="@saved")
    rig.daemon.arm_file.touch()
    assert client.refused("run", op="negative", inputs=["@lost"], device="cuda:0").code == "device_lost"
    assert rig.daemon.process.wait(60) == 1 and "'@lost' of user ada is not kept" in rig.daemon.log
    rig.daemon.arm_file.unlink()
    client = rig.start()
    assert holds(client, "@a", NEW) and holds(client, "@both", OLD) and holds(client, "@saved", eye)
    refusal = client.refused("get", name="@lost")
    assert refusal.code == "not_found" and "GPU that was lost" in refusal.message
    assert "its only copy was on cuda:0" in refusal.message
