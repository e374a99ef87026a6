/* One row for each option: LAD_OPTION(ID, its lad_option). Rows may share a name, if no op has both. */
/* clang-format off */
LAD_OPTION(TRANS_A, CHOICE(trans_a, "use a as it is, transposed or conjugate-transposed (n)", "n", "t", "c"))
LAD_OPTION(TRANS_B, CHOICE(trans_b, "use b as it is, transposed or conjugate-transposed (n)", "n", "t", "c"))
LAD_OPTION(ALPHA, PLAIN(NUMBER, alpha, "multiplies the product or the solution (1)"))
LAD_OPTION(BETA, PLAIN(NUMBER, beta, "multiplies c (1)"))
LAD_OPTION(PRECISION, CHOICE(precision,
           "fast lets a GPU round to TF32 or bf16 inside (full)", "full", "fast"))
LAD_OPTION(METRIC, CHOICE(metric,
           "the kind of distance (euclidean)", "euclidean", "sqeuclidean", "cityblock", "cosine"))
LAD_OPTION(UPPER, PLAIN(FLAG, upper, "use the upper triangle instead of the lower (false)"))
LAD_OPTION(SIDE, CHOICE(side, "left solves a x = b, right solves x a = b (left)", "left", "right"))
LAD_OPTION(POLAR_SIDE, CHOICE(side, "right gives a = u p, left gives a = p u (right)", "right", "left"))
LAD_OPTION(TRANS, CHOICE(trans,
           "use the matrix as it is, transposed or conjugate-transposed (n)", "n", "t", "c"))
LAD_OPTION(UNIT_DIAGONAL, PLAIN(FLAG, unit_diagonal, "take the diagonal to be ones, unread (false)"))
LAD_OPTION(ASSUME, CHOICE(assume,
           "positive uses Cholesky on the lower triangle; detect looks for triangular and positive definite "
           "matrices (general)", "general", "positive", "detect"))
LAD_OPTION(MODE, CHOICE(mode,
           "complete gives a square q, r gives r alone, raw gives LAPACK's reflectors (reduced)",
           "reduced", "complete", "r", "raw"))
LAD_OPTION(DRIVER, CHOICE(driver,
           "auto is QR, and SVD where the rank is deficient (auto)", "auto", "qr", "svd"))
LAD_OPTION(RCOND, PLAIN(REAL, rcond,
           "use SVD, dropping singular values up to this share of the largest (none)"))
LAD_OPTION(CUTOFF, PLAIN(REAL, cutoff, "use SVD, and add this to the cut-off for singular values (0)"))
LAD_OPTION(CORE, PLAIN(FLAG, core, "give a square matrix with a's singular values as well (false)"))
LAD_OPTION(VECTORS, PLAIN(FLAG, vectors, "false gives the values alone (true)"))
LAD_OPTION(FULL, PLAIN(FLAG, full, "give square u and vh (false)"))
LAD_OPTION(SORT, CHOICE(sort, "which eigenvalues come first: those of the left or right half plane, or those "
           "inside or outside the unit circle (none)", "none", "left", "right", "inside", "outside"))
LAD_OPTION(DISCRETE, PLAIN(FLAG, discrete, "solve the equation of discrete time (false)"))
LAD_OPTION(BALANCED, PLAIN(FLAG, balanced, "scale the equation's rows and columns first (true)"))
LAD_OPTION(HERMITIAN, PLAIN(FLAG, hermitian, "take a to be Hermitian, and read its lower triangle (false)"))
LAD_OPTION(AS_COMPLEX, OPTION("complex", FLAG, as_complex, "give a complex result for a real matrix too (false)"))
LAD_OPTION(VERIFY, PLAIN(FLAG, verify, "report each matrix's scaled residual; under 30 is good (false)"))
LAD_OPTION(CONDITION, PLAIN(FLAG, condition,
           "report an estimate of each reciprocal condition number (false)"))
LAD_OPTION(STRICT, PLAIN(FLAG, strict,
           "refuse a system that is singular to working precision, or a matrix that is not "
           "Hermitian or triangular as assumed (true on the command line)"))
