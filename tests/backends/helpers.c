/* The helpers of a short job, and the panels that they share. */
#include "backends/cpu/helpers.h"

#include "backends/cpu/cpu.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define THREADS 5

static subject cpu;
static lad_helpers *helpers;

/* As if the machine had that many cores. */
static void open_with(bool spins)
{
    cpu = subject_open(&lad_cpu_backend, 1);
    cpu.context->cores = THREADS;
    helpers = lad_helpers_new(spins);
}

static void close_all(void)
{
    lad_helpers_free(helpers);
    subject_close(&cpu);
}

enum { ITEMS = 1000, INNER_ITEMS = 3 };
static atomic_int visits[ITEMS], arrived, at_work[THREADS], clashes;

static void visit_inner(const void *item, int64_t first, int64_t end)
{
    visits[*(const int64_t *)item] += (int)(end - first);
}

static void visit(const void *unused, int64_t first, int64_t end)
{
    (void)unused;
    clashes += at_work[lad_cpu_thread_number()]++;
    for (int64_t item = first; item < end; item++)
        lad_cpu_split(THREADS, INNER_ITEMS, 1e9, visit_inner, &item);
    at_work[lad_cpu_thread_number()]--;
}

START_TEST(each_item_is_done_once_whoever_comes)
{
    open_with(_i);
    for (int count = 1; count <= ITEMS; count += count / 16 + 1) {
        lad_helpers_borrow(helpers, cpu.context, 2 + count % (THREADS - 1));
        lad_cpu_split(cpu.context->threads, count, 1e6, visit, NULL);
        lad_helpers_return(helpers, cpu.context);
        for (int item = 0; item < ITEMS; item++)
            clashes += atomic_exchange(&visits[item], 0) != (item < count ? INNER_ITEMS : 0);
    }
    ck_assert_int_eq(clashes, 0);
    ck_assert_int_eq(cpu.context->threads, 1);
    close_all();
}
END_TEST

/* The helpers end last, and are off their cores meanwhile. */
static void meet(void *ended, int number)
{
    for (arrived++; arrived < THREADS;)
        sched_yield();
    if (number > 0)
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    *(atomic_int *)ended |= 1 << number;
}

START_TEST(all_helpers_come_and_the_leader_waits_for_them)
{
    open_with(_i);
    atomic_int ended = 0;
    lad_helpers_borrow(helpers, cpu.context, THREADS);
    lad_helpers_run(THREADS, meet, &ended);
    ck_assert_int_eq(ended, (1 << THREADS) - 1);
    ck_assert_uint_gt(lad_helpers_return(helpers, cpu.context), 0);
    close_all();
}
END_TEST

enum { LD = 310, ELEMENTS = LD * LD };

static void run(lad_primitive primitive, lad_matrix_args args, double complex *out, const double complex *old)
{
    memcpy(out, old, ELEMENTS * sizeof *out);
    *(primitive == LAD_TRSM ? &args.b : &args.c) = (lad_matrices){out, LD, 0};
    lad_error err;
    const lad_call call = {.primitive = primitive, .dtype = LAD_C128, .matrix = &args};
    ck_assert_msg(subject_call(cpu.context, call, &err) == LAD_OK, "%s", err.message);
}

static void check_panels(lad_primitive primitive, lad_matrix_args args)
{
    static double complex in[3][ELEMENTS], whole[ELEMENTS], alone[ELEMENTS], helped[ELEMENTS];
    for (int k = 0; k < 3 && in[2][ELEMENTS - 1] == 0; k++)
        for (int i = 0; i < ELEMENTS; i++)
            in[k][i] = drand48() - 0.5 + (drand48() - 0.5) * I + (i % (LD + 1) == 0) * 30;
    args.count = 1;
    args.a = (lad_matrices){in[0], LD, 0};
    args.b = (lad_matrices){in[1], LD, 0};
    args.alpha[0] = args.alpha[1] = 0.5; /* which the kernels in tiles leave to OpenBLAS */
    args.beta[0] = -2;
    cpu.context->cores = 1;
    run(primitive, args, whole, in[2]);
    cpu.context->cores = THREADS;
    run(primitive, args, alone, in[2]);
    lad_helpers_borrow(helpers, cpu.context, 3);
    run(primitive, args, helped, in[2]);
    lad_helpers_return(helpers, cpu.context);
    int wrong = 0, changed = 0;
    for (int i = 0; i < ELEMENTS; i++) {
        wrong += !(cabs(alone[i] - whole[i]) < 1e-9);
        changed += alone[i] != helped[i];
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(changed, 0);
}

START_TEST(panels_make_up_the_whole_call_and_help_changes_no_bit)
{
    open_with(true);
    const lad_trans trans = (lad_trans)(_i % 3);
    const bool flips = _i / 3;
    const int64_t m = flips ? 301 : 43, n = flips ? 43 : 301;
    const lad_part part = flips ? LAD_PART_UPPER : LAD_PART_LOWER;
    for (int other = 0; other < 3; other++)
        check_panels(LAD_GEMM, (lad_matrix_args){
                                   .m = m, .n = n, .k = 37, .trans_a = trans, .trans_b = (lad_trans)other});
    check_panels(LAD_TRSM, (lad_matrix_args){.m = m, .n = n, .trans_a = trans, .right = flips, .part = part});
    close_all();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("helpers");
    TCase *cases = tcase_create("helpers");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, each_item_is_done_once_whoever_comes, 0, 2);
    tcase_add_loop_test(cases, all_helpers_come_and_the_leader_waits_for_them, 0, 2);
    tcase_add_loop_test(cases, panels_make_up_the_whole_call_and_help_changes_no_bit, 0, 6);
    suite_add_tcase(suite, cases);
    return suite;
}
