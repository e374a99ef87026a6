/* The scratch that large jobs take on a GPU, from dry runs on the simulated CUDA, which touch no memory. */
#include "backends/ops/compose.h"
#include "tests/ops/job.h"
#include "tests/support/check_main.h"

#include <dlfcn.h>

static const struct {
    const char *job;
    double most; /* times the first input's size */
} jobs[] = {
    {"lstsq f64[1000000,10] f64[1000000]", 2.4},
    {"lstsq f64[10000000,10] f64[10000000]", 2.4},
    {"lstsq f64[10,10000000] f64[10]", 2.4},
    {"lstsq f32[1000000,10] f32[1000000]", 2.4},
    {"lstsq f32[10000000,10] f32[10000000]", 4.8}, /* in double */
    {"lstsq c128[1000000,100] c128[1000000,3]", 1.5},
    {"lstsq f64[5000000,300] f64[5000000]", 1.3},
    {"pinv f64[10000000,10]", 3.3},
    {"qr f64[10000000,10]", 1.1},
    {"svd f64[10000000,10] full=false", 2.1},
    {"svd f64[8,1000000,10] full=false", 3.3},
    {"eigh f64[100000,3,3]", 12},
};

static lad_tensor placed(lad_exec *x, lad_tensor tensor)
{
    tensor.data = lad_exec_take(x, 1, lad_tensor_size(&tensor));
    return tensor;
}

static size_t scratch_bytes(const lad_dispatcher *dispatcher, test_job *job)
{
    const lad_plan *plan = &job->plan;
    lad_exec x = lad_exec_dry_run(dispatcher, &job->err);
    lad_slice_input inputs[LAD_MAX_NAMED_INPUTS];
    lad_slice slice = {.plan = plan,
                       .inputs = inputs,
                       .count = plan->batch_count,
                       .info = lad_exec_take(&x, plan->batch_count, sizeof(int32_t))};
    memcpy(slice.batch_shape, plan->batch_shape, sizeof slice.batch_shape);
    for (int i = 0; i < plan->input_count; i++)
        inputs[i] = (lad_slice_input){.tensor = placed(&x, plan->inputs[i].tensor)};
    for (int o = 0; o < plan->output_count; o++)
        slice.outputs[o] = placed(&x, plan->outputs[o].tensor);
    const size_t operand_bytes = x.used;
    lad_composition_of(plan->op)->run(&x, &slice);
    ck_assert_msg(x.status == LAD_OK, "%s", job->err.message);
    return x.peak - operand_bytes;
}

START_TEST(scratch_is_in_proportion_to_the_input)
{
    void *module = dlopen(SIMULATED_MODULE, RTLD_NOW);
    ck_assert_msg(module != NULL, "%s", dlerror());
    lad_dispatcher dispatcher = {.backend = dlsym(module, LAD_MODULE_SYMBOL)};
    lad_backend_device *device;
    test_job job;
    ck_assert_msg(job_plan(&job, jobs[_i].job) == LAD_OK, "%s", job.err.message);
    ck_assert_int_eq(dispatcher.backend->open_device(0, &device, &(lad_device_facts){0}, &job.err), LAD_OK);
    ck_assert_int_eq(dispatcher.backend->open_context(device, (lad_context_options){.threads = 1},
                                                      &dispatcher.context, &job.err),
                     LAD_OK);

    const double times =
        (double)scratch_bytes(&dispatcher, &job) / (double)lad_tensor_size(&job.plan.inputs[0].tensor);
    dispatcher.backend->close_context(dispatcher.context);
    dispatcher.backend->close_device(device);
    ck_assert_msg(times <= jobs[_i].most, "%s takes %.2f times its input", jobs[_i].job, times);
}
END_TEST

Suite *test_suite(void)
{
    TCase *scratch = tcase_create("scratch");
    tcase_add_loop_test(scratch, scratch_is_in_proportion_to_the_input, 0, LAD_COUNT_OF(jobs));
    Suite *suite = suite_create("workspaces on a GPU");
    suite_add_tcase(suite, scratch);
    return suite;
}
