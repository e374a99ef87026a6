#include "tests/sim/libraries/job.h"

#include "protocol/half.h"
#include "tests/sim/core/blocks.h"
#include "tests/sim/core/garbage.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

typedef struct deferred_job {
    sim_job job;
    int device, spoiled; /* an operand's index, or -1 */
    char host_signature;
} deferred_job;

sim_operand sim_matrix(const char *name, sim_access access, sim_type type, const void *data, int64_t rows,
                       int64_t columns, int64_t ld)
{
    return (sim_operand){name, access, type, data, rows, columns, ld, ld * columns, false};
}

sim_operand sim_vector(const char *name, sim_access access, sim_type type, const void *data, int64_t length)
{
    return sim_matrix(name, access, type, data, length, 1, length);
}

sim_operand sim_indirect(sim_operand operand)
{
    operand.indirect = true;
    return operand;
}

void *sim_scratch(sim_type type, int64_t elements)
{
    const size_t bytes = (size_t)elements * sim_type_bytes(type) + 256;
    void *memory = malloc(bytes);
    if (!memory)
        sim_fatal("the simulator cannot allocate %zu bytes", bytes);
    return memory;
}

static bool is_half(sim_type type)
{
    return type == SIM_F16 || type == SIM_BF16;
}

static sim_type packed_type(const sim_operand *operand)
{
    return is_half(operand->type) ? SIM_S : operand->type;
}

void sim_destroy(const sim_operand *operand, void *packed)
{
    sim_scribble(packed, (size_t)(operand->rows * operand->columns) * sim_type_bytes(packed_type(operand)));
}

static int64_t item_elements(const sim_operand *operand)
{
    return (operand->columns - 1) * operand->ld + operand->rows;
}

static int check_alignment(const char *name, const void *address, size_t alignment)
{
    SIM_REQUIRE((uintptr_t)address % alignment == 0, "%s is not aligned to %zu bytes", name, alignment);
    return 0;
}

/* Items may lie one after another, or side by side within the columns. */
static bool items_overlap(const sim_operand *operand, int64_t count)
{
    const bool side_by_side =
        operand->stride >= operand->rows && (count - 1) * operand->stride + operand->rows <= operand->ld;
    return operand->stride < item_elements(operand) && !side_by_side;
}

static int check_shape(const sim_operand *operand, int64_t count)
{
    const char *name = operand->name;
    SIM_REQUIRE(operand->rows > 0 && operand->columns > 0,
                "%s is %ld x %ld: an empty call has left stale results", name, operand->rows,
                operand->columns);
    SIM_REQUIRE(operand->ld >= operand->rows && operand->ld <= INT32_MAX && operand->columns <= INT32_MAX,
                "%s is %ld x %ld, with the leading dimension %ld", name, operand->rows, operand->columns,
                operand->ld);
    if (count == 1 || operand->indirect)
        return 0;
    SIM_REQUIRE(operand->stride > 0, "%s has the stride %ld, which must be positive", name, operand->stride);
    SIM_REQUIRE(operand->access == SIM_READ || !items_overlap(operand, count), "the items of %s overlap",
                name);
    return 0;
}

int sim_job_check_shapes(const sim_job *job)
{
    SIM_REQUIRE(job->count >= 1 && job->count <= SIM_MAX_BATCH, "a batch of %ld is not from 1 to %d",
                job->count, SIM_MAX_BATCH);
    for (int i = 0; i < SIM_MAX_OPERANDS; i++)
        if (job->operands[i].access)
            SIM_TRY(check_shape(&job->operands[i], job->count));
    return 0;
}

int sim_read_scalar(const char *name, sim_type type, const void *h_from, void *to)
{
    SIM_TRY(sim_require_host_pointer(name, h_from));
    memcpy(to, h_from, sim_type_bytes(type));
    return 0;
}

static int check_memory(sim_queue *queue, const sim_operand *operand, int64_t count)
{
    const char *name = operand->name;
    if (operand->indirect) {
        SIM_TRY(check_alignment(name, operand->data, sizeof(void *)));
        return sim_use_device_memory(queue, name, operand->data, (size_t)count * sizeof(void *));
    }
    const size_t element_bytes = sim_type_bytes(operand->type);
    const int64_t elements = (count - 1) * operand->stride + item_elements(operand);
    SIM_TRY(sim_use_device_memory(queue, name, operand->data, (size_t)elements * element_bytes));
    return check_alignment(name, operand->data, element_bytes);
}

