"""Cholesky QR and the seminormal equations: which matrices get them, and that the results do not show it."""

import functools

import numpy as np
import pytest
from hard_matrices import assert_close, epsilon, normal
from wire import decode, encode

SHAPE = (2100, 32)
# The checks are the same code on every device, and the simulated one is slow.
on_the_cpu = pytest.mark.parametrize("daemon", ["cpu"], indirect=True)


@pytest.fixture
def job(client, daemon):
    """Gives an op's outputs, having checked whether a fast method made them. A GPU's costs favour fewer."""

    def call(op, a, *others, fast, layout="row", **options):
        reply = client.run(op, encode(a, layout), *others, options=options)
        method = "seminormal" if op == "lstsq" and a.shape[-2] > a.shape[-1] else "cholesky_qr"
        if fast is not None and (not fast or daemon.is_cpu or (op in ("svd", "pinv") and a.ndim == 2)):
            assert reply.get("methods", []) == [method] * fast
        if "residual" in reply:
            assert (decode(reply["residual"]) < 30).all()
        return [decode(one) for one in reply["outputs"]]

    return call


def wide_type(a):
    return a.astype(np.result_type(a, "f8"))


@functools.cache
def basis(rows, dtype):
    return np.linalg.qr(wide_type(normal((rows, SHAPE[1]), dtype, rows)))[0]


def with_values(values, dtype, rows=SHAPE[0]):
    u, v = basis(rows, dtype), basis(SHAPE[1], dtype)
    return ((u * values) @ v.conj().T).astype(dtype)


def conditioned(condition, dtype="f8"):
    return with_values(np.geomspace(1, 1 / condition, SHAPE[1]), dtype)


def assert_orthonormal(q, roundings=30):
    """Not for each row, as the receipt has it, but in all."""
    assert abs(wide_type(q).conj().T @ q - np.eye(q.shape[1])).max() < roundings * epsilon(q.dtype)


def assert_qr(a, q, r):
    """Each column to within its own roundings, and with LAPACK's signs."""
    assert_orthonormal(q)
    units = abs(a).max(0) + np.finfo(a.dtype).tiny
    error = np.linalg.norm(wide_type(q) @ (r / units) - a / units, axis=0)
    assert (error <= 30 * epsilon(a.dtype) * np.linalg.norm(a / units, axis=0)).all()
    assert (np.tril(r, -1) == 0).all() and (r.diagonal().imag == 0).all()


def assert_signs(a, r):
    assert np.sign(r.diagonal().real).tolist() == np.sign(np.linalg.qr(a, "r").diagonal().real).tolist()


def assert_svd(a, u, s, vh):
    """The SVD of the triangle adds a few roundings for each column."""
    assert_orthonormal(u, 3 * len(s))
    assert_orthonormal(vh.conj().T, 3 * len(s))
    assert_close(s, np.linalg.svd(wide_type(a), compute_uv=False), 30)
    error = (wide_type(u) * (s / s[0])) @ vh - a / s[0]
    assert abs(error).max() <= 30 * epsilon(a.dtype)


def assert_backward_stable(a, b, x):
    """By Karlson and Walden's estimate of the least change to a that makes x exact."""
    roundings, (a, b, x) = 30 * epsilon(x.dtype), map(wide_type, (a, b, x))
    u, s, _ = np.linalg.svd(a, full_matrices=False)
    r, size = b - a @ x, np.linalg.norm(x)
    assert (
        np.linalg.norm(s * (u.conj().T @ r) / np.hypot(s, np.linalg.norm(r) / size))
        <= roundings * s[0] * size
    )


