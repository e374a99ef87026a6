"""Each routine beside the real one: on the same arguments, all memory must end the same, padding included.

The library is loaded privately, so NumPy and the real routines know nothing of it.
"""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
from daemons import Daemon
from drop_in import LIBRARY, Outcome, environment, jobs_done

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
ROW_MAJOR, COLUMN_MAJOR = 101, 102
CBLAS = {"trans": dict(N=111, T=112, C=113), "uplo": dict(U=121, L=122), "diag": dict(N=131, U=132)}
CBLAS["side"] = dict(L=141, R=142)
PADDING = 2
MAP_NORESERVE = 0x4000


@pytest.fixture(scope="module", params=["unix", "tcp"])
def served(request):
    """The second daemon is found without a word, as after a restart."""
    daemon = Daemon()
    address = daemon.address if request.param == "unix" else f"tcp:127.0.0.1:{daemon.port}"
    with pytest.MonkeyPatch.context() as patch:
        for key, value in environment(address, preloaded=False).items():
            patch.setenv(key, value)
        yield daemon
    daemon.stop()


class Bench:
    def __init__(self, letter, capfd):
        self.letter, self.dtype, self.capfd = letter, np.dtype(DTYPES[letter]), capfd
        self.is_complex = letter in "cz"
        self.real_dtype = np.finfo(self.dtype).dtype
        self.tolerance = 2000 * np.finfo(self.dtype).eps
        self.rng = np.random.default_rng(1)
        self.libraries = ctypes.PyDLL(str(LIBRARY)), ctypes.PyDLL("liblapack.so.3")
        self.log, self.complaints = "", []

    def random(self, *shape):
        values = self.rng.standard_normal(shape) + 1j * self.rng.standard_normal(shape)
        return (values if self.is_complex else values.real).astype(self.dtype)

    def positive(self, n):
        a = self.random(n, n)
        return a @ a.conj().T / n + np.eye(n, dtype=self.dtype)

    def scalar(self, value):
        return np.array(value if self.is_complex else value.real, self.dtype)

    def call(self, library, name, arguments):
        copies = [one.copy("F") if isinstance(one, np.ndarray) else one for one in arguments]
        is_cblas = name.startswith("cblas_")

        def passed(one):
            if isinstance(one, str):
                return one.encode()
            if isinstance(one, int):
                return ctypes.c_int(one) if is_cblas else ctypes.byref(ctypes.c_int(one))
            if is_cblas and one.ndim == 0 and not self.is_complex:
                return np.ctypeslib.as_ctypes_type(one.dtype)(float(one))
            return ctypes.c_void_p(one.ctypes.data)

        lengths = [ctypes.c_size_t(1) for one in copies if isinstance(one, str)]
        try:
            getattr(library, name.replace("?", self.letter))(*map(passed, copies), *lengths)
            self.complaints.append(None)
        except ValueError as from_numpys_xerbla:
            self.complaints.append(str(from_numpys_xerbla))
        return [one for one in copies if isinstance(one, np.ndarray) and one.ndim]

    def both(self, name, *arguments, sent=True):
        """The arrays after our routine, and after the real one."""
        results = [self.call(library, name, arguments) for library in self.libraries]
        log = self.capfd.readouterr().err
        assert sum(Outcome("", log).sent.values()) == sent, (name, arguments, log)
        assert self.complaints[-2] == self.complaints[-1]
        self.log += log
        return results

    def assert_close(self, ours, theirs):
        np.testing.assert_allclose(ours, theirs, rtol=self.tolerance, atol=self.tolerance)

    def compare(self, name, *arguments, sent=True):
        """Gives the last array, which is LAPACK's info."""
        ours, theirs = self.both(name, *arguments, sent=sent)
        for one, other in zip(ours, theirs, strict=True):
            (self.assert_close if sent else np.testing.assert_array_equal)(one, other)
        return ours[-1]


