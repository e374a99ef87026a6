/* SEARCH. Several values halve their ranges in step, without a branch, so that their loads overlap. */
#include "backends/cpu/cpu.h"
#include "backends/sort_key.h"

#include <math.h>

#define GROUP 32

typedef struct search_job {
    const lad_search_args *args;
    lad_sort_order order;
} search_job;

LAD_CPU_INLINE void search_group(const lad_search_args *args, const lad_sort_order *order, int64_t first,
                                 int64_t count)
{
    const void *sorted = args->sorted;
    const int64_t stride = args->stride, length = args->length;
    const bool passes_ties = args->sought == LAD_SOUGHT_RIGHT;
    lad_sort_key values[GROUP];
    int64_t places[GROUP];
    for (int64_t i = 0; i < count; i++) {
        values[i] = lad_sort_key_at(order, args->values, first + i);
        places[i] = 0;
    }
    /* Each result is one of the `open` numbers from its place on. */
    for (int64_t open = length + 1; open > 1; open -= open / 2) {
        const int64_t half = open / 2;
        for (int64_t i = 0; i < count; i++) {
            const lad_sort_key key = lad_sort_key_at(order, sorted, (places[i] + half - 1) * stride);
            const bool is_passed = order->parts == 2 ? lad_key_is_passed(key, values[i], passes_ties)
                                   : passes_ties     ? key.high <= values[i].high
                                                     : key.high < values[i].high;
            places[i] += half & -(int64_t)is_passed;
        }
    }
    if (args->sought <= LAD_SOUGHT_RIGHT) {
        memcpy((int64_t *)args->out + first, places, (size_t)count * sizeof *places);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)args->out)[first + i] =
            lad_key_is_at(order, sorted, lad_least(places[i], length - 1) * stride, values[i]) ==
            (args->sought == LAD_SOUGHT_PRESENT);
}

LAD_CPU_CLONED static void search_values(const void *opaque, int64_t first, int64_t end)
{
    const search_job *job = opaque;
    const lad_sort_order order = job->order;
    for (; first < end; first += GROUP) {
        const int64_t count = lad_least(GROUP, end - first);
        if (order.parts == 1 && order.part_bytes == 8)
            search_group(job->args, &(lad_sort_order){order.of_part, 8, 1}, first, count);
        else if (order.parts == 1 && order.part_bytes == 4)
            search_group(job->args, &(lad_sort_order){order.of_part, 4, 1}, first, count);
        else
            search_group(job->args, &order, first, count);
    }
}

LAD_CPU_RUNNER(lad_cpu_run_search)
{
    const lad_search_args *args = call->search;
    const search_job job = {args, lad_sort_order_of(call->dtype, false)};
    lad_cpu_split(context->threads, args->count, (double)args->count * (log2((double)args->length) + 2),
                  search_values, &job);
    return LAD_OK;
}
