/* clang-format off */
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
LAD_OP(block_diagonal, "matrices along a diagonal, and zeros elsewhere",
       SOME_OF(1, LAD_MAX_INPUTS, TENSOR(x)), OUT(TENSOR(y)), NO_OPTIONS, SHAPED(RULE, ANY), STRIDED,
       .rule = lad_rule_block_diagonal, .examples = "[...,m,n] [...,n,k]; [m,n] [1,1] [k,m]")
LAD_OP(toeplitz, "constant diagonals, from the first column and the rest of the first row",
       IN(VECTOR(column, m), VECTOR(row, n)), OUT(MATRIX(t, m, n)), NO_OPTIONS,
       BATCHED(ANY, ELEMENTWISE), .rule = lad_rule_toeplitz, .examples = "[...,m] [...,n]; [m] [...,n]")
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
/* clang-format on */
