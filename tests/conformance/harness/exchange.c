#include "tests/conformance/harness/exchange.h"

#include "tests/conformance/harness/target.h"

#include <inttypes.h>
#include <string.h>

static const char *const names[MAX_INPUTS + MAX_OUTPUTS] = {"in0", "in1",  "in2",  "in3", "in4",
                                                            "in5", "out0", "out1", "out2"};

/* The tensor that `x` is a view of, lying as the operand's does. Sets the view's offset and strides. */
static array embedded(const operand *input, array x, int64_t *offset, int64_t *strides)
{
    dims shape = x.shape;
    shape.at[shape.rank - 1]++;
    const array whole = array_new(x.dtype, shape);
    *offset = 0;
    for (int64_t d = shape.rank - 1, step = 1; d >= 0; step *= shape.at[d--]) {
        strides[d] = d == input->reversed_axis ? -step : step;
        *offset += d == input->reversed_axis ? (shape.at[d] - 1) * step : 0;
    }
    for (int64_t i = 0, position[LAD_MAX_RANK]; i < x.count; i++) {
        dims_unravel(x.shape, i, position);
        int64_t at = *offset;
        for (int d = 0; d < shape.rank; d++)
            at += position[d] * strides[d];
        whole.at[at] = x.at[i];
    }
    return whole;
}

static array whole_of(const operand *input, array x)
{
    return input->is_view && x.at ? embedded(input, x, &(int64_t){0}, (int64_t[LAD_MAX_RANK]){0}) : x;
}

static void choose_delivery(trial *t, int index, bool keeping)
{
    operand *input = &t->inputs[index];
    for (const operand *twin = t->inputs; twin < input; twin++)
        if (twin->x.at == input->x.at && twin->name) {
            input->layout = twin->layout;
            input->sent = twin->sent;
            input->home = twin->home;
            input->name = twin->name;
            input->is_view = twin->is_view;
            input->reversed_axis = twin->reversed_axis;
            return;
        }
    if (input->sent == BARE_NUMBER || !keeping || one_in(t, 3))
        return;
    input->name = names[index];
    input->sent = one_in(t, 2) ? PUT : MADE_ON_DEVICE;
    input->home = one_in(t, 2) ? t->device : target.devices[draw(t, target.present)];
    input->is_view = input->x.shape.rank > 0 && t->extent->weight <= MEDIUM && one_in(t, 3);
    input->reversed_axis = input->is_view ? draw(t, 2 * input->x.shape.rank) : 0;
}

void choose_transport(trial *t)
{
    const bool keeping = !t->streamed && one_in(t, 2);
    for (int i = 0; i < t->input_count; i++) {
        t->inputs[i].layout = t->inputs[i].x.shape.rank >= 2 ? cross(t, 2) : draw(t, 2);
        choose_delivery(t, i, keeping);
    }
    if (t->subject->traits & UPDATES && t->output_count > 0) {
        t->outputs[0].expected.x = whole_of(&t->inputs[0], t->outputs[0].expected.x);
        t->outputs[0].unit = whole_of(&t->inputs[0], t->outputs[0].unit);
    }
    t->layout = cross(t, 2);
    if (t->extent->weight <= MEDIUM)
        t->streamed = t->subject->traits & STREAMS && one_in(t, 8);
    if (t->streamed || !keeping)
        return;
    for (int i = 0; i < t->output_count && i < MAX_OUTPUTS; i++)
        t->outputs[i].expected.name = one_in(t, 2) ? names[MAX_INPUTS + i] : NULL;
    /* Rebinding an input's name leaves the job as its only holder, free to work in place. */
    if (t->input_count > 0 && t->output_count > 0 && one_in(t, 2)) {
        const char *rebound = t->inputs[draw(t, t->input_count)].name;
        t->outputs[draw(t, t->output_count)].expected.name = rebound;
    }
}

/* Takes the request. */
static lad_status call(lad_request *request, lad_job **job, lad_error *err)
{
    const lad_status status = lad_run(target.conn, request, job, err);
    lad_request_free(request);
    return status;
}

static void keep_input(trial *t, const operand *input, const lad_tensor *tensor)
{
    lad_request *request;
    if (input->sent == PUT) {
        request = lad_request_new_put(input->name, tensor);
    } else {
        request = lad_request_new("cast");
        lad_request_input(request, tensor);
        lad_request_option_string(request, "dtype", dtypes[tensor->dtype].name);
        lad_request_device(request, input->home);
        lad_request_keep(request, input->name);
    }
    const lad_status status = call(request, NULL, &t->outcome);
    require(t, status == LAD_OK, "keeping an input: %s: %s", lad_status_name(status), t->outcome.message);
}

