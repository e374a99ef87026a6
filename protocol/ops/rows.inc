/* One row for each op: LAD_OP(name, summary, other fields of lad_op). table.c makes lad_ops of them, and
 * backends/ops/compose.c pairs each with the lad_compose_NAME that runs it. */
/* clang-format off */
LAD_OP(matmul, "multiply matrices: alpha op(a) op(b) + beta c",
       INPUTS(2, 3, "a", "b", "c"), .data_inputs = 7, .outputs = {"product"},
       OPTIONS(O(TRANS_A), O(TRANS_B), O(ALPHA), O(BETA), O(PRECISION)),
       .dtypes = LAD_DTYPES_LAPACK | LAD_DTYPES_HALF, .batched = true, FAMILY(MATMUL), .rule = lad_rule_matmul)
LAD_OP(cholesky, "factor a Hermitian positive definite matrix",
       OF_MATRIX, .outputs = {"factor"}, OPTIONS(O(UPPER), O(JITTER), O(JITTER_TRIES), O(VERIFY), O(STRICT)),
       .failure = LAD_NOT_POSITIVE_DEFINITE, FAMILY(CHOLESKY), .rule = lad_rule_cholesky)
LAD_OP(triangular_solve, "solve op(a) x = alpha b, or x op(a) = alpha b, for a triangular a",
       OF_SYSTEM("a"), .outputs = {"x"},
       OPTIONS(O(SIDE), O(UPPER), O(TRANS), O(UNIT_DIAGONAL), O(ALPHA), RECEIPTS, O(STRICT)),
       .failure = LAD_SINGULAR, FAMILY(VECTOR_SOLVE), .rule = lad_rule_triangular_solve)
LAD_OP(cholesky_solve, "solve a x = b from a's Cholesky factor",
       OF_SYSTEM("factor"), .outputs = {"x"}, OPTIONS(O(UPPER), RECEIPTS, O(STRICT)),
       .failure = LAD_SINGULAR, FAMILY(VECTOR_SOLVE), .rule = lad_rule_cholesky_solve)
LAD_OP(lu, "factor a = P L U with partial pivoting",
       OF_MATRIX, .outputs = {"lu", "pivots"}, OPTIONS(O(VERIFY)),
       .failure = LAD_SINGULAR, FAMILY(LU), .rule = lad_rule_lu)
LAD_OP(lu_solve, "solve op(a) x = b from a's LU factors",
       INPUTS(3, 3, "lu", "pivots", "b"), .data_inputs = 5, .outputs = {"x"},
       OPTIONS(O(TRANS), RECEIPTS, O(STRICT)),
       .dtypes = LAD_DTYPES_LAPACK, .batched = true, .failure = LAD_SINGULAR, FAMILY(VECTOR_SOLVE), .rule = lad_rule_lu_solve)
LAD_OP(solve, "solve a x = b",
       OF_SYSTEM("a"), .outputs = {"x"}, OPTIONS(O(ASSUME), RECEIPTS, O(STRICT)),
       .failure = LAD_SINGULAR, FAMILY(LU), .rule = lad_rule_solve)
LAD_OP(inv, "invert a matrix",
       OF_MATRIX, .outputs = {"inverse"}, OPTIONS(O(ASSUME), RECEIPTS, O(STRICT)),
       .failure = LAD_SINGULAR, FAMILY(LU), .rule = lad_rule_inv)
LAD_OP(slogdet, "the sign of the determinant and the logarithm of its modulus",
       OF_MATRIX, .outputs = {"sign", "logabsdet"}, NO_OPTIONS,
       .failure = LAD_NOT_FINITE, FAMILY(LU), .rule = lad_rule_slogdet)
LAD_OP(qr, "factor a = q r",
       OF_MATRIX, .outputs = {"q", "r"}, OPTIONS(O(MODE), O(VERIFY)),
       .failure = LAD_NOT_FINITE, FAMILY(QR), .rule = lad_rule_qr)
LAD_OP(lstsq, "the least-squares solution of a x = b of least norm",
       OF_SYSTEM("a"), .outputs = {"x", "rank"}, OPTIONS(O(DRIVER), O(RCOND), RECEIPTS),
       ITERATIVE, FAMILY(QR), .rule = lad_rule_lstsq)
LAD_OP(pinv, "the pseudo-inverse",
       OF_MATRIX, .outputs = {"x", "rank"}, OPTIONS(O(DRIVER), O(RCOND)),
       ITERATIVE, FAMILY(QR), .rule = lad_rule_pinv)
LAD_OP(eigh, "eigenvalues, ascending, and eigenvectors of a Hermitian matrix",
       OF_MATRIX, .outputs = {"w", "v"}, OPTIONS(O(UPPER), O(VECTORS), O(VERIFY), O(STRICT)),
       ITERATIVE, FAMILY(EIGH), .rule = lad_rule_eigh)
LAD_OP(eig, "eigenvalues and right eigenvectors of a square matrix",
       OF_MATRIX, .outputs = {"w", "v"}, OPTIONS(O(VECTORS), O(VERIFY)),
       ITERATIVE, FAMILY(EIG), .rule = lad_rule_eig)
LAD_OP(svd, "the singular value decomposition a = u diag(s) vh",
       OF_MATRIX, .outputs = {"u", "s", "vh"}, OPTIONS(O(FULL), O(VECTORS), O(VERIFY)),
       ITERATIVE, FAMILY(SVD), .rule = lad_rule_svd)

