/* What the CPU's sorts and scans promise beyond their contract: the same at every level of the instruction
 * set and on any number of threads, a bound on their work, and pause points. */
#include "backends/cpu/words.h"
#include "backends/selftest/trial.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <math.h>
#include <stdlib.h>

/* Past the length from which a line is cut into chunks and parts. */
#define LONG 600011

static const char *const levels[] = {"baseline", "avx2", "avx512"};

static subject open_level(int level, int threads)
{
    setenv(LAD_SMALL_VARIABLE, levels[level], 1);
    return subject_open(&lad_cpu_backend, threads);
}

static uint64_t mixed(uint64_t i)
{
    i = (i + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (i ^ i >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
}

enum { RANDOM, TWO_VALUES, FALLING, HILL, POWERS, EXTREMES, PATTERNS };

static int64_t word_of(int pattern, int bits, int64_t i, int64_t count)
{
    const int64_t any = (int64_t)mixed((uint64_t)i) >> (64 - bits), top = INT64_MAX >> (64 - bits);
    const int64_t words[PATTERNS] = {
        any, any < 0, -i, lad_least(i, count - i), any >> (i % bits), any < 0 ? -top - 1 : top};
    return words[pattern];
}

static int64_t read_word(lad_words words, int64_t i)
{
    return words.kernels->bytes == 8 ? ((int64_t *)words.data)[i] : ((int32_t *)words.data)[i];
}

/* Sorts, or selects if kth is not negative, and checks the result. */
static void order_pattern(const lad_word_kernels *kernels, int threads, int pattern, int64_t count,
                          int64_t kth)
{
    const lad_words words = {kernels, malloc((size_t)(count * kernels->bytes)), count};
    uint64_t checksum = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t word = word_of(pattern, 8 * (int)kernels->bytes, i, count);
        memcpy((char *)words.data + i * kernels->bytes, &word, (size_t)kernels->bytes);
        checksum += mixed((uint64_t)word);
    }
    if (kth < 0)
        lad_words_sort(threads, words);
    else
        lad_words_select(threads, words, kth);
    int64_t misplaced = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t word = read_word(words, i), other = kth >= 0 ? kth : i - (i > 0);
        misplaced += i < other ? word > read_word(words, other) : word < read_word(words, other);
        checksum -= mixed((uint64_t)word);
    }
    free(words.data);
    if (misplaced || checksum)
        ck_abort_msg("pattern %d, %ld words of %ld bytes, kth %ld", pattern, count, kernels->bytes, kth);
}

START_TEST(every_level_orders_words)
{
    subject cpu = open_level(_i / 2, 1);
    const lad_word_kernels *kernels = lad_word_kernels_for(cpu.context->level, _i % 2 ? 8 : 4);
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        for (int64_t count = 1; count < 600; count++) {
            order_pattern(kernels, 1, pattern, count, -1);
            order_pattern(kernels, 1, pattern, count, (int64_t)(mixed((uint64_t)count) % (uint64_t)count));
        }
        order_pattern(kernels, 3, pattern, _i < 4 ? LONG / 16 : LONG, -1);
        order_pattern(kernels, 3, pattern, LONG / 2, pattern * (LONG / 2 - 1) / (PATTERNS - 1));
    }
    subject_close(&cpu);
}
END_TEST

static const lad_word_kernels *honest;
static int64_t partitioned;

static int64_t counted_partition(void *words, int64_t count, int64_t pivot)
{
    partitioned += count;
    return honest->partition(words, count, pivot);
}

static int64_t least_word(const void *words, int64_t count, int64_t samples, int64_t rank)
{
    (void)samples, (void)rank;
    int64_t bounds[2] = {INT64_MAX, INT64_MIN};
    honest->bound(words, count, bounds);
    return bounds[0];
}

START_TEST(the_worst_pivots_take_no_quadratic_time)
{
    enum { COUNT = 50000 };
    subject cpu = open_level(2, 1);
    honest = lad_word_kernels_for(cpu.context->level, 8);
    lad_word_kernels unlucky = *honest;
    unlucky.partition = counted_partition;
    unlucky.sample = least_word;
    partitioned = 0;
    order_pattern(&unlucky, 1, _i, COUNT, -1);
    order_pattern(&unlucky, 1, _i, COUNT, COUNT / 2);
    ck_assert_int_lt(partitioned, INT64_C(4) * 64 * COUNT);
    subject_close(&cpu);
}
END_TEST

