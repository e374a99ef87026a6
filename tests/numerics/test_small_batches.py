"""Batches of small matrices, in which a few need the standard method or fail."""

import numpy as np
import pytest
from hard_matrices import DTYPES, assert_close, normal
from wire import decode

every_dtype = pytest.mark.parametrize("dtype", DTYPES)
COUNT = 21


def unchecked(client, op, *inputs, **options):
    reply = client.run(op, *inputs, options=options, check=False)
    return [decode(one) for one in reply["outputs"]], decode(reply["info"])


@every_dtype
@pytest.mark.parametrize("m, n", [(3, 3), (5, 12), (32, 17)])
@pytest.mark.parametrize("options", [{}, {"rcond": 1e-5}], ids=["auto", "rcond"])
def test_each_matrix_gets_its_own_rank(client, dtype, m, n, options):
    a, b = normal((COUNT, m, n), dtype), normal((COUNT, m, 2), dtype, 1)
    tall = a if m >= n else a.swapaxes(1, 2)
    tall[[2, 3, 17], :, -1] = tall[[2, 3, 17], :, 0]
    a[9], a[11, 1, 1] = 0, np.nan
    ranks = np.full(COUNT, min(m, n))
    ranks[[2, 3, 17]] -= 1
    ranks[[9, 11]] = 0
    for op, inputs in ("pinv", (a,)), ("lstsq", (a, b)):
        (x, rank), info = unchecked(client, op, *inputs, **options)
        assert rank.tolist() == ranks.tolist() and info.tolist() == [-(i == 11) for i in range(COUNT)]
        assert np.isnan(x[11]).all()
        for i in set(range(COUNT)) - {11}:
            inverse = np.linalg.pinv(a[i].astype("c16"), 1e-10)
            assert_close(x[i], inverse if op == "pinv" else inverse @ b[i], 3000)


@every_dtype
def test_the_qr_driver_names_the_dependent_column(client, dtype):
    a = normal((COUNT, 6, 4), dtype)
    a[5, :, 2] = 2 * a[5, :, 1]
    (_, rank), info = unchecked(client, "lstsq", a, normal(6, dtype), driver="qr")
    assert info.tolist() == [3 * (i == 5) for i in range(COUNT)] and rank[4:7].tolist() == [4, 0, 4]


@every_dtype
def test_rcond_drops_what_the_units_of_a_column_make_small(run, dtype):
    a = normal((COUNT, 6, 4), dtype)
    a[7, :, 1] *= 1e-4
    assert run("pinv", a)[1].tolist() == [4] * COUNT
    assert run("pinv", a, rcond=1e-3)[1].tolist() == [4 - (i == 7) for i in range(COUNT)]


@every_dtype
@pytest.mark.parametrize("n", [1, 9])
@pytest.mark.parametrize("op", ["eigh", "svd", "qr", "pinv"])
def test_only_the_matrices_that_are_not_finite_fail(client, run, dtype, n, op):
    a = normal((COUNT, n, n), dtype)
    clean = run(op, a)
    a[1, -1, 0], a[COUNT - 1, -1, -1] = np.nan, -np.inf
    a[8, 0, 0] = np.finfo(dtype).max * 0.75 if a.dtype.kind == "c" else np.inf
    outputs, info = unchecked(client, op, a)
    assert info.tolist() == [-(i in (1, 8, COUNT - 1)) for i in range(COUNT)]
    for got, wanted in zip(outputs, clean, strict=True):
        np.testing.assert_array_equal(got[info == 0], wanted[info == 0])
        assert np.isnan(got[info != 0]).all() if got.dtype.kind != "i" else not got[info != 0].any()


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("daemon", ["cpu"], indirect=True)
def test_a_subnormal_complex_pivot_keeps_its_digits(run, dtype, columns):
    unit = np.finfo(dtype).smallest_subnormal
    a, x = np.diag([3 + 2j, 2 - 7j]), np.array([[10, 1j], [4 - 5j, 3]])[:, :columns]
    for op in "solve", "triangular_solve":
        assert_close(run(op, (a * unit).astype(dtype), (a @ x * unit).astype(dtype)), x, 4)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("n", [2, 10, 32])
@pytest.mark.parametrize("daemon", ["cpu"], indirect=True)
def test_an_ill_conditioned_positive_inverse_is_hermitian_with_a_small_residual(run, dtype, n):
    points = np.random.default_rng(0).random((COUNT, n, 1))
    gaps = points - points.swapaxes(1, 2)
    a = np.exp(-5 * gaps**2 + (1j * gaps if dtype == "c16" else 0)) + 1e-12 * np.eye(n)
    x = run("inv", a, assume="positive")
    assert (x == x.conj().swapaxes(1, 2)).all()
    assert (abs(a @ x - np.eye(n)).max((1, 2)) < 3 * n * np.finfo(dtype).eps * abs(x).max((1, 2))).all()
