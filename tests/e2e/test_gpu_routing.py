"""Routing by the routines that a backend would choose, on the simulated CUDA. tests/unit/routing.c has the
boxes that cannot be simulated."""

import numpy as np
import pytest
from wire import Refused, decode


def test_a_looped_batch_is_routed_and_sliced_as_so_many_calls(start_simulated):
    daemon = start_simulated("switch_off = gesvd.batched", devices="cuda:0,cpu")
    a = np.random.default_rng(0).standard_normal((2000, 40, 3))
    with daemon.connect() as client:
        client.run("add", a, 0, keep=["a"], device="cuda:0")
        assert client.run("svd", "a")["device"] == "cpu"
        before = daemon.counters()
        values = decode(client.run("svd", "a", device="cuda:0")["outputs"][1])
        after = daemon.counters()
    np.testing.assert_allclose(values, np.linalg.svd(a, compute_uv=False))
    assert after["cusolverDnXgesvd"] - before["cusolverDnXgesvd"] == 2000
    assert after["synchronizations"] - before["synchronizations"] >= 100, "one for each slice"


def test_each_card_is_costed_by_its_own_model(start_simulated):
    daemon = start_simulated(devices="cuda:0,cuda:1", env={"LADSIM_MODELS": "RTX4090,A100"})
    with daemon.connect() as client:
        for dtype, device in ("f64", "cuda:1"), ("f32", "cuda:0"):
            a = np.eye(400, dtype=f"float{dtype[1:]}")
            assert client.run("matmul", a, a)["device"] == device


def shape_of(*extents):
    return {"dtype": "f64", "shape": extents}


def test_estimate_names_the_device_that_run_takes(start_simulated):
    with start_simulated("cpu_threads = 1", devices="cuda:0,cpu").connect() as client:
        for n, device in (8, "cpu"), (800, "cuda:0"):
            assert client.call("estimate", op="matmul", inputs=[shape_of(n, n)] * 2)["device"] == device
            assert client.run("matmul", np.eye(n), np.eye(n))["device"] == device


def test_estimate_counts_the_arithmetic_and_the_bytes_that_cross(start_simulated):
    """An H100 makes 67 Tflop/s at most, and the bus is taken to move 8 GB/s."""
    with start_simulated(devices="cuda:0,cpu").connect() as client:
        job = {"op": "matmul", "inputs": [shape_of(4000, 4000)] * 2}
        sent, kept, on_cpu = (
            client.call("estimate", **job, **more)["time_us"]
            for more in ({}, {"keep": ["c"]}, {"device": "cpu"})
        )
        assert (sent["queue"], sent["transfer"], kept["transfer"], on_cpu["transfer"]) == (0, 48000, 32000, 0)
        assert 1900 < sent["compute"] == kept["compute"] < 3800 < on_cpu["compute"]
        assert client.call("status")["jobs"]["done"] == 0


@pytest.mark.parametrize(
    ("job", "complaint"),
    [
        ({"op": "qr", "inputs": [shape_of(2**50, 8)]}, "quota_exceeded: input 0"),
        ({"op": "eye", "options": {"shape": [2**25, 2**25]}}, "quota_exceeded"),
        (
            {"op": "eig", "inputs": [shape_of(8, 8)], "device": "cuda"},
            "unavailable: cuda:0 cannot run this eig",
        ),
    ],
)
def test_estimate_refuses_what_could_not_run(start_simulated, job, complaint):
    daemon = start_simulated("switch_off = geev.looped", devices="cuda:0,cpu")
    with daemon.connect() as client, pytest.raises(Refused, match=complaint):
        client.call("estimate", **job)
