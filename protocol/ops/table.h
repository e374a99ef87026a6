/* The ops, each a row of rows.inc or of functions.h. */
#ifndef LAD_PROTOCOL_OPS_TABLE_H
#define LAD_PROTOCOL_OPS_TABLE_H

#include "protocol/ops/op.h"

extern const lad_op lad_ops[];
extern const size_t lad_op_count;

/* NULL if there is no such op. */
const lad_op *lad_op_find(lad_text name);

#endif
