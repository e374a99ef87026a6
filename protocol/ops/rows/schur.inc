/* clang-format off */
/* == Schur forms and matrix equations */
#define SORTED(by) WHEN(SORT, LAD_SORT_##by, MATRIX(t, n, n, COL), MATRIX(z, n, n, COL), SCALAR(leading, AS(I32)))
LAD_OP(schur, "the Schur form a = z t z^H, which is real for a real matrix",
       IN(MATRIX(a, n, n)),
       FORMS(SORTED(LEFT), SORTED(RIGHT), SORTED(INSIDE), SORTED(OUTSIDE),
             ELSE(MATRIX(t, n, n, COL), MATRIX(z, n, n, COL))),
       OPTIONS(O(SORT), O(VERIFY)),
       BATCHED(LAPACK, EIG), ITERATIVE, .flops = 50, .passes = 60, .examples = "[...,n,n]")
#undef SORTED
LAD_OP(sylvester, "solve a x + x b = q",
       IN(MATRIX(a, n, n), MATRIX(b, k, k), MATRIX(q, n, k)), OUT(MATRIX(x, n, k), SCALAR(perturbed, AS(BOOL))),
       OPTIONS(O(VERIFY)), BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_sylvester,
       .examples = "[...,n,n] [...,k,k] [...,n,k]; [n,n] [k,k] [...,n,k]")
LAD_OP(lyapunov, "solve a x + x a^H = q, or the discrete a x a^H - x + q = 0",
       IN(MATRIX(a, n, n), MATRIX(q, n, n)), OUT(MATRIX(x, n, n), SCALAR(perturbed, AS(BOOL))),
       OPTIONS(O(DISCRETE), O(VERIFY)), BATCHED(LAPACK, EIG), ITERATIVE, .flops = 60, .passes = 80,
       .examples = "[...,n,n] [...,n,n]; [n,n] [...,n,n]")
LAD_OP(riccati, "the stabilizing solution of an algebraic Riccati equation",
       SOME_OF(4, 6, MATRIX(a, n, n), MATRIX(b, n, k), MATRIX(q, n, n), MATRIX(r, k, k), MATRIX(e, n, n),
               MATRIX(s, n, k)),
       OUT(MATRIX(x, n, n)), OPTIONS(O(DISCRETE), O(BALANCED), O(VERIFY)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_riccati,
       .examples = "[...,n,n] [...,n,k] [...,n,n] [...,k,k]; [n,n] [n,k] [n,n] [k,k] [n,n]")
LAD_OP(sqrtm, "the principal square root of a matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(AS_COMPLEX, true, MATRIX(x, n, n, AS(COMPLEX)), SCALAR(spectrum, AS(I32))),
             ELSE(MATRIX(x, n, n), SCALAR(spectrum, AS(I32)))),
       OPTIONS(O(HERMITIAN), O(AS_COMPLEX), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_sqrtm, .examples = "[...,n,n]")
LAD_OP(logm, "the principal logarithm of a matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(AS_COMPLEX, true, MATRIX(x, n, n, AS(COMPLEX)), SCALAR(spectrum, AS(I32))),
             ELSE(MATRIX(x, n, n), SCALAR(spectrum, AS(I32)))),
       OPTIONS(O(HERMITIAN), O(AS_COMPLEX), O(STRICT)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_logm, .examples = "[...,n,n]")
/* clang-format on */
