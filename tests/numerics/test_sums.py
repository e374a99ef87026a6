import numpy as np
import pytest
from hard_matrices import assert_close, normal
from wire import decode, encode


def test_a_long_dot_product_keeps_its_digits(daemon, run):
    n = 2**23 if daemon.is_cpu else 2**20
    a = np.full(n, 0.1, "f4")
    assert_close(run("matmul", a, a), n * float(a[0]) ** 2, 4 if daemon.is_cpu else 16)


@pytest.mark.parametrize("dtype", ["f2", "f4", "c8"])
@pytest.mark.parametrize("layouts", ["row row", "row col", "col row"])
@pytest.mark.parametrize("m, n", [(1, 3), (3, 1), (2, 3)])
def test_a_long_product_of_equal_terms_keeps_its_digits(run, dtype, layouts, m, n):
    k = 300_001
    a, b = np.full((m, k), 0.1, dtype), np.full((k, n), 0.3, dtype)
    product = run("matmul", *map(encode, (a, b), layouts.split()))
    assert_close(product, a.astype("c16") @ b, 1 if dtype == "f2" else 100)


@pytest.mark.parametrize("batch_a, batch_b", [((), ()), ((2,), ()), ((), (2,)), ((9,), (9,)), ((2, 1), (3,))])
@pytest.mark.parametrize("k", [1280, 1500])
def test_a_product_in_pieces_takes_every_option(run, batch_a, batch_b, k):
    a, b, c = normal((*batch_a, k, 2), "c8", 1), normal((*batch_b, k, 3), "c8", 2), normal(3, "c8")
    right = 2j * a.conj().swapaxes(-1, -2).astype("c16") @ b - c
    assert_close(run("matmul", a, b, c, trans_a="c", alpha=[0, 2], beta=-1), right, 20)


def test_a_distance_over_many_coordinates_keeps_its_digits(run):
    x, y = np.full((2, 500_000), 0.1, "f4"), np.zeros((3, 500_000), "f4")
    assert_close(run("sqdist", x, y), np.full((2, 3), 500_000 * float(x[0, 0]) ** 2), 30)


@pytest.mark.parametrize("op", ["qr", "svd"])
def test_a_very_tall_matrix_is_factored_accurately(daemon, client, op):
    m = 2**22 if daemon.is_cpu else 2**20 + 1
    a = np.stack([np.full(m, 0.1), 0.3 + np.arange(m) % 2], axis=1).astype("f4")
    outputs = [decode(one) for one in client.run(op, a)["outputs"]]
    q = outputs[0].astype("f8")
    np.testing.assert_allclose(q.T @ q, np.eye(2), atol=1e-6)
    np.testing.assert_allclose(q @ outputs[1] if op == "qr" else q * outputs[1] @ outputs[2], a, atol=1e-5)


@pytest.mark.parametrize("unit", [1.0, 1j])
def test_a_sum_may_overflow_on_the_way(run, unit):
    x = np.array([[2.0**1023] * 40 + [-(2.0**1023)] * 39, [1] * 79, [2.0**1023] * 79]) * unit
    for given, axis in [(x, 1), (x.T.copy(), 0)]:
        sums = run("sum", given, axis=axis)
        assert (sums.imag if unit == 1j else sums).tolist() == [2.0**1023, 79, np.inf]
    assert run("sum", np.tile([2.0**1023, -(2.0**1023)], 2000) * unit) == 0


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_a_complex_product_may_overflow_on_the_way(run, dtype):
    root = np.sqrt(float(np.finfo(dtype).max))
    z = np.array([(1.05 + 0.4j) * root], dtype)
    assert_close(
        run("multiply", z, z) / np.array(root, dtype) / np.array(root, dtype), [(1.05 + 0.4j) ** 2], 8
    )
