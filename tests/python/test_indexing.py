"""Indexing and assignment against NumPy."""

import itertools

import numpy as np
import pytest
from differential import DTYPES, check, lines, random, sample
from linalgd import errors

CUBE = np.arange(120).reshape(4, 5, 6)


def choice(options):
    return options[random.integers(len(options))]


def random_entry(extent):
    """As text, in which `far` may make an array remote."""
    bounds = [None, None, *range(-7, 8)]
    cut = f"slice({choice(bounds)}, {choice(bounds)}, {choice([None, 1, 2, 3, -1, -2, 9])})"
    number = random.integers(-extent, extent + 1)
    picks = random.integers(-extent, extent, choice([2, 2, (1, 2), (3, 1), 0])).tolist()
    mask = (random.random(choice([extent, extent, (5, 6)])) < 0.5).tolist()
    plain = [cut, cut, "slice(None)", "None", "...", f"{number}"]
    arrays = [f"far({number})", f"{picks}", f"far({picks}, int)", f"{mask}", f"far({mask})"]
    return choice([*plain, *plain, *arrays, *arrays, choice(["True", "False", "far(True)", "np.array(1)"])])


def compare(box, expression, *arrays):
    def assigned(a, key, values):
        a[key] = values
        return a

    def added(a, key, values):
        a[key] += values
        return a

    def numbered(like):
        return -np.arange(like.size).reshape(like.shape)

    names = dict(assigned=assigned, added=added, numbered=numbered)
    local_names = {**names, "far": lambda x, dtype=None: np.array(x, dtype)[()]}
    return check(box, expression, *arrays, local_names=local_names, remote_names={**names, "far": box.put})


@pytest.mark.parametrize(
    "form",
    lines("""
    a[KEY]; (a[KEY], a.__iadd__(1)); a.T[::-1].T[KEY]; assigned(a, KEY, -1); added(a, KEY, 1000)
    assigned(a, KEY, numbered(a[KEY])); assigned(a, KEY, a[KEY][..., ::-1]); assigned(a, KEY, far([7] * 6))
    """),
)
def test_random_keys(box, form):
    for _ in range(120):
        key = "".join(f"{random_entry(extent)}, " for extent in (4, 5, 6, 6)[: random.integers(5)])
        compare(box, form.replace("KEY", f"({key})"), CUBE)


@pytest.mark.parametrize(
    "key",
    lines("""
    []; [4]; [0.5]; 0.5; 'x'; range(2); [True]; np.zeros(4, bool); [1] * 520; far([0.5]); far(0.5); far([4])
    far([-5]); far([3], 'u8'); far([3], 'i1'); np.uint8([3]); [far(1), 2]; [[far(1)], [far(0)]]; (0, 0, 0, 0)
    (..., ...); ([0, 1], [0, 1, 2]); slice(far(1), far(3)); a > 50; a[..., 0] > 50; a[0] > 50; (0, a[0] > 9)
    (a[:, 0, 0] * 2.0).astype(int); (a[0, 0] / 2).astype(int); (a[0, 0, 2] / 2).astype(int); np.int64(2)
    np.zeros(0, bool); far(np.zeros((4, 0), bool)); far(np.zeros((3, 0), bool))
    ([0], ..., [0]); (slice(None), [0], ..., [0]); (0, slice(None), [1, 2]); slice(0, 1, 0); slice(0.5)
    """),
)
def test_odd_keys(box, key):
    compare(box, f"a[{key}]", CUBE)
    compare(box, f"assigned(a, {key}, 0)", CUBE)


def test_a_big_local_mask(box):
    x = sample((300, 200))
    for expression in lines("a[M]; a[:, M[0]]; assigned(a, M, 0); assigned(a, M, -a[M])"):
        compare(box, expression.replace("M", "(np.arange(60000).reshape(300, 200) % 3 > 0)"), x)


