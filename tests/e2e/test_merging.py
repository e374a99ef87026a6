"""Jobs that differ only in data run as one batch, and each still gets the answer that it would get alone."""

import numpy as np
import pytest
from wire import decode, encode, pack, positive_definite

MEMBERS = 7


def normal(*shape):
    return lambda seed: np.random.default_rng(seed).standard_normal(shape)


def definite(n, *batch):
    return lambda seed: positive_definite(n, *batch, seed=seed)


def by_columns(make):
    return lambda seed: encode(make(seed), "col")


def as_type(make, dtype):
    return lambda seed: (make(seed) * (1 + 0.5j if np.dtype(dtype).kind == "c" else 1)).astype(dtype)


def pivots(n):
    return lambda seed: np.random.default_rng(seed).integers(np.arange(1, n + 1), n + 1).astype("<i4")


# An input is made for each job from its seed, or is the name of one of KEPT.
KEPT = {"a": definite(5)(100), "v": normal(5)(101), "p": pivots(5)(102)}
CASES = [
    ("cholesky", [definite(5)], {}),
    ("cholesky", [by_columns(definite(4, 2, 3))], {"options": {"upper": True}, "layout": "col"}),
    ("cholesky", [as_type(definite(3), "<f4")], {"options": {"jitter": 1e-3}}),
    ("solve", [definite(5), normal(5)], {}),
    ("solve", [definite(5, 2), normal(5)], {}),
    ("solve", [definite(5), by_columns(normal(3, 5, 2))], {}),
    ("solve", ["a", normal(5, 2)], {"layout": "col"}),
    ("solve", [definite(5), "v"], {}),
    ("cholesky_solve", ["a", normal(5)], {}),
    ("lu_solve", ["a", "p", normal(5)], {"options": {"trans": "t"}}),
    ("lu_solve", [definite(5), pivots(5), normal(5, 2)], {}),
    ("triangular_solve", ["a", normal(5)], {"options": {"side": "right", "alpha": 2.5}}),
    ("triangular_solve", [definite(5), normal(3, 5)], {"options": {"side": "right", "upper": True}}),
    ("matmul", [normal(3, 5), by_columns(normal(5, 2))], {}),
    ("matmul", ["a", normal(5)], {"options": {"trans_a": "t"}}),
    ("matmul", [normal(5), "a"], {}),
    ("matmul", [normal(5), normal(5)], {}),
    ("matmul", [normal(5), normal(2, 5, 3)], {"layout": "col"}),
    ("matmul", [normal(2, 3, 5), normal(5)], {}),
    ("matmul", [normal(2, 3, 5), "v"], {"layout": "col"}),
    ("matmul", [normal(3, 5), "a", normal(3, 1)], {"options": {"beta": -1}}),
    ("matmul", [as_type(normal(2, 3), "<c16")] * 2, {"options": {"trans_b": "c"}}),
    ("inv", [definite(4)], {}),
    ("lu", [normal(4, 3)], {"layout": "col"}),
    ("slogdet", [normal(4, 4)], {}),
    ("qr", [normal(5, 3)], {}),
]
ITERATIVE = [
    ("eigh", [definite(4)], {"options": {"vectors": False}}),
    ("svd", [normal(2, 5, 3)], {"options": {"vectors": False}}),
    ("lstsq", [normal(6, 3), normal(6)], {}),
    ("lstsq", [normal(2, 6, 3), normal(6)], {"options": {"condition": True}}),
]
# On the CPU this is too costly by its nominal flops to be pipelined, and too brief to wait for a worker.
CONDITION = [("solve", [definite(5, 2), normal(5)], {"options": {"condition": True}})]
# Their vectors would not mean the same with a batch in front.
UNSTACKABLE = [
    ("matmul", [normal(5), "a"], {"options": {"trans_a": "t"}}),
    ("matmul", [normal(3, 5), "a", normal(5)], {}),
    ("matmul", [normal(2, 1, 1, 1, 1, 1, 2, 2)] * 2, {}),
    (
        "lu_solve",
        [definite(5, 2), lambda seed: encode(np.stack([pivots(5)(seed)] * 2), "col"), normal(5)],
        {},
    ),
]


def merged(client):
    return client.call("status")["jobs"]["merged"]


