"""solve with factors in single precision. The CPU's costs favour it only for large systems, so most of these
run on a simulated card that is very slow in double precision."""

import functools
import itertools

import numpy as np
import pytest
from daemons import SIMULATED_MODULE, Daemon
from hard_matrices import assert_close, epsilon, normal, wilkinson
from wire import Refused, decode, encode

ORDER = 270
every_kind = pytest.mark.parametrize("assume", ["general", "positive"])


@pytest.fixture(scope="module")
def daemon():
    if not SIMULATED_MODULE.exists():
        pytest.skip("built without the CUDA toolkit")
    one = Daemon(
        f"[daemon]\ncuda_module = {SIMULATED_MODULE}", devices="cuda:0", env={"LADSIM_MODELS": "slow"}
    )
    yield one
    one.stop()


def solve(client, a, b, mixed, layout="row", check=True, **options):
    if options.get("assume") == "positive":
        a = np.where(np.tri(a.shape[-1], dtype=bool), a, np.nan)
    reply = client.run("solve", encode(a, layout), b, options=options, check=check)
    assert mixed is None or reply.get("methods", []) == ["mixed_precision"] * mixed
    extras = {key: decode(reply[key]) for key in ("info", "rcond", "residual") if key in reply}
    return decode(reply["outputs"][0]), extras


@functools.cache
def bases(dtype):
    return [np.linalg.qr(normal((ORDER, ORDER), dtype, seed))[0] for seed in (1, 2)]


def with_values(values, assume, dtype="f8"):
    u, v = bases(dtype)
    a = (u * values) @ (v if assume == "general" else u).conj().T
    return a if assume == "general" else (a + a.conj().T) / 2


def conditioned(condition, assume, dtype="f8"):
    return with_values(np.geomspace(1, 1 / condition, ORDER), assume, dtype)


def assert_solved(a, b, x):
    """Each equation to within its own roundings."""
    assert (abs(b - a @ x) <= 30 * epsilon("f8") * (abs(a) @ abs(x) + abs(b))).all()


@pytest.mark.parametrize(
    ("assume", "dtype", "layout"),
    [
        ("general", "f8", "col"),
        ("general", "c16", "row"),
        ("positive", "c16", "row"),
        ("detect", "f8", "col"),
    ],
)
def test_the_solution_and_the_receipts_are_those_of_double_precision(client, assume, dtype, layout):
    a, b = conditioned(1e3, assume, dtype), normal((2, ORDER, 1), dtype)
    x, extras = solve(client, a, b, True, layout, assume=assume, verify=True, condition=True)
    assert_solved(a, b, x)
    assert (extras["residual"] < 1).all()
    assert 0.99 < extras["rcond"][0] * np.linalg.cond(a, 1).real < 3
    if assume == "positive":  # whose norm is then taken from the triangle
        alone = solve(client, a, b, True, layout, assume=assume, condition=True)[1]["rcond"]
        np.testing.assert_allclose(alone, extras["rcond"], rtol=1e-12)


@pytest.mark.parametrize("shift", [0, 1])
def test_an_indefinite_matrix_is_not_taken_for_a_positive_one(client, shift):
    a, b = normal((ORDER, ORDER)), normal(ORDER)
    a = a + a.T + 20 * shift * np.eye(ORDER)
    assert_solved(a, b, solve(client, a, b, not shift, assume="detect")[0])
    assert solve(client, a, b, False, check=False, assume="positive")[1]["info"] > 0


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_a_negative_eigenvalue_that_single_precision_rounds_away_is_found(client, dtype):
    for at in range(5):
        a = with_values(np.where(np.arange(ORDER) == at, -1e-9, 1), "positive", dtype)
        assert solve(client, a, normal(ORDER, dtype), False, check=False, assume="positive")[1]["info"] > 0


@every_kind
@pytest.mark.parametrize(("coupling", "load"), [(0, 1e-20), (0, 1e-50), (0, 1e-200), (1e-100, 0)])
def test_a_few_equations_on_a_far_smaller_scale_keep_their_digits(client, assume, coupling, load):
    a, b = conditioned(10, "positive"), normal(ORDER)
    a[:6, 6:] *= coupling
    a[6:, :6] *= coupling
    b[:6] *= load
    assert_solved(a, b, solve(client, a, b, load == 1e-20, assume=assume)[0])


