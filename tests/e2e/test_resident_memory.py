"""Whatever users make and keep, the process never holds much more than host_memory."""

import numpy as np
import pytest
from daemons import SANITIZED
from wire import Refused

MIB = 2**20
BUDGET = 128 * MIB
CONFIG = f"[daemon]\ncpu_threads = 2\n[limits]\nhost_memory = {BUDGET}\nuser_memory = 4G\n"

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer has a heap of its own")


def make(client, name, size):
    return client.frame("run", op="full", options={"shape": [size // 8], "value": 1}, keep=[name])


def upload(client, name, size):
    return client.frame("put", name=name, tensor=np.ones(size // 8))


def fill(client, prefix, size, request=make):
    """Makes tensors until one is refused, and gives their names."""
    names = []
    while True:
        assert len(names) * size <= BUDGET
        batch = [f"{prefix}{len(names) + i}" for i in range(max(1, min(500, 4 * MIB // size)))]
        client.socket.sendall(b"".join(request(client, name, size) for name in batch))
        for number, name in enumerate(batch, client.last_id - len(batch) + 1):
            try:
                client.wait(number)
                names.append(name)
            except Refused as refusal:
                assert refusal.code == "quota_exceeded" and "would pass the limit" in refusal.message
        if names[-1:] != batch[-1:]:
            return names


def thin_out(client, names, keep_every):
    doomed = [name for i, name in enumerate(names) if i % keep_every]
    for first in range(0, len(doomed), 10_000):
        client.call("free", names=doomed[first : first + 10_000])


def assert_within_bound(daemon):
    assert daemon.kernel_figure("VmHWM") <= 1.1 * BUDGET + 64 * MIB


@pytest.mark.parametrize(
    "size, keep_every, request_",
    [(80_000, 100, make), (12_800, 100, upload), (16_392, 2, make)],
)
def test_what_small_tensors_leave_behind_is_there_for_big_ones(start_daemon, size, keep_every, request_):
    daemon = start_daemon(CONFIG)
    with daemon.connect() as client:
        names = fill(client, "small", size, request_)
        assert len(names) * size > 0.75 * BUDGET
        thin_out(client, names, keep_every)
        big = 16 * MIB
        assert (len(fill(client, "big", big, request_)) + 1) * big > 0.95 * BUDGET * (1 - 1 / keep_every)
        assert (client.get(names[0]) == 1).all()
        assert_within_bound(daemon)


def test_pages_that_a_few_tiny_tensors_hold_are_charged_until_they_go(start_daemon):
    daemon = start_daemon(CONFIG)
    with daemon.connect() as client:
        names = fill(client, "tiny", 1600, upload)
        thin_out(client, names, 3)
        fill(client, "big", 4 * MIB)
        assert_within_bound(daemon)
        thin_out(client, names[::3], len(names))
        assert len(fill(client, "more", 4 * MIB)) * 4 * MIB > 0.75 * BUDGET
        assert_within_bound(daemon)


def test_big_tensors_that_were_freed_make_way_for_small_ones(start_daemon):
    daemon = start_daemon(CONFIG)
    with daemon.connect() as client:
        for size in 40 * MIB, 12_800, 2 * MIB + 8:
            names = fill(client, "x", size)
            assert len(names) * size > 0.9 * BUDGET
            client.call("free", names=names)
        assert_within_bound(daemon)


def test_the_records_of_waiting_jobs_count(start_daemon):
    daemon = start_daemon(CONFIG)
    with daemon.connect() as client, daemon.connect() as other:
        assert len(fill(other, "big", 40 * MIB)) == 3
        client.promise("late", np.ones(1))
        while not client.replies:
            assert client.last_id < 2000
            client.start("concatenate", *["late"] * 1000)
            client.call("hello")
        assert "host memory" in client.refusal(min(client.replies)).message
        assert_within_bound(daemon)