def burst(client, jobs):
    """Sends the jobs in one write, and gives their ids."""
    client.socket.sendall(b"".join(client.frame("run", **job) for job in jobs))
    return range(client.last_id - len(jobs) + 1, client.last_id + 1)


def assert_same(ours, alone):
    assert ours.keys() == alone.keys()
    assert ours["device"] == alone["device"]
    extras = [(ours[key], alone[key]) for key in ("info", "rcond", "jitter") if key in alone]
    for got, wanted in [*zip(ours["outputs"], alone["outputs"], strict=True), *extras]:
        assert {**got, "data": None} == {**wanted, "data": None}
        np.testing.assert_allclose(decode(got), decode(wanted), rtol=1e-4, atol=1e-6)


def count_merged(client, cases, device):
    """Holds each case's burst to its jobs' answers one at a time, and gives how many of each were merged."""
    for name, tensor in KEPT.items():
        client.call("put", name=name, tensor=tensor)
    counts = []
    for op, makers, more in cases:
        jobs = [
            {"op": op, "inputs": [m if isinstance(m, str) else m(9 * j + i) for i, m in enumerate(makers)]}
            | {"device": device, **more}
            for j in range(MEMBERS)
        ]
        before = merged(client)
        alone = [client.call("run", **job) for job in jobs]
        assert merged(client) == before
        for request, wanted in zip(burst(client, jobs), alone, strict=True):
            assert_same(client.wait(request), wanted)
        counts.append(merged(client) - before)
    return counts


def test_a_burst_of_small_jobs_is_one_batch_on_the_cpu(client):
    assert count_merged(client, CASES, "cpu") == [MEMBERS] * len(CASES)
    assert count_merged(client, UNSTACKABLE, "cpu") == [0] * len(UNSTACKABLE)


def test_waiting_jobs_are_one_batch_on_a_worker(start_daemon):
    with start_daemon("[daemon]\ncpu_threads = 1\n").connect() as client:
        assert count_merged(client, ITERATIVE, "cpu") == [MEMBERS] * len(ITERATIVE)


def test_waiting_jobs_are_one_batch_on_a_gpu(start_simulated):
    # Only brief jobs are merged, and measured times would make that depend on the simulator's speed.
    with start_simulated("[routing]\nfigures = builtin", devices="cuda:0,cpu").connect() as client:
        cases = CASES + ITERATIVE + CONDITION
        assert count_merged(client, cases, "cuda") == [MEMBERS] * len(cases)
        assert count_merged(client, UNSTACKABLE, "cuda") == [0] * len(UNSTACKABLE)


def test_merging_can_be_switched_off(start_daemon):
    with start_daemon("[daemon]\ncpu_threads = 1\nmerge_jobs = no\n").connect() as client:
        assert count_merged(client, CASES[:1] + ITERATIVE[:1], "cpu") == [0, 0]


@pytest.fixture(params=["cpu", "cuda"])
def either(request, start_daemon):
    """A connection, and the device on which a burst takes the one way or the other."""
    on_gpu = request.param == "cuda"
    daemon = request.getfixturevalue("start_simulated")(devices="cuda:0,cpu") if on_gpu else start_daemon()
    with daemon.connect() as client:
        client.call("put", name="warm", tensor=np.zeros(400))
        yield client, request.param


@pytest.mark.parametrize("check", [True, False])
def test_a_matrix_that_fails_fails_its_own_job_alone(either, check):
    client, device = either
    batches = [positive_definite(4, 3, seed=j) for j in range(5)]
    batches[1][2, 3, 3] = -1
    batches[3][1, 2, 0] = np.nan
    requests = burst(
        client, [{"op": "cholesky", "inputs": [a], "device": device, "check": check} for a in batches]
    )
    for j in (0, 2, 4):
        reply = client.wait(requests[j])
        assert "info" not in reply
        np.testing.assert_allclose(decode(reply["outputs"][0]), np.linalg.cholesky(batches[j]))
    if check:
        indefinite, infinite = client.refusal(requests[1]), client.refusal(requests[3])
        assert (indefinite.code, infinite.code) == ("not_positive_definite", "not_finite")
        assert "batch index 2" in indefinite.message
        assert "batch index 1" in infinite.message
    else:
        assert decode(client.wait(requests[1])["info"]).tolist() == [0, 0, 4]
        assert decode(client.wait(requests[3])["info"]).tolist() == [0, -1, 0]
    jobs = client.call("status")["jobs"]
    assert (jobs["merged"], jobs["done"], jobs["failed"]) == (5, 5 - 2 * check, 2 * check)


