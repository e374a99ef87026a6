#include "client/blas/exchange.h"

#include "client/lib/request.h"

#include <math.h>

/* An answer tells of the queues too, so it is used only so long, and for so many round trips more. */
#define ANSWER_LIFE_NS 1e9
#define ANSWER_LIFE_ROUND_TRIPS 100

#define EACH_STEP(step, plan)                         \
    for (const lad_blas_step *(step) = (plan)->steps; \
         (step) < (plan)->steps + LAD_BLAS_MAX_STEPS && (step)->op; (step)++)
#define EACH_ARRAY(array, list)                                                                           \
    for (const lad_blas_array *(array) = (list); (array) < (list) + LAD_BLAS_MAX_ARRAYS && (array)->rank; \
         (array)++)

enum { ALIGNMENT = 64, MAX_OUTPUTS = LAD_BLAS_MAX_STEPS * LAD_BLAS_MAX_ARRAYS };

/* Where the first of two steps leaves its outputs. */
static const char *const factor_names[LAD_BLAS_MAX_ARRAYS] = {"first", "second", "third"};

typedef struct exchange {
    lad_conn *conn;
    char *room; /* what is not yet used of it */
    bool is_shared;
    lad_job *jobs[MAX_OUTPUTS + 1];
    size_t job_count;
    struct arrival {
        const lad_blas_array *array;
        char *packed;
    } arrivals[MAX_OUTPUTS];
    size_t arrival_count;
    lad_error failure; /* the first */
} exchange;

static lad_tensor tensor_of(const lad_blas_array *array, void *data)
{
    return (lad_tensor){array->dtype, LAD_COL_MAJOR, array->rank, {array->rows, array->columns}, data};
}

