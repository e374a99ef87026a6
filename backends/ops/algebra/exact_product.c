#include "backends/ops/algebra/exact_product.h"

#include "backends/ops/algebra/evaluate.h"

/* A stack over the dimensions (matrix, row, inner, column), of which it has the first and two more. */
static lad_view spread(lad_stack a, int rows_at, int columns_at)
{
    lad_view view = {.dtype = a.dtype, .rank = 4, .shape = {a.count, 1, 1, 1}, .at = {a.data, {a.stride}}};
    view.shape[rows_at] = a.rows;
    view.shape[columns_at] = a.cols;
    view.at.stride[rows_at] = a.row_step;
    view.at.stride[columns_at] = a.col_step;
    return view;
}

void lad_exact_matmul(lad_exec *x, lad_stack a, lad_stack b, lad_stack c)
{
    const lad_view in[] = {spread(a, 1, 2), spread(b, 2, 3)}, out = spread(c, 1, 3);
    lad_view_evaluate_reduced(x, "multiply(a, b)", c.dtype == LAD_BOOL ? LAD_REDUCE_ANY : LAD_REDUCE_SUM,
                              &out, 2, in);
}
