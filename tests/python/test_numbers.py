"""Extreme but legal inputs: a result that is representable comes out, and no number changes on its way."""

import math

import numpy as np
import pytest
from differential import lines

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NAMES = {"np": np, "la": np.linalg, "inf": np.inf, "nan": np.nan}
RANDOM = np.random.default_rng(3)


def evaluate(expression, a):
    return np.asarray(eval(expression, {**NAMES, "a": a}))


def assert_identical(got, expected):
    """Signs of zeros too."""
    got, expected = np.asarray(got), np.asarray(expected)
    np.testing.assert_array_equal(got, expected, strict=True)
    for part in (np.real, np.imag):
        assert (np.signbit(part(got)) == np.signbit(part(expected)))[~np.isnan(part(got))].all(), got


# Each expression, and the power of a's scale that its result has.
HOMOGENEOUS = {
    **dict.fromkeys(lines("a.mean(); a.mean(0); a.mean(1); a.T[0].mean(); a.std(); a.std(0, ddof=1)"), 1),
    **{f"la.norm(a / 8, {order}, 1)": 1 for order in "1 2 3 20 1000 0.9 -1 -20 inf -inf".split()},
    **{f"la.norm(a / 8, {order})": 1 for order in "None 1 -1 inf".split()},
    **dict.fromkeys(lines("np.corrcoef(a); np.corrcoef(a[0]); (a.real).argmax(); np.sign(a.real)"), 0),
    **dict.fromkeys(lines("a.var(); a.var(1); np.cov(a, dtype=a.dtype)"), 2),
}


