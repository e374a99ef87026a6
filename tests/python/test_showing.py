"""What `print` and a notebook show of an array, and what `box.profile()` tells of a program."""

import html
import inspect

import numpy as np
import pytest
from differential import sample

OPTIONS = [{}, {"edgeitems": 1, "threshold": 5}, {"precision": 2, "linewidth": 30}]
OPTIONS += [{"threshold": 10**6}, {"formatter": {"all": "<{}>".format}}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_print_shows_what_numpy_would(box, options):
    shapes = [(), (0, 3), (5,), (1001,), (7, 200), (40, 40), (6, 8, 30), (2, 1, 2, 2, 1, 2, 9, 8)]
    for shape, dtype in zip(shapes * 2, ["float64", "complex64", "bool", "int32", "float32"] * 4):
        x = sample(shape, dtype)
        if x.size > 1000 and dtype != "bool":
            x[tuple(3 if n > 6 else 0 for n in shape)] = 10**9  # unseen, so it has no say in the format
        a = box.put(x)
        with np.printoptions(**options):
            assert (str(a), f"{a.T}") == (str(x), str(x.T)), (shape, dtype)
            assert f"<pre>{html.escape(str(x))}</pre>" in a._repr_html_()


def test_print_fetches_only_the_corners(box):
    a = box.random((1000, 1000))
    with box.profile(quiet=True) as profile:
        str(a[::-1].T)
    assert (profile.round_trips, profile.bytes_down) == (1, 7 * 7 * 8)
    with np.printoptions(edgeitems=0):
        assert str(box.arange(2000)) == "[... 1999]"


def test_an_array_without_numbers_shows_its_state(box):
    shown = []
    with box.pipelined():
        failed = np.linalg.cholesky(-box.eye(40))
    assert "failed in cholesky" in str(failed) and "failed in cholesky" in failed._repr_html_()
    box.channel(lambda x: shown.append(str(x)) or x, np.ones((40, 40))).close()
    assert "channel" in shown[0]
    a = box.eye(2)
    box.close()
    assert "disconnected" in str(a) and "disconnected" in a._repr_html_()


def test_a_profile_counts_jobs_and_bytes_by_line(box, capsys):
    with box.profile() as profile:
        first = inspect.currentframe().f_lineno
        a = box.put(np.ones((1000, 1100)))
        product = a[:10] @ a.T
        float(product.sum())
        np.asarray(a)
        box.run("matmul", np.eye(2), np.eye(2))
        box.submit("matmul", product, product.T)
    box.run("negative", np.ones(2))
    assert [op for op in profile.ops if op == "matmul"] == ["matmul"] * 3 and len(profile.jobs) == 4
    assert all(job.device == "cpu" and not job.error for job in profile.jobs)
    assert (
        0 < profile.jobs[0].compute_seconds < profile.seconds and 0 < profile.wait_seconds < profile.seconds
    )
    lines = {line.number - first: line for line in profile.lines if line.file == __file__}
    counts = {at: (one.jobs, one.bytes_up, one.downloads, one.bytes_down) for at, one in lines.items()}
    assert counts == {
        1: (0, a.nbytes, 0, 0),
        2: (1, 0, 0, 0),
        3: (1, 0, 1, 8),
        4: (0, 0, 1, a.nbytes),
        5: (1, 64, 1, 32),
        6: (1, 0, 0, 0),
    }
    assert [lines[at].round_trips for at in range(2, 7)] == [0, 1, 1, 1, 0]
    report = capsys.readouterr().err
    assert report == f"{profile}\n" and "4 jobs" in report and "in 3 downloads" in report
    assert f"test_showing.py:{first + 4}" in report and "np.asarray(a)" in report


def test_a_profile_has_failed_jobs_and_channels(box, capsys):
    with box.profile(quiet=True) as outer, box.channel(lambda x: -x, np.ones(3)) as channel:
        with pytest.raises(np.linalg.LinAlgError), box.profile(quiet=True) as inner:
            box.run("cholesky", -np.eye(2))
        assert len(list(channel.map([np.ones(3)] * 5))) == 5
    assert (
        inner.ops == ["cholesky"]
        and "not_positive_definite" in inner.jobs[0].error
        and "failed" in str(inner)
    )
    assert (outer.channel_items, outer.bytes_up, outer.bytes_down) == (5, 32 + 120, 120)
    assert capsys.readouterr().err == ""
