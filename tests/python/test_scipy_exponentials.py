"""expm, polar, cdist and scipy.special, against SciPy and against closed forms."""

import linalgd
import numpy as np
import pytest
from linalgd.scipy import linalg, special
from linalgd.scipy.spatial.distance import cdist

their_linalg = pytest.importorskip("scipy.linalg")
their_special = pytest.importorskip("scipy.special")
their_distance = pytest.importorskip("scipy.spatial.distance")

pytestmark = pytest.mark.usefixtures("box")
every_dtype = pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
# The CPU has one kernel up to order 16, and composes the rest.
both_paths = pytest.mark.parametrize("order", [4, 18])


def drawn(dtype, *shape):
    re, im = np.random.default_rng(17).standard_normal((2, *shape))
    return (re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def wide(a):
    return a.astype(np.promote_types(a.dtype, "f8"))


def exact_expm(a):
    """In long double, as SciPy itself may be off by a thousand roundings."""
    b = a.astype(np.promote_types(a.dtype, np.longdouble)) / 256
    result = identity = np.eye(a.shape[-1])
    for k in range(16, 0, -1):
        result = identity + b @ result / k
    return np.linalg.matrix_power(result, 256)


def assert_near(got, wanted, dtype, roundings):
    """Each matrix, in the 1-norm."""
    got = np.asarray(got)
    assert (got.dtype, got.shape) == (np.dtype(dtype), wanted.shape)
    error, size = (np.abs(one).sum(-2).max(-1) for one in (got - wanted, wanted))
    assert (error <= roundings * np.finfo(dtype).eps * size).all(), error / size / np.finfo(dtype).eps


def assert_same(got, wanted, roundings=8):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    kind = np.finfo(wanted.dtype)
    np.testing.assert_allclose(got, wanted, rtol=roundings * float(kind.eps), atol=float(kind.tiny))


@every_dtype
@pytest.mark.parametrize("order", [2, 7, 16, 17, 40])
def test_expm_scales_each_matrix_of_a_batch(dtype, order):
    scales = np.array([0, 1e-30, 1e-4, 0.1, 0.3, 1, 8, 1, 3, 3, 3]) / order**0.5
    a = (drawn(dtype, len(scales), order, order) * scales[:, None, None]).astype(dtype)
    a[7, 0] = a[7, 1]
    a[8], a[9], a[10] = np.triu(a[8]), np.tril(a[9]), np.triu(a[10], 1)
    got = np.asarray(linalg.expm(a))
    assert_near(
        got, np.stack([their_linalg.expm(one) for one in wide(a)]), dtype, 5000 if dtype == "f8" else 200
    )
    if order < 20 and np.finfo(np.longdouble).eps < 1e-18:
        assert_near(got, exact_expm(a), dtype, 40)
    assert not np.tril(got[8], -1).any() and not np.triu(got[9], 1).any()
    assert_near(linalg.expm(np.asfortranarray(a[6])), got[6], dtype, 100)
    assert np.array_equal(np.asarray(linalg.expm(a[3:4])), got[3:4])
    assert_same(linalg.expm(np.diag(a[6, 0])), np.diag(np.exp(a[6, 0])))


@every_dtype
@both_paths
def test_expm_does_not_overscale(dtype, order):
    """A block triangle's diagonal blocks are exponentials of their own, whatever lies beside them."""
    half = order // 2
    block = drawn(dtype, half, half) / half
    a = np.block([[block, 1e9 * block.T], [0 * block, block]]).astype(dtype)
    assert_near(linalg.expm(a)[:half, :half], their_linalg.expm(wide(block)), dtype, 100)


@every_dtype
@both_paths
def test_expm_of_triangles_is_right_in_each_entry(dtype, order):
    most = float(np.finfo(dtype).max)
    for first, beside, second in (1, most / 8, -1), (-most / 2, most / 2, -2), (-3, 1e5, -3), (30, 0, -60):
        a, wanted = np.zeros((order, order), dtype), np.eye(order, dtype=dtype)
        a[:2, :2] = [[first, beside], [0, second]]
        slope = np.exp(first) if first == second else (np.exp(first) - np.exp(second))
        wanted[:2, :2] = [[np.exp(first), beside / (first - second or 1) * slope], [0, np.exp(second)]]
        assert_same(linalg.expm(np.stack([a, a.T])), np.stack([wanted, wanted.T]))


@both_paths
def test_expm_of_a_huge_norm_decays_or_overflows(order):
    stable = -np.eye(order) - np.ones((order, order))
    assert not np.asarray(linalg.expm(1e300 * stable)).any()
    with pytest.warns(RuntimeWarning, match="overflow"):
        got = np.asarray(linalg.expm(np.stack([-1e3 * stable, stable])))
    assert np.isnan(got[0]).all()
    assert_near(got[1], their_linalg.expm(stable), "f8", 100)
    assert np.isnan(np.asarray(linalg.expm(np.nan * stable))).all()


def test_expm_takes_what_scipy_takes():
    for a in 2, [[1]], np.eye(2, dtype="i1"), np.eye(2, dtype="f2"):
        got, wanted = np.asarray(linalg.expm(a)), their_linalg.expm(np.asarray(a, "f8"))
        np.testing.assert_allclose(got, wanted, rtol=1e-6)
    assert linalg.expm(np.zeros((3, 0, 0), "f4")).shape == (3, 0, 0)
    for a in np.ones(3), np.ones((2, 3)):
        with pytest.raises(np.linalg.LinAlgError):
            linalg.expm(a)


@every_dtype
@pytest.mark.parametrize("side", ["right", "left"])
def test_polar(dtype, side):
    for shape in (5, 5), (30, 4), (4, 30):
        a = drawn(dtype, *shape)
        for scaled in a, a * a.dtype.type(1e-25):
            for got, wanted in zip(linalg.polar(scaled, side), their_linalg.polar(wide(scaled), side)):
                assert_near(got, wanted, dtype, 200)
        a[1], a[:, 1] = 0, 0
        u, p = map(np.asarray, linalg.polar(a, side))
        assert_near(p, their_linalg.polar(wide(a), side)[1], dtype, 200)
        assert_near(u @ p if side == "right" else p @ u, a, dtype, 100)


def test_polar_refuses():
    for a, side in (np.eye(2), "up"), (np.ones(2), "left"), (np.full((2, 2), np.nan), "left"):
        with pytest.raises(ValueError, match=r"side|2-D|NaNs"):
            linalg.polar(a, side)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine"])
def test_cdist(box, metric):
    x, y = np.split(drawn("f8", 75, 37), [35])
    weights = np.arange(37.0)
    for dtype in "f8", "f4", "i2":
        a, b = (10 * x).astype(dtype), (10 * y).astype(dtype)
        assert_same(cdist(a, b, metric), their_distance.cdist(a, b, metric), 30)
    for out in np.empty((35, 40)), box.put(np.zeros((35, 40))):
        assert cdist(x, y, metric, w=weights, out=out) is out
        assert_same(out, their_distance.cdist(x, y, metric, w=weights), 30)
    assert not np.asarray(cdist(x + 1e9, x + 1e9, metric)).diagonal().any()
    assert cdist(x[:0], y, metric).shape == (0, 40)


def test_cdist_refuses():
    x = np.ones((3, 2))
    for wrong in {"metric": "hamming"}, {"w": [1, -1]}, {"w": [1]}, {"out": np.empty((3, 3), "f4")}:
        with pytest.raises(ValueError, match=r"Metric|eights|dtype"):
            cdist(x, x, **wrong)
    with pytest.raises(ValueError, match="Unknown Distance Metric: minkowski"):
        cdist(x, x, "minkowski", p=3)
    for wrong in {"metric": max}, {"p": 3}, {"w": [1j, 1]}:
        with pytest.raises(TypeError):
            cdist(x, x, **wrong)


@pytest.mark.parametrize("name", ["expit", "logit", "erf", "erfc", "gammaln"])
def test_special_functions(box, name):
    ours, theirs = getattr(special, name), getattr(their_special, name)
    values = np.array(
        [-np.inf, -800, -20.5, -1, -0.0, 1e-30, 0.125, 0.25, 0.75, 1, 2, 3.5, 800, np.inf, np.nan]
    )
    for x in values, values.astype("f4"), np.arange(4):
        assert_same(ours(x), theirs(x), 16)
        remote = theirs(box.put(x))
        assert isinstance(remote, linalgd.RemoteArray)
        assert "not computed yet" in repr(remote)
        assert_same(remote, theirs(x), 16)
    out = np.empty_like(values)
    assert ours(values, out=out) is out
    assert_same(out, theirs(values), 16)
    with pytest.raises(TypeError):
        ours(1j)


def test_logit_keeps_its_digits_near_a_half():
    steps = 2.0 ** -np.arange(3, 53)
    assert_same(special.logit(0.5 + steps), 2 * np.arctanh(2 * steps))


@every_dtype
@pytest.mark.parametrize("axis", [None, 1, (0, -1), ()])
def test_logsumexp_and_softmax(dtype, axis):
    a, b = drawn(dtype, 3, 4, 5) / 4 + 900, np.array([-3, 0, 0.5, -1, -2], dtype)
    for name in "logsumexp", "softmax":
        assert_same(getattr(special, name)(a, axis), getattr(their_special, name)(a, axis), 30)
    assert_same(np.exp(special.log_softmax(a, axis)), their_special.softmax(a, axis), 30)
    got, sign = map(np.asarray, special.logsumexp(a, axis, b, keepdims=True, return_sign=True))
    total = (b * np.exp(wide(a) - 900)).sum(axis, keepdims=True)
    with np.errstate(divide="ignore"):
        assert_same(got, (900 + np.log(abs(total))).astype(a.real.dtype))
    assert_same(sign, (total / np.where(total == 0, 1, abs(total))).astype(dtype), 30)


def test_logsumexp_at_the_edges():
    inf, nan = np.inf, np.nan
    for a, b, wanted, sign in [
        ([0, -40], None, np.exp(-40), 1),
        ([-inf, -inf], None, -inf, 0),
        ([-inf, 2], None, 2, 1),
        ([inf, 2, -inf], None, inf, 1),
        ([inf, 2], [-1, 1], inf, -1),
        ([inf, inf], [2, -1], nan, nan),
        ([nan, 2], None, nan, nan),
        ([nan, inf, 2], [0, 0, 1], 2, 1),
        ([3, 3], [1, -1], -inf, 0),
        ([3, 3, 1], [1, -1, -1], 1, -1),
        ([], None, -inf, 0),
    ]:
        got = special.logsumexp(a, b=b, return_sign=True)
        assert_same([float(one) for one in got], np.array([wanted, sign], "f8"))
        assert_same(special.logsumexp(a, b=b), np.float64(nan if sign < 0 else wanted))
    assert_same(special.softmax([-inf, 1000, 1000]), [0, 0.5, 0.5])
    assert_same(special.log_softmax([-inf, 1000, 0]), [-inf, 0, -1000])
