/* clang-format off */
/* == Element by element */
LAD_OP(where, "x where mask is true, else y",
       IN(TENSOR(mask, AS(BOOL)), TENSOR(x, NUMBER), TENSOR(y, NUMBER)), OUT(TENSOR(z)), NO_OPTIONS,
       SHAPED(BROADCAST, ANY), STRIDED, .function = LAD_FN_WHERE, .flops = 30, .examples = "bool[...,m,n] [n] 0")
LAD_OP(cast, "convert to another dtype",
       IN(TENSOR(x)), OUT(TENSOR(y, AS(OPTION))), OPTIONS(O(NEW_DTYPE)),
       SHAPED(BROADCAST, ANY), STRIDED, .function = LAD_FN_CAST, .flops = 50, .examples = "[...,m,n] dtype=f16")
/* clang-format on */
