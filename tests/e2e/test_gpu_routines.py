"""The GPU's faster methods and their fallbacks, on inputs that defeat them, on the simulated CUDA."""

from fnmatch import fnmatch

import numpy as np
import pytest
from daemons import SIMULATED_MODULE, Daemon
from wire import decode, encode

STRONG, WEAK = "cuda:0", "cuda:1"
DTYPES = ["f4", "f8", "c8", "c16"]
POLAR_ORDER = 256
THIN = {"full": False}


class Box:
    """A daemon with a card that is strong at f64 and one that is weak."""

    def __init__(self, folder):
        self.jacobi_file, self.fail_link = folder / "jacobi", folder / "fail"
        env = {
            "LADSIM_MODELS": "H100,RTX4090",
            "LADSIM_JACOBI_FILE": str(self.jacobi_file),
            "LADSIM_FAIL_LINK": str(self.fail_link),
        }
        self.daemon = Daemon(f"[daemon]\ncuda_module = {SIMULATED_MODULE}", f"{STRONG},{WEAK},cpu", env)
        self.client = self.daemon.connect()
        self.before = {}

    def run(self, op, *inputs, device=STRONG, check=True, **options):
        self.before = self.daemon.counters()
        reply = self.client.run(op, *inputs, options=options, device=device, check=check)
        return [decode(output) for output in reply["outputs"]]

    def calls(self, pattern):
        """In the last job."""
        now = self.daemon.counters()
        return sum(now[name] - self.before.get(name, 0) for name in now if fnmatch(name, pattern))


@pytest.fixture(scope="module")
def shared_box(tmp_path_factory):
    if not SIMULATED_MODULE.exists():
        pytest.skip("built without the CUDA toolkit")
    box = Box(tmp_path_factory.mktemp("routines"))
    with box.client:
        yield box
    box.daemon.stop()


@pytest.fixture
def box(shared_box):
    yield shared_box
    shared_box.jacobi_file.unlink(missing_ok=True)


def normal(*shape, dtype="f8", seed=0):
    parts = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def with_singular_values(values, rows, dtype="f8"):
    n = len(values)
    u, v = (np.linalg.qr(normal(m, n, dtype=dtype, seed=seed))[0] for seed, m in enumerate([rows, n]))
    return ((u * values) @ adjoint(v)).astype(dtype)


def assert_orthonormal(q):
    assert abs(adjoint(q) @ q - np.eye(q.shape[-1])).max() < 100 * np.finfo(q.dtype).eps


def assert_svd(a, u, s, vh):
    expected = np.linalg.svd(a.astype(np.result_type(a, "f8")), compute_uv=False)
    tolerance = 100 * np.finfo(a.dtype).eps * expected[..., :1]
    assert (abs(s - expected) <= tolerance).all()
    assert (np.diff(s) <= 0).all()
    r = s.shape[-1]
    assert (abs((u[..., :r] * s[..., None, :]) @ vh[..., :r, :] - a).max(-1) <= tolerance).all()
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))


def test_long_sums_of_a_tall_least_squares_problem_stay_accurate_in_single_precision(box):
    rows = 2**19 + 77
    a = np.stack([np.ones(rows), np.resize([1, -1], rows)], axis=1).astype("f4")
    x, _ = box.run("lstsq", a, a @ np.array([0.1, 0.7], "f4"))
    assert box.calls("*Xgeqrf") == 0
    np.testing.assert_allclose(x, [0.1, 0.7], atol=3e-5)
    # The seminormal equations leave a right-hand side of NaN, and its neighbours, to Householder's method.
    x = box.run("lstsq", a, a @ np.array([[0.1, np.nan], [0.7, 0]], "f4"))[0][:, 0]
    assert box.calls("*Xgeqrf") == 1, "it was tried again in double precision"
    assert box.calls("*ormqr") == 0
    np.testing.assert_allclose(x, [0.1, 0.7], atol=3e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_tall_problems_of_several_panels(box, dtype):
    a = normal(700, 70, dtype=dtype)
    inverse, _ = box.run("pinv", a)
    assert box.calls("*mqr") == 0
    assert abs(inverse @ a - np.eye(70)).max() < 30 * np.finfo(dtype).eps


def test_tiny_eigenproblems_go_to_jacobi(box):
    a = normal(1000, 3, 3)
    values, _ = box.run("eigh", a)
    assert box.calls("*syevjBatched") > 0
    assert box.calls("*XsyevBatched") == box.calls("*Xsyevd") == 0
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a), atol=1e-13)


