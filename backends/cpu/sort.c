/* SORT, as sorts of words that need not be stable.
 *
 * Real values become words that give their bits back. Only zeros and NaNs tie without being the same, and
 * they are put in their first order afterwards.
 *
 * For indices, a word is the leading bits of an element's key above its index. Words that agree in those bits
 * then get the next bits of their keys, and are sorted again. */
#include "backends/cpu/words.h"
#include "backends/sort_key.h"

/* Short lines go together, up to this many elements. */
#define TILE INT64_C(2048)
/* A longer line has all threads, and pause points. So has a shorter one, if there are few. */
#define LONG_LINE (INT64_C(1) << 19)
#define SHARED_LINE (INT64_C(1) << 16)
/* From this length, counting is the quickest way to order keys of one byte. */
#define LEAST_COUNTED 256
#define SIGN (UINT64_C(1) << 63)

/* Whole lines of a call. */
typedef struct sort_job {
    const lad_sort_args *args;
    const lad_word_kernels *kernels;
    lad_sort_order order;
    int threads;
    int64_t lines, bytes;
    const char *in;
    char *values, *words;
    /* For indices. A key counts from `base`, and has `key_bits` once its first `idle_bits` are dropped. */
    bool by_index;
    int index_bits, idle_bits, key_bits;
    uint64_t base;
} sort_job;

static sort_job some_lines(const sort_job *job, int64_t first, int64_t lines)
{
    const int64_t at = first * job->args->length;
    sort_job own = *job;
    own.lines = lines;
    own.in += at * job->bytes;
    own.values = job->values ? job->values + at * job->bytes : NULL;
    own.words += at * job->kernels->bytes;
    return own;
}

static lad_words words_of(const sort_job *job, int64_t line)
{
    const int64_t length = job->args->length;
    return (lad_words){job->kernels, job->words + line * length * job->kernels->bytes, length};
}

static void for_all_elements(const sort_job *job, lad_cpu_range *range)
{
    const int64_t count = job->lines * job->args->length;
    lad_cpu_split(job->threads, count, (double)count, range, job);
}

static void order_words(const sort_job *job)
{
    const lad_sort_args *args = job->args;
    if (args->length <= job->kernels->most_few) {
        job->kernels->sort_few(job->words, args->length, job->lines);
        return;
    }
    for (int64_t line = 0; line < job->lines; line++) {
        if (args->selects)
            lad_words_select(job->threads, words_of(job, line), args->kth);
        else
            lad_words_sort(job->threads, words_of(job, line));
    }
}

static int64_t word_at(lad_words words, int64_t at)
{
    return words.kernels->bytes == 8 ? ((const int64_t *)words.data)[at] : ((const int32_t *)words.data)[at];
}

/* Of sorted words. */
static int64_t count_up_to(lad_words words, int64_t word)
{
    int64_t place = 0;
    for (int64_t open = words.count + 1; open > 1; open -= open / 2)
        place += open / 2 & -(int64_t)(word_at(words, place + open / 2 - 1) <= word);
    return place;
}

