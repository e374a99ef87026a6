"""What a loop of tiny ops costs, in counts, and that the short cuts for it change no result."""

import sys

import numpy as np
from daemons import wait_until


def names_held(box):
    return len(box._session.ask("list", {})["tensors"])


def test_a_step_of_power_iteration_takes_few_calls_and_one_send_for_each_job(box):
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
    assert len(sends) <= 50 * 4 and len(calls) <= 50 * 170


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
    daemon = start_daemon("[limits]\nuser_memory = 2M\n")
    box = connect(daemon)
    for _ in range(1000):
        box.ones(1000).wait()
    wait_until(lambda: daemon.memory_of("ada") < 8000)
    assert not names_held(box)
