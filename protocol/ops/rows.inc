/* One row for each op but the elementwise functions of functions.h: LAD_OP(name, summary, other fields of
 * lad_op), in the words that table.c defines. backends/ops/compose.c pairs each row with the lad_compose_NAME
 * that runs it. A heading names the section of docs/ops.md that lists the rows below it. */
/* clang-format off */

/* == Products */
LAD_OP(matmul, "multiply matrices: alpha op(a) op(b) + beta c",
       SOME_OF(2, 3, MATRIX(a, m, k, .optional = m, .transposed_by = O(TRANS_A)),
               MATRIX(b, k, n, .optional = n, .transposed_by = O(TRANS_B),
                      .mismatch = "do not multiply: the inner extents are"),
               MATRIX(c, m, n, .broadcasts = true)),
       OUT(MATRIX(product, m, n)), OPTIONS(O(TRANS_A), O(TRANS_B), O(ALPHA), O(BETA), O(PRECISION)),
       BATCHED(LAPACK | LAD_DTYPES_HALF, MATMUL), .rule = lad_rule_matmul,
       .examples = "[...,n,n] [...,n,n]; [...,k,m] [n,k] [n] trans_a=t trans_b=c alpha=2 beta=0.5; [k] [...,k,n]")
LAD_OP(sqdist, "squared distances between the rows of x and the rows of y",
       IN(MATRIX(x, m, k), MATRIX(y, n, k, .mismatch = "must have equally many columns, not")),
       OUT(MATRIX(distances, m, n)), NO_OPTIONS,
       BATCHED(LAD_DTYPES_REAL, MATMUL), .rule = lad_rule_sqdist, .examples = "[...,m,k] [n,k]")

/* == Factorizations */
LAD_OP(cholesky, "factor a Hermitian positive definite matrix",
       IN(MATRIX(a, n, n)), OUT(MATRIX(factor, n, n)),
       OPTIONS(O(UPPER), O(JITTER), O(JITTER_TRIES), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, CHOLESKY), .failure = LAD_NOT_POSITIVE_DEFINITE, .rule = lad_rule_cholesky,
       .examples = "[...,n,n]; [n,n] jitter=1e-9 jitter_tries=2")
LAD_OP(lu, "factor a = P L U with partial pivoting",
       IN(MATRIX(a, m, n)), OUT(MATRIX(lu, m, n, COL), VECTOR(pivots, r, AS(I32))), OPTIONS(O(VERIFY)),
       BATCHED(LAPACK, LU), .failure = LAD_SINGULAR, .may_retry = true, .rule = lad_rule_lu,
       .examples = "[...,m,n]")
LAD_OP(slogdet, "the sign of the determinant and the logarithm of its modulus",
       IN(MATRIX(a, n, n)), OUT(SCALAR(sign), SCALAR(logabsdet, AS(REAL))), NO_OPTIONS,
       BATCHED(LAPACK, LU), .failure = LAD_NOT_FINITE, .may_retry = true, .flops = 2.0 / 3, .passes = 1,
       .examples = "[...,n,n]")
LAD_OP(qr, "factor a = q r",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(MODE, LAD_MODE_R, MATRIX(r, r, n, COL)),
             WHEN(MODE, LAD_MODE_COMPLETE, MATRIX(q, m, m, COL), MATRIX(r, m, n, COL)),
             ELSE(MATRIX(q, m, r, COL), MATRIX(r, r, n, COL))),
       OPTIONS(O(MODE), O(VERIFY)),
       BATCHED(LAPACK, QR), .failure = LAD_NOT_FINITE, .rule = lad_rule_qr, .examples = "[...,m,n]; [n,m]")
LAD_OP(eigh, "eigenvalues, ascending, and eigenvectors of a Hermitian matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(REAL))), ELSE(VECTOR(w, n, AS(REAL)), MATRIX(v, n, n, COL))),
       OPTIONS(O(UPPER), O(VECTORS), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .rule = lad_rule_eigh, .examples = "[...,n,n]")
LAD_OP(eig, "eigenvalues and right eigenvectors of a square matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(COMPLEX))),
             ELSE(VECTOR(w, n, AS(COMPLEX)), MATRIX(v, n, n, AS(COMPLEX), COL))),
       OPTIONS(O(VECTORS), O(VERIFY)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_eig, .examples = "[n,n]; [...,n,n]")
LAD_OP(svd, "the singular value decomposition a = u diag(s) vh",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(s, r, AS(REAL))),
             WHEN(FULL, true, MATRIX(u, m, m), VECTOR(s, r, AS(REAL)), MATRIX(vh, n, n)),
             ELSE(MATRIX(u, m, r), VECTOR(s, r, AS(REAL)), MATRIX(vh, r, n))),
       OPTIONS(O(FULL), O(VECTORS), O(VERIFY)),
       BATCHED(LAPACK, SVD), ITERATIVE, .rule = lad_rule_svd, .examples = "[m,n]; [...,n,m]")

