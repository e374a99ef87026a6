/* Jacobi's failure to converge, on request: while the file that LADSIM_JACOBI_FILE names holds a number N,
 * every Nth matrix that a Jacobi routine gets is left unfinished. */
#ifndef LAD_TESTS_SIM_LIBRARIES_JACOBI_H
#define LAD_TESTS_SIM_LIBRARIES_JACOBI_H

#include "tests/sim/libraries/job.h"

/* Notes the request in the job. Its first operand is the values. */
void sim_jacobi_prepare(sim_job *job);
/* Ends `compute`. An unfinished matrix has finite values that are wrong, and only its info tells. */
void sim_jacobi_finish(const sim_job *job, void *values, int *info);

#endif
