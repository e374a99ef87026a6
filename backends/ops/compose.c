#include "backends/ops/compose.h"

#define LAD_OP(name, ...) extern const lad_composition lad_compose_##name;
#include "protocol/ops/rows.inc"
LAD_OP_FUNCTION_LIST(LAD_OP)
#undef LAD_OP

#define LAD_OP(name, ...) &lad_compose_##name,
static const lad_composition *const compositions[] = {
#include "protocol/ops/rows.inc" // NOLINT(readability-duplicate-include): once to declare, once to list
    LAD_OP_FUNCTION_LIST(LAD_OP)};

const lad_composition *lad_composition_of(const lad_op *op)
{
    return compositions[op - lad_ops];
}
