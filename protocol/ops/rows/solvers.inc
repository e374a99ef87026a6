/* clang-format off */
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
       OPTIONS(O(TRANS), O(ZERO_BASED), RECEIPTS, O(STRICT)),
       BATCHED(LAPACK, VECTOR_SOLVE), .failure = LAD_SINGULAR, .may_retry = true, .rule = lad_rule_lu_solve,
       .examples = "[...,n,n] i32[...,n] [...,n,k]; [n,n] i32[...,n] [n]")
LAD_OP(lu_unpack, "LU's factors as two matrices, with a = l[rows] u",
       IN(MATRIX(lu, m, n), VECTOR(pivots, r, AS(I32))),
       OUT(VECTOR(rows, m, AS(INDEX)), MATRIX(l, m, r, COL), MATRIX(u, r, n, COL)), NO_OPTIONS,
       BATCHED(LAPACK, ELEMENTWISE), .passes = 2, .examples = "[...,n,n] i32[...,n]")
LAD_OP(lstsq, "the least-squares solution of a x = b of least norm",
       IN(MATRIX(a, m, n), SIDES(m)),
       FORMS(WHEN(CORE, true, MATRIX(x, n, k, COL), SCALAR(rank, AS(I32)), MATRIX(core, r, r, COL)),
             ELSE(MATRIX(x, n, k, COL), SCALAR(rank, AS(I32)))),
       OPTIONS(O(DRIVER), O(RCOND), O(CORE), RECEIPTS), BATCHED(LAPACK, QR), ITERATIVE, .rule = lad_rule_lstsq,
       .examples = "[...,m,n] [...,m,k]; [...,m,n] [m] rcond=1e-9")
LAD_OP(pinv, "the pseudo-inverse",
       IN(MATRIX(a, m, n)), OUT(MATRIX(x, n, m), SCALAR(rank, AS(I32))), OPTIONS(O(DRIVER), O(RCOND), O(CUTOFF)),
       BATCHED(LAPACK, QR), ITERATIVE, .rule = lad_rule_pinv, .examples = "[...,m,n]; [n,m] rcond=1e-9")
/* clang-format on */