def test_the_calls_for_a_batch_of_tall_svds_do_not_grow_with_it(box):
    calls = []
    for count in 200, 2000:
        a = normal(count, 40, 3)
        assert_svd(a, *box.run("svd", a, **THIN))
        assert box.calls("*Xgesvd") == box.calls("*Xgeqrf") == 0
        calls.append(box.calls("cu[bs]*Batched"))
    assert calls == [2, 2]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape, full", [((40, 3), True), ((5, 70), False), ((70, 32), False)], ids=str)
def test_tall_svds_of_any_scale_and_rank(box, dtype, shape, full):
    a = normal(7, *shape, dtype=dtype)
    limits = np.finfo(dtype)
    a[0] = 0
    a[1] = np.outer(a[1, :, 0], a[1, 0])
    a[2] *= limits.max / 1000
    a[3] *= limits.tiny * 1e4
    a[4] *= np.logspace(0, -30, shape[1])
    u, s, vh = box.run("svd", a, full=full)
    assert box.calls("*Xgesvd") == 0
    assert_svd(a, u, s, vh)
    (alone,) = box.run("svd", a, vectors=False)
    assert (abs(alone - s) <= 100 * limits.eps * s[:, :1]).all()


def test_a_tall_matrix_that_is_not_finite_fails_alone(box):
    a = normal(5, 40, 3)
    a[2, 7, 1] = np.nan
    factors = box.run("svd", a, check=False, **THIN)
    assert all(np.isnan(factor[2]).all() for factor in factors)
    assert_svd(np.delete(a, 2, 0), *(np.delete(factor, 2, 0) for factor in factors))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape, period", [((12, 5, 4), 12), ((12, 40, 3), 4), ((1, 6, 6), 1)], ids=str)
def test_an_svd_on_which_jacobi_fails_is_made_again(box, dtype, shape, period):
    box.jacobi_file.write_text(str(period))
    a = normal(*shape, dtype=dtype)
    assert_svd(a, *box.run("svd", a))
    assert box.calls("*Xgesvd") == len(a) // period
    (values,) = box.run("svd", a, vectors=False)
    np.testing.assert_allclose(values, np.linalg.svd(a, compute_uv=False), atol=1e-4)


@pytest.mark.parametrize("dtype, count, period", [(dtype, 12, 12) for dtype in DTYPES] + [("f8", 9000, 1000)])
def test_an_eigenproblem_on_which_jacobi_fails_is_made_again(box, dtype, count, period):
    box.jacobi_file.write_text(str(period))
    a = normal(count, 3, 3, dtype=dtype)
    a = a + adjoint(a)
    values, vectors = box.run("eigh", np.triu(a), upper=True)
    assert box.calls("*Xsyevd") == count // period
    assert abs(a @ vectors - vectors * values[:, None]).max() < 300 * np.finfo(dtype).eps
    assert_orthonormal(vectors)


@pytest.mark.parametrize("options", [{}, {"rcond": 1e-10}], ids=str)
def test_least_squares_outlast_a_failure_of_jacobi(box, options):
    box.jacobi_file.write_text("3")
    a, b = normal(6, 9, 2) @ normal(6, 2, 4), normal(6, 9, 1)
    expected = np.linalg.pinv(a, 1e-10)
    for op, inputs, result in ("pinv", [a], expected), ("lstsq", [a, b], expected @ b):
        x, rank = box.run(op, *inputs, **options)
        assert box.calls("*Xgesvd") == 2
        assert (rank == 2).all()
        np.testing.assert_allclose(x, result, atol=1e-11)


