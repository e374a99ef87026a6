/* Failing, memory, clocks and medians. */
#ifndef LAD_BENCH_SUPPORT_H
#define LAD_BENCH_SUPPORT_H

#include "protocol/status.h"

#include <sys/types.h>

/* Prints the cause and ends the process. Rows run in a child that is then replaced, so that no row
 * inherits a broken connection or CUDA context, and none needs to clean up after a failure. */
_Noreturn void bench_fail(const char *format, ...) LAD_PRINTF(1, 2);
/* Fails with *err unless the status is LAD_OK. */
void bench_require(lad_status status, const lad_error *err);

/* Never NULL; on huge pages where it is large, like the daemon's own buffers. Release it with free. */
void *bench_allocate(size_t bytes);
/* Loads a shared object for good, and finds a symbol in it. */
const void *bench_load(const char *path, const char *symbol);

double bench_seconds(void);
/* The processor time of all a process's threads, where 0 means this one. None if it has gone. */
double bench_processor_seconds(pid_t process);
/* The larger of two errors, where NaN counts as infinite. */
double bench_worse(double a, double b);
/* Sorts the values, and interpolates between them: 0.5 gives the median. */
double bench_quantile(double *values, int count, double fraction);

/* A time in three digits with its unit: pass `.text` of the result within one expression. */
typedef struct bench_time_text {
    char text[24];
} bench_time_text;
bench_time_text bench_format_time(double seconds);

#endif