@pytest.mark.parametrize(
    ("dtype", "layout", "condition"),
    [("f4", "row", 1.5), ("f8", "col", 1.5), ("f8", "row", 20), ("c8", "col", 20), ("c16", "row", 1.5)],
)
def test_each_op_takes_one_pass_or_two(job, dtype, layout, condition):
    a, how = conditioned(condition, dtype), {"fast": True, "layout": layout}
    q, r = job("qr", a, verify=True, **how)
    assert_qr(a, q, r)
    assert_signs(a, r)
    assert_close(job("qr", a, mode="r", verify=layout == "row", **how)[0], r, 30)
    u, s, vh = job("svd", a, verify=True, **how)
    assert_svd(a, u, s, vh)
    assert_close(job("svd", a, vectors=False, verify=layout == "row", **how)[0], s, 30)
    u, s, vh = job("svd", a.T, **how)
    assert_svd(a, vh.T, s, u.T)

    if dtype == "c8":  # the rest is done in double, which hardly pays for so small a matrix
        how["fast"] = None
    inverse, b = np.linalg.pinv(wide_type(a)), normal((len(a), 2), dtype, 1)
    assert_close(job("pinv", a, **how)[0], inverse, 30 * condition)
    assert_close(job("pinv", a.T, **how)[0], inverse.T, 30 * condition)
    x, rank = job("lstsq", a, b, verify=True, **how)
    assert rank == SHAPE[1]
    assert_close(x, inverse @ b, 30 * condition)
    b = b[: SHAPE[1]]
    assert_close(job("lstsq", a.T, b, verify=True, **how)[0], inverse.T @ b, 30 * condition)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("spectrum", "share"),
    [("graded", share) for share in (0.1, 0.2, 0.35, 0.41, 0.5, 0.7, 1)]
    + [(spectrum, share) for spectrum in ("one small", "two clusters") for share in (0.2, 0.39, 0.5)],
)
@on_the_cpu
def test_any_condition_number_gives_stable_results(job, dtype, share, spectrum):
    least, n = epsilon(dtype) ** share, SHAPE[1]
    values = np.geomspace(1, least, n)
    if spectrum != "graded":
        values = np.where(np.arange(n) < (n - 1 if spectrum == "one small" else n // 2), 1, least)
    a = with_values(values, dtype)
    fast = True if share <= 0.2 else False if share >= 0.5 else None
    q, r = job("qr", a, fast=fast)
    assert_qr(a, q, r)
    assert_svd(a, *job("svd", a, fast=fast))
    if share < 0.7:
        assert_signs(a, r)
        for misfit in (0, 1):
            b = (a @ normal(n, dtype) + misfit * normal(len(a), dtype, 1)).astype(dtype)
            assert_backward_stable(a, b, job("lstsq", a, b, fast=None if dtype == "f4" else fast)[0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("column", ["repeated", "zero", "sum"])
@on_the_cpu
def test_a_deficient_matrix_is_left_to_householder(job, dtype, column):
    a, b = normal(SHAPE, dtype), normal(SHAPE[0], dtype, 1)
    a[:, 7] = {"repeated": a[:, 0], "zero": 0, "sum": a[:, 20] / 3 + a[:, 21]}[column]
    assert_qr(a, *job("qr", a, fast=False))
    assert_svd(a, *job("svd", a, fast=False))
    x, rank = job("lstsq", a, b, fast=False)
    assert rank == job("pinv", a, fast=False)[1] == SHAPE[1] - 1
    assert_close(x, np.linalg.pinv(wide_type(a), 1e-5) @ b, 100)


@on_the_cpu
def test_a_cut_off_still_drops_what_it_should(job):
    a, b = with_values([1] * 30 + [1e-3] * 2, "f8"), normal(SHAPE[0])
    assert job("lstsq", a, b, rcond=1e-2, fast=False)[1] == job("pinv", a, cutoff=1e-2, fast=False)[1] == 30
    assert job("lstsq", a, b, rcond=1e-6, fast=True)[1] == job("pinv", a, cutoff=1e-6, fast=True)[1] == 32
    a[:, 3] *= 1e-17
    assert job("pinv", a, fast=False)[1] == 31


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("condition", [1, 1e3])
@on_the_cpu
def test_the_units_of_columns_cost_no_digits(job, dtype, condition):
    plain, units = conditioned(condition, dtype), 2.0 ** np.linspace(-310, 310, SHAPE[1])
    a, b = plain * units, normal(SHAPE[0], dtype)
    q, r = job("qr", a, fast=True)
    assert_qr(a, q, r)
    assert_signs(plain, r)
    assert_svd(a, *job("svd", a, fast=True))
    assert_backward_stable(plain, b, job("lstsq", a, b, fast=True)[0] * units)


@pytest.mark.parametrize(("weight", "fast"), [(1e5, True), (1e12, False)])
@on_the_cpu
def test_heavy_rows_cost_the_light_ones_no_digits(job, weight, fast):
    a, x = normal(SHAPE), normal(SHAPE[1], seed=1)
    a[40:43] *= weight
    assert_close(job("lstsq", a, a @ x, fast=fast)[0], x, 30 if fast else weight)
    assert_qr(a, *job("qr", a, fast=fast))


@pytest.mark.parametrize(
    ("dtype", "scale", "fast"),
    [("f8", 1e100, True), ("f8", 1e-100, True), ("f4", 1e9, True)]
    + [("f8", scale, False) for scale in (1e-300, 1e-161, 1e153, 1e300)]
    + [("c8", scale, False) for scale in (1e-22, 1e18)],
)
@on_the_cpu
def test_a_scale_whose_square_is_out_of_range_is_noticed(job, dtype, scale, fast):
    a, x = (normal(SHAPE, dtype) * scale).astype(dtype), normal(SHAPE[1], dtype)
    assert_qr(a, *job("qr", a, fast=fast))
    assert_svd(a, *job("svd", a, fast=fast))
    assert_close(job("lstsq", a, a @ x, fast=fast or dtype == "c8")[0], x, 30)


@on_the_cpu
def test_a_right_hand_side_may_be_extreme_zero_or_nan(job):
    a, x = normal(SHAPE) * 1e-100, normal(SHAPE[1])
    assert_close(job("lstsq", a, a @ x * 1e-200, fast=False)[0], x * 1e-200, 30)
    assert (job("lstsq", a, np.zeros(len(a)), fast=True)[0] == 0).all()
    assert np.isnan(job("lstsq", a, np.full(len(a), np.nan), fast=False)[0]).all()


@pytest.mark.parametrize("kind", ["dummies", "sparse", "zeros below", "nearly zeros below", "constant"])
@on_the_cpu
def test_the_signs_are_lapacks_for_structured_columns(job, kind):
    a = normal(SHAPE)
    if kind == "dummies":
        a = np.eye(SHAPE[1])[np.random.default_rng(0).integers(SHAPE[1], size=SHAPE[0])]
    elif kind == "sparse":
        a[abs(a) < 1] = 0
    elif kind == "constant":
        a = abs(a) ** 0.1
        a[:, 0] = 0.1
    else:
        a[1:, 0] *= 1e-12 * (kind != "zeros below")
    q, r = job("qr", a, fast="below" not in kind)
    assert_qr(a, q, r)
    assert_signs(a, r)


@pytest.mark.parametrize(("op", "layout"), [("qr", "row"), ("svd", "col"), ("lstsq", "col"), ("pinv", "row")])
@on_the_cpu
def test_each_matrix_of_a_batch_goes_its_own_way(client, job, op, layout):
    a = np.stack([normal(SHAPE), normal(SHAPE), conditioned(1e3), conditioned(1e12), normal(SHAPE)])
    a[1, 500, 3], a[4, -1, -1] = np.nan, np.inf
    sides = [normal((5, SHAPE[0], 2))] * (op == "lstsq")
    reply = client.run(op, encode(a, layout), *sides, check=False)
    assert decode(reply["info"]).tolist() == [0, -1, 0, 0, -1]
    outputs = [decode(one) for one in reply["outputs"]]
    assert np.isnan(outputs[0][[1, 4]]).all()
    for at, condition in [(0, 1), (2, 1e3), (3, 1e12)]:
        alone = job(op, a[at], *(b[at] for b in sides), fast=at != 3, layout=layout)
        assert_close(abs(outputs[0][at]), abs(alone[0]), 1000 * condition)


def test_one_matrix_serves_a_batch_of_right_hand_sides(job):
    a, b = conditioned(20), normal((3, SHAPE[0], 1))
    inverse = np.linalg.pinv(a)
    x, rank = job("lstsq", a, b, fast=True)
    assert rank.tolist() == [SHAPE[1]] * 3
    assert_close(x, inverse @ b, 600)
    assert_close(job("lstsq", a.T, b[:, : SHAPE[1]], fast=True)[0], inverse.T @ b[:, : SHAPE[1]], 600)


@on_the_cpu
def test_the_condition_is_that_of_householders_triangle(client):
    a = conditioned(1e4)
    estimate = decode(client.run("lstsq", a, a[:, 0], options={"condition": True})["rcond"])
    assert 0.999 < estimate * np.linalg.cond(np.linalg.qr(a, "r"), 1) < 3


# The digits that Householder QR gets of the problems as NIST gives them.
@pytest.mark.parametrize(
    ("name", "least"),
    [("Filip", 7), ("Longley", 10), ("Pontius", 11), ("Norris", 12), ("NoInt1", 14)]
    + [(f"Wampler{k}", digits) for k, digits in enumerate([9, 12, 9, 7, 5], 1)],
)
@on_the_cpu
def test_certified_regressions_keep_their_digits_when_their_rows_are_repeated(job, shared_data, name, least):
    a, b, certified = (
        np.loadtxt(shared_data / "strd" / f"{name}_{part}.csv", delimiter=",", ndmin=1 + (part == "A"))
        for part in ["A", "b", "certified"]
    )
    copies = 150_000 // a.size
    fast = False if name == "Filip" else True if a.shape[1] > 5 else None
    x, rank = job("lstsq", np.tile(a, (copies, 1)), np.tile(b, copies), fast=fast)
    assert rank == a.shape[1] and abs(x / certified - 1).max() <= 10.0**-least


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("tail", [0, 1e-13, 3e-9, 0.01])
@on_the_cpu
def test_the_core_has_the_singular_values_and_splits_at_the_rank(job, dtype, tail):
    rows = SHAPE[0] if dtype == "f8" else 50
    tall = with_values([*np.geomspace(3, 0.1, 20), *np.geomspace(1, 0.5, 12) * tail], dtype, rows)
    for a in (tall, tall.T):
        _, rank, core = job("lstsq", a, a[:, 0], rcond=1e-6 if dtype == "f4" else 1e-8, core=True, fast=None)
        assert rank == (32 if tail == 0.01 else 20)
        assert not core[:rank, rank:].any() and not core[rank:, :rank].any()
        values = [np.linalg.svd(part, compute_uv=False) for part in (core[:rank, :rank], core[rank:, rank:])]
        assert_close(np.concatenate(values), np.linalg.svd(wide_type(a), compute_uv=False), 30)


def test_a_job_with_no_room_for_an_attempt_takes_the_standard_method(start_daemon):
    """Householder's needs no second copy of a matrix that it may overwrite."""
    a = normal((16384, 32))
    for megabytes, methods in [(7, []), (16, ["cholesky_qr"])]:
        with start_daemon(f"[limits]\nuser_memory = {megabytes + 8}M").connect() as client:
            client.run("full", options={"shape": [1 << 20]}, keep=["ballast"])
            reply = client.run("qr", encode(a, "col"), options={"mode": "r"})
            assert reply.get("methods", []) == methods
            assert_close(decode(reply["outputs"][0]), np.linalg.qr(a, "r"), 30)
