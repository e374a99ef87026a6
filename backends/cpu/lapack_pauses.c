/* Pause points inside LAPACK. Its drivers spend their time in loops around a few small routines, which they
 * call through the dynamic linker. So the program defines those itself, as a pause point and a call of the
 * library's own. LAPACK keeps nothing but its arguments, and may be left at any of them for good. */
#include "backends/cpu/cpu.h"

#include <ctype.h>
#include <dlfcn.h>
#include <math.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* only LAPACK calls these */

#define STEP_ELEMENTS 4000000

/* Fortran passes addresses, and then the length of each letter. */
#define POINTERS_2 void *a, void *b
#define POINTERS_3 POINTERS_2, void *c
#define POINTERS_5 POINTERS_3, void *d, void *e
#define POINTERS_8 POINTERS_5, void *f, void *g, void *h
#define POINTERS_9 POINTERS_8, void *i
#define POINTERS_11 POINTERS_9, void *j, void *k
#define POINTERS_18 POINTERS_11, void *l, void *m, void *n, void *o, void *p, void *q, void *r
#define POINTERS_20 POINTERS_18, void *s, void *t
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 ARGUMENTS_2, c
#define ARGUMENTS_5 ARGUMENTS_3, d, e
#define ARGUMENTS_8 ARGUMENTS_5, f, g, h
#define ARGUMENTS_9 ARGUMENTS_8, i
#define ARGUMENTS_11 ARGUMENTS_9, j, k
#define ARGUMENTS_18 ARGUMENTS_11, l, m, n, o, p, q, r
#define ARGUMENTS_20 ARGUMENTS_18, s, t

/* `parameters` and `arguments` are lists in brackets. `returns` is `return`, or nothing. */
#define PAUSE_BEFORE(type, returns, name, parameters, arguments) \
    LAD_CPU_REPLACES type name parameters                        \
    {                                                            \
        lad_cpu_pause_point();                                   \
        returns LAD_CPU_REPLACED(name) arguments;                \
    }
#define SUBROUTINE(name, count) PAUSE_BEFORE(void, , name, (POINTERS_##count), (ARGUMENTS_##count))
#define FUNCTION(name, count) PAUSE_BEFORE(R, return, name, (POINTERS_##count), (ARGUMENTS_##count))

void *lad_cpu_find_replaced(void *_Atomic *found, const char *name)
{
    return *found = dlsym(RTLD_NEXT, name);
}

/* How many columns a step of a pass over a matrix takes. */
static int step_columns(int rows, int columns)
{
    return lad_thread_pause && rows > 0 ? STEP_ELEMENTS / rows + 1 : columns > 0 ? columns : 1;
}

#define TEMPLATE "backends/cpu/lapack_pauses.inc"
#include "backends/cpu/each_dtype.inc"
