"""The work on matrices."""

from __future__ import annotations

from . import unique
from .case import work

MATMUL = work("a @ b", job="matmul a b")
CHOLESKY = work(
    "la.cholesky(positive)",
    job="cholesky positive",
    numpy="la.cholesky(positive) ; linalg.cholesky(positive, lower=True, check_finite=False)",
    jax="lax.linalg.cholesky(positive, symmetrize_input=False)",
)
SOLVE = work("la.solve(general, few)", job="solve general few")
SOLVE_ONE = work("la.solve(general, column)", job="solve general column")
INV = work(
    "la.inv(general)",
    job="inv general",
    numpy="la.inv(general) ; linalg.inv(general, check_finite=False, assume_a='general')",
)
DET = work("la.det(general)", job="det general")
SLOGDET = work("la.slogdet(general)", job="slogdet general")
LU = work(
    "linalg.lu_factor(general, check_finite=False)",
    unique.first,
    "lu general",
    jax="linalg.lu_factor(general)",
    torch="la.lu_factor_ex(general)[:2]",
)
TRIANGULAR_SOLVE = work(
    "linalg.solve_triangular(lower, few, lower=True, check_finite=False)",
    job="triangular_solve lower few",
    numpy="linalg.solve_triangular(lower, few, lower=True, check_finite=False) ; substitute(lower, few)",
    torch="la.solve_triangular(lower, few, upper=False)",
)
CHOLESKY_SOLVE = work(
    "linalg.cho_solve((lower, True), few, check_finite=False)",
    job="cholesky_solve lower few",
    numpy="linalg.cho_solve((lower, True), few, check_finite=False) ; substitute_twice(lower, few)",
    torch="np.cholesky_solve(few, lower)",
)
QR = work(
    "la.qr(general)",
    unique.qr_product,
    "qr general",
    numpy="la.qr(general) ; linalg.qr(general, mode='economic', check_finite=False)",
)
EIGH = work(
    "la.eigh(symmetric)",
    unique.eigh_product,
    "eigh symmetric",
    jax="la.eigh(symmetric, symmetrize_input=False)",
)
EIGVALSH = work("la.eigvalsh(symmetric)")
SVD = work("la.svd(a, full_matrices=False)", unique.svd_product, "svd a")
SVDVALS = work("la.svdvals(a)")
PINV = work("la.pinv(general)", unique.first, "pinv general")
# Every way finds the rank, as the daemon's does.
LSTSQ = work(
    "la.lstsq(general, column)[0]",
    unique.first,
    "lstsq general column",
    numpy="la.lstsq(general, column)[0]"
    " ; linalg.lstsq(general, column, check_finite=False, lapack_driver='gelsy')[0]",
)
BATCHED_LSTSQ = work(
    "box.submit('lstsq', general, column)[0]",
    unique.first,
    "lstsq general column",
    numpy="la.pinv(general) @ column",
    torch="la.lstsq(general, column)[0]",
    jax="jax.vmap(lambda p, q: la.lstsq(p, q)[0])(general, column)",
)
EIG = work("la.eig(a)", unique.eig_product, "eig a")
EXPM = work("linalg.expm(a)", job="expm a")
SQRTM = work("linalg.sqrtm(shifted)", unique.first, "sqrtm shifted", torch="", jax="")

SOLVERS = [CHOLESKY, SOLVE, SOLVE_ONE, INV, DET, SLOGDET, LU, TRIANGULAR_SOLVE, CHOLESKY_SOLVE]
SPECTRA = [EIGH, EIGVALSH, SVD, SVDVALS, QR, PINV]

TALL = [
    work("la.qr(a)", unique.qr_product, numpy="la.qr(a) ; linalg.qr(a, mode='economic', check_finite=False)"),
    SVD,
    work(
        "la.lstsq(a, column)[0]",
        numpy="la.lstsq(a, column)[0]"
        " ; linalg.lstsq(a, column, check_finite=False, lapack_driver='gelsy')[0]",
    ),
]
LARGE_SOLVES = [work("la.solve(a, column)"), work("la.solve(a, few)")]

# A loop's step, which fetches a number.
STEPS = [
    work("w = a @ v\nlength = la.norm(w)\nw = w / length\nfloat(length)"),
    work("r = a @ v - v\nw = v - 0.01 * (a.T @ r)\nfloat((w * w).sum())"),
    work("float((np.exp(-v * v) + 1).sum())"),
    work("float(v @ la.solve(general, v))"),
]

