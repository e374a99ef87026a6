"""A function that can raise does so at once, and a pipelined failure that nothing raises warns."""

import asyncio
import gc
import inspect
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import linalgd
import numpy as np
import pytest
from differential import lines
from linalgd import errors

NAMES = {"np": np, "la": np.linalg, "s": linalgd}


@pytest.fixture
def warned():
    """Gives the warnings so far."""
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught


def failed(array):
    """Lets a job fail without raising its error."""
    array.box._session.link.drive(None, goal=array._cell.value.call)
    return array


@pytest.mark.parametrize(
    "expression",
    lines("""
    la.cholesky(zero); la.solve(zero, [1, 1]); la.inv(zero); la.matrix_power(zero, -2); la.eig(nan)
    la.eigvals(nan); la.eigh(nan); la.eigvalsh(nan); la.svd(nan); la.lstsq(nan, [1, 1]); la.pinv(nan)
    la.matrix_rank(nan); la.cond(nan); la.norm(nan, 2); la.qr(nan); la.det(nan); la.slogdet(nan)
    s.cho_factor(zero); s.cho_solve((zero, True), [1, 1]); s.lu_solve((zero, [0, 1]), [1, 1])
    s.solve_triangular(zero, [1, 1]); s.solve_triangular(zero, [1, 1], check_finite=False)
    """),
)
def test_a_function_raises_its_own_failure(box, expression, warned):
    with pytest.raises(np.linalg.LinAlgError):
        eval(expression, {**NAMES, "zero": box.zeros((2, 2)), "nan": box.full((2, 2), np.nan)})
    box.close()
    assert not warned


def test_a_jitter_loop_retries(box):
    a = box.put([[1, 1], [1, 1 - 1e-6]])
    for jitter in 10.0 ** np.arange(-9, 0):
        try:
            np.linalg.cholesky(a + jitter * np.eye(2))
            break
        except np.linalg.LinAlgError:
            pass
    assert jitter == pytest.approx(1e-6)


def raises_at_once(box):
    try:
        factor = np.linalg.cholesky(-box.eye(2))
    except np.linalg.LinAlgError:
        return True
    with pytest.raises(errors.NotPositiveDefiniteError):
        factor.wait()
    return False


def test_pipelining_is_for_one_thread_box_and_block(daemon, box, connect):
    with box.pipelined(), ThreadPoolExecutor(1) as pool:
        with box.pipelined():
            pass
        assert not raises_at_once(box)
        assert pool.submit(raises_at_once, box).result() and raises_at_once(connect(daemon))
    assert raises_at_once(box)


def test_pipelining_is_for_one_task(box):
    async def pipelined():
        with box.pipelined():
            await asyncio.sleep(0)
            return raises_at_once(box)

    async def plain():
        return raises_at_once(box)

    async def both():
        return await asyncio.gather(pipelined(), plain())

    assert asyncio.run(both()) == [False, True]


def test_a_dropped_failure_warns_once_when_nothing_can_raise_it(box, warned):
    line = inspect.currentframe().f_lineno + 1
    w, v = box.submit("eigh", box.full((2, 2), np.nan))
    later = failed((v * w + v).sum())
    box.status()
    del w, v
    assert not warned
    del later
    (warning,) = warned
    assert (warning.category, warning.filename, warning.lineno) == (
        errors.UnseenFailureWarning,
        __file__,
        line,
    )
    assert "not_finite" in str(warning.message) and "in eigh" in str(warning.message)
    box.close()
    assert len(warned) == 1


def test_failures_that_something_downstream_raises_do_not_warn(box, warned):
    first, second = (failed(box.submit(op, box.zeros((2, 2)))) for op in ("inv", "cholesky"))
    total = first + second
    del first, second
    with pytest.raises(np.linalg.LinAlgError):
        total.get()
    total + 1
    box.close()
    assert not warned


def test_a_refused_upload_warns_once(start_daemon, connect, warned):
    box = connect(start_daemon("[limits]\nuser_memory = 32M\n"))
    failed(box.put(np.zeros(1 << 23)) + 1)
    box.close()
    assert ["in put" in str(one.message) for one in warned] == [True]


def test_close_warns_of_failures_but_not_of_the_work_that_it_cancels(box, warned):
    held = failed(box.submit("inv", box.zeros((2, 2))))
    channel = box.channel(lambda x: (x + 1, None), state=0.0)
    channel.feed(repeat=10**9)
    channel.close(discard=True)
    box.stream("svd", box.random((50, 200, 200), seed=1))
    a = box.full((1500, 1500), 1 / 1500)
    for _ in range(100):
        a @= a
    box.close()
    del held, a, channel
    assert ["in inv" in str(one.message) for one in warned] == [True]