static void send_input(trial *t, lad_request *request, const operand *input)
{
    int64_t offset = 0, strides[LAD_MAX_RANK];
    const lad_tensor tensor =
        array_pack(input->is_view ? embedded(input, input->x, &offset, strides) : input->x, input->layout);
    if (input->is_view) {
        keep_input(t, input, &tensor);
        lad_request_input_view(request, input->name, offset, tensor.rank, input->x.shape.at, strides);
    } else if (input->name) {
        keep_input(t, input, &tensor);
        lad_request_input_name(request, input->name);
    } else if (input->sent == INLINE) {
        lad_request_input(request, &tensor);
    } else if (!is_floating(tensor.dtype)) {
        lad_request_input_int(request, (int64_t)creal(*input->x.at) + (int64_t)cimag(*input->x.at));
    } else if (cimag(*input->x.at) != 0) {
        lad_request_input_complex(request, creal(*input->x.at), cimag(*input->x.at));
    } else {
        lad_request_input_real(request, creal(*input->x.at));
    }
}

static void send_option(lad_request *request, const option *setting)
{
    const char *key = setting->key;
    switch (setting->kind) {
    case FLAG:
        lad_request_option_bool(request, key, setting->number != 0);
        break;
    case INTEGER:
        lad_request_option_int(request, key, setting->integers[0]);
        break;
    case NUMBER:
        if (cimag(setting->number) != 0)
            lad_request_option_complex(request, key, creal(setting->number), cimag(setting->number));
        else
            lad_request_option_real(request, key, creal(setting->number));
        break;
    case WORD:
        lad_request_option_string(request, key, setting->word);
        break;
    case INTEGERS:
        lad_request_option_ints(request, key, setting->integers, (size_t)setting->count);
        break;
    case RANGES:
        lad_request_option_ranges(request, key, setting->integers, (size_t)setting->count / 2);
        break;
    }
}

static bool has_form(trial *t, const char *what, const lad_tensor *tensor, lad_dtype dtype, dims shape)
{
    if (!tensor)
        return require(t, false, "%s is missing", what);
    return require(t, tensor->dtype == dtype && dims_equal(tensor_dims(tensor), shape),
                   "%s is %s%s, not %s%s", what, dtypes[tensor->dtype].name, dims_text(tensor_dims(tensor)),
                   dtypes[dtype].name, dims_text(shape));
}

/* Copies a tensor that should have the given shape into a whole array, from element `start` on. */
static void land(trial *t, const char *what, const lad_tensor *tensor, dims shape, array whole, int64_t start)
{
    if (!has_form(t, what, tensor, whole.dtype, shape) || dims_count(shape) == 0 ||
        !require(t, tensor->data != NULL, "%s has no data", what))
        return;
    const array part = array_unpack(tensor);
    memcpy(whole.at + start, part.at, (size_t)part.count * sizeof(value));
}

static void land_output(trial *t, const lad_tensor *tensor, dims shape, int batch_rank, array whole,
                        int64_t start)
{
    land(t, "an output", tensor, shape, whole, start);
    /* A batch of vectors holds no matrix that a layout could be asked of. */
    require(t, !tensor || tensor->rank - batch_rank < 2 || tensor->layout == t->layout,
            "an output has the other layout");
}

static void land_notes(trial *t, const lad_job *job, dims batch, int64_t start)
{
    if (lad_job_info(job))
        land(t, "info", lad_job_info(job), batch, t->info, start);
    for (report kind = 0; kind < REPORT_COUNT; kind++) {
        const lad_tensor *tensor = lad_job_report(job, report_names[kind]);
        if (t->reports[kind].at)
            land(t, report_names[kind], tensor, batch, t->reports[kind], start);
        else
            require(t, !tensor, "%s was not asked for", report_names[kind]);
    }
}

typedef struct stream {
    trial *t;
    int64_t matrices;
} stream;

static void land_slice(void *context, int64_t offset, const lad_job *slice)
{
    stream *so_far = context;
    trial *t = so_far->t;
    const lad_tensor *first = lad_job_output(slice, 0);
    const int64_t count = first && first->rank > 0 ? first->shape[0] : -1;
    if (!require(t, offset == so_far->matrices && count >= 0 && offset + count <= dims_count(t->batch),
                 "a slice of %" PRId64 " at %" PRId64 " follows %" PRId64, count, offset, so_far->matrices))
        return;
    for (int i = 0; i < t->output_count; i++) {
        const operand *whole = &t->outputs[i].expected;
        dims shape = DIMS(count);
        for (int axis = t->batch.rank; axis < whole->x.shape.rank; axis++)
            shape = dims_append(shape, whole->x.shape.at[axis]);
        land_output(t, lad_job_output(slice, (size_t)i), shape, 1, t->outputs[i].got,
                    offset * whole->rows * whole->cols);
    }
    land_notes(t, slice, (dims)DIMS(count), offset);
    so_far->matrices += count;
    t->slices++;
}

