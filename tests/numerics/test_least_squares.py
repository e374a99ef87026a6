import numpy as np
import pytest
from hard_matrices import DTYPES, assert_close, normal, times

every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def design(*columns, dtype="f4"):
    return np.stack(np.broadcast_arrays(*columns), axis=1).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize(
    "x, intercept",
    [
        (2000 + np.arange(3), -3999),
        (20 + np.arange(60_000) % 41, 5),
        (2000 + np.arange(60_000) % 3, -3999),
        (100_000 + np.arange(10), -199_999),
    ],
    ids=["years", "ages", "many years", "far from 0"],
)
def test_a_line_is_fitted_in_single_precision(run, dtype, x, intercept):
    a, y = design(1, x, dtype=dtype), (intercept + 2 * x).astype(dtype)
    solution, rank = run("lstsq", a, y)
    assert rank == 2
    np.testing.assert_allclose(solution, [intercept, 2], rtol=2e-7)
    inverse, rank = run("pinv", a)
    assert rank == 2
    for row, right in zip(inverse, np.linalg.pinv(a.astype("c16"))):
        assert_close(row, right, 2)


@pytest.mark.parametrize(
    "a, x",
    [
        ([[1, 2000, 0], [1, 2001, 0]], [-3999, 2, 0]),
        ([[1.25, 2000.5, 0], [1.25, 2001.5, 0]], [-3200, 2, 0]),
        ([[1, t, t * t] for t in range(2000, 2005)], [4008004, -4004, 1]),
        ([[1, 3e6 + k] for k in range(3)], [-5999999, 2]),
        ([[1, 1], [2, 2e7]], [1, 1]),
        ([[0, 2, 1], [1e7, 1e7, 0], [1e7, 0, 1e7], [0, 1, 1]], [1, 1, 1]),
        ([[0, 2.5, 1.5], [1e8, 1e8, 0], [1e8, 0, 1e8], [0, 1.5, 1.5]], [1, 1, 1]),
    ],
    ids=["wide", "wide, inexact", "parabola", "far from 0", "heavy row", "weights", "weights, inexact"],
)
def test_single_precision_keeps_what_its_rounding_cannot_explain(run, a, x):
    a = np.array(a, "f4")
    np.testing.assert_allclose(run("lstsq", a, times(a, np.array(x, "f8")))[0], x, rtol=1e-6, atol=1e-9)


def test_pinv_keeps_an_intercept_beside_huge_columns(run):
    t = 1.7e9 + np.arange(10) * 1e7
    a = design(1, t, t * t, dtype="f8")
    np.testing.assert_allclose(run("pinv", a)[0] @ (a @ [1, 1e-9, 1e-18]), [1, 1e-9, 1e-18], rtol=1e-8)


def test_the_svd_driver_keeps_the_columns_of_a_tall_matrix(run):
    x = 20 + np.arange(60_000) % 41
    assert_close(run("lstsq", design(1, x), (5 + 2 * x).astype("f4"), driver="svd")[0], [5, 2], 2)


@every_dtype
@pytest.mark.parametrize("unit", [1e-18, 1, 1e18])
def test_a_dependent_column_costs_no_other_its_place(run, dtype, unit):
    """An intercept, a dummy for each of two groups, a measure in any unit, and a column of zeros."""
    k = np.arange(200)
    a = design(1, k % 2, 1 - k % 2, (k % 13) * unit, 0, dtype=dtype)
    x, rank = run("lstsq", a, (3 + 3 * (k % 2) + 2 * (k % 13)).astype(dtype))
    assert rank == 3
    assert_close(x * np.array([1, 1, 1, unit, 1], dtype), [3, 3, 0, 2, 0], 200)


@every_dtype
def test_the_solution_is_the_shortest_in_the_units_given(run, dtype):
    c = normal(9, dtype)
    assert_close(
        run("lstsq", design(c, 1024 * c, dtype=dtype), c)[0], np.array([1, 1024]) / (1 + 1024**2), 20
    )


@every_dtype
def test_a_wide_matrix_keeps_its_small_equations(run, dtype):
    a = np.array([[1, 1, 0, 0], [2, 2, 0, 0], [0, 0, 1e-18, 1e-18]], dtype)
    x, rank = run("lstsq", a, np.array([4, 3, 6e-18], dtype))
    assert rank == 2
    assert_close(x, [1, 1, 3, 3], 20)


def test_dependences_in_far_apart_units_still_fit(run):
    c, d = normal((2, 20))
    a = design(c, c, d * 1e-14, d * 1e-14, c + 0, dtype="f8") @ np.diag([1, 3, 1, 5, 7])
    x, rank = run("lstsq", a, c + d)
    assert rank == 2
    assert_close(a @ x, c + d, 1e5)