@pytest.fixture(params=DTYPES)
def bench(request, served, capfd):
    before = jobs_done(served)
    yield (one := Bench(request.param, capfd))
    outcome = Outcome("", one.log)
    assert not outcome.warnings
    assert outcome.agrees_with(jobs_done(served) - before)


def padded(matrix, padding=PADDING):
    """With its leading dimension. NaN shows both a read and a write of what is not the routine's."""
    return np.vstack([matrix, np.full((padding, matrix.shape[1]), np.nan, matrix.dtype)]), len(
        matrix
    ) + padding


def triangle(matrix, uplo, diag="N"):
    keep = np.tri(len(matrix), k=-1 if diag == "U" else 0, dtype=bool)
    return np.where(keep.T if uplo in "Uu" else keep, matrix, np.nan).astype(matrix.dtype)


def integers(count=1):
    return np.full(count, -77, np.int32)


@pytest.mark.parametrize("layout", [None, ROW_MAJOR, COLUMN_MAJOR])
def test_products_and_triangular_solves(bench, layout):
    m, n, k = 5, 7, 3
    alpha = bench.scalar(0.7 - 0.2j)

    def compare(routine, options, *rest):
        if layout:
            options = [layout, *(CBLAS[kind][letter] for kind, letter in options)]
            bench.compare(f"cblas_?{routine}", *options, *rest)
        else:
            bench.compare(f"?{routine}_", *(letter.lower() for _, letter in options), *rest)

    def stored(matrix, padding=PADDING):
        return padded(matrix.T if layout == ROW_MAJOR else matrix, padding)

    for of_a, of_b, beta, padding in itertools.product("NTC", "NTC", [0j, 1.3 + 1j], [0, PADDING]):
        a = bench.random(*((m, k) if of_a == "N" else (k, m)))
        b = bench.random(*((k, n) if of_b == "N" else (n, k)))
        c = bench.random(m, n) * (1 if beta else np.nan)
        operands = [*stored(a, padding), *stored(b, padding), bench.scalar(beta), *stored(c, padding)]
        compare("gemm", [("trans", of_a), ("trans", of_b)], m, n, k, alpha, *operands)

    for side, uplo, trans, diag in itertools.product("LR", "UL", "NTC", "NU"):
        a = triangle(bench.positive(m if side == "L" else n), uplo, diag)
        options = [("side", side), ("uplo", uplo), ("trans", trans), ("diag", diag)]
        compare("trsm", options, m, n, alpha, *stored(a), *stored(bench.random(m, n)))


def test_factorizations_and_solvers(bench):
    for n, padding in [(1, 0), (9, 0), (40, PADDING)]:
        b = padded(bench.random(n, 3), padding)
        for uplo in "Ul":
            a = padded(triangle(bench.positive(n), uplo), padding)
            assert bench.compare("?potrf_", uplo, n, *a, integers()) == 0
            assert bench.compare("?posv_", uplo, n, 3, *a, *b, integers()) == 0
        a = padded(bench.rng.permutation(bench.positive(n)), padding)
        assert bench.compare("?gesv_", n, 3, *a, integers(n + 1), *b, integers()) == 0
    for m, n in [(6, 6), (9, 4), (4, 9), (1, 3), (3, 1)]:
        assert bench.compare("?getrf_", m, n, *padded(bench.random(m, n)), integers(10), integers()) == 0


def eigen_call(bench, jobz, uplo, a, lack=(0, 0, 0)):
    """With the least workspace, less `lack`."""
    n = len(a)
    if bench.is_complex:
        least = (2 * n + n * n, 1 + 5 * n + 2 * n * n, 3 + 5 * n) if jobz == "V" else (n + 1, n, 1)
    else:
        least = (1 + 6 * n + 2 * n * n, 1, 3 + 5 * n) if jobz == "V" else (2 * n + 1, 1, 1)
    work, rwork, iwork = (
        [np.zeros(size, dtype), size - less]
        for size, less, dtype in zip(least, lack, [bench.dtype, bench.real_dtype, np.int32], strict=True)
    )
    w = np.full(n + 1, np.nan, bench.real_dtype)
    arguments = [jobz, uplo, n, *padded(triangle(a, uplo)), w, *work, *rwork * bench.is_complex, *iwork]
    return "?heevd_" if bench.is_complex else "?syevd_", *arguments, integers()


