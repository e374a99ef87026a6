"""A connection that is ended, or a daemon that stops, while a message or an answer has to wait."""

import fcntl
import os
import socket
import time

import numpy as np
import pytest
from daemons import token_of, wait_until

MIB = 2**20
BAD_TOKEN_DELAY_S = 0.25


def test_each_bad_token_waits_for_its_own_delay(daemon):
    with daemon.connect_as_stranger() as client:
        start = time.monotonic()
        client.socket.sendall(b"".join(client.frame("hello", token=guess) for guess in "abc"))
        client.socket.shutdown(socket.SHUT_WR)
        for request in 1, 2, 3:
            assert client.refusal(request).code == "unauthenticated"
            assert time.monotonic() - start >= request * BAD_TOKEN_DELAY_S
        assert not client.receive()


def test_a_stop_answers_a_delayed_bad_token_and_lets_nobody_in_after_it(start_daemon):
    daemon = start_daemon()
    with daemon.connect_as_stranger() as client, daemon.connect_as_stranger() as silent:
        guess = client.send("hello", token="a guess")
        wait_until(lambda: "refused a login" in daemon.log)
        daemon.process.terminate()
        assert not silent.receive()
        client.send("hello", token=token_of("ada"))
        assert client.refusal(guess).code == "unauthenticated"
        while client.receive():
            pass
        assert all(error is not None for error, _ in client.replies.values())
    assert daemon.process.wait(30) == 0


def fill_quota_with_an_unread_reply(daemon, client):
    request = client.start("full", options={"shape": [24 * MIB // 8], "value": 1})
    wait_until(lambda: daemon.status()["jobs"]["done"] == 1)
    return request


def memfd_count(daemon):
    links = []
    for path in (daemon.proc / "fd").iterdir():
        try:
            links.append(os.readlink(path))
        except FileNotFoundError:
            continue
    return sum("memfd:waiting" in link for link in links)


def send_attach_that_waits(daemon, client):
    fd = os.memfd_create("waiting", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, 24 * MIB)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    socket.send_fds(client.socket, [client.frame("attach", region="r") + client.frame("list")], [fd])
    os.close(fd)
    wait_until(lambda: memfd_count(daemon) == 1, "the daemon to hold the descriptor")
    return client.last_id - 1


@pytest.fixture
def small_quota(start_daemon):
    return start_daemon("[limits]\nuser_memory = 32M\nmemory_wait = 100s")


def test_an_attach_that_waits_for_memory_keeps_its_descriptor_and_its_place(small_quota):
    with small_quota.connect() as slow, small_quota.connect() as client:
        unread = fill_quota_with_an_unread_reply(small_quota, slow)
        attach = send_attach_that_waits(small_quota, client)
        slow.wait(unread)
        assert client.wait(attach) == {"size": 24 * MIB}
        assert client.wait(attach + 1) == {"tensors": []}
        assert client.order == [attach, attach + 1]
        assert memfd_count(small_quota) == 0


def test_a_client_that_leaves_while_its_attach_waits_leaves_nothing_behind(small_quota):
    with small_quota.connect() as slow:
        fill_quota_with_an_unread_reply(small_quota, slow)
        with small_quota.connect() as client:
            send_attach_that_waits(small_quota, client)
    wait_until(lambda: memfd_count(small_quota) == 0, "the descriptor to be closed")
    wait_until(lambda: small_quota.status()["connections"] == 1)
    wait_until(lambda: small_quota.status()["memory"]["used"] == 0)


def test_a_stop_refuses_a_message_that_waits_for_memory(small_quota):
    with small_quota.connect() as slow, small_quota.connect() as client:
        unread = fill_quota_with_an_unread_reply(small_quota, slow)
        attach = send_attach_that_waits(small_quota, client)
        small_quota.process.terminate()
        assert client.refusal(attach).code == "unavailable"
        assert np.frombuffer(slow.wait(unread)["outputs"][0]["data"]).sum() == 24 * MIB // 8
    assert small_quota.process.wait(30) == 0
