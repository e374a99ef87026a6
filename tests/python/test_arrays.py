"""Pipelining, errors, lifetimes, and what a remote array refuses."""

import collections
import contextlib
import copy
import gc
import inspect
import pickle
import signal

import linalgd
import numpy as np
import pytest
from daemons import wait_until
from differential import DTYPES, check, definite, lines, sample
from linalgd import errors


@contextlib.contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def names_held(box):
    return len(box._session.ask("list", {})["tensors"])


def test_nothing_pipelined_waits_until_a_value_is_needed(daemon, box):
    x = definite((4, 4))
    with stopped(daemon), box.pipelined():
        a = box.put(x)
        y = np.linalg.solve(a @ a.T + 1, np.linalg.eigh(a).eigenvalues)[::-1]
        np.linalg.eig(a), np.linalg.lstsq(a, y), np.linalg.pinv(a), box.submit("dense_to_sparse", a)
        linalgd.cho_solve(linalgd.cho_factor(a), y), linalgd.lu_solve(linalgd.lu_factor(a), y)
        assert y.shape == (4,) and "waiting" in repr(y)
        with pytest.raises(TimeoutError):
            y.wait(0.01)
    np.testing.assert_allclose(y, np.linalg.solve(x @ x.T + 1, np.linalg.eigvalsh(x))[::-1])


def test_calls_run_without_being_waited_for(start_daemon, connect):
    daemon = start_daemon()
    connect(daemon).eye(2).sum()
    wait_until(lambda: daemon.status()["jobs"]["done"] == 2)


def test_an_error_names_the_call_at_fault(box):
    a = box.put(-np.eye(3))
    healthy = np.linalg.inv(a)
    with box.pipelined():
        line = inspect.currentframe().f_lineno + 1
        result = np.linalg.cholesky(a)
    for _ in range(3000):
        result = result + healthy
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite") as caught:
        np.asarray(result)
    assert f'in cholesky, from File "{__file__}", line {line}' in str(caught.value)
    assert caught.value.code == "not_positive_definite"
    assert type(pickle.loads(pickle.dumps(caught.value))) is errors.NotPositiveDefiniteError
    assert "failed in cholesky" in repr(result)
    np.testing.assert_array_equal(healthy, -np.eye(3))


def test_two_like_failures_are_told_apart(box):
    a = box.zeros((2, 2))
    line = inspect.currentframe().f_lineno + 1
    first = box.submit("inv", a)
    second = box.submit("inv", a)
    for offset, result in enumerate([first, second]):
        with pytest.raises(errors.SingularError, match=f"line {line + offset}$"):
            float(result.sum())


