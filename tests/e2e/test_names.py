"""Kept tensors: chains, failures, uploads in pieces, and ranges."""

import socket

import numpy as np
import pytest
from daemons import wait_until
from wire import decode, encode, header, positive_definite

A = positive_definite(5)


def states(client):
    return {entry["name"]: entry["state"] for entry in client.call("list")["tensors"]}


def test_a_chain_binds_names_in_arrival_order(client):
    deliver = client.promise("a", A)
    client.start("cholesky", "a", keep=["x"])
    old = client.send("get", name="x")
    client.start("multiply", "x", 2, keep=["x"])
    client.start("add", "x", "x", keep=["y"])
    client.send("free", names=["x", "never was"])
    assert states(client) == {"a": "pending", "y": "pending"}
    deliver()
    np.testing.assert_allclose(decode(client.wait(old)), np.linalg.cholesky(A))
    np.testing.assert_allclose(client.get("y"), 4 * np.linalg.cholesky(A))
    entry = client.call("list")["tensors"][1]
    assert entry == {
        "name": "y",
        "state": "ready",
        "saved": False,
        "place": "host",
        "bytes": 200,
        "layout": "row",
        **header(A),
    }


def test_a_kept_tensor_never_changes(client):
    a = positive_definite(200)
    client.call("put", name="a", tensor=a)
    for op in "cholesky", "negative", "inv", "transpose":
        assert "data" not in client.run(op, "a", keep=["b"])["outputs"][0]
    assert (client.get("a") == a).all()


@pytest.mark.parametrize(
    "method, args, code",
    [
        ("run", {"op": "cholesky", "inputs": [-A], "keep": ["x"]}, "not_positive_definite"),
        ("run", {"op": "cholesky", "inputs": ["absent"], "keep": ["x"]}, "not_found"),
        ("run", {"op": "typo", "keep": ["x"]}, "invalid_argument"),
        ("run", {"op": "cholesky", "inputs": [A], "keep": ["x"], "typo": 1}, "invalid_argument"),
        ("run", {"op": "cholesky", "inputs": [A], "keep": "x"}, "invalid_argument"),
        ("run", {"op": "eye", "options": {"shape": [2**24, 2**24]}, "keep": ["x"]}, "quota_exceeded"),
        ("put", {"name": "x", "tensor": {"dtype": "f64"}}, "invalid_argument"),
        ("close", {"channel": "absent", "keep": ["x"]}, "not_found"),
    ],
)
def test_a_failure_travels_down_the_chain_and_hides_the_older_value(client, method, args, code):
    client.send("put", name="x", tensor=A)
    requests = [
        client.send(method, **args),
        client.start("negative", "x", keep=["y"]),
        client.send("get", name="y"),
    ]
    assert [client.refusal(request).code for request in requests] == [code] * 3
    assert states(client) == {"x": "failed", "y": "failed"}


def test_a_long_chain_does_not_recurse(client):
    deliver = client.promise("start", np.zeros(1))
    client.start("add", "start", 0, keep=["x"])
    client.socket.sendall(
        b"".join(client.frame("run", op="add", inputs=["x", 1], keep=["x"]) for _ in range(50_000))
    )
    deliver()
    assert client.get("x") == 50_000


def test_restore_returns_to_the_last_good_tensor(client):
    client.call("put", name="@r", tensor=A)
    deliver = client.promise("late", 2 * A)
    client.start("add", "late", 0, keep=["@r"])
    client.start("cholesky", -A, keep=["@r"])
    assert client.refused("get", name="@r").code == "not_positive_definite"
    restored = client.send("restore", name="@r")
    deliver()
    assert client.wait(restored)["shape"] == [5, 5]
    assert (client.get("@r") == 2 * A).all()

    client.start("cholesky", -A, keep=["@bad"])
    assert client.refused("restore", name="@bad").code == "not_found"
    assert client.refused("restore", name="late").code == "invalid_argument"
    client.call("free", names=["@r", "@bad"])
    assert client.refused("restore", name="@r").code == "not_found"


def test_a_vanished_client_leaves_only_what_an_at_name_needs(start_daemon):
    daemon = start_daemon()
    with daemon.connect() as watcher:
        deliver = watcher.promise("@a", A)
        with daemon.connect() as client:
            client.start("negative", "@a", keep=["needed"])
            client.start("negative", "@a", keep=["idle"])
            client.start("multiply", "needed", 3, keep=["@result"])
            client.call("list")
        wait_until(
            lambda: watcher.call("status")["jobs"]
            == {"queued": 2, "running": 0, "done": 0, "failed": 1, "merged": 0}
        )
        deliver()
        assert (watcher.get("@result") == -3 * A).all()