static size_t room_for(const lad_blas_array *array)
{
    const lad_tensor tensor = tensor_of(array, NULL);
    return (lad_tensor_bytes(&tensor) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

size_t lad_blas_plan_bytes(const lad_blas_plan *plan)
{
    size_t bytes = 0;
    EACH_STEP (step, plan) {
        EACH_ARRAY (input, step->inputs)
            bytes += room_for(input);
        EACH_ARRAY (output, step->outputs)
            bytes += room_for(output);
    }
    return bytes;
}

typedef enum direction { PACK, UNPACK } direction;

/* Neither reads nor writes the caller's padding or unused triangle. Packing puts zeros for the latter. */
static void copy(const lad_blas_array *array, char *packed, direction way)
{
    const size_t size = lad_dtype_bytes(array->dtype), rows = (size_t)array->rows;
    const lad_blas_part part = array->part;
    for (size_t j = 0; j < (size_t)array->columns; j++, packed += rows * size) {
        const size_t first = part == LAD_BLAS_LOWER ? j : part == LAD_BLAS_BELOW_DIAGONAL ? j + 1 : 0;
        const size_t end = part == LAD_BLAS_UPPER ? j + 1 : part == LAD_BLAS_ABOVE_DIAGONAL ? j : rows;
        char *theirs = (char *)array->data + (j * (size_t)array->stride + first) * size;
        if (way == UNPACK) {
            memcpy(theirs, packed + first * size, (end - first) * size);
            continue;
        }
        memset(packed, 0, first * size);
        memcpy(packed + first * size, theirs, (end - first) * size);
        memset(packed + end * size, 0, (rows - end) * size);
    }
}

static lad_tensor take_room(exchange *self, const lad_blas_array *array)
{
    const lad_tensor tensor = tensor_of(array, self->room);
    self->room += room_for(array);
    return tensor;
}

static void add_input(exchange *self, lad_request *request, const lad_blas_array *array)
{
    const bool goes_as_it_lies =
        !self->is_shared && array->part == LAD_BLAS_WHOLE && array->stride == array->rows;
    const lad_tensor tensor = goes_as_it_lies ? tensor_of(array, array->data) : take_room(self, array);
    if (!goes_as_it_lies)
        copy(array, tensor.data, PACK);
    lad_request_input(request, &tensor);
}

static void add_output(exchange *self, lad_request *request, const lad_blas_array *array)
{
    const lad_tensor tensor = take_room(self, array);
    self->arrivals[self->arrival_count++] = (struct arrival){array, tensor.data};
    lad_request_output(request, &tensor);
}

static void add_options(lad_request *request, const lad_blas_step *step, lad_dtype dtype)
{
    for (const lad_blas_option *option = step->options;
         option < step->options + LAD_BLAS_MAX_OPTIONS && option->key; option++) {
        if (option->choice)
            lad_request_option_string(request, option->key, option->choice);
        else if (!option->number)
            lad_request_option_bool(request, option->key, option->flag);
        else if (!lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
            lad_request_option_real(request, option->key, lad_blas_component(dtype, option->number, 0));
        else
            lad_request_option_complex(request, option->key, lad_blas_component(dtype, option->number, 0),
                                       lad_blas_component(dtype, option->number, 1));
    }
}

static void note(exchange *self, const lad_error *failure)
{
    /* A closed connection outranks what came before, since the link must not be used again. */
    if (self->failure.status == LAD_OK || failure->status == LAD_TIMED_OUT)
        self->failure = *failure;
}

/* Takes the request. */
static void submit(exchange *self, lad_request *request)
{
    lad_error failure;
    if (lad_submit(self->conn, request, &self->jobs[self->job_count], &failure) == LAD_OK)
        self->job_count++;
    else
        note(self, &failure);
    lad_request_free(request);
}

/* The step's first `factor_count` inputs are kept tensors. Its outputs are left to the caller. */
static lad_request *request_for(exchange *self, const lad_blas_step *step, lad_dtype dtype,
                                size_t factor_count)
{
    lad_request *request = lad_request_new(step->op);
    lad_request_check(request, true);
    for (size_t i = 0; i < factor_count; i++)
        lad_request_input_name(request, factor_names[i]);
    EACH_ARRAY (input, step->inputs)
        add_input(self, request, input);
    add_options(request, step, dtype);
    return request;
}

/* The factors of a solver stay in the daemon for its second step, and are fetched beside it. */
static void submit_plan(exchange *self, const lad_blas_plan *plan)
{
    const lad_blas_step *step = plan->steps;
    size_t factor_count = 0;
    if (step[1].op) {
        lad_request *factoring = request_for(self, step, plan->work.dtype, 0);
        EACH_ARRAY (factor, step->outputs)
            lad_request_keep(factoring, factor_names[factor_count++]);
        submit(self, factoring);
        step++;
    }
    lad_request *last = request_for(self, step, plan->work.dtype, factor_count);
    EACH_ARRAY (output, step->outputs)
        add_output(self, last, output);
    submit(self, last);
    for (size_t i = 0; i < factor_count; i++) {
        lad_request *get = lad_request_new_get(factor_names[i]);
        add_output(self, get, &plan->steps[0].outputs[i]);
        submit(self, get);
    }
    if (factor_count > 0)
        submit(self, lad_request_new_free(factor_names, factor_count));
}

lad_status lad_blas_exchange(lad_blas_link *link, const lad_blas_plan *plan, double timeout_ms,
                             lad_error *err)
{
    const size_t bytes = lad_blas_plan_bytes(plan);
    exchange self = {.conn = link->conn};
    self.room = lad_blas_link_room(link, bytes, &self.is_shared);
    if (!self.room)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate %zu bytes for a call's arrays", bytes);
    submit_plan(&self, plan);
    /* Even after a failure, since the daemon may write to the room until it has answered. */
    for (size_t i = 0; i < self.job_count; i++) {
        lad_error failure;
        if (lad_blas_link_wait(link, self.jobs[i], &timeout_ms, &failure) != LAD_OK)
            note(&self, &failure);
        lad_job_free(self.jobs[i]);
    }
    *err = self.failure;
    for (size_t i = 0; err->status == LAD_OK && i < self.arrival_count; i++)
        copy(self.arrivals[i].array, self.arrivals[i].packed, UNPACK);
    return err->status;
}

static void add_shapes(lad_request *request, const lad_blas_array *arrays)
{
    EACH_ARRAY (array, arrays)
        lad_request_add(request, LAD_ROLE_INPUT, NULL,
                        (lad_item){.kind = LAD_ITEM_HEADER, .tensor = tensor_of(array, NULL)});
}

static lad_status ask_anew(lad_blas_link *link, const lad_blas_plan *plan, double *daemon_ns, lad_error *err)
{
    static const char *const phases[] = {"queue", "transfer", "compute"};
    bool is_this_cpu = link->is_local;
    *daemon_ns = 0;
    EACH_STEP (step, plan) {
        lad_request *request = lad_request_of_method(LAD_METHOD_ESTIMATE);
        lad_request_argument_string(request, "op", step->op);
        if (step > plan->steps)
            add_shapes(request, plan->steps[0].outputs);
        add_shapes(request, step->inputs);
        add_options(request, step, plan->work.dtype);
        lad_job *job;
        const lad_status status = lad_blas_link_call(link, request, &job, err);
        if (status == LAD_OK) {
            const lad_value *times = lad_value_find(lad_job_value(job), "time_us");
            const char *device = lad_value_string(lad_value_find(lad_job_value(job), "device"));
            for (size_t i = 0; i < LAD_COUNT_OF(phases); i++)
                *daemon_ns += 1e3 * lad_value_real(lad_value_find(times, phases[i]));
            is_this_cpu &= device && strcmp(device, "cpu") == 0;
        }
        lad_job_free(job);
        LAD_TRY(status);
    }
    if (is_this_cpu && lad_blas_library_is_tuned())
        *daemon_ns = INFINITY;
    return LAD_OK;
}

lad_status lad_blas_ask(lad_blas_link *link, const lad_blas_plan *plan, double *daemon_ns, lad_error *err)
{
    /* Calls are alike if their flops and their bytes agree to within a fifth. */
    const lad_blas_work *work = &plan->work;
    const uint64_t key = (uint64_t)work->kind << 48 | (uint64_t)work->dtype << 32 |
                         (uint64_t)(4 * log2(1 + lad_blas_flops(work))) << 16 |
                         (uint64_t)(4 * log2((double)lad_blas_plan_bytes(plan)));
    lad_blas_answer *answer =
        &link->answers[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LAD_BLAS_ANSWER_BITS)];
    if (answer->key != key || lad_clock_ns() >= answer->until_ns) {
        LAD_TRY(ask_anew(link, plan, daemon_ns, err));
        const double life_ns = ANSWER_LIFE_NS + ANSWER_LIFE_ROUND_TRIPS * link->route.round_trip_ns;
        *answer = (lad_blas_answer){key, *daemon_ns, lad_clock_ns() + (uint64_t)life_ns};
    }
    *daemon_ns = answer->daemon_ns;
    return LAD_OK;
}
