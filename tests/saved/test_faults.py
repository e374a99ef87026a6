"""Crashes, stops, full and failing disks, and damaged files."""

import hashlib
import random
import resource
import signal
import struct
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from daemons import token_of, wait_until
from saved_rig import MIB, NEW, OLD, falls_back_to, holds, listed, stem_of, store


def test_a_save_is_synced_then_renamed_then_its_directory_synced_and_only_then_answered(rig):
    rig.client.call("put", name="@a", tensor=OLD)
    with rig.disk("hold", "sync_directory") as reached:
        save = rig.client.send("save", name="@a")
        reached()
        assert listed(rig.client)["@a"] == ("ready", False) and save not in rig.client.replies
    assert rig.client.wait(save) is None and rig.calls() == ["sync_file", "rename", "sync_directory"]


@pytest.mark.parametrize("call, survivor", [("sync_file", OLD), ("rename", OLD), ("sync_directory", NEW)])
def test_kill_at_each_call(rig, call, survivor):
    store(rig.client, "@a", OLD)
    rig.client.call("put", name="@a", tensor=NEW)
    with rig.disk("hold", call) as reached:
        rig.client.send("save", name="@a")
        reached()
        rig.stop(signal.SIGKILL)
    assert falls_back_to(rig.start(), "@a", survivor) and rig.files() == {rig.file("@a")}


def test_kill_at_seeded_moments_leaves_one_whole_version_and_none_older_than_was_answered(rig):
    dice, version = random.Random(0), 0

    def save_next():
        nonlocal version
        version += 1
        rig.client.start("full", options={"shape": [(1 + version % 2) << 17], "value": version}, keep=["@a"])
        return rig.client.send("save", name="@a")

    interrupted = 0
    for _ in range(40):
        began = time.monotonic()
        rig.client.wait(save_next())
        answered, one_save = version, time.monotonic() - began
        for _ in range(8):
            save_next()
        time.sleep(dice.uniform(0, 2 * one_save))
        rig.stop(signal.SIGKILL)
        interrupted += rig.file("@a", "partial").exists()
        rig.start().call("restore", name="@a")
        found = rig.client.get("@a")
        assert answered <= found[0] <= version and (found == found[0]).all()
        assert found.size == (1 + int(found[0]) % 2) << 17 and rig.files() == {rig.file("@a")}
    assert interrupted > 0


