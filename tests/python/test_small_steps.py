"""What a loop of tiny ops costs, in counts, and that the short cuts for it change no result."""

import sys

import numpy as np
import pytest
from daemons import wait_until
from linalgd.scipy import linalg


def names_held(box):
    return len(box._session.ask("list", {})["tensors"])


def test_a_step_of_power_iteration_takes_few_calls_and_one_send(box):
    a, v, calls, sends = box.put([[2.0, 1.0], [1.0, 2.0]]), box.put([1.0, 0.0]), [], []

    def count(frame, event, function):
        if event == "call":
            calls.append(frame.f_code.co_name)
        elif event == "c_call" and function.__name__ == "send":
            sends.append(function)

    for step in range(60):
        sys.setprofile(count if step >= 10 else None)
        try:
            u = a @ v
            length = np.linalg.norm(u)
            v = u / length
            found = float(length)
        finally:
            sys.setprofile(None)
    assert abs(found - 3) < 1e-12
    assert len(sends) < 50 * 2 and len(calls) < 50 * 150


def test_a_scalar_counts_as_a_download_only_if_it_is_fetched(box):
    a = box.put([1.0, 2.0])
    with box.profile(quiet=True) as profile:
        total = a.sum()
        a.max().wait()
        assert (float(total), float(total)) == (3, 3)
    assert (profile.downloads, profile.bytes_down) == (1, 8)


def test_a_scalar_that_changes_after_its_job_is_fetched_anew(box):
    total = box.ones(3).sum()
    total.wait()
    total[None][0] = 5
    assert float(total) == 5
    with box.channel(lambda state: (state + 1, None), state=box.ones(3).sum()) as channel:
        channel.feed()
    assert float(channel.close()) == 4


def test_small_arrays_are_freed_while_only_jobs_are_sent(start_daemon, connect):
    daemon = start_daemon("[limits]\nuser_memory = 256M\n")
    box, waiting = connect(daemon), []
    for _ in range(300):
        box.ones(500).wait()
        waiting.append(len(box._session.link.deferred.crumbs))
    assert 0 < max(waiting) < 20
    wait_until(lambda: daemon.memory_of("ada") < 4000)
    assert not names_held(box)


@pytest.mark.parametrize("job", [lambda a: (a + 1).wait(), np.linalg.cholesky], ids=["tiny", "matrix"])
def test_under_a_small_quota_the_next_job_has_the_room_of_small_arrays(start_daemon, connect, job):
    box, small = connect(start_daemon("[limits]\nuser_memory = 1M\n")), []
    a = box.eye(40)
    with pytest.raises(MemoryError):
        while True:
            small.append(box.ones(500))
            small[-1].wait()
    del small[-12:]
    job(a)


def test_tiny_jobs_leave_though_nothing_follows_them(start_daemon, connect):
    daemon = start_daemon()
    box = connect(daemon)
    for count in (1, 2):
        kept = box.ones(3).sum()
        wait_until(lambda count=count: daemon.status()["jobs"]["done"] == 2 * count)
    assert float(kept) == 3


def test_a_tiny_job_that_cannot_be_packed_fails_at_once_and_alone(box):
    a = box.ones(3)
    with pytest.raises(OverflowError):
        box.zeros((0, 2**70))
    assert float(a.sum()) == 3


@pytest.mark.parametrize(
    ("call", "op"),
    [
        (lambda a, v, _: linalg.block_diag(a, v, a), "block_diagonal"),
        (lambda a, v, _: linalg.toeplitz(v), "toeplitz"),
        (lambda a, v, _: linalg.norm(a), "norm"),
        (lambda a, v, pivots: linalg.lu_solve((a, pivots), v), "lu_solve"),
        (lambda a, v, _: linalg.solve_triangular(a, v), "triangular_solve"),
    ],
)
def test_scipys_cheap_functions_are_one_job(box, call, op):
    arrays = box.eye(3), box.ones(3), box.arange(3, dtype="i4")
    call(*arrays)  # its inputs pass check_finite once
    with box.profile(quiet=True) as profile:
        call(*arrays).wait()
    assert profile.ops == [op] and profile.round_trips <= 1


def test_more_blocks_than_a_job_takes(box):
    np.testing.assert_array_equal(linalg.block_diag(*box.arange(1100)), np.diag(np.arange(1100)))
