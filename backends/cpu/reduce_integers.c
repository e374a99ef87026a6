/* Sums and products modulo 2^64, and counts of true elements. The state is the results. */
#include "backends/cpu/reduce.h"

_Static_assert(LAD_CPU_MOST_TERMS <= UINT16_MAX, "a row's count fits 16 bits");

#define FOLD(element, partial, first, combine, term)                              \
    do {                                                                          \
        for (int64_t row = 0; row < (t.across ? t.count : width); row++) {        \
            const element *restrict x = (const element *)t.data + row * t.stride; \
            partial own = (first);                                                \
            for (int64_t i = 0; i < (t.across ? width : 0); i++)                  \
                totals[i] combine(term);                                          \
            for (int64_t i = 0; i < (t.across ? 0 : t.count); i++)                \
                own combine(term);                                                \
            if (!t.across)                                                        \
                totals[row] combine own;                                          \
        }                                                                         \
    } while (0)

LAD_CPU_CLONED_WIDE static bool take(const lad_cpu_group *g, const lad_cpu_terms *terms, void *state)
{
    const lad_cpu_terms t = *terms;
    const int64_t width = g->width;
    uint64_t *restrict totals = state;
    if (g->dtype == LAD_BOOL)
        FOLD(uint8_t, uint16_t, 0, +=, x[i] != 0);
    else if (g->over->reduction == LAD_REDUCE_SUM)
        FOLD(uint64_t, uint64_t, 0, +=, x[i]);
    else
        FOLD(uint64_t, uint64_t, 1, *=, x[i]);
    return false;
}

static void start(const lad_cpu_group *g, void *state)
{
    const uint64_t first = g->over->reduction == LAD_REDUCE_PROD;
    for (int64_t i = 0, width = g->width; i < width; i++)
        ((uint64_t *)state)[i] = first;
}

static void join(const lad_cpu_group *g, void *state, const void *later)
{
    lad_cpu_group of_words = *g;
    of_words.dtype = LAD_I64;
    take(&of_words, &(lad_cpu_terms){.data = later, .count = 1, .across = true}, state);
}

static void finish(lad_cpu_group *g, void *results)
{
    g->total(g, results);
}

const lad_cpu_reducer lad_cpu_integers = {start, take, join, finish, .least_row = 12};
