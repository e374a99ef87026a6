"""Values, shapes, dtypes, errors and transfers of linalgd.dask, on one daemon and Dask's own threads."""

import gc

import dask
import dask.array as da
import linalgd
import linalgd.dask as ld
import numpy as np
import pytest
from daemons import wait_until
from dask.array.utils import assert_eq
from numpy.linalg import LinAlgError

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


@pytest.fixture(autouse=True)
def bound(daemon, monkeypatch):
    monkeypatch.setenv("LINALGD_ADDRESS", daemon.address)
    with dask.config.set(scheduler="threads", num_workers=2):
        yield


def random(*shape, dtype=np.float64):
    parts = np.random.default_rng(sum(shape)).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def positive(*shape, dtype=np.float64):
    root = random(*shape, shape[-1], dtype=dtype)
    return root @ root.conj().mT + shape[-1] * np.eye(shape[-1], dtype=dtype)


def same(got, wanted):
    """Dask's own check also holds each chunk to the array's chunks, dtype and meta."""
    room = 500 * np.finfo(wanted.dtype).eps * max(1, abs(wanted).max(initial=0))
    assert_eq(got, wanted, rtol=0, atol=room, scheduler="threads")


@pytest.mark.parametrize("dtype", DTYPES)
def test_batched_ops_are_numpys(dtype):
    a, wide, b = positive(7, 4, dtype=dtype), random(7, 3, 5, dtype=dtype), random(7, 4, 2, dtype=dtype)
    lazy, lazy_wide = da.from_array(a, ((1, 4, 2), 3, 2)), da.from_array(wide, (4, 3, 5))
    same(ld.solve(lazy, da.from_array(b, (5, 4, 1))), np.linalg.solve(a, b))
    for name in ("inv", "det", "eigvalsh", "svdvals", "cholesky"):
        same(getattr(ld, name)(lazy), getattr(np.linalg, name)(a))
    same(ld.slogdet(lazy).sign, np.linalg.slogdet(a).sign)
    same(ld.slogdet(lazy).logabsdet, np.linalg.slogdet(a).logabsdet)

    w, v = ld.eigh(da.from_array(np.triu(a), 3), UPLO="u")
    same(w, np.linalg.eigvalsh(a))
    same((v * w[:, None]) @ v.conj().swapaxes(1, 2), a)
    w, v = ld.eig(lazy)
    same(v * w[:, None], a @ v.compute())
    same(ld.eigvals(lazy).sum(axis=1), np.trace(a, axis1=1, axis2=2).astype(w.dtype))
    u, s, vh = ld.svd(lazy_wide, full_matrices=False)
    same((u * s[:, None]) @ vh, wide)
    same(
        ld.svd(lazy_wide).Vh.conj().swapaxes(1, 2) @ ld.svd(lazy_wide).Vh,
        np.eye(5, dtype=dtype)[None].repeat(7, 0),
    )
    for mode in ("reduced", "complete"):
        q, r = ld.qr(b, mode)
        assert q.shape == np.linalg.qr(b, mode).Q.shape
        same(q @ r, b)
    same(ld.qr(b, "r") ** 2, np.linalg.qr(b, "r") ** 2)


def test_batches_broadcast_and_dtypes_promote():
    a, b = positive(3, 1, 4, dtype=np.float32), np.arange(40).reshape(5, 4, 2)
    same(ld.solve(da.from_array(a, (2, 1, 4, 4)), da.from_array(b, 2)), np.linalg.solve(a, b))
    same(ld.solve(da.from_array(a, 2), b[0, :, 0]), np.linalg.solve(a, b[0, :, 0]))
    same(ld.det(b[0, :2]), np.linalg.det(b[0, :2]))
    same(ld.inv(a[:0]), np.linalg.inv(a[:0]))


