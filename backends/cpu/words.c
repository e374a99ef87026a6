/* Quicksort and quickselect on words. After a lopsided partition the next pivot is the middle of the words'
 * range, so no input takes more than two passes for each bit of a word beyond the usual ones. */
#include "backends/cpu/words.h"

/* Many words are partitioned in chunks, side by side, after which the misplaced ones change places. */
#define MOST_CHUNKS 256
#define LEAST_CHUNK INT64_C(32768)
#define LEAST_CHUNKED (8 * LEAST_CHUNK)
#define LEAST_PART INT64_C(16384)
#define MOST_PART (INT64_C(1) << 20)
#define PARTS_PER_THREAD 4
#define MOST_COUNTED_CHUNKS 64
/* A partition is lopsided if one side has less than this part of the words. */
#define LOPSIDED 16

typedef struct chunked {
    lad_words words;
    int64_t chunks, size, pivot;
    int64_t (*found)[2]; /* for each chunk: how many are up to the pivot, or its bounds */
    int64_t boundary;    /* how many are up to the pivot in all */
} chunked;

static chunked chunks_of(lad_words words, int64_t most, int64_t (*found)[2])
{
    const int64_t size =
        lad_cpu_pieces(words.count, lad_least(most, lad_cpu_pieces(words.count, LEAST_CHUNK)));
    return (chunked){
        .words = words, .chunks = lad_cpu_pieces(words.count, size), .size = size, .found = found};
}

static lad_words chunk_at(const chunked *job, int64_t chunk)
{
    return lad_words_part(job->words, chunk * job->size,
                          lad_least((chunk + 1) * job->size, job->words.count));
}

static void partition_chunks(const void *opaque, int64_t first, int64_t end)
{
    const chunked *job = opaque;
    for (int64_t chunk = first; chunk < end; chunk++) {
        const lad_words own = chunk_at(job, chunk);
        job->found[chunk][0] = own.kernels->partition(own.data, own.count, job->pivot);
    }
}

/* Gives the run of a chunk's words that lie on the wrong side of the boundary: the low or the high ones. */
static int64_t misplaced_in(const chunked *job, int64_t chunk, bool low, int64_t *first)
{
    const int64_t start = chunk * job->size, middle = start + job->found[chunk][0];
    *first = !low ? middle : start > job->boundary ? start : job->boundary;
    const int64_t end = low ? middle : lad_least(start + job->size, job->boundary);
    return end > *first ? end - *first : 0;
}

typedef struct misplaced_run {
    int64_t chunk, at, left;
} misplaced_run;

/* Moves over `count` misplaced words, to another one. */
static void advance(const chunked *job, bool low, misplaced_run *own, int64_t count)
{
    while (count >= own->left) {
        count -= own->left;
        own->left = misplaced_in(job, ++own->chunk, low, &own->at);
    }
    own->at += count;
    own->left -= count;
}

