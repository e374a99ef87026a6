/* clang-format off */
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
/* clang-format on */
