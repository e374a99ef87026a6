/* The shape rules: what each op gives, and what it says when it refuses. */
#include "tests/ops/job.h"
#include "tests/support/check_main.h"

static const struct {
    const char *job, *outputs;
} accepted[] = {
    {"matmul f64[2,1,3,4] f64[5,4,6]", "f64[2,5,3,6]"},
    {"matmul f16[4,3] f16[6,4] trans_a=t trans_b=c", "f16[3,6]"},
    {"matmul f32[4] f32[7,4,6]", "f32[7,6]"},
    {"matmul f32[7,3,4]col f32[4]", "f32[7,3]"},
    {"matmul c64[4] c64[4] trans_a=c", "c64[]"},
    {"matmul f64[3,0] f64[0,5] f64[2,1,5] beta=2", "f64[2,3,5]"},
    {"matmul f64[3,4] f64[9,4,5]col", "f64[9,3,5]col"},
    {"cholesky c128[0,3,3]col upper=true", "c128[0,3,3]col"},
    {"triangular_solve f64[2,3,3] f64[5,3] side=right", "f64[2,5,3]"},
    {"cholesky_solve f64[2,3,3] f64[3]", "f64[2,3]"},
    {"lu f32[6,3,5]", "f32[6,3,5]col i32[6,3]"},
    {"lu_solve f64[3,3] i32[4,3] f64[2,1,3,5]", "f64[2,4,3,5]col"},
    {"solve f64[3,3,3] f64[3,3]", "f64[3,3,3]col"},
    {"inv c64[0,0]", "c64[0,0]"},
    {"slogdet c64[5,2,2]", "c64[5] f32[5]"},
    {"qr f64[5,3]", "f64[5,3]col f64[3,3]col"},
    {"qr f64[5,3] mode=complete", "f64[5,5]col f64[5,3]col"},
    {"qr f64[3,5] mode=r", "f64[3,5]col"},
    {"lstsq f64[2,7,3] f64[7]", "f64[2,3] i32[2]"},
    {"eigh c128[4,4]", "f64[4] c128[4,4]col"},
    {"eig f32[4,4] vectors=false", "c64[4]"},
    {"svd c64[3,5]", "c64[3,3] f32[3] c64[3,5]"},
    {"svd f64[5,3] full=true", "f64[5,5]col f64[3] f64[3,3]col"},
    {"svd c128[5,3] vectors=false", "f64[3]"},
    {"add f32[3,1] f32[2,3,4]col", "f32[2,3,4]col"},
    {"multiply 2 f32[3]", "f32[3]"},
    {"add 1 2", "f64[]"},
    {"add 1 [0,1]", "c128[]"},
    {"abs c64[3]", "f32[3]"},
    {"isfinite f64[3]", "bool[3]"},
    {"where bool[2,1] i8[3] -128", "i8[2,3]"},
    {"sum f64[2,3,4] axis=[0,-1]", "f64[3]"},
    {"sum f64[2,3] axis=[]", "f64[2,3]"},
    {"norm c128[2,3] keepdims=true", "f64[1,1]"},
    {"sqdist f32[4,5,2] f32[7,2]", "f32[4,5,7]"},
    {"diagonal u8[2,3,5]", "u8[2,3]"},
    {"add_diagonal f64[3,3] f64[4,3]", "f64[4,3,3]"},
    {"transpose i16[2,3]", "i16[3,2]col"},
    {"reshape bool[4,6]col shape=[2,-1,3]", "bool[2,4,3]"},
    {"reshape f64[0,6] shape=[-1,3]", "f64[0,3]"},
    {"slice i64[5,6,7] ranges=[[-2,99],[4,2]]", "i64[2,0,7]"},
    {"slice f64[5,6] ranges=[nil,[-9223372036854775808,-1]]", "f64[5,5]"},
    {"concatenate u8[2,1] u8[2,0] u8[2,3] u8[2,2] axis=-1", "u8[2,6]"},
    {"cast f64[2,3]col dtype=bf16", "bf16[2,3]col"},
    {"full shape=[] dtype=u8 value=255", "u8[]"},
    {"eye shape=[4,2,3]", "f64[4,2,3]"},
    {"random shape=[3] dtype=c64 seed=-1", "c64[3]"},
    {"sparse_to_dense i32[] f16[] shape=[4]", "f16[4]"},
    {"sparse_to_dense i64[5,2] u8[5] 7 shape=[3,4]", "u8[3,4]"},
    {"dense_to_sparse i8[3,4]", "i64[0,2] i8[0]"},
};

START_TEST(gives_the_right_outputs)
{
    test_job job;
    ck_assert_msg(job_plan(&job, accepted[_i].job) == LAD_OK, "%s", job.err.message);
    ck_assert_str_eq(job_outputs(&job), accepted[_i].outputs);
}
END_TEST

#define TWO_TO_32 "4294967296"

typedef struct refusal {
    const char *job, *message;
} refusal;

