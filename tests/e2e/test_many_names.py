"""`list` by name, in pages and whole, and what many names or requests mean for everybody else."""

import signal
import socket
import threading

import numpy as np
import pytest
from daemons import wait_until

ERROR = "singular: so"


def bind(client, names):
    client.call("fail", names=names, error=ERROR)


def names_in(result):
    return [entry["name"] for entry in result["tensors"]]


def numbered(prefix, count):
    return [f"{prefix}{i:05}" for i in range(count)]


@pytest.fixture
def ada(daemon):
    with daemon.connect("ada") as client:
        yield client
    with daemon.connect("admin") as admin:
        admin.call("free_user", user="ada")


def test_one_name_is_described_as_in_the_whole_list(ada):
    ada.call("put", name="@a", tensor=np.eye(2))
    ada.promise("b", np.eye(3))
    for entry in ada.call("list")["tensors"]:
        assert ada.call("list", name=entry["name"]) == {"tensors": [entry]}
    assert ada.call("list", name="@b") == {"tensors": []}


@pytest.mark.parametrize(
    "args",
    [
        {"limit": 0},
        {"limit": "9"},
        {"after": ""},
        {"after": 3},
        {"name": "a" * 256},
        {"name": "a", "limit": 1},
    ],
)
def test_bad_arguments_are_named(ada, args):
    refusal = ada.refused("list", **args)
    assert refusal.code == "invalid_argument" and next(iter(args)) in refusal.message


@pytest.mark.parametrize("limit", [1, 2, 3, 7, 8])
def test_pages_make_up_the_whole_list(ada, limit):
    every = ["@", "@a", "@a\0", b"@\xff", "!", "a", "ab"]
    bind(ada, every[::-1])
    pages = [ada.call("list", limit=limit)]
    while "next" in pages[-1]:
        pages.append(ada.call("list", limit=limit, after=pages[-1]["next"]))
    assert [names_in(page) for page in pages] == [every[at : at + limit] for at in range(0, 7, limit)]
    assert names_in(ada.call("list")) == every


def test_a_cursor_outlives_its_name(ada):
    bind(ada, ["@a", "@c", "@e", "x"])
    cursor = ada.call("list", limit=2)["next"]
    ada.call("free", names=["@a", "@c"])
    bind(ada, ["@b", "@d"])
    assert names_in(ada.call("list", after=cursor)) == ["@d", "@e", "x"]


def test_a_page_has_at_most_a_thousand_names(ada):
    bind(ada, numbered("x", 1001))
    page = ada.call("list", limit=2**40)
    assert len(page["tensors"]) == 1000 and names_in(ada.call("list", after=page["next"])) == ["x01000"]


def test_pages_fit_a_message_that_the_whole_list_does_not(start_daemon):
    with start_daemon("[limits]\nmax_message = 64K").connect("ada") as ada:
        every = numbered("x" * 200, 600)
        for at in range(0, 600, 100):
            bind(ada, every[at : at + 100])
        refusal = ada.refused("list")
        assert refusal.code == "too_large" and "limit" in refusal.message
        page = ada.call("list", limit=1000)
        assert names_in(page) == every[: every.index(page["next"]) + 1] and len(page["tensors"]) > 200


def test_long_requests_keep_their_place_in_a_pipeline(ada):
    every = numbered("@" * 50, 5000) + numbered("x", 5000)
    requests = [
        ada.frame("fail", names=every, error=ERROR),
        ada.frame("list"),
        ada.frame("free", names=every[1:]),
        ada.frame("fail", names=every[-1:], error=ERROR),
        ada.frame("list"),
    ]

    def send_all():
        ada.socket.sendall(b"".join(requests))
        ada.socket.shutdown(socket.SHUT_WR)

    threading.Thread(target=send_all).start()
    assert names_in(ada.wait(ada.last_id - 3)) == every
    assert names_in(ada.wait(ada.last_id)) == [every[0], every[-1]]


def test_a_long_free_deletes_saved_copies_before_it_is_answered(start_daemon, tmp_path):
    with start_daemon(f"[daemon]\nstate_directory = {tmp_path}").connect("ada") as ada:
        every = numbered("@", 200)
        for name in every[::2]:
            ada.send("put", name=name, tensor=np.ones(1))
        for request in [ada.send("save", name=name) for name in every[::2]]:
            ada.wait(request)
        ada.call("free", names=every)
        assert not list(tmp_path.glob("*.tensor")) and ada.call("status")["users"][0]["disk_used"] == 0


def test_one_request_does_not_wait_for_the_pipelines_of_many_connections(start_daemon):
    daemon, count = start_daemon(), 1000
    crowd = [daemon.connect("ada") for _ in range(32)]
    with daemon.connect("admin") as admin:

        def names_of_ada(status):
            return next(user["tensors"] for user in status["users"] if user["name"] == "ada")

        daemon.process.send_signal(signal.SIGSTOP)
        try:
            for i, one in enumerate(crowd):
                frames = [one.frame("fail", names=[name], error=ERROR) for name in numbered(f"@{i}.", count)]
                one.socket.sendall(b"".join(frames))
            asked = admin.send("status")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert names_of_ada(admin.wait(asked)) < len(crowd) * count / 2
        wait_until(lambda: names_of_ada(admin.call("status")) == len(crowd) * count)
        admin.call("free_user", user="ada")
    for one in crowd:
        one.socket.close()
