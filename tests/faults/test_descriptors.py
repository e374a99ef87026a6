"""Running out of descriptors."""

import contextlib
import http.client
import os
import pwd
import re
import resource
import socket
import time

import conversations
import numpy as np
import pytest
from certificates import tls_section
from clients import SQUARE, library_user
from daemons import wait_until
from service import reload
from wire import Refused


@contextlib.contextmanager
def starved(process, spare=0):
    """The process can open only `spare` more files."""
    taken = {int(name) for name in os.listdir(f"/proc/{process.pid}/fd")}
    limit = [number for number in range(len(taken) + spare + 1) if number not in taken][spare]
    before = resource.prlimit(process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (limit, before[1]))
    try:
        yield
    finally:
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, before)


@pytest.fixture
def daemon(start_daemon, tmp_path):
    return start_daemon(f"[daemon]\nmetrics = 127.0.0.1:0\nstate_directory = {tmp_path}/state\n")


def assert_rests(daemon):
    """A loop that spins is never found asleep."""

    def is_asleep():
        time.sleep(0.005)
        return "S (sleeping)" in (daemon.proc / "status").read_text()

    wait_until(lambda: all(is_asleep() for _ in range(3)), "the loop to sleep")


def test_new_connections_wait_and_old_ones_are_served(daemon):
    with daemon.connect("ada") as old:
        with starved(daemon.process):
            new = daemon.connect()
            request = new.start("negative", SQUARE)
            wait_until(lambda: "new connections have to wait" in daemon.log)
            assert_rests(daemon)
            assert np.array_equal(old.compute("negative", SQUARE), -SQUARE)
        with new:
            assert new.wait(request)["outputs"]
    assert daemon.log.count("new connections have to wait") == 1


def test_a_scrape_waits(daemon):
    port = int(re.search(r"metrics at http://127.0.0.1:(\d+)", daemon.log)[1])
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        with daemon.connect("ada") as old, starved(daemon.process):
            connection.request("GET", "/health")
            old.call("status")
            assert_rests(daemon)
        assert connection.getresponse().read() == b"ok\n"


@pytest.mark.parametrize("is_first", [True, False])
def test_an_account_that_cannot_be_looked_up_is_not_taken_for_another(daemon, is_first):
    def user():
        with daemon.connect() as client:
            return client.call("hello")["user"]

    descriptors = daemon.descriptor_count()
    if not is_first:
        user()
        wait_until(lambda: daemon.descriptor_count() == descriptors)
    with starved(daemon.process, spare=1):
        try:
            found = user()
        except Refused as refused:
            found = None
            assert refused.code == "unavailable" and "Too many open files" in refused.message
    assert user() == pwd.getpwuid(os.getuid()).pw_name
    assert found in (None, user())


def test_attach_says_why_and_can_be_repeated(daemon):
    talk = conversations.compose(conversations.shared_memory)
    with daemon.connect() as client:
        client.call("hello")
        with starved(daemon.process):
            socket.send_fds(client.socket, [client.frame("attach", region="r")], [talk.frames[0][1]])
            refused = client.refusal(client.last_id)
        assert refused.code == "unavailable" and "descriptors" in refused.message
        assert talk.hold(lambda: client)


def test_save_and_load_fail_and_lose_nothing(daemon):
    with daemon.connect("ada") as client:
        client.call("put", name="@a", tensor=SQUARE)
        client.call("save", name="@a")
        with starved(daemon.process):
            client.call("put", name="@a", tensor=-SQUARE)
            assert "Too many open files" in client.refused("save", name="@a").message
        assert np.array_equal(client.get("@a"), -SQUARE)
    daemon.process.kill()
    daemon.process.wait()
    daemon.start()
    with daemon.connect("ada") as client:
        assert "crashed" in client.refused("get", name="@a").message
        with starved(daemon.process):
            assert "Too many open files" in client.refused("restore", name="@a").message
        assert np.array_equal(client.get("@a"), SQUARE)


def test_a_reload_leaves_the_old_settings(start_tls, host):
    daemon = start_tls(tls_section(host))
    with starved(daemon.process):
        assert re.search("the old settings stay in force.*Too many open files", reload(daemon))
    with daemon.connect_by_tls() as client:
        assert client.refused("list").code == "unauthenticated"
    assert "reloaded the settings" in reload(daemon)


def test_the_library_says_why_or_does_without_shared_memory(tls_daemon):
    with library_user(LINALGD_CA=str(tls_daemon.authority.path)) as user:
        for address in (tls_daemon.address, f"tcp:127.0.0.1:{tls_daemon.port}", tls_daemon.tls_address):
            assert user.play("shared", address) == "ok"
            with starved(user.process):
                assert "Too many open files" in user.play("shared", address)
            with starved(user.process, spare=1):
                outcome = user.play("shared", address)
                assert outcome == "ok" or (address.startswith("tls") and "Too many open files" in outcome)
