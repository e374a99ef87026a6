"""Quotas and back pressure: memory stays bounded, and nothing waits for what waits for it."""

import select
import socket
import threading
import time
from collections import deque

import numpy as np
import pytest
from daemons import SANITIZED, wait_until
from service import INTERPOSED
from wire import decode, header, pack, positive_definite

MIB = 2**20
SMALL_QUOTA = "[limits]\nuser_memory = 32M\nreply_backlog = 1M\n"


def mebibytes(count, value=1.0):
    return np.full(count * MIB // 8, value)


def start_full(client, count, **args):
    return client.start("full", options={"shape": [count * MIB // 8], "value": 1}, **args)


def in_background(action):
    thread = threading.Thread(target=action)
    thread.start()
    return thread


@pytest.mark.parametrize(
    "config, owner",
    [
        ("[user ada]\nmemory = 32M", "user ada"),
        ("[limits]\nhost_memory = 32M\nuser_memory = 1G", "host memory"),
    ],
)
def test_past_a_limit_the_refusal_has_the_figures_and_nothing_is_lost(start_daemon, config, owner):
    daemon = start_daemon(config)
    with daemon.connect("ada") as client:
        client.call("put", name="x", tensor=mebibytes(20))
        requests = [
            client.send("put", name="y", tensor=mebibytes(20)),
            client.send("put", name="y", tensor=header(mebibytes(20))),
            client.start("negative", "x"),
        ]
        for refusal in map(client.refusal, requests):
            assert refusal.code == "quota_exceeded"
            assert (
                "20 MiB more" in refusal.message and "32 MiB" in refusal.message and owner in refusal.message
            )
        assert client.compute("sum", "x") == 20 * MIB // 8
        client.start("negative", "x", keep=["x"])
        assert (client.get("x") == -1).all()
    wait_until(lambda: daemon.status()["memory"]["used"] == 0)
    assert daemon.memory_of("ada") == 0


def test_workspace_counts(start_daemon):
    with start_daemon(SMALL_QUOTA).connect() as client:
        client.run("eye", options={"shape": [1500, 1500]}, keep=["a"])
        assert client.refused("run", op="slogdet", inputs=["a"]).code == "quota_exceeded"


def test_the_other_extents_of_an_empty_matrix_take_no_workspace(start_daemon):
    wide, none = np.ones((0, 10**9)), np.ones((0, 0))
    with start_daemon(SMALL_QUOTA).connect() as client:
        for op, *inputs in ("qr", wide), ("lu", wide), ("svd", wide), ("solve", none, wide):
            assert decode(client.run(op, *inputs, options={"verify": True})["residual"]) == 0
        distances = client.compute("sqdist", np.ones((2, 1, 1, 500)), np.ones((10**6, 0, 500)))
        assert distances.shape == (2, 10**6, 1, 0)


def test_empty_tensors_are_not_free(start_daemon):
    with start_daemon("[limits]\nuser_memory = 64K").connect() as client:
        puts = [client.send("put", name=str(i), tensor=np.ones(0)) for i in range(200)]
        assert client.refusal(puts[-1]).code == "quota_exceeded"
        assert client.get("0").size == 0


def test_pipelined_jobs_wait_for_memory_that_others_give_back(start_daemon):
    with start_daemon(SMALL_QUOTA).connect() as client:
        outputs = [start_full(client, 12) for _ in range(20)]
        assert all(len(client.wait(job)["outputs"][0]["data"]) == 12 * MIB for job in outputs)
        first = client.last_id + 1
        sender = in_background(lambda: [client.start("isfinite", mebibytes(12)) for _ in range(20)])
        assert all(decode(client.wait(job)["outputs"][0]).all() for job in range(first, first + 20))
        sender.join()


def test_a_put_waits_for_departing_replies(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect("ada") as slow, daemon.connect("ada") as other:
        slow.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        job = start_full(slow, 24)
        wait_until(lambda: daemon.status()["jobs"]["done"] == 1)
        put = other.send("put", name="x", tensor=header(mebibytes(24)))
        assert daemon.memory_of("ada") > 24 * MIB
        slow.wait(job)
        assert other.wait(put)["name"] == "x"


def hold_unread(daemon, client, count):
    """Gives a job whose reply holds that many MiB until it is read."""
    done = daemon.status()["jobs"]["done"]
    job = start_full(client, count)
    wait_until(lambda: daemon.status()["jobs"]["done"] > done)
    return job


def test_only_what_depends_on_a_job_that_waits_for_memory_waits(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect() as deaf, daemon.connect() as client, daemon.connect() as other:
        unread = hold_unread(daemon, deaf, 20)
        start_full(client, 20, keep=["x"])
        dependent = client.start("sum", "x")
        for _ in range(3):
            client.wait(start_full(client, 1))
            other.wait(start_full(other, 8))
        assert client.call("status")["jobs"]["queued"] == 2
        deaf.wait(unread)
        assert decode(client.wait(dependent)["outputs"][0]) == 20 * MIB // 8


def test_later_jobs_take_an_eighth_of_what_is_left_and_the_first_has_it_all(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect("ada") as deaf, daemon.connect("ada") as client:
        unread = hold_unread(daemon, deaf, 4)
        jobs = [start_full(client, 31, keep=["x"])]
        client.send("free", names=["x"])
        jobs += [start_full(client, 1, keep=[str(n)]) for n in range(10)]
        wait_until(lambda: client.call("status")["jobs"]["done"] == 4)
        assert daemon.memory_of("ada") < 8 * MIB
        deaf.wait(unread)
        assert all(client.wait(job) for job in jobs)


def test_later_jobs_pass_one_that_waits_for_its_client_or_else_wait_for_their_turn(start_daemon):
    with start_daemon(SMALL_QUOTA).connect() as client:
        deliver = client.promise("x", np.ones(1))
        client.start("add", "x", mebibytes(10))
        fits, too_large = start_full(client, 16), start_full(client, 28)
        client.wait(fits)
        client.call("list")
        deliver()
        client.wait(too_large)


def test_a_large_job_is_not_passed_for_ever(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect() as deaf, daemon.connect() as client:
        unread = hold_unread(daemon, deaf, 12)
        large = start_full(client, 28, keep=["x"])
        client.send("free", names=["x"])
        others, unread_small = [daemon.connect() for _ in range(3)], deque()
        # Two small results are there at any time, for as long as the daemon takes new jobs.
        for turn in range(100):
            other = others[turn % 3]
            unread_small.append((other, start_full(other, 3)))
            select.select([other.socket], [], [], 0.05)
            if turn == 2:
                deaf.wait(unread)
            if turn >= 2:
                other, job = unread_small.popleft()
                other.wait(job)
            client.call("list")
            if large in client.replies:
                break
        assert large in client.replies and client.wait(large)


@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_free_passes_a_put_that_waits_for_memory(start_daemon, in_pieces):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect() as deaf, daemon.connect() as client:
        client.call("put", name="old", tensor=mebibytes(6))
        hold_unread(daemon, deaf, 24)
        new = mebibytes(3, 2.0)
        put = client.send("put", name="new", tensor=header(new) if in_pieces else new)
        assert client.call("cancel", id=0) == {"cancelled": False} and put not in client.replies
        client.call("free", names=["old"])
        if in_pieces:
            client.send("write", name="new", offset=0, data=new.tobytes())
        assert (client.get("new") == 2).all()


def test_a_put_that_waits_for_memory_keeps_its_place_for_its_own_name_and_outlasts_its_client(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect() as deaf, daemon.connect() as client:
        unread = hold_unread(daemon, deaf, 31)
        client.send("put", name="freed", tensor=mebibytes(1))
        client.send("free", names=["other", "freed"])
        with daemon.connect() as leaving:
            leaving.send("put", name="@left", tensor=mebibytes(1))
        assert daemon.status()["connections"] == 4
        deaf.wait(unread)
        wait_until(lambda: [one["name"] for one in client.call("list")["tensors"]] == ["@left"])


@pytest.mark.parametrize("how", ["fail", "free", "admin"])
def test_an_upload_that_waits_for_memory_can_be_ended(start_daemon, how):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect("ada") as deaf, daemon.connect("ada") as client:
        hold_unread(daemon, deaf, 24)
        put = client.send("put", name="@k", tensor=header(mebibytes(20)))
        client.call("cancel", id=0)
        if how == "admin":
            with daemon.connect("admin") as admin:
                admin.call("cancel_user", user="ada")
            assert client.refusal(put).code == "cancelled"
        else:
            client.call(how, names=["@k"], **({"error": "cancelled: no"} if how == "fail" else {}))
            assert client.wait(put)["name"] == "@k"
        assert client.refused("get", name="@k").code == ("not_found" if how == "free" else "cancelled")
        assert client.compute("sum", np.ones(3)) == 3


@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_vanished_clients_unfinished_put_does_not_fail_a_later_tensor(start_daemon, in_pieces):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect() as deaf, daemon.connect() as client:
        unread, big = hold_unread(daemon, deaf, 24), mebibytes(20)
        with daemon.connect() as leaving:
            leaving.socket.sendall(
                leaving.frame("put", name="@k", tensor=header(big) if in_pieces else big)[:20000]
            )
            client.call("status")
        wait_until(lambda: client.call("status")["connections"] == 2, seconds=20)
        client.call("put", name="@k", tensor=np.arange(3.0))
        deaf.wait(unread)
        assert client.compute("sum", "@k") == 3


def test_a_short_batch_waits_for_departing_replies_and_can_be_cancelled_meanwhile(start_daemon):
    daemon = start_daemon(SMALL_QUOTA + "[daemon]\ncpu_threads = 2")
    a = positive_definite(8, 12288)
    with daemon.connect("ada") as slow, daemon.connect("ada") as other:
        other.call("put", name="a", tensor=a)
        slow.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        large = start_full(slow, 24)
        wait_until(lambda: daemon.status()["jobs"]["done"] == 1)
        doomed, batch = other.start("cholesky", "a"), other.start("cholesky", "a")
        wait_until(lambda: other.call("status")["jobs"]["queued"] == 2)
        assert other.call("cancel", id=doomed)["cancelled"]
        assert daemon.status()["jobs"]["done"] == 1
        slow.wait(large)
        np.testing.assert_allclose(decode(other.wait(batch)["outputs"][0]), np.linalg.cholesky(a), atol=1e-12)
        assert other.refusal(doomed).code == "cancelled"
    wait_until(lambda: daemon.status()["memory"]["used"] == 0)


def test_the_loop_finds_a_short_batch_its_memory_but_unmaps_nothing(start_daemon, tmp_path):
    notes = tmp_path / "pages"
    config = "[daemon]\ncpu_threads = 2\n[limits]\nhost_memory = 256M\nuser_memory = 256M\n"
    with start_daemon(config, env={**INTERPOSED, "LAD_TEST_PAGES": str(notes)}).connect() as client:
        client.call("put", name="a", tensor=np.ones((768, 32, 32)))  # too long to stay whole
        client.wait(start_full(client, 216, keep=["held"]))
        client.wait(start_full(client, 30, keep=["cached"]))
        client.call("free", names=["cached"])
        notes.write_text("")
        # The product's 6 MiB leave no room for the 30 in the cache.
        client.run("matmul", "a", "a", keep=["product"])
        wait_until(lambda: "munmap 30" in notes.read_text())
        assert notes.read_text().splitlines() == ["loop madvise 6", "other munmap 30"]


def test_waiting_for_memory_has_an_end(start_daemon):
    daemon = start_daemon(SMALL_QUOTA + "memory_wait = 200ms")
    with daemon.connect("ada") as deaf, daemon.connect("ada") as other:
        deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        start_full(deaf, 24)
        wait_until(lambda: daemon.status()["jobs"]["done"] == 1)
        assert other.refusal(start_full(other, 24)).code == "quota_exceeded"
        assert other.refused("put", name="x", tensor=mebibytes(24)).code == "quota_exceeded"


@pytest.mark.parametrize("way_out", ["write", "free", "cancel"])
def test_nothing_is_stuck_behind_what_waits_for_it(start_daemon, way_out):
    with start_daemon(SMALL_QUOTA).connect() as client:
        deliver = client.promise("x", np.ones(1))
        # These hold their inputs until `x` comes, so the later ones cannot wait for memory.
        jobs = [client.start("add", "x", mebibytes(7)) for _ in range(8)]
        assert [client.refusal(job).code for job in jobs[4:]] == ["quota_exceeded"] * 4
        if way_out == "write":
            deliver()
            assert all((decode(client.wait(job)["outputs"][0]) == 2).all() for job in jobs[:4])
            return
        for job in jobs[:4]:
            client.call("free", names=["x"]) if way_out == "free" else client.call("cancel", id=job)
            assert client.refusal(job).code == "cancelled"


def test_a_client_that_stops_reading_holds_little_memory_and_no_worker(start_daemon):
    daemon = start_daemon("[limits]\nreply_backlog = 4M")
    with daemon.connect("ada") as deaf, daemon.connect("bob") as other:
        deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        before = daemon.kernel_figure("VmHWM")
        jobs = [start_full(deaf, 2) for _ in range(200)]
        wait_until(lambda: daemon.memory_of("ada") > 4 * MIB)
        for _ in range(50):
            other.wait(start_full(other, 2))
        assert daemon.memory_of("ada") < 8 * MIB + 2 * MIB * daemon.status()["devices"][0]["workers"]
        assert SANITIZED or daemon.kernel_figure("VmHWM") - before < 100 * MIB
        assert all(deaf.wait(job)["outputs"] for job in jobs)


def test_a_flood_of_small_requests_is_not_read_while_their_replies_pile_up(start_daemon):
    daemon = start_daemon()
    with daemon.connect() as deaf:
        deaf.socket.settimeout(1)
        requests = deaf.frame("hello") * 10_000
        with pytest.raises(TimeoutError):
            for _ in range(300):
                deaf.socket.sendall(requests)
        assert SANITIZED or daemon.kernel_figure("VmHWM") < 64 * MIB
        assert daemon.status()["connections"] == 2


def test_a_client_that_never_reads_is_cut_off(start_daemon):
    daemon = start_daemon("[limits]\nsend_timeout = 200ms")
    with daemon.connect("ada") as deaf:
        start_full(deaf, 64)
        wait_until(lambda: daemon.status()["jobs"]["done"] == 1)
        wait_until(lambda: daemon.memory_of("ada") == 0)


def test_an_idle_daemon_gives_memory_back(start_daemon):
    daemon = start_daemon("[limits]\nidle_release = 100ms")
    with daemon.connect() as client:
        before = daemon.kernel_figure("RssAnon")
        client.wait(start_full(client, 128, keep=["x"]))
        client.call("free", names=["x"])
        wait_until(lambda: daemon.kernel_figure("RssAnon") < before + 32 * MIB)


def test_failures_that_pile_up_on_a_pending_at_name_are_paid_for(start_daemon):
    daemon = start_daemon("[limits]\nuser_memory = 64K")
    with daemon.connect("ada") as client:
        deliver = client.promise("@x", np.ones(1))
        before, peak = daemon.memory_of("ada"), daemon.kernel_figure("VmHWM")
        for _ in range(3):
            assert client.refused("run", op="nonsense", keep=["@x"] * 60_000).code == "invalid_argument"
        assert daemon.memory_of("ada") == before
        assert SANITIZED or daemon.kernel_figure("VmHWM") - peak < 32 * MIB
        jobs = [client.start("cholesky", np.ones(0), keep=["@x"]) for _ in range(2000)]
        assert client.refusal(jobs[-1]).code == "quota_exceeded"
        deliver()
        client.call("restore", name="@x")
        assert client.get("@x") == 1 and daemon.memory_of("ada") <= before


def test_an_upload_does_not_time_out_while_the_daemon_is_not_reading(start_daemon):
    daemon = start_daemon("[limits]\nreply_backlog = 1M\nupload_timeout = 400ms")
    with daemon.connect() as client:
        client.call("put", name="big", tensor=mebibytes(4))
        client.promise("x", np.ones(1))
        client.socket.sendall(b"".join(client.frame("get", name="big") for _ in range(4)))
        write = client.send("write", name="x", offset=0, data=np.ones(1).tobytes())
        time.sleep(0.5)
        assert client.wait(write) is None and client.get("x") == 1


def test_unfinished_messages_are_bounded_over_all_of_a_users_connections(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    clients = [daemon.connect() for _ in range(8)]
    messages = [client.frame("free", names=["n" * 200] * 30_000) for client in clients]
    for client, message in zip(clients, messages, strict=True):
        client.socket.sendall(message[:-1])
    refusal = clients[-1].refusal(1)
    assert refusal.code == "quota_exceeded" and "32 MiB" in refusal.message
    with daemon.connect("bob") as other:
        other.call("free", names=["n" * 200] * 30_000)
    clients[0].socket.sendall(messages[0][-1:])
    assert clients[0].wait(1) is None
    for client in clients:
        client.socket.close()
    wait_until(lambda: daemon.status()["connections"] == 1)
    with daemon.connect() as client:
        client.call("free", names=["n" * 200] * 30_000)


def test_refused_items_are_bounded_over_all_channels(start_daemon):
    daemon = start_daemon(SMALL_QUOTA)
    with daemon.connect() as client, pytest.raises(ConnectionError):
        client.promise("late", np.ones(1))
        for name in map(str, range(200)):
            client.send("open", channel=name, infeed=["x"])
            client.notify("infeed", channel=name, tensors=["late"])
            client.socket.sendall(pack([2, "infeed", [{"channel": name}]]) * 1000)
    wait_until(lambda: daemon.status()["memory"]["used"] == 0)


def test_a_job_that_can_never_fit_does_not_wait_for_others_to_end(start_daemon):
    daemon = start_daemon("[limits]\nhost_memory = 32M\nuser_memory = 1G")
    with daemon.connect() as busy, daemon.connect("ada") as client:
        busy.call("open", channel="c", infeed=["x"], steps=[{"op": "abs", "inputs": ["x"]}])
        busy.notify("infeed", channel="c", tensors=[mebibytes(1)], repeat=2**62)
        client.call("put", name="x", tensor=mebibytes(20))
        assert client.refusal(client.start("negative", "x", timeout_ms=20_000)).code == "quota_exceeded"


def test_a_long_job_that_once_waited_for_memory_does_not_hold_up_short_ones(start_daemon):
    daemon = start_daemon("[daemon]\ncpu_threads = 1\n[limits]\nuser_memory = 256M\ndrain_timeout = 0s")
    with daemon.connect() as slow, daemon.connect() as client:
        client.run("random", options={"shape": [1300, 1300]}, keep=["a"])
        hog = start_full(slow, 230)
        wait_until(lambda: daemon.status()["jobs"]["done"] == 2)
        long = client.start("eig", "a", keep=["w", "v"])
        client.call("list")
        wait_until(
            lambda: (
                daemon.status()["jobs"] == {"queued": 1, "running": 0, "done": 2, "failed": 0, "merged": 0}
            )
        )
        short = client.start("negative", np.ones(1))
        slow.wait(hog)
        client.wait(short)
        assert client.call("cancel", id=long)["cancelled"]