def test_what_is_assigned_is_converted_as_by_numpy(box):
    values = (
        "1; 2.5; True; 1j; np.float32(3); [1, 2]; far(2.5); far([1j, 2]); [far(1), 0.5]; np.ones((1, 1, 2))"
    )
    for dtype, value, key in itertools.product(DTYPES, lines(values), ["0", "[1, 0]", "far([True, False])"]):
        compare(box, f"assigned(a, {key}, {value})", sample((2, 2), dtype))
    for value in lines("np.nan; 2**70; 'x'; [1, 2, 3]; np.ones((2, 2))"):
        compare(box, f"assigned(a, 0, {value})", sample((2, 2), "int64"))


def test_a_row_that_a_remote_integer_picks_is_a_view(box):
    def program(a):
        row = a[a[:, 0].argmax()]
        before = row * 1
        row += 1
        a *= 2
        row[1:] = 0
        row[[0, 2]] -= 5
        row[::-1][row.argmin(), ...] += 7
        return a, row, before, row.reshape((1,) * 7 + (3,))

    check(box, "program(a)", sample((4, 3)), local_names=locals(), remote_names=locals())


@pytest.mark.parametrize(
    ("statement", "ops"),
    [
        ("a[order]", "gather"),
        ("a[np.arange(50)[::-1], order]", "gather"),
        ("a.T[order[:5], 1:]", "gather"),
        ("a[best, best]", "gather"),
        ("a[best][::2, None].sum()", "gather sum"),
        ("a[best][best] = 1", "scatter"),
        ("a[best].sum()", "gather sum"),
        ("a[(order + 1) % 50]", "evaluate gather"),
        ("a[np.clip(unknown, 0, 49)]", "evaluate gather"),
        ("a[uploaded]", "gather"),
        ("a[order] = a[0]", "scatter"),
        ("a[best] = 0", "scatter"),
        ("a[a > 0]", "greater compress"),
        ("a[a > 0] = 0; a.sum()", "evaluate"),
        ("a[1:][a[1:] > 0] = 1", "evaluate greater assign"),
        ("uploaded[0] = unknown[3]", "assign"),
    ],
)
def test_indices_of_a_known_range_never_wait(box, statement, ops):
    a = box.put(sample((50, 50)))
    names = {"np": np, "a": a, "order": a[0].argsort(), "best": a[0].argmax(), "uploaded": box.put([3, -50])}
    names["unknown"] = (a[0] * 100).astype(int)
    names["unknown"].wait()
    with box.profile(quiet=True) as profile:
        exec(statement, names)
    assert (" ".join(profile.ops), profile.round_trips) == (ops, 0)


def test_indices_of_an_unknown_range_wait_once(box):
    a, indices = box.put(sample((3,))), box.put([2.0, -3.0]).astype(int)
    with box.profile(quiet=True) as profile:
        a[indices], a[indices]
        a[indices] = 0
    assert profile.round_trips == 1
    indices[0] = 3
    with pytest.raises(IndexError, match="index 3 is out of bounds for axis 0 with size 3"):
        a[indices]


def test_in_a_pipeline_a_bad_index_fails_down_the_chain(box):
    a = box.put([1.0, 5.0])
    with box.pipelined(), box.profile(quiet=True) as profile:
        result = a[a.astype(int)] + 1
    assert not profile.round_trips
    with pytest.raises(IndexError, match=f'out of bounds.*\n  in gather, from File "{__file__}"') as caught:
        result.get()
    assert isinstance(caught.value, errors.InvalidArgumentError) and a.tolist() == [1, 5]


def test_a_list_of_remote_arrays_is_joined_in_the_daemon(box):
    check(box, "a + [a[1], a[0]], a * [[a[0, 0], 1], [2j, a[1, 1]]]", sample((2, 2)))
    check(box, "a + [a[0], a[0, 0]]", sample((2, 2)))
    a = box.put(np.arange(600))
    with box.profile(quiet=True) as profile:
        joined = box.put([a[at : at + 1] for at in range(600)][::-1])
    assert not profile.round_trips and joined.tolist() == [[at] for at in range(600)][::-1]