LAD_OPTION(TYPE, PLAIN(INTEGER, type,
           "with b: 1 solves a v = w b v, 2 solves a b v = w v, 3 solves b a v = w v (1)", .least = 1, .most = 3))
LAD_OPTION(FIRST_PAIR, OPTION("first", INTEGER, kth, "the index of the least eigenvalue to give (0)", .most = INT64_MAX))
LAD_OPTION(PAIRS, PLAIN(INTEGER, count, "how many eigenvalues to give (required)", .most = INT64_MAX, .required = true))
LAD_OPTION(ABOVE, OPTION("above", NUMBER, start, "give only eigenvalues greater than this (no limit)"))
LAD_OPTION(UP_TO, OPTION("up_to", NUMBER, stop, "give only eigenvalues that are at most this (no limit)"))
LAD_OPTION(SIDES, OPTION("vectors", CHOICE, side, "which eigenvectors to give (right)",
           .choices = ((const char *const[]){"right", "left", "both", "none", NULL})))
LAD_OPTION(RANK_RCOND, PLAIN(REAL, rcond,
           "values up to this share of the largest count as zero (epsilon times the longer side)"))
LAD_OPTION(RANK_CUTOFF, PLAIN(REAL, cutoff, "is added to the bound up to which values count as zero (0)"))
LAD_OPTION(JITTER, PLAIN(REAL, jitter,
           "add this to the diagonal of a matrix that fails, tenfold at each new try (none)"))
LAD_OPTION(JITTER_TRIES, PLAIN(INTEGER, jitter_tries, "how many jitters to try (6)", .least = 1, .most = 20))
LAD_OPTION(RESIDUAL_SHARE, PLAIN(REAL, tolerance, "stop at a residual of this share of b's norm (1e-5)"))
LAD_OPTION(RESIDUAL_NORM, PLAIN(REAL, absolute_tolerance, "or at a residual of this norm (0)"))
LAD_OPTION(MAX_ITERATIONS, PLAIN(INTEGER, max_iterations,
           "give up after this many (10 n)", .least = 1, .most = INT32_MAX))
LAD_OPTION(WANTED, PLAIN(INTEGER, count, "how many values to find (required)", .most = INT64_MAX, .required = true))
LAD_OPTION(WHICH_EIGENVALUES, CHOICE(which,
           "largest or smallest in modulus, highest or lowest in value, or half from each end (largest)",
           "largest", "smallest", "highest", "lowest", "ends"))
LAD_OPTION(WHICH_SINGULAR_VALUES, CHOICE(which, "the values to find (largest)", "largest", "smallest"))
LAD_OPTION(NEAR, OPTION("shift", NUMBER, value, "choose by 1 / (w - shift), so that largest means nearest (none)"))
LAD_OPTION(VALUE_TOLERANCE, PLAIN(REAL, tolerance,
           "stop at residuals of this share of each value (0: working precision)"))
LAD_OPTION(MAX_CYCLES, PLAIN(INTEGER, max_iterations,
           "give up once the basis has been filled this often (no limit)", .least = 1, .most = INT32_MAX))
LAD_OPTION(BASIS, PLAIN(INTEGER, basis,
           "enlarge the basis to this many vectors, up to half the order (none)", .least = 1, .most = INT32_MAX))
LAD_OPTION(START_SEED, PLAIN(INTEGER, seed, "of the random vectors that the search starts from (0)"))
LAD_OPTION(AXES, OPTION("axis", AXES, axes,
           "the axes to reduce (all)", .least = -INT32_MAX, .most = INT32_MAX))
LAD_OPTION(KEEPDIMS, PLAIN(FLAG, keepdims, "keep reduced axes, with extent 1 (false)"))
LAD_OPTION(RETURN_SIGN, PLAIN(FLAG, return_sign,
           "give the logarithm of the sum's modulus, and its sign (false)"))
LAD_OPTION(CONJUGATE, PLAIN(FLAG, conjugate, "conjugate as well (false)"))
LAD_OPTION(SHAPE, PLAIN(SHAPE, shape, "the result's shape (required)", .most = INT64_MAX, .required = true))
LAD_OPTION(NEW_SHAPE, PLAIN(SHAPE, shape,
           "the result's shape; one extent may be -1 (required)", .least = -1, .most = INT64_MAX, .required = true))
