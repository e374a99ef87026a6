"""NumPy's functions, np.linalg and SciPy's solvers against the real ones."""

import itertools

import linalgd
import numpy as np
import pytest
from differential import FLOATS, check, definite, lines, sample

NUMPY_2 = not np.__version__.startswith("1.")

OF_ONE = """
a.T; a.reshape(-1); a.reshape(2, -1); np.reshape(a, (-1, 3), order='F'); a.ravel(); a.flatten('F'); a.copy()
a.transpose(None); a.transpose(0)
np.swapaxes(a, 0, -1); np.moveaxis(a, 0, -1); np.moveaxis(a, (0, 1), (1, 0)); a.transpose(1, 0); a.squeeze()
np.squeeze(a, 0); np.expand_dims(a, (0, -1)); np.atleast_1d(a); np.atleast_2d(a); np.flip(a); np.flip(a, 0)
np.broadcast_to(a, (2, 2, 3, 3)); a.astype('complex64'); a.astype(bool); a.astype('f4', casting='safe')
np.diag(a); np.diag(a, 2); np.diag(a, -1); a.diagonal(1); np.diagonal(a, -1, 2, 0); np.trace(a); a.trace(1)
np.tril(a); np.triu(a, 1); np.tril(a, -2); np.zeros_like(a); np.ones_like(a, 'f4')
np.full_like(a, 3, shape=2)
np.split(a, 3); np.split(a, [1, 9], -1); np.array_split(a, 2); np.stack([a, a], -1); np.vstack([a, a])
np.hstack([a, a]); np.column_stack([a, a]); np.concatenate([a, a], None); np.concatenate([a, a], 1)
np.concatenate([a, a], dtype=complex); np.block([[a, a], [a, a]]); np.block([a, 1.0])
a.sum(); a.sum(0); np.sum(a, (0, -1), keepdims=True); a.sum(()); a.sum(dtype=complex); np.add.reduce(a)
a.mean(); np.mean(a, -1, keepdims=True); a.var(); a.std(0, ddof=1); abs(a * 1.0).max(); a.real.min(-1)
np.amax(a.real, (0, 1), keepdims=True); a.all(); a.any(0); np.count_nonzero(a, 0); np.clip(a.real, -1.0, 1.5)
a.real.clip(0); a.real.clip(max=1.5); a.copy('F'); a.astype('c16', order='C'); a.conj(); a.dot(2.5)
a.prod(); a.prod(-1, keepdims=True); a.cumsum(); np.cumsum(a, 0); np.diff(a); np.diff(a, 2, 0); np.flipud(a)
a.real.argmax(); np.argmin(a.real, 0, keepdims=True); np.tile(a, (2, 1)); np.append(a, 1.5); np.isclose(a, 1)
a.real.std(dtype=float)
np.shape(a), np.ndim(a), np.size(a), a.nbytes, np.iscomplexobj(a), np.result_type(a, 'f4')
"""
OF_TWO = """
np.dot(a, b); np.inner(a, b); np.outer(a, b); np.vdot(a, b); np.kron(a, b); np.tensordot(a, b, 1)
np.tensordot(a, b, ([0], [-1])); np.concatenate([a, b]); np.hstack([a, b]); np.stack([a, b])
"""
NORMS = [None, "fro", "nuc", 0, 1, -1, 2, -2, 3, np.inf, -np.inf]
# Vectors are unique only to a factor, so they are judged by what they multiply to.
OF_SQUARES = """
la.cholesky(a); la.inv(a); la.det(a); la.slogdet(a); la.eigvalsh(a); la.eigvalsh(np.triu(a), 'U')
la.eigh(a)[0]; la.eigh(a)[1] * 0; la.matrix_power(a / 20, 5); la.matrix_power(a / 20, -2)
la.matrix_power(a, 0); la.svd(np.tril(a), compute_uv=False, hermitian=True); la.pinv(a, hermitian=True)
la.cond(a, 1).real; la.cond(a, 'fro').real; la.eigvals(a).sum(-1).real
(lambda w, v: (v * w[..., None, :]) @ la.inv(v))(*la.eigh(a))
"""
OF_MATRICES = """
la.svd(a, compute_uv=False); la.pinv(a); la.pinv(a, 0.6); la.matrix_rank(a); la.matrix_rank(a, 2.0)
la.cond(a); la.cond(a, -2); abs(la.qr(a, 'r')); np.matmul(*la.qr(a)); np.matmul(*la.qr(a, 'complete'))
(lambda u, s, vh: (u * s[..., None, :]) @ vh)(*la.svd(a, False)); [x * 0 for x in la.svd(a)]
"""
OF_NUMPY_2 = """
a.mT; la.svdvals(a); la.cholesky(a, upper=True); la.trace(a); la.diagonal(a, offset=1); la.matmul(a, a)
la.matrix_norm(a, ord=1); la.vector_norm(a, axis=(0, 2), ord=1); la.outer(a[0, 0], a[0, 1])
np.astype(a, 'f4')
la.pinv(a, rtol=None); la.matrix_rank(a, rtol=0.9); la.tensordot(a, a, axes=([1], [1]))
"""


