"""What a job costs a GPU, counted on the simulated CUDA through the daemon."""

import re
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from daemons import SIMULATED_MODULE, Daemon, wait_until
from op_examples import NEED_THE_CPU, TABLE, Job, examples
from wire import decode, positive_definite

MIB = 2**20
GPU = "cuda:0"
# The host must see whether Jacobi's method has converged.
BY_JACOBI = {
    "eigh",
    "eigh_by_index",
    "eigh_by_value",
    "pinvh",
    "eigsh",
    "svd",
    "orth",
    "null_space",
    "polar",
    "svds",
}
# What docs/gpu.md lists, for these examples.
WAITS = {"dense_to_sparse": 3, "nonzero": 3, "unique": 3, "compress": 4, "assign": 2, "scatter": 2, "expm": 6}
WAITS_BY_ORDER = {6: {"cg": 3}, 66: {"cg": 6, "orth": 3, "null_space": 3, "svds": 3}, 70: {"cg": 5}}
LIBRARY_MANAGEMENT = re.compile("Create|Destroy|Set|Get|bufferSize")
STREAM_ORDERED = {
    "cudaEventElapsedTime",
    "cudaEventQuery",
    "cudaEventRecord",
    "cudaEventSynchronize",
    "cudaFreeAsync",
    "cudaLaunchKernel",
    "cudaMallocFromPoolAsync",
    "cudaMemcpyAsync",
    "cudaMemsetAsync",
    "cudaSetDevice",
}


def jobs_on(n, *batch):
    """Each op's first example. Least squares would wait to see the rank, unless told to use QR."""
    jobs = [examples(op, batch, m=n, n=n, k=n)[0] for op in TABLE]
    return {
        op: (inputs, {**options, "driver": "qr"} if "driver" in TABLE[op]["options"] else options)
        for op, inputs, options in filter(Job.runs_on_a_gpu, jobs)
    }


@pytest.fixture(scope="module")
def hold_file(tmp_path_factory):
    return tmp_path_factory.mktemp("hold") / "hold"


@pytest.fixture(scope="module")
def daemon(hold_file):
    config = f"[daemon]\ncuda_module = {SIMULATED_MODULE}\n[limits]\nidle_release = 1h"
    config += "\nregistered_memory = 1"  # these are the ring's counts; test_gpu_transfers.py has the others
    config += "\n[routing]\nfigures = builtin"  # measured times would change how batches are cut
    one = Daemon(config, devices=f"{GPU},cpu", env={"LADSIM_HOLD_FILE": str(hold_file)})
    yield one
    one.stop()


@pytest.fixture
def client(client):
    client.start = partial(client.start, device=GPU)
    return client


def changes_since(daemon, before):
    return {name: value - before.get(name, 0) for name, value in daemon.counters().items()}


def assert_nothing_serializes(changes):
    """The simulator itself refuses the default stream, and streams that wait for it."""
    called = {name for name, count in changes.items() if count and name.startswith("cu")}
    assert {name for name in called if name.startswith("cuda")} <= STREAM_ORDERED
    assert not [name for name in called - STREAM_ORDERED if LIBRARY_MANAGEMENT.search(name)]
    assert changes["pageable_copies"] == 0


def assert_waits(daemon, waits, job):
    """Of a job that has run before. Memory is swept in the background, which can add a wait to one run."""
    job()
    seen = []
    while waits not in seen:
        assert len(seen) < 5, f"it waits {seen} times"
        before = daemon.counters()
        job()
        changes = changes_since(daemon, before)
        if any(count for name, count in changes.items() if name.endswith("_bufferSize")):
            seen.append("cold")  # its measured time has moved it between the workers for short and long jobs
            continue
        assert_nothing_serializes(changes)
        seen.append(changes["synchronizations"])
        assert seen[-1] >= waits


@pytest.mark.parametrize("size", [(6, 5), (66, 3), (70,)], ids=str)
def test_a_warm_job_of_any_op_waits_once_and_creates_nothing(daemon, client, size):
    jobs = jobs_on(*size)
    assert set(jobs) | NEED_THE_CPU == set(client.call("hello")["ops"])
    for op, (inputs, options) in jobs.items():
        print(op)
        waits = (WAITS | WAITS_BY_ORDER[size[0]]).get(op, 2 if op in BY_JACOBI and size[0] <= 32 else 1)
        assert_waits(daemon, waits, lambda: client.run(op, *inputs, options=options))  # noqa: B023


