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
       BATCHED(ANY, MATMUL), STRIDED, .rule = lad_rule_matmul,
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
LAD_OP(det, "the determinant",
       IN(MATRIX(a, n, n)), OUT(SCALAR(det)), NO_OPTIONS,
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
LAD_OP(sum, "sum over axes", REDUCTION(SUM, LAD_DTYPES_NUMBERS, DATA, 4))
LAD_OP(prod, "multiply over axes", REDUCTION(PROD, LAD_DTYPES_NUMBERS, DATA, 8))
LAD_OP(mean, "the mean over axes", REDUCTION(MEAN, LAD_DTYPES_FLOATING, DATA, 4))
LAD_OP(var, "the variance over axes", SPREAD(VAR))
LAD_OP(std, "the standard deviation over axes", SPREAD(STD))
LAD_OP(norm, "the 2-norm of the entries along axes", REDUCTION(NORM, LAD_DTYPES_FLOATING, REAL, 8))
LAD_OP(any, "whether some entry along axes is not zero", REDUCTION(ANY, ANY, BOOL, 4))
LAD_OP(all, "whether no entry along axes is zero", REDUCTION(ALL, ANY, BOOL, 4))
LAD_OP(max, "the greatest entry along axes", REDUCTION(MAX, LAD_DTYPES_ORDERED, DATA, 4))
LAD_OP(min, "the least entry along axes", REDUCTION(MIN, LAD_DTYPES_ORDERED, DATA, 4))
LAD_OP(argmax, "the index of the greatest entry along axes", REDUCTION(ARGMAX, LAD_DTYPES_ORDERED, INDEX, 4))
LAD_OP(argmin, "the index of the least entry along axes", REDUCTION(ARGMIN, LAD_DTYPES_ORDERED, INDEX, 4))

/* == Expressions */
LAD_OP(evaluate, "an elementwise expression in one pass, perhaps reduced",
       SOME_OF(1, LAD_MAX_EXPRESSION_INPUTS, TENSOR(x, AS(OWN), NUMBER)), OUT(TENSOR(y, AS(OWN))),
       OPTIONS(O(EXPRESSION), O(REDUCE), O(AXES), O(KEEPDIMS), O(CORRECTION)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_evaluate,
       .examples = "[...,m,n] [n] expression=sqrt(abs(add(a,b))); "
                   "[m,1,k] [n,k] 2 expression=power(subtract(a,b),c) reduce=sum axis=-1")

/* == Scans */
LAD_OP(cumulative_sum, "running sums along an axis", SCAN(SUM, LAD_DTYPES_NUMBERS, O(ALONG), O(INCLUDE_INITIAL)))
LAD_OP(cumulative_prod, "running products along an axis",
       SCAN(PROD, LAD_DTYPES_NUMBERS, O(ALONG), O(INCLUDE_INITIAL)))
LAD_OP(cumulative_max, "the greatest entry so far along an axis", SCAN(MAX, LAD_DTYPES_ORDERED, O(ALONG)))
LAD_OP(cumulative_min, "the least entry so far along an axis", SCAN(MIN, LAD_DTYPES_ORDERED, O(ALONG)))

/* == Sorting, searching and sets */
LAD_OP(sort, "sort along an axis",
       SORTING(DATA, DESCENDING), .examples = "[...,m,n]; [m,n] axis=0")
LAD_OP(argsort, "the indices that sort along an axis",
       SORTING(INDEX, DESCENDING), .examples = "[...,m,n]; [m,n] axis=0")
LAD_OP(partition, "entry kth in its sorted place, with none greater before it and none less after it",
       SORTING(DATA, KTH), .examples = "[...,m,2] kth=1")
LAD_OP(argpartition, "the indices that partition along an axis",
       SORTING(INDEX, KTH), .examples = "[...,m,2] kth=1")
LAD_OP(searchsorted, "where values would go in a sorted vector",
       IN(TENSOR(sorted), TENSOR(values, NUMBER)), OUT(TENSOR(indices, AS(INDEX))), OPTIONS(O(SEARCH_SIDE)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_searchsorted, .examples = "[n] [...,m,n]; [m] 4")
LAD_OP(isin, "whether each element is among those of a set",
       IN(TENSOR(x, NUMBER), TENSOR(set, NUMBER)), OUT(TENSOR(found, AS(BOOL))), OPTIONS(O(INVERT)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_isin, .examples = "[...,m] [n]; [m] 4")
LAD_OP(unique, "the distinct elements in order, where each first stands, and how often",
       IN(TENSOR(x)),
       FORMS(WHEN(INVERSE, true, TENSOR(inverse, AS(INDEX))), WHEN(ONLY_VALUES, true, TENSOR(values)),
             ELSE(TENSOR(values), TENSOR(first, AS(INDEX)), TENSOR(counts, AS(INDEX)))),
       OPTIONS(O(EQUAL_NAN), O(ONLY_VALUES), O(INVERSE)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_unique, .examples = "[m,n]; i32[...,n]")

/* == Indexing and assignment */
LAD_OP(gather, "the elements at given indices, with one tensor of them for each indexed axis",
       SOME_OF(2, 1 + LAD_MAX_RANK, TENSOR(x), TENSOR(index, AS(INDEX))), OUT(TENSOR(y)), OPTIONS(O(FIRST_AXIS)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_gather,
       .examples = "[m,n] i64[2]; [...,m,n] i32[2] i64[3,1] axis=-2")
LAD_OP(take_along_axis, "the elements at given indices along one axis",
       IN(TENSOR(x), TENSOR(indices, AS(INDEX))), OUT(TENSOR(y)), OPTIONS(O(ALONG)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_take_along_axis,
       .examples = "[m,n] i64[m,2]; [m,2] i32[1,2] axis=0")
LAD_OP(compress, "the elements where a mask is true",
       IN(TENSOR(x), TENSOR(mask, AS(BOOL))), OUT(TENSOR(y)), OPTIONS(O(FIRST_AXIS)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_compress, .examples = "[m,n] bool[m]; [m,n] bool[n] axis=1")
LAD_OP(nonzero, "the indices of the elements that are not zero, in a row for each axis",
       IN(TENSOR(x)), OUT(TENSOR(indices, AS(INDEX))), NO_OPTIONS,
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_nonzero, .examples = "[...,m,n]; bool[m,n]")
LAD_OP(assign, "a tensor with the elements of its view x replaced",
       IN(TENSOR(x), TENSOR(values, NUMBER)), OUT(TENSOR(whole)), NO_OPTIONS,
       SHAPED(UPDATE, ANY), STRIDED, .rule = lad_rule_assign, .examples = "[...,m,n] [n]; [m,n] 2")
LAD_OP(scatter, "a tensor with the elements at given indices replaced",
       SOME_OF(3, 2 + LAD_MAX_RANK, TENSOR(x), TENSOR(values, NUMBER), TENSOR(index, AS(INDEX))),
       OUT(TENSOR(whole)), OPTIONS(O(FIRST_AXIS), O(COMBINE)), SHAPED(UPDATE, ANY), STRIDED,
       .rule = lad_rule_scatter, .examples = "[m,n] [n] i64[2]; [...,m,n] 2 i32[2] i64[3,1] axis=-2")

/* == Building tensors */
LAD_OP(copy, "the elements of a tensor or a view, packed",
       IN(TENSOR(x)), OUT(TENSOR(y)), NO_OPTIONS,
       SHAPED(BROADCAST, ANY), STRIDED, .function = LAD_FN_COPY, .examples = "[...,m,n]")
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
       IN(TENSOR(x)), OUT(TENSOR(y)), OPTIONS(O(RANGES)), SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_slice,
       .examples = "[...,m,n] ranges=[[1,2]]; [m,n] ranges=[null,[-2,99]]")
LAD_OP(concatenate, "join tensors along an axis",
       SOME_OF(1, LAD_MAX_INPUTS, TENSOR(x)), OUT(TENSOR(y)), OPTIONS(O(AXIS)), SHAPED(RULE, ANY), STRIDED,
       .rule = lad_rule_concatenate, .examples = "[...,m,n] [...,m,n]; [m,n] [m,k] [m,1] axis=-1")
LAD_OP(full, "a tensor filled with one value",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(SHAPE), O(DTYPE), O(VALUE)), SHAPED(OPTION, ANY),
       .rule = lad_rule_full, .examples = "shape=[...,m,n]; shape=[n] dtype=i8 value=7")
LAD_OP(eye, "ones on the diagonal and zeros elsewhere",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(SHAPE), O(DTYPE)), SHAPED(OPTION, ANY),
       .rule = lad_rule_eye, .examples = "shape=[...,m,n]; shape=[n,n] dtype=f16")
LAD_OP(arange, "start, start + step, start + 2 step and so on",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(LENGTH), O(START), O(STEP), O(DTYPE)),
       SHAPED(RULE, LAD_DTYPES_NUMBERS), .rule = lad_rule_arange,
       .examples = "count=5; count=4 start=7 step=-2 dtype=i32")
LAD_OP(linspace, "evenly spaced numbers from start to stop",
       OUT(TENSOR(x, AS(OPTION))), OPTIONS(O(LENGTH), O(START), O(STOP), O(ENDPOINT), O(DTYPE)),
       SHAPED(RULE, LAD_DTYPES_FLOATING), .rule = lad_rule_linspace,
       .examples = "count=5 stop=1; count=4 start=2 stop=-1 dtype=f32")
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
       SHAPED(BROADCAST, ANY), STRIDED, .function = LAD_FN_WHERE, .flops = 30, .examples = "bool[...,m,n] [n] 0")
LAD_OP(cast, "convert to another dtype",
       IN(TENSOR(x)), OUT(TENSOR(y, AS(OPTION))), OPTIONS(O(NEW_DTYPE)),
       SHAPED(BROADCAST, ANY), STRIDED, .function = LAD_FN_CAST, .flops = 50, .examples = "[...,m,n] dtype=f16")
/* clang-format on */
