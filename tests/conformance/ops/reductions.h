/* What the reductions share with `evaluate`. */
#ifndef LAD_TESTS_CONFORMANCE_REDUCTIONS_H
#define LAD_TESTS_CONFORMANCE_REDUCTIONS_H

#include "tests/conformance/ops/subjects.h"

/* The subject's op, which need not be the trial's, reduces x. Sets its options, and expects its result. */
void expect_reduction(trial *t, const subject *reduction, array x);

#endif
