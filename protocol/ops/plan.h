/* Planning: checks a job against its op's row. */
#ifndef LAD_PROTOCOL_OPS_PLAN_H
#define LAD_PROTOCOL_OPS_PLAN_H

#include "protocol/ops/plan_record.h"
#include "protocol/ops/table.h"

extern const char *const lad_report_names[LAD_REPORT_COUNT];

/* Checks dtypes and shapes and fills the rest of the plan. All sizes, info and reports included,
 * then pass lad_tensor_checked_bytes. */
lad_status lad_plan_make(lad_plan *plan, lad_error *err);

/* The job's error for the matrix at flat batch index `index`, whose info is not 0. */
lad_status lad_plan_explain_info(const lad_plan *plan, int64_t index, int32_t info, lad_error *err);

#endif