static int check_workspaces(sim_queue *queue, const sim_job *job)
{
    const sim_workspace *device = &job->device_workspace, *host = &job->host_workspace;
    SIM_REQUIRE(device->bytes >= device->needed, "short workspace: %zu bytes on the device, of %zu needed",
                device->bytes, device->needed);
    SIM_REQUIRE(host->bytes >= host->needed, "short workspace: %zu bytes on the host, of %zu needed",
                host->bytes, host->needed);
    if (device->needed) {
        SIM_TRY(sim_use_device_memory(queue, "the workspace", device->data, device->bytes));
        SIM_TRY(check_alignment("the workspace", device->data, sim_type_bytes(job->type)));
    }
    if (!host->needed)
        return 0;
    SIM_TRY(sim_require_host_pointer("the host workspace", host->data));
    sim_block *block = sim_block_at(host->data);
    return block ? sim_block_use(block, queue, "the host workspace", host->data, host->bytes) : 0;
}

static int check_pointer(const deferred_job *work, const sim_operand *operand, const void *address)
{
    const size_t element_bytes = sim_type_bytes(operand->type);
    SIM_TRY(sim_require_open(work->device, operand->name, address,
                             (size_t)item_elements(operand) * element_bytes));
    return check_alignment(operand->name, address,
                           work->job.pointer_alignment ? work->job.pointer_alignment : element_bytes);
}

static int check_pointer_array(const deferred_job *work, const sim_operand *operand)
{
    const void *const *pointers = operand->data;
    for (int64_t i = 0; i < work->job.count; i++) {
        SIM_TRY(check_pointer(work, operand, pointers[i]));
        SIM_REQUIRE(operand->access == SIM_READ || i == 0 || pointers[i] != pointers[i - 1],
                    "the items of %s overlap", operand->name);
    }
    return 0;
}

static bool is_filled_with(const sim_workspace *workspace, char byte)
{
    const char *bytes = workspace->data;
    return !workspace->needed || (*bytes == byte && memcmp(bytes, bytes + 1, workspace->needed - 1) == 0);
}

/* What can be known only once the stream has come this far. */
static int check_late(const deferred_job *work)
{
    const sim_job *job = &work->job;
    SIM_REQUIRE(is_filled_with(&job->host_workspace, work->host_signature),
                "the host workspace was freed or shared before the stream had finished with it");
    SIM_REQUIRE(!job->needs_zeroed_workspace || is_filled_with(&job->device_workspace, 0),
                "a workspace that is not zeroed has given wrong results");
    for (int i = 0; i < SIM_MAX_OPERANDS; i++)
        if (job->operands[i].access && job->operands[i].indirect)
            SIM_TRY(check_pointer_array(work, &job->operands[i]));
    return 0;
}

static char *item_address(const sim_operand *operand, int64_t item)
{
    if (operand->indirect)
        return ((char *const *)operand->data)[item];
    return (char *)operand->data + (size_t)(item * operand->stride) * sim_type_bytes(operand->type);
}

static void convert_halves(sim_type type, uint16_t *halves, float *floats, int64_t count, bool loading)
{
    for (int64_t i = 0; i < count; i++) {
        if (loading)
            floats[i] = type == SIM_F16 ? lad_f16_to_float(halves[i]) : lad_bf16_to_float(halves[i]);
        else
            halves[i] = type == SIM_F16 ? lad_f16_from_double(floats[i]) : lad_bf16_from_double(floats[i]);
    }
}

static void move_item(const sim_operand *operand, int64_t item, char *packed, bool loading)
{
    const size_t column_bytes = (size_t)operand->rows * sim_type_bytes(packed_type(operand));
    const size_t step = (size_t)operand->ld * sim_type_bytes(operand->type);
    char *const first = item_address(operand, item);
    for (size_t j = 0; j < (size_t)operand->columns; j++, packed += column_bytes) {
        char *column = first + j * step;
        if (is_half(operand->type))
            convert_halves(operand->type, (uint16_t *)column, (float *)packed, operand->rows, loading);
        else
            memcpy(loading ? packed : column, loading ? column : packed, column_bytes);
    }
}

