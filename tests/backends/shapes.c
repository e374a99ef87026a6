/* The self-test finds large calls for every routine, and their residuals show one wrong element. */
#include "backends/selftest/reference.h"
#include "backends/selftest/residual.h"
#include "daemon/engine/device.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

START_TEST(every_routine_of_the_gpu_gets_a_call_that_it_prefers)
{
    const lad_backend *cuda;
    lad_error err;
    ck_assert_msg(lad_backend_load(SIMULATED_MODULE, &cuda, &err) == LAD_OK, "%s", err.message);
    for (const lad_routine *routine = cuda->routines; routine < cuda->routines + cuda->routine_count;
         routine++) {
        for (lad_dtype dtype = 0; lad_has_shapes(routine->primitive) && dtype < LAD_DTYPE_COUNT; dtype++) {
            if (!lad_dtype_in(dtype, routine->dtypes))
                continue;
            const lad_shapes shapes = lad_shapes_of(routine, dtype);
            ck_assert_msg(shapes.count > 0 && lad_residual_suits(routine, dtype, &shapes.at[0], true),
                          "no kind of call in shapes.c reaches %s in %s", routine->name,
                          lad_dtype_label(dtype));
        }
    }
}
END_TEST

static bool is_huge(const lad_call *call)
{
    return call->matrix->n >= 2000;
}

START_TEST(a_routine_for_huge_matrices_gets_one)
{
    const lad_routine routine = {"gesvd.huge", LAD_GESVD, LAD_DTYPES_LAPACK, .prefers = is_huge};
    const lad_shapes shapes = lad_shapes_of(&routine, LAD_F64);
    ck_assert(shapes.count == 1 && shapes.at[0].args.n == 2053);
}
END_TEST

static bool is_modest(const lad_call *call)
{
    return call->matrix->m <= 61 && call->matrix->k <= 61;
}

/* In the last matrix of the batch. */
static lad_status spoil_one_element(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    const lad_primitive primitive = call->primitive;
    LAD_TRY(subject_routine(&lad_cpu_backend, primitive)->run(context, call, err));
    const lad_matrix_args *args = call->matrix;
    lad_matrices result = args->c.data ? args->c : args->b.data ? args->b : args->a;
    lad_dtype dtype = primitive == LAD_GEEV ? lad_dtype_complex(call->dtype) : call->dtype;
    if (primitive >= LAD_SYEVD && !args->vectors) {
        result = (lad_matrices){args->values, 0, args->values_stride};
        dtype = primitive == LAD_GEEV ? dtype : lad_dtype_real(dtype);
    }
    const lad_test_factor all = {.data = result.data, .dtype = dtype};
    const int64_t at = (args->count - 1) * result.stride + 1;
    lad_factor_set(&all, at, 0, lad_factor_get(&all, at, 0) + 1);
    return LAD_OK;
}

START_TEST(each_kind_of_call_passes_when_right_and_fails_for_one_wrong_element)
{
    subject s = subject_open(&lad_cpu_backend, 1);
    lad_routine right = *subject_routine(s.backend, (lad_primitive)_i);
    right.prefers = is_modest;
    lad_routine wrong = right;
    wrong.run = spoil_one_element;
    for (lad_dtype dtype = 0; dtype < LAD_DTYPE_COUNT; dtype++) {
        const lad_shapes shapes = lad_shapes_of(&right, dtype);
        ck_assert((shapes.count > 0) == (_i != LAD_LASWP));
        for (size_t i = 0; lad_dtype_in(dtype, LAD_DTYPES_LAPACK) && i < shapes.count; i++) {
            lad_error err;
            ck_assert_msg(lad_residual_check(s.backend, s.context, &right, dtype, &shapes.at[i], &err) ==
                              LAD_OK,
                          "call %zu in %s: %s", i, lad_dtype_label(dtype), err.message);
            /* A fast product in single precision has the tolerance of halves. */
            const bool is_coarse = shapes.at[i].args.fast && lad_dtype_real(dtype) == LAD_F32;
            ck_assert_msg(is_coarse || lad_residual_check(s.backend, s.context, &wrong, dtype, &shapes.at[i],
                                                          &err) == LAD_INTERNAL,
                          "call %zu passed in %s", i, lad_dtype_label(dtype));
        }
    }
    subject_close(&s);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shapes");
    TCase *tests = tcase_create("shapes");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, every_routine_of_the_gpu_gets_a_call_that_it_prefers);
    tcase_add_test(tests, a_routine_for_huge_matrices_gets_one);
    tcase_add_loop_test(tests, each_kind_of_call_passes_when_right_and_fails_for_one_wrong_element, LAD_GEMM,
                        LAD_GESVD + 1);
    suite_add_tcase(suite, tests);
    return suite;
}
