"""NumPy's functions whose results turn on values, on data with ties, NaNs and integers, and on no data."""

import io

import linalgd
import numpy as np
import pytest
from differential import check, lines

NUMPY_2 = not np.__version__.startswith("1.")


def rough(shape, dtype, seed=0):
    """With many ties and zeros. The dtype "nan" is float64 with a quarter missing, and a first row of NaN."""
    random = np.random.default_rng([seed, *shape])
    a = random.integers(-3, 6, shape)
    if dtype == "nan":
        a = np.where(random.random(shape) < 0.25, np.nan, a / 2)
        a[: a.ndim - 1] = np.nan
        return a
    kind = np.dtype(dtype).kind
    a = a / 2 + 1j * random.integers(-1, 2, shape) if kind == "c" else a / 2 if kind == "f" else a
    return np.asarray(a > 1 if kind == "b" else abs(a) if kind == "u" else a, dtype)


REAL = [((11,), "nan"), ((4, 6), "nan"), ((2, 3, 4), "float64"), ((4, 6), "float32"), ((8,), "int64")]
REAL += [((4, 6), "uint8"), ((0,), "float64"), ((4, 0), "int32")]
OTHERS = [((4, 6), "complex128"), ((8,), "bool")]

OF_ANY = """
np.sum(a, where=a != 1, initial=2); a.prod(0, where=a != 0); a.mean(-1, where=a != 1); a.any(0, where=a != 1)
a.std(-1, where=a != 1); a.all(where=a != 0); a.sum(dtype=bool); a.var(()); a.cumprod(-1)
a.cumsum(dtype='c16'); np.nansum(a); np.nanprod(a, 0); np.nanmean(a, -1, keepdims=True); np.nanvar(a, 0)
np.nancumsum(a, -1); np.nanstd(a, ddof=1); np.nancumprod(a, 0); np.nanmean(a, where=a != 1); np.median(a)
np.median(a, 0); np.median(a, -1)
np.sort(a); np.sort(a, None); np.argsort(a, 0, 'stable')
np.argsort(a, None, kind='stable'); np.partition(a, 2)[..., 2]
np.sort(np.partition(a, -2, 0)[:-2], 0); np.partition(a, [1, 3])[..., 1:4:2]
np.take_along_axis(a, np.argpartition(a, 2), -1)[..., 2]; np.lexsort((a, a[::-1])); np.lexsort(a[:2, None])
np.searchsorted(np.sort(a, None), a); np.searchsorted(np.sort(a, None), 1, 'right'); np.isin(a, [0, 1.5, 3])
np.searchsorted(a.ravel(), [0.5, 2], sorter=np.argsort(a, None)); np.isin(a, a[::2], invert=True)
np.unique(a); np.unique(a, True, True, True); np.unique(a, return_counts=True, equal_nan=False)
np.unique(np.tile(a != 1, (2, 1)), True, False, True, 0); np.unique(np.nan_to_num(a), axis=-1)
np.unique(a == 1, return_inverse=True, axis=0)[1].ravel(); np.union1d(a, [7]); np.setdiff1d(a, [0, 1])
np.intersect1d(a, [0, 1, 2], return_indices=True); np.setxor1d(np.nan_to_num(a), [0, 9]); np.nonzero(a)
np.flatnonzero(a); np.argwhere(a); np.where(a != 1); np.where(a != 1, a, 7)
np.select([a == 0, a != 1], [a, a[::-1]], 5); np.extract(a != 1, a); np.compress([0, 1, 1], a, 0)
np.compress(a.ravel() != 1, a); np.compress([1] + [0] * 30, a); np.take(a, [[0, -1]], -1); a.take(3)
a.take([-9, 40], mode='wrap'); a.take([-9, 40], 0, mode='clip')
np.take_along_axis(a, np.argsort(a, None)[:2], None); np.choose(a == 1, [a, 5]); a[np.ix_(*[[0, 1]] * a.ndim)]
np.diff(a, prepend=0); np.diff(a, 2, 0, a[:1], a[:2]); np.diff(a, 9); np.trapezoid(a, dx=0.5)
np.trapezoid(a, np.arange(len(a)) ** 2, axis=0); np.trapezoid(a, a * 2.0); np.ediff1d(a * 1.0, 9, [7, 8])
np.gradient(a); np.gradient(a, 0.5, axis=-1, edge_order=2); np.gradient(a, 2, 0.5)
np.insert(a, 1, 5)
np.insert(a, -1, a[0], 0); np.insert(a, [2], a[..., :2], -1)
np.insert(a, [3, 0, -1, 3], [1, 2, 3, 4], -1); np.insert(a, slice(0, 4, 2), 1, 0); np.insert(a, [], 1)
np.delete(a, 1); np.delete(a, -1, 0); np.delete(a, [0, 2, 2], -1); np.delete(a, np.s_[::2], 0)
np.delete(a, []); np.delete(a, a.ravel() == 1); np.delete(a, np.flatnonzero(a))
np.roll(a, 2); np.roll(a, (1, -7), (0, -1)); np.roll(a, 0, 0); a.repeat(2); a.repeat(3, 0)
a.repeat(0, -1); a.repeat(np.arange(len(a)) % 3, 0); np.repeat(a, (a == 1).ravel() + 1); np.resize(a, (5, 7))
np.tile(a, 2); np.pad(a, 1); np.pad(a, (2, 0), constant_values=(1, 2)); np.pad(a, (1, 9), 'reflect')
np.pad(a, 2, 'edge'); np.pad(a, (7, 1), 'wrap'); np.pad(a, 3, 'symmetric'); np.pad(a, (0, 1), 'mean')
np.meshgrid(a, [1, 2]); np.meshgrid(a, a, [1], indexing='ij', sparse=True)
np.broadcast_arrays(a, [[[[1]]]]); np.rot90(a); np.rot90(a, 2); np.rot90(a, -1, (-1, 0)); np.dstack([a, a])
np.atleast_3d(a, a[0]); np.diagflat(a, 1); np.hsplit(a, 2); np.vsplit(a, [1]); np.dsplit(a, 2)
np.array_split(a, [3, 1]); np.ravel(a.T); np.lib.stride_tricks.sliding_window_view(a, 3, -1)
np.lib.stride_tricks.sliding_window_view(a, (2, 3)); np.tril_indices_from(a, 1); np.triu_indices_from(a)
np.diag_indices_from(a[:3, :3]); np.round(a); np.around(a / 7, 2); (a * 13).round(-1); np.nan_to_num(a)
np.nan_to_num(a / 0, nan=1, posinf=2); np.isreal(a); np.iscomplex(a); np.isposinf(a / 0); np.isneginf(a / 0)
np.angle(a * 1j, True); np.angle(a * 1.0); np.sinc(a); np.polyval([1, -2, 3], a); np.polyval(a, 0.5)
np.vander(a, 4); np.vander(a, increasing=True); np.clip(a, 0, a[::-1]); np.allclose(a, a)
np.array_equal(a, a, True); np.array_equiv(a, a[:1]); np.convolve(a, [1, 2])
np.convolve([1, 2, 3, 4], a, 'same'); np.convolve(a, a[:3], 'valid'); np.correlate(a, [1j, 2])
np.correlate([1j, 2, 3, 4], a, 'same'); np.correlate(a[:3], a, 'full'); np.cross(a[..., :3] * 1, a[..., 1:4])
np.cross(a[:3] * 1.0, a[1:4], axis=0); np.apply_along_axis(np.sort, 0, a)
np.apply_along_axis(lambda v: v[0], -1, a)
"""
OF_REAL = """
a.max(initial=1); a.min(0, initial=2, where=a > 0); np.ptp(a)
np.ptp(a, -1, keepdims=True); a.argmax(); a.argmin(-1); np.nanmax(a); np.nanmin(a, -1)
np.nanmax(a, 0, initial=0); np.nanargmax(a); np.nanargmin(a, -1); np.nanargmax(a, 0, keepdims=True)
np.nanvar(a, -1, ddof=3); np.fix(a * 1.5); np.median(a, (0, -1), keepdims=True); np.nanmedian(a)
np.nanmedian(a, -1); a.mean(dtype=float, where=a > 0); np.digitize(a, [0, 1, 1, 2])
np.digitize(a, [2, 0.5, 0], True); np.clip(a, None, 2)
np.digitize([0, 1], np.sort(np.nan_to_num(a), None)); np.bincount(a > 0, minlength=3); np.bincount(a + 3)
np.bincount(np.argsort(a, None, 'stable')[:3], minlength=24)
np.histogram(a); np.histogram(a, 4, (0, 2)); np.histogram(a, [-1, 0, 0.5, 2], density=True)
np.histogram(a, 3, (0, 3), weights=np.nan_to_num(a)); np.histogram_bin_edges(a, 3)
np.histogram2d(a.ravel(), a.ravel()[::-1], (2, 3), [(0, 2), (-1, 1)]); np.histogramdd(a[1:, :2], 2)
np.interp(a, [-1, 0, 2], [5, 1j, 3]); np.interp(a, [0, 1, 1, 2], [0, 1, 5, np.inf], -1, 9)
np.interp(a > 0, [1], [2]); np.interp([0.2, 3, 99], np.arange(a.size), a.ravel())
np.interp(a, [0.5, 2.2, -1], [1, 2, 4], period=1.5); np.unravel_index(a.argmax(), a.shape)
np.unravel_index(np.flatnonzero(a), a.shape, 'F'); np.unravel_index(a, (2, 3))
np.ravel_multi_index(np.nonzero(a), a.shape); np.choose(a, [5, 6, 7], mode='clip')
np.ravel_multi_index((a, a), (2, 3), ('wrap', 'clip'), 'F'); np.ravel_multi_index((abs(a), 0), (6, 1))
np.pad(a, 1, 'maximum'); np.pad(a, 1, 'median'); np.cross(a[..., :2], a[..., 1:4])
np.unwrap(a * 2.5); np.unwrap(a * 1.0, axis=0, period=2); np.unwrap(a * 2.5, 9); np.polyder(a.ravel(), 2)
np.real_if_close(a + 1e-15j); np.real_if_close(a * 1j); np.logaddexp.reduce(a * 100.0, -1)
"""
# These leave out empty arrays, for which NumPy's versions disagree.
OF_SOME = """
np.quantile(a, 0.3); np.quantile(a, [0, 0.5, 1], 0); np.percentile(a, [[25], [75]], -1, keepdims=True)
np.nanquantile(a, 0.3); np.nanpercentile(a, [10, 50], -1); np.percentile(a, 100, (0, -1))
np.nanquantile(a, 0.6, 0, method='nearest')
np.polyfit(np.arange(len(a)), np.nan_to_num(a), 1); np.polyfit(np.arange(8), a[:8] > 0, 2, w=np.arange(8))
np.cov(a, fweights=np.arange(a.shape[-1])); np.cov(a, aweights=np.arange(a.shape[-1]) / 3, ddof=1)
np.linspace(a, 3, 4); np.linspace(0, a[1], 3, False, True, axis=-1); np.logspace(0, a[1], 3, base=2.0)
np.geomspace(1, abs(a * 1.0) + 1, 3); np.bincount(a > 0, a)
np.average(a); np.average(a, 0, returned=True)
np.average(a, None, abs(a) + 1, keepdims=True); np.gradient(a, np.arange(len(a)) ** 2, axis=0)
np.gradient(a, np.arange(a.shape[-1]) ** 1.5, axis=-1, edge_order=2)
"""
OF_NUMPY_2 = """
np.unique_all(a); np.unique_counts(a); np.take(*np.unique_inverse(a)); np.sort(np.unique_values(a))
np.permute_dims(a); np.concat([a, a]); la.vecdot(a, a, axis=0); np.vecdot(a, a)
la.cross(a[..., :3] * 1, a[..., 1:4]); np.var(a, correction=1)
np.std(a, 0, mean=np.mean(a, 0, keepdims=True)); np.argsort(a, stable=True)
"""
OF_NUMPY_2_2 = """
np.cumulative_sum(a, axis=0, include_initial=True); np.cumulative_prod(a); np.unstack(a, axis=-1)
np.clip(a, min=0, max=300); np.matvec(a, a[0]); np.vecmat(a[..., 0], a)
"""
REFUSED = """
np.sort(a, kind='x'); a.take(99); np.insert(a, 99, 0, 0); np.delete(a, 99); np.delete(a, [99]); np.pad(a, -1)
a.max(where=a > 0); np.digitize(a, [0, 2, 1]); np.histogram(a, [1, 0]); np.quantile(a, 1.5)
np.quantile(a, 0.5, method='x'); np.bincount(a); np.partition(a, 99); np.unravel_index(a, (2,))
np.choose(a, [1, 2]); a.repeat(-1); a.repeat(a.ravel()); np.average(a, weights=[1, 2])
"""
# Each is followed by a look at the array.
CHANGES = """
np.fill_diagonal(a, 7); np.fill_diagonal(a.T, [1, 2, 3]); np.fill_diagonal(a[:2].T, [1, 2], True)
np.put(a, [0, -1, 5], [1, 2]); np.put(a.T, [1, 50], 7, 'wrap'); a.put(99, 1); np.putmask(a, a > 0, [7, 8, 9])
np.place(a, a > 0, [7, 8, 9]); np.place(a, a > 0, 7); np.copyto(a, a[::-1], where=a > 0)
np.copyto(a, a[0] * 1.5); np.put_along_axis(a, a.argmax(0, keepdims=True), 9, 0)
np.put_along_axis(a, np.argsort(a, -1, 'stable'), a * 2, -1); np.nan_to_num(a[1:], copy=False); a.sort()
np.sum(a[1:], 0, out=a[0, ...]); np.cumsum(a, 0, out=a); a.clip(0, 1, a); np.max(a, 0, out=a[1, ...])
np.take(a, [1, 0], 0, a[:2]); np.concatenate([a[1:] * 1, a[:1] * 1], out=a); np.round(a, 0, a)
np.einsum('ii->i', a[:4, :4]).fill(9); np.einsum('ij->ji', a)[0].fill(9); np.einsum('ij->i', a[:, :1]).fill(9)
np.flip(a)[0].fill(9); np.split(a, 2)[1].fill(9); np.moveaxis(a, 0, -1)[1].fill(9); np.ravel(a)[:2].fill(9)
np.rot90(a)[0].fill(9); np.atleast_3d(a)[0].fill(9); np.squeeze(a[:1]).fill(9); np.real(a).fill(9)
np.ravel(a[::2]).fill(9); np.roll(a, 0).fill(9); np.tile(a, 1).fill(9); a.repeat(1).fill(9)
np.pad(a, 0).fill(9); np.take(a, 0, 0)[...].fill(9); np.meshgrid(a)[0].fill(9); np.concatenate([a]).fill(9)
np.sum(a, ()).fill(9); np.round(a, -1).fill(9); np.nan_to_num(a).fill(9); np.copy(a).fill(9)
np.median(a[:1], 0)[...].fill(9)
"""