@pytest.mark.parametrize(
    "dtype, rows, scale, full", [("f8", 256, 1e300, False), ("f4", 300, 1e-30, True), ("c8", 300, 1, False)]
)
def test_the_polar_svd_stands_where_it_is_right(box, dtype, rows, scale, full):
    a = with_singular_values(scale * np.logspace(0, -4, POLAR_ORDER), rows, dtype)
    assert_svd(a, *box.run("svd", a, full=full))
    assert (box.calls("*Xgesvdp"), box.calls("*Xgesvd")) == (1, 0)


def test_each_large_matrix_of_a_batch_takes_its_own_way(box):
    a = normal(2, POLAR_ORDER, POLAR_ORDER)
    a[1, :9] = 0
    assert_svd(a, *box.run("svd", a))
    assert (box.calls("*Xgesvdp"), box.calls("*Xgesvd")) == (2, 1)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.linspace(1, 0, POLAR_ORDER), id="perturbed"),
        pytest.param(np.append(np.linspace(1, 0, POLAR_ORDER - 1), 0), id="perturbed in silence"),
        pytest.param(np.linspace(1, -1, POLAR_ORDER).clip(0), id="deficient"),
        pytest.param(np.logspace(0, -30, POLAR_ORDER), id="graded"),
        pytest.param(np.linspace(1.005, 0.5, POLAR_ORDER).clip(0, 1), id="clustered"),
        pytest.param(np.zeros(POLAR_ORDER), id="zero"),
    ],
)
def test_the_polar_svd_falls_back(box, values):
    a = with_singular_values(values, POLAR_ORDER)
    assert_svd(a, *box.run("svd", a))
    assert (box.calls("*Xgesvdp"), box.calls("*Xgesvd")) == (1, 1)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_polar_svd_is_checked_where_the_norm_overflows(box, dtype):
    values = np.append(np.linspace(1, 0, POLAR_ORDER - 1), 0) * (np.finfo(dtype).max / 2)
    a = with_singular_values(values, POLAR_ORDER, dtype)
    u, s, vh = box.run("svd", a)
    assert (box.calls("*Xgesvdp"), box.calls("*Xgesvd")) == (1, 1)
    assert_svd(a / 1024, u, s / 1024, vh)


@pytest.mark.parametrize("status", [6, 7, 9], ids=["execution failed", "internal error", "not supported"])
def test_the_polar_svd_falls_back_if_cusolver_gives_up(box, status):
    a = normal(POLAR_ORDER, POLAR_ORDER)
    box.fail_link.symlink_to(f"cusolverDnXgesvdp:1:{status}")
    assert_svd(a, *box.run("svd", a))
    assert (box.calls("failures_injected"), box.calls("*Xgesvd")) == (1, 1)


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize("order", [3, 7, 13])
def test_small_systems_with_more_sides_than_threads(box, order, layout):
    a, b = normal(37, order, order) + 8 * np.eye(order), normal(37, order, 29)
    (x,) = box.run("solve", a, encode(b, layout))
    assert box.calls("launches") == 1
    np.testing.assert_allclose(x, np.linalg.solve(a, b), atol=1e-13)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_an_svd_that_has_no_room_for_the_polar_method_runs_without_it(start_simulated, batch):
    daemon = start_simulated("[limits]\ndevice_memory = 16M", devices="cuda:0")
    a = normal(*batch, 512, 512)
    before = daemon.counters()["cusolverDnXgesvdp"]
    with daemon.connect() as client:
        assert_svd(a, *map(decode, client.run("svd", a)["outputs"]))
    assert daemon.counters()["cusolverDnXgesvdp"] == before


