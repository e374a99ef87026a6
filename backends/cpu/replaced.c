/* Routines that take the place of OpenBLAS's, to put pause points inside LAPACK. Its drivers spend their time
 * in loops around a few routines, which they call through the dynamic linker. So the program defines those
 * itself, as pause points and calls of the library's own. LAPACK keeps nothing but its arguments, and may be
 * left at any of them for good. */
#include "backends/cpu/cpu.h"

#include <dlfcn.h>
#include <math.h>
#include <omp.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* only LAPACK calls these */

/* What each thread does in one step of a product that can be paused. Moving an element costs as much as
 * ELEMENT_FLOPS. */
#define STEP_FLOPS 2.5e9
#define ELEMENT_FLOPS 32.0
/* OpenBLAS passes over c once for about so much of the inner extent, so a cut there costs nothing. */
#define STEP_DEPTH INT64_C(384)
#define STEP_GRAIN INT64_C(48)
/* What a step of a pass over a matrix writes, perhaps to fresh pages; and how many times that it may read. */
#define STEP_ELEMENTS 1000000
#define READS_PER_WRITE 32

/* OpenBLAS's own routine of that name. */
#define REPLACED(name) REPLACED_BY_NAME(name)
#define REPLACED_BY_NAME(name)                       \
    (__extension__({                                 \
        static void *_Atomic found;                  \
        void *known = found;                         \
        if (!known)                                  \
            found = known = dlsym(RTLD_NEXT, #name); \
        (__typeof__(&(name)))known;                  \
    }))

/* Fortran passes addresses, and then the length of each letter. */
#define POINTERS_2 void *a, void *b
#define POINTERS_3 POINTERS_2, void *c
#define POINTERS_5 POINTERS_3, void *d, void *e
#define POINTERS_6 POINTERS_5, void *f
#define POINTERS_7 POINTERS_6, void *g
#define POINTERS_8 POINTERS_7, void *h
#define POINTERS_9 POINTERS_8, void *i
#define POINTERS_11 POINTERS_9, void *j, void *k
#define POINTERS_18 POINTERS_11, void *l, void *m, void *n, void *o, void *p, void *q, void *r
#define POINTERS_20 POINTERS_18, void *s, void *t
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 ARGUMENTS_2, c
#define ARGUMENTS_5 ARGUMENTS_3, d, e
#define ARGUMENTS_6 ARGUMENTS_5, f
#define ARGUMENTS_7 ARGUMENTS_6, g
#define ARGUMENTS_8 ARGUMENTS_7, h
#define ARGUMENTS_9 ARGUMENTS_8, i
#define ARGUMENTS_11 ARGUMENTS_9, j, k
#define ARGUMENTS_18 ARGUMENTS_11, l, m, n, o, p, q, r
#define ARGUMENTS_20 ARGUMENTS_18, s, t

/* `parameters` and `arguments` are lists in brackets. `returns` is `return`, or nothing. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PAUSE_BEFORE(type, returns, name, parameters, arguments) \
    LAD_CPU_REPLACES type name parameters                        \
    {                                                            \
        lad_cpu_pause_point();                                   \
        returns REPLACED(name) arguments;                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define SUBROUTINE(name, count) PAUSE_BEFORE(void, , name, (POINTERS_##count), (ARGUMENTS_##count))
#define FUNCTION(name, count) PAUSE_BEFORE(R, return, name, (POINTERS_##count), (ARGUMENTS_##count))

/* Among several threads there are no pause points, and all must round alike. */
static bool goes_in_steps(void)
{
    return lad_thread_pause && omp_get_level() == 0;
}

/* How many columns a step of a pass over a matrix takes. */
static int step_columns(int rows, int columns)
{
    return rows > 0 && goes_in_steps() ? STEP_ELEMENTS / rows + 1 : columns > 0 ? columns : 1;
}

typedef struct product_size {
    int64_t m, n, k;
} product_size;

/* The largest part of a product that is one step. A part repeats the packing of its operands, which costs
 * least if it is square. */
static product_size product_step(product_size whole, int parts)
{
    const double most = STEP_FLOPS * omp_get_max_threads() / (parts * parts);
    product_size step = {whole.m, whole.n, lad_least(whole.k, STEP_DEPTH)};
    for (int64_t rows = 1, columns = 1;;) {
        const double m = (double)step.m, n = (double)step.n;
        const double depth = (most - ELEMENT_FLOPS * m * n) / (2 * m * n + ELEMENT_FLOPS * (m + n));
        if (depth >= (double)step.k) {
            step.k = depth >= (double)whole.k ? whole.k : (int64_t)depth / STEP_DEPTH * STEP_DEPTH;
            return step;
        }
        if (step.m > step.n)
            step.m = lad_cpu_pieces(whole.m, ++rows * STEP_GRAIN) * STEP_GRAIN;
        else
            step.n = lad_cpu_pieces(whole.n, ++columns * STEP_GRAIN) * STEP_GRAIN;
    }
}

static bool is_letter(const char *given, char capital)
{
    return (*given & ~0x20) == capital;
}

#define TEMPLATE "backends/cpu/replaced.inc"
#include "backends/cpu/each_dtype.inc"

void dgeqr2_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work, int *info);

static void note_reached(lad_pause *pause)
{
    pause->is_wanted = false;
}

bool lad_cpu_lapack_has_pause_points(void)
{
    const int one = 1;
    lad_pause probe = {.is_wanted = true, .suspend = note_reached};
    lad_thread_pause = &probe;
    dgeqr2_(&one, &one, &(double){1}, &one, &(double){0}, &(double){0}, &(int){0});
    lad_thread_pause = NULL;
    return !probe.is_wanted;
}