def check_all(box, expression, cases, **how):
    outcomes = [check(box, expression, *arrays, **how) for arrays in cases]
    assert not all(isinstance(one, Exception) for one in outcomes), "NumPy refuses every case"


@pytest.mark.parametrize("expression", lines(OF_ONE))
def test_functions_of_one_array(box, expression):
    cases = [(sample(shape),) for shape in [(3,), (1, 3), (3, 4), (2, 3, 3), (0, 3)]]
    cases += [(sample((3, 3), dtype),) for dtype in ["float16", "complex64", "int32", "bool"]]
    check_all(box, expression, cases)


@pytest.mark.parametrize("expression", lines(OF_TWO))
def test_functions_of_two_arrays(box, expression):
    shapes = itertools.product([(3,), (3, 3), (2, 3), (2, 3, 3)], repeat=2)
    check_all(box, expression, [(sample(a, "complex128"), sample(b, "int8")) for a, b in shapes], mixed=True)


@pytest.mark.parametrize(
    "expression",
    lines("np.cov(a); np.cov(a, b, False, True); np.cov(a, b, ddof=2); np.corrcoef(a, rowvar=False)"),
)
def test_covariances(box, expression):
    cases = itertools.product([(5,), (4, 5), (2, 2, 2)], ["float32", "complex128"])
    check_all(box, expression, [(sample(shape, t), sample(shape, "int8")) for shape, t in cases])


@pytest.mark.parametrize(
    "case",
    lines("""
    ij,jk 23 34; ij,kj->ki 23 43; ii 33; iji->j 323; ij->ji 23; ba 23; i,i 3 3; i,j 2 3; ni,ni->n 43 43
    ni,nij,nj->n 43 432 42; ...ij,...j 2134 54; i...,...->... 234 4; ij,ij->j 13 43; ij,k-> 23 4; ij,jk 20 03
    ij,jk 23 44; ii 23; ij->k 23; ijk 23; aB,Bc,cD 23 34 42
    """),
)
def test_einsum(box, case):
    subscripts, *shapes = case.split()
    arrays = [sample(tuple(map(int, shape)), t) for shape, t in zip(shapes, ["complex64", "float64", "int8"])]
    check(box, f"np.einsum({subscripts!r}, {', '.join('abc'[: len(arrays)])})", *arrays)


def test_default_cut_offs_are_above_the_rounding_errors(box):
    deficient = np.float32(np.arange(1, 37).reshape(6, 6))
    far, near = box.put(deficient), np.float64(deficient)
    np.testing.assert_allclose(np.linalg.pinv(far), np.linalg.pinv(near, 1e-10), atol=1e-5)
    assert int(np.linalg.lstsq(box.put(np.diag([1, 1e-20])), [1, 1], rcond=0)[2]) == 1


def test_more_parts_than_a_job_has_inputs(box):
    check(box, "np.concatenate([a] * 1100 + [b])", sample((2,), "float32"), sample((1,)))


@pytest.mark.parametrize("order", NORMS)
def test_norms(box, order):
    for axis, keepdims in itertools.product([None, 0, (2, 0), (-2, -1)], [False, True]):
        cases = [((4,), "int32"), ((3, 4), "complex64"), ((2, 3, 4), "float64")]
        for shape, dtype in cases:
            names = {"how": (order, axis, keepdims)}
            check(box, "la.norm(a, *how)", sample(shape, dtype), local_names=names, remote_names=names)


@pytest.mark.parametrize("expression", lines(OF_SQUARES))
def test_square_matrices(box, expression):
    cases = [(definite(shape, dtype),) for shape in [(4, 4), (2, 3, 3)] for dtype in FLOATS]
    cases += [(definite(shape),) for shape in [(1, 1), (0, 2, 2)]] + [(definite((3, 3), "int64"),)]
    check_all(box, expression, cases)


@pytest.mark.parametrize("expression", lines(OF_MATRICES))
def test_any_matrices(box, expression):
    check_all(
        box, expression, [(sample(shape, t),) for shape in [(6, 3), (2, 2, 5)] for t in (*FLOATS, "i2")]
    )


@pytest.mark.skipif(not NUMPY_2, reason="needs NumPy 2")
@pytest.mark.parametrize("expression", lines(OF_NUMPY_2))
def test_what_numpy_2_adds(box, expression):
    check_all(box, expression, [(definite((2, 3, 3)),)])


