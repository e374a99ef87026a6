"""Pending expressions: which jobs they become, what they keep, and that no program can tell."""

import inspect

import numpy as np
import pytest
from differential import assert_same, check, lines, sample


def ops_of(box, program, **arrays):
    names = {"np": np, **{name: box.put(x) for name, x in arrays.items()}}
    with box.profile(quiet=True) as profile:
        exec(program, names)
    return profile.ops


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.exp(-a * a / 2) + b; np.where(a > 0, a, 0.1 * a).clip(-1, 1); (a.astype('f4') + 1).astype(int) % 3
    np.sqrt(((a - b) ** 2).T.T); (np.sin(a) > 0.5).sum(); abs(a - b).max(1); (a[::-1] * a.T.T[0]).mean(0)
    np.where(a > 0, 1, 2); (a * np.ones(3) + [1, 2, 3]).argmin(); ((a > 0) & (b < 1) | False).any(); a * a + a
    np.logaddexp2(a, b); np.linalg.norm(np.exp(a) - b); (a * 0.0 + a * -0.0).std()
    np.count_nonzero(np.exp(a) > 1)
    """),
)
def test_a_chain_is_one_job(box, expression):
    x, y = sample((4, 3)), sample((3,))
    check(box, expression, x, y)
    assert ops_of(box, f"({expression}).wait()", a=x, b=y) == ["evaluate"]


def test_what_nothing_needs_is_never_sent(box):
    assert ops_of(box, "b = np.exp(a) + 1\nc = b.T.reshape(-1)[:2]\nrepr(b)", a=sample((3,))) == []


def test_distances_make_no_array_of_differences(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 16M\n"))
    x, y = sample((300, 100)) / 20, sample((200, 100)) / 20
    a, b = box.put(x), box.put(y)
    expected = np.exp(2 * x @ y.T - (x * x).sum(1)[:, None] - (y * y).sum(1))
    np.testing.assert_allclose(np.exp(-((a[:, None] - b[None]) ** 2).sum(-1)), expected)
    differences = a[:, None] - b
    a[0] = 0
    for _ in range(3):
        np.testing.assert_allclose(differences.sum((0, 1)), 200 * x.sum(0) - 300 * y.sum(0))


def test_a_local_operand_may_change_afterwards(box):
    for size in (3, 100_000):
        x = np.ones(size)
        result = box.zeros(size) + x
        x[:] = 7
        assert float(result.max()) == 1


def test_costly_parts_are_not_computed_again_and_again(box):
    x = sample((1000,))
    assert ops_of(box, "e = np.exp(a)\n(e / e.sum()).wait()", a=x) == ["exp", "sum", "divide"]
    assert ops_of(box, "e = np.exp(a); e.sum(); e.max(); e.min()", a=x) == ["evaluate", "exp", "max", "min"]
    assert ops_of(box, "d = a - 1\nd.sum()\nd.max()", a=x) == ["evaluate"] * 2
    assert ops_of(box, "(np.exp(a) * a[:, None]).sum()", a=x) == ["exp", "evaluate"]


def test_long_chains_are_cut_into_few_jobs(box):
    def program(a):
        total, twice = a, a
        for step in range(200):
            total = total * 0.99 + step
            twice = (twice + twice * twice) / (1 + twice * twice)
        return total, twice, sum(row * row[::-1] for row in a.reshape(-1, 2))

    check(box, "program(a)", sample((80,)), local_names=locals(), remote_names=locals())
    assert len(ops_of(box, "for _ in range(480): a = -a\na.wait()", a=sample((3,)))) == 10


def test_dropped_arrays_do_not_pile_up(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 7680K\n"))
    for program in [
        "total = 0\nfor _ in range(12): total = total + big()",
        "total = big()\nfor _ in range(12): total += big()",
        "total = sum([big()[0] * 2 for _ in range(12)])",
        "total = sum([big()[0, 0] for _ in range(12)])",
        "total = sum([(big() > 0) for _ in range(6)]).astype('i1')",
    ]:
        names = {"big": lambda: box.ones((512, 512))}
        exec(program, names)
        assert names.pop("total").min() > 5, program


def test_a_dead_input_is_overwritten(start_daemon, connect):
    box = connect(start_daemon("[limits]\nuser_memory = 48M\n"))
    a = np.exp(box.zeros((2048, 2048)) * 2) + 1
    for _ in range(100):
        a = a * 1.0
    a.wait()
    assert float(a.mean()) == 2


def test_an_error_names_the_line_of_the_expression(start_daemon, connect):
    a = connect(start_daemon("[limits]\nuser_memory = 16M\n")).ones(4000)
    line = inspect.currentframe().f_lineno + 1
    table = np.exp(a[:, None] - a)
    with pytest.raises(MemoryError, match=f'in exp, from File "{__file__}", line {line}$'):
        table.wait()


# Random programs. Each statement has the arrays x and y, and may bind z.
STATEMENTS = lines("""
z = x[::-1]; z = x.T; z = x[1:]; z = x[..., ::2]; z = x[0]; z = x[..., -1]; z = x[None]; z = x.copy()
z = x.reshape(2, -1) if x.ndim < 2 else x.copy(); z = x[[0, 0]]; z = x[x > 3]
z = x[x.reshape(len(x), -1)[:, 0].argmax()]
z = x + y; z = x * y % 7; z = x - 1; z = np.where(x > y, x, 2); z = abs(x - y) // 2; z = x + y.sum() % 5
z = (x * x % 11).sum(0); z = x.astype('i4') + y; z = np.maximum(x, y.max()); z = (x @ y.T) % 13
z = np.exp(x % 3).astype(int); z = np.broadcast_to(x, (2, *x.shape)); z = x + np.arange(x.shape[-1])
x += y; x *= -1; x %= 5; x[...] = y; x[0] = y; x[-1] = y[0]; x[0] += 1; x[1:] = x[:-1]
x[..., 0] -= y.sum() % 3
x[x > y] = 0; x[x % 2 == 0] += 1; x[[0, -1]] = y; x[y % len(x)] = 4; np.add(y, 1, out=x, where=x < 3)
np.add.at(x.__iadd__(0), y % len(x), 1)
x.fill(2); x[0], x[-1] = x[-1], x[0]; x.tolist(); x.sort()
""")


def run(statement, x, y):
    names = {"np": np, "x": x, "y": y}
    exec(statement, names)
    return names.get("z")


@pytest.mark.filterwarnings("ignore:Conversion of an array")
@pytest.mark.parametrize("seed", range(12))
def test_random_programs(box, seed):
    random = np.random.default_rng(seed)
    near = [random.integers(0, 9, shape) for shape in [(4, 4), (4, 4), (4,), (4,)] * 2]
    far, history = [box.put(one) for one in near], []
    for _ in range(250):
        statement = STATEMENTS[random.integers(len(STATEMENTS))]
        x, y, z, seen = random.integers(len(near), size=4)
        if not (near[x].ndim and near[x].size and near[y].size) or max(near[x].ndim, near[y].ndim) > 3:
            near[x] = random.integers(0, 9, (4, 4))
            far[x] = box.put(near[x])
            continue
        history.append((statement, x, y, z))
        try:
            expected = run(statement, near[x], near[y])
        except (ValueError, IndexError) as refusal:
            with pytest.raises(ValueError if isinstance(refusal, ValueError) else IndexError):
                run(statement, far[x], far[y])
            continue
        got = run(statement, far[x], far[y])
        if expected is not None:
            near[z], far[z] = expected, got
        del got
        if random.random() < 0.1:
            assert_same(far[seen], near[seen], history[-12:])
    assert_same(far, near, history[-12:])
