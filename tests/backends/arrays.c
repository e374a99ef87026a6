/* The CPU's routines on arrays, at the sizes where they take their quick paths and share the work. */
#include "backends/cpu/thin.h"
#include "protocol/random.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <stdlib.h>

static const lad_dtype floating[] = {LAD_F32, LAD_F64, LAD_C64, LAD_C128};

static void cast(void *out, lad_dtype target, const void *in, lad_dtype dtype, int64_t count)
{
    lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST, dtype, target, count, out, {in}});
}

static void run(lad_cpu_runner *runner, int threads, lad_call call)
{
    lad_error err;
    ck_assert_int_eq(runner(&(lad_backend_context){.threads = threads, .cores = threads}, &call, &err),
                     LAD_OK);
}

static void check_draws(lad_dtype dtype, bool uniform, uint64_t seed, int64_t count)
{
    const size_t bytes = lad_dtype_bytes(dtype);
    char *drawn = malloc((size_t)count * bytes), wanted[LAD_MAX_ELEMENT_BYTES];
    run(lad_cpu_run_random, 2,
        (lad_call){LAD_RANDOM, dtype, .random = &(lad_random_args){drawn, count, seed, uniform}});
    for (int64_t i = 0; i < count; i++) {
        double parts[2];
        if (uniform)
            lad_draw_uniform(seed, (uint64_t)i, 1 - ilogb(lad_epsilon(dtype)), parts);
        else
            lad_draw_normal(seed, (uint64_t)i, lad_dtype_in(dtype, LAD_DTYPES_COMPLEX), parts);
        cast(wanted, dtype, parts, LAD_C128, 1);
        if (memcmp(wanted, drawn + (size_t)i * bytes, bytes) != 0)
            ck_abort_msg("element %ld of %s is not %a", (long)i, lad_dtype_label(dtype), parts[0]);
    }
    free(drawn);
}

START_TEST(random_numbers_have_the_bits_of_those_drawn_one_at_a_time)
{
    check_draws(floating[_i / 2], _i % 2, UINT64_C(0xfedcba9876543210), 50021);
}
END_TEST

/* Small whole numbers, whose sums are exact in any order. */
static double _Complex whole_number(int64_t place, int operand, lad_dtype dtype)
{
    const uint32_t bits = (uint32_t)(place + INT64_C(1000003) * operand) * 0x9e3779b9U;
    const int real = (int)(bits >> 30) - 1, imaginary = (int)(bits >> 20 & 3) - 2;
    return real + (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? imaginary * I : 0);
}

static lad_matrices new_matrices(int operand, lad_dtype dtype, int64_t count, int64_t rows, int64_t columns,
                                 int64_t gap, double divisor)
{
    const int64_t ld = rows + gap, stride = ld * columns + gap;
    double _Complex *numbers = malloc((size_t)(count * stride) * sizeof *numbers);
    for (int64_t i = 0; i < count * stride; i++)
        numbers[i] = whole_number(i, operand, dtype) / divisor;
    const lad_matrices made = {malloc((size_t)(count * stride) * lad_dtype_bytes(dtype)), ld, stride};
    cast(made.data, dtype, numbers, LAD_C128, count * stride);
    free(numbers);
    return made;
}

static double _Complex entry_of(lad_matrices a, int operand, lad_dtype dtype, lad_trans trans, int64_t index,
                                int64_t row, int64_t column)
{
    const int64_t place = trans == LAD_TRANS_N ? column * a.ld + row : row * a.ld + column;
    const double _Complex entry = whole_number(index * a.stride + place, operand, dtype);
    return trans == LAD_TRANS_C ? conj(entry) : entry;
}

/* Gives c, and frees the rest. */
static lad_matrices multiply(lad_dtype dtype, int threads, lad_matrix_args *args, double divisor)
{
    const bool is_plain[] = {args->trans_a == LAD_TRANS_N, args->trans_b == LAD_TRANS_N};
    args->a = new_matrices(0, dtype, args->count, is_plain[0] ? args->m : args->k,
                           is_plain[0] ? args->k : args->m, args->m > 1, divisor);
    args->b = new_matrices(1, dtype, args->count, is_plain[1] ? args->k : args->n,
                           is_plain[1] ? args->n : args->k, args->n > 1, divisor);
    args->c = new_matrices(2, dtype, args->count, args->m, args->n, 2, args->beta[0] == 0 ? NAN : 1);
    run(lad_cpu_run_blas, threads, (lad_call){LAD_GEMM, dtype, .matrix = args});
    free(args->a.data);
    free(args->b.data);
    return args->c;
}

static void check_product(lad_dtype dtype, lad_matrix_args args)
{
    const lad_matrices c = multiply(dtype, 2, &args, 1);
    for (int64_t at = 0; at < args.count * args.m * args.n; at++) {
        const int64_t row = at % args.m, column = at / args.m % args.n, index = at / args.m / args.n;
        double _Complex sum = 0, got;
        for (int64_t k = 0; k < args.k; k++)
            sum += entry_of(args.a, 0, dtype, args.trans_a, index, row, k) *
                   entry_of(args.b, 1, dtype, args.trans_b, index, k, column);
        sum = (args.alpha[0] + args.alpha[1] * I) * sum +
              (args.beta[0] + args.beta[1] * I) * entry_of(c, 2, dtype, LAD_TRANS_N, index, row, column);
        cast(&got, LAD_C128, lad_cpu_element(c, index, row, column, lad_dtype_bytes(dtype)), dtype, 1);
        if (got != sum)
            ck_abort_msg("%ld x %ld x %ld, %d, %d: entry %ld is %g, not %g", (long)args.m, (long)args.n,
                         (long)args.k, args.trans_a, args.trans_b, (long)at, creal(got), creal(sum));
    }
    free(c.data);
}

