/* The distances between the rows of two matrices. All are summed from differences, so that close points keep
 * their digits, and equal ones are 0 apart. */
#include "backends/ops/algebra/blas.h"
#include "backends/ops/algebra/evaluate.h"
#include "backends/ops/operands.h"

#include <math.h>

/* Over the axes batch, row of x, row of y, and coordinate: the rows lie along one of those, and the columns
 * along a later one. */
static lad_view along(lad_stack a, int row_axis, int column_axis)
{
    lad_view view = {.dtype = a.dtype,
                     .rank = 4,
                     .shape = {a.count, 1, 1, 1},
                     .at = {.data = a.data, .stride = {a.stride}}};
    view.shape[row_axis] = a.rows;
    view.at.stride[row_axis] = a.row_step;
    view.shape[column_axis] = a.cols;
    view.at.stride[column_axis] = a.col_step;
    return view;
}

/* `weights` is a row. */
static void sum_weighted(lad_exec *x, bool absolute, lad_stack a, lad_stack b, lad_stack weights,
                         lad_stack out)
{
    const lad_view sums = along(out, 1, 2);
    lad_view_evaluate_reduced(
        x, absolute ? "multiply(abs(subtract(a, b)), c)" : "multiply(square(subtract(a, b)), c)",
        LAD_REDUCE_SUM, &sums, 3, (lad_view[]){along(a, 1, 3), along(b, 2, 3), along(weights, 2, 3)});
}

/* A new stack: the rows at length 1, after the weights, which may be NULL. A row of zeros becomes NaN. */
static lad_stack directions(lad_exec *x, lad_stack points, const lad_stack *weights)
{
    const lad_stack columns =
        weights ? LAD_APPLY(x, MULTIPLY, lad_transposed(points), LAD_APPLY(x, SQRT, lad_transposed(*weights)))
                : lad_stack_clone(x, lad_transposed(points));
    LAD_ASSIGN(x, columns, DIVIDE, columns, lad_reduce_columns(x, LAD_REDUCE_NORM, columns));
    return lad_transposed(columns);
}

static void measure(lad_exec *x, const lad_slice *slice, int metric)
{
    const lad_stack out = lad_output(slice, 0);
    if (lad_is_empty(out))
        return;
    const lad_stack a = lad_input(x, slice, 0), b = lad_input(x, slice, 1);
    const bool is_weighted = slice->plan->input_count == 3;
    const lad_stack weights = is_weighted ? lad_transposed(lad_input(x, slice, 2)) : lad_zero(out.dtype);
    if (metric == LAD_METRIC_COSINE) {
        /* 1 - cos is half the squared distance between the directions. Without coordinates there are none. */
        const lad_stack *given = is_weighted ? &weights : NULL, from = directions(x, a, given);
        lad_sqdist(x, from, directions(x, b, given), out);
        LAD_COMPUTE(x, out, "minimum(multiply(a, b), c)", out, lad_scalar(out.dtype, a.cols > 0 ? 0.5 : NAN),
                    lad_scalar(out.dtype, 2));
    } else if (is_weighted) {
        sum_weighted(x, metric == LAD_METRIC_CITYBLOCK, a, b, weights, out);
    } else {
        (metric == LAD_METRIC_CITYBLOCK ? lad_cityblock : lad_sqdist)(x, a, b, out);
    }
    if (metric == LAD_METRIC_EUCLIDEAN)
        LAD_ASSIGN(x, out, SQRT, out);
}

static void run_sqdist(lad_exec *x, const lad_slice *slice)
{
    measure(x, slice, LAD_METRIC_SQEUCLIDEAN);
}
LAD_COMPOSE(sqdist, .run = run_sqdist);

static void run_cdist(lad_exec *x, const lad_slice *slice)
{
    measure(x, slice, slice->plan->options.metric);
}
LAD_COMPOSE(cdist, .run = run_cdist);
