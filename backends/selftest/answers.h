/* What the elementwise functions should give: their formulas, one element at a time, in the host's widest
 * types and with its scalar library. */
#ifndef LAD_BACKENDS_SELFTEST_ANSWERS_H
#define LAD_BACKENDS_SELFTEST_ANSWERS_H

#include "backends/selftest/operand.h"

/* For a function with a formula for that dtype. The result is not yet rounded. */
lad_number lad_floating_answer(lad_function function, lad_dtype dtype, lad_number x, lad_number y);
/* Operands are extended to 64 bits, and bools are 0 or 1. The result is not yet wrapped. */
uint64_t lad_exact_answer(lad_function function, lad_dtype dtype, uint64_t x, uint64_t y);

#endif
