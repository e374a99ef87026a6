import inspect
import itertools

import numpy as np
import pytest
from differential import definite, lines, sample
from linalgd import errors


def test_map_gives_results_in_order(box):
    a, bias, items = definite((3, 3)), sample((3,)), sample((700, 3))
    far = box.put(a)
    with box.channel(lambda b: np.linalg.solve(far, b) + bias, items[0]) as channel:
        far *= 0
        np.testing.assert_allclose(list(channel.map(items)), np.linalg.solve(a, items.T).T + bias)
        assert len(list(itertools.islice(channel.map(itertools.repeat(items[0])), 5))) == 5


def test_feeding_past_the_window_before_reading(start_daemon, connect):
    box = connect(start_daemon("[limits]\nreply_backlog = 64K\n"))
    channel = box.channel(lambda x, scale: (x * scale, x.sum()), np.zeros(500), 1.0)
    count = channel._window + 50
    for scale in range(count):
        channel.feed(np.ones(500, "f4"), scale)
    assert [(x[0], total) for x, total in channel] == [(scale, 500) for scale in range(count)]
    channel.feed(box.full(500, 2.0), 1)
    assert next(channel)[1] == 1000


@pytest.mark.parametrize(
    "step",
    [
        lambda s, x: ((s[1], s[0] + s[1] * x), s[0]),
        lambda s, x: ((s[1], s[0]), (x, s[1])),
        lambda s, x: ((s[0] + x,) * 2, s[0] * s[1]),
        lambda s, x: ((x, s[1]), s[0] - s[1]),
        lambda s, x: ((s[0].__iadd__(x), s[1] * s[0]), s[0]),
        lambda s, x: ((s[0][::-1], s[1].__setitem__(0, s[0][0] * x[0]) or s[1]), s[1][None] + s[0][0]),
        lambda s, x: ((s[0] + 1, s[0][None][0] * np.exp(x)), np.exp(s[0] + 1).sum() + s[1][0]),
        lambda s, x: ((s[1] + 1, s[0] * 2), None),
        lambda s, x: ((np.ones(1), s[0] + s[1]), np.zeros(1)),
    ],
)
def test_state_behaves_as_in_a_loop(box, step):
    state, items = (np.array([1.0]), np.array([2.0])), sample((4, 1))
    start = box.put(state[0])
    with box.channel(step, items[0], state=(start, state[1])) as channel:
        got = list(channel.map(items, repeat=3))
    for item, result in zip(items, got):
        for _ in range(3):
            state, expected = step(tuple(one.copy() for one in state), item)
        assert result is expected is None or np.allclose(result, expected)
    np.testing.assert_allclose([np.asarray(one) for one in channel.close()], state)
    assert start.item() == 1


def test_a_failed_item_changes_nothing(box):
    line = inspect.currentframe().f_lineno + 1
    with box.channel(lambda s, a: (s + np.linalg.inv(a + 0), s), [[1.0]], state=[[0.0]]) as channel:
        for value in (1, 0, 2):
            channel.feed([[value]])
        assert next(channel) == 0
        with pytest.raises(errors.SingularError, match=f"in inv, from .* line {line}\n  in item 1, from"):
            next(channel)
    assert list(channel) == [1] and channel.close().item() == 1.5


def test_noise_is_fresh_for_each_item_unless_it_has_a_seed(box):
    outside = box.random(4)

    def step(x):
        return x + box.random(4), box.submit("random", shape=4), box.random(4, seed=1), outside

    with box.channel(step, np.zeros(4)) as channel:
        first, second = channel.map(np.zeros((2, 4)))
    assert [np.array_equal(*pair) for pair in zip(first, second)] == [False, False, True, True]
    np.testing.assert_array_equal([box.random(4, seed=seed).get() for seed in channel.seeds], second[:2])
    with pytest.raises(TypeError, match="the same numbers"):
        box.channel(lambda x: x + box.run("random", shape=4), np.zeros(4))


def test_map_gives_only_its_own_results(box):
    with box.channel(np.negative, 1.0) as channel:
        channel.feed(1)
        assert list(channel.map([2, 3])) == [-2, -3] and list(channel) == [-1]


def test_an_exception_cancels_no_item(box):
    with pytest.raises(KeyError), box.channel(lambda x: (x + 1, None), state=0.0) as channel:
        channel.feed(repeat=5000)
        raise KeyError
    assert channel.close().item() == 5000