/* Matrices, results and terms: several strips, several parts, both in a batch, and rests of each kind. */
static const int64_t vector_shapes[][3] = {
    {1, 2077, 37}, {1, 1, 40003}, {2, 7, 5011}, {1, 131, 301}, {61, 5, 47}};

START_TEST(a_product_with_a_vector_is_right_however_its_factors_lie)
{
    const lad_dtype dtype = floating[_i];
    const double imaginary = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    for (size_t s = 0; s < LAD_COUNT_OF(vector_shapes); s++) {
        const int64_t *shape = vector_shapes[s];
        for (int way = 0; way < 2 * 3 * 3; way++)
            check_product(dtype, (lad_matrix_args){.count = shape[0],
                                                   .m = way % 2 ? shape[1] : 1,
                                                   .n = way % 2 ? 1 : shape[1],
                                                   .k = shape[2],
                                                   .trans_a = way / 2 % 3,
                                                   .trans_b = way / 6,
                                                   .alpha = {2, imaginary},
                                                   .beta = {way % 5 ? -1 : 0, way % 5 ? imaginary : 0}});
    }
}
END_TEST

/* Too many terms for one round, and too many strips to cut the terms. */
START_TEST(a_product_with_a_vector_goes_on_from_round_to_round)
{
    check_product(LAD_F64, (lad_matrix_args){.count = 1, .m = 8300, .n = 1, .k = 1200, .alpha = {1}});
}
END_TEST

#ifdef __x86_64__
START_TEST(threads_change_no_bit_of_a_product_with_a_vector)
{
    lad_matrix_args args = {.count = 1, .m = 5, .n = 1, .k = 90001, .trans_a = _i, .alpha = {1}, .beta = {1}};
    const lad_matrices alone = multiply(LAD_F64, 1, &args, 7), shared = multiply(LAD_F64, 3, &args, 7);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        ck_assert_mem_eq(alone.data, shared.data, 5 * sizeof(double));
    free(alone.data);
    free(shared.data);
}
END_TEST
#endif

/* The greatest element comes at every place, alone and then with an equal one further on. */
START_TEST(the_first_of_the_greatest_is_found_in_any_lane)
{
    enum { LENGTH = 301 };
    const lad_dtype dtype = (lad_dtype[]){LAD_I8, LAD_F16, LAD_F32, LAD_F64}[_i];
    for (int turn = 0; turn < 4 * LENGTH; turn++) {
        const int first = turn % LENGTH, second = first + (int[]){0, 1, 13, 128}[turn / LENGTH];
        double row[LENGTH], elements[LENGTH];
        for (int i = 0; i < LENGTH; i++)
            row[i] = i == first || i == second ? 9 : i % 11 - 5;
        cast(elements, dtype, row, LAD_F64, LENGTH);
        int64_t place = -1;
        const lad_reduce_args args = {LAD_REDUCE_ARGMAX,
                                      LAD_I64,
                                      elements,
                                      &place,
                                      .kept_rank = 1,
                                      .reduced_rank = 1,
                                      .kept_shape = {1},
                                      .out_stride = {1},
                                      .reduced_shape = {LENGTH},
                                      .reduced_stride = {1},
                                      .place_stride = {1}};
        run(lad_cpu_run_reduce, 1, (lad_call){LAD_REDUCE, dtype, .reduce = &args});
        ck_assert_int_eq(place, first);
    }
}
END_TEST

/* Long rows with a gap between them, which start at every alignment. */
START_TEST(results_too_large_for_a_cache_are_all_written)
{
    enum { ROWS = 2203, COLUMNS = 3001, PITCH = COLUMNS + 2 };
    int32_t *in = malloc(sizeof *in * ROWS * COLUMNS), *out = calloc((size_t)ROWS * PITCH, sizeof *out);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        in[i] = i + 1;
    lad_cpu_map(2, LAD_I32,
                &(lad_map_args){.function = _i ? LAD_FN_NEGATIVE : LAD_FN_COPY,
                                .out_dtype = LAD_I32,
                                .input_count = 1,
                                .rank = 2,
                                .shape = {ROWS, COLUMNS},
                                .out = {.data = out, .stride = {PITCH, 1}},
                                .in = {{.data = in, .stride = {COLUMNS, 1}}}});
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < PITCH; column++)
            if (out[row * PITCH + column] !=
                (column < COLUMNS ? (1 - 2 * _i) * in[row * COLUMNS + column] : 0))
                ck_abort_msg("row %d is wrong at %d", row, column);
    free(in);
    free(out);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("arrays");
    TCase *tests = tcase_create("arrays");
    tcase_add_loop_test(tests, random_numbers_have_the_bits_of_those_drawn_one_at_a_time, 0, 8);
    tcase_add_loop_test(tests, a_product_with_a_vector_is_right_however_its_factors_lie, 0, 4);
    tcase_add_test(tests, a_product_with_a_vector_goes_on_from_round_to_round);
    tcase_add_loop_test(tests, the_first_of_the_greatest_is_found_in_any_lane, 0, 4);
    tcase_add_loop_test(tests, results_too_large_for_a_cache_are_all_written, 0, 2);
#ifdef __x86_64__
    tcase_add_loop_test(tests, threads_change_no_bit_of_a_product_with_a_vector, 0, 2);
#endif
    suite_add_tcase(suite, tests);
    return suite;
}
