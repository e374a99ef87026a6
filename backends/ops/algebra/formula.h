/* Elementwise expressions over views, and the way from them to MAP, EVALUATE and REDUCE. Any extent may be 0.
 */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_FORMULA_H
#define LAD_BACKENDS_OPS_ALGEBRA_FORMULA_H

#include "backends/ops/algebra/view.h"
#include "protocol/ops/typed_expression.h"

/* out = the expression, written as for the op `evaluate`, of the inputs broadcast to out's shape. It is cast
 * to out's dtype. An input may be a constant, which keeps its own dtype. out may be exactly an input. */
void lad_view_evaluate(lad_exec *x, const char *expression, const lad_view *out, int input_count,
                       const lad_view *in);
/* Reduces the expression, over the shape that the inputs broadcast to, as lad_view_reduce would. */
void lad_view_evaluate_reduced(lad_exec *x, const char *expression, lad_reduction reduction,
                               const lad_view *out, int input_count, const lad_view *in);

/* What those are made of. Running a formula changes it. */
typedef struct lad_formula {
    lad_typed_expression typed;
    int rank;
    int64_t shape[LAD_MAX_RANK];
    lad_strided in[LAD_MAX_EXPRESSION_INPUTS]; /* over that shape */
} lad_formula;

/* Sets the inputs of a formula whose expression is typed, and the shape that they broadcast to. */
void lad_formula_bind(lad_formula *f, const lad_view *in);
/* The formula whose result is that view. */
void lad_formula_of(lad_formula *f, const lad_view *in);
void lad_formula_store(lad_exec *x, lad_formula *f, const lad_view *out);
void lad_formula_reduce(lad_exec *x, lad_formula *f, lad_reduction reduction, double correction,
                        const lad_view *out);

/* For lad_formula_reduce. */
void lad_formula_cast(lad_formula *f, lad_dtype dtype);
/* Computes beforehand, into scratch, those parts that are much smaller than the whole. */
void lad_formula_hoist(lad_exec *x, lad_formula *f);
/* Writes the program, and the inputs with their dimensions as `over` is to have them: kept unless their bit
 * in `reduced` is set. There are elements. */
void lad_formula_compile(const lad_formula *f, const lad_view *out, uint32_t reduced,
                         lad_evaluate_args *args);

#endif