@pytest.mark.parametrize("limit", ["tmpfs", "file size"])
def test_a_full_disk_keeps_the_old_copy(small_disk, make_rig, limit):
    if limit == "tmpfs" and not small_disk:
        pytest.skip("mounting is not permitted")
    rig = make_rig(state=small_disk if limit == "tmpfs" else None)
    if limit == "file size":
        resource.prlimit(rig.daemon.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    client, big = rig.client, np.ones(2 * MIB, "u1")
    store(client, "@a", OLD)
    client.call("put", name="@a", tensor=big)
    refusal = client.refused("save", name="@a")
    assert refusal.code == "quota_exceeded" and "disk has no room for 2 MiB" in refusal.message
    assert holds(client, "@a", big) and listed(client)["@a"] == ("ready", False)
    assert rig.endings() == ["changed", "tensor"] and rig.figures()["disk_used"] == 4096
    store(client, "@b", big[: MIB // 2])
    assert falls_back_to(rig.restart(), "@a", OLD, "disk has no room for 2 MiB")


@pytest.mark.parametrize("call", ["sync_file", "rename", "sync_directory"])
def test_a_failing_disk_is_an_error_and_saving_again_really_writes(rig, call):
    store(rig.client, "@a", OLD)
    old = rig.file("@a").read_bytes()
    rig.client.call("put", name="@a", tensor=NEW)
    with rig.disk("fail", call):
        assert "Input/output error" in rig.client.refused("save", name="@a").message
    assert listed(rig.client)["@a"] == ("ready", False) and rig.endings() == ["changed", "tensor"]
    assert (rig.file("@a").read_bytes() == old) == (call != "sync_directory")
    rig.forget_calls()
    rig.client.call("save", name="@a")
    assert "rename" in rig.calls() and holds(rig.restart(), "@a", NEW)


def test_a_free_that_cannot_delete_says_so(rig):
    store(rig.client, "@a", OLD)
    with rig.disk("fail", "unlink"):
        assert "may come back" in rig.client.refused("free", names=["@a"]).message
    rig.client.call("free", names=["@a"])
    assert not rig.files()


def test_a_file_that_cannot_be_opened_is_not_taken_for_damaged(rig, tmp_path):
    store(rig.client, "@a", OLD)
    client = rig.restart()
    away = rig.file("@a").rename(tmp_path / "away")
    refusal = client.refused("get", name="@a")
    assert refusal.code == "unavailable" and "No such file" in refusal.message
    away.rename(rig.file("@a"))
    assert holds(client, "@a", OLD)


def flip(at):
    return lambda data: data[:at] + bytes([data[at] ^ 2]) + data[at:][1:]


DAMAGE = {
    "@emptied": lambda data: b"",
    "@cut in the header": lambda data: data[:100],
    "@cut in the data": lambda data: data[:530],
    "@grown": lambda data: data + b"\0",
    "@version": flip(8),
    "@shape": flip(32),
    "@data": flip(520),
    "@checksum": flip(-1),
    "@another's": lambda data: (Path(__file__).parent / "format-1.tensor").read_bytes(),
}


def test_a_damaged_file_is_set_aside_and_reported_until_its_name_is_freed_or_saved(rig):
    for name in [*DAMAGE, "@whole"]:
        store(rig.client, name, OLD)
    rig.stop()
    damaged = {name: damage(rig.file(name).read_bytes()) for name, damage in DAMAGE.items()}
    for name, data in damaged.items():
        rig.file(name).write_bytes(data)
    for client in (begin() for begin in [rig.start, rig.restart]):
        for name, data in damaged.items():
            for method in ["get", "get", "save", "restore"]:
                refusal = client.refused(method, name=name)
                assert refusal.code == "internal" and f"'{name}' is damaged" in refusal.message
            assert rig.file(name, "damaged").read_bytes() == data and not rig.file(name).exists()
            assert f"{stem_of(name)}.damaged" in rig.daemon.log
        assert listed(client)["@data"] == ("failed", False) and "@fixture" not in listed(client)
        assert holds(client, "@whole", OLD) and rig.figures()["disk_used"] == 4096
    store(client, "@data", NEW)
    client.call("free", names=[name for name in DAMAGE if name != "@data"])
    assert client.refused("get", name="@shape").code == "not_found"
    assert rig.files() == {rig.file("@data"), rig.file("@whole")} and holds(rig.restart(), "@data", NEW)


def test_newer_formats_and_strangers_are_left_untouched(rig):
    start = b"linalgd\x1a" + struct.pack("<I", 2)
    files = {
        rig.file("@a"): start + struct.pack("<I", zlib.crc32(start)) + b"?",
        rig.state / "x.partial": b"mine",
    }
    rig.stop()
    for path, data in files.items():
        path.write_bytes(data)
    client = rig.start()
    requests = [client.send("get", name="@a")]
    client.call("put", name="@a", tensor=OLD)
    requests += [client.send("save", name="@a"), client.send("free", names=["@a"])]
    for refusal in map(client.refusal, requests):
        assert refusal.code == "unavailable" and "format 2" in refusal.message
    assert listed(client) == {} and "left untouched" in rig.daemon.log
    assert {path: path.read_bytes() for path in rig.files()} == files


def test_a_stuck_disk_holds_up_neither_jobs_nor_logins(make_rig):
    digests = {user: hashlib.sha256(token_of(user).encode()).hexdigest() for user in "vwxyz"}
    rig = make_rig("".join(f"[user {user}]\ntoken_sha256 = {digest}\n" for user, digest in digests.items()))
    savers = [rig.daemon.connect(user) for user in digests]
    with rig.disk("hold", "sync_file") as reached:
        for saver in savers:
            saver.call("put", name="@a", tensor=OLD)
        saves = [(saver, saver.send("save", name="@a"), saver.call("list")) for saver in savers]
        reached(2)
        with rig.daemon.connect() as local:
            local.call("put", name="@b", tensor=OLD)
            assert local.compute("sum", "@b") == OLD.sum() and local.call("free", names=["@b"]) is None
    assert [saver.wait(save) for saver, save, _ in saves] == [None] * 5


def test_sigterm_does_not_cut_off_saves_that_make_progress(make_rig):
    rig = make_rig("[limits]\ndrain_timeout = 0")
    client, names = rig.client, [f"@{i}" for i in range(25)]
    with rig.disk("slow", "sync_file"):
        for name in names:
            client.send("put", name=name, tensor=OLD)
        saves = [client.send("save", name=name) for name in names]
        client.call("list")
        rig.daemon.process.terminate()
        assert [client.wait(save) for save in saves] == [None] * len(names)
    assert rig.daemon.process.wait(60) == 0
    assert set(listed(rig.start())) == set(names)


def test_sigterm_refuses_new_saves_and_gives_up_on_a_stuck_disk(make_rig):
    rig = make_rig("[limits]\ndrain_timeout = 1h\ndisk_timeout = 10ms")
    store(rig.client, "@a", OLD)
    with rig.disk("hold", "sync_file") as reached:
        rig.client.send("put", name="@a", tensor=NEW)
        rig.client.send("save", name="@a")
        reached()
        rig.daemon.process.terminate()
        wait_until(lambda: "stopping" in rig.daemon.log)
        assert rig.client.refused("save", name="@a").code == "unavailable"
        rig.daemon.process.terminate()
        assert rig.daemon.process.wait(60) == 1 and "disk_timeout" in rig.daemon.log
    assert falls_back_to(rig.start(), "@a", OLD)
