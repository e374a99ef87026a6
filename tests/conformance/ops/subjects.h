/* The tables of ops. Each ends with a row that has no op. */
#ifndef LAD_TESTS_CONFORMANCE_SUBJECTS_H
#define LAD_TESTS_CONFORMANCE_SUBJECTS_H

#include "tests/conformance/harness/trial.h"

extern const subject product_subjects[], factorization_subjects[], solver_subjects[], lstsq_subjects[],
    spectral_subjects[], elementwise_subjects[], shaping_subjects[], filling_subjects[], sparse_subjects[],
    reduction_subjects[], expression_subjects[], ordering_subjects[], indexing_subjects[];
extern const subject schur_subjects[];
extern const subject exponential_subjects[];

extern const subject pair_subjects[];
extern const subject iteration_subjects[];

extern const extent matrix_extents[], tensor_extents[], few_matrices[], small_orders[];

/* One matrix of the batch is spoiled in each way that the op can fail. */
void run_faults(const subject *about);

#endif