/* An option 'L' or 'U' limits what is read to a triangle, and to the real parts of the diagonal. */
static bool input_is_finite(const sim_job *job, const sim_operand *operand, const void *packed)
{
    const bool lower = memchr(job->options, 'L', sizeof job->options),
               upper = memchr(job->options, 'U', sizeof job->options);
    for (int64_t j = 0; j < operand->columns; j++)
        for (int64_t i = lower ? j : 0; i < (upper ? j + 1 : operand->rows); i++) {
            const double complex value = sim_get(operand->type, packed, i + j * operand->rows);
            if (!isfinite(creal(value)) || (!isfinite(cimag(value)) && !((lower || upper) && i == j)))
                return false;
        }
    return true;
}

static bool load_item(const sim_job *job, int64_t item, void *const *packed)
{
    for (int i = 0; i < SIM_MAX_OPERANDS; i++) {
        const sim_operand *operand = &job->operands[i];
        if (operand->access == SIM_WRITE)
            sim_destroy(operand, packed[i]);
        if (!(operand->access & SIM_READ))
            continue;
        move_item(operand, item, packed[i], true);
        if (job->needs_finite_input && !input_is_finite(job, operand, packed[i])) {
            sim_lock();
            sim_violation("%s has a NaN or an Inf, on which the iteration need not end", operand->name);
            sim_unlock();
            return false;
        }
    }
    return true;
}

static void store_item(const deferred_job *work, int64_t item, void *const *packed)
{
    for (int i = 0; i < SIM_MAX_OPERANDS; i++) {
        const sim_operand *operand = &work->job.operands[i];
        const sim_type type = packed_type(operand);
        if (i == work->spoiled)
            sim_set(type, packed[i], 0, sim_get(type, packed[i], 0) * 2 + 3);
        if (operand->access & SIM_WRITE)
            move_item(operand, item, packed[i], false);
    }
}

static void run_items(const deferred_job *work)
{
    const sim_job *job = &work->job;
    void *packed[SIM_MAX_OPERANDS] = {0};
    for (int i = 0; i < SIM_MAX_OPERANDS; i++) {
        const sim_operand *operand = &job->operands[i];
        if (operand->access)
            packed[i] = sim_scratch(packed_type(operand), operand->rows * operand->columns);
    }
    for (int64_t item = job->count - 1; item >= 0 && load_item(job, item, packed); item--) {
        job->compute(job, packed);
        store_item(work, item, packed);
    }
    for (int i = 0; i < SIM_MAX_OPERANDS; i++)
        free(packed[i]);
}

static void run_job(void *args)
{
    const deferred_job *work = args;
    sim_lock();
    const int refused = check_late(work);
    sim_unlock();
    if (refused)
        return;
    /* Before and after, so that an input or an output which overlaps the workspace is lost. */
    const sim_workspace *workspace = &work->job.device_workspace;
    if (workspace->needed)
        sim_scribble(workspace->data, workspace->needed);
    const int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    run_items(work);
    omp_set_num_threads(threads);
    if (workspace->needed)
        sim_scribble(workspace->data, workspace->needed);
}

static int first_written(const sim_job *job)
{
    int index = 0;
    while (!(job->operands[index].access & SIM_WRITE))
        index++;
    return index;
}

int sim_job_submit(const void *handle, sim_kind kind, const sim_job *job)
{
    sim_object *object;
    sim_queue *queue;
    SIM_TRY(sim_handle_find(handle, kind, &object));
    SIM_TRY(sim_handle_queue(object, &queue));
    SIM_TRY(sim_job_check_shapes(job));
    deferred_job work = {.job = *job, .device = queue->device, .host_signature = (char)(0x80 | queue->id)};
    work.spoiled = sim_answers_wrongly(job->operands[first_written(job)].rows) ? first_written(job) : -1;
    if (object->handle.workspace) {
        /* cuBLAS may use all of it, but scribbling on megabytes for each call would be slow. */
        const size_t bytes = object->handle.workspace_bytes;
        work.job.device_workspace =
            (sim_workspace){object->handle.workspace, bytes, bytes < 512 ? bytes : 512};
    }
    for (int i = 0; i < SIM_MAX_OPERANDS; i++)
        if (job->operands[i].access)
            SIM_TRY(check_memory(queue, &job->operands[i], job->count));
    SIM_TRY(check_workspaces(queue, &work.job));
    SIM_REQUIRE(!job->needs_zeroed_workspace || is_filled_with(&job->host_workspace, 0),
                "the host workspace is not zeroed");
    /* Calls on one stream may share a host workspace, so the signature is the stream's. */
    if (job->host_workspace.needed)
        memset(job->host_workspace.data, work.host_signature, job->host_workspace.needed);
    *(deferred_job *)sim_queue_push(queue, run_job, sizeof work) = work;
    return 0;
}