@pytest.mark.parametrize(
    ("left", "left_chunks", "right", "right_chunks"),
    [
        ((9, 11), ((2, 7), (5, 1, 5)), (11, 6), ((3, 0, 8), (5, 1))),
        ((2, 23), (2, 1), (23, 3), (23, 2)),
        ((3, 1, 4, 5), (2, 1, 3, 2), (5, 5, 2), (2, 4, 2)),
        ((5,), 2, (3, 5, 4), 2),
        ((3, 4, 5), 2, (5,), 3),
        ((5,), 2, (5,), 3),
        ((3, 0), 2, (0, 4), 2),
    ],
)
@pytest.mark.parametrize("split_every", [1, 8])
def test_matmul(left, left_chunks, right, right_chunks, split_every):
    a, b = random(*left, dtype=np.float32), random(*right, dtype=np.complex64)
    product = ld.matmul(
        da.from_array(a, left_chunks), da.from_array(b, right_chunks), split_every=split_every
    )
    same(product, a @ b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("upper", [False, True])
def test_blocked_cholesky_reads_one_triangle(dtype, upper):
    a = positive(3, 13, dtype=dtype)
    spoilt = np.where(np.tri(13, dtype=bool).T if upper else np.tri(13, dtype=bool), a, np.nan)
    lazy = da.from_array(spoilt, ((2, 1), (4, 1, 0, 3, 2, 3), (6, 2, 5)))
    same(ld.cholesky(lazy, upper=upper, split_every=2), np.linalg.cholesky(a, upper=upper))


def test_a_failed_matrix_is_a_linalgerror_that_names_its_chunk():
    a = positive(6, 8)
    a[4, 6, 6] = -1
    with pytest.raises(LinAlgError, match=r"index 1 .* order 3 .* chunk \[3:6, 4:8, 4:8\]"):
        ld.cholesky(da.from_array(a, (3, 4, 4))).compute()
    a[4] = 0
    with pytest.raises(LinAlgError, match=r"index 0 is singular.* chunk \[4:6\]"):
        ld.inv(da.from_array(a, (2, 8, 8))).compute()
    a[0, 7, 0] = np.nan
    with pytest.raises(LinAlgError, match="NaN"):
        ld.cholesky(da.from_array(a[0], 4)).compute()


X = da.ones((4, 3), chunks=2)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: ld.cholesky(X), LinAlgError, "square"),
        (lambda: ld.svd(X[0]), LinAlgError, "no matrix"),
        (lambda: ld.matmul(X, X), ValueError, "do not match"),
        (lambda: ld.matmul(X, 2.0), ValueError, "do not match"),
        (lambda: ld.solve(X[:3], X), ValueError, "do not match"),
        (lambda: ld.solve(da.ones((2, 3, 3)), da.ones((4, 3, 3))), ValueError, "broadcast"),
        (lambda: ld.matmul(X.astype(int), X.T.astype(int)), TypeError, "not int64"),
        (lambda: ld.inv(X[:3].astype("f2")), TypeError, "not float16"),
        (lambda: ld.qr(X[X[:, 0] > 0]), ValueError, "compute_chunk_sizes"),
        (lambda: ld.qr(da.ma.masked_less(X, 0)), TypeError, "MaskedArray"),
        (lambda: ld.qr(X, "raw"), ValueError, "mode"),
        (lambda: ld.eigh(X[:3], "X"), ValueError, "UPLO"),
        (lambda: ld.matmul(X, X.T, split_every=0), ValueError, "split_every"),
        (lambda: ld.DaemonPlugin(tokn="x"), TypeError, "tokn"),
        (lambda: ld.map_matrices(abs, X, outputs=[((3,), float)])[0].compute(), ValueError, "asks for"),
    ],
)
def test_bad_input_is_refused(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


@pytest.fixture
def transfers(monkeypatch):
    counts = {"put": 0, "get": 0}

    def count(owner, name):
        def counted(*args, original=getattr(owner, name)):  # noqa: B008
            counts[name] += 1
            return original(*args)

        monkeypatch.setattr(owner, name, counted)

    count(linalgd.Box, "put")
    count(linalgd.RemoteArray, "get")
    with dask.config.set(scheduler="sync"):
        yield counts


def test_each_block_goes_up_once_and_each_result_comes_down_once(transfers):
    a = da.from_array(positive(20), 4)
    ld.cholesky(a).compute()
    assert transfers == {"put": 15, "get": 15}
    ld.matmul(ld.matmul(a + 1, a + 2), a + 3).compute()
    assert transfers == {"put": 15 + 3 * 25, "get": 15 + 2 * 25}


def test_a_shared_matrix_goes_up_once(transfers):
    ld.solve(positive(4), da.from_array(random(10, 4, 1), (2, 4, 1))).compute()
    assert transfers == {"put": 1 + 5, "get": 5}


def test_a_function_that_works_in_place_spoils_no_other_task():
    def shifted(shared, chunk):
        shared += 1
        return shared + chunk

    (got,) = ld.map_matrices(
        shifted, np.zeros((2, 2)), da.zeros((6, 2, 2), chunks=2), outputs=[((2, 2), "f8")]
    )
    same(got, np.ones((6, 2, 2)))


def test_a_function_may_catch_a_failure():
    def factor_or_zeros(a):
        try:
            return np.linalg.cholesky(a)
        except LinAlgError:
            return np.zeros_like(a)

    a = da.from_array(np.array([[[4.0]], [[-1.0]]]), 1)
    (factors,) = ld.map_matrices(factor_or_zeros, a, outputs=[((1, 1), float)])
    assert factors.compute().ravel().tolist() == [2, 0]


def test_a_batched_op_waits_only_for_its_download(monkeypatch):
    monkeypatch.setattr(linalgd.RemoteArray, "wait", lambda *_: pytest.fail("a wait"))
    same(ld.inv(da.from_array(2 * np.eye(2))), np.eye(2) / 2)


def test_a_chunk_that_the_user_changes_is_sent_again():
    chunk = np.eye(2)
    source = dask.delayed(lambda: chunk)
    for scale in (2, 4):
        chunk *= 2
        lazy = da.from_delayed(source(), (2, 2), float)
        same(ld.inv(lazy), np.eye(2) / scale)


def test_the_daemon_lets_go_when_dask_does(daemon):
    def held():
        gc.collect()
        with daemon.connect() as client:
            return client.call("status")["users"][0]["memory_used"]

    factor = ld.cholesky(da.from_array(positive(512), 256)).persist()
    assert held() >= 3 * 256 * 256 * 8
    del factor
    wait_until(lambda: held() < 256 * 256 * 8, "the copies to be freed")


def test_matrices_larger_than_the_quota_pass_through(start_daemon, monkeypatch):
    monkeypatch.setenv("LINALGD_ADDRESS", start_daemon("[limits]\nuser_memory = 2M").address)
    a = random(768, 768)
    lazy = da.from_array(a, 128)
    same(ld.matmul(lazy, lazy, split_every=2), a @ a)
    with pytest.raises(MemoryError, match="limit of 2 MiB"):
        ld.matmul(a, a).compute()


def test_a_daemon_that_was_never_there_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setenv("LINALGD_ADDRESS", f"unix:{tmp_path}/s")
    monkeypatch.setattr("linalgd.dask._worker._REDIAL_SECONDS", None)
    with pytest.raises(ConnectionError, match=tmp_path.name):
        ld.inv(np.eye(2)).compute()
