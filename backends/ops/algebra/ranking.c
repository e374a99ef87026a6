#include "backends/ops/algebra/ranking.h"

#include "backends/ops/algebra/ordered.h"
#include "backends/ops/algebra/pairs.h"
#include "protocol/ops/options.h"

lad_stack lad_ascending_order(lad_exec *x, lad_stack values)
{
    const lad_stack order = lad_stack_new(x, LAD_I64, values.count, values.rows, 1);
    const lad_view view = lad_stack_view(order);
    if (!lad_is_empty(order))
        lad_view_sort(x, (lad_sort_args){0}, NULL, &view, lad_stack_view(values), 2);
    return order;
}

/* The less, the better. */
static lad_stack keys_of(lad_exec *x, lad_stack values, int which)
{
    if (which == LAD_WHICH_ENDS) {
        /* The distance from just below the middle, so that an odd count has one more from the high end. */
        const lad_stack ranks = lad_ascending_order(x, lad_ascending_order(x, values));
        values = LAD_APPLY(x, SUBTRACT, lad_stack_cast(x, ranks, LAD_F64),
                           lad_scalar(LAD_F64, (double)values.rows / 2 - 0.75));
    }
    if (which != LAD_WHICH_HIGHEST && which != LAD_WHICH_LOWEST)
        values = LAD_APPLY(x, ABS, values);
    return which == LAD_WHICH_SMALLEST || which == LAD_WHICH_LOWEST ? values : LAD_APPLY(x, NEGATIVE, values);
}

lad_stack lad_best_positions(lad_exec *x, lad_stack values, int which, int64_t count)
{
    return lad_block(lad_ascending_order(x, keys_of(x, values, which)), 0, 0, count, 1);
}

lad_stack lad_picked_columns(lad_exec *x, lad_stack a, lad_stack positions)
{
    return lad_columns_at(x, a, lad_transposed(positions));
}

lad_stack lad_picked_entries(lad_exec *x, lad_stack column, lad_stack positions)
{
    return lad_transposed(lad_picked_columns(x, lad_transposed(column), positions));
}