@pytest.mark.parametrize("name", "cholesky inv det slogdet eig eigh eigvals".split())
def test_what_numpy_refuses(box, name):
    for a in [sample((3,)), sample((2, 3)), definite((2, 2), "float16")]:
        assert isinstance(check(box, f"la.{name}(a)", a), Exception)


def test_solve(box):
    for a, b in itertools.product([(3, 3), (3, 3, 3), (2, 1, 3, 3)], [(3,), (4,), (3, 3), (3, 3, 2), (3, 0)]):
        if NUMPY_2 or len(b) > 1 or len(a) == 2:  # NumPy 1 has no single vector for a batch
            check(box, "la.solve(a, b)", definite(a), sample(b), mixed=True)
    for a, b in itertools.product([*FLOATS, "int8"], repeat=2):
        check(box, "la.solve(a, b)", definite((3, 3), a), sample((3,), b))


def test_lstsq(box):
    for a, columns, dtype in itertools.product(
        [(7, 3), (3, 3), (2, 5)], [(), (2,)], ["float32", "complex128"]
    ):
        matrix = definite(a, dtype) if a == (3, 3) else sample(a, dtype)
        check(box, "la.lstsq(a, b, rcond=None)", matrix, sample((a[0], *columns), dtype), mixed=True)
    deficient = sample((6, 2)) @ sample((2, 4))
    check(box, "la.lstsq(a, b, 1e-10)", deficient, sample((6,)))
    check(box, "la.lstsq(a, b, None)", deficient, sample((5,)))


def test_eigenvalues_are_real_where_numpys_are(box):
    for a in [np.diag([1.0, 2.0]), np.array([[0.0, 1.0], [-1.0, 0.0]])]:
        check(box, "(lambda w, v: (abs(w), w * 0, a @ v - v * w))(*la.eig(a))", a)


def test_pinv_of_nothing(box):
    for shape, expression in itertools.product([(0, 3), (2, 3, 0)], ["la.pinv(a)", "la.pinv(a, 0.5)"]):
        check(box, expression, sample(shape))


def test_singular_matrices(box):
    for expression in lines("la.det(a); la.slogdet(a); la.cond(a, 1); la.matrix_rank(a); la.pinv(a)"):
        check(box, expression, np.diag([1.0, 0.0]))
    check(box, "la.cond(a)", np.zeros((2, 2)))


def test_multi_dot(box):
    check(box, "la.multi_dot([a, b, c])", sample((5,)), sample((5, 2)), sample((2, 4)), mixed=True)
    check(box, "la.multi_dot([a, b, a, c])", sample((5, 2)), sample((2, 5)), sample((2,)))


def test_results_are_named(box):
    a = box.put(definite((2, 2)))
    assert np.linalg.eigh(a)._fields == np.linalg.eig(a)._fields == ("eigenvalues", "eigenvectors")
    assert np.linalg.svd(a)._fields + np.linalg.qr(a)._fields == ("U", "S", "Vh", "Q", "R")
    assert np.linalg.slogdet(a)._fields == ("sign", "logabsdet")


@pytest.mark.parametrize(
    "expression",
    lines("""
    np.triu(s.cho_factor(a)[0]); np.tril(s.cho_factor(a, lower=True)[0]); s.cho_solve(s.cho_factor(a), b)
    s.cho_solve(s.cho_factor(a, True, check_finite=False), b); s.lu_factor(a[::-1]); s.lu_factor(a[::-1, :2])
    s.lu_solve(s.lu_factor(a[::-1]), b); s.lu_solve(s.lu_factor(a[::-1]), b, trans=2)
    s.solve_triangular(a, b)
    s.solve_triangular(a, b, 'T', True); s.solve_triangular(a / 40, b, trans=2, unit_diagonal=True)
    """),
)
def test_scipys_solvers(box, expression):
    names = {"local_names": {"s": pytest.importorskip("scipy.linalg")}, "remote_names": {"s": linalgd}}
    cases = [(definite((4, 4), t), sample(b, t)) for t in (*FLOATS, "int64") for b in [(4,), (4, 2), (3,)]]
    check_all(box, expression, cases, **names)


def test_the_solvers_solve(box):
    a, b = definite((2, 4, 4), "complex128"), sample((2, 4, 3))
    far, expected = box.put(a), np.linalg.solve(a, b)
    np.testing.assert_allclose(linalgd.cho_solve(linalgd.cho_factor(far), b), expected)
    np.testing.assert_allclose(linalgd.lu_solve(linalgd.lu_factor(far), b), expected)
    np.testing.assert_allclose(np.triu(a) @ linalgd.solve_triangular(far, b), b)
    assert np.asarray(linalgd.lu_factor(box.put([[0.0, 1], [1, 0]]))[1]).tolist() == [1, 1]