@pytest.mark.parametrize("ending", ["", "del a", "del a, box", "box.close()", "os.fork() and os.wait()"])
def test_a_program_that_ends_is_warned(daemon, ending):
    program = f"""import os, linalgd
box = linalgd.connect({daemon.address!r})
a = box.submit("inv", [[0.0]])
linalgd._link._CLOSING_SECONDS = 30
{ending}"""
    ended = subprocess.run(
        [sys.executable, "-B", "-Walways", "-c", program], capture_output=True, env=os.environ
    )
    assert ended.returncode == 0 and ended.stderr.count(b"<string>:3: UnseenFailureWarning") == 1


def test_a_failed_item_that_is_not_taken_warns(box, warned):
    line = inspect.currentframe().f_lineno + 1
    with box.channel(lambda s, a: (s + np.linalg.inv(a), None), [[1.0]], state=[[0.0]]) as stateful:
        stateful.feed([[0.0]])
    assert [one.lineno for one in warned] == [line] and "in inv" in str(warned[0].message)
    with box.channel(np.linalg.inv, [[1.0]]) as channel:
        channel.feed([[0.0]])
        channel.feed([[0.0]])
    with pytest.raises(errors.SingularError):
        next(channel)
    assert len(warned) == 1
    del channel, stateful
    assert len(warned) == 2


CHECKED = lines("""
s.cho_factor(bad, **how)[0]; s.cho_solve((bad, False), good, **how); s.cho_solve((good, True), bad, **how)
s.lu_solve((good, [0, 1]), bad, **how); s.solve_triangular(bad, good, **how); s.lu_factor(bad, **how)[0]
s.solve_triangular(good, bad, **how)
""")


@pytest.mark.parametrize("expression", CHECKED)
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_check_finite(box, expression, value, warned):
    def evaluate(bad, **how):
        return eval(expression, {**NAMES, "good": box.eye(2), "bad": bad, "how": how})

    near = np.array([[1e308, 0], [value, 1e308]]) / 4
    for bad in [box.put(near), near][: 2 if "good" in expression else 1]:
        with pytest.raises(ValueError, match="^array must not contain infs or NaNs$") as caught:
            evaluate(bad)
        assert type(caught.value) is ValueError
        assert evaluate(bad, check_finite=False).get().shape == (2, 2)
    with box.pipelined():
        result, fine = evaluate(box.put(near)), evaluate(box.put(np.triu(near)))
    with pytest.raises(errors.NotFiniteError, match="in check_finite"):
        result.get()
    np.testing.assert_array_equal(fine, evaluate(box.put(np.triu(near))))
    with box.channel(evaluate, near) as channel, pytest.raises(ValueError, match="in check_finite"):
        list(channel.map([np.eye(2), near]))
    box.close()
    assert not warned


def test_lu_factor_warns_of_a_singular_matrix(box):
    with pytest.warns(
        RuntimeWarning, match=r"^Diagonal number 2 is exactly zero\. Singular matrix\.$"
    ) as caught:
        lu, _ = linalgd.lu_factor(box.put([[1.0, 2.0], [2.0, 4.0]]))
    assert lu.tolist() == [[2, 4], [0.5, 0]] and caught[0].filename == __file__
    if scipy := sys.modules.get("scipy.linalg"):
        assert caught[0].category is scipy.LinAlgWarning


def test_lu_factor_fails_where_finite_input_gives_no_factors(box):
    a = box.put([[1e308, 1e308], [-1e308, 1e308]])
    with pytest.raises(np.linalg.LinAlgError, match="overflow"):
        linalgd.lu_factor(a)
    with box.pipelined(), pytest.raises(errors.NotFiniteError):
        linalgd.lu_factor(a)[0].wait()


def test_an_error_tells_which_matrix_failed(box):
    batch = np.stack([np.eye(2), np.eye(2), -np.eye(2)])
    with pytest.raises(np.linalg.LinAlgError) as raised:
        box.run("cholesky", batch)
    assert raised.value.batch_index == 2
    with pytest.raises(np.linalg.LinAlgError) as raised:
        np.asarray(box.submit("cholesky", batch[1:]) + 1)
    assert raised.value.batch_index == 1
    with pytest.raises(LookupError) as raised:
        box["@missing"]
    assert raised.value.batch_index is None