def test_eigenvalues(bench):
    n = 8
    a = bench.positive(n)
    for jobz, uplo in itertools.product("VN", "UL"):
        (v, w, *works), (real_v, real_w, *real_works) = bench.both(*eigen_call(bench, jobz, uplo, a))
        bench.assert_close(w, real_w)
        assert [one[0] for one in works] == [one[0] for one in real_works]
        assert np.array_equal(np.isnan(v), np.isnan(real_v))
        if jobz == "V":
            bench.assert_close(v[:n] * w[:n] @ v[:n].conj().T, a)
        for lack in [(1, 0, 0), (0, 0, 1)] + [(0, 1, 0)] * bench.is_complex:
            assert bench.compare(*eigen_call(bench, jobz, uplo, a, lack), sent=False) < 0


def svd_call(bench, jobz, a, lwork):
    m, n = a.shape
    u, vt = (padded(np.full((order, order), np.nan, bench.dtype)) for order in (m, n))
    s = np.full(min(m, n) + 1, np.nan, bench.real_dtype)
    work = [
        np.zeros(max(lwork, 1), bench.dtype),
        lwork,
        *[np.zeros(9000, bench.real_dtype)] * bench.is_complex,
    ]
    return "?gesdd_", jobz, m, n, *padded(a), s, *u, *vt, *work, integers(8 * min(m, n)), integers()


def test_singular_values(bench):
    for (m, n), jobz in itertools.product([(7, 7), (9, 6), (6, 9), (20, 3), (3, 20), (1, 1)], "ASON"):
        a, r = bench.random(m, n), min(m, n)
        best = int(bench.both(*svd_call(bench, jobz, a, -1), sent=False)[0][4][0].real)
        ours, theirs = bench.both(*svd_call(bench, jobz, a, best))
        left, s, u, vt, work = ours[:5]
        bench.assert_close(s, theirs[1])
        assert (work[0], ours[-1]) == (theirs[4][0], 0)
        assert all(np.array_equal(np.isnan(ours[i]), np.isnan(theirs[i])) for i in range(4))
        if jobz == "O":
            u, vt = (left, vt) if m >= n else (u, left)
        if jobz != "N":
            bench.assert_close(u[:m, :r] * s[:r] @ vt[:r], a)
        if jobz == "A":
            bench.assert_close(u[:m] @ u[:m].conj().T, np.eye(m))
            bench.assert_close(vt[:n] @ vt[:n].conj().T, np.eye(n))
        assert bench.compare(*svd_call(bench, jobz, a, 2), sent=False) < 0


def test_failed_matrices_are_the_real_librarys(bench):
    n = 6
    a, b = bench.positive(n), padded(bench.random(n, 2))
    a[3, :] = a[:, 3] = 0
    assert bench.compare("?potrf_", "L", n, *padded(a), integers(), sent=False) == 4
    assert bench.compare("?posv_", "U", n, 2, *padded(a), *b, integers(), sent=False) == 4
    assert bench.compare("?getrf_", n, n, *padded(a), integers(n), integers(), sent=False) == 4
    assert bench.compare("?gesv_", n, 2, *padded(a), integers(n), *b, integers(), sent=False) == 4
    bench.compare("?trsm_", *"LLNN", n, 2, bench.scalar(1 + 0j), *padded(a), *b, sent=False)
    a[3, 3] = np.nan
    bench.compare("?potrf_", "L", n, *padded(a), integers(), sent=False)
    bench.compare("?getrf_", n, n, *padded(a), integers(n), integers(), sent=False)