@pytest.mark.parametrize("piece", [1000, 5000, 100_000])
@pytest.mark.parametrize("name_first", [True, False])
def test_two_uploads_in_interleaved_pieces(client, piece, name_first):
    arrays = {name: np.random.default_rng(seed).random(40_001) for seed, name in enumerate("xy")}
    for name, array in arrays.items():
        client.send("put", name=name, tensor=header(array))
    total = client.start("add", "x", "y")
    for offset in range(0, arrays["x"].nbytes, piece):
        for name, array in arrays.items():
            args = {"name": name, "offset": offset, "data": array.tobytes()[offset : offset + piece]}
            client.send("write", **(args if name_first else dict(reversed(args.items()))))
    assert (decode(client.wait(total)["outputs"][0]) == arrays["x"] + arrays["y"]).all()


@pytest.mark.parametrize("offset, size", [(8, 8), (0, 208), (-1, 8)])
def test_a_bad_piece_fails_the_tensor(client, offset, size):
    client.promise("a", A)
    job = client.start("cholesky", "a")
    assert client.refused("write", name="a", offset=offset, data=bytes(size)).code == "invalid_argument"
    assert client.refusal(job).code == "invalid_argument"
    assert client.refused("write", name="a", offset=0, data=A.tobytes()).code == "invalid_argument"


@pytest.mark.parametrize(
    "how, code", [("close", "cancelled"), ("free", "cancelled"), ("wait", "deadline_exceeded")]
)
def test_an_abandoned_upload_fails_its_waiters_and_frees_its_memory(start_daemon, how, code):
    daemon = start_daemon("[limits]\nupload_timeout = 1s" if how == "wait" else "")
    with daemon.connect("ada") as sender, daemon.connect("ada") as waiter:
        sender.call("put", name="@big", tensor={"dtype": "f64", "shape": [2**24]})
        assert daemon.memory_of("ada") > 2**27
        job = waiter.start("sum", "@big")
        waiter.call("list")
        if how == "close":
            sender.socket.sendall(sender.frame("write", name="@big", offset=0, data=bytes(2**20))[:-5])
            sender.socket.shutdown(socket.SHUT_WR)
        elif how == "free":
            sender.call("free", names=["@big"])
        assert waiter.refusal(job).code == code
        wait_until(lambda: daemon.memory_of("ada") < 2**16)


def check_ranges(client, name, array):
    rng = np.random.default_rng(0)
    for layout in "row", "col":
        whole = encode(array, layout)["data"]
        ranges = [(0, len(whole)), (0, 0), (len(whole), 0), (3, 1), (len(whole) - 1, 1)]
        ranges += [
            (int(start), int(rng.integers(len(whole) - start) // 3))
            for start in rng.integers(len(whole), size=20)
        ]
        for offset, size in ranges:
            piece = client.call("get", name=name, layout=layout, offset=offset, size=size)
            assert piece == {**header(array), "layout": layout, "data": whole[offset : offset + size]}
    assert client.refused("get", name=name, offset=1, size=array.nbytes).code == "invalid_argument"


@pytest.mark.parametrize("shape", [(700,), (31, 47), (2, 3, 17, 9)])
@pytest.mark.parametrize("layout", ["row", "col"])
def test_get_gives_any_range_in_either_layout(client, shape, layout):
    array = np.random.default_rng(1).random(shape)
    client.call("put", name="x", tensor=encode(array, layout))
    check_ranges(client, "x", array)


def test_get_gives_any_range_from_a_gpu(start_simulated):
    array = np.random.default_rng(1).random((3, 17, 9))
    with start_simulated().connect() as client:
        client.run("add", array, 0, keep=["x"], device="cuda:1")
        check_ranges(client, "x", array)


def test_a_tensor_past_max_message_points_to_pieces(start_daemon):
    with start_daemon("[limits]\nmax_message = 64K").connect() as client:
        client.run("eye", options={"shape": [100, 100]}, keep=["x"])
        for refusal in client.refused("get", name="x"), client.refused("run", op="negative", inputs=["x"]):
            assert refusal.code == "too_large" and "in pieces" in refusal.message
        client.run("add", "x", 1, keep=["x"])
        assert client.refused("run", op="dense_to_sparse", inputs=["x"]).code == "too_large"


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("layout", ["row", "col"])
def test_a_big_kept_factor_is_right_whichever_way_it_lies(client, upper, layout):
    n = 1031
    noise = np.random.default_rng(0).random((n, n))
    a = noise + noise.T + 2 * n * np.eye(n)
    used = np.triu(np.ones((n, n), bool)) if upper else np.tril(np.ones((n, n), bool))
    expected = np.linalg.cholesky(a).T if upper else np.linalg.cholesky(a)
    client.call("put", name="a", tensor=encode(np.where(used, a, np.nan), layout))
    for name in "copy", "a":
        client.start("cholesky", "a", options={"upper": upper}, keep=[name])
        np.testing.assert_allclose(client.get(name), expected, atol=1e-12)