LAD_CPU_CLONED static void exchange(char *restrict a, char *restrict b, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i++) {
        const char held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

static void exchange_misplaced(const void *opaque, int64_t first, int64_t end)
{
    const chunked *job = opaque;
    const int64_t bytes = job->words.kernels->bytes;
    char *data = job->words.data;
    misplaced_run low = {.chunk = -1}, high = {.chunk = -1};
    for (int64_t step = first; first < end; first += step) {
        advance(job, true, &low, step);
        advance(job, false, &high, step);
        step = lad_least(end - first, lad_least(low.left, high.left));
        exchange(data + low.at * bytes, data + high.at * bytes, step * bytes);
    }
}

static int64_t partition_in_chunks(int threads, lad_words words, int64_t pivot)
{
    int64_t found[MOST_CHUNKS][2], misplaced = 0, first;
    chunked job = chunks_of(words, MOST_CHUNKS, found);
    job.pivot = pivot;
    lad_cpu_split(threads, job.chunks, (double)words.count, partition_chunks, &job);
    for (int64_t chunk = 0; chunk < job.chunks; chunk++)
        job.boundary += found[chunk][0];
    for (int64_t chunk = 0; chunk < job.chunks; chunk++)
        misplaced += misplaced_in(&job, chunk, true, &first);
    if (misplaced > 0)
        lad_cpu_split(threads, misplaced, 2 * (double)misplaced, exchange_misplaced, &job);
    return job.boundary;
}

int64_t lad_words_partition(int threads, lad_words words, int64_t pivot)
{
    return words.count < LEAST_CHUNKED ? words.kernels->partition(words.data, words.count, pivot)
                                       : partition_in_chunks(threads, words, pivot);
}

static void bound_chunks(const void *opaque, int64_t first, int64_t end)
{
    const chunked *job = opaque;
    for (int64_t chunk = first; chunk < end; chunk++) {
        const lad_words own = chunk_at(job, chunk);
        job->found[chunk][0] = INT64_MAX;
        job->found[chunk][1] = INT64_MIN;
        own.kernels->bound(own.data, own.count, job->found[chunk]);
    }
}

void lad_words_bound(int threads, lad_words words, int64_t bounds[2])
{
    int64_t found[MOST_CHUNKS][2];
    const chunked job = chunks_of(words, MOST_CHUNKS, found);
    lad_cpu_split(threads, job.chunks, (double)words.count, bound_chunks, &job);
    bounds[0] = INT64_MAX;
    bounds[1] = INT64_MIN;
    for (int64_t chunk = 0; chunk < job.chunks; chunk++) {
        bounds[0] = lad_least(bounds[0], found[chunk][0]);
        bounds[1] = found[chunk][1] > bounds[1] ? found[chunk][1] : bounds[1];
    }
}

typedef struct counting {
    chunked cut;
    uint32_t (*places)[256]; /* for each chunk and top byte: how many words, and then where the next goes */
    bool writes;
} counting;

static void count_chunks(const void *opaque, int64_t first, int64_t end)
{
    typedef uint32_t __attribute__((may_alias)) half;
    const counting *job = opaque;
    half(*words)[2] = job->cut.words.data;
    const bool writes = job->writes;
    for (int64_t chunk = first; chunk < end; chunk++) {
        uint32_t *places = job->places[chunk];
        const int64_t start = chunk * job->cut.size, stop = start + chunk_at(&job->cut, chunk).count;
        for (int64_t i = start; i < stop; i++) {
            const uint32_t place = places[words[i][1] >> 24 ^ 0x80]++;
            if (writes)
                words[place][0] = (uint32_t)i;
        }
    }
}

void lad_words_list_by_top_byte(int threads, lad_words words)
{
    uint32_t places[MOST_COUNTED_CHUNKS][256], before = 0;
    counting job = {chunks_of(words, MOST_COUNTED_CHUNKS, NULL), places, false};
    memset(places, 0, (size_t)job.cut.chunks * sizeof *places);
    lad_cpu_split(threads, job.cut.chunks, (double)words.count, count_chunks, &job);
    for (int byte = 0; byte < 256; byte++) {
        for (int64_t chunk = 0; chunk < job.cut.chunks; chunk++) {
            const uint32_t count = places[chunk][byte];
            places[chunk][byte] = before;
            before += count;
        }
    }
    job.writes = true;
    lad_cpu_split(threads, job.cut.chunks, 2 * (double)words.count, count_chunks, &job);
}

static void finish_parts(const void *opaque, int64_t first, int64_t end)
{
    const lad_word_parts *parts = opaque;
    for (int64_t part = first; part < end; part++)
        parts->finish(parts->job, parts->at[part]);
}

void lad_word_parts_finish(lad_word_parts *parts)
{
    if (parts->count > 0)
        lad_cpu_split(parts->threads, parts->count, LAD_PASSES_PER_SORT * (double)parts->words, finish_parts,
                      parts);
    parts->count = parts->words = 0;
}

void lad_word_parts_add(lad_word_parts *parts, lad_words part)
{
    parts->at[parts->count++] = part;
    parts->words += part.count;
    if (parts->count == LAD_MOST_WORD_PARTS)
        lad_word_parts_finish(parts);
}

int64_t lad_word_part_limit(int threads, int64_t count)
{
    const int64_t share = threads == 1 ? MOST_PART : count / threads / PARTS_PER_THREAD;
    return share < LEAST_PART ? LEAST_PART : lad_least(share, MOST_PART);
}

/* Words that are still to be put in order, and which lie within least .. most. */
typedef struct unsorted {
    lad_words words;
    int64_t least, most;
    bool is_lopsided;
} unsorted;

static unsorted all_of(lad_words words)
{
    const int64_t most = words.kernels->bytes == 8 ? INT64_MAX : INT32_MAX;
    return (unsorted){words, -most - 1, most, false};
}

static int64_t clamped(int64_t x, int64_t least, int64_t most)
{
    return x < least ? least : lad_least(x, most);
}

/* Cuts the range in two, near position `aim`, and gives the upper part. With `threads` 0 it takes no chunks.
 */
LAD_CPU_INLINE unsorted cut(int threads, unsorted *own, int64_t aim)
{
    const lad_words words = own->words;
    int64_t pivot;
    if (own->is_lopsided) {
        int64_t bounds[2];
        lad_words_bound(threads, words, bounds);
        own->least = clamped(bounds[0], own->least, own->most);
        own->most = clamped(bounds[1], own->least, own->most);
        if (own->least == own->most)
            return (unsorted){.words = lad_words_part(words, 0, 0)};
        pivot = own->least + (int64_t)(((uint64_t)own->most - (uint64_t)own->least) / 2);
    } else {
        const int64_t most = words.kernels->most_few;
        const int64_t samples =
            words.count > 256 * most ? most : lad_least(most / 4, words.count > 16 * most ? 32 : 8);
        /* A selection errs towards the middle, so that its position is likely to be on the short side. */
        const int64_t rank = aim < 0 ? samples / 2 : aim / (words.count / samples + 1);
        const int64_t margin = aim < 0 ? 0 : clamped(samples / 2 - rank, -1 - samples / 16, 1 + samples / 16);
        pivot = clamped(words.kernels->sample(words.data, words.count, samples, rank + margin), own->least,
                        own->most - 1);
    }
    const int64_t lower = threads > 0 ? lad_words_partition(threads, words, pivot)
                                      : words.kernels->partition(words.data, words.count, pivot);
    const int64_t nearly_all = words.count - words.count / LOPSIDED;
    const unsorted upper = {lad_words_part(words, lower, words.count), pivot + 1, own->most,
                            !own->is_lopsided && words.count - lower >= nearly_all};
    *own = (unsorted){lad_words_part(words, 0, lower), own->least, pivot,
                      !own->is_lopsided && lower >= nearly_all};
    return upper;
}

/* With `parts`, leaves to it each range of up to `limit` words. */
static void sort_range(unsorted own, lad_word_parts *parts, int64_t limit)
{
    while (own.least < own.most && own.words.count > limit) {
        const unsorted upper = cut(parts ? parts->threads : 0, &own, -1);
        const bool upper_is_shorter = upper.words.count < own.words.count;
        sort_range(upper_is_shorter ? upper : own, parts, limit);
        own = upper_is_shorter ? own : upper;
    }
    if (own.least < own.most && parts)
        lad_word_parts_add(parts, own.words);
    else if (own.least < own.most)
        own.words.kernels->sort_few(own.words.data, own.words.count, 1);
}

static void sort_alone(const void *unused, lad_words words)
{
    (void)unused;
    sort_range(all_of(words), NULL, words.kernels->most_few);
}

static bool is_sorted(lad_words words)
{
    for (int64_t first = 0; first < words.count; first += MOST_PART) {
        const lad_words part = lad_words_part(words, first, lad_least(first + MOST_PART + 1, words.count));
        if (!words.kernels->is_sorted(part.data, part.count))
            return false;
        lad_cpu_pause_point();
    }
    return true;
}

void lad_words_sort(int threads, lad_words words)
{
    if (words.count > words.kernels->most_few && is_sorted(words))
        return;
    const int64_t limit = lad_word_part_limit(threads, words.count);
    if (words.count <= limit) {
        sort_alone(NULL, words);
        return;
    }
    lad_word_parts parts = {.threads = threads, .finish = sort_alone};
    sort_range(all_of(words), &parts, limit);
    lad_word_parts_finish(&parts);
}

void lad_words_select(int threads, lad_words words, int64_t kth)
{
    unsorted own = all_of(words);
    while (own.least < own.most && own.words.count > words.kernels->most_few) {
        const unsorted upper = cut(threads, &own, kth);
        if (kth >= own.words.count) {
            kth -= own.words.count;
            own = upper;
        }
    }
    if (own.least < own.most)
        words.kernels->sort_few(own.words.data, own.words.count, 1);
}