@every_dtype
@pytest.mark.parametrize(
    "shape, rank", [((9, 6), 3), ((6, 9), 3), ((50, 50), 30), ((3, 7, 4), 4), ((4, 7), 4)]
)
def test_pinv_finds_the_rank_of_a_rounded_product(run, dtype, shape, rank):
    a = normal((*shape[:-1], rank), dtype, 1) @ normal((rank, shape[-1]), dtype, 2)
    inverse, found = run("pinv", a)
    assert (found == rank).all()
    right = np.linalg.pinv(a.astype("c16"), 1e-5)
    assert_close(inverse, right, 1000)
    assert_close(run("pinv", a, rcond=1e-5)[0], right, 1000)


def test_pinv_takes_a_column_of_rounding_noise_for_zero(run):
    inverse, rank = run("pinv", np.diag([2, 1e-17, 1e-12]))
    assert rank == 2
    np.testing.assert_allclose(inverse, np.diag([0.5, 0, 1e12]))


@every_dtype
def test_a_huge_right_hand_side_gives_the_solution_or_an_error(client, run, dtype):
    huge = np.finfo(dtype).max * 0.45
    a, b = np.ones((9, 1), dtype), np.full(9, huge, dtype)
    if np.finfo(dtype).bits == 32:
        assert_close(run("lstsq", a, b)[0], [huge], 2)
    else:
        assert client.refusal(client.start("lstsq", a, b)).code == "not_finite"


def test_a_batch_mixes_precisions_and_ranks(run):
    a = normal((5, 8, 3), "f4")
    a[1, :, 2] = a[1, :, 0]
    a[3, :, 1] = a[3, :, 0] + a[3, :, 1] / 2**14
    x, rank = run("lstsq", a, times(a, np.ones((3, 1))))
    assert rank.tolist() == [3, 2, 3, 3, 3]
    np.testing.assert_allclose(x, 1, atol=2e-3)


def with_values(shape, values, dtype):
    u, v = (np.linalg.qr(normal((extent, len(values)), dtype, seed))[0] for seed, extent in enumerate(shape))
    return (u * values) @ v.conj().T


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("shape", [(50, 40), (40, 50)])
@pytest.mark.parametrize("scale", [1, 1e-280, 1e280])
def test_a_cut_off_is_met_however_wide_the_gap_around_it(run, dtype, shape, scale):
    kept = np.geomspace(1, 0.1, 20)
    tails = [[], [1e-13] * 20, [1e-11] * 20, [3e-9] * 20, [1e-9, 1e-13], [0.01] * 20]
    a = np.stack([with_values(shape, [*kept, *tail], dtype) for tail in tails] + [normal(shape, dtype)] * 3)
    a[-1], a[-2, :, 3], a[-2, 3], a[-3, :, :2] = 0, a[-2, :, 1], 0, 0
    # Nearly dependent leading columns leave far more than rounding errors in the rest of the first triangle.
    a[0, :, 1], a[0, 1] = a[0, :, 0] + 1e-5 * a[0, :, 1], a[0, 0] + 1e-5 * a[0, 1]
    b = normal((shape[0], 2), dtype, 3)
    right, ranks = np.linalg.pinv(a, 1e-8), np.linalg.matrix_rank(a, 1e-8 * np.linalg.norm(a, 2, (1, 2)))
    x, rank = run("lstsq", a * scale, b * scale, rcond=1e-8)
    inverse, found = run("pinv", a * scale, rcond=0, cutoff=1e-8 * scale)
    assert rank.tolist() == found.tolist() == ranks.tolist()
    for at in range(len(a)):
        assert_close(x[at], right[at] @ b, 1000)
        assert_close(inverse[at] * scale, right[at], 1000)


@pytest.mark.parametrize("shape", [(50, 40), (40, 50)])
def test_values_on_both_sides_of_a_cut_off_are_counted(run, shape):
    tails = [[1.1e-12] * 10, [0.9e-12] * 10, [2e-12, 0.5e-12], [1e-9], [1e-14]]
    a = np.stack([with_values(shape, [1] * 20 + tail, "f8") for tail in tails])
    assert run("pinv", a, rcond=1e-12)[1].tolist() == [30, 20, 21, 21, 20]


def test_a_triangle_that_hides_its_rank_is_not_taken_at_its_word(run):
    a = np.stack([np.diag([1.0] * 20 + [0] * 20)] * 2)
    a[0, 1, 1] = 1e-14
    a[1, 20:, 20:] = 0.55e-12 * (np.eye(20) + np.eye(20, k=1))  # no row reaches the cut-off
    assert run("pinv", a, rcond=1e-12)[1].tolist() == np.linalg.matrix_rank(a, 1e-12).tolist() == [19, 25]
