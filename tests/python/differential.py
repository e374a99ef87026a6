"""Evaluates an expression on NumPy's arrays and on remote ones, and demands the same outcome."""

import itertools
import warnings

import linalgd
import numpy as np

FLOATS = ("float32", "float64", "complex64", "complex128")
DTYPES = (*FLOATS, "float16", "bool", "int8", "uint16", "int32", "int64", "uint64")
REFUSALS = (TypeError, ValueError, IndexError, OverflowError, np.linalg.LinAlgError)
random = np.random.default_rng(7)


def sample(shape, dtype="float64"):
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return np.asarray(
            random.integers(0, 2, shape) if kind == "b" else random.integers(1, 6, shape), dtype
        )
    parts = random.uniform(0.5, 2, (2, *shape)) * random.choice([-1, 1], (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if kind == "c" else parts[0], dtype)


def definite(shape, dtype="float64"):
    a = sample(shape, dtype)
    return (a @ a.conj().swapaxes(-1, -2) + 9 * shape[-1] * np.eye(shape[-1])).astype(dtype)


def assert_same(got, expected, context):
    if isinstance(expected, (tuple, list)):
        assert isinstance(got, type(expected)) and len(got) == len(expected), context
        for one, other in zip(got, expected):
            assert_same(one, other, context)
        return
    if not isinstance(got, linalgd.RemoteArray):
        assert not isinstance(expected, (np.ndarray, np.generic)) and got == expected, context
        return
    expected = np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), context
    value = np.asarray(got)
    assert (value.shape, value.dtype) == (expected.shape, expected.dtype), context
    if expected.dtype.kind in "fc":
        tolerance = (4 if expected.dtype == np.float16 else 300) * np.finfo(expected.dtype).eps
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        with np.errstate(invalid="ignore"):
            close = np.isclose(value, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        assert close.all(), (context, value, expected)
    else:
        assert np.array_equal(value, expected), (context, value, expected)


def check(box, expression, *arrays, mixed=False, local_names=None, remote_names=None):
    """The arrays are a, b and c. With `mixed`, every choice of some of them is made remote in turn."""
    context = (expression, [(one.dtype.name, one.shape) for one in arrays])
    code = compile(expression, expression, "eval")

    def evaluate(values, names):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "Out of bound index")  # which NumPy 2.3 has made an error
            try:
                return eval(code, {"np": np, "la": np.linalg, **dict(zip("abc", values)), **(names or {})})
            except DeprecationWarning as error:
                return IndexError(error)
            except REFUSALS as error:
                return error

    expected = evaluate([one.copy() for one in arrays], local_names)
    choices = list(itertools.product([True, False], repeat=len(arrays)))
    for choice in choices[:-1] if mixed else choices[:1]:
        got = evaluate([box.put(one) if far else one for one, far in zip(arrays, choice)], remote_names)
        if isinstance(expected, Exception):
            kin = [kind for kind in REFUSALS if isinstance(expected, kind)]
            assert all(isinstance(got, kind) for kind in kin), (context, got, expected)
        elif isinstance(got, Exception):
            raise AssertionError(context) from got
        else:
            assert_same(got, expected, context)
    return expected


def lines(text):
    """The expressions of a table, separated by semicolons and line ends."""
    return [one.strip() for line in text.splitlines() for one in line.split(";") if one.strip()]
