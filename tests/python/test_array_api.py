"""The Array API namespace against NumPy, on seeded inputs."""

import inspect
import itertools
import subprocess
import sys

import linalgd
import numpy as np
import pytest
from differential import assert_same, definite, lines, sample
from linalgd import array_api as xp

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, *(f"u{name}" for name in SIGNED)]
REAL_FLOATS, COMPLEX = ["float32", "float64"], ["complex64", "complex128"]
FLOATS, REALS = REAL_FLOATS + COMPLEX, INTEGERS + REAL_FLOATS
NUMBERS = INTEGERS + FLOATS
ALL = ["bool", *NUMBERS]

# The standard's functions, with the dtypes that it gives them, and NumPy 1's names where they differ.
ELEMENTWISE = [
    ("equal not_equal", ALL),
    ("abs add conj=conjugate isfinite isinf isnan multiply negative positive pow=power real round", NUMBERS),
    ("sign square subtract", NUMBERS),
    ("ceil floor floor_divide greater greater_equal less less_equal maximum minimum remainder trunc", REALS),
    ("acos=arccos acosh=arccosh asin=arcsin asinh=arcsinh atan=arctan atanh=arctanh cos cosh divide", FLOATS),
    ("exp expm1 log log1p log2 log10 reciprocal sin sinh sqrt tan tanh", FLOATS),
    ("atan2=arctan2 copysign hypot logaddexp nextafter signbit", REAL_FLOATS),
    ("imag", COMPLEX),
    ("bitwise_and bitwise_invert=invert bitwise_or bitwise_xor", ["bool", *INTEGERS]),
    ("bitwise_left_shift=left_shift bitwise_right_shift=right_shift", INTEGERS),
    ("logical_and logical_not logical_or logical_xor", ["bool"]),
]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -3.0, 2.0, np.inf, -np.inf, np.nan]


def expected_of(name, reference, *operands):
    """NumPy's result, but for the places where it departs from the standard."""
    result = reference(*operands)
    if name in ("ceil", "floor", "trunc"):
        return operands[0] if operands[0].dtype.kind != "f" else result
    if name == "sign" and result.dtype.kind == "c":
        return operands[0] / abs(operands[0])
    if name == "floor_divide" and result.dtype.kind == "f":
        return np.where(np.isinf(operands[0]) | np.isinf(operands[1]), np.divide(*operands), result)
    return result


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("names", "dtypes"), ELEMENTWISE, ids=[names.split()[0] for names, _ in ELEMENTWISE])
def test_elementwise_functions(box, names, dtypes):
    for entry, dtype in itertools.product(names.split(), dtypes):
        name, reference = entry.split("=")[0], getattr(np, entry.split("=")[-1])
        function, count = getattr(xp, name), getattr(reference, "nin", 1)
        operands = [sample((3, 1, 4), dtype), sample((2, 4), dtype)][:count]
        got = function(*map(xp.asarray, operands))
        assert_same(got, expected_of(name, reference, *operands), (name, dtype))
        if dtype in REAL_FLOATS:
            operands = np.meshgrid(*[np.array(SPECIAL, dtype)] * count)
            got, expected = function(*map(xp.asarray, operands)), expected_of(name, reference, *operands)
            assert_same(got, expected, (name, dtype))
            zeros = (expected == 0) & (name not in ("maximum", "minimum", "sign"))
            assert (np.signbit(np.asarray(got)) == np.signbit(expected))[zeros].all(), (name, dtype)


def test_neither_a_value_nor_a_rank_decides_a_dtype(box):
    pairs = [*itertools.product(INTEGERS[:-1], repeat=2), *itertools.product(FLOATS, repeat=2)]
    for (one, other), shape in itertools.product(pairs, [(), (2,)]):
        a, b, dtype = xp.ones(shape, dtype=one), xp.ones((), dtype=other), np.promote_types(one, other)
        dtypes = xp.result_type(a, b), xp.add(a, b).dtype, xp.where(a == b, b, a).dtype
        assert dtypes == (dtype,) * 3, (one, other, shape)
    numbers = [
        ("bool", True, "bool"),
        ("int8", 100, "int8"),
        ("uint64", 1, "uint64"),
        ("int8", 0.5, "float64"),
    ]
    numbers += [("float32", 2**40, "float32"), ("float32", 0.5, "float32"), ("float32", 1j, "complex64")]
    for (start, number, dtype), shape in itertools.product(
        [*numbers, ("float64", 1j, "complex128")], [(), (2,)]
    ):
        a = xp.ones(shape, dtype=start)
        assert xp.result_type(number, a) == dtype
        assert_same(xp.multiply(number, a), np.full(shape, number, dtype), (start, number, shape))
    assert xp.less(xp.asarray(2**63 - 1), xp.asarray(2**63, dtype=xp.uint64))