static void fail_trial(void *user, const lad_error *failure)
{
    (void)user;
    ck_abort_msg("%s", failure->message);
}

/* The trials' elements tie in long runs, and in their leading bits. */
START_TEST(threads_share_one_long_line)
{
    static const lad_dtype dtypes[] = {LAD_F64, LAD_I8, LAD_C128};
    subject cpu = open_level(2, 3);
    const lad_trial_plan plan = {.count = 1, .m = 1, .n = LONG / 2, .k = 1, .turns = 4};
    ck_assert_int_eq(lad_trials_run(cpu.backend, cpu.context, subject_routine(cpu.backend, LAD_SORT),
                                    dtypes[_i], plan, fail_trial, NULL),
                     LAD_OK);
    subject_close(&cpu);
}
END_TEST

static void run_on(int threads, lad_call call)
{
    subject cpu = open_level(2, threads);
    lad_error err;
    ck_assert_msg(subject_call(cpu.context, call, &err) == LAD_OK, "%s", err.message);
    subject_close(&cpu);
}

static double *random_reals(int64_t count)
{
    double *x = malloc((size_t)count * sizeof *x);
    for (int64_t i = 0; i < count; i++)
        x[i] = 1 + ldexp((double)(int64_t)mixed((uint64_t)i), -70);
    return x;
}

START_TEST(a_scan_gives_the_same_bits_on_any_threads)
{
    static const lad_reduction reductions[] = {LAD_REDUCE_SUM, LAD_REDUCE_PROD, LAD_REDUCE_MAX};
    double *x = random_reals(LONG), *alone = random_reals(LONG);
    x[LONG / 2] = 0x1p1000;
    x[LONG / 2 + 9000] = -0x1p1000;
    const int64_t inner = _i % 2 ? 9 : 1, size = LONG / 2 / inner * inner;
    lad_scan_args args = {reductions[_i / 2], 2, size / inner, inner, x, alone, size, size};
    run_on(1, (lad_call){LAD_SCAN, LAD_F64, .scan = &args});
    args.out = x;
    run_on(6, (lad_call){LAD_SCAN, LAD_F64, .scan = &args});
    ck_assert(memcmp((void *)x, (void *)alone, 2 * (size_t)size * sizeof *x) == 0);
    free(x);
    free(alone);
}
END_TEST

static int pauses;

static void count_pause(lad_pause *pause)
{
    (void)pause;
    pauses++;
}

START_TEST(one_long_line_has_pause_points)
{
    enum { COUNT = 4 * LONG };
    double *x = random_reals(COUNT), *y = random_reals(COUNT);
    const lad_scan_args scan = {LAD_REDUCE_PROD, 1, COUNT, 1, x, y, COUNT, COUNT};
    const lad_sort_args sort = {.lines = 1, .length = COUNT, .in = x, .values = y};
    const lad_call calls[] = {{LAD_SCAN, LAD_F64, .scan = &scan}, {LAD_SORT, LAD_F64, .sort = &sort}};
    subject cpu = open_level(2, 2);
    lad_pause pause = {.is_wanted = true, .suspend = count_pause};
    pauses = 0;
    lad_thread_pause = &pause;
    ck_assert_int_eq(subject_call(cpu.context, calls[_i], &(lad_error){0}), LAD_OK);
    lad_thread_pause = NULL;
    subject_close(&cpu);
    ck_assert_int_ge(pauses, _i ? 40 : 4);
    free(x);
    free(y);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ordering");
    TCase *tests = tcase_create("ordering");
    tcase_add_loop_test(tests, every_level_orders_words, 0, 2 * LAD_COUNT_OF(levels));
    tcase_add_loop_test(tests, the_worst_pivots_take_no_quadratic_time, 0, PATTERNS);
    tcase_add_loop_test(tests, threads_share_one_long_line, 0, 3);
    tcase_add_loop_test(tests, a_scan_gives_the_same_bits_on_any_threads, 0, 6);
    tcase_add_loop_test(tests, one_long_line_has_pause_points, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
