"""Regions of shared memory, from a bare client."""

import fcntl
import mmap
import os
import socket
import struct
import time

import numpy as np
import pytest
from daemons import wait_until
from wire import header, positive_definite


def send_attach(client, fd, name="r"):
    socket.send_fds(client.socket, [client.frame("attach", region=name)], [fd])
    return client.last_id


def make_memfd(size, seals=fcntl.F_SEAL_SHRINK):
    fd = os.memfd_create("test", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    return fd


def attach(client, *shape):
    """Gives the region as an array of f64."""
    fd = make_memfd(8 * int(np.prod(shape)))
    array = np.frombuffer(mmap.mmap(fd, 0)).reshape(shape)
    assert client.wait(send_attach(client, fd)) == {"size": array.nbytes}
    os.close(fd)
    return array


def place(memory, index):
    return {"region": "r", "offset": index * memory[0].nbytes}


def shared(memory, index):
    return {**header(memory[index]), **place(memory, index)}


def check_jobs(client, device):
    memory = attach(client, 2, 30, 20, 20)
    for seed in range(2):
        memory[0] = a = positive_definite(20, 30, seed=seed)
        reply = client.run("cholesky", shared(memory, 0), into=[place(memory, 1)], device=device)
        assert reply["outputs"] == [{**header(a), "layout": "row"}]
        np.testing.assert_allclose(memory[1], np.linalg.cholesky(a), atol=1e-12)
        client.run("eigh", shared(memory, 0), into=[None, place(memory, 1)], device=device)
        np.testing.assert_allclose(memory[1] @ memory[1].swapaxes(1, 2) - np.eye(20), 0, atol=1e-12)
        client.run("negative", a, into=[place(memory, 1)], device=device)
        assert (memory[1] == -a).all() and (memory[0] == a).all()


def test_a_region_serves_inputs_and_outputs_again_and_again(client):
    check_jobs(client, "cpu")


def test_a_region_serves_a_gpu(start_simulated):
    with start_simulated().connect() as client:
        check_jobs(client, "cuda")


def test_what_is_kept_is_a_private_copy(client):
    memory = attach(client, 2, 4, 6)
    memory[0] = a = np.arange(24.0).reshape(4, 6)
    assert client.call("put", name="x", tensor=shared(memory, 0))["shape"] == [4, 6]
    client.run("reshape", shared(memory, 0), options={"shape": [4, 6]}, keep=["y"])
    client.call("open", channel="c", infeed=["z"])
    client.notify("infeed", channel="c", tensors=[shared(memory, 0)])
    client.call("close", channel="c", keep=["z"])
    memory[0] = -1
    assert all((client.get(name) == a).all() for name in "xy")
    assert "shared memory" in client.refused("get", name="z").message
    assert "data" not in client.call("get", name="x", layout="col", into=place(memory, 1))
    assert (memory[1].ravel() == a.T.ravel()).all()


def test_bad_places_are_refused(client):
    memory = attach(client, 2, 4, 4)
    good = shared(memory, 0)
    for args, cause in [
        ({"inputs": [{**good, "region": "other"}]}, "no region"),
        ({"inputs": [{**good, "offset": 4}]}, "multiple of 16"),
        ({"inputs": [{**good, "offset": 144}]}, "pass the end"),
        ({"inputs": [{**good, "offset": 2**63 - 16}]}, "pass the end"),
        ({"inputs": [{**good, "data": bytes(128)}]}, "unknown key 'data'"),
        ({"into": [{"region": "r", "offset": 112}]}, "overlaps input 0"),
        ({"into": [{"region": "r", "offset": 144}]}, "128 bytes"),
        ({"into": [{**place(memory, 1), "size": 64}]}, "128 bytes"),
        ({"into": [place(memory, 1)], "keep": ["x"]}, "both keep and into"),
    ]:
        assert cause in client.refused("run", **{"op": "negative", "inputs": [good], **args}).message


def test_outputs_may_touch_but_not_overlap(client):
    memory = attach(client, 3, 4, 4)
    memory[0] = a = positive_definite(4)
    job = {"op": "qr", "inputs": [shared(memory, 0)]}
    refusal = client.refused("run", **job, into=[place(memory, 1), {"region": "r", "offset": 240}])
    assert "outputs 0 and 1 overlap" in refusal.message and not memory[1:].any()
    client.call("run", **job, into=[place(memory, 1), place(memory, 2)])
    np.testing.assert_allclose(memory[1] @ memory[2], a, atol=1e-12)


def test_only_a_sealed_writable_memfd_is_taken(start_daemon, tmp_path):
    daemon = start_daemon("[limits]\nuser_memory = 1M\nuser_regions = 1")
    with daemon.connect() as client, daemon.connect("ada") as remote:
        assert "no descriptor" in client.refused("attach", region="r").message
        assert "Unix socket" in remote.refused("attach", region="r").message
        descriptors = daemon.descriptor_count()
        for fd, cause in [
            (os.open(tmp_path / "file", os.O_RDWR | os.O_CREAT), "F_SEAL_SHRINK"),
            (make_memfd(4096, seals=fcntl.F_SEAL_GROW), "F_SEAL_SHRINK"),
            (make_memfd(4096, seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE), "writable"),
            (make_memfd(0), "empty"),
            (make_memfd(2**21), "limit of 1 MiB"),
        ]:
            assert cause in client.refusal(send_attach(client, fd)).message
        attach(client, 4)
        assert "may have 1" in client.refusal(send_attach(client, make_memfd(64), "second")).message
        wait_until(lambda: daemon.descriptor_count() == descriptors)


@pytest.mark.parametrize("how", ["detach", "vanish"])
def test_letting_go_of_a_region_in_use_harms_nothing(start_daemon, how):
    daemon = start_daemon()
    with daemon.connect() as watcher:
        user = watcher.call("hello")["user"]
        descriptors = daemon.descriptor_count()
        deliver = watcher.promise("@b", np.eye(400))
        with daemon.connect() as client:
            memory = attach(client, 2, 400, 400)
            memory[0] = 3
            client.start("matmul", shared(memory, 0), "@b", keep=["@c"])
            into = client.start("matmul", shared(memory, 0), "@b", into=[place(memory, 1)])
            socket.send_fds(client.socket, [client.frame("list")], [make_memfd(64)] * 20)
            client.wait(client.last_id)
            if how == "detach":
                client.call("detach", region="r")
            deliver()
            if how == "detach":
                client.wait(into)
                assert (memory[1] == 3).all()
        assert (watcher.get("@c") == 3).all()
        watcher.call("free", names=["@b", "@c"])
        wait_until(lambda: daemon.descriptor_count() == descriptors and daemon.memory_of(user) == 0)
        wait_until(lambda: "memfd:test" not in (daemon.proc / "maps").read_text())


def test_cancel_is_false_once_a_deadline_has_settled_the_answer(start_daemon):
    with start_daemon().connect() as client:
        memory = attach(client, 1, 1500, 1500)
        client.run("random", options={"shape": [1500, 1500]}, keep=["a"])
        job = client.start("matmul", "a", "a", into=[place(memory, 0)], timeout_ms=5)
        wait_until(lambda: memory.any() or client.call("status")["jobs"]["failed"])
        time.sleep(0.01)  # The deadline passes, and the answer waits for the slice.
        assert not client.call("cancel", id=job)["cancelled"]


def test_a_detached_region_counts_until_its_jobs_end(start_daemon):
    with start_daemon("[limits]\nuser_regions = 1").connect() as client:
        deliver = client.promise("late", np.ones(2))
        job = client.start("add", shared(attach(client, 1, 2), 0), "late")
        client.call("detach", region="r")
        assert client.refusal(send_attach(client, make_memfd(64))).code == "quota_exceeded"
        deliver()
        client.wait(job)
        attach(client, 1, 2)


def test_a_descriptor_whose_close_waits_holds_nobody_up(start_daemon):
    daemon = start_daemon()
    with socket.create_server(("127.0.0.1", 0)) as listener, daemon.connect() as client:
        lingering = socket.create_connection(listener.getsockname())
        lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
        lingering.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                lingering.send(bytes(1 << 20))
        socket.send_fds(client.socket, [client.frame("list")], [lingering.fileno()])
        client.wait(client.last_id)
        lingering.close()
        client.socket.settimeout(20)
        assert "memfd" in client.refused("attach", region="r").message
        assert client.call("list") == {"tensors": []}