def test_a_job_that_would_fail_the_whole_batch_fails_alone(either):
    client, device = either
    rows = [[1, 2], [1, 2], [1, 9], [1, 2]]
    jobs = [[2 * np.eye(2), np.array(row, "<i4"), np.full(2, j + 1.0)] for j, row in enumerate(rows)]
    requests = burst(client, [{"op": "lu_solve", "inputs": inputs, "device": device} for inputs in jobs])
    assert client.refusal(requests[2]).code == "invalid_argument"
    for j in (0, 1, 3):
        assert decode(client.wait(requests[j])["outputs"][0]).tolist() == [(j + 1) / 2] * 2


def test_jobs_that_differ_in_more_than_data_keep_their_own_meaning(either):
    client, device = either
    a, b = normal(3, 3)(1), normal(3, 3)(2)
    variants = [({"alpha": 2.0}, 2 * a @ b), ({"alpha": 3.0}, 3 * a @ b)]
    variants += [({"trans_a": "t"}, a.T @ b), ({"trans_a": "n"}, a @ b), ({"trans_b": "t"}, a @ b.T)]
    jobs = [{"op": "matmul", "inputs": [a, b], "device": device, "options": o} for o, _ in variants]
    jobs.append(
        {"op": "matmul", "inputs": [encode(a, "col"), b], "device": device, "options": {"trans_b": "t"}}
    )
    for request, (_, wanted) in zip(burst(client, jobs), [*variants, variants[-1]], strict=True):
        np.testing.assert_allclose(decode(client.wait(request)["outputs"][0]), wanted)
    assert merged(client) == 0


def test_a_burst_keeps_its_ids_and_the_order_of_names(client):
    ids = [5000, 127, 128, 65535, 65536, 2**32 - 1]

    def product(request):
        return pack([0, request, "run", [{"op": "matmul", "inputs": ["m", np.array([float(request)])]}]])

    before = merged(client)
    rebind = [client.frame("put", name="m", tensor=np.array([[scale]])) for scale in (2.0, 3.0)]
    client.socket.sendall(b"".join([rebind[0], *map(product, ids[:3]), rebind[1], *map(product, ids[3:])]))
    got = [decode(client.wait(request)["outputs"][0])[0] / request for request in ids]
    assert got == [2, 2, 2, 3, 3, 3]
    assert merged(client) == before + len(ids)


def test_solves_against_one_kept_factor_merge_across_connections(start_daemon):
    daemon, n = start_daemon(), 600
    a = positive_definite(n)
    clients = [daemon.connect() for _ in range(4)]
    release = clients[0].promise("@factor", np.linalg.cholesky(a))
    sides = np.random.default_rng(0).standard_normal((len(clients), 5, n))
    for client, own in zip(clients, sides, strict=True):
        for j, b in enumerate(own):
            client.start("cholesky_solve", "@factor", b, keep=[f"x{j}"])
        client.call("list")
    doomed = clients[1].start("cholesky_solve", "@factor", sides[0, 0])
    assert clients[1].call("cancel", id=doomed)["cancelled"]
    release()
    for client, own in zip(clients, sides, strict=True):
        np.testing.assert_allclose([client.get(f"x{j}") for j in range(5)], np.linalg.solve(a, own.T).T)
    assert merged(clients[0]) == 20
    for client in clients:
        client.socket.close()


def test_jobs_run_alone_when_their_batch_does_not_fit(start_daemon):
    n = 150
    with start_daemon("[limits]\nuser_memory = 640K\n").connect() as client:
        release = client.promise("factor", np.eye(n))
        sides = np.random.default_rng(0).standard_normal((16, n, 16))
        requests = [client.start("triangular_solve", "factor", b) for b in sides]
        release()
        for request, b in zip(requests, sides, strict=True):
            np.testing.assert_array_equal(decode(client.wait(request)["outputs"][0]), b)
        assert merged(client) < len(sides)
