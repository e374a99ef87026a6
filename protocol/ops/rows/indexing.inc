/* clang-format off */
/* == Indexing and assignment */
LAD_OP(gather, "the elements at given indices, with one tensor of them for each indexed axis",
       SOME_OF(2, 1 + LAD_MAX_RANK, TENSOR(x), TENSOR(index, AS(INDEX))), OUT(TENSOR(y)), OPTIONS(O(FIRST_AXIS)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_gather,
       .examples = "[m,n] i64[2]; [...,m,n] i32[2] i64[3,1] axis=-2")
LAD_OP(take_along_axis, "the elements at given indices along one axis",
       IN(TENSOR(x), TENSOR(indices, AS(INDEX))), OUT(TENSOR(y)), OPTIONS(O(ALONG)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_take_along_axis,
       .examples = "[m,n] i64[m,1]; [m,2] i32[1,2] axis=0")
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
/* clang-format on */