static lad_request *build_request(trial *t, stream *slices)
{
    lad_request *request = lad_request_new(t->subject->op);
    for (int i = 0; i < t->input_count; i++)
        send_input(t, request, &t->inputs[i]);
    for (int i = 0; i < t->option_count; i++)
        send_option(request, &t->options[i]);
    for (int i = 0; i < t->output_count; i++)
        if (t->outputs[i].expected.name)
            lad_request_keep(request, t->outputs[i].expected.name);
        else
            lad_request_output(request, NULL);
    lad_request_device(request, t->device);
    if (t->layout != LAD_ROW_MAJOR)
        lad_request_layout(request, t->layout);
    if (t->check != CHECK_BY_DEFAULT)
        lad_request_check(request, t->check == CHECKED);
    if (t->streamed)
        lad_request_stream(request, land_slice, slices);
    return request;
}

/* Reads a kept tensor, which should be there or else be bound to the given error. */
static void fetch(trial *t, const char *name, lad_status expected, array into)
{
    lad_request *request = lad_request_new_get(name);
    lad_request_layout(request, t->layout);
    lad_job *job;
    lad_error err = {0};
    const lad_status status = call(request, &job, &err);
    if (require(t, status == expected, "getting %s gave %s: %s", name, lad_status_name(status),
                err.message) &&
        job)
        land_output(t, lad_job_output(job, 0), into.shape, 0, into, 0);
    lad_job_free(job);
}

static void land_reply(trial *t, const lad_job *job, const stream *slices)
{
    const char *device = lad_job_device(job);
    require(t, device && strcmp(device, t->device) == 0, "it ran on %s", device ? device : "no device");
    if (!require(t, lad_job_output_count(job) == (size_t)t->output_count, "there are %zu outputs",
                 lad_job_output_count(job)))
        return;
    for (int i = 0; i < t->output_count; i++) {
        const lad_tensor *tensor = lad_job_output(job, (size_t)i);
        const array got = t->outputs[i].got;
        if (!t->streamed && !t->outputs[i].expected.name)
            land_output(t, tensor, got.shape, t->batch.rank, got, 0);
        else if (has_form(t, "a kept or streamed output", tensor, got.dtype, got.shape))
            require(t, !tensor->data, "a kept or streamed output came with data");
    }
    if (t->streamed)
        require(t, slices->matrices == dims_count(t->batch), "only %" PRId64 " matrices were streamed",
                slices->matrices);
    else
        land_notes(t, job, t->batch, 0);
}

static void verify_unchanged(trial *t, const operand *input)
{
    for (int i = 0; i < t->output_count; i++)
        if (t->outputs[i].expected.name == input->name)
            return;
    const array before = whole_of(input, input->x), now = array_new(before.dtype, before.shape);
    fetch(t, input->name, LAD_OK, now);
    for (int64_t i = 0; i < now.count; i++)
        require(t, same_value(now.at[i], before.at[i]), "element %" PRId64 " of the kept %s changed", i,
                input->name);
}

static void visit_kept(trial *t)
{
    bool any = false;
    for (int i = 0; i < t->output_count; i++)
        if (t->outputs[i].expected.name) {
            fetch(t, t->outputs[i].expected.name, t->outcome.status, t->outputs[i].got);
            any = true;
        }
    for (int i = 0; i < t->input_count; i++)
        if (t->inputs[i].name) {
            verify_unchanged(t, &t->inputs[i]);
            any = true;
        }
    if (any)
        require(t, call(lad_request_new_free(names, MAX_INPUTS + MAX_OUTPUTS), NULL, NULL) == LAD_OK,
                "the names could not be freed");
}

static void make_room(trial *t)
{
    static const char *const asked_by[REPORT_COUNT] = {"verify", "condition", "jitter"};
    for (int i = 0; i < t->output_count; i++)
        t->outputs[i].got = array_new(t->outputs[i].expected.x.dtype, t->outputs[i].expected.x.shape);
    t->info = array_new(LAD_I32, t->batch);
    for (report kind = 0; kind < REPORT_COUNT; kind++)
        if (flag_is_on(t, asked_by[kind]))
            t->reports[kind] = array_new(LAD_F64, t->batch);
}

void exchange(trial *t)
{
    stream slices = {t, 0};
    lad_job *job;
    make_room(t);
    const lad_status status = call(build_request(t, &slices), &job, &t->outcome);
    if (status == LAD_OK && t->refusal == LAD_OK)
        land_reply(t, job, &slices);
    lad_job_free(job);
    require(t, status == t->refusal, "the outcome is not %s but %s: %s", lad_status_name(t->refusal),
            lad_status_name(status), t->outcome.message);
    if (status != LAD_TIMED_OUT)
        visit_kept(t);
}