# Each line is the standard's call, and after "=>" the same for NumPy 1 or 2 if it is not np's of that name.
# a is 3 x 4, b is 4 and c is 2 x 3 x 4.
ANY_DTYPE = """
xp.zeros_like(a); xp.ones_like(a, dtype=xp.int8); xp.full_like(a, 1); xp.tril(c, k=1); xp.triu(a, k=-1)
xp.empty_like(a).shape; xp.asarray(a, dtype=xp.complex128); xp.astype(a, xp.bool) => a.astype(bool)
xp.meshgrid(b, a[:, 0]) => tuple(np.meshgrid(b, a[:, 0])); xp.meshgrid(b, a[:, 0], indexing="ij")[0]
xp.broadcast_arrays(a, c) => tuple(np.broadcast_arrays(a, c)); xp.broadcast_to(b, (2, 4))
xp.concat((a, a), axis=1) => np.hstack((a, a)); xp.concat([a, b], axis=None) => np.append(a, b)
xp.expand_dims(a, axis=-1); xp.expand_dims(a, (0, 3)); xp.flip(c); xp.flip(c, axis=(0, -1))
xp.moveaxis(c, 0, -1); xp.permute_dims(c, (-1, 0, 1)) => c.transpose(2, 0, 1); xp.reshape(a.T, (2, -1))
xp.repeat(a, 2); xp.repeat(a, xp.asarray([2, 0, 1]), axis=0); xp.roll(a, 5); xp.roll(c, (1, -1), axis=(0, 2))
xp.squeeze(a[None, :1], axis=0); xp.stack([a, a[::-1]], axis=-1); xp.tile(a, (2, 1, 2))
xp.unstack(a, axis=1) => tuple(a.T); xp.matrix_transpose(c) => c.swapaxes(1, 2)
xp.take(a, xp.asarray([3, -4, 3]), axis=1); xp.take(b, xp.asarray([1], dtype=xp.uint8))
xp.take_along_axis(a, xp.asarray([[1], [0], [3]])) => np.take_along_axis(a, np.array([[1], [0], [3]]), -1)
xp.nonzero(a == b); xp.count_nonzero(c, axis=(0, 2), keepdims=True); xp.where(a == b, c, b)
xp.all(a == b, axis=0); xp.any(c, axis=(0, 1), keepdims=True); xp.isin(a, a[0], invert=True)
xp.unique_values(a) => np.unique(a); tuple(xp.unique_counts(a)) => np.unique(a, return_counts=True)
xp.unique_inverse(a).inverse_indices => np.unique(a, return_inverse=True)[1].reshape(3, 4)
xp.unique_all(a).indices => np.unique(a, return_index=True)[1]
xp.linalg.diagonal(c, offset=1) => np.diagonal(c, 1, 1, 2)
"""
OF_NUMBERS = """
xp.sum(c); xp.sum(c, axis=(0, -1), keepdims=True); xp.prod(a, axis=0); xp.sum(a, dtype=xp.complex128)
xp.cumulative_sum(b) => np.cumsum(b); xp.cumulative_prod(a, axis=0) => np.cumprod(a, 0)
xp.cumulative_sum(a, axis=1, include_initial=True) => np.insert(np.cumsum(a, 1), 0, 0, 1)
xp.diff(a); xp.diff(a, axis=0, n=2, prepend=a[:1], append=a); xp.matmul(c, a.T); xp.tensordot(c, a)
xp.tensordot(a, c, axes=((1,), (2,))); xp.vecdot(c, b) => c.conj() @ b
xp.linalg.outer(b, b) => np.outer(b, b); xp.linalg.trace(c, offset=1) => np.trace(c, 1, 1, 2)
xp.linalg.cross(a, c[0], axis=-2) => np.cross(a, c[0], axis=0)
"""
OF_REALS = """
xp.max(c, axis=(0, 1)); xp.min(a, keepdims=True); xp.argmax(a); xp.argmin(c, axis=1, keepdims=True)
xp.sort(c, axis=1); xp.sort(a, descending=True) => np.sort(a)[:, ::-1]; xp.clip(a, min=b) => np.maximum(a, b)
xp.argsort(a) => np.argsort(a, kind="stable"); xp.clip(a, 1, 2); xp.clip(a) => a; xp.median(a, axis=0)
xp.argsort(a, descending=True) => np.argsort(-a.astype(float), kind="stable")
xp.searchsorted(xp.sort(b), a, side="right"); xp.searchsorted(b, 2, sorter=xp.argsort(b))
"""
OF_REAL_FLOATS = """
xp.mean(c, axis=-1); xp.var(a, axis=0, correction=1) => a.var(0, ddof=1); xp.std(c, keepdims=True)
xp.std(a, correction=0.5) => a.std(ddof=0.5); xp.clip(a, max=xp.asarray(1.0)) => np.minimum(a, 1)
"""
WITHOUT_INPUTS = """
xp.arange(5); xp.arange(7, 0, -2, dtype=xp.uint8); xp.arange(0, 1, 0.25); xp.arange(2**60, 2**60 + 3)
xp.linspace(0, 1, 4); xp.linspace(0, 2j, 4, endpoint=False); xp.linspace(1, 2, num=3, dtype=xp.float32)
xp.eye(3); xp.eye(2, 4, k=1, dtype=xp.int32); xp.zeros((2, 0)); xp.ones(3, dtype=xp.bool); xp.empty(2).dtype
xp.full((2,), 1); xp.full(2, True); xp.full((), 1j); xp.full(2, 2**64 - 1, dtype=xp.uint64)
xp.asarray([[1, 2.5]]); xp.asarray(True); xp.from_dlpack(np.arange(3.0)); xp.broadcast_shapes((2, 1), (3,))
xp.bincount(xp.asarray([1, 3, 1]), minlength=5); xp.unique_values(xp.full(2, xp.nan)) => np.full(2, np.nan)
"""
# a is 2 x 3 x 3 and positive definite, b is 3 and c is 2 x 4 x 3.
LINALG = """
L.cholesky(a); L.cholesky(a, upper=True) => la.cholesky(a).conj().swapaxes(1, 2); L.det(a); L.inv(a)
L.eigvalsh(a); L.eigh(a).eigenvalues => la.eigvalsh(a); tuple(L.slogdet(a)); L.matrix_power(a, -2)
xp.sort(L.eigvals(a)) => la.eigvalsh(a) + 0j; L.eig(a).eigenvectors.dtype => (a * 1j).dtype
L.solve(a, b) => la.inv(a) @ b; L.solve(a, c[0, :2].T[:, :1]) => la.inv(a) @ c[0, :2].T[:, :1]
L.solve(a[:1, :2, :2], c[0, :2, :2]) => la.inv(a[:1, :2, :2]) @ c[0, :2, :2]
L.svdvals(c) => la.svd(c)[1]; L.svd(c, full_matrices=False).U.shape => c.shape; L.svd(c).S => la.svd(c)[1]
xp.matmul(*L.qr(c)) => c; L.qr(c, mode="complete").Q.shape => (2, 4, 4); L.pinv(c); L.matrix_rank(c)
L.pinv(c, rtol=0.7) => la.pinv(c, 0.7)
L.matrix_rank(c, rtol=0.7) => la.matrix_rank(c, 0.7 * la.svd(c)[1][:, 0])
L.matrix_norm(c) => la.norm(c, None, (1, 2))
L.matrix_norm(c, ord=2, keepdims=True) => la.norm(c, 2, (1, 2), True)
L.vector_norm(c) => la.norm(c); L.vector_norm(c, axis=(0, 1), ord=1) => abs(c).sum((0, 1))
"""


