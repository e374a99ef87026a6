/* The cases of GEMM, TRSM and SQDIST. */
#include "backends/selftest/cases.h"

static lad_test_factor given_after(lad_trans trans, const lad_test_operand *x, int64_t index)
{
    return lad_factor_after(trans, lad_factor_of(x, x->given, index));
}

static lad_test_operand *drawn_after(lad_trial *t, const char *name, lad_trans trans, int64_t rows,
                                     int64_t columns, bool shared)
{
    const bool plain = trans == LAD_TRANS_N;
    return lad_matrices_drawn(t, name, plain ? rows : columns, plain ? columns : rows, lad_shared_if(shared));
}

static lad_number set_scalar(const lad_trial *t, double scalar[2], lad_number value)
{
    scalar[0] = creal(value);
    scalar[1] = t->is_complex ? cimag(value) : 0;
    return LAD_NUMBER(scalar[0], scalar[1]);
}

void lad_case_gemm(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    args->trans_a = (lad_trans)lad_choose(t, "form of a", 3);
    args->trans_b = (lad_trans)((3 - lad_choose(t, "form of b", 3)) % 3);
    const int sharing = lad_choose(t, "sharing", 4);
    const bool adds = lad_choose(t, "adds", 2);
    args->fast = lad_choose(t, "fast", 4) == 3;
    const lad_number alpha = set_scalar(t, args->alpha, adds ? LAD_NUMBER(-0.75, 0.5) : 1),
                     beta = set_scalar(t, args->beta, adds ? LAD_NUMBER(0.5, -1) : 0);
    const lad_test_operand *a = drawn_after(t, "a", args->trans_a, args->m, args->k, sharing & 1),
                           *b = drawn_after(t, "b", args->trans_b, args->k, args->n, sharing & 2);
    lad_test_operand *c = adds ? lad_matrices_drawn(t, "c", args->m, args->n, LAD_PLACE_PART)
                               : lad_matrices_new(t, "c", t->dtype, args->m, args->n, LAD_PLACE_PART);
    args->a = a->device, args->b = b->device, args->c = c->device;

    const double inner_error = lad_may_round_inputs(t->dtype, args)
                                   ? 4 * lad_epsilon(LAD_BF16) * sqrt((double)args->k)
                                   : lad_rounding(t, args->k);
    for (lad_test_place p = lad_places(c); lad_next_place(&p);) {
        if (p.row == 0)
            lad_product_column(LAD_PRODUCT(given_after(args->trans_a, a, p.index)),
                               given_after(args->trans_b, b, p.index), p.column, t->column);
        const lad_number sum = alpha * t->column[p.row] + (adds ? beta * lad_given(c, p.at) : 0);
        lad_expect(c, p.at, sum, inner_error + lad_epsilon(t->dtype) * cabs(sum));
    }
}

void lad_case_herk(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    const int64_t n = lad_make_square(t);
    const bool upper = lad_choose(t, "upper", 2), adjoint = lad_choose(t, "adjoint", 2),
               adds = lad_choose(t, "adds", 2);
    args->part = upper ? LAD_PART_UPPER : LAD_PART_LOWER;
    args->trans_a = adjoint ? LAD_TRANS_C : LAD_TRANS_N;
    const double alpha = args->alpha[0] = adds ? -0.75 : 1, beta = args->beta[0] = adds ? 0.5 : 0;
    const lad_test_operand *a = drawn_after(t, "a", args->trans_a, n, args->k, false);
    lad_test_operand *c = adds ? lad_matrices_drawn(t, "c", n, n, LAD_PLACE_PART)
                               : lad_matrices_new(t, "c", t->dtype, n, n, LAD_PLACE_PART);
    args->a = a->device, args->c = c->device;
    for (lad_test_place p = lad_places(c); lad_next_place(&p);) {
        if (p.row == 0)
            lad_product_column(LAD_PRODUCT(given_after(args->trans_a, a, p.index)),
                               given_after(adjoint ? LAD_TRANS_N : LAD_TRANS_C, a, p.index), p.column,
                               t->column);
        const lad_number sum = alpha * t->column[p.row] + (adds ? beta * lad_given(c, p.at) : 0);
        if (upper ? p.row <= p.column : p.row >= p.column)
            lad_expect(c, p.at, p.row == p.column ? creal(sum) : sum,
                       lad_rounding(t, args->k) + lad_epsilon(t->dtype) * cabs(sum));
    }
}

