/* clang-format off */
/* == Products */
LAD_OP(matmul, "multiply matrices: alpha op(a) op(b) + beta c",
       SOME_OF(2, 3, MATRIX(a, m, k, .optional = m, .transposed_by = O(TRANS_A)),
               MATRIX(b, k, n, .optional = n, .transposed_by = O(TRANS_B),
                      .mismatch = "do not multiply: the inner extents are"),
               MATRIX(c, m, n, .broadcasts = true)),
       OUT(MATRIX(product, m, n)), OPTIONS(O(TRANS_A), O(TRANS_B), O(ALPHA), O(BETA), O(PRECISION)),
       BATCHED(ANY, MATMUL), STRIDED, .rule = lad_rule_matmul,
       .examples = "[...,n,n] [...,n,n]; [...,k,m] [n,k] [n] trans_a=t trans_b=c alpha=2 beta=0.5; [k] [...,k,n]")
LAD_OP(sqdist, "squared distances between the rows of x and the rows of y",
       IN(MATRIX(x, m, k), MATRIX(y, n, k, .mismatch = "must have equally many columns, not")),
       OUT(MATRIX(distances, m, n)), NO_OPTIONS,
       BATCHED(LAD_DTYPES_REAL, MATMUL), .rule = lad_rule_sqdist, .examples = "[...,m,k] [n,k]")
LAD_OP(cdist, "distances between the rows of x and the rows of y, with a weight for each column if w is given",
       SOME_OF(2, 3, MATRIX(x, m, k), MATRIX(y, n, k, .mismatch = "must have equally many columns, not"),
               VECTOR(w, k, .mismatch = "must have one weight for each column, not")),
       OUT(MATRIX(distances, m, n)), OPTIONS(O(METRIC)),
       BATCHED(LAD_DTYPES_REAL, MATMUL), .rule = lad_rule_sqdist, .examples = "[...,m,k] [n,k]")
/* clang-format on */