LAD_OPTION(RANGES, PLAIN(RANGES, ranges, "start and stop for each leading axis (required)", .required = true))
LAD_OPTION(AXIS, PLAIN(INTEGER, axis, "the axis to join along (0)", .least = -INT32_MAX, .most = INT32_MAX))
LAD_OPTION(DTYPE, PLAIN(DTYPE, dtype, "the result's dtype (f64)"))
LAD_OPTION(NEW_DTYPE, PLAIN(DTYPE, dtype, "the result's dtype (required)", .required = true))
LAD_OPTION(VALUE, PLAIN(NUMBER, value, "the value of every element (0)"))
LAD_OPTION(DISTRIBUTION, CHOICE(distribution,
           "standard normal, or uniform in [0, 1) (normal)", "normal", "uniform"))
LAD_OPTION(SEED, PLAIN(INTEGER, seed, "equal seeds give equal numbers (a fresh one, which is reported)"))
LAD_OPTION(VALIDATE, PLAIN(FLAG, validate, "refuse indices that are out of order or repeated (true)"))
LAD_OPTION(DUPLICATES, CHOICE(duplicates,
           "what a repeated index gets when not validating (last)", "last", "sum"))
LAD_OPTION(MAX_ENTRIES, PLAIN(INTEGER, max_entries,
           "refuse a result with more entries (no limit)", .most = INT64_MAX))
LAD_OPTION(EXPRESSION, PLAIN(EXPRESSION, expression,
           "calls of elementwise ops on the inputs a, b, c and so on (required)", .required = true))
LAD_OPTION(REDUCE, CHOICE(reduce, "the reduction that ends the expression (none)", "none", "sum", "prod", "mean",
           "var", "std", "norm", "max", "min", "argmax", "argmin", "any", "all"))
LAD_OPTION(CORRECTION, PLAIN(NUMBER, correction, "var and std divide by the count less this (0)"))
LAD_OPTION(ALONG, OPTION("axis", INTEGER, along,
           "the axis to work along (-1)", .least = -INT32_MAX, .most = INT32_MAX))
LAD_OPTION(FIRST_AXIS, PLAIN(INTEGER, axis,
           "the first of the axes that are indexed (0)", .least = -INT32_MAX, .most = INT32_MAX))
LAD_OPTION(INCLUDE_INITIAL, PLAIN(FLAG, include_initial, "begin with the empty sum or product (false)"))
LAD_OPTION(DESCENDING, PLAIN(FLAG, descending, "put the greatest first (false)"))
LAD_OPTION(KTH, PLAIN(INTEGER, kth, "the position that gets its sorted entry (required)",
           .least = -INT64_MAX, .most = INT64_MAX, .required = true))
LAD_OPTION(SEARCH_SIDE, CHOICE(side,
           "left gives the place before equal entries, right the one after (left)", "left", "right"))
LAD_OPTION(INVERT, PLAIN(FLAG, invert, "give true for what is not in the set (false)"))
LAD_OPTION(EQUAL_NAN, PLAIN(FLAG, equal_nan, "count all NaNs as one value (true)"))
LAD_OPTION(ONLY_VALUES, PLAIN(FLAG, only_values, "give the values alone (false)"))
LAD_OPTION(INVERSE, PLAIN(FLAG, inverse, "give only each element's index among the values (false)"))
LAD_OPTION(COMBINE, CHOICE(combine,
           "how a value meets the element that is there (replace)", "replace", "add", "max", "min"))
LAD_OPTION(LENGTH, PLAIN(INTEGER, count, "how many elements to make (required)", .most = INT64_MAX, .required = true))
LAD_OPTION(START, PLAIN(NUMBER, start, "the first element (0)"))
LAD_OPTION(STEP, PLAIN(NUMBER, step, "the difference between neighbours (1)"))
LAD_OPTION(STOP, PLAIN(NUMBER, stop, "where the interval ends (required)", .required = true))
LAD_OPTION(ENDPOINT, PLAIN(FLAG, endpoint, "false leaves out stop itself (true)"))
LAD_OPTION(ZERO_BASED, PLAIN(FLAG, zero_based, "the pivots count from 0, as SciPy's do (false)"))
/* clang-format on */
