#include "bench/support.h"

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define ALIGNMENT 256

void bench_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printf("\nerror: "); /* a line of a table may be unfinished */
    vprintf(format, args);
    printf("\n");
    va_end(args);
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

void bench_require(lad_status status, const lad_error *err)
{
    if (status != LAD_OK)
        bench_fail("%s", err->message);
}

void *bench_allocate(size_t bytes)
{
    const bool is_large = bytes >= HUGE_PAGE_BYTES;
    void *memory;
    if (posix_memalign(&memory, is_large ? HUGE_PAGE_BYTES : ALIGNMENT, bytes ? bytes : 1) != 0)
        bench_fail("cannot allocate %zu bytes", bytes);
    if (is_large)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

const void *bench_load(const char *path, const char *symbol)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *found = library ? dlsym(library, symbol) : NULL;
    if (!found)
        bench_fail("%s", dlerror());
    return found;
}

double bench_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double bench_processor_seconds(pid_t process)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

double bench_worse(double a, double b)
{
    return isnan(a) || isnan(b) ? INFINITY : fmax(a, b);
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *values, int count, double fraction)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    const double position = fraction * (count - 1);
    const int below = (int)position, above = below + 1 < count ? below + 1 : below;
    return values[below] + (position - below) * (values[above] - values[below]);
}

bench_time_text bench_format_time(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < LAD_COUNT_OF(units); unit++)
        seconds *= 1000;
    bench_time_text time;
    snprintf(time.text, sizeof time.text, "%.3g%s", seconds, units[unit]);
    return time;
}