static const refusal invalid[] = {
    {"solve f64[3,3]", "solve takes 2 inputs, not 1"},
    {"cholesky f64[3,3] uper=true", "unknown option \"uper\"; it takes upper, jitter"},
    {"cholesky f64[3,3] upper=true upper=false", "upper is given twice"},
    {"cholesky f64[3,3] upper=3", "cholesky: upper"},
    {"cholesky f64[3,4]", "cholesky: a of shape [3, 4] must be square"},
    {"cholesky f64[3]", "a of shape [3] must be a matrix"},
    {"cholesky i32[3,3]", "a has dtype i32, which is not one of f32, f64, c64, c128"},
    {"cholesky 4", "a must be a tensor or a name"},
    {"cholesky f64[3,3] jitter=0", "jitter must be greater than 0"},
    {"cholesky f64[3,3] jitter=nan", "jitter must be finite"},
    {"cholesky f64[3,3] jitter=1 jitter_tries=21", "jitter_tries"},
    {"cholesky f64[3,3] jitter_tries=2", "jitter_tries needs the option jitter"},
    {"matmul f64[3,4] f32[4,5]", "a has dtype f64 but b has dtype f32"},
    {"matmul f64[3,4] f64[5,6]", "a of shape [3, 4] and b of shape [5, 6] do not multiply"},
    {"matmul f64[2,3,4] f64[5,4,6]", "batches of a of shape [2, 3, 4] and b of shape [5, 4, 6]"},
    {"matmul f64[3,4] f64[4,5] f64[3]", "c of shape [3] does not broadcast"},
    {"matmul f64[3,4] f64[4,5] beta=2", "beta needs the input c"},
    {"matmul f64[3,4] f64[4,5] alpha=[1,2]", "alpha: the complex number"},
    {"matmul f64[] f64[4]", "a of shape [] must be a vector or a matrix"},
    {"solve f64[5,3,3] f64[5,3]", "a batch of vectors has the shape [N, n, 1]"},
    {"triangular_solve f64[3,3] f64[3,2] side=right", "b of shape [3, 2] must have 3 columns"},
    {"lu_solve f64[3,3] i64[3] f64[3]", "pivots must have dtype i32, not i64"},
    {"lu_solve f64[3,3] i32[2] f64[3]", "pivots of shape [2] must end in 3"},
    {"lu_solve f64[1,1] i32[1,1,1,1,1,1,1,1] f64[1,1]", "would have 9 dimensions"},
    {"lstsq f64[5,3] f64[3]", "b of shape [3] must have 5 elements"},
    {"lstsq f64[5,3] f64[5] driver=qr rcond=0.1", "rcond implies SVD"},
    {"add f64[3] f64[4]", "x of shape [3] and y of shape [4] do not broadcast"},
    {"add f64[3] [0,1]", "y: the complex number"},
    {"hypot c64[3] c64[3]", "not one of f16, bf16, f32, f64"},
    {"where u8[3] f64[3] 0", "mask must have dtype bool"},
    {"where bool[3] u8[3] 256", "y: the number 256 does not fit dtype u8"},
    {"sum f64[2,3] axis=2", "axis 2 is out of range for x of shape [2, 3]"},
    {"norm f64[2,3] axis=[1,-1]", "axis 1 is listed twice"},
    {"sqdist f64[4,2] f64[4,3]", "equally many columns"},
    {"add_diagonal f64[3,3] f64[2]", "d of shape [2] must end in 3 or 1"},
    {"reshape f64[6]", "option shape is required"},
    {"reshape f64[6] shape=[4,-1]", "has 6 elements, which do not make the shape [4, -1]"},
    {"reshape f64[6] shape=[-1,-1]", "only one extent"},
    {"reshape f64[0] shape=[0,-1]", "do not make the shape"},
    {"reshape f64[0] shape=[" TWO_TO_32 "," TWO_TO_32 "]", "do not make the shape"},
    {"slice f64[6] ranges=[nil,nil]", "ranges has 2 entries"},
    {"slice f64[6] ranges=[[1,2,3]]", "ranges[0] must be [start, stop] or nil"},
    {"concatenate f64[2,3] f64[2,3] f64[2,3] f64[2,4]", "input 3 of shape [2, 4] must match input 0"},
    {"block_diagonal f64[2,2] f64[3]", "input 1 of shape [3] must be a matrix"},
    {"block_diagonal f64[2,1,1] f64[2,2]", "input 1 of shape [2, 2] must have the same batch as input 0"},
    {"full shape=[1,1,1,1,1,1,1,1,1]", "shape has 9 entries"},
    {"full shape=[-1]", "full: shape"},
    {"full shape=[2] dtype=i32 value=0.5", "value: the number 0.5 does not fit dtype i32"},
    {"eye shape=[3]", "must be that of a matrix"},
    {"random shape=[3] dtype=i32", "dtype i32, which is not one of"},
    {"sparse_to_dense f64[2] f64[2] shape=[4]", "indices must have dtype i32 or i64"},
    {"sparse_to_dense i32[2,3] f64[2] shape=[4,4]", "gives 3 coordinates"},
    {"sparse_to_dense i32[2] f64[3] shape=[4]", "values of shape [3] must be a scalar or [2]"},
    {"sparse_to_dense i32[2] f64[2] f64[1] shape=[4]", "default of shape [1] must be a scalar"},
    {"sparse_to_dense i32[" TWO_TO_32 ",0] f64[] shape=[]", "repeated at position 1"},
};