/* == Solvers */
LAD_OP(solve, "solve a x = b",
       IN(MATRIX(a, n, n), SIDES(n)), OUT(MATRIX(x, n, k, COL)), OPTIONS(O(ASSUME), RECEIPTS, O(STRICT)),
       BATCHED(LAPACK, LU), .failure = LAD_SINGULAR, .may_retry = true, .rule = lad_rule_solve,
       .examples = "[...,n,n] [...,n,k]; [...,n,n] [n]")
LAD_OP(inv, "invert a matrix",
       IN(MATRIX(a, n, n)), OUT(MATRIX(inverse, n, n, COL)), OPTIONS(O(ASSUME), RECEIPTS, O(STRICT)),
       BATCHED(LAPACK, LU), .failure = LAD_SINGULAR, .may_retry = true, .flops = 8.0 / 3, .passes = 2,
       .examples = "[...,n,n]")
LAD_OP(triangular_solve, "solve op(a) x = alpha b, or x op(a) = alpha b, for a triangular a",
       IN(MATRIX(a, n, n), SIDES(n, .transposed_by = O(SIDE))), OUT(MATRIX(x, n, k, .transposed_by = O(SIDE))),
       OPTIONS(O(SIDE), O(UPPER), O(TRANS), O(UNIT_DIAGONAL), O(ALPHA), RECEIPTS, O(STRICT)),
       BATCHED(LAPACK, VECTOR_SOLVE), .failure = LAD_SINGULAR, .may_retry = true,
       .rule = lad_rule_triangular_solve,
       .examples = "[...,n,n] [...,n,n]; [n,n] [...,k,n] side=right alpha=2; [...,n,n] [n]")
LAD_OP(cholesky_solve, "solve a x = b from a's Cholesky factor",
       IN(MATRIX(factor, n, n), SIDES(n)), OUT(MATRIX(x, n, k)), OPTIONS(O(UPPER), RECEIPTS, O(STRICT)),
       BATCHED(LAPACK, VECTOR_SOLVE), .failure = LAD_SINGULAR, .may_retry = true,
       .rule = lad_rule_cholesky_solve, .examples = "[...,n,n] [...,n,k]; [...,n,n] [n]")
LAD_OP(lu_solve, "solve op(a) x = b from a's LU factors",
       IN(MATRIX(lu, n, n), VECTOR(pivots, n, AS(I32)), SIDES(n)), OUT(MATRIX(x, n, k, COL)),
       OPTIONS(O(TRANS), RECEIPTS, O(STRICT)),
       BATCHED(LAPACK, VECTOR_SOLVE), .failure = LAD_SINGULAR, .may_retry = true, .rule = lad_rule_lu_solve,
       .examples = "[...,n,n] i32[...,n] [...,n,k]; [n,n] i32[...,n] [n]")
LAD_OP(lstsq, "the least-squares solution of a x = b of least norm",
       IN(MATRIX(a, m, n), SIDES(m)), OUT(MATRIX(x, n, k, COL), SCALAR(rank, AS(I32))),
       OPTIONS(O(DRIVER), O(RCOND), RECEIPTS), BATCHED(LAPACK, QR), ITERATIVE, .rule = lad_rule_lstsq,
       .examples = "[...,m,n] [...,m,k]; [...,m,n] [m] rcond=1e-9")
LAD_OP(pinv, "the pseudo-inverse",
       IN(MATRIX(a, m, n)), OUT(MATRIX(x, n, m), SCALAR(rank, AS(I32))), OPTIONS(O(DRIVER), O(RCOND)),
       BATCHED(LAPACK, QR), ITERATIVE, .rule = lad_rule_pinv, .examples = "[...,m,n]; [n,m] rcond=1e-9")

/* == Reductions */
LAD_OP(sum, "sum over axes", REDUCTION(SUM, LAPACK, DATA, 4))
LAD_OP(norm, "the 2-norm of the entries along axes", REDUCTION(NORM, LAPACK, REAL, 8))
LAD_OP(max, "the greatest entry along axes", REDUCTION(MAX, LAD_DTYPES_ORDERED, DATA, 4))
LAD_OP(min, "the least entry along axes", REDUCTION(MIN, LAD_DTYPES_ORDERED, DATA, 4))
LAD_OP(argmax, "the index of the greatest entry along axes", REDUCTION(ARGMAX, LAD_DTYPES_ORDERED, INDEX, 4))
LAD_OP(argmin, "the index of the least entry along axes", REDUCTION(ARGMIN, LAD_DTYPES_ORDERED, INDEX, 4))

