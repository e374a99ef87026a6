/* OpenBLAS picks its kernels, the core type, by the processor's model as it is loaded. A model that is newer
 * than the library may get very old ones, or ones that are wrong. Only the environment can overrule it. */
#ifndef LAD_BACKENDS_CPU_CORE_TYPE_H
#define LAD_BACKENDS_CPU_CORE_TYPE_H

#define LAD_CORE_TYPE_VARIABLE "OPENBLAS_CORETYPE"

/* The one in use. */
const char *lad_cpu_core_type(void);

/* The kernels that this processor's features call for, if OpenBLAS has taken it for one from before AVX2 that
 * lacks them, and the variable is not set. Otherwise NULL. */
const char *lad_cpu_better_core_type(void);

/* Notes in the environment that the kernels in use are wrong, and gives the fastest that this processor can
 * run and that no earlier start has found wrong. NULL if none is left, so restarts come to an end. */
const char *lad_cpu_reject_core_type(void);

/* Sets the variable and starts this program again in the same process, so it comes before any thread or open
 * file. Returns only if that fails, with errno set. */
void lad_cpu_restart_with_core_type(const char *core_type, char **argv);

#endif