/* Runs LOOP with the types of a real element and of its word. */
#define BY_WIDTH(job, LOOP)           \
    switch ((job)->bytes) {           \
    case 1:                           \
        LOOP(int8_t, int32_t) break;  \
    case 2:                           \
        LOOP(int16_t, int32_t) break; \
    case 4:                           \
        LOOP(int32_t, int32_t) break; \
    default:                          \
        LOOP(int64_t, int64_t)        \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define TO_WORDS(type, word)                                         \
    LAD_CPU_SIMD                                                     \
    for (int64_t i = first; i < end; i++) {                          \
        const type bits = ((const type *)in)[i];                     \
        ((word *)words)[i] = (word)LAD_ORDER_KEY(type, order, bits); \
    }

#define TO_VALUES(type, word)                                                                              \
    LAD_CPU_SIMD                                                                                           \
    for (int64_t i = first; i < end; i++) {                                                                \
        const type bits =                                                                                  \
            (type)((type)((uint64_t)((const word *)words)[i] + (uint64_t)order.shift) ^ (type)order.flip); \
        ((type *)values)[i] = (type)(bits < 0 ? bits ^ (type)order.magnitude : bits);                      \
    }

#define TO_KEYS(type, word)                                              \
    LAD_CPU_SIMD                                                         \
    for (int64_t i = first; i < end; i++) {                              \
        const lad_sort_order real = {order.of_part, sizeof(type), 1};    \
        words[i] = (int64_t)(lad_sort_key_at(&real, in, i).high ^ SIGN); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

LAD_CPU_CLONED static void values_to_words(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    const lad_order order = job->order.of_part;
    const void *in = job->in;
    void *words = job->words;
    BY_WIDTH(job, TO_WORDS)
}

LAD_CPU_CLONED static void words_to_values(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    const lad_order order = job->order.of_part;
    const void *words = job->words;
    void *values = job->values;
    BY_WIDTH(job, TO_VALUES)
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define FIND_UNLIKE_TIES(type, word)                                                               \
    for (int64_t i = 1; i < count; i++) {                                                          \
        const word earlier = ((const word *)words)[i - 1], later = ((const word *)words)[i];       \
        found |= ((earlier == (word)order.lower_zero) & (later == (word)(order.lower_zero + 1))) | \
                 ((earlier >= (word)order.first_nan) & (later > earlier));                         \
    }

#define COLLECT_TIES(type, word)                                                         \
    for (int64_t i = first; i < end && next < last; i++) {                               \
        const type bits = ((const type *)in)[i], key = LAD_ORDER_KEY(type, order, bits); \
        ((word *)words.data)[next] = (word)key;                                          \
        next += (key >= tied) & (key <= last_tied);                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* For many short lines, one look at all their sorted words is quicker than searching each. */
LAD_CPU_CLONED static bool may_have_unlike_ties(const sort_job *job)
{
    const lad_order order = job->order.of_part;
    const void *words = job->words;
    const int64_t count = job->lines * job->args->length;
    int found = 0;
    BY_WIDTH(job, FIND_UNLIKE_TIES)
    return found;
}

/* The words tied .. last_tied are the zeros, or the NaNs. If the line's are not all alike, this writes them
 * again in the order in which they came. */
static void restore_ties(const sort_job *job, int64_t line, int64_t tied, int64_t last_tied)
{
    const lad_words words = words_of(job, line);
    int64_t next = count_up_to(words, tied - 1);
    const int64_t last = count_up_to(words, last_tied);
    if (last - next < 2 || word_at(words, next) == word_at(words, last - 1))
        return;
    const lad_order order = job->order.of_part;
    const void *in = some_lines(job, line, 1).in;
    for (int64_t first = 0; first < words.count; first += LONG_LINE) {
        const int64_t end = lad_least(first + LONG_LINE, words.count);
        lad_cpu_pause_point();
        BY_WIDTH(job, COLLECT_TIES)
    }
}

static void sort_values(const sort_job *job)
{
    const lad_order *order = &job->order.of_part;
    for_all_elements(job, values_to_words);
    order_words(job);
    if (order->magnitude && !job->args->selects && (job->lines == 1 || may_have_unlike_ties(job))) {
        for (int64_t line = 0; line < job->lines; line++) {
            restore_ties(job, line, order->lower_zero, order->lower_zero + 1);
            restore_ties(job, line, order->first_nan, order->top);
        }
    }
    for_all_elements(job, words_to_values);
}

static uint64_t index_mask(const sort_job *job)
{
    return (UINT64_C(1) << job->index_bits) - 1;
}

/* The first 64 bits of each key, as a signed word. */
LAD_CPU_CLONED static void write_keys(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    const lad_sort_order order = job->order;
    const void *in = job->in;
    int64_t *words = (void *)job->words;
    if (order.parts == 1) {
        BY_WIDTH(job, TO_KEYS)
        return;
    }
    for (int64_t i = first; i < end; i++)
        words[i] = (int64_t)(lad_sort_key_at(&order, in, i).high ^ SIGN);
}

LAD_CPU_CLONED static void add_indices(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    const uint64_t base = job->base ^ SIGN, mask = index_mask(job);
    const int idle_bits = job->idle_bits;
    const int64_t length = job->args->length;
    uint64_t *words = (void *)job->words;
    for (int64_t start = first - first % length; start < end; start += length) {
        const int64_t stop = lad_least(start + length, end);
        for (int64_t i = start > first ? start : first; i < stop; i++)
            words[i] = (((words[i] - base) << idle_bits & ~mask) | (uint64_t)(i - start)) ^ SIGN;
    }
}

/* Words of one line whose keys agree in their first `used_bits`. */
typedef struct tie {
    const sort_job *job;
    const char *line;
    int used_bits;
    uint64_t *words;
} tie;

static void write_next_bits(const void *opaque, int64_t first, int64_t end)
{
    const tie *own = opaque;
    const sort_job job = *own->job;
    const uint64_t mask = index_mask(&job);
    const int dropped = job.idle_bits + own->used_bits;
    for (int64_t i = first; i < end; i++) {
        const uint64_t index = own->words[i] & mask;
        const lad_sort_key key = lad_sort_key_at(&job.order, own->line, (int64_t)index);
        const uint64_t bits = dropped < 64 ? (key.high - job.base) << dropped | key.low >> (64 - dropped)
                                           : key.low << (dropped - 64);
        own->words[i] = ((bits & ~mask) | index) ^ SIGN;
    }
}

/* Gives the words their next bits, and tells whether their keys have still more. */
static bool move_on(int threads, tie *own, lad_words words)
{
    own->words = words.data;
    lad_cpu_split(threads, words.count, 2 * (double)words.count, write_next_bits, own);
    own->used_bits += 64 - own->job->index_bits;
    return own->used_bits < own->job->key_bits;
}

static void break_ties(int threads, tie own, lad_words words);

static void break_tie(int threads, tie own, lad_words words)
{
    const bool has_more = move_on(threads, &own, words);
    lad_words_sort(threads, words);
    if (has_more)
        break_ties(threads, own, words);
}

static void break_ties_alone(const void *opaque, lad_words words)
{
    const tie *own = opaque;
    const uint64_t *at = words.data, mask = index_mask(own->job);
    for (int64_t end = 1; end < words.count; end++) {
        if ((at[end] ^ at[end - 1]) > mask)
            continue;
        const int64_t first = end - 1;
        while (end < words.count && (at[end] ^ at[first]) <= mask)
            end++;
        break_tie(1, *own, lad_words_part(words, first, end));
    }
}

/* Cuts many sorted words into parts between ties. A tie that is too long for a part gets all threads. */
static void break_ties_in_parts(int threads, tie own, lad_words words, int64_t limit)
{
    const int64_t *at = words.data, mask = (int64_t)index_mask(own.job);
    lad_word_parts parts = {.threads = threads, .finish = break_ties_alone, .job = &own};
    for (int64_t first = 0, end; first < words.count; first = end) {
        const lad_words rest = lad_words_part(words, first, words.count);
        const int64_t word = at[first + lad_least(limit, rest.count) - 1], lowest = word & ~mask;
        const int64_t start = first + (lowest == INT64_MIN ? 0 : count_up_to(rest, lowest - 1));
        end = first + count_up_to(rest, word | mask);
        const bool is_long = end - start > limit;
        lad_word_parts_add(&parts, lad_words_part(words, first, is_long ? start : end));
        if (is_long)
            break_tie(threads, own, lad_words_part(words, start, end));
    }
    lad_word_parts_finish(&parts);
}

static void break_ties(int threads, tie own, lad_words words)
{
    const int64_t limit = words.count > SHARED_LINE ? lad_word_part_limit(threads, words.count) : words.count;
    if (words.count > limit)
        break_ties_in_parts(threads, own, words, limit);
    else
        break_ties_alone(&own, words);
}

/* Gathers the words that tie with the selected one around it, and selects among them again. */
static void break_selected_tie(int threads, tie own, lad_words words, int64_t kth)
{
    const int64_t mask = (int64_t)index_mask(own.job);
    for (bool has_more = true; has_more;) {
        const int64_t word = ((const int64_t *)words.data)[kth], lowest = word & ~mask;
        const int64_t first =
            lowest == INT64_MIN ? 0 : lad_words_partition(threads, lad_words_part(words, 0, kth), lowest - 1);
        const int64_t end =
            kth + 1 + lad_words_partition(threads, lad_words_part(words, kth + 1, words.count), word | mask);
        if (end - first == 1)
            return;
        words = lad_words_part(words, first, end);
        kth -= first;
        has_more = move_on(threads, &own, words);
        lad_words_select(threads, words, kth);
    }
}

LAD_CPU_CLONED static void keep_indices(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    const uint64_t mask = index_mask(job);
    uint64_t *words = (void *)job->words;
    for (int64_t i = first; i < end; i++)
        words[i] &= mask;
}

LAD_CPU_INLINE void gather_elements(const sort_job *job, int64_t bytes, int64_t first, int64_t end)
{
    const int64_t length = job->args->length, *indices = (const void *)job->words;
    const char *in = job->in;
    char *values = job->values;
    for (int64_t start = first - first % length; start < end; start += length)
        for (int64_t i = start > first ? start : first, stop = lad_least(start + length, end); i < stop; i++)
            memcpy(values + i * bytes, in + (start + indices[i]) * bytes, (size_t)bytes);
}

static void gather_values(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    if (job->bytes == 4)
        gather_elements(job, 4, first, end);
    else if (job->bytes == 8)
        gather_elements(job, 8, first, end);
    else
        gather_elements(job, job->bytes, first, end);
}

static void sort_indices(sort_job *job)
{
    const lad_sort_args *args = job->args;
    for_all_elements(job, write_keys);
    /* Integers seldom need all their bits. */
    if (!job->order.of_part.magnitude) {
        int64_t bounds[2];
        lad_words_bound(job->threads, (lad_words){job->kernels, job->words, job->lines * args->length},
                        bounds);
        job->base = (uint64_t)bounds[0] ^ SIGN;
        job->idle_bits = __builtin_clzll(((uint64_t)bounds[1] - (uint64_t)bounds[0]) | 1);
        job->key_bits -= job->idle_bits;
    }
    for_all_elements(job, add_indices);
    const bool counts = job->key_bits <= 8 && args->length >= LEAST_COUNTED && args->length <= UINT32_MAX;
    for (int64_t line = 0; counts && line < job->lines; line++)
        lad_words_list_by_top_byte(job->threads, words_of(job, line));
    if (!counts)
        order_words(job);
    for (int64_t line = 0; job->key_bits + job->index_bits > 64 && line < job->lines; line++) {
        const tie own = {job, job->in + line * args->length * job->bytes, 64 - job->index_bits, NULL};
        if (args->selects && args->length > job->kernels->most_few)
            break_selected_tie(job->threads, own, words_of(job, line), args->kth);
        else
            break_ties(job->threads, own, words_of(job, line));
    }
    for_all_elements(job, keep_indices);
    if (job->values)
        for_all_elements(job, gather_values);
}

static int64_t lines_per_tile(const lad_sort_args *args)
{
    return lad_cpu_pieces(TILE, args->length);
}

static void sort_tiles(const void *opaque, int64_t first, int64_t end)
{
    const sort_job *job = opaque;
    for (const int64_t most = lines_per_tile(job->args); first < end; first++) {
        sort_job own = some_lines(job, first * most, lad_least(most, job->lines - first * most));
        if (own.by_index)
            sort_indices(&own);
        else
            sort_values(&own);
    }
}

static bool goes_by_index(const lad_call *call)
{
    return call->sort->indices || lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX);
}

static size_t word_bytes(const lad_call *call)
{
    return goes_by_index(call) || lad_dtype_bytes(call->dtype) == 8 ? 8 : 4;
}

/* The result that the words can be sorted in, or NULL. */
static void *home_of_words(const lad_call *call)
{
    if (goes_by_index(call))
        return call->sort->indices;
    return lad_dtype_bytes(call->dtype) >= 4 ? call->sort->values : NULL;
}

lad_status lad_cpu_sort_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                  lad_error *err)
{
    (void)context, (void)err;
    const size_t count = (size_t)(call->sort->lines * call->sort->length);
    if (__builtin_mul_overflow(home_of_words(call) ? 0 : count, word_bytes(call), bytes))
        *bytes = SIZE_MAX;
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_sort)
{
    const lad_sort_args *args = call->sort;
    const bool shares_lines =
        args->length > LONG_LINE || (args->length > SHARED_LINE && args->lines < context->threads);
    const sort_job job = {.args = args,
                          .kernels = lad_word_kernels_for(context->level, word_bytes(call)),
                          .order = lad_sort_order_of(call->dtype, args->descending),
                          .threads = shares_lines ? context->threads : 1,
                          .lines = args->lines,
                          .bytes = (int64_t)lad_dtype_bytes(call->dtype),
                          .in = args->in,
                          .values = args->values,
                          .words = home_of_words(call) ? home_of_words(call) : call->workspace,
                          .by_index = goes_by_index(call),
                          .index_bits = 64 - __builtin_clzll((uint64_t)(args->length - 1) | 1),
                          .key_bits = 8 * (int)lad_dtype_bytes(call->dtype)};
    lad_cpu_split(shares_lines ? 1 : context->threads, lad_cpu_pieces(args->lines, lines_per_tile(args)),
                  LAD_PASSES_PER_SORT * (double)args->lines * (double)args->length, sort_tiles, &job);
    return LAD_OK;
}
