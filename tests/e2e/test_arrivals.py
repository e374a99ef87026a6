"""Batches that run while their bytes arrive: `consume`, `window`, and errors' details."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from daemons import BUILD, ROOT, token_of, wait_until
from test_gpu_transfers import GPU, MIB, Relay, watch
from wire import decode, header, positive_definite

A = positive_definite(8, 4000)  # 2 MB
MATRIX = A[0].nbytes


@pytest.fixture(params=["cpu", GPU])
def start(request, start_daemon, start_simulated):
    if request.param == "cpu":
        return start_daemon
    return lambda config="": start_simulated(config, devices=GPU)


def write(client, name, array, begin, end):
    return client.send("write", name=name, offset=begin, data=memoryview(array).cast("B")[begin:end])


def feed(client, arrays, windows):
    """Sends each array as fast as its window allows, in pieces that ignore where matrices end."""
    sent, unanswered = dict.fromkeys(arrays, 0), {name: [] for name in arrays}
    while any(sent[name] < array.nbytes for name, array in arrays.items()):
        before = dict(sent)
        for name, array in arrays.items():
            window, at, open_writes = windows[name], sent[name], unanswered[name]
            while open_writes and open_writes[0][0] in client.replies:
                client.wait(open_writes.pop(0)[0])
            end = min(array.nbytes, at + window // 5 + 1, at - at % window + window)
            if at < end <= (open_writes[0][1] if open_writes else at) + window:
                open_writes.append((write(client, name, array, at, end), at))
                sent[name] = end
        assert sent != before or client.receive()


def one_job_waits(status):
    return (status["jobs"]["queued"], status["jobs"]["running"]) == (1, 0)


def joined(client, key=None):
    return np.concatenate([decode(one[key] if key else one["tensors"][0]) for one in client.outfeeds])


@pytest.mark.parametrize("consume", [None, [0]])
def test_a_slice_runs_once_its_own_bytes_have_landed_and_no_sooner(client, consume):
    client.call("put", name="a", tensor=header(A))
    job = client.start("cholesky", "a", stream="s", consume=consume)
    half = A.nbytes // 2 + 8
    client.wait(write(client, "a", A, 0, half))
    while not client.outfeeds or len(joined(client)) < len(A) * 3 // 8:
        assert client.receive()
    wait_until(lambda: one_job_waits(client.call("status")))
    assert len(joined(client)) <= len(A) // 2
    write(client, "a", A, half, A.nbytes)
    client.wait(job)
    np.testing.assert_allclose(joined(client), np.linalg.cholesky(A), atol=1e-12)
    if consume:
        assert client.refused("get", name="a").code == "not_found"
    else:
        np.testing.assert_array_equal(client.get("a"), A)


PYTHON = """
import sys, linalgd, numpy as np
np.save(sys.argv[2], linalgd.connect().run("matmul", np.load(sys.argv[1]), np.load(sys.argv[1])))
"""


@pytest.mark.parametrize("language", ["c", "python"])
def test_our_clients_batches_are_worked_on_while_half_is_unsent(start_simulated, tmp_path, language):
    daemon = start_simulated("[limits]\nmax_message = 1M", devices=GPU)
    a, source, target = np.tile(A, (16, 1, 1)), tmp_path / "a.npy", tmp_path / "out.npy"
    np.save(source, a)
    moved, relay = watch(daemon), Relay(daemon, a.nbytes, -1)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "client/python")}
    env |= {"LINALGD_ADDRESS": relay.address, "LINALGD_TOKEN": token_of("ada")}
    command = {
        "c": [BUILD / "bin/linalg", "matmul", source, source, "-o", target],
        "python": [sys.executable, "-B", "-c", PYTHON, source, target],
    }[language]
    with subprocess.Popen(command, env=env) as program:
        try:
            assert relay.stopped["up"].wait(60)
            wait_until(lambda: moved("bytes_downloaded") >= a.nbytes // 4, "the first results", 30)
        finally:
            relay.go["up"].set()
    assert program.returncode == 0
    assert moved("bytes_uploaded") == 2 * a.nbytes
    np.testing.assert_allclose(np.load(target), a @ a)


@pytest.mark.parametrize("a", [A, positive_definite(500)], ids=["batch", "matrix"])
def test_a_consumed_upload_is_worked_on_in_its_place(start_daemon, a):
    with start_daemon(f"[limits]\nuser_memory = {a.nbytes * 7 // 4}").connect() as client:
        client.call("put", name="a", tensor=header(a))
        job = client.start("cholesky", "a", keep=["l"], consume=[0], options={"strict": False})
        write(client, "a", a, 0, a.nbytes)
        client.wait(job)
        assert [one["name"] for one in client.call("list")["tensors"]] == ["l"]


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "matrices"),
    [((4000,), (4000,), 201), ((40, 100), (40, 100), 333), ((1000, 1), (1000, 4), 90), ((50,), (50,), 1)],
)
def test_windows_take_a_batch_through_a_small_quota(start, a_shape, b_shape, matrices):
    a = A[: np.prod(a_shape)].reshape(*a_shape, 8, 8)
    b = np.random.default_rng(0).standard_normal((*b_shape, 8, 3))
    windows = {"a": matrices * MATRIX, "b": matrices * 8 * 3 * 8}
    with start("[limits]\nuser_memory = 700K").connect() as client:
        for name, array in [("a", a), ("b", b)]:
            client.call("put", name=name, tensor=header(array), window=windows[name])
        job = client.start("solve", "a", "b", consume=[0, 1], stream="s", window=50000, verify=True)
        feed(client, {"a": a, "b": b}, windows)
        assert "data" not in client.wait(job)["residual"]
        np.testing.assert_allclose(joined(client), np.linalg.solve(a, b).reshape(-1, 8, 3), atol=1e-12)
        assert (joined(client, "residual") < 30).all()
        wait_until(lambda: client.call("status")["users"][0]["memory_used"] < 10000)


@pytest.mark.parametrize("op", ["lu", "inv", "slogdet", "qr", "cholesky", "eigh"])
def test_second_tries_and_failures_are_the_same_through_a_window(start, op):
    n = 40
    a = positive_definite(n, 60)
    a[3::7] = np.eye(n) - np.tril(np.ones((n, n)), -1)  # partial pivoting grows by 2^39 on these
    a[3::7, :, -1] = np.linspace(1, 2, n)
    a[20] = 0
    window = 17 * a[0].nbytes  # which slices of two wrap round
    with start().connect() as client:
        whole = client.wait(client.start(op, a, check=False))
        client.call("put", name="a", tensor=header(a), window=window)
        job = client.start(op, "a", consume=[0], stream="s", window=4 * window, check=False)
        feed(client, {"a": a}, {"a": window})
        assert ("info" in client.wait(job)) == ("info" in whole)
        for index, output in enumerate(whole["outputs"]):
            slices = np.concatenate([decode(one["tensors"][index]) for one in client.outfeeds])
            np.testing.assert_allclose(abs(slices), abs(decode(output)), rtol=1e-9, atol=1e-9)


def test_a_window_leaves_room_in_a_quota_that_is_half_full(start_daemon):
    with start_daemon("[limits]\nuser_memory = 3M").connect() as client:
        client.call("put", name="ballast", tensor=header(A))
        refusal = client.refused("put", name="a", tensor=header(A), window=1000 * MATRIX)
        assert refusal.code == "quota_exceeded"
        client.call("put", name="a", tensor=header(A), window=500 * MATRIX)
        client.call("free", names=["a"])
        client.call("put", name="one at a time", tensor=header(np.zeros((4, 300, 300))), window=720000)


def test_a_full_window_holds_up_only_its_own_writes(start_daemon):
    with start_daemon("[limits]\nupload_timeout = 100ms").connect() as client:
        client.call("put", name="a", tensor=header(A), window=10 * MATRIX)
        held = write(client, "a", A, 0, 10 * MATRIX)
        time.sleep(0.3)
        assert client.compute("abs", -np.ones(1)) == 1
        assert held not in client.replies
        job = client.start("slogdet", "a", consume=[0])
        client.wait(held)
        partial = write(client, "a", A, 10 * MATRIX, 10 * MATRIX + 8)
        assert client.call("cancel", id=job)["cancelled"]
        assert client.refusal(job).code == client.refusal(partial).code == "cancelled"
        assert client.refusal(write(client, "a", A, 10 * MATRIX + 8, 11 * MATRIX)).code == "not_found"


def test_results_that_are_not_read_stop_their_job_at_its_window(start_daemon):
    daemon = start_daemon("[limits]\nuser_memory = 4M")
    x = np.arange(300 * 64.0).reshape(300, 8, 8)
    with daemon.connect() as client:
        job = client.start("matmul", x[:, None], x[None], stream="s", window=MIB)
        wait_until(lambda: one_job_waits(daemon.status()))
        assert daemon.status()["memory"]["used"] < 2 * MIB
        client.wait(job)
        np.testing.assert_array_equal(joined(client), (x[:, None] @ x[None]).reshape(-1, 8, 8))


@pytest.mark.parametrize("read", [False, True], ids=["unanswered", "crossing"])
def test_a_piece_past_its_window_fails_the_upload(client, read):
    client.call("put", name="a", tensor=header(A), window=10 * MATRIX)
    at = (5 if read else 10) * MATRIX
    waiting = write(client, "a", A, 0, at)
    if read:
        job = client.start("slogdet", "a", consume=[0])
        client.wait(waiting)
        waiting = job
    for request in write(client, "a", A, at, 11 * MATRIX), waiting:
        assert "overruns the window" in client.refusal(request).message


@pytest.mark.parametrize(
    ("op", "inputs", "args", "window", "cause"),
    [
        ("slogdet", ["a"], {}, MATRIX, "must consume it"),
        ("abs", ["a"], {"consume": [0]}, MATRIX, "as a batch"),
        ("concatenate", ["a"] * 20, {"consume": [0]}, MATRIX, "as a batch"),
        ("matmul", ["a", "a"], {"consume": [0]}, MATRIX, "only reader"),
        ("matmul", ["a", A[:2, None]], {"consume": [0]}, MATRIX, "once from front to back"),
        ("slogdet", ["a"], {"consume": [0]}, MATRIX + 8, "no multiple of a matrix's 512"),
        ("slogdet", ["a"], {"consume": [0, 1]}, MATRIX, "consume has 1"),
        ("matmul", ["a", "@b"], {"consume": [0, 1]}, MATRIX, "a name without @"),
        ("slogdet", ["a"], {"consume": [0], "window": 5}, MATRIX, "a run with stream"),
    ],
)
def test_a_run_that_cannot_empty_a_window_fails_with_its_upload(client, op, inputs, args, window, cause):
    client.call("put", name="a", tensor=header(A), window=window)
    held = write(client, "a", A, 0, 8)
    for refused in client.refusal(client.start(op, *inputs, **args)), client.refusal(held):
        assert refused.code == "invalid_argument" and cause in refused.message


@pytest.mark.parametrize(("name", "tensor"), [("@a", header(A)), ("a", A[:2])])
def test_a_window_is_only_for_a_connections_upload(client, name, tensor):
    assert "window is for" in client.refused("put", name=name, tensor=tensor, window=MATRIX).message
    client.call("free", names=[name])


def test_an_upload_that_stops_fails_the_job_that_has_begun_on_it(client):
    client.call("put", name="a", tensor=header(A))
    job = client.start("cholesky", "a", stream="s", consume=[0])
    write(client, "a", A, 0, A.nbytes // 2)
    client.outfeed()
    client.call("fail", names=["a"], error="internal: the disk broke")
    assert client.refusal(job).message == "the disk broke"


@pytest.mark.parametrize("asked", [False, True])
def test_an_error_carries_its_batch_index_down_a_chain_for_those_who_ask(client, asked):
    def details(request):
        while request not in client.replies:
            assert client.receive()
        error, result = client.replies.pop(request)
        assert isinstance(error, str)
        return result

    a = A.copy()
    a[[2777, 3999]] *= -1
    client.call("hello", error_details=asked)
    client.call("put", name="@l", tensor=A[0])
    chain = [
        client.start("cholesky", a, keep=["@l"]),
        client.start("abs", "@l"),
        client.send("get", name="@l"),
    ]
    assert [details(request) for request in chain] == [{"batch_index": 2777} if asked else None] * 3
    client.call("free", names=["@l"])
    pivots = np.array([[1, 2], [1, 3]], "i4")
    out_of_range = client.start("lu_solve", np.stack([np.eye(2)] * 2), pivots, np.ones((2, 2, 1)))
    assert details(out_of_range) == ({"batch_index": 1} if asked else None)
    assert details(client.send("get", name="missing")) is None

    steps = [{"op": op, "inputs": ["x"], "keep": ["x"]} for op in ("conj", "cholesky")]
    client.call("open", channel="c", infeed=["x"], steps=steps, outfeed=["x"])
    client.notify("infeed", channel="c", tensors=[a[2770:2780]])
    item = client.outfeed()
    assert (item.get("step"), item.get("batch_index")) == ((1, 7) if asked else (None, None))