static const refusal too_large[] = {
    {"matmul f64[" TWO_TO_32 ",0] f64[0," TWO_TO_32 "]", "[" TWO_TO_32 ", " TWO_TO_32 "]"},
    {"solve f64[" TWO_TO_32 ",1,0,0] f64[" TWO_TO_32 ",0,0]", "a batch of shape"},
    {"qr f64[" TWO_TO_32 ",0] mode=complete", "a result of shape"},
    {"concatenate u8[4611686018427387904,0] u8[4611686018427387904,0]", "does not fit 64 bits"},
    {"full shape=[" TWO_TO_32 "," TWO_TO_32 "]", "a result of shape"},
};

static void check_refusal(refusal expected, lad_status status)
{
    test_job job;
    ck_assert_int_eq(job_plan(&job, expected.job), status);
    ck_assert_msg(strstr(job.err.message, expected.message), "%s", job.err.message);
}

START_TEST(names_what_is_invalid)
{
    check_refusal(invalid[_i], LAD_INVALID_ARGUMENT);
}
END_TEST

START_TEST(refuses_sizes_that_overflow)
{
    check_refusal(too_large[_i], LAD_TOO_LARGE);
}
END_TEST

static const struct {
    const char *job;
    int32_t info;
    lad_status status;
    const char *message;
} failures[] = {
    {"cholesky f64[9,3,3]", 2, LAD_NOT_POSITIVE_DEFINITE, "leading minor of order 2"},
    {"inv f64[9,3,3] assume=positive", 3, LAD_NOT_POSITIVE_DEFINITE, "leading minor of order 3"},
    {"solve f64[9,3,3] f64[3]", 1, LAD_SINGULAR, "pivot 1"},
    {"lstsq f64[9,4,3] f64[4] driver=qr", 3, LAD_SINGULAR, "rank-deficient"},
    {"lstsq f64[9,4,3] f64[4]", 1, LAD_NO_CONVERGENCE, "did not converge"},
    {"qr f64[9,4,3]", -1, LAD_NOT_FINITE, "NaN or an Inf"},
};

START_TEST(explains_info)
{
    test_job job;
    ck_assert_int_eq(job_plan(&job, failures[_i].job), LAD_OK);
    ck_assert_int_eq(lad_plan_explain_info(&job.plan, 7, failures[_i].info, &job.err), failures[_i].status);
    ck_assert_msg(strstr(job.err.message, failures[_i].message) && strstr(job.err.message, "batch index 7"),
                  "%s", job.err.message);
}
END_TEST

START_TEST(keeps_the_inputs_that_a_receipt_reads)
{
    test_job job;
    const char *const lines[] = {"cholesky f64[3,3] verify=true", "cholesky f64[3,3] jitter=1e-9",
                                 "solve f64[3,3] f64[3,3] verify=true"};
    for (size_t i = 0; i < LAD_COUNT_OF(lines); i++) {
        ck_assert_int_eq(job_plan(&job, lines[i]), LAD_OK);
        ck_assert_uint_eq(job.plan.outputs[0].overwrites, 0);
    }
}
END_TEST

static double flops_of(const char *line)
{
    test_job job;
    ck_assert_int_eq(job_plan(&job, line), LAD_OK);
    return job.plan.flops;
}

START_TEST(costs_follow_the_work)
{
    ck_assert_double_eq_tol(flops_of("matmul f64[4000,4000] f64[4000,4000]") / 128e9, 1, 0.05);
    ck_assert_double_eq_tol(flops_of("cholesky c64[9000,9000]") / 972e9, 1, 0.05);
    ck_assert_double_lt(10 * flops_of("solve f64[4000,4000] f64[100,4000,1]"),
                        flops_of("solve f64[100,4000,4000] f64[100,4000,1]"));
    ck_assert_double_lt(2 * flops_of("negative f64[1000]"), flops_of("exp f64[1000]"));
    ck_assert_double_eq(flops_of("matmul f64[" TWO_TO_32 ",0,0] f64[0,0]"), 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *rules = tcase_create("rules");
    tcase_add_loop_test(rules, gives_the_right_outputs, 0, LAD_COUNT_OF(accepted));
    tcase_add_loop_test(rules, names_what_is_invalid, 0, LAD_COUNT_OF(invalid));
    tcase_add_loop_test(rules, refuses_sizes_that_overflow, 0, LAD_COUNT_OF(too_large));
    tcase_add_loop_test(rules, explains_info, 0, LAD_COUNT_OF(failures));
    tcase_add_test(rules, keeps_the_inputs_that_a_receipt_reads);
    tcase_add_test(rules, costs_follow_the_work);
    Suite *suite = suite_create("op rules");
    suite_add_tcase(suite, rules);
    return suite;
}
