"""Operators, ufuncs and indexing against NumPy."""

import itertools
import operator

import numpy as np
import pytest
from differential import DTYPES, FLOATS, check, lines, random, sample

SCALARS = (
    "2",
    "-2.5",
    "1j",
    "True",
    "np.float64(2)",
    "np.float32(2)",
    "np.int64(3)",
    "np.array(2.0)",
    "[1, 2]",
)
SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
UFUNCS = dict(lt="less", le="less_equal", eq="equal", ne="not_equal", ge="greater_equal", gt="greater")
INTEGERS = ("bool", "int8", "uint8", "int32", "int64", "uint64")
SPECIAL = np.array([-np.inf, -1e308, -1, -5e-324, -0.0, 0, 5e-324, 1, 1 + 2e-16, 1e308, np.inf, np.nan])


@pytest.mark.parametrize("expression", lines("a + b; a - b; a * b; a / b; a @ b; np.where(a, a, b)"))
def test_every_pair_of_dtypes(box, expression):
    for left, right in itertools.product(DTYPES, repeat=2):
        check(box, expression, sample((2, 2), left), sample((2,), right), integers_refused=True)


@pytest.mark.parametrize("scalar", SCALARS)
def test_scalars_promote_as_in_numpy(box, scalar):
    for dtype, shape, form in itertools.product(DTYPES, [(), (2,)], ["a * S", "S - a", "np.where(a, S, a)"]):
        check(box, form.replace("S", scalar), sample(shape, dtype), integers_refused=True)


@pytest.mark.parametrize(
    "expression",
    lines("""
    -a; np.positive(a); abs(a); np.conj(a)
    np.sqrt(a); np.exp(a); np.log(a); np.sin(a); np.cos(a); np.isfinite(a)
    np.isnan(a); np.square(a); np.reciprocal(a); np.fabs(a); a.real; a.imag; np.power(a, 2)
    np.power(a, 0.5); 2.0 ** a
    np.logical_not(a); np.sqrt(a, dtype=complex); np.add(a, 1, dtype='float32'); a == 1; a != 1.5
    """),
)
def test_unary(box, expression):
    for dtype in DTYPES:
        check(box, expression, sample((2, 3), dtype), integers_refused=True)


@pytest.mark.parametrize(
    "expression", lines("a - b; a ** b; np.maximum(a, b); a @ b; a < b; np.add.outer(a, b)")
)
def test_shapes_with_either_side_local(box, expression):
    shapes = [(), (3,), (0,), (1, 3), (3, 3), (3, 0), (2, 1, 3), (2, 3, 1)]
    for left, right in itertools.product(shapes, repeat=2):
        check(box, expression, np.asarray(abs(sample(left))), sample(right), mixed=True)


@pytest.mark.parametrize("sign", SIGNS)
def test_comparisons_are_exact(box, sign):
    check(box, f"a {sign} b", SPECIAL[:, None], SPECIAL)
    check(box, f"a {sign} 0.1", np.float32([0.1, 0.2, 0]))
    check(box, f"a {sign} 2**24 + 1", np.int32([2**24, 2**24 + 1, 2**24 + 2]))
    check(box, f"a {sign} 5", np.int64([4, 5, 2**62]))


@pytest.mark.parametrize("sign", SIGNS)
def test_comparisons_of_every_dtype(box, sign):
    for left, right in itertools.product(DTYPES, repeat=2):
        check(box, f"a {sign} b", sample((4, 1), left), sample((4,), right), mixed=True)
    for dtype, scalar in itertools.product(DTYPES, [*SCALARS, "1e300", "np.nan", "2.0004"]):
        check(box, f"a {sign} {scalar}, np.array({scalar}) {sign} a", np.array([1, 2]).astype(dtype))
    parts = np.array([complex(re, im) for re in (-1, 0, np.nan) for im in (-np.inf, 0, 1, np.nan)])
    check(box, f"a {sign} b", parts[:, None], parts)


def limits_of(dtype):
    if dtype == "bool":
        return np.array([False, True])
    info = np.iinfo(dtype)
    return np.array([info.min, info.min + 1, 0, 1, info.max // 2, info.max - 1, info.max], dtype)


@pytest.mark.parametrize("compare", SIGNS.values())
def test_integers_compare_as_pythons_do(box, compare):
    """NumPy before 1.25 rounds int64 and uint64 to float64 to compare them."""
    for left in INTEGERS:
        x = limits_of(left)
        a = box.put(x)
        for y in map(limits_of, INTEGERS):
            expected = [[compare(one, other) for one in x.tolist()] for other in y.tolist()]
            assert compare(a, y[:, None]).tolist() == compare(x, box.put(y[:, None])).tolist() == expected
        for number in [
            -(2**70),
            -(2**63),
            -129,
            -1,
            0,
            True,
            2,
            128,
            256,
            2**63 - 2,
            2**63,
            2**64 - 1,
            2**64,
        ]:
            assert compare(a, number).tolist() == [compare(one, number) for one in x.tolist()]
            ufunc = getattr(np, UFUNCS[compare.__name__])
            assert ufunc(number, a).tolist() == [compare(number, one) for one in x.tolist()]


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "any", "all"])
def test_extremes(box, name):
    ties = random.integers(0, 2, (2, 3, 4))
    holes = np.where(random.random((2, 3, 4)) < 0.3, np.nan, ties)
    arrays = [ties.astype(dtype) for dtype in DTYPES if "complex" not in dtype]
    arrays += [holes, holes.astype("f2"), holes.swapaxes(1, 2), SPECIAL[:-1], *map(limits_of, INTEGERS)]
    arrays += [np.ones(shape) for shape in [(0,), (0, 3), (3, 0), (0, 0), (1, 1)]]
    for array, axis in itertools.product(arrays, [None, 0, 1, -1, 3, (), (0, -1), (0, 0)]):
        check(box, f"np.{name}(a, {axis}), a.{name}(axis={axis}, keepdims=True)", array)
    for axis in [None, (), 1] if name in ("any", "all") else [None, (), 0, -1, 1]:
        check(box, f"np.{name}(a, {axis}), np.{name}(a, {axis}, keepdims=True)", np.array(2.5))


