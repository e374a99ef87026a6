"""schur, sqrtm, logm and the matrix equations, against SciPy."""

import warnings

import linalgd
import numpy as np
import pytest
from linalgd.scipy import linalg as ours

pytest.importorskip("scipy", minversion="1.17")
theirs = pytest.importorskip("scipy.linalg")

pytestmark = [pytest.mark.usefixtures("box"), pytest.mark.filterwarnings("error")]
each_dtype = pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
JORDAN = 2 * np.eye(5) + np.eye(5, k=1)


def random(seed, dtype, *shape):
    """A square one has its eigenvalues in about the unit circle."""
    parts = np.random.default_rng(seed).standard_normal((2, *shape)) / np.sqrt(max(shape[-1], 1))
    return (parts[0] if dtype[0] == "f" else (parts[0] + 1j * parts[1]) / np.sqrt(2)).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def shifted(a, by):
    return a + np.asarray(by, a.dtype) * np.eye(a.shape[-1], dtype=a.dtype)


def positive(seed, dtype, *shape):
    a = random(seed, dtype, *shape)
    square = a @ adjoint(a)
    return shifted(square + adjoint(square), 0.5)


def turned(a, dtype):
    q = np.linalg.qr(random(9, dtype, *a.shape))[0]
    return (q @ a @ adjoint(q)).astype(dtype)


def graded(a, ratio):
    scales = ratio ** np.linspace(-1, 1, len(a))
    return (a * scales / scales[:, None]).astype(a.dtype)


def assert_near(got, wanted, dtype, roundings=300):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    bound = roundings * np.finfo(dtype).eps * np.abs(wanted).max(axis=(-2, -1), keepdims=True, initial=0)
    assert (np.abs(np.asarray(got) - wanted) <= bound).all()


