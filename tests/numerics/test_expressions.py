"""Reductions at the ends of the range, and what only long or unusual expressions reach."""

import numpy as np
import pytest
from daemons import Daemon, wait_until
from wire import Refused, decode, encode

RANDOM = np.random.default_rng(16)


@pytest.mark.parametrize(
    "op, x, options, expected",
    [
        ("var", [1.0, 2, 3, 4], {}, 1.25),
        ("var", [1.0, 2, 3, 4], {"correction": 4}, np.inf),
        ("var", [3.0], {"correction": 2}, np.nan),
        ("var", [1e200] * 4, {}, 0),
        ("var", [2.0**512, 0, 0, 0], {}, 3 * 2.0**1020),
        ("std", [2.0**1023, -(2.0**1023)] * 40, {}, 2.0**1023),
        ("std", [2.0**-1070, 3 * 2.0**-1070], {}, 2.0**-1070),
        ("std", [1, np.inf], {}, np.nan),
        ("mean", [2.0**1023] * 64, {}, 2.0**1023),
        ("mean", [5e-324] * 64, {}, 5e-324),
        ("mean", np.float16([6e4] * 5000), {}, 6e4),
        ("sum", np.float16([1] * 5000), {}, 5000),
        ("prod", [2, 0.5] * 2048, {}, 1),
        ("prod", [2] * 2048 + [0.5] * 2048, {}, 1),
        ("prod", np.float32([2] * 2048 + [0.5] * 2048), {}, 1),
        ("prod", [2j] * 2048 + [0.5] * 2048, {}, 1),
        ("prod", [5e-324] * 40 + [2.0**537] * 80, {}, 1),
        ("prod", [2.0**-537] * 2, {}, 5e-324),
        ("prod", [1e300] * 99 + [-0.0], {}, -0.0),
        ("prod", [1e-300] * 99 + [-np.inf], {}, -np.inf),
        ("prod", [1e-300] * 99 + [0] + [1e300] * 199, {}, 0),
        ("prod", [0] + [1] * 99 + [np.inf], {}, np.nan),
        ("prod", [-1e300] * 99, {}, -np.inf),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_result_that_fits_is_exact(run, op, x, options, expected):
    x = np.asarray(x)
    columns = np.repeat(x[:, None], 40, axis=1)
    for got in run(op, x, **options), run(op, columns, axis=0, **options):
        np.testing.assert_array_equal(got, expected)
        assert expected != 0 or (np.signbit(got) == np.signbit(expected)).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("m, n, d", [(37, 50, 3), (50, 37, 70), (300, 5, 2), (3, 40, 9)])
@pytest.mark.parametrize("square", ["square(t)", "multiply(t, t)", "power(t, c)"])
def test_distances_between_points(run, dtype, m, n, d, square):
    x, y = RANDOM.integers(9, size=(m, 1, d)).astype(dtype), RANDOM.integers(9, size=(n, d)).astype(dtype)
    for a, b in (x, y), (y, x), (x, encode(y, "col")):
        got = run("evaluate", a, b, 2, expression=f"t = subtract(a, b); {square}", reduce="sum", axis=-1)
        np.testing.assert_array_equal(got, ((x - y) ** 2).sum(-1), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("count", [7, 1001])
def test_the_longest_expression_with_the_most_values_alive(run, dtype, count):
    inputs = [RANDOM.integers(4, size=count).astype(dtype) for _ in range(16)]
    pairs = [(i % 16, (5 * i + 1) % 16) for i in range(24)]
    text = "".join(f"t{k} = multiply({chr(97 + i)}, {chr(97 + j)}); " for k, (i, j) in enumerate(pairs))
    text += "negative(" + "".join(f"subtract(t{k}, " for k in range(23)) + "t23" + ")" * 24
    expected = -sum((-1) ** k * inputs[i] * inputs[j] for k, (i, j) in enumerate(pairs))
    np.testing.assert_array_equal(run("evaluate", *inputs, expression=text), expected, strict=True)
    assert run("evaluate", *inputs, expression=text, reduce="sum") == expected.sum()


@pytest.mark.parametrize("count", [5, 333, 5003])
def test_an_expression_works_in_place(client, count):
    x = RANDOM.standard_normal(count)
    client.call("put", name="x", tensor=x)
    client.run("evaluate", 3, "x", options={"expression": "add(multiply(a, b), b)"}, keep=["x"])
    np.testing.assert_array_equal(client.get("x"), 3 * x + x)


@pytest.mark.parametrize("count", [37, 333])
def test_arithmetic_between_other_functions_is_done_once(run, count):
    x = RANDOM.uniform(1, 9, count)
    got = run("evaluate", x, 3, expression="sqrt(add(multiply(floor(a), b), a))")
    np.testing.assert_array_equal(got, np.sqrt(np.floor(x) * 3 + x))


def test_each_function_has_the_same_bits_in_an_expression(run):
    x, y = RANDOM.uniform(0.1, 0.9, (2, 77))
    binary = "power atan2 hypot logaddexp fmod".split()
    for op in "exp expm1 log log1p sin tan asin tanh atanh cbrt".split() + binary:
        for dtype in "f2", "f4", "f8":
            inputs = [x.astype(dtype), y.astype(dtype)][: 1 + (op in binary)]
            call = f"negative({op}({'a, b' if len(inputs) > 1 else 'a'}))"
            np.testing.assert_array_equal(run("evaluate", *inputs, expression=call), -run(op, *inputs))


def test_a_number_takes_a_dtype_at_each_use(run):
    small, wide = np.int8([100]), np.float32([0.5])
    got = run("evaluate", small, wide, 100, expression="add(f32(add(a, c)), multiply(b, c))")
    np.testing.assert_array_equal(got, np.float32([-56 + 50]), strict=True)
    assert run("evaluate", 2**64 - 1, expression="u64(a)") == np.uint64(2**64 - 1)
    assert run("evaluate", [0, 1], 2, expression="multiply(a, b)") == 2j
    assert run("evaluate", 3, wide.repeat(7), expression="a", reduce="sum") == 21


@pytest.mark.parametrize(
    "text, options, words",
    [
        ("", {}, "at character 1: expected an input, a name or a call, but the text ends"),
        ("a + b", {}, "at character 3: expected the end.*write an operator as a call"),
        ("add(a, 1)", {}, "at character 8: .*give a number as an input"),
        ("add(a)", {}, "add takes 2 operands"),
        ("exp(a, a)", {}, "exp takes 1 operand"),
        ("exp(a", {}, 'expected "\\)", but the text ends'),
        ("t = exp(a)", {}, 'expected ";"'),
        ("t = exp(t); t", {}, '"t" is neither an input'),
        ("a = exp(b); a", {}, '"a" is an input, or is defined already'),
        ("sum(a)", {}, "a reduction goes in the option reduce"),
        ("cast(a)", {}, "write a cast as f32"),
        ("exp(" * 5000 + "a" + ")" * 5000, {}, "more than 48 calls"),
        ("".join(f"t{i} = a; " for i in range(65)) + "a", {}, "more than 64 definitions"),
        ("exp(d)", {}, "uses d, which is input 3, but the job has only 3"),
        ("add(a, b)", {}, "operands of add have dtypes f64 and i8"),
        ("exp(b)", {}, "exp does not take dtype i8"),
        ("where(a, a, a)", {}, "condition of where must have dtype bool, not f64"),
        ("add(b, c)", {}, "input 2 \\(c\\): the number 300 does not fit dtype i8"),
        ("b", {"reduce": "mean"}, "reduce mean does not take dtype i8"),
        ("a", {"reduce": "sum", "axis": 1}, "axis 1 is out of range for the expression of shape \\[2\\]"),
        ("a", {"axis": 0}, "option axis needs the option reduce"),
        ("a", {"reduce": "sum", "correction": 1}, "correction is only for"),
        ("a", {"reduce": "var", "correction": np.nan}, "correction must be a finite real number"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_expression_is_refused_with_its_cause(run, text, options, words):
    with pytest.raises(Refused, match=f"invalid_argument: .*{words}"):
        run("evaluate", np.ones(2), np.int8([1]), 300, expression=text, **options)


def test_a_reduction_of_minutes_is_stopped(daemon, client):
    if not daemon.is_cpu:
        pytest.skip("a kernel cannot be stopped")
    client.call("put", name="one", tensor=np.ones(1))
    ones = [{"name": "one", "shape": [2**13] + [1] * k, "strides": [0] * (k + 1)} for k in range(3)]
    for axis in [0, 1], [1, 2], [0, 1, 2]:
        options = {"expression": "add(add(a, b), c)", "reduce": "sum", "axis": axis}
        refused = client.refusal(client.start("evaluate", *ones, options=options, timeout_ms=20))
        assert refused.code == "deadline_exceeded"
        wait_until(lambda: client.call("status")["jobs"]["running"] == 0, "the job to stop", seconds=20)
    assert client.compute("sum", "one") == 1


def test_results_do_not_depend_on_the_threads():
    def results(threads):
        one = Daemon(env={"OMP_THREAD_LIMIT": str(threads)})
        with one.connect() as client:
            client.run("random", options={"shape": [700, 1500], "seed": 1}, keep=["x"])
            found = [
                decode(client.run("evaluate", "x", options={**job, "axis": axis})["outputs"][0]).tobytes()
                for job in [{"expression": "a", "reduce": "var"}, {"expression": "exp(a)", "reduce": "prod"}]
                for axis in (0, 1, [0, 1])
            ]
        one.stop()
        return found

    assert results(1) == results(2)