SCIPY = [
    *map(
        work,
        [
            "linalg.solve(a, v)",
            "linalg.solve(a, b)",
            "linalg.solve(positive, v)",
            "linalg.solve(positive, v, assume_a='pos')",
            "linalg.solve(symmetric, v, assume_a='sym')",
            "linalg.inv(a)",
            "linalg.inv(positive)",
            "linalg.det(general)",
            "linalg.lstsq(a, v)",
            "linalg.lstsq(deficient, v, 1e-10)",
            "linalg.pinv(a)",
            "linalg.pinv(deficient)",
            "linalg.pinvh(symmetric)",
            "linalg.norm(a)",
            "linalg.cholesky(positive)",
            "linalg.cho_solve((root, False), v)",
            "linalg.cho_solve((root, False), b)",
            "linalg.lu(a)",
            "linalg.lu_factor(a)",
            "linalg.lu_solve((lu, pivots), v)",
            "linalg.lu_solve((lu, pivots), b)",
            "linalg.solve_triangular(root, v)",
            "linalg.solve_triangular(root, b)",
            "linalg.svdvals(a)",
            "linalg.eigvalsh(symmetric)",
            "linalg.eigvalsh(symmetric, positive)",
            "linalg.eigvalsh(symmetric, subset_by_value=[0, 0.5])",
            "linalg.expm(a)",
            "linalg.sqrtm(shifted)",
            "linalg.logm(shifted)",
            "linalg.polar(a)",
            "linalg.solve_sylvester(shifted, general, b)",
            "linalg.solve_continuous_lyapunov(shifted, positive)",
            "linalg.solve_discrete_lyapunov(contraction, positive)",
            "linalg.block_diag(a, b)",
            "linalg.toeplitz(v)",
            "sparse.linalg.cg(positive, v, rtol=1e-10)",
            *(
                f"spatial.distance.cdist(a, b, '{name}')"
                for name in ("euclidean", "sqeuclidean", "cityblock", "cosine")
            ),
            *(
                f"special.{name}(a)"
                for name in ("expit", "erf", "erfc", "logsumexp", "softmax", "log_softmax")
            ),
            *(f"special.{name}(shares)" for name in ("logit", "gammaln")),
        ],
    ),
    work("linalg.cho_factor(positive)", unique.upper_factor),
    work("linalg.qr(a)", unique.qr_product),
    work("linalg.qr(a, pivoting=True)", unique.moduli),
    work("linalg.svd(a)", unique.svd_product),
    work("linalg.eig(a)", unique.eig_product),
    work("linalg.eigvals(a)", unique.spectrum),
    work("linalg.eigh(symmetric)", unique.moduli),
    work("linalg.eigh(symmetric, positive)", unique.moduli),
    work("linalg.eigh(symmetric, subset_by_index=[0, 19])", unique.moduli),
    work("linalg.schur(a)", unique.schur_product),
    work("linalg.null_space(deficient)", unique.projector),
    work("linalg.orth(deficient)", unique.projector),
]
RICCATI = [work(f"linalg.solve_{kind}_are(a, b, positive, positive)") for kind in ("continuous", "discrete")]
GENERALIZED_EIG = work("linalg.eigvals(a, general)", unique.spectrum)
ITERATIONS = [
    work("sparse.linalg.eigsh(symmetric, 20, which='LA')", unique.spectrum),
    work("sparse.linalg.svds(a, 20)", unique.svd_product),
]
# SciPy has no such routines, but its QR update changes a triangle too.
FACTOR_CHANGES = [
    work(
        "linalg.cholesky_update(root, v)",
        unique.moduli,
        numpy="linalg.cholesky(positive + np.outer(v, v), check_finite=False)"
        " ; linalg.qr_insert(np.eye(len(v)), root, v, len(v), check_finite=False)[1][:-1]",
    ),
    work("linalg.cholesky_downdate(updated, v)", numpy="linalg.cholesky(positive, check_finite=False)"),
    work(
        "linalg.cholesky_append(root[:-1, :-1], positive[-1])",
        numpy="grown = np.pad(root[:-1, :-1], (0, 1))\n"
        "w = linalg.solve_triangular(root[:-1, :-1], positive[-1, :-1], trans=1, check_finite=False)\n"
        "grown[:, -1] = np.append(w, (positive[-1, -1] - w @ w) ** 0.5)\ngrown",
    ),
]