def outcome(function, *arguments, **keywords):
    """The result or the exception's class, and the warnings' classes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **keywords)
        except ValueError as error:
            result = type(error)
    return result, {one.category for one in caught if "approximate err" not in str(one.message)}


def compare(name, *arguments, roundings=300, **keywords):
    got, our_warnings = outcome(getattr(ours, name), *arguments, **keywords)
    if name == "logm":  # in single precision SciPy's real result keeps imaginary rounding errors
        arguments = (arguments[0].astype(np.promote_types(arguments[0].dtype, "f8")),)
    wanted, their_warnings = outcome(getattr(theirs, name), *arguments, **keywords)
    assert our_warnings == their_warnings
    if isinstance(wanted, type) or isinstance(got, type):
        assert got is wanted
    else:
        assert_near(got, wanted, np.result_type(np.asarray(arguments[0]), np.float32), roundings)


@each_dtype
@pytest.mark.parametrize("output", ["real", "complex"])
@pytest.mark.parametrize("sort", [None, "lhp", "rhp", "iuc", "ouc"])
def test_schur(dtype, output, sort):
    for a in 2 * random(1, dtype, 21, 21), turned(JORDAN, dtype), np.zeros((3, 3), dtype):
        t, z, *count = ours.schur(a, output, sort=sort)
        their_t, _, *their_count = theirs.schur(a, output, sort=sort)
        t, z = t.get(), z.get()
        assert (t.dtype, z.dtype, count) == (their_t.dtype, their_t.dtype, their_count)
        assert_near(z @ t @ adjoint(z), a.astype(t.dtype), dtype)
        assert_near(z @ adjoint(z), np.eye(len(a), dtype=t.dtype), dtype)
        assert not np.tril(t, -2 if t.dtype.kind == "f" else -1).any()
        for leading in count:
            assert np.trace(t[:leading, :leading]) == pytest.approx(
                np.trace(their_t[:leading, :leading]), abs=1e-3
            )


def test_schur_refuses():
    a = np.eye(2)
    for keywords in {"sort": lambda x: x < 0}, {"lwork": 100}:
        with pytest.raises(NotImplementedError, match="sort|lwork"):
            ours.schur(a, **keywords)
    compare("schur", a, sort="up")
    compare("schur", a, output="both")
    compare("schur", a[:1])
    compare("schur", a * np.nan)


@each_dtype
@pytest.mark.parametrize("name", ["sqrtm", "logm"])
@pytest.mark.parametrize("n", [1, 2, 3, 7, 16, 17, 50])
def test_functions(name, dtype, n):
    compare(name, shifted(random(2, dtype, 3, n, n), 3))
    compare(name, positive(3, dtype, n, n))
    compare(name, random(4, dtype, n, n), roundings=5000)
    compare(name, shifted(positive(5, dtype, n, n), -3).real, roundings=5000)


def test_a_logarithm_of_several_panels():
    compare("logm", shifted(random(2, "f8", 270, 270), 1.2), roundings=3000)


@each_dtype
@pytest.mark.parametrize("name", ["sqrtm", "logm"])
def test_functions_of_hard_matrices(name, dtype):
    general, tiny = shifted(random(6, dtype, 6, 6), 3), np.finfo(dtype).tiny ** 0.4
    for a in JORDAN.astype(dtype), turned(JORDAN, dtype), general * tiny, general / tiny:
        compare(name, a)
    compare(name, -JORDAN.astype(dtype).real)
    compare(name, np.triu(graded(general, 1e3)))
    compare(name, graded(general, 10), roundings=30000)
    compare(name, np.roll(np.eye(5, dtype=dtype), 1, 0))
    for singular in np.diag([2, 1, 0]), [[1, 1], [0, 0]], np.diag(np.arange(20)), np.zeros((3, 3)):
        compare(name, np.asarray(singular, dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("roundings", [4, 100, 1e5])
def test_nearly_half_a_turn_has_real_functions(dtype, roundings):
    def as_matrix(z):
        return np.array([[z.real, -z.imag], [z.imag, z.real]])

    a = as_matrix(complex(-1, roundings * np.finfo(dtype).eps)).astype(dtype)
    assert_near(ours.sqrtm(a), as_matrix(np.sqrt(complex(*a[:, 0]))).astype(dtype), dtype)
    assert_near(outcome(ours.logm, a)[0], as_matrix(np.log(complex(*a[:, 0]))), "f8")


@each_dtype
def test_singular_matrices_with_a_root(dtype):
    half = random(7, dtype, 20, 3)
    square = half @ adjoint(half)
    for a in (
        square + adjoint(square),
        np.ones((4, 4), dtype),
        np.outer([1, 2, 0, 0], [1, 1, 1, 1]).astype(dtype),
    ):
        x = outcome(ours.sqrtm, a)[0].get()
        assert_near(x @ x, a.astype(x.dtype), dtype)
    assert outcome(ours.sqrtm, (square + adjoint(square)).real)[0].dtype.kind == "f"


@each_dtype
@pytest.mark.parametrize("n", [6, 12, 16, 20])
def test_rounding_in_a_null_space_is_not_magnified(dtype, n):
    u, v = np.random.default_rng(n).integers(1, 4, (2, 8, n, 1)).astype(dtype)
    a = u @ v.swapaxes(1, 2)
    x = outcome(ours.sqrtm, a)[0].get()
    assert_near(x @ x, a.astype(x.dtype), dtype, 5000)
    a = u @ u.swapaxes(1, 2)
    error = outcome(ours.sqrtm, a)[0].get() - a / np.linalg.norm(u, axis=1, keepdims=True)
    assert np.abs(error).max() < 10 * np.sqrt(n * np.finfo(dtype).eps)


def test_tiny_eigenvalues_that_are_exact_keep_their_roots():
    root = np.array([[1, 1, 1], [0, 2.0**-40, 2.0**-40], [0, 0, 2.0**-41]])
    assert np.allclose(outcome(ours.sqrtm, root @ root)[0].get(), root, rtol=1e-12, atol=0)


def test_a_matrix_without_a_root_fails_alone():
    batch = np.array([np.diag([4.0, 9]), np.eye(2, k=1), np.full((2, 2), np.nan)])
    with pytest.warns(theirs.LinAlgWarning, match="singular"):
        x = ours.sqrtm(batch).get()
    assert np.array_equal(x[0], np.diag([2, 3])) and np.isnan(x[1:]).all()


@pytest.mark.parametrize("n", [2, 5, 16])
def test_a_root_does_not_depend_on_its_batch(n):
    batch = random(8, "f8", 19, n, n)
    batch[3] = np.diag(np.arange(1, n + 1))
    together = ours.sqrtm(batch).get()
    for i in 0, 3, 18:
        assert np.array_equal(together[i], ours.sqrtm(batch[i]).get())


def test_logm_tells_its_error():
    with (
        pytest.warns(RuntimeWarning, match="may be inaccurate"),
        pytest.warns(UserWarning, match="exactly singular"),
    ):
        ours.logm(np.zeros((2, 2)))
    for function in ours.sqrtm, ours.logm:
        with pytest.warns(DeprecationWarning, match="disp"):
            assert 0 <= float(function(JORDAN, disp=False)[1]) < 1e-14


def test_a_pipeline_keeps_a_real_dtype(box):
    with box.pipelined():
        real, negative = ours.sqrtm(box.put(JORDAN)), ours.sqrtm(box.put(-JORDAN))
    assert_near(real, theirs.sqrtm(JORDAN), "f8")
    with pytest.raises(linalgd.Error, match="negative eigenvalue"):
        negative.get()


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(1, 1), (4, 7), (40, 3), (37, 45)])
def test_linear_equations(dtype, m, n):
    a, b, q = random(10, dtype, m, m), random(11, dtype, 2, n, n), random(12, dtype, m, m)
    compare("solve_sylvester", shifted(a, 4), b, random(13, dtype, m, n))
    compare("solve_continuous_lyapunov", shifted(a, -3), q)
    for method in (None, "bilinear") if m > 10 else (None, "direct", "bilinear"):
        compare("solve_discrete_lyapunov", a / 3, q, method=method)


@each_dtype
def test_hard_linear_equations(dtype):
    defective, q = turned(JORDAN, dtype), random(14, dtype, 5, 5)
    compare("solve_sylvester", defective, np.zeros((5, 5), dtype), q)
    compare("solve_sylvester", defective * 1e12, defective * 1e-12, q)
    compare("solve_continuous_lyapunov", np.triu(graded(shifted(q, 3), 30)), q)
    compare("solve_discrete_lyapunov", defective / 4, q)
    compare("solve_continuous_lyapunov", np.diag([1, -1]).astype(dtype), q[:2, :2])
    compare("solve_discrete_lyapunov", np.diag([2, 0.5]).astype(dtype), q[:2, :2])
    compare("solve_continuous_lyapunov", defective * np.nan, q)
    compare("solve_continuous_lyapunov", defective, q[:4])
    compare("solve_discrete_lyapunov", defective, q, method="other")


def test_an_eigenvalue_of_minus_one_is_no_obstacle_of_its_own():
    a, q = np.diag([-1 + 1e-9] + [0.5] * 11), np.ones((12, 12))
    x = ours.solve_discrete_lyapunov(a, q).get()
    np.testing.assert_allclose(x[1:], (q / (1 - np.outer(a.diagonal(), a.diagonal())))[1:], rtol=1e-14)


each_riccati = pytest.mark.parametrize("name", ["solve_continuous_are", "solve_discrete_are"])


@each_dtype
@each_riccati
@pytest.mark.parametrize("balanced", [True, False])
def test_riccati(name, dtype, balanced):
    for n, k in (1, 1), (6, 3), (40, 30):
        a, b = random(15, dtype, n, n), random(16, dtype, n, k)
        q, r = positive(17, dtype, n, n), positive(18, dtype, k, k)
        e, s = shifted(random(19, dtype, n, n), 3), random(20, dtype, n, k) / 10
        for extras in ({}, {"e": e}, {"s": s}, {"e": e, "s": s})[:: 3 if n > 10 else 1]:
            wanted = getattr(theirs, name)(a, b, q, r, **extras, balanced=False)
            assert_near(getattr(ours, name)(a, b, q, r, **extras, balanced=balanced), wanted, "f8", 1e5)


@each_riccati
def test_hard_riccati_equations(name):
    a, b, one = np.eye(4, k=1), np.eye(4)[:, 3:], np.eye(1)
    compare(name, a, b, np.eye(4), one)
    compare(name, np.stack([a, JORDAN[1:, 1:]]), b, np.eye(4), one, roundings=1e6)
    # Other units for the state scale the solution, and only balancing undoes them.
    a, d = random(21, "f8", 4, 4), 2.0 ** np.array([-20, 0, 10, 20])
    x = getattr(ours, name)(a * d / d[:, None], b / d[:, None], np.diag(d**2), one)
    assert_near(x / np.outer(d, d), getattr(theirs, name)(a, b, np.eye(4), one), "f8", 1e6)


@each_riccati
def test_riccati_errors(name):
    a, b, eye = 2 * np.eye(2), np.eye(2), np.eye(2)
    for arguments in (
        (a, 0 * b, eye, eye),
        (a, b, np.triu(a + 1), eye),
        (a, b, eye, np.triu(a + 1)),
        (a, b, eye, np.ones((2, 2))),
        (a, b, eye, eye, np.ones((2, 2))),
        (a, b, eye, eye, None, b[:1]),
        (a, b[:1], eye, eye),
        (a, b * np.nan, eye, eye),
        (np.array([[0.0, 1], [-1, 0]]), b, -4 * eye - np.diag([0, 1]), eye),
    ):
        compare(name, *arguments)


def test_empty_matrices():
    empty = np.empty((0, 0), "f4")
    for name, count in ("sqrtm", 1), ("solve_sylvester", 3), ("solve_continuous_lyapunov", 2):
        compare(name, *[empty] * count)
    assert ours.logm(empty).shape == (0, 0)
    assert ours.schur(empty, sort="lhp")[2] == 0
