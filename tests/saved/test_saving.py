"""What is saved comes back, to its owner, when it is needed."""

import shutil
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
from daemons import wait_until
from saved_rig import MIB, NEW, OLD, described, falls_back_to, holds, listed, store
from wire import DTYPES, decode, encode


def test_without_a_state_directory_save_is_unavailable(client):
    client.call("put", name="@a", tensor=OLD)
    refusal = client.refused("save", name="@a")
    assert refusal.code == "unavailable" and "state_directory" in refusal.message
    assert listed(client) == {"@a": ("ready", False)}


def test_bad_requests(rig):
    rig.client.call("put", name="a", tensor=OLD)
    rig.client.start("cholesky", -np.eye(2), keep=["@failed"])
    for args, code in [
        ({"name": "a"}, "invalid_argument"),
        ({}, "invalid_argument"),
        ({"name": "@a", "force": True}, "invalid_argument"),
        ({"name": "@missing"}, "not_found"),
        ({"name": "@failed"}, "not_positive_definite"),
    ]:
        assert rig.client.refused("save", **args).code == code
    assert not rig.files()


def test_every_dtype_shape_and_layout_survives_a_crash(rig):
    arrays = {f"@{label}": np.arange(24).reshape(2, 3, 4).astype(code) for label, code in DTYPES.items()}
    arrays |= {"@scalar": np.array(7.0), "@empty": np.zeros((3, 0)), "@deep": np.ones((1, 2) * 4)}
    for index, (name, array) in enumerate(arrays.items()):
        store(rig.client, name, encode(array, ["row", "col"][index % 2]))
    before = described(rig.client)
    rig.client.call("put", name="@unsaved", tensor=OLD)
    client = rig.restart(signal.SIGKILL)
    assert described(client) == before and set(listed(client).values()) == {("ready", True)}
    assert all(holds(client, name, array) for name, array in arrays.items())
    assert described(client) == before
    assert {stat.S_IMODE(path.stat().st_mode) for path in rig.files()} == {0o600}
    assert stat.S_IMODE(rig.state.stat().st_mode) == 0o700


def test_format_1_always_opens(rig):
    rig.stop()
    shutil.copy(Path(__file__).parent / "format-1.tensor", rig.file("@fixture"))
    assert holds(rig.start(), "@fixture", np.array([[1.0, 2, 3], [4, 5, 6]]))


def test_odd_names_stay_inside_the_directory_and_apart(rig):
    names = ["@", "@/", "@.", "@..", "@/../x", "@a\0b", "@a\0c", "@a", "@A", "@\n", "@é", "@" + "x" * 254]
    for index, name in enumerate(names):
        store(rig.client, name, OLD + index)
    assert rig.files() == {rig.file(name) for name in names}
    client = rig.restart()
    assert set(listed(client)) == set(names)
    assert all(holds(client, name, OLD + index) for index, name in enumerate(names))


def test_users_cannot_see_each_others(rig):
    store(rig.client, "@both", OLD)
    store(rig.client, "@hers", OLD)
    with rig.daemon.connect("bob") as bob:
        store(bob, "@both", NEW)
    ada = rig.restart()
    with rig.daemon.connect("bob") as bob:
        assert list(listed(bob)) == ["@both"] and holds(bob, "@both", NEW)
        assert {bob.refused(method, name="@hers").code for method in ["get", "save", "restore"]} == {
            "not_found"
        }
        bob.call("free", names=["@both", "@hers"])
    assert holds(ada, "@both", OLD) and holds(ada, "@hers", OLD)


def test_one_daemon_to_a_directory(rig, programs):
    command = [programs / "linalgd", "--config", rig.daemon.config_path, "--listen", "tcp:127.0.0.1:0"]
    second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert second.returncode == 1 and f"{rig.state}: another daemon is using it" in second.stderr
    store(rig.client, "@a", OLD)