LAD_OP(add, "x + y, element by element", BINARY(LAPACK, arithmetic))
LAD_OP(subtract, "x - y, element by element", BINARY(LAPACK, arithmetic))
LAD_OP(multiply, "x times y, element by element", BINARY(LAPACK, arithmetic))
LAD_OP(divide, "x / y, element by element", BINARY(LAPACK, arithmetic))
LAD_OP(power, "x to the power y, element by element", BINARY(LAPACK, transcendental))
LAD_OP(maximum, "the greater of x and y, element by element", BINARY(REAL, arithmetic))
LAD_OP(minimum, "the lesser of x and y, element by element", BINARY(REAL, arithmetic))
LAD_OP(negative, "each element negated", UNARY(arithmetic))
LAD_OP(abs, "the modulus of each element", UNARY(real_valued))
LAD_OP(conj, "the complex conjugate of each element", UNARY(arithmetic))
LAD_OP(real, "the real part of each element", UNARY(real_valued))
LAD_OP(imag, "the imaginary part of each element", UNARY(real_valued))
LAD_OP(sqrt, "the square root of each element", UNARY(transcendental))
LAD_OP(exp, "the exponential of each element", UNARY(transcendental))
LAD_OP(log, "the natural logarithm of each element", UNARY(transcendental))
LAD_OP(sin, "the sine of each element", UNARY(transcendental))
LAD_OP(cos, "the cosine of each element", UNARY(transcendental))
LAD_OP(isfinite, "true for each element that is neither NaN nor Inf", UNARY(predicate))
LAD_OP(where, "x where mask is true, else y",
       INPUTS(3, 3, "mask", "x", "y"), .data_inputs = 6, .number_inputs = 6, .outputs = {"z"}, NO_OPTIONS,
       .dtypes = LAD_DTYPES_ALL, .rule = lad_rule_where)
LAD_OP(sum, "sum over axes",
       OF_TENSOR(LAPACK), OPTIONS(O(AXES), O(KEEPDIMS)), .rule = lad_rule_sum)
LAD_OP(norm, "the 2-norm of the entries along axes",
       OF_TENSOR(LAPACK), OPTIONS(O(AXES), O(KEEPDIMS)), .rule = lad_rule_norm)
LAD_OP(sqdist, "squared distances between the rows of x and the rows of y",
       INPUTS(2, 2, "x", "y"), .data_inputs = 3, .outputs = {"distances"}, NO_OPTIONS,
       .dtypes = LAD_DTYPES_REAL, .batched = true, FAMILY(MATMUL), .rule = lad_rule_sqdist)
LAD_OP(diagonal, "the main diagonal of a matrix",
       INPUTS(1, 1, "a"), .data_inputs = 1, .outputs = {"d"}, NO_OPTIONS,
       .dtypes = LAD_DTYPES_ALL, .batched = true, .rule = lad_rule_diagonal)
LAD_OP(add_diagonal, "a + diag(d), for a number or a vector d",
       INPUTS(2, 2, "a", "d"), .data_inputs = 3, .number_inputs = 2, .outputs = {"sum"}, NO_OPTIONS,
       .dtypes = LAD_DTYPES_LAPACK, .batched = true, .rule = lad_rule_add_diagonal)
LAD_OP(transpose, "swap the last two axes",
       INPUTS(1, 1, "a"), .data_inputs = 1, .outputs = {"transposed"}, OPTIONS(O(CONJUGATE)),
       .dtypes = LAD_DTYPES_ALL, .batched = true, .rule = lad_rule_transpose)
LAD_OP(reshape, "the same elements, in C order, under a new shape",
       OF_TENSOR(ALL), OPTIONS(O(NEW_SHAPE)), .rule = lad_rule_reshape)
LAD_OP(slice, "a block of a tensor",
       OF_TENSOR(ALL), OPTIONS(O(RANGES)), .rule = lad_rule_slice)
LAD_OP(concatenate, "join tensors along an axis",
       INPUTS(1, LAD_MAX_INPUTS, "x"), .data_inputs = 1, .outputs = {"y"}, OPTIONS(O(AXIS)),
       .dtypes = LAD_DTYPES_ALL, .rule = lad_rule_concatenate)
LAD_OP(cast, "convert to another dtype",
       OF_TENSOR(ALL), OPTIONS(O(NEW_DTYPE)), .rule = lad_rule_cast)
LAD_OP(full, "a tensor filled with one value",
       OF_NOTHING(ALL), OPTIONS(O(SHAPE), O(DTYPE), O(VALUE)), .rule = lad_rule_full)
LAD_OP(eye, "ones on the diagonal and zeros elsewhere",
       OF_NOTHING(ALL), OPTIONS(O(SHAPE), O(DTYPE)), .rule = lad_rule_eye)
LAD_OP(random, "random numbers, the same on every device",
       OF_NOTHING(LAPACK), OPTIONS(O(SHAPE), O(DTYPE), O(DISTRIBUTION), O(SEED)), .rule = lad_rule_random)
LAD_OP(sparse_to_dense, "a dense tensor from indices and values",
       INPUTS(2, 3, "indices", "values", "default"), .data_inputs = 6, .number_inputs = 6,
       .outputs = {"dense"}, OPTIONS(O(SHAPE), O(VALIDATE), O(DUPLICATES)),
       .dtypes = LAD_DTYPES_ALL, .rule = lad_rule_sparse_to_dense)
LAD_OP(dense_to_sparse, "the indices and values of the elements that are not zero",
       INPUTS(1, 1, "x"), .data_inputs = 1, .outputs = {"indices", "values"}, OPTIONS(O(MAX_ENTRIES)),
       .dtypes = LAD_DTYPES_ALL, .rule = lad_rule_dense_to_sparse)
/* clang-format on */