def test_each_error_has_its_kin(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 32M\n"))
    with pytest.raises(MemoryError, match="in full"):
        box.zeros(1 << 24).wait()
    with pytest.raises(MemoryError, match="in put"):
        np.asarray(box.put(np.zeros(1 << 23)) + 1)
    with pytest.raises(np.linalg.LinAlgError):
        box.run("cholesky", np.full((2, 2), np.nan))
    with pytest.raises(ValueError, match="uper"):
        box.run("cholesky", np.eye(2), uper=True)
    with pytest.raises(LookupError, match="@missing"):
        box["@missing"]
    with pytest.raises(errors.UnavailableError):
        box.run("cholesky", np.eye(2), device="cuda")
    with pytest.raises(TimeoutError):
        box.run("eig", box.random((600, 600)), timeout=0.001)


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.fft.fft(a); np.gcd(a.astype(int), 2); np.exp2(a * 1j); np.ma.array(a); np.matrix(a); (a * 1j).argmax()
    np.polynomial.polynomial.polyval(2, a); np.subtract.accumulate(a); np.add.reduceat(a, [0])
    np.multiply.at(a, 0, 2); np.add.at(np.ones(2), [0], a); np.add(a, 1, signature='dd->d')
    a + np.ma.ones(2); a + 'x'; float(a); np.matrix(np.eye(65)) * a; np.full((65, 65), a)
    np.linalg.qr(a, 'raw'); a.reshape((1,) * 8 + (-1,)); a.astype(object); hash(a); range(a)
    """),
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_what_is_unsupported_raises_and_downloads_nothing(box, expression, monkeypatch):
    a = box.put(sample((65, 65)))
    monkeypatch.setattr(type(box._session), "download", lambda *_: pytest.fail("a download"))
    with pytest.raises((TypeError, NotImplementedError)):
        eval(expression, {"np": np, "a": a})


def test_refusals_name_what_was_asked(box):
    a = box.eye(2)
    with pytest.raises(TypeError, match="numpy.sort_complex; try np.sort;"):
        np.sort_complex(a)
    with pytest.raises(AttributeError, match="'byteswap': linalgd does not support"):
        a.byteswap()
    with pytest.raises(TypeError, match="linalgd.c_"):
        np.c_[a, a]
    with pytest.raises(TypeError, match="of this NoneType"):
        a + None
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(a)


def test_scipy_downloads_no_big_array(box):
    with pytest.raises(TypeError, match=r"support scipy\.linalg\.solve, which would download"):
        pytest.importorskip("scipy.linalg").solve(box.eye(65), np.ones(65))


@pytest.mark.parametrize("name", ["svds", "eigsh", "cg"])
def test_scipys_iterations_name_their_counterparts(box, name):
    function, a = getattr(pytest.importorskip("scipy.sparse.linalg"), name), box.eye(65)
    public = f"scipy.sparse.linalg.{name}"
    with pytest.raises(TypeError, match=f"support {public}; linalgd.{public} does the same"):
        function(a, np.ones(65) if name == "cg" else 2)


def test_an_attribute_that_only_numpy_has(box):
    a = box.eye(2)
    with pytest.raises(AttributeError, match="'strides': linalgd does not support it"):
        a.strides  # noqa: B018
    assert not hasattr(a, "matvec") and {"strides", "sum"} & set(dir(a)) == {"sum"}


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "CG", "Nelder-Mead", "SLSQP", "TNC", "trust-constr"])
@pytest.mark.filterwarnings("ignore:.*(gradient|delta_grad)")
def test_scipy_minimizes_a_remote_objective(box, method):
    minimize = pytest.importorskip("scipy.optimize").minimize
    x, y = sample((20, 2)), sample((20,))
    a, b = box.put(x), box.put(y)
    loss, gradient = lambda w: ((a @ w - b) ** 2).mean(), lambda w: a.T @ (a @ w - b) / 10
    for objective, jac in [(loss, gradient), (lambda w: (loss(w), gradient(w)), True), (loss, None)]:
        found = minimize(objective, np.zeros(2), jac=jac, method=method)
        assert type(found.x) is np.ndarray
        np.testing.assert_allclose(found.x, np.linalg.lstsq(x, y, None)[0], atol=1e-3)


def test_matplotlib_plots_remote_scalars_and_small_arrays(box):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    a = box.put([3.0, 1.0, 2.0])
    (first,), (second,) = axes.plot([one * 2 for one in a]), axes.plot(a, a + 1)
    assert first.get_xydata()[:, 1].tolist() == [6, 2, 4] and second.get_xydata()[0].tolist() == [3, 4]


def test_a_small_value_is_fetched_once_and_in_one_round_trip(box):
    a = box.put(np.arange(1000.0))
    total, element = (a * 2).sum() + 1, a[7]
    with box.profile(quiet=True) as profile:
        assert [float(total), int(total), f"{total:.0f}", total.item()] == [999001, 999001, "999001", 999001]
        assert float(element) == float(element) == 7
    assert (profile.ops, profile.round_trips, profile.bytes_down) == (["add"], 2, 16)
    small = box.put([1, 2])
    small.get()[0] = 9
    assert small.tolist() == [1, 2]
    a[7], small[0] = 0, 5
    assert (element + a[7]).item() == 7 and small.tolist() == [5, 2]


def test_a_view_downloads_only_itself(box):
    x = sample((600, 600))
    a = box.put(x)
    for key, jobs in [(3, 0), (np.s_[100:], 0), (np.s_[:, 3], 1), (np.s_[::-2], 1), (np.s_[5:5], 0)]:
        with box.profile(quiet=True) as profile:
            np.testing.assert_array_equal(a[key].get(), x[key])
        assert (len(profile.jobs), profile.bytes_down) == (jobs, x[key].nbytes)
    np.testing.assert_array_equal(box.put(x.T)[100:].get(np.empty((500, 600))), x.T[100:])


def test_devices_and_dlpack(daemon, box, connect):
    a, other = box.put([1.0, 2.0]), connect(daemon)
    assert a.device is box and a.to_device(box) is a and a.to_device(other).device is other
    assert np.from_dlpack(a[::-1]).tolist() == a.to_device(other)[::-1].tolist() == [2, 1]
    with pytest.raises(BufferError):
        a.__dlpack__(copy=False)
    with pytest.raises(ValueError, match="device is a Box"):
        a.to_device("cpu")


def test_arrays_of_two_connections_do_not_mix(daemon, box, connect):
    with pytest.raises(ValueError, match="different connections"):
        box.eye(2) + connect(daemon).eye(2)


def test_scalars_and_copies(box):
    a = box.put([1.5, 2])
    assert (float(a[0]), int(a[1]), complex(a.sum()), a[:1].item()) == (1.5, 2, 3.5, 1.5)
    assert np.array(copy.deepcopy(a), "f4").dtype == "f4" and np.asarray(a).flags.writeable
    assert a.box == box and "float64" in a._repr_html_()


def test_one_number_may_decide_and_be_printed(box):
    a = box.put([3.0, 2.0, 0.25])
    assert a[0] > a[1] and not a.sum() < 1 and np.allclose(a, a + 1e-9) and not np.array_equal(a, a[:2])
    assert a[: (a > 1).sum()].tolist() == [3, 2] and f"{a[a.argmin()]:.3f}" == "0.250"
    assert f"{a[0]}" == "3.0" and round(a[2], 1) == 0.2
    assert {3: "found"}[a[0]] == "found" and a[0] not in (None, "auto")
    with pytest.raises(ValueError, match="ambiguous"):
        bool(a)
    with pytest.raises(IndexError):
        a[a[1]]


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.concatenate(a); np.stack(a, b); np.vstack(deque([a, a[0]])); np.dot(a=np.eye(2), b=a); np.sum(a, b)
    np.tril(a, b); np.diag(a[0], b); np.var(a, ddof=b); la.norm(a[0], b); np.diff(a, b); np.transpose(a, c)
    """),
)
def test_remote_arrays_are_found_in_any_argument(box, expression):
    names = {"deque": collections.deque}
    arrays = sample((2, 2)), np.array(1), np.array([1, 0])
    assert not isinstance(check(box, expression, *arrays, local_names=names, remote_names=names), Exception)