@pytest.mark.parametrize(
    "op, inputs, options, waits",
    [
        ("solve", [np.eye(9)] * 2, {"verify": True, "condition": True}, 1),
        ("lstsq", [np.eye(9)] * 2, {"driver": "svd"}, 2),
        ("lstsq", [np.eye(40)] * 2, {"driver": "svd"}, 2),
        ("lstsq", [np.eye(9)] * 2, {}, 2),
        ("lstsq", [np.eye(9, dtype="f4")] * 2, {}, 1),
        ("solve", [np.array([[2, 1e20], [1, 1]]), np.ones(2)], {}, 2),
        ("svd", [np.diag(np.arange(1, 257, dtype="f4"))], {}, 3),
        ("cholesky", [np.eye(9)], {"jitter": 1}, 2),
        ("cholesky", [-5 * np.eye(9)], {"jitter": 1}, 4),
        ("negative", [np.ones(2 * MIB // 8)], {}, 2),
    ],
)
def test_a_job_waits_again_only_for_what_the_host_must_see(daemon, client, op, inputs, options, waits):
    assert_waits(daemon, waits, lambda: client.run(op, *inputs, options=options))


def test_no_op_copies_a_kept_tensor(daemon, client):
    for op, (inputs, options) in jobs_on(24).items():
        for i, given in enumerate(inputs):
            if isinstance(given, np.ndarray):
                client.run("reshape", given, options={"shape": list(given.shape)}, keep=[f"in{i}"])
        names = [f"in{i}" if isinstance(given, np.ndarray) else given for i, given in enumerate(inputs)]
        outputs = len(client.run(op, *names, options=options)["outputs"])
        before = daemon.counters()
        client.run(op, *names, options=options, keep=[f"out{i}" for i in range(outputs)])
        changes = changes_since(daemon, before)
        numbers = sum(not isinstance(name, str) for name in names)
        assert changes["bytes_uploaded"] == 8 * numbers, op
        findings = 40 if op == "expm" else 32  # five numbers choose its degree and its squarings
        assert (
            changes["bytes_downloaded"] <= 4 + findings
        ), f"{op} fetches more than its info and its findings"


def test_a_chain_and_a_channel_move_only_what_goes_in_and_comes_out(daemon, client):
    a = positive_definite(40)
    client.run("add", a, 0, keep=["a"])
    client.run("eye", options={"shape": [40, 40]}, keep=["x"])
    steps = [
        {"op": "matmul", "inputs": ["a", "x"], "keep": ["y"]},
        {"op": "solve", "inputs": ["a", "y"], "keep": ["x"]},
        {"op": "matmul", "inputs": ["x", "v"], "keep": ["w"]},
    ]
    info_bytes, v = 4, np.arange(40.0).reshape(40, 1)
    before = daemon.counters()
    for request in [client.send("run", **step, device=GPU) for step in steps[:2] * 3]:
        client.wait(request)
    client.call("open", channel="c", infeed=["v"], steps=steps, outfeed=["w"], device=GPU)
    for _ in range(3):
        client.notify("infeed", channel="c", tensors=[v])
        np.testing.assert_allclose(decode(client.outfeed()["tensors"][0]), v, atol=1e-10)
    changes = changes_since(daemon, before)
    assert changes["bytes_uploaded"] == 3 * v.nbytes
    assert changes["bytes_downloaded"] == 3 * v.nbytes + 6 * info_bytes


@contextmanager
def arithmetic_held(daemon, hold_file):
    """No kernel or library routine ends meanwhile, and copies go on. Gives the counters' changes."""
    before = daemon.counters()
    hold_file.touch()
    try:
        yield lambda: changes_since(daemon, before)
    finally:
        hold_file.unlink()


def test_transfers_go_on_during_another_jobs_arithmetic(daemon, client, hold_file):
    large = np.arange(6.0 * MIB / 8)  # longer than the pinned ring
    client.run("negative", large, keep=["large"])
    client.run("add", np.eye(70), 0, keep=["a"])
    with arithmetic_held(daemon, hold_file) as changes:
        first = client.start("matmul", "a", "a")
        wait_until(lambda: changes()["streams_held"] == 1)
        assert (client.compute("negative", "large", device="cpu") == large).all()
        second = client.start("sum", large)
        wait_until(lambda: changes()["streams_held"] == 2)
        assert changes()["bytes_arrived"] == 2 * large.nbytes
        assert_nothing_serializes(changes())
    assert (decode(client.wait(first)["outputs"][0]) == np.eye(70)).all()
    assert decode(client.wait(second)["outputs"][0]) == large.sum()


def test_the_slices_of_a_batch_have_streams_of_their_own(daemon, client, hold_file):
    batch = np.arange(48.0 * MIB / 8).reshape(-1, 512, 512)
    with arithmetic_held(daemon, hold_file) as changes:
        job = client.start("diagonal", batch)
        wait_until(lambda: changes()["streams_held"] == 2)
        wait_until(lambda: changes()["bytes_arrived"] >= batch.nbytes, "the batch's last bytes")
        assert (changes()["bytes_arrived"], changes()["streams_held"]) == (batch.nbytes, 2)
    assert (decode(client.wait(job)["outputs"][0]) == np.diagonal(batch, 0, 1, 2)).all()
    assert_nothing_serializes(changes())