def emulations(box):
    """Each lends cuBLAS a workspace, and takes it back."""
    return box.calls("cublasSetWorkspace*") // 2


def assert_product(c, a, b, alpha=1, addend=0):
    bound = abs(alpha) * (abs(a) @ abs(b)) + abs(addend)
    assert (abs(c - (alpha * (a @ b) + addend)) <= 1e-14 * bound).all()


def test_only_a_fast_large_product_on_a_weak_card_is_emulated(box):
    a = normal(1024, 1024)
    for device, precision, order in (WEAK, "full", 1024), (STRONG, "fast", 1024), (WEAK, "fast", 600):
        box.run("matmul", a[:order], a, device=device, precision=precision)
        assert (emulations(box), box.calls("cublasGemm*"), box.calls("launches")) == (0, 1, 0)
    assert_product(*box.run("matmul", a, a, device=WEAK, precision="fast"), a, a)
    assert emulations(box) == 1


@pytest.mark.parametrize("dtype, m, n, k", [("f8", 2100, 512, 4100), ("c16", 512, 2100, 1000)])
def test_an_emulated_product_goes_by_tiles_and_stands(box, dtype, m, n, k):
    a, b, c = normal(m, k, dtype=dtype), normal(k, n, dtype=dtype), normal(m, n, dtype=dtype)
    a[5] = b[:, 7] = 0
    a[6] *= 1e100
    (result,) = box.run("matmul", encode(a, "col"), b, c, device=WEAK, precision="fast", alpha=-2, beta=3)
    assert_product(result, a, b, -2, 3 * c)
    tiles, probes = 2 * (1 + k // 4096), 7
    assert box.calls("cublasGemm*") == tiles + probes


def test_a_product_that_fixed_point_spoils_is_made_natively(box):
    a, b, c = normal(2, 1024, 1024), normal(1024, 1024), normal(1024, 1024, seed=1)
    a[1, 3, 9] *= 1e12
    b[9] *= 1e-12
    (result,) = box.run("matmul", a, b, c, device=WEAK, precision="fast")
    assert_product(result, a, b, addend=c)


def test_an_emulated_product_that_fails_its_check_adds_to_the_first_addend(box):
    a, b, c = normal(2, 1024, 1024), normal(1024, 1024), normal(1024, 1024, seed=1)
    a[1, 3, 9] = np.nan
    (result,) = box.run("matmul", a, b, c, device=WEAK, precision="fast")
    assert emulations(box) > 0
    np.testing.assert_allclose(result, a @ b + c, atol=1e-11)


def hidden_by_a_large_entry():
    a, b = normal(2, 1024, 1024)
    a[5, 7], b[7, 1:] = 1e18, 0
    return a, b


def triangles_in_different_units():
    a, b = np.triu(normal(2, 1024, 1024))
    return a * np.logspace(0, 12, 1024), b


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("factors", [hidden_by_a_large_entry, triangles_in_different_units])
def test_a_product_of_uneven_entries_is_not_emulated(box, factors, transposed):
    a, b = factors()
    a, b = (b.T, a.T) if transposed else (a, b)
    assert_product(*box.run("matmul", a, b, device=WEAK, precision="fast"), a, b)
    assert emulations(box) == 0


def test_an_emulated_product_keeps_nan_and_inf(box):
    a, b = normal(1024, 1024), normal(1024, 1024, seed=1)
    a[3, 4] = np.nan
    for b[5, 6], emulated in (1, 1), (np.inf, 0):
        (result,) = box.run("matmul", a, b, device=WEAK, precision="fast")
        np.testing.assert_allclose(result, a @ b, atol=1e-11)
        assert emulations(box) == emulated


def test_a_product_is_native_if_cublas_refuses_to_emulate(box):
    a = normal(1024, 1024)
    box.fail_link.symlink_to("cublasGemmEx:1:15")
    assert_product(*box.run("matmul", a, a, device=WEAK, precision="fast"), a, a)
    assert box.calls("failures_injected") == 1
