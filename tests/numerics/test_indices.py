"""What the conformance suite leaves out of the ops on indices, and of arange and linspace."""

import numpy as np
import pytest
from hard_matrices import normal


def assert_same(got, right):
    assert got.dtype == right.dtype
    np.testing.assert_array_equal(got, right, strict=True)


def large(daemon, size):
    """Enough for the CPU's threads to share. The simulator gets less."""
    return size if daemon.is_cpu else size // 100


@pytest.mark.parametrize("shape", [(10,), (10, 3), (7, 40), (600_000,)])
def test_repeated_indices_are_taken_in_order(daemon, run, shape):
    rng = np.random.default_rng(0)
    labels = (rng.random(large(daemon, 2_000_000) // np.prod(shape[1:], dtype=int)) ** 9 * shape[0]).astype(
        int
    )
    values = normal(labels.shape + shape[1:])
    columns = values.reshape(len(labels), -1).T
    sums = np.stack([np.bincount(labels, column, shape[0]) for column in columns], -1).reshape(shape)
    assert_same(run("scatter", np.zeros(shape), values, labels, combine="add"), sums)
    last = np.zeros(shape)
    last[labels] = values
    assert_same(run("scatter", np.zeros(shape), values, labels), last)


def test_many_labels_are_counted(daemon, run):
    labels = np.random.default_rng(0).integers(-10, 10, large(daemon, 2_000_000))
    counts = run("scatter", np.arange(10), 1, labels, combine="add")
    assert_same(counts, np.bincount(labels % 10) + np.arange(10))


def test_a_mask_is_listed_past_one_round_of_blocks(daemon, client, run):
    size = large(daemon, 34_000_000)
    places = np.array([5, size // 2, size - 70_000, size - 1])
    client.run("full", options={"shape": [size], "dtype": "bool"}, keep=["mask"])
    client.run("scatter", "mask", 1, places, keep=["mask"])
    assert_same(run("nonzero", "mask")[0], places)


def test_a_sparse_sum_of_halves_is_rounded_once(run):
    ones, zeros = np.ones(3000, "f2"), np.zeros(3000, int)
    assert run("sparse_to_dense", zeros, ones, shape=[1], validate=False, duplicates="sum") == 3000
    assert run("scatter", np.zeros(1, "f2"), ones, zeros, combine="add") == 2048  # as np.add.at


def test_indices_that_broadcast_to_nothing_are_not_checked(run):
    assert run("gather", np.zeros((2, 3)), np.array([7]), np.zeros(0, int)).shape == (0,)


def test_an_empty_result_takes_only_the_time_to_check_each_index(client, run):
    rows, columns, x = np.zeros((300_000, 1), "i4"), np.zeros(300_000, "i4"), np.zeros((1, 2, 0))
    assert run("gather", x, rows, columns).shape == (300_000, 300_000, 0)
    columns[-1] = 2
    assert "index 2 is out of bounds for axis 1" in str(
        client.refusal(client.start("gather", x, rows, columns))
    )


@pytest.mark.parametrize("dtype, name", [("f2", "f16"), ("f4", "f32"), ("f8", "f64")])
@pytest.mark.parametrize("start, stop", [(0, 1), (0.1, 7.3), (1000.3, -3), (0, 1e-321)])
def test_sequences_have_numpys_bits(run, dtype, name, start, stop):
    for count, endpoint in [(1, True), (2, True), (1237, True), (1237, False)]:
        got = run("linspace", count=count, start=start, stop=stop, endpoint=endpoint, dtype=name)
        assert_same(got, np.linspace(start, stop, count, endpoint, dtype=dtype))
    step = (stop - start) / 101
    right = np.arange(start, stop, step, dtype)
    assert_same(run("arange", count=len(right), start=start, step=step, dtype=name), right)


def test_an_integer_arange_is_exact_to_the_ends_of_64_bits(run):
    top = 2**64 - 1
    assert run("arange", count=3, start=top, step=-(2**63) + 1, dtype="u64").tolist() == [top, 2**63, 1]
    assert run("arange", count=2, start=-(2**63), step=top, dtype="i64").tolist() == [-(2**63), 2**63 - 1]


ONE, SQUARE = np.zeros(1, int), np.zeros((3, 3))
REFUSALS = [
    ("gather", [SQUARE, ONE, ONE], {"axis": 1}, "too many indices for x of shape [3, 3]"),
    ("gather", [np.zeros(()), ONE], {}, "axis 0 is out of range"),
    ("gather", [SQUARE, np.zeros((1,) * 8, int)], {}, "would have 9 dimensions"),
    ("gather", [SQUARE, np.zeros(2, int), np.zeros(3, int)], {}, "do not broadcast"),
    ("gather", [SQUARE, np.zeros(1)], {}, "must have dtype i32 or i64"),
    ("gather", [SQUARE, np.array([0, 4, 5]), np.array([-9])], {}, "index 4 is out of bounds for axis 0"),
    ("scatter", [SQUARE, np.zeros(2), ONE], {}, "does not broadcast to the shape [1, 3]"),
    ("take_along_axis", [SQUARE, ONE], {}, "must have as many dimensions"),
    ("take_along_axis", [SQUARE, np.zeros((2, 1), int)], {}, "do not broadcast on axis 0"),
    ("compress", [SQUARE, np.ones((3, 2), bool)], {}, "on axis 1: the sizes are 2 and 3"),
    ("compress", [np.zeros((1,) * 8), np.ones((), bool)], {}, "would have 9 dimensions"),
    ("arange", [], {"count": 2, "step": 0.5, "dtype": "i32"}, "step must be an integer"),
    ("arange", [], {"count": 2, "start": -1, "dtype": "u8"}, "start: the number -1 does not fit"),
    ("arange", [], {"count": 2**63 - 1, "step": 2**64 - 1, "dtype": "u64"}, "the last element"),
    ("linspace", [], {"count": 2, "stop": [1, 1]}, "stop: the complex number"),
]


def test_bad_arguments_are_refused_with_their_cause(client):
    for op, inputs, options, cause in REFUSALS:
        refusal = client.refusal(client.start(op, *inputs, options=options))
        assert refusal.code == "invalid_argument"
        assert cause in str(refusal)


@pytest.mark.parametrize("op, values", [("gather", []), ("scatter", [1])])
def test_indices_that_broadcast_past_any_size_are_refused(client, op, values):
    client.run("copy", ONE, keep=["index"])
    indices = [{"name": "index", "shape": shape, "strides": [0, 0]} for shape in ([2**40, 1], [1, 2**40])]
    assert client.refusal(client.start(op, SQUARE, *values, *indices)).code == "too_large"