class NumPy:
    """With the standard's names for dtypes."""

    bool = np.bool_

    def __getattr__(self, name):
        return getattr(np, name)


def compare(table, *arrays):
    local = {"xp": NumPy(), "L": np.linalg, "np": np, "la": np.linalg, **dict(zip("abc", arrays))}
    remote = {"xp": xp, "L": xp.linalg, "np": np, **dict(zip("abc", map(xp.asarray, arrays)))}
    for line in lines(table):
        expected = eval(line.split("=>")[-1].strip(), local)
        assert_same(eval(line.split("=>")[0], remote), expected, (line, [one.dtype for one in arrays]))


@pytest.mark.parametrize("dtype", ALL)
def test_functions_of_arrays(box, dtype):
    tables = [(ANY_DTYPE, ALL), (OF_NUMBERS, NUMBERS), (OF_REALS, REALS), (OF_REAL_FLOATS, REAL_FLOATS)]
    arrays = [sample(shape, dtype) for shape in [(3, 4), (4,), (2, 3, 4)]]
    compare("".join(table for table, dtypes in tables if dtype in dtypes), *arrays)


def test_creation(box):
    compare(WITHOUT_INPUTS)


@pytest.mark.parametrize("dtype", FLOATS)
def test_linalg(box, dtype):
    compare(LINALG, definite((2, 3, 3), dtype), sample((3,), dtype), sample((2, 4, 3), dtype))


