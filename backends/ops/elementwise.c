/* The ops that are one MAP. */
#include "backends/ops/operands.h"

static void map(lad_exec *x, const lad_slice *slice)
{
    const int count = slice->plan->input_count;
    lad_view in[LAD_MAX_NAMED_INPUTS];
    for (int i = 0; i < count; i++)
        in[i] = lad_input_view(slice, i);
    const lad_view out = lad_view_of(&slice->outputs[0]);
    lad_view_map(x, slice->plan->op->function, &out, count, in);
}

#define COMPOSE_FUNCTION(name, ...) LAD_COMPOSE(name, .run = map);
LAD_OP_FUNCTION_LIST(COMPOSE_FUNCTION)
LAD_COMPOSE(where, .run = map);
LAD_COMPOSE(cast, .run = map);