@pytest.mark.parametrize(
    "expression",
    lines("""
    a == b; a != b; a < b; a <= 0.5; 1 > a; a >= np.ones(300); n == n; n < 3; n > 2**64; np.isnan(a)
    a.max(); a.min(0); n.max((0, 1)); a.argmax(); a.argmin(1, keepdims=True); mask.any(); mask.all(0)
    """),
)
def test_a_comparison_or_an_extreme_is_one_job(start_daemon, connect, expression):
    box = connect(start_daemon())
    x = sample((200, 300))
    names = {"np": np, "a": box.put(x), "b": box.put(-x), "n": box.put(x, "int64"), "mask": box.put(x > 0)}
    eval(expression, names).wait()
    assert box.status()["jobs"]["done"] == 1


def test_special_values(box):
    for expression in lines("""
    np.sign(a); np.isinf(a); np.isinf(a + 1j); a ** 0.5; np.isclose(a[:, None], a); np.isclose(1, a)
    np.isclose(a, a, equal_nan=True); np.array_equal(a, a, True) | np.False_
    a.argmax(); a[:-1].argmax(); a.argmin()
    """):
        check(box, expression, SPECIAL)


def test_logic(box):
    for expression in lines("a & b; a | b; a ^ b; ~a & True; np.logical_or(a * 0.5, b)"):
        check(box, expression, np.array([[False], [True]]), np.array([False, True]))


@pytest.mark.parametrize(
    "op", [operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.ipow]
)
def test_in_place(box, op):
    names = {"op": op}
    for left, right in itertools.product([*FLOATS, "float16"], ["float32", "float64", "complex128", "int32"]):
        a, b = sample((2, 3), left) ** 2, sample((3,), right)
        check(box, "(op(a, b) is a, a)", a, b, local_names=names, remote_names=names)


def test_in_place_changes_aliases_but_not_copies_or_earlier_results(box):
    a = box.put([1.0, 2.0])
    alias, double, copy = a, a * 2, a.copy()
    a += 1
    np.multiply(a, a, out=a)
    assert [np.asarray(one).tolist() for one in (alias, double, copy)] == [[4, 9], [2, 4], [1, 2]]


def test_a_refused_operator_leaves_its_array_alone(box):
    a = box.put([1.0, 2.0])
    with pytest.raises(TypeError, match="Cannot cast"):
        a += 1j
    with pytest.raises(ValueError, match="non-broadcastable"):
        a += np.ones((2, 2))
    assert np.asarray(a).tolist() == [1, 2]


def test_out_may_be_larger(box):
    check(box, "np.add(a, 1, out=b)", sample((3,)), sample((2, 3)))


def test_random_indices(box):
    def entry():
        bounds = [None, None, *range(-7, 8)]
        steps = [None, 1, 2, 3, -1, -2, 9]
        cut = slice(*(options[random.integers(len(options))] for options in (bounds, bounds, steps)))
        return [cut, cut, cut, None, ..., int(random.integers(-5, 5))][random.integers(6)]

    for _ in range(300):
        names = {"key": tuple(entry() for _ in range(random.integers(5)))}
        check(box, "a[key]", np.arange(120).reshape(4, 5, 6), local_names=names, remote_names=names)


def test_indexing_by_a_vector(box):
    others = [0, slice(1, None), None, ...]
    for pair, at in itertools.product(itertools.product(others, repeat=2), range(3)):
        names = {"key": (*pair[:at], [2, 0, 1, -1], *pair[at:])}
        check(box, "a[key]", np.arange(120).reshape(4, 5, 6), local_names=names, remote_names=names)
    for key in lines(
        "[]; [4]; [0.5]; range(2); [True, False, True, True]; [True]; np.zeros(4, bool); [1] * 520"
    ):
        check(box, f"a[{key}]", sample((4, 2)))


@pytest.mark.parametrize("extent", [1, 2, 32, 33, 1024, 1025])
def test_reversal(box, extent):
    check(box, "a[:, ::-1]", np.arange(6 * extent).reshape(2, extent, 3))


def test_every_permutation(box):
    for axes in itertools.permutations(range(4)):
        for shape in [(2, 3, 4, 5), (2, 1, 0, 3)]:
            check(box, f"a.transpose({axes})", sample(shape))


def test_iterating_gives_remote_rows(box):
    check(box, "list(a), len(a), sum(a)", sample((3, 2)))
