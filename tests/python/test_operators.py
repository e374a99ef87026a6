"""Operators and ufuncs against NumPy."""

import itertools
import operator

import numpy as np
import pytest
from differential import DTYPES, FLOATS, check, lines, random, sample
from linalgd import RemoteArray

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


UNSUPPORTED = "bitwise_count frexp gcd isnat lcm ldexp".split()
EVERY_UFUNC = sorted(
    {one.__name__ for one in vars(np).values() if isinstance(one, np.ufunc)} - {*UNSUPPORTED}
)
REAL_ONLY = "exp2 fmax fmin".split()


@pytest.mark.parametrize("name", EVERY_UFUNC)
def test_every_ufunc(box, name):
    expression = f"np.{name}({', '.join('ab'[: getattr(np, name).nin])})"
    for dtype in DTYPES:
        if not (name in REAL_ONLY and "complex" in dtype):
            check(box, expression, sample((3, 3), dtype), sample((3, 3), dtype))
    if not getattr(np, name).signature:
        # With an infinite operand, these give what the Array API standard asks for.
        values = SPECIAL[~np.isinf(SPECIAL)] if name in ("divmod", "floor_divide") else SPECIAL
        check(box, expression, *np.broadcast_arrays(values[:, None], values))


def test_integers_wrap_and_divide_as_numpys_do(box):
    for dtype, sign in itertools.product(INTEGERS[1:], "+ - * // % & | ^".split()):
        check(box, f"a {sign} b, a {sign} 3, 3 {sign} a", limits_of(dtype)[:, None], limits_of(dtype))
    for expression in lines("a + 300; a * -1; a ** -1; a ** [1, -1]; a << 3; a / 300; a + 2**70; a ** 2"):
        for dtype in ("int8", "uint8", "int64"):
            if "2**70" not in expression or not np.__version__.startswith("1."):  # which gives objects
                check(box, expression, np.array([1, 100], dtype))


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.add(a, 1, out=b, where=a > 0), b; np.add(a, b, out=b[::-1], where=[True, False, True]), b
    np.add(a, 1, out=c), c; np.add(a, 1, out=c, casting='unsafe'), c; np.less(a, 0, out=b), b
    np.divmod(a, 0.3, out=(b, None)), b; np.matmul(a.T, a, out=b[:, :]), b; np.add(a, a, where=a)
    np.add(a, 1, dtype=int); np.add(a, 1, dtype=int, casting='unsafe'); np.subtract.outer(c, a)
    np.add.reduce(a); np.multiply.reduce(c, None); np.maximum.reduce(a, 1, keepdims=True); np.fmin.reduce(a)
    np.logaddexp.reduce(a, 1)
    np.logical_or.reduce(a > 1); np.bitwise_and.reduce(a > -1, 1); np.add.reduce(c, dtype=float)
    np.add.accumulate(a); np.multiply.accumulate(c, 1); np.minimum.accumulate(a, 1, out=b), b
    np.logical_and.accumulate(a > -1); np.add.accumulate(a[0, 0])
    np.add.at(a, [0, 0, 2], b), a; np.subtract.at(c, (c % 3, 1), 2), c; np.maximum.at(a, 1, 0.5), a
    np.minimum.at(a, a > 0, 1), a; np.add.at(a, [3], 1); np.add.at(a, (slice(None), [1, 1]), b[0, :2]), a
    c[0, 0] in c; 99 in c; [9, 9, 9] in c
    """),
)
def test_the_arguments_and_methods_of_ufuncs(box, expression):
    check(box, expression, sample((3, 3)), sample((3, 3)), sample((3, 3), "int64"))


def test_a_local_destination_downloads_only_what_it_needs(box):
    x, weights = sample((1000,)), sample((1000,))
    gradient, expected, alias = box.put(x), weights - 0.5 * x, weights
    with box.profile(quiet=True) as profile:
        weights -= 0.5 * gradient
    assert weights is alias and np.array_equal(weights, expected)
    assert (profile.bytes_up, profile.bytes_down, profile.round_trips) == (0, x.nbytes, 1)
    assert np.add(gradient, gradient, out=weights) is alias and np.array_equal(weights, 2 * x)
    strided = np.zeros((1000, 2), "f4")
    np.negative(gradient, out=strided[:, 0], where=gradient > 0)
    np.testing.assert_allclose(strided[:, 0], -np.maximum(x, 0), rtol=1e-6)
    with pytest.raises(TypeError, match="Cannot cast"):
        np.zeros(1000, int).__iadd__(gradient)
    assert isinstance(weights - gradient, RemoteArray)


@pytest.mark.parametrize("expression", lines("a + b; a - b; a * b; a / b; a @ b; np.where(a, a, b)"))
def test_every_pair_of_dtypes(box, expression):
    for left, right in itertools.product(DTYPES, repeat=2):
        check(box, expression, sample((2, 2), left), sample((2,), right))


@pytest.mark.parametrize("scalar", SCALARS)
def test_scalars_promote_as_in_numpy(box, scalar):
    for dtype, shape, form in itertools.product(DTYPES, [(), (2,)], ["a * S", "S - a", "np.where(a, S, a)"]):
        check(box, form.replace("S", scalar), sample(shape, dtype))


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
        check(box, expression, sample((2, 3), dtype))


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
def test_a_comparison_or_an_extreme_is_one_job(box, expression):
    x = sample((200, 300))
    names = {"np": np, "a": box.put(x), "b": box.put(-x), "n": box.put(x, "int64"), "mask": box.put(x > 0)}
    with box.profile(quiet=True) as profile:
        eval(expression, names).wait()
    assert len(profile.jobs) == 1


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


def test_every_permutation(box):
    for axes in itertools.permutations(range(4)):
        for shape in [(2, 3, 4, 5), (2, 1, 0, 3)]:
            check(box, f"a.transpose({axes})", sample(shape))


def test_iterating_gives_remote_rows(box):
    check(box, "list(a), len(a), sum(a)", sample((3, 2)))
