"""Routing by the routines that a backend would choose, on the simulated CUDA. tests/unit/routing.c has the
boxes that cannot be simulated."""

import numpy as np
from wire import decode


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