/* == Building tensors */
LAD_OP(diagonal, "the main diagonal of a matrix",
       IN(MATRIX(a, m, n)), OUT(VECTOR(d, r)), NO_OPTIONS,
       BATCHED(ANY, ELEMENTWISE), .rule = lad_rule_diagonal, .examples = "[...,m,n]")
LAD_OP(add_diagonal, "a + diag(d), for a number or a vector d",
       IN(MATRIX(a, m, n), VECTOR(d, r, NUMBER, .broadcasts = true)), OUT(MATRIX(sum, m, n)), NO_OPTIONS,
       BATCHED(LAPACK, ELEMENTWISE), .rule = lad_rule_add_diagonal, .examples = "[...,m,n] 1; [m,n] [...,n]")
LAD_OP(transpose, "swap the last two axes",
       IN(MATRIX(a, m, n)), OUT(MATRIX(transposed, n, m)), OPTIONS(O(CONJUGATE)),
       BATCHED(ANY, ELEMENTWISE), .rule = lad_rule_transpose, .examples = "[...,m,n]")
LAD_OP(reshape, "the same elements, in C order, under a new shape",
       IN(TENSOR(x)), OUT(TENSOR(y)), OPTIONS(O(NEW_SHAPE)),
       SHAPED(RULE, ANY), .rule = lad_rule_reshape, .examples = "[...,m,n] shape=[-1]; [m,n] shape=[n,-1]")
LAD_OP(slice, "a block of a tensor",
       IN(TENSOR(x)), OUT(TENSOR(y)), OPTIONS(O(RANGES)), SHAPED(RULE, ANY), .rule = lad_rule_slice,
       .examples = "[...,m,n] ranges=[[1,2]]; [m,n] ranges=[null,[-2,99]]")
LAD_OP(concatenate, "join tensors along an axis",
       SOME_OF(1, LAD_MAX_INPUTS, TENSOR(x)), OUT(TENSOR(y)), OPTIONS(O(AXIS)), SHAPED(RULE, ANY),
       .rule = lad_rule_concatenate, .examples = "[...,m,n] [...,m,n]; [m,n] [m,k] [m,1] axis=-1")
LAD_OP(full, "a tensor filled with one value",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(SHAPE), O(DTYPE), O(VALUE)), SHAPED(OPTION, ANY),
       .rule = lad_rule_full, .examples = "shape=[...,m,n]; shape=[n] dtype=i8 value=7")
LAD_OP(eye, "ones on the diagonal and zeros elsewhere",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(SHAPE), O(DTYPE)), SHAPED(OPTION, ANY),
       .rule = lad_rule_eye, .examples = "shape=[...,m,n]; shape=[n,n] dtype=f16")
LAD_OP(random, "random numbers, the same on every device",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(SHAPE), O(DTYPE), O(DISTRIBUTION), O(SEED)),
       SHAPED(OPTION, LAPACK), .flops = 4 * LAD_FLOPS_PER_CALL_OF_LIBM,
       .examples = "shape=[...,m,n] seed=1; shape=[n] dtype=c128 seed=5")

/* == Sparse and dense */
LAD_OP(sparse_to_dense, "a dense tensor from indices and values",
       SOME_OF(2, 3, TENSOR(indices, AS(INDEX)), TENSOR(values, NUMBER), TENSOR(default, NUMBER)),
       OUT(TENSOR(dense)), OPTIONS(O(SHAPE), O(VALIDATE), O(DUPLICATES)), SHAPED(OPTION, ANY),
       .rule = lad_rule_sparse_to_dense, .examples = "i64[2] [2] shape=[4]; i32[1,2] [] 9 shape=[3,3]")
LAD_OP(dense_to_sparse, "the indices and values of the elements that are not zero",
       IN(TENSOR(x)), OUT(TENSOR(indices, AS(INDEX)), TENSOR(values)), OPTIONS(O(MAX_ENTRIES)),
       SHAPED(RULE, ANY), .rule = lad_rule_dense_to_sparse, .examples = "[...,m,n]; [2,2] max_entries=9")

/* == Element by element */
LAD_OP(where, "x where mask is true, else y",
       IN(TENSOR(mask, AS(BOOL)), TENSOR(x, NUMBER), TENSOR(y, NUMBER)), OUT(TENSOR(z)), NO_OPTIONS,
       SHAPED(BROADCAST, ANY), .function = LAD_FN_WHERE, .flops = 30, .examples = "bool[...,m,n] [n] 0")
LAD_OP(cast, "convert to another dtype",
       IN(TENSOR(x)), OUT(TENSOR(y, AS(OPTION))), OPTIONS(O(NEW_DTYPE)),
       SHAPED(BROADCAST, ANY), .function = LAD_FN_CAST, .flops = 50, .examples = "[...,m,n] dtype=f16")
/* clang-format on */