def check_on(box, expression, kinds):
    expression = expression if NUMPY_2 else expression.replace("trapezoid", "trapz")
    return [check(box, expression, rough(*kind)) for kind in kinds]


@pytest.mark.parametrize(
    "expression, kinds",
    [(one, REAL + OTHERS) for one in lines(OF_ANY) + lines(OF_NUMPY_2) * NUMPY_2]
    + [(one, REAL + OTHERS) for one in lines(OF_NUMPY_2_2) * hasattr(np, "matvec")]
    + [(one, REAL) for one in lines(OF_REAL)]
    + [(one, REAL[:-2]) for one in lines(OF_SOME)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_functions(box, expression, kinds):
    outcomes = check_on(box, expression, kinds)
    assert not all(isinstance(one, Exception) for one in outcomes), outcomes[0]


@pytest.mark.parametrize("expression", lines(REFUSED))
def test_what_numpy_refuses(box, expression):
    assert all(isinstance(one, Exception) for one in check_on(box, expression, REAL[:5]))


@pytest.mark.parametrize("expression", lines(CHANGES))
def test_changes_reach_the_array_where_numpys_do(box, expression):
    check_on(box, f"({expression}, a)[1]", REAL[:6])


METHODS = """inverted_cdf averaged_inverted_cdf interpolated_inverted_cdf hazen weibull linear median_unbiased
normal_unbiased lower higher midpoint nearest"""


# NumPy 1 takes the odd neighbour for closest_observation, against its definition.
@pytest.mark.parametrize("method", METHODS.split() + ["closest_observation"] * NUMPY_2)
def test_methods_of_quantiles(box, method):
    a = np.random.default_rng(1).permutation(24).reshape(3, 8) ** 2
    check(box, f"np.quantile(a, np.arange(17) / 16, 1, method={method!r})", a)
    check(box, f"np.quantile(a, 0.3, method={method!r})", a)
    gappy = np.where(a % 3, a, np.nan)
    check(box, f"np.nanquantile(a, np.arange(17) / 16, 1, method={method!r})", gappy)


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.zeros((2, 3), like=a); np.ones(2, 'i1', 'F', like=a); np.full((2, 2), [1, 2], like=a)
    np.zeros(-1, like=a); np.empty((2, 3), 'f4', like=a) * 0 == 1; np.full(2, a[0], like=a)
    np.full(3, True, like=a); np.eye(3, like=a); np.eye(2, 4, 1, int, like=a)
    np.eye(3, 2, -1, order='F', like=a); np.identity(2, bool, like=a); np.tri(3, 4, -1, like=a)
    np.arange(5, like=a); np.arange(9, -2, -3, 'i1', like=a); np.arange(3, 1, like=a)
    np.arange(0.1, 2, 0.3, like=a); np.arange(2**60, 2**60 + 2, like=a)
    np.arange(2, stop=4, dtype='f4', like=a); np.arange(0.5, 5, 1.6, int, like=a)
    np.arange(a.argmax(), like=a); np.arange(np.inf, like=a); np.array([[1, 2]], 'f4', like=a)
    np.array(a, ndmin=3, like=a); np.array([a, [1, 2, 3]], like=a); np.asarray([a[0], 1], like=a)
    np.asarray(a, like=a) is a; np.array(a, like=a) is a; np.asarray([], like=a)
    np.ascontiguousarray(a[0], like=a); np.fromfunction(lambda i, j: i * j, (2, 3), like=a)
    np.linspace(a[0], a[2], 1); np.linspace(a[0], 9, 0); np.linspace(a[0], -9, 5, dtype=int)
    np.geomspace(a - 1, 2)
    """),
)
def test_creation(box, expression):
    check(box, expression, np.array([1.0, 2, 4]))


@pytest.mark.parametrize(
    "expression",
    lines("""
    s.c_[a, b]; s.c_[a[:, None] * b, np.ones(3)]; s.r_[a, 0, b, 1.5]; s.r_[1:4, a, 0:1:3j]; s.c_[a[0], 2]
    s.r_['0,2', a, b]; s.r_['1,2,0', a, b]; s.r_['0,3,-2', a, b]; s.r_[a[0], [1, 2]]; s.c_[a, b[:2]]
    """),
)
def test_c_and_r(box, expression):
    names = {"local_names": {"s": np}, "remote_names": {"s": linalgd}}
    check(box, expression, rough((3,), "float32"), rough((3,), "int8"), **names)


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.where(a > 0, b, 0); np.searchsorted(a, b); np.isin(a, b)
    np.interp(a, np.sort(b) + np.arange(4), a * b); np.average(a, weights=b + 4); np.clip(a, b, 9)
    np.insert(a, 1, b); np.compress(a, b); np.cov(a, b); np.take_along_axis(a, abs(b) % 4, 0)
    np.bincount(b + 3, a); np.polyval(a, b); np.meshgrid(a, b); np.delete(a, abs(b) % 4)
    np.histogram(a, np.unique(b)); np.select([a > 0], [b]); np.diff(a, prepend=b)
    """),
)
def test_either_operand_may_be_local(box, expression):
    check(box, expression, np.array([-1, 0, 0.5, 2]), np.array([2, -1, 3, 0]), mixed=True)


