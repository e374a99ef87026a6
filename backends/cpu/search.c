/* SEARCH. Several values halve their ranges in step, without a branch, so that their loads overlap. */
#include "backends/cpu/cpu.h"
#include "backends/sort_key.h"

#include <math.h>

#define GROUP 32
#define FEW 8
/* The keys of up to this many real elements are computed once, if there are more values than that. */
#define MOST_KEYS 4096
/* A set of integers that span fewer values than this is looked up in a bit for each. */
#define MOST_SPAN (INT64_C(1) << 20)

typedef struct search_job {
    const lad_search_args *args;
    lad_sort_order order;
    const uint64_t *keys; /* of the sorted elements, or NULL */
    /* Bit i stands for the key least + i. The one at `span` is clear, and stands for all others. */
    const uint8_t *bits;
    uint64_t least, span;
} search_job;

/* The keys are in the first cache, so a few values are enough to hide its delay, and those stay in registers.
 */
LAD_CPU_INLINE void search_keys(const uint64_t *keys, int64_t length, bool passes_ties,
                                const lad_sort_key *values, int64_t *places)
{
    const uint64_t *at[FEW];
    for (int i = 0; i < FEW; i++)
        at[i] = keys;
    for (int64_t open = length + 1; open > 1; open -= open / 2) {
        const int64_t half = open / 2;
#pragma GCC unroll 8
        for (int i = 0; i < FEW; i++) {
            const bool is_passed =
                passes_ties ? at[i][half - 1] <= values[i].high : at[i][half - 1] < values[i].high;
            at[i] += half & -(int64_t)is_passed;
        }
    }
    for (int i = 0; i < FEW; i++)
        places[i] = at[i] - keys;
}

/* With `keys`, the count is GROUP. */
LAD_CPU_INLINE void search_group(const lad_search_args *args, const lad_sort_order *order,
                                 const uint64_t *keys, int64_t first, int64_t count)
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
    for (int64_t i = 0; keys && i < GROUP; i += FEW) {
        if (passes_ties)
            search_keys(keys, length, true, values + i, places + i);
        else
            search_keys(keys, length, false, values + i, places + i);
    }
    /* Each result is one of the `open` numbers from its place on. */
    for (int64_t open = length + 1; !keys && open > 1; open -= open / 2) {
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
        const uint64_t *keys = count == GROUP ? job->keys : NULL;
        if (order.parts == 1 && order.part_bytes == 8)
            search_group(job->args, &(lad_sort_order){order.of_part, 8, 1}, keys, first, count);
        else if (order.parts == 1 && order.part_bytes == 4)
            search_group(job->args, &(lad_sort_order){order.of_part, 4, 1}, keys, first, count);
        else
            search_group(job->args, &order, NULL, first, count);
    }
}

static uint64_t bit_of(const search_job *job, const void *data, int64_t at)
{
    const uint64_t bit = (uint64_t)lad_part_key(&job->order, data, at) - job->least;
    return bit < job->span ? bit : job->span;
}

static void look_up_values(const void *opaque, int64_t first, int64_t end)
{
    const search_job job = *(const search_job *)opaque;
    const lad_search_args args = *job.args;
    for (int64_t i = first; i < end; i++) {
        const uint64_t bit = bit_of(&job, args.values, i);
        ((uint8_t *)args.out)[i] = (job.bits[bit / 8] >> bit % 8 & 1) ^ (args.sought == LAD_SOUGHT_ABSENT);
    }
}

/* False, with nothing done, unless the bits are few enough to pay. */
static bool search_by_bits(int threads, search_job job)
{
    const lad_search_args *args = job.args;
    job.least = (uint64_t)lad_part_key(&job.order, args->sorted, 0);
    const uint64_t last =
        (uint64_t)lad_part_key(&job.order, args->sorted, (args->length - 1) * args->stride) - job.least;
    if (last >= MOST_SPAN || (int64_t)last / 256 > args->count || args->length > MOST_SPAN ||
        args->length / 8 > args->count)
        return false;
    uint8_t bits[MOST_SPAN / 8 + 1];
    job.bits = bits;
    job.span = last + 1;
    memset(bits, 0, job.span / 8 + 1);
    for (int64_t i = 0; i < args->length; i++) {
        const uint64_t bit = bit_of(&job, args->sorted, i * args->stride);
        bits[bit / 8] |= (bit < job.span) << bit % 8;
    }
    lad_cpu_split(threads, args->count, (double)args->count, look_up_values, &job);
    return true;
}

LAD_CPU_RUNNER(lad_cpu_run_search)
{
    const lad_search_args *args = call->search;
    search_job job = {.args = args, .order = lad_sort_order_of(call->dtype, false)};
    if (args->sought >= LAD_SOUGHT_PRESENT && lad_dtype_in(call->dtype, LAD_DTYPES_EXACT) &&
        search_by_bits(context->threads, job))
        return LAD_OK;
    uint64_t keys[MOST_KEYS];
    if (job.order.parts == 1 && job.order.part_bytes >= 4 &&
        args->length <= lad_least(MOST_KEYS, args->count)) {
        for (int64_t i = 0; i < args->length; i++)
            keys[i] = lad_sort_key_at(&job.order, args->sorted, i * args->stride).high;
        job.keys = keys;
    }
    lad_cpu_split(context->threads, args->count, (double)args->count * (log2((double)args->length) + 2),
                  search_values, &job);
    return LAD_OK;
}
