/* What the reductions share with `evaluate`. */
#ifndef LAD_TESTS_CONFORMANCE_REDUCTIONS_H
#define LAD_TESTS_CONFORMANCE_REDUCTIONS_H

#include "tests/conformance/ops/subjects.h"

/* Sets the option `axis`, and gives the set of reduced axes, as bits. */
unsigned set_axes(trial *t, int rank);
/* The subject's op, which need not be the trial's, reduces x. Sets its options, and expects its result. */
void expect_reduction(trial *t, const subject *reduction, array x);

#endif
