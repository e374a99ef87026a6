/* Sorting and selecting among signed words of 32 or 64 bits, in place. SORT brings every dtype to that.
 *
 * All of it stays in bounds, and ends, even if the words change meanwhile. */
#ifndef LAD_BACKENDS_CPU_WORDS_H
#define LAD_BACKENDS_CPU_WORDS_H

#include "backends/cpu/cpu.h"

/* Sorting a word takes as long as this many passes over it. */
#define LAD_PASSES_PER_SORT 8

/* What words.inc makes for one width and level of the instruction set. */
typedef struct lad_word_kernels {
    int64_t bytes, most_few;
    /* Sorts each of `lines` packed lines of at most `most_few` words. */
    void (*sort_few)(void *words, int64_t count, int64_t lines);
    /* Puts the words up to `pivot` first, and gives their number. */
    int64_t (*partition)(void *words, int64_t count, int64_t pivot);
    /* The word of that rank among `samples` evenly spread ones, which are at most `most_few`. */
    int64_t (*sample)(const void *words, int64_t count, int64_t samples, int64_t rank);
    /* Widens bounds[0] .. bounds[1] to hold the words. */
    void (*bound)(const void *words, int64_t count, int64_t bounds[2]);
    bool (*is_sorted)(const void *words, int64_t count);
} lad_word_kernels;

const lad_word_kernels *lad_word_kernels_for(const lad_small_level *level, size_t bytes);

typedef struct lad_words {
    const lad_word_kernels *kernels;
    void *data;
    int64_t count;
} lad_words;

/* These have pause points. The order that they leave does not depend on `threads`. */
void lad_words_sort(int threads, lad_words words);
/* Gives position `kth` its word, with none greater before it and none less after it. */
void lad_words_select(int threads, lad_words words, int64_t kth);
int64_t lad_words_partition(int threads, lad_words words, int64_t pivot);
void lad_words_bound(int threads, lad_words words, int64_t bounds[2]);

/* For fewer than 2^32 words of 64 bits: their lower halves become the positions that sort them by their top
 * bytes, stably. Unlike the rest, this needs words that nobody else changes. */
void lad_words_list_by_top_byte(int threads, lad_words words);

static inline lad_words lad_words_part(lad_words words, int64_t first, int64_t end)
{
    return (lad_words){words.kernels, (char *)words.data + first * words.kernels->bytes, end - first};
}

/* Parts that one thread each will do, collected until there are enough to share. */
#define LAD_MOST_WORD_PARTS 256
typedef struct lad_word_parts {
    int threads;
    void (*finish)(const void *job, lad_words part);
    const void *job;
    int64_t count, words;
    lad_words at[LAD_MOST_WORD_PARTS];
} lad_word_parts;

void lad_word_parts_add(lad_word_parts *parts, lad_words part);
void lad_word_parts_finish(lad_word_parts *parts);
/* The most words that such a part should have, of `count` in all. */
int64_t lad_word_part_limit(int threads, int64_t count);

#endif