@every_kind
@pytest.mark.parametrize(
    ("condition", "small"),
    [(1.5, None), (1e4, None), (1e7, None), (1e14, None), (1e6, ORDER // 2), (1e10, 1), (1e14, 1)],
)
def test_any_condition_number_gives_a_small_residual(client, assume, condition, small):
    a, b = conditioned(condition, assume), normal(ORDER)
    if small:
        a = with_values(np.where(np.arange(ORDER) < small, 1 / condition, 1), assume)
    mixed = True if condition <= 1e4 else False if condition >= 1e14 else None
    sides = np.stack([b, a @ b], axis=1)
    assert_solved(a, sides, solve(client, a, sides, mixed, assume=assume)[0])


def test_a_singular_value_too_small_for_single_precision_is_refined_away(client):
    a, b = with_values([1] * (ORDER - 1) + [1e-8], "general"), normal(ORDER)
    assert_solved(a, b, solve(client, a, b, True)[0])
    # Such factors may understate the condition number.
    assert 0.6 < solve(client, a, b, None, condition=True)[1]["rcond"] * np.linalg.cond(a, 1).real < 3


@every_kind
@pytest.mark.parametrize(("layout", "scale"), [("row", 1e-250), ("col", 1e250)])
def test_scales_beyond_single_precision_are_solved(client, assume, layout, scale):
    a, b = conditioned(100, assume), normal((ORDER, 3)) * [1, 1e-50, 0]
    assert_solved(a * scale, b, solve(client, a * scale, b, True, layout, assume=assume)[0])


@pytest.mark.parametrize("graded", ["rows", "columns", "both"])
@pytest.mark.parametrize(("layout", "span"), [("row", 1e8), ("col", 1e100)])
def test_the_units_of_rows_and_columns_cost_no_digits(client, graded, layout, span):
    assume, units = "positive" if graded == "both" else "general", np.geomspace(1, span, ORDER)
    rows, columns = units ** (graded != "columns"), units ** (graded != "rows")
    plain, x = conditioned(10, assume), normal(ORDER)
    a, b = rows[:, None] * plain * columns, rows * (plain @ x)
    # Only the lines that cross the matrix's memory are scaled before it is rounded.
    mixed = span < 1e9 or (graded, layout) not in [("rows", "row"), ("columns", "col")]
    assert_close(solve(client, a, b, mixed, layout, assume=assume)[0] * columns, x, 300 if mixed else 3000)


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize("kind", ["zero row", "zero column", "equal rows", "rank one"])
def test_a_singular_matrix_gets_its_info_even_if_the_system_has_solutions(client, layout, kind):
    a = np.round(normal((ORDER, ORDER)) * 1000)
    if kind == "equal rows":
        a[:, 0] = np.clip(a[:, 0], -1000, 1000)
        a[0, 0] = 1024
        a[-1] = a[0]
    elif kind == "rank one":
        a[:] = 1
    else:
        (a if kind == "zero row" else a.T)[100] = 0
    x, extras = solve(client, a, a.sum(1), False, layout, check=False, strict=kind == "equal rows")
    assert extras["info"] != 0 and np.isnan(x).all()


@every_kind
def test_what_is_not_finite_is_reported_as_ever(client, assume):
    a, b = np.stack([conditioned(10, assume)] * 4), normal(ORDER)
    a[1, 200, 3], a[2, -1, -2] = np.nan, np.inf
    for one in a[1:3]:
        assert solve(client, one, b, False, check=False, assume=assume)[1]["info"] == -1
    x, extras = solve(client, a, b, None, check=False, assume=assume)
    assert extras["info"].tolist() == [0, -1, -1, 0]
    assert_solved(a[3], b, x[3])
    assert np.isnan(solve(client, a[0], b * np.nan, False, assume=assume)[0]).all()


def test_a_sparse_matrix_keeps_the_small_entries_of_its_solution(client):
    a = 10 * np.eye(ORDER) - np.eye(ORDER, k=1) - np.eye(ORDER, k=-1)
    for assume in ("general", "positive"):
        assert_solved(a, np.eye(ORDER)[0], solve(client, a, np.eye(ORDER)[0], False, assume=assume)[0])


def test_growth_costs_no_digits(client):
    a, x = wilkinson(ORDER, "f8") + 1e-6 * np.tri(ORDER, k=-1) + 1e-8 * np.tri(ORDER).T, normal(ORDER)
    assert_close(solve(client, a, a @ x, None, "col")[0], x, 3000)


def test_the_cpu_takes_it_for_a_large_system(start_daemon):
    """With the narrowest vectors it expects arithmetic to take longest, and so a smaller one is large."""
    a, b = np.random.default_rng(0).random((1500, 1500)), normal(1500)
    with start_daemon(env={"LINALGD_SIMD": "baseline"}).connect() as client:
        for assume, one in [("general", a), ("positive", a + a.T + 50 * np.eye(len(a)))]:
            assert_solved(one, b, solve(client, one, b, True, assume=assume)[0])


@pytest.mark.parametrize(
    ("op", "shape", "options"),
    [
        ("solve", (ORDER, ORDER), {}),
        ("solve", (ORDER, ORDER), {"assume": "positive"}),
        ("pinv", (2100, 32), {}),
    ],
)
def test_a_failure_of_the_device_on_the_way_fails_only_the_job(start_simulated, tmp_path, op, shape, options):
    a = conditioned(100, "positive") if op == "solve" else normal(shape) + 1
    inputs, link = [a, a[0]][: 1 + (op == "solve")], tmp_path / "failure"
    env = {"LADSIM_MODELS": "slow" if op == "solve" else "H100", "LADSIM_FAIL_LINK": str(link)}
    with start_simulated(devices="cuda:0", env=env).connect() as client:
        for nth in itertools.count(50, 199 if op == "solve" else 31):
            link.symlink_to(f"*:{nth}:1")
            try:
                reply = client.run(op, *inputs, options=options)
                break
            except Refused:
                pass
        link.symlink_to("*:0:1")
        assert nth > 62 and reply["methods"]
