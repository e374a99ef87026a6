/* The limits of the OpenBLAS that is loaded. It has a fixed number of buffers: one for each of its own
 * threads, and one for each thread that is calling it. */
#ifndef LAD_BACKENDS_CPU_OPENBLAS_LIMITS_H
#define LAD_BACKENDS_CPU_OPENBLAS_LIMITS_H

/* The most threads of one call. */
int lad_openblas_most_threads(void);

/* For the threads of which there may be one for each core: waits until a buffer is free. Two other callers
 * need no permit. */
void lad_openblas_take_permit(void);
void lad_openblas_return_permit(void);

#endif
