import numpy as np


def test_verbose_names_a_fast_method(connected, tmp_path):
    a = np.random.default_rng(0).standard_normal((4000, 32))
    for name, matrix, is_named in [("tall", a, True), ("short", a[:40], False)]:
        np.save(tmp_path / f"{name}.npy", matrix)
        connected.ok(f"svd {name}.npy --vectors=false -v")
        assert ("method: cholesky_qr" in connected.stderr) == is_named