@pytest.mark.parametrize("op", ["dense_to_sparse", "negative"])
def test_a_shared_input_may_change_once_submit_returns(daemon, box, op):
    x = box.shared(2)
    x[:] = [1, 2]
    with stopped(daemon):
        result = box.submit(op, x)
        x[:] = 7
    assert abs(result[1] if op == "dense_to_sparse" else result).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [*DTYPES, ">f8", ">i2"])
def test_put_and_get_in_any_order_of_memory(box, dtype):
    x = sample((2, 3, 4), dtype)
    for view in [
        x,
        x.T,
        x.swapaxes(1, 2),
        x[::-1, :, ::2],
        x[0].T,
        x[0, 0, 0],
        x[:0],
        np.broadcast_to(x[0], x.shape),
    ]:
        got = np.asarray(box.put(view))
        assert got.dtype == view.dtype.newbyteorder("=") and np.array_equal(got, view)


def test_making_arrays(box):
    np.testing.assert_array_equal(box.eye(2, 3, dtype="i4"), np.eye(2, 3, dtype="i4"), strict=True)
    np.testing.assert_array_equal(box.ones(2, "f4"), np.ones(2, "f4"), strict=True)
    np.testing.assert_array_equal(box.arange(7, 0, -2), np.arange(7, 0, -2), strict=True)
    np.testing.assert_array_equal(box.linspace(0, 1, 5), np.linspace(0, 1, 5), strict=True)
    assert (box.empty((2, 3), "i1").shape, box.empty(0).dtype) == ((2, 3), float)
    for value in [True, 2**62 + 1, 1.5, 2j, np.float32(3)]:
        np.testing.assert_array_equal(box.full(2, value), np.full(2, value), strict=True)
    first, again, other = (np.asarray(box.random(999, seed=seed)) for seed in (1, 1, None))
    assert np.array_equal(first, again) and not np.array_equal(first, other) and 0.9 < first.std() < 1.1


