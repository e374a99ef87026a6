/* Elementwise expressions over views, and the way from them to MAP, EVALUATE and REDUCE. Any extent may be 0.
 */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_FORMULA_H
#define LAD_BACKENDS_OPS_ALGEBRA_FORMULA_H

#include "backends/ops/algebra/view.h"
#include "protocol/ops/typed_expression.h"

/* Running a formula changes it. */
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

/* Does that SUM by SQDIST, if it is of the squared differences between two sets of points. */
bool lad_formula_sum_as_distances(lad_exec *x, const lad_formula *f, const lad_view *out);

/* What those are made of. */
void lad_formula_cast(lad_formula *f, lad_dtype dtype);
/* Computes beforehand, into scratch, those parts that are much smaller than the whole. */
void lad_formula_hoist(lad_exec *x, lad_formula *f);
/* Completes arguments that have `reduces`, and an `over` that is clear but for what tells the reduction.
 * There are elements. */
void lad_formula_compile(const lad_formula *f, const lad_view *out, lad_evaluate_args *args);

#endif
