/* clang-format off */
/* == Reductions */
LAD_OP(sum, "sum over axes", REDUCTION(SUM, 4))
LAD_OP(prod, "multiply over axes", REDUCTION(PROD, 8))
LAD_OP(mean, "the mean over axes", REDUCTION(MEAN, 4))
LAD_OP(var, "the variance over axes", SPREAD(VAR))
LAD_OP(std, "the standard deviation over axes", SPREAD(STD))
LAD_OP(norm, "the 2-norm of the entries along axes", REDUCTION(NORM, 8))
LAD_OP(any, "whether some entry along axes is not zero", REDUCTION(ANY, 4))
LAD_OP(all, "whether no entry along axes is zero", REDUCTION(ALL, 4))
LAD_OP(max, "the greatest entry along axes", REDUCTION(MAX, 4))
LAD_OP(min, "the least entry along axes", REDUCTION(MIN, 4))
LAD_OP(argmax, "the index of the greatest entry along axes", REDUCTION(ARGMAX, 4))
LAD_OP(argmin, "the index of the least entry along axes", REDUCTION(ARGMIN, 4))
LAD_OP(logsumexp, "the logarithm of the sum of b exp(a) over axes, without overflow on the way",
       SOME_OF(1, 2, TENSOR(a), TENSOR(b)),
       FORMS(WHEN(RETURN_SIGN, true, TENSOR(y, AS(REAL)), TENSOR(sign)), ELSE(TENSOR(y))),
       OPTIONS(O(AXES), O(KEEPDIMS), O(RETURN_SIGN)), SHAPED(RULE, LAPACK), STRIDED, .rule = lad_rule_logsumexp,
       .examples = "[...,m,n]; [...,m,n] axis=-2; [m,n] [n] axis=1 return_sign=true")
LAD_OP(softmax, "exp(x) over its sum along axes", SOFTMAX)
LAD_OP(log_softmax, "the logarithm of softmax, without underflow on the way", SOFTMAX)

/* == Expressions */
LAD_OP(evaluate, "an elementwise expression in one pass, perhaps reduced",
       SOME_OF(1, LAD_MAX_EXPRESSION_INPUTS, TENSOR(x, AS(OWN), NUMBER)), OUT(TENSOR(y, AS(OWN))),
       OPTIONS(O(EXPRESSION), O(REDUCE), O(AXES), O(KEEPDIMS), O(CORRECTION)),
       SHAPED(RULE, ANY), STRIDED, .rule = lad_rule_evaluate,
       .examples = "[...,m,n] [n] expression=sqrt(abs(add(a,b))) reduce=sum; [m,n] expression=exp(a); "
                   "[m,1,k] [n,k] 2 expression=power(subtract(a,b),c) reduce=sum axis=-1")
/* clang-format on */