@pytest.mark.parametrize("expression", HOMOGENEOUS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
def test_results_scale_with_their_input(box, expression, dtype):
    a = np.array([[1.5, 1.25, -1.75, 1.75], [1.75, 1, 1.5, -1.25], [1.5, -1.75, 1.75, 1.125]])
    a = a * (0.75 + 0.5j) if dtype[0] == "c" else a
    info, power = np.finfo(dtype), HOMOGENEOUS[expression]
    for exponent in np.array([info.maxexp - 1, info.minexp + 4]) // max(power, 1):
        got = evaluate(expression, box.put(a * 2.0**exponent, dtype))
        assert got.dtype == evaluate(expression, a.astype(dtype)).dtype
        expected = evaluate(expression, a.astype(np.result_type(a, np.longdouble))) * 2.0 ** (
            exponent * power
        )
        np.testing.assert_allclose(got, expected.astype(a.dtype), rtol=8 * info.eps)


@pytest.mark.parametrize(
    "expression, a, expected",
    [
        ("la.norm(a, 20)", np.float32([300, 400]), 400 * (1 + 0.75**20) ** 0.05),
        ("la.norm(a, 0.01)", [1e-300, 1e300], (1e-3 + 1e3) ** 100),
        ("a.prod()", [2, 0.5] * 2048, 1),
        ("a.prod()", [2] * 3000 + [0.5] * 3001, 0.5),
        ("a.prod()", [1e200, 1e-200, 1e200, 1e-200, 3], 3),
        ("a.prod()", [5e-324] * 40 + [2.0**537] * 80, 1),
        ("a.prod()", [2.0**-537] * 2, 5e-324),
        ("a.prod()", [1e300, 0, 1e300, 1e300, 1e300], 0),
        ("a.prod()", np.complex64([2j, 0.5] * 2048), 1),
        ("a.prod()", np.full(2**18, 1.0001, "f4"), float(np.float32(1.0001)) ** 2**18),
        ("a.prod((0, 2))", np.tile([1e30, 1e-30], (20, 2, 1)), [1, 1]),
        ("a.cumsum()", [-1e308, 0, 1e308, 1e308], [-1e308, -1e308, 0, 1e308]),
        ("a.cumsum()[-1]", np.full(2**18, 0.1, "f4"), 26214.4),
        ("a.mean()", [1e308, 1e308, 5e-324, -1e308], 2.5e307),
        ("np.median(a)", [1e308, 1.5e308], 1.25e308),
        ("np.quantile(a, [0, 1])", [1, np.inf], [1, np.inf]),
        ("a.std()", [1.7e308, -1.7e308, -1.7e308, -1.7e308], 1.7e308 * math.sqrt(0.75)),
        ("a.var()", np.float32([1e19] + [0] * 99) * 10, 9.9e37),
        ("np.cov(a)[0, 1]", [[1e308, -1e308], [1e-300, -1e-300]], 2e8),
        ("la.det(a)", np.diag(np.float32([3e20, 7e15])), 2.1e36),
        ("la.det(a)", np.diag(np.float32([1e30, 1e30, 1e-30, 1e-30])), 1),
        ("la.cond(a, 1)", np.diag(np.float32([2**-140, 2**-141])), 2),
        ("la.cond(a)", np.float32([[1, 1], [1, 1 + 2**-20]]), 2**22 + 2),
        ("la.matrix_rank(a, 1e-10)", np.arange(36, dtype="f4").reshape(6, 6), 2),
        ("np.einsum('i,i,i,i->i', a[0], a[1], a[2], a[3])", [[1e-300], [1], [1e200], [1e200]], [1e100]),
        ("np.trace(a)", np.diag(np.float16([6e4, 6e4, -6e4])), 6e4),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_right_values(box, expression, a, expected):
    got = evaluate(expression, box.put(a))
    np.testing.assert_allclose(got, expected, rtol=3e-7 if np.asarray(a).real.itemsize < 8 else 1e-13)


SPECIAL = [-np.inf, -1e308, -1, -5e-324, -0.0, 0, 5e-324, 1, 3, 1e308, np.inf, np.nan]


@pytest.mark.parametrize(
    "expression",
    lines("""
    a / -0.0; a * -0.0; a + -0.0; -0.0 - a; np.where(a > 0, -0.0, a); np.full_like(a, -0.0); np.sign(a)
    np.full_like(a, complex(-0.0, -0.0), complex); a.astype(complex) + complex(-0.0, -0.0); a * True
    a + 1e300; a == 5e-324; a < 1e300; a.astype(bool); (a * 1j).astype(bool)
    a.astype('f2'); np.diag(a); np.tril(a); a[:, None].cumsum(1); a[:, None].prod(1); a[4:].cumsum()
    a[7:].astype(complex).cumsum(); a[:-1].max(); a.min(); np.isclose(a[:, None], a); a[::-1].argmin()
    a[2:].mean(); a[7:-1].mean(); a[4:6].std(); a[7:-1].var(); a[7:-1].prod(); a[4:-1].prod()
    a[[2, 4]].prod()
    la.norm(a[4:6], 3); la.norm(a[7:-1], 3); la.norm(a[4:9], -2); la.norm(a, 3); la.norm(a[[0, 0]], -3)
    la.norm(a[:0], 3); la.norm(a[:-1], 0); np.power(a, 0); a ** -1; np.power(1, a); np.clip(a, -1, 2)
    """),
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values_are_numpys(box, expression, dtype):
    a = np.array(SPECIAL, dtype)
    assert_identical(evaluate(expression, box.put(a)), evaluate(expression, a))


def test_what_is_exact_in_numpy_is_exact(box):
    a = np.array([[1.0, 2, 3, 4], [8, 2, 4, 6]]) + 2**30
    for expression in lines("a.var(1); a.std(1); a.mean(0); np.cov(a, bias=True); (a - 2**30).prod()"):
        assert_identical(evaluate(expression, box.put(a)), evaluate(expression, a))
    powers = np.ldexp(1.0, np.arange(-1074, 1023))
    assert_identical(box.put([powers, 0 * powers + 3]).prod(0), 3 * powers)
    assert_identical(box.put([1 + 2**-11 + 2**-40]).astype("f2"), np.float16([1 + 2**-10]))
    assert_identical(box.put([2**60 + 2**36 + 1]).astype("f4"), np.float32([2**60 + 2**37]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_running_total_keeps_order(box, dtype):
    a = (RANDOM.random((2, 5000)) ** 30 * (RANDOM.random(5000) < 0.7)).astype(dtype)
    sums = box.put(a).cumsum(1).get()
    assert (np.diff(sums) >= 0).all() and not np.diff(sums)[a[:, 1:] == 0].any()
    np.testing.assert_allclose(sums, a.cumsum(1, np.longdouble), rtol=8 * np.finfo(dtype).eps)
    a[:, 1234] = np.nan, np.inf
    spoilt = box.put(a).cumsum(1).get()
    assert np.array_equal(spoilt[:, :1234], sums[:, :1234]) and not np.isfinite(spoilt[:, 1234:]).any()


def test_a_distribution_function_never_goes_down(box):
    sums = box.put([0.1, 0.2, 0.3, 0, 0]).cumsum()
    assert (np.diff(sums) >= 0).all() and sums[2] == sums[4]
    assert int(np.searchsorted(sums, sums[-1])) == 2


def test_integers_arrive_whole_or_not_at_all(box):
    assert box.full(1, 2**64 - 1).item() == 2**64 - 1 and box.put(10**30, float).item() == 1e30
    if not np.__version__.startswith("1."):  # which computes with Python's objects
        assert (box.put([2e30]) > 10**30).item() and (box.put([1e30]) + 10**30).item() == 2e30
    assert np.where(box.put([False]), box.put([1]), 2**62 + 1).item() == 2**62 + 1
    with box.channel(lambda x: x, np.int8(0)) as channel:
        assert list(channel.map([-128, 127])) == [-128, 127]
        with pytest.raises(OverflowError, match="300 is out of bounds for int8"):
            channel.feed(300)
        with pytest.raises(TypeError, match="opened for int8"):
            channel.feed(box.put(300))
    with pytest.raises(OverflowError):
        box.run("lu_solve", [[1.0]], [2**32 + 1], [1.0])


def test_a_remote_scalar_keeps_its_range(box):
    np.testing.assert_allclose(box.put(np.float32([1e-30])) * box.put(1e50), [1e20], rtol=1e-6)
    np.testing.assert_allclose(box.put(np.float16([35_008])) / box.put(70_016), [0.5])


def test_lstsq_and_pinv_keep_real_columns(box):
    years = np.float32([[1, 2000], [1, 2001], [1, 2002]])
    x, _, rank, _ = np.linalg.lstsq(box.put(years), np.float32([1, 3, 5]))
    np.testing.assert_allclose(x, [-3999, 2], rtol=1e-3)
    assert int(rank) == 2
    ages = np.stack([np.ones(60_000, "f4"), 20 + np.arange(60_000, dtype="f4") % 41], 1)
    np.testing.assert_allclose(np.linalg.lstsq(box.put(ages), 5 + 2 * ages[:, 1])[0], [5, 2], rtol=1e-3)
    inverse = np.linalg.pinv(box.put(ages)).get()
    np.testing.assert_allclose(np.float64(inverse) @ (5 + 2 * ages[:, 1]), [5, 2], rtol=1e-3)


@pytest.mark.parametrize("rcond", [-1, 0, 1e-12, 1e-6, 1, 2, np.array([1e-12, 1e-2])])
def test_pinv_with_a_cut_off_is_numpys(box, rcond):
    a = np.float32([np.eye(4, 3) * [1, 1e-3, 1e-9]] * 2)
    np.testing.assert_allclose(np.linalg.pinv(box.put(a), rcond), np.linalg.pinv(a, rcond), rtol=1e-6)


@pytest.mark.parametrize("rcond", [-1, 0, 1e-12, 1e-6, 1e-2, 1, 2])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_lstsq_with_a_cut_off_is_numpys(box, rcond, dtype):
    a = (np.eye(6, 4) * [1, 1e-3, 1e-9, 1e-14] + np.eye(6, 4, -4) * [1, 0, 0, 0]).astype(dtype)
    b = RANDOM.standard_normal((6, 2)).astype(dtype)
    for got, expected in zip(np.linalg.lstsq(box.put(a), b, rcond), np.linalg.lstsq(a, b, rcond)):
        assert (got.shape, got.dtype.kind) == (expected.shape, expected.dtype.kind)
        np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-15)


@pytest.mark.parametrize(("name", "least"), [("Filip", 7), ("Longley", 10), ("Pontius", 11)])
def test_certified_regressions(box, shared_data, name, least):
    a, b, certified = (
        np.loadtxt(shared_data / "strd" / f"{name}_{part}.csv", delimiter=",")
        for part in ["A", "b", "certified"]
    )
    x, residuals, rank, _ = np.linalg.lstsq(box.put(a), b)
    assert -np.log10(np.abs(x.get() / certified - 1).max()) >= least and int(rank) == a.shape[1]
    np.testing.assert_allclose(residuals, [((b - a.astype(np.longdouble) @ certified) ** 2).sum()], rtol=1e-6)