def test_a_tensor_is_loaded_once_when_first_needed_and_charged_then(rig):
    big = np.arange(5 * MIB + 1.0)
    store(rig.client, "@big", big)
    client = rig.restart()
    rig.forget_calls()
    assert listed(client) == {"@big": ("ready", True)} and client.call("save", name="@big") is None
    assert rig.figures()["memory_used"] < MIB
    sums = [client.start("sum", "@big") for _ in range(3)]
    assert [decode(client.wait(one)["outputs"][0]) for one in sums] == [big.sum()] * 3
    assert big.nbytes < rig.figures()["memory_used"] < big.nbytes + MIB
    assert holds(client, "@big", big) and client.call("save", name="@big") is None
    assert rig.calls() == []
    client.call("free", names=["@big"])
    wait_until(lambda: rig.figures()["memory_used"] == 0)


def test_a_load_that_finds_no_memory_can_be_tried_again(make_rig):
    rig = make_rig("[limits]\nuser_memory = 3M")
    big = np.ones(2 * MIB, "u1")
    store(rig.client, "@a", big)
    client = rig.restart()
    client.call("put", name="other", tensor=big)
    refusal = client.refused("get", name="@a")
    assert refusal.code == "quota_exceeded" and "cannot load '@a'" in refusal.message
    client.call("free", names=["other"])
    assert holds(client, "@a", big)


def test_a_channel_reads_a_tensor_from_disk(rig):
    store(rig.client, "@a", OLD)
    client = rig.restart()
    step = {"op": "add", "inputs": ["@a", "x"], "keep": ["y"]}
    client.call("open", channel="c", infeed=["x"], steps=[step], outfeed=["y"])
    client.notify("infeed", channel="c", tensors=[OLD])
    assert np.array_equal(decode(client.outfeed()["tensors"][0]), 2 * OLD)


def test_the_disk_quota(make_rig):
    rig = make_rig("[limits]\nuser_disk = 64K\n[user bob]\ndisk = 1M")
    client, big = rig.client, np.ones(40000, "u1")
    store(client, "@a", big)
    store(client, "@a", 2 * big)
    store(client, "@empty", np.zeros(0))
    for name, array, more in [("@b", big, "40 KiB more"), ("@a", np.ones(70000, "u1"), "32 KiB more")]:
        client.call("put", name=name, tensor=array)
        refusal = client.refused("save", name=name)
        assert refusal.code == "quota_exceeded" and listed(client)[name] == ("ready", False)
        assert all(part in refusal.message for part in [name, more, "64 KiB", "ada", "44 KiB in use"])
    with rig.daemon.connect("bob") as bob:
        store(bob, "@a", np.ones(70000, "u1"))

    client = rig.restart(config="[limits]\nuser_disk = 8K")
    assert (rig.figures()["disk_used"], rig.figures()["disk_limit"]) == (44 << 10, 8 << 10)
    assert falls_back_to(client, "@a", 2 * big, "would pass the limit of 64 KiB")
    store(client, "@a", big[:20000])
    client.call("free", names=["@a", "@empty", "@a"])
    assert rig.figures()["disk_used"] == 0


def test_a_tensor_on_a_simulated_gpu(make_rig, start_simulated):
    rig = make_rig(start=start_simulated)
    a = np.random.default_rng(0).standard_normal((300, 200))
    rig.client.start("negative", a, keep=["@a"], device="cuda:1")
    rig.client.call("save", name="@a")
    status = rig.client.call("status")
    on_gpu = next(device for device in status["devices"] if device["name"] == "cuda:1")
    assert on_gpu["bytes_out"] >= a.nbytes and on_gpu["memory_used"] >= a.nbytes > status["memory"]["used"]
    assert np.array_equal(rig.restart().compute("negative", "@a", device="cuda:0"), a)


def test_a_simulated_gpu_that_is_lost_in_the_download_leaves_the_old_copy(make_rig, start_simulated):
    rig = make_rig(start=start_simulated, env={"LADSIM_FAIL": "cudaMemcpyAsync:1:700"})
    store(rig.client, "@a", OLD)
    rig.client.run("eye", options={"shape": [200, 200]}, keep=["@a"], device="cuda:0")
    rig.daemon.arm_file.touch()
    assert rig.client.refused("save", name="@a").code == "device_lost"
    assert rig.daemon.process.wait(60) == 1
    rig.daemon.arm_file.unlink()
    assert falls_back_to(rig.start(), "@a", OLD, "GPU that was lost")