def test_shapes_are_fixed_unless_freed(box):
    with pytest.raises(ValueError, match=r"shape \(2,\), not \(3,\)"):
        box.channel(np.mean, np.zeros(2)).feed(np.zeros(3))
    with box.channel(
        lambda _, x: (x * 2, x.sum()), np.zeros(2), state=np.zeros(2), any_shape=True
    ) as channel:
        assert list(channel.map([np.ones(3), np.ones(5)])) == [3, 5]
    assert channel.close().shape == (5,)


@pytest.mark.parametrize(
    "expression",
    lines("""
    a.T; a[:2]; a[1:, :-1]; a.sum(0); a[0, 0]; a.T[:2] * 2; a.reshape(-1); np.diagonal(a); (a * 1j).imag.T
    (a + 0)[...].__iadd__(a)
    np.exp(a - a.max(1, keepdims=True)).mean(); a.T @ a; np.trace(a); np.sort(a)[:, -1:]
    """),
)
def test_steps_that_suit_any_shape(box, expression):
    step, items = eval(f"lambda a: {expression}"), [sample(shape) for shape in [(2, 2), (4, 3), (1, 5)]]
    with box.channel(step, items[0], any_shape=True) as channel:
        for got, item in zip(channel.map(items), items):
            np.testing.assert_allclose(got, step(item))
            assert got.shape == step(item).shape


def test_a_view_that_suits_one_shape_refuses_others(box):
    with box.channel(lambda a: a[::2] + 1, np.zeros(4), any_shape=True) as channel:
        channel.feed(np.arange(4.0)), channel.feed(np.arange(6.0))
        assert next(channel).tolist() == [1, 3]
        with pytest.raises(errors.InvalidArgumentError):
            next(channel)


def test_a_step_may_index_and_assign(box):
    table, items = sample((3, 2)), sample((5, 3))
    far = box.put(table)

    def step(counts, x, table=far):
        scratch = np.zeros_like(table)
        scratch[x.argmin()] = x[:2]
        scratch[scratch < 0] = 9
        counts[x.argmax()] += table[x.argmax()]
        return counts, scratch[x.argsort()]

    counts = np.zeros((3, 2))
    with box.channel(step, items[0], state=counts) as channel:
        far[0] = 100
        for got, item in zip(channel.map(box.put(items)), items):
            np.testing.assert_array_equal(got, step(counts, item, table)[1])
    np.testing.assert_allclose(channel.close(), counts)


def test_discarding(box):
    channel = box.channel(lambda x: (x + 1, None), state=0.0)
    channel.feed(repeat=10**8)
    assert channel.close(discard=True).item() == 0
    with pytest.raises(errors.CancelledError):
        next(channel)
    with pytest.raises(ValueError, match="closed"):
        channel.feed()


def test_mistakes(box):
    leaked, outside = [], box.zeros(2)
    channel = box.channel(lambda x: leaked.append(x), 1.0)
    for mistake, message in [
        (lambda: leaked[0] + 1, "outside that step"),
        (lambda: box.channel(float, 1.0), "has no value"),
        (lambda: box.channel(outside.__iadd__, 1.0), "pass that as `state`"),
        (lambda: box.channel(lambda x: outside.__setitem__(0, x), 1.0), "pass that as `state`"),
        (lambda: box.channel(lambda x: x[x > 0], [1.0]), "shape of its result is not known"),
        (lambda: box.channel(lambda s: s, state=1.0), "the pair"),
        (lambda: box.channel(lambda s: (s * 1j, None), state=1.0), "into complex128"),
        (lambda: box.channel(lambda x: box.submit("exp", x, timeout=1), 1.0), "timeout of its own"),
        (lambda: channel.feed(1j), "opened for float64"),
        (lambda: channel.feed(1, 2), "1 arrays, not 2"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()


def test_an_item_past_max_message(start_daemon, connect):
    box, x = connect(start_daemon("[limits]\nmax_message = 16K\n")), np.ones(10_000)
    assert list(box.channel(np.sum, x).map([x, 2 * x])) == [10_000, 20_000]


def test_any_and_all_take_an_empty_item(box):
    with box.channel(lambda x: (x.any(), x.all()), np.zeros(2), any_shape=True) as channel:
        results = [tuple(map(bool, one)) for one in channel.map([[0.0, 1.0], [0.0], [2.0], np.zeros(0)])]
    assert results == [(True, False), (False, False), (True, True), (False, True)]