def test_each_random_draws_a_seed_and_reports_it(box):
    assert not np.array_equal(box.run("random", shape=4), box.run("random", shape=4))
    drawn = [box.random(4), box.random(4), box.submit("random", shape=4), box.submit("random", shape=4)]
    assert len({one.wait().seed for one in drawn}) == 4 and box.eye(1).wait().seed is None
    for one in drawn:
        np.testing.assert_array_equal(one, box.random(4, seed=one.wait().seed))


def test_dropping_an_array_frees_it_with_no_further_call(start_daemon, connect):
    daemon = start_daemon()
    a = connect(daemon).zeros(1 << 20)
    a.wait()
    assert daemon.memory_of("ada") >= 8 << 20
    box = a.box
    del a
    wait_until(lambda: daemon.memory_of("ada") < 1 << 20)
    del box


def test_temporaries_leave_nothing(box):
    gc.disable()
    try:
        a = box.put(definite((40, 40)))
        np.linalg.lstsq(a, a[::-1]), np.linalg.eig(a)[0].wait(), np.linalg.multi_dot([a, a, a])
        np.block([[a, a]]), box.run("full", shape=(300, 300))
        assert names_held(box) == 1
    finally:
        gc.enable()


def test_the_collector_may_run_anywhere(box):
    thresholds = gc.get_threshold()
    gc.set_threshold(1)
    try:
        for _ in range(200):
            cycle = [box.eye(2), box.stream("inv", np.ones((2, 1, 1))), box.channel(np.exp, 1.0)]
            cycle.append(cycle)
    finally:
        gc.set_threshold(*thresholds)
    del cycle
    gc.collect()
    assert names_held(box) == 0


def test_in_place_operators_need_no_second_copy(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 48M\n"))
    a = box.full((2048, 2048), 2.0)
    a *= 8
    np.sqrt(a, out=a)
    assert float(a.mean()) == 4


def test_lasting_names(start_daemon, connect, tmp_path):
    daemon = start_daemon(f"[daemon]\nstate_directory = {tmp_path}\n")
    with connect(daemon) as box:
        box.keep("@a", [1.0, 2.0])
        box.keep("@empty", np.zeros((0, 2), "i1"))
        before = box["@a"]
        box.keep("@a", before[::-1])
        assert box["@a"].tolist() == [2, 1]
        changed = box["@a"]
        changed[0] = 9
        assert box["@a"].tolist() == [2, 1] and changed.tolist() == [9, 1]
        box.keep("@a", before * 2)
        with pytest.raises(np.linalg.LinAlgError, match="in inv"):
            box.keep("@a", box.submit("inv", box.zeros((2, 2))))
        assert box.kept()["@a"]["state"] == "failed"
        assert np.asarray(box.restore("@a")).tolist() == [2, 4] and np.asarray(before).tolist() == [1, 2]
        assert box["@empty"].shape == (0, 2)
        box.save("@a")
        box.keep("@later", box.full((500, 500), 2.0) @ box.eye(500), wait=False)
        with pytest.raises(ValueError, match="starts with @"):
            box.keep("a", before)
    assert float(connect(daemon)["@later"].mean()) == 2
    daemon.process.terminate()
    daemon.process.wait()
    daemon.start()
    box = connect(daemon)
    assert list(box.kept()) == ["@a", "@empty", "@later"] and np.asarray(box["@a"]).tolist() == [2, 4]
    del box["@a"]
    assert "@a" not in box
