/* The limits of Debian's build of OpenBLAS. It has 128 buffers: one for each of its own threads, and one for
 * each thread that calls it. */
#ifndef LAD_BACKENDS_CPU_OPENBLAS_LIMITS_H
#define LAD_BACKENDS_CPU_OPENBLAS_LIMITS_H

/* In one call. The library would lower a larger count by itself. */
#define LAD_OPENBLAS_MAX_THREADS 64
/* The threads among which one batch is divided. */
#define LAD_OPENBLAS_MAX_BATCH_THREADS 32
/* The daemon has a narrow worker for each core, beside the wide worker's team and a divided batch. */
#define LAD_OPENBLAS_MAX_CORES 46

#endif
