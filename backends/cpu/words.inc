/* The kernels of words.h for one width and level, as NAMED(kernels). The including file defines:
 *   WORD, WORD_MAX, VECTOR, LANES    the types, and how many words a vector has
 *   TARGET                           the attribute that allows the level's instructions
 *   LOAD(from), STORE(to, v), SPREAD(word)
 *   LOAD_SOME(from, count)           the first `count` lanes, which may be any number, and WORD_MAX in the
 * rest STORE_SOME(to, count, v) LESSER(a, b), GREATER(a, b) SWAPPED(v, bits)                 lane i has what
 * lane i ^ bits had ORDERED(a, b, bit)               the greater in the lanes whose number has that bit, else
 * the lesser SPLIT(v, pivots, low, high)      stores the words up to the pivot from `low` on, and the others
 * before `high`, and gives how many the others are. It may write a whole vector at each, and the two are
 * either the same place or apart. */

#define MOST_VECTORS 16
/* The vectors that a partition reads from one end before it chooses an end again. */
#define BURST (INT64_C(4) * LANES)
#define UNROLLED _Pragma("GCC unroll 16")

/* One stage of a bitonic network, which orders each word with the one whose position differs in `bits`. */
TARGET LAD_CPU_INLINE void NAMED(order_pairs)(VECTOR *v, int vectors, int bits, int top_bit)
{
    UNROLLED
    for (int i = 0; i < vectors; i++) {
        const int other = i ^ (bits / LANES);
        if (top_bit < LANES) {
            v[i] = ORDERED(v[i], SWAPPED(v[i], bits), top_bit);
        } else if (other > i) {
            /* The upper vector stays reversed, which the later stages do not mind. */
            const VECTOR upper = bits % LANES ? SWAPPED(v[other], LANES - 1) : v[other];
            v[other] = GREATER(v[i], upper);
            v[i] = LESSER(v[i], upper);
        }
    }
}

TARGET LAD_CPU_INLINE void NAMED(sort_vectors)(WORD *words, int64_t count, int levels)
{
    const int vectors = (1 << levels) / LANES;
    VECTOR v[MOST_VECTORS];
    UNROLLED
    for (int64_t i = 0; i < vectors; i++)
        v[i] = i < vectors / 2 ? LOAD(words + i * LANES) : LOAD_SOME(words + i * LANES, count - i * LANES);
    UNROLLED
    for (int level = 0; level < levels; level++) {
        NAMED(order_pairs)(v, vectors, (2 << level) - 1, 1 << level);
        UNROLLED
        for (int below = level - 1; below >= 0; below--)
            NAMED(order_pairs)(v, vectors, 1 << below, 1 << below);
    }
    UNROLLED
    for (int64_t i = 0; i < vectors; i++) {
        if (i < vectors / 2)
            STORE(words + i * LANES, v[i]);
        else
            STORE_SOME(words + i * LANES, count - i * LANES, v[i]);
    }
}

TARGET static void NAMED(sort_few)(void *data, int64_t count, int64_t lines)
{
    const int levels = __builtin_ctz(LANES);
    for (WORD *words = data; count > 1 && lines > 0; lines--, words += count) {
        if (count <= LANES)
            NAMED(sort_vectors)(words, count, levels);
        else if (count <= INT64_C(2) * LANES)
            NAMED(sort_vectors)(words, count, levels + 1);
        else if (count <= INT64_C(4) * LANES)
            NAMED(sort_vectors)(words, count, levels + 2);
        else if (count <= INT64_C(8) * LANES)
            NAMED(sort_vectors)(words, count, levels + 3);
        else
            NAMED(sort_vectors)(words, count, levels + 4);
    }
}

/* Words from both ends are set aside, which leaves room to write at each. Reading from the end that has less
 * of it keeps that so. */
TARGET static int64_t NAMED(partition)(void *data, int64_t count, int64_t pivot)
{
    WORD *const words = data, *low = words, *high = words + count;
    const VECTOR pivots = SPREAD((WORD)pivot);
    WORD aside[3 * BURST];
    int64_t waiting = count;
    if (count < 3 * BURST) {
        memcpy(aside, words, (size_t)count * sizeof *words);
    } else {
        waiting = 2 * BURST + count % BURST;
        memcpy(aside, high - BURST, BURST * sizeof *words);
        memcpy(aside + BURST, low, 2 * BURST * sizeof *words);
        for (const WORD *first = low + waiting - BURST, *end = high - BURST; first < end;) {
            const bool from_front = first - low <= high - end;
            const WORD *from = from_front ? first : end - BURST;
            first += from_front ? BURST : 0;
            end -= from_front ? 0 : BURST;
            VECTOR v[BURST / LANES];
            UNROLLED
            for (int64_t i = 0; i < BURST / LANES; i++)
                v[i] = LOAD(from + i * LANES);
            UNROLLED
            for (int64_t i = 0; i < BURST / LANES; i++) {
                const int64_t above = SPLIT(v[i], pivots, low, high);
                low += LANES - above;
                high -= above;
            }
        }
    }
    for (; waiting % LANES; waiting--) {
        const WORD word = aside[waiting - 1];
        *low = high[-1] = word;
        low += word <= pivot;
        high -= word > pivot;
    }
    for (; waiting > 0; waiting -= LANES) {
        const int64_t above = SPLIT(LOAD(aside + waiting - LANES), pivots, low, high);
        low += LANES - above;
        high -= above;
    }
    return low - words;
}

TARGET static int64_t NAMED(sample)(const void *data, int64_t count, int64_t samples, int64_t rank)
{
    const int64_t step = count / samples;
    const WORD *words = (const WORD *)data + step / 2;
    WORD drawn[MOST_VECTORS * LANES];
    for (int64_t i = 0; i < samples; i++)
        drawn[i] = words[i * step];
    NAMED(sort_few)(drawn, samples, 1);
    return drawn[rank];
}

TARGET static void NAMED(bound)(const void *data, int64_t count, int64_t bounds[2])
{
    const WORD *words = data;
    WORD least = WORD_MAX, most = -WORD_MAX - 1;
    for (int64_t i = 0; i < count; i++) {
        least = words[i] < least ? words[i] : least;
        most = words[i] > most ? words[i] : most;
    }
    bounds[0] = lad_least(bounds[0], least);
    bounds[1] = most > bounds[1] ? most : bounds[1];
}

TARGET static bool NAMED(is_sorted)(const void *data, int64_t count)
{
    const WORD *words = data;
    WORD falls = 0;
    for (int64_t first = 1; first < count && !falls; first += 2 * BURST)
        for (int64_t i = first, end = lad_least(first + 2 * BURST, count); i < end; i++)
            falls |= words[i] < words[i - 1];
    return !falls;
}

static const lad_word_kernels NAMED(kernels) = {sizeof(WORD),    (int64_t)MOST_VECTORS *LANES,
                                                NAMED(sort_few), NAMED(partition),
                                                NAMED(sample),   NAMED(bound),
                                                NAMED(is_sorted)};

#undef NAMED
#undef WORD
#undef WORD_MAX
