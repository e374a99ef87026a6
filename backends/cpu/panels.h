/* Cuts one GEMM or TRSM of a short job into panels, each a call of OpenBLAS on one thread. So the
 * helpers can share it. The cut follows from the shapes and the machine alone, and is made with or without
 * helpers, since whether a job gets any must not change its rounding. */
#ifndef LAD_BACKENDS_CPU_PANELS_H
#define LAD_BACKENDS_CPU_PANELS_H

#include "backends/cpu/cpu.h"

/* 1 for a call that stays whole. */
int lad_cpu_panel_count(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch);
void lad_cpu_narrow_to_panel(const lad_call *call, int64_t index, int64_t count, lad_matrix_args *args);

#endif