def test_a_local_destination_asks_for_the_download(box):
    a, out, square = box.put([[1.0, 2], [3, 4]]), np.zeros(2), np.zeros((2, 2))
    assert np.sum(a, 0, out=out) is out and out.tolist() == [4, 6]
    np.copyto(square, a, where=a > 1)
    assert square.tolist() == [[0, 2], [3, 4]]
    with pytest.raises(ValueError, match="shape"):
        np.sum(a, 0, out=square)


def test_saving_downloads(box):
    a, one, several = box.put([1, 2]), io.BytesIO(), io.BytesIO()
    np.save(one, a)
    np.savez(several, a * 2, named=a * 3)
    assert np.load(io.BytesIO(one.getvalue())).tolist() == [1, 2]
    saved = np.load(io.BytesIO(several.getvalue()))
    assert {name: saved[name].tolist() for name in saved} == {"arr_0": [2, 4], "named": [3, 6]}


def test_views_that_numpy_does_not_let_change(box):
    a = box.zeros((2, 2))
    views = np.diagonal(a), np.diag(a), np.broadcast_to(a, (3, 2, 2))
    for view in (*views, np.lib.stride_tricks.sliding_window_view(a, 2, 0)):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1
        a += 1
        assert view.min().item() == a[0, 0].item()
        assert np.may_share_memory(a, view) and not np.may_share_memory(a, view.copy())


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.tile(a, (2, 1)); a.repeat(2); np.meshgrid(a, a)[0]; np.full((2, 3), a, like=a); np.resize(a, 7)
    np.zeros((2, 2), order='F', like=a); np.quantile(a, [0.5, 0.5]); la.matrix_power(a * np.eye(3), 0)
    """),
)
def test_elements_that_repeat_change_one_at_a_time(box, expression):
    check(box, f"(lambda x: (x.put(0, 9), x, a)[1:])({expression})", np.array([1.0, 2, 4]))


def test_integers_of_both_signs_are_members_exactly(box):
    found = np.isin(box.put(np.uint64([2**60, 2**60 + 1, 2**64 - 1])), [2**60 + 1, -1])
    assert found.tolist() == [False, True, False]


@pytest.mark.parametrize(
    "expression, message",
    [
        ("np.quantile(a, 0.5, method='inverted_cdf', weights=a)", "weights"),
        ("np.pad(a, 1, 'linear_ramp')", "only constant"),
        ("np.pad(a, 1, 'reflect', reflect_type='odd')", "reflect_type"),
        ("np.histogram(a, 'auto')", "number of bins"),
        ("np.sort(a, order='x')", "order"),
        ("np.polyfit(a, a, 1, cov=True)", "cov"),
        ("np.c_[a, a]", r"linalgd\.c_"),
        ("np.r_[a[:2], 1]", r"linalgd\.r_"),
        ("np.piecewise(a, [a > 0], [1])", r"np\.select"),
        ("np.linalg.tensorinv(a)", r"np\.linalg\.inv"),
        ("np.emath.sqrt(a)", r"np\.sqrt of"),
        ("np.polyadd(a, a)", r"polyadd; np\.asarray"),
        ("np.shares_memory(a, a)", r"np\.may_share_memory"),
    ],
)
def test_refusals_say_what_to_do(box, expression, message):
    with pytest.raises(TypeError, match=message):
        eval(expression, {"np": np, "a": box.ones(5000)})


@pytest.mark.parametrize("mode", ["full", "same"])
@pytest.mark.parametrize("taps", [1, 2, 5])
def test_the_ends_of_a_long_convolution_join_its_middle(box, mode, taps):
    signal, kernel = rough((2**17 + 3,), "float64"), np.arange(1.0, taps + 1)
    for function in (np.convolve, np.correlate):
        for a, v in ((signal, kernel), (kernel, signal)):
            np.testing.assert_array_equal(np.asarray(function(box.put(a), v, mode)), function(a, v, mode))


def test_scipys_refusal_names_numpys_function(box):
    with pytest.raises(TypeError, match=r"try np\.linalg\.svd;"):
        pytest.importorskip("scipy.linalg").orthogonal_procrustes(box.eye(100), box.eye(100))


def test_a_check_of_values_fails_the_result_in_a_pipeline(box):
    with box.pipelined(), box.profile(quiet=True) as profile:
        good, bad = np.nanargmax(box.put([np.nan, 2.0])), np.nanargmax(box.put([np.nan]))
    assert profile.round_trips == 0 and int(good) == 1
    with pytest.raises(ValueError, match="All-NaN slice"):
        int(bad)


@pytest.mark.parametrize(
    "expression",
    lines("""
    (a * a).sum(); np.exp(a).mean(0); (a - 1).std(); a.var(1); a.prod(); (a > 0).any()
    np.count_nonzero(a > 0); abs(a).argmax(); la.norm(a[:, None] - a, axis=-1); np.nansum(a)
    a.sum(where=a > 0); a.T @ a; a.T @ a[0]; np.einsum('ij,ij->i', a, a); np.einsum('ji,jk', a, a)
    np.trace(a); a.cumsum(0); np.sort(a); la.det(a); np.allclose(a, a.T); np.clip(np.sinc(a), 0, 1)
    np.diff(a); np.tensordot(a, a, (0, 0)); np.roll(a, 1, 0)
    """),
)
def test_it_is_one_job(box, expression):
    a = box.put(rough((4, 4), "float64"))
    with box.profile(quiet=True) as profile:
        eval(expression, {"np": np, "la": np.linalg, "a": a}).wait()
    assert len(profile.ops) == 1, profile.ops
