"""Big tensors, shared memory, streams and progress."""

import tracemalloc

import linalgd
import msgpack
import numpy as np
import pytest
from daemons import Daemon, wait_until
from differential import definite, sample
from linalgd import _framing, _progress


@pytest.fixture(scope="module")
def narrow():
    one = Daemon("[limits]\nmax_message = 16K\nreply_backlog = 64K\n")
    yield one
    one.stop()


def test_tensors_past_max_message(narrow, connect):
    box, x = connect(narrow), sample((3, 70, 50))
    for view in [x, x.T, x.swapaxes(1, 2), x[:, ::2, ::-1], x.astype(">f4"), x.reshape(1, -1)[:, ::2], x > 0]:
        np.testing.assert_array_equal(box.put(view), view)
    np.testing.assert_array_equal(box.put(x, "f4"), x.astype("f4"))
    np.testing.assert_array_equal(box.run("concatenate", *x[:, :20]), np.concatenate(x[:, :20]))
    q, r = box.run("qr", x)
    np.testing.assert_allclose(q @ r, x)
    box.keep("@x", x)
    np.testing.assert_array_equal(box["@x"], x)
    many = [box.eye(1) for _ in range(3000)]
    del many
    assert len(box._session.ask("list", {})["tensors"]) == 1


@pytest.mark.parametrize("size", [10, 100_000, 3_000_000])
def test_an_array_may_change_once_it_is_put(box, size):
    for x in [np.ones(size), box.shared(size)]:
        x[:] = 1
        a, b = box.put(x), box.zeros(size) + x
        x[:] = 2
        assert float(a.sum()) == float(b.sum()) == size


def test_big_transfers_make_no_copies(daemon, connect):
    box, x = connect(daemon), np.arange(2000 * 2000.0).reshape(2000, 2000)
    out = np.empty_like(x)
    tracemalloc.start()
    try:
        box.put(x.T).get(out)
        assert out[0, 1] == 2000
        box.run("negative", x, out=out)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 2 and np.array_equal(out, -x)


@pytest.mark.parametrize("step", [1, 7, 50, 70_000])
def test_data_land_however_the_bytes_are_split(step):
    data, target = bytes(range(256)) * 300, memoryview(bytearray(76_800))
    stream = msgpack.packb([1, 4, None, None]) + msgpack.packb([1, 5, None, {"shape": [1], "data": data}]) * 2
    reader, messages, at = _framing.Reader({5: target}.get), [], 0
    while at < len(stream):
        count = min(step, len(reader.room), len(stream) - at)
        reader.room[:count] = stream[at : at + count]
        messages += reader.advance(count)
        at += count
    assert [message[1] for message in messages] == [4, 5, 5]
    assert all(message[3].get("data", target) == data for message in messages[1:])
    assert step < 50 or "data" not in messages[1][3]


def test_writing_never_deadlocks_with_unread_replies(narrow, connect):
    box, x = connect(narrow), np.ones((4000, 8, 8))
    slices = box.stream("inv", box.put(np.eye(8) * x))
    total = box.zeros(())
    for _ in range(1500):
        total += 1
    assert float(box.put(x).mean() + total) == 1501
    assert sum(len(one.outputs) for one in slices) == 4000


def test_shared_memory_bypasses_the_socket(narrow):
    with linalgd.connect(narrow.address) as box:
        a, out = box.shared((2, 200, 200)), box.shared((200, 200))
        a[:] = sample(a.shape)
        link = box._session.link
        before = link._last_id
        box.run("matmul", a[0], a[1].T, out=out)
        np.testing.assert_allclose(out, a[0] @ a[1].T, atol=1e-10)
        np.testing.assert_array_equal(box.put(a[1]).get(out), a[1])
        assert link._last_id - before <= 4
        box.run("negative", out, out=out)
        np.testing.assert_array_equal(out, -a[1])
        np.testing.assert_array_equal(box.run("negative", a[0, 0, 1:]), -a[0, 0, 1:])
        user = box.hello["user"]
        assert narrow.memory_of(user) >= a.nbytes
        del a, out
        wait_until(lambda: narrow.memory_of(user) < 100_000)


def test_a_big_shared_input_is_copied_before_submit_returns_and_not_sent(narrow):
    uploads = []
    with linalgd.connect(narrow.address, progress=lambda *event: uploads.append(event)) as box:
        x = box.shared(100_000)
        x[:] = 1
        result = box.submit("add", x, box.put(np.ones(1)))
        x[:] = 7
        assert not uploads
        assert (np.asarray(result) == 2).all()


def test_shared_memory_is_ordinary_elsewhere(daemon, box, connect):
    far = connect(daemon)
    for x in [far.shared(4), box.shared(4)]:
        assert far.run("add", x, 1, out=x).tolist() == [1] * 4


def test_streams(narrow, connect):
    events = []
    box, batch = connect(narrow, progress=lambda *event: events.append(event)), definite((2, 300, 4, 4))
    batch[1, 5] *= -1
    slices = list(box.stream("cholesky", batch, check=False))
    assert [one.offset for one in slices] == np.cumsum([0] + [len(one.outputs) for one in slices])[
        :-1
    ].tolist()
    factors = np.concatenate([one.outputs for one in slices])
    np.testing.assert_allclose(factors[:300], np.linalg.cholesky(batch[0]))
    assert [one.offset + one.report.info.argmax() for one in slices if one.report.info is not None] == [305]
    assert len(slices) > 1 and events[-1] == ("matrices", 600, 600)
    with pytest.raises(np.linalg.LinAlgError, match="305"):
        list(box.stream("cholesky", batch))


def test_a_stream_with_a_batch_of_vectors(box):
    (part,) = box.stream("add_diagonal", np.zeros((2, 3, 1, 1)), np.arange(6.0).reshape(2, 3, 1))
    assert part.outputs.ravel().tolist() == list(range(6))


def test_a_dropped_stream_is_cancelled(start_daemon, connect):
    daemon = start_daemon()
    box = connect(daemon)
    box.stream("eig", box.random((400, 100, 100)))
    wait_until(lambda: daemon.status()["jobs"]["failed"] == 1)


def test_progress(narrow, connect):
    events = []
    np.asarray(connect(narrow, progress=lambda *event: events.append(event)).put(np.ones(10_000)))
    for what in ("upload", "download"):
        done = [event[1] for event in events if event[0] == what]
        assert len(done) > 3 and done == sorted(done) and (done[0], done[-1]) == (0, 80_000)


def test_the_bar_shows_only_long_tasks(capsys, monkeypatch):
    bar, clock = _progress.Bar(), iter([10, 10.1, 10.2, 20, 21, 22])
    monkeypatch.setattr(_progress.time, "monotonic", lambda: next(clock))
    for done in (0, 1024, 2048) * 2:
        bar("upload", done, 2048)
    monkeypatch.undo()
    drawn = [line.strip() for line in capsys.readouterr().err.split("\r")]
    assert drawn == [
        "",
        f"upload [{'#' * 15:30}] 1.0 KiB of 2.0 KiB",
        f"upload [{'#' * 30}] 2.0 KiB of 2.0 KiB",
    ]


def test_a_loop_that_never_waits_needs_no_more_memory_than_one_that_does(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 3M"))
    w, x = box.put(np.eye(250) / 2), box.eye(250)
    for step in range(100):
        x = w @ x + (box.eye(250) if step % 10 else np.eye(250))
    np.testing.assert_allclose(np.asarray(x), 2 * np.eye(250))