def test_every_function_is_tested_here():
    source = inspect.getsource(inspect.getmodule(compare))
    tested = {entry.split("=")[0] for names, _ in ELEMENTWISE for entry in names.split()}
    functions = [
        name
        for module in (xp, xp.linalg)
        for name in dir(module)
        if inspect.isfunction(getattr(module, name))
    ]
    functions = {name for name in functions if hasattr(xp, name) or name in xp.linalg.__all__}
    assert [name for name in functions - tested if f".{name}(" not in source] == []
    assert len(functions) > 150


def test_copies_are_made_as_asked(box):
    a = xp.zeros((2, 3))
    sharing = [
        xp.asarray(a),
        xp.astype(a, a.dtype, copy=False),
        xp.from_dlpack(a),
        xp.reshape(a, (6,), copy=False),
    ]
    apart = [xp.asarray(a, copy=True), xp.astype(a, a.dtype), xp.reshape(a, (6,), copy=True), xp.clip(a)]
    a[...] = 1
    assert [float(xp.sum(one)) for one in sharing + apart] == [6] * 4 + [0] * 4
    for needs_copy in (
        lambda: xp.asarray([1.0], copy=False),
        lambda: xp.asarray(a, dtype=xp.float32, copy=False),
        lambda: xp.reshape(a.T, (6,), copy=False),
    ):
        with pytest.raises(ValueError, match="copy"):
            needs_copy()
    assert np.from_dlpack(a).tolist() == [[1] * 3] * 2
    with pytest.raises(BufferError):
        a.__dlpack__(copy=False)


def test_a_box_is_a_device(daemon, box):
    info, a = xp.__array_namespace_info__(), xp.arange(3)
    assert a.__array_namespace__() is xp and a.device is box
    with linalgd.connect(daemon.address) as newer:
        assert info.default_device() is newer is xp.ones(1).device and {box, newer} <= set(info.devices())
        assert xp.ones(1, device=box).device is xp.zeros_like(a).device is xp.asarray(a).device is box
        moved = xp.asarray(a, device=newer)
        assert moved.device is newer and moved.tolist() == [0, 1, 2]
    assert info.default_device() is box and newer not in info.devices()
    with pytest.raises(ValueError, match="linalgd.connect"):
        xp.ones(1, device="cpu")
    with pytest.raises(ValueError, match="2020"):
        a.__array_namespace__(api_version="2020.01")


def test_questions_about_dtypes(box):
    info = xp.__array_namespace_info__()
    assert sorted(info.dtypes()) == sorted(ALL) and info.dtypes()["int8"] == xp.int8 is np.int8
    assert list(info.dtypes(kind=("bool", "complex floating"))) == ["bool", *COMPLEX]
    assert info.default_dtypes()["indexing"] == xp.argmax(xp.ones(2)).dtype
    assert xp.ones((1,) * info.capabilities()["max dimensions"]).ndim == 8
    assert (
        xp.isdtype(xp.uint8, "integral")
        and xp.isdtype(xp.int8, (xp.int8,))
        and not xp.isdtype(xp.bool, "numeric")
    )
    assert xp.can_cast(xp.ones(1, dtype=xp.uint8), xp.int16) and not xp.can_cast(xp.int16, xp.uint64)
    single = xp.finfo(xp.ones(1, dtype=xp.complex64))
    assert (single.eps, type(single.eps), single.dtype) == (2**-23, float, xp.float32)
    assert xp.iinfo(xp.int8) == (8, 127, -128, xp.int8)
    with pytest.raises(ValueError, match="real floating"):
        xp.isdtype(xp.int8, "float")


def test_without_a_box_the_error_says_to_connect():
    program = "from linalgd import array_api; array_api.ones(1)"
    assert (
        "linalgd.connect()"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
