/* Getting OpenBLAS onto kernels that are fast and right. Either function may start the program again in the
 * same process, which keeps its inherited sockets and its environment. So both come before any thread or open
 * file. */
#ifndef LAD_DAEMON_ENGINE_BLAS_KERNELS_H
#define LAD_DAEMON_ENGINE_BLAS_KERNELS_H

#include "daemon/base/settings/settings.h"

void lad_blas_restart_if_slow(char **argv);

/* Checks the library if the settings use the CPU, and restarts if it is wrong. Fails if no kernels are left
 * to try, or it cannot be checked. `config_path` may be NULL. */
lad_status lad_blas_ensure_right(const lad_settings *settings, const char *config_path, char **argv,
                                 lad_error *err);

#endif
