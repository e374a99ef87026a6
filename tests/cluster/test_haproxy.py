"""config/haproxy.cfg in front of two daemons."""

import os
import re
import signal
import socket
import struct
import subprocess
from collections import Counter
from contextlib import ExitStack

import numpy as np
import pytest
from certificates import tls_section
from daemons import ROOT, token_of, wait_until
from proxy import Box, Proxy
from wire import Client, decode

A = np.array([[4.0, 2.0], [2.0, 10.0]])
FACTOR = np.linalg.cholesky(A)


@pytest.fixture
def boxes(start_daemon, authority, host, tmp_path):
    config = tls_section(host, authority) + "[daemon]\nstate_directory = "
    return [start_daemon(authority, f"{config}{tmp_path / name}\n", kind=Box) for name in ("one", "two")]


@pytest.fixture
def cleanup(boxes):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_proxy(boxes, cleanup):
    def start(listener="port", **how):
        proxy = Proxy([(getattr(box, listener), box.health_port) for box in boxes], **how)
        cleanup.callback(proxy.stop)
        return proxy

    return start


@pytest.fixture
def connect(boxes, cleanup):
    """Gives a connection through a proxy, whose `box` is the index of the daemon that it reached."""

    def through(proxy, tls=None, **hello):
        client = cleanup.enter_context(Client(("127.0.0.1", proxy.port), tls))
        client.hello = client.call("hello", **(hello or {"token": token_of("ada")}))
        client.box = next(i for i, box in enumerate(boxes) if is_of(box, client.hello["instance"]))
        return client

    return through


def is_of(box, instance):
    try:
        return box.instance == instance
    except OSError:
        return False


def start_waiting_job(client, box, cleanup):
    """A job that waits for an upload on another connection. Gives it, and what ends the upload.

    That takes an @ name, and so a proxy that does not announce itself."""
    finish = cleanup.enter_context(box.connect("ada")).promise("@late", A)
    job = client.start("cholesky", "@late")
    wait_until(lambda: box.status()["jobs"]["queued"] == 1)
    return job, finish


def test_connections_go_where_there_are_fewest(start_proxy, connect):
    proxy = start_proxy()
    clients = [connect(proxy) for _ in range(6)]
    assert Counter(client.box for client in clients) == {0: 3, 1: 3}
    for client in clients:
        assert np.allclose(client.compute("cholesky", A), FACTOR)
        if client.box == 0:
            client.socket.close()
    wait_until(lambda: proxy.figures("box1")["scur"] == "0")
    assert [connect(proxy).box for _ in range(3)] == [0, 0, 0]


@pytest.mark.parametrize("listener", ["port", "tls_port"])
def test_an_at_name_is_refused_while_boxes_fail_and_come_back(start_proxy, connect, boxes, listener):
    proxy = start_proxy(listener)
    tls = boxes[0].client_context() if listener == "tls_port" else None
    for number, box in enumerate(boxes):
        with box.connect("ada") as direct:
            direct.call("put", name="@a", tensor=A + number)

    def reach_and_be_refused():
        client = connect(proxy, tls)
        for refusal in client.refused("get", name="@a"), client.refused("put", name="@a", tensor=-A):
            assert refusal.code == "invalid_argument" and "load balancer" in refusal.message
        client.call("put", name="a", tensor=A)
        assert np.array_equal(client.get("a"), A)
        return client.box

    assert {reach_and_be_refused() for _ in range(2)} == {0, 1}
    boxes[0].process.terminate()
    proxy.wait_for("box1", "DOWN")
    assert reach_and_be_refused() == 1
    boxes[0].restart()
    proxy.wait_for("box1", "UP")
    assert reach_and_be_refused() == 0
    for number, box in enumerate(boxes):
        with box.connect("ada") as direct:
            assert np.array_equal(direct.get("@a"), A + number)