/* b is made from the answer, and a is far from singular. */
void lad_case_trsm(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    const int corner = lad_choose(t, "corner", 4);
    args->part = corner & 1 ? LAD_PART_UPPER : LAD_PART_LOWER;
    args->right = corner & 2;
    args->trans_a = (lad_trans)lad_choose(t, "trans", 3);
    args->unit_diagonal = lad_choose(t, "unit", 3) == 1;
    const lad_number alpha = set_scalar(t, args->alpha, lad_choose(t, "scaled", 2) ? LAD_NUMBER(-2, 1) : 1);
    const int64_t order = args->right ? args->n : args->m;
    lad_test_operand *a =
        lad_matrices_new(t, "a", t->dtype, order, order, lad_shared_if(lad_choose(t, "shared", 3) == 2));
    lad_test_operand *b = lad_matrices_new(t, "b", t->dtype, args->m, args->n, LAD_PLACE_PART);
    args->a = a->device, args->b = b->device;
    for (lad_test_place p = lad_places(a); lad_next_place(&p);) {
        if (p.row != p.column && lad_is_in_part(args->part, p.row, p.column))
            lad_give(a, p.at, lad_draw(t) / (double)order);
        else if (p.row == p.column && !args->unit_diagonal)
            lad_give(a, p.at, 2 + lad_draw(t));
    }

    lad_number *x = lad_trial_allocate(t, b->length, sizeof *x);
    for (lad_test_place p = lad_places(b); lad_next_place(&p);)
        x[p.at] = lad_draw(t);
    for (lad_test_place p = lad_places(b); lad_next_place(&p);) {
        const lad_test_factor triangle =
            lad_factor_triangle(args->part, args->unit_diagonal, given_after(args->trans_a, a, p.index));
        const lad_test_factor answer = lad_factor_like(b, x, p.index);
        if (p.row == 0)
            lad_product_column(LAD_PRODUCT(args->right ? answer : triangle), args->right ? triangle : answer,
                               p.column, t->column);
        lad_give(b, p.at, t->column[p.row] / alpha);
        lad_expect(b, p.at, x[p.at], lad_rounding(t, order));
    }
}

/* The points are far from the origin, where expanding the square would lose their distances, and the first
 * of a is the first of b. */
void lad_case_sqdist(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    const int sharing = lad_choose(t, "sharing", 3);
    args->absolute = lad_choose(t, "absolute", 2);
    lad_test_operand *points[] = {
        lad_matrices_new(t, "a", t->dtype, args->k, args->m, lad_shared_if(sharing == 1)),
        lad_matrices_new(t, "b", t->dtype, args->k, args->n, lad_shared_if(sharing == 2))};
    lad_test_operand *c = lad_matrices_new(t, "c", t->dtype, args->m, args->n, LAD_PLACE_PART);
    args->a = points[0]->device, args->b = points[1]->device, args->c = c->device;
    for (int side = 0; side < 2; side++)
        for (lad_test_place p = lad_places(points[side]); lad_next_place(&p);)
            lad_give(points[side], p.at, 1000 + (p.column == 0 ? 0.1 : lad_draw(t)));
    for (lad_test_place p = lad_places(c); lad_next_place(&p);) {
        double sum = 0;
        for (int64_t d = 0; d < args->k; d++) {
            const double difference = creal(lad_given(points[0], lad_at(points[0], p.index, d, p.row)) -
                                            lad_given(points[1], lad_at(points[1], p.index, d, p.column)));
            sum += args->absolute ? fabs(difference) : difference * difference;
        }
        lad_expect(c, p.at, sum, sum * lad_rounding(t, args->k));
    }
}