def test_calls_without_arithmetic_or_with_bad_arguments_are_the_real_librarys(bench):
    zero, two = bench.scalar(0j), bench.scalar(2 + 0j)
    unread, c = padded(np.full((4, 4), np.nan, bench.dtype)), padded(bench.random(4, 4))
    for trans, *sizes, alpha in [("N", 4, 4, 4, zero), ("N", 0, 4, 4, two), ("N", 4, 4, 0, two)] + [
        ("X", 4, 4, 4, two),
        ("N", -4, -4, 4, two),
        ("N", 7, 4, 4, two),
    ]:
        bench.compare("?gemm_", trans, "N", *sizes, alpha, *unread, *unread, two, *c, sent=False)
    bench.compare("?trsm_", *"LLNN", 4, 4, zero, *unread, *c, sent=False)
    assert bench.compare("?potrf_", "L", 0, *c, integers(), sent=False) == 0
    assert bench.compare("?potrf_", "X", 4, *c, integers(), sent=False) == -1
    assert bench.compare("?getrf_", 7, 4, *c, integers(4), integers(), sent=False) == -4
    assert bench.compare("?gesv_", 4, 0, *c, integers(4), *c, integers(), sent=False) == 0
    assert bench.compare("?posv_", "L", 4, 1, *c, c[0], 3, integers(), sent=False) == -7


def test_numbers_that_are_not_finite_propagate(bench):
    a, b = bench.positive(4), bench.random(4, 4)
    b[1, 2] = np.nan
    one = bench.scalar(1 + 0j)
    bench.compare("?gemm_", "N", "N", 4, 4, 4, one, *padded(a), *padded(b), one, *padded(a))
    bench.compare(
        "?gemm_", "N", "N", 4, 4, 4, bench.scalar(complex("nan")), *padded(a), *padded(a), one, *padded(a)
    )
    assert bench.compare("?gesv_", 4, 4, *padded(a), integers(4), *padded(b), integers()) == 0


def test_the_imaginary_part_of_a_hermitian_diagonal_is_ignored(bench):
    n = 5
    a = bench.positive(n) + np.diag(np.full(n, bench.scalar(3j)))
    for uplo in "UL":
        assert bench.compare("?posv_", uplo, n, 2, *padded(a), *padded(a[:, :2]), integers()) == 0
        name, jobz, *rest = eigen_call(bench, "V", uplo, a)
        ours, theirs = bench.both(name, jobz.lower(), *rest)
        bench.assert_close(ours[1], theirs[1])


@pytest.mark.parametrize("end", ["tiny", "max"])
def test_numbers_near_the_ends_of_the_range(bench, end):
    n, scale = 5, float(getattr(np.finfo(bench.dtype), end)) ** 0.9
    a, b = bench.positive(n) * scale, bench.random(n, 2) * scale
    for call, at, unit in [
        (("?gesv_", n, 2, *padded(a), integers(n), *padded(b), integers()), 2, 1),
        (("?posv_", "L", n, 2, *padded(a), *padded(b), integers()), 1, 1),
        (eigen_call(bench, "V", "L", a), 1, scale),
        (svd_call(bench, "s", a, 900), 1, scale),
    ]:
        ours, theirs = bench.both(*call)
        bench.assert_close(ours[at] / unit, theirs[at] / unit)


def test_columns_that_lie_more_than_32_bits_apart(bench):
    n, stride, size = 3, 2**31 - 1, bench.dtype.itemsize
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
    memory = mmap.mmap(-1, ((n - 1) * stride + n) * size, flags)
    spread = np.ndarray((n, n), bench.dtype, memory, strides=(size, stride * size))
    spread[:] = a = bench.positive(n)
    order, lda, info = (ctypes.byref(ctypes.c_int(value)) for value in (n, stride, 0))
    potrf = getattr(bench.libraries[0], f"{bench.letter}potrf_")
    potrf(b"L", order, ctypes.c_void_p(spread.ctypes.data), lda, info)
    bench.log += bench.capfd.readouterr().err
    assert Outcome("", bench.log).sent
    bench.assert_close(spread, np.linalg.cholesky(a) + np.triu(a, 1))