def test_a_draining_daemon_is_taken_out_finishes_its_work_and_comes_back(start_proxy, connect, boxes):
    proxy = start_proxy()
    client = next(one for one in (connect(proxy), connect(proxy)) if one.box == 0)
    # A reply that nobody reads yet keeps the daemon draining.
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    job = client.start("full", options={"shape": [2048, 2048], "value": 3})
    wait_until(lambda: boxes[0].status()["jobs"]["done"] == 1)
    boxes[0].process.terminate()
    proxy.wait_for("box1", "DOWN")
    assert proxy.figures("box1")["check_code"] == "503"
    assert {connect(proxy).box for _ in range(4)} == {1}
    assert (decode(client.wait(job)["outputs"][0]) == 3).all()
    client.socket.close()

    boxes[0].restart()
    proxy.wait_for("box1", "UP")
    assert connect(proxy).box == 0


def test_a_dead_daemon_costs_no_new_connection_and_comes_back(start_proxy, connect, boxes):
    proxy = start_proxy()
    victim = next(one for one in (connect(proxy), connect(proxy)) if one.box == 0)
    # With the checks held back, the proxy must find out by being refused.
    proxy.ask("disable health boxes/box1")
    boxes[0].process.send_signal(signal.SIGKILL)
    boxes[0].process.wait()
    assert not victim.receive()
    assert {connect(proxy).box for _ in range(3)} == {1}
    assert int(proxy.figures("box1")["wredis"]) > 0
    proxy.ask("enable health boxes/box1")
    proxy.wait_for("box1", "DOWN")

    boxes[0].restart()
    proxy.wait_for("box1", "UP")
    assert connect(proxy).box == 0


def test_idle_and_half_closed_connections_last(start_proxy, connect, boxes, cleanup):
    proxy = start_proxy(announced=False)
    idle, half_closed = connect(proxy), connect(proxy)
    idle.call("put", name="a", tensor=A)
    job, finish = start_waiting_job(half_closed, boxes[half_closed.box], cleanup)
    half_closed.socket.shutdown(socket.SHUT_WR)

    # Nobody can wait for days, so ask HAProxy when it will next look at each. That is the earliest of
    # its time-outs, once the one for connecting has passed.
    def days_left():
        return re.findall(r"fe=linalgd .* exp=(\d+)d", proxy.ask("show sess"))

    wait_until(lambda: days_left() == ["23", "23"], "both to have over 23 days left")
    assert np.array_equal(idle.get("a"), A)
    finish()
    assert np.allclose(decode(half_closed.wait(job)["outputs"][0]), FACTOR)
    assert not half_closed.receive()


def test_a_reset_cancels_the_connections_work(start_proxy, connect, boxes, cleanup):
    client = connect(start_proxy(announced=False))
    start_waiting_job(client, boxes[client.box], cleanup)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.socket.close()
    wait_until(lambda: boxes[client.box].status()["jobs"]["failed"] == 1)


def test_tls_and_client_certificates_pass_through(start_proxy, connect, boxes, authority, programs):
    proxy = start_proxy("tls_port")
    context = boxes[0].client_context(authority.for_user("bob"))
    clients = [connect(proxy, context, version=1) for _ in range(2)]
    assert {(client.box, client.hello["user"]) for client in clients} == {(0, "bob"), (1, "bob")}

    env = {**os.environ, "LINALGD_CA": str(authority.path), "LINALGD_TOKEN": token_of("ada")}
    command = [programs / "linalg", "eye", "--shape", "1,1", "--address", f"tls:127.0.0.1:{proxy.port}"]
    assert subprocess.check_output(command, env=env, text=True).split()[-1] == "1"


def test_the_manuals_settings_are_good_and_have_the_samples_ports(host, programs, tmp_path):
    settings = re.search(r"```ini\n(.*?)```", (ROOT / "docs/several-boxes.md").read_text(), re.DOTALL)[1]
    (tmp_path / "ini").write_text(settings + tls_section(host))
    subprocess.run([programs / "linalgd", "--config", tmp_path / "ini", "--check-config"], check=True)
    port, health_port = re.findall(r":(\d+)$", settings, re.MULTILINE)
    assert f":{port} port {health_port}\n" in (ROOT / "config/haproxy.cfg").read_text()
