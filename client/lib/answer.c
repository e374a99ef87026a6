#include "client/lib/answer.h"

#include "protocol/tensor.h"
#include "protocol/wire/decode.h"

#include <inttypes.h>

/* Far more than any op gives. It bounds what a reply can make us allocate. */
enum { MOST_OUTPUTS = 1024 };

const lad_extra_kind lad_extra_kinds[LAD_EXTRA_COUNT] = {
    {"info", LAD_I32}, {"residual", LAD_F64}, {"rcond", LAD_F64}, {"jitter", LAD_F64}};

static lad_status read_header(const msgpack_object *source, const char *what, lad_tensor *tensor,
                              lad_error *err)
{
    lad_error cause;
    *tensor = (lad_tensor){0};
    if (lad_decode_tensor_header(source, tensor, &cause) != LAD_OK)
        return LAD_MALFORMED(err, "%s: %s", what, cause.message);
    return LAD_OK;
}

static lad_status read_data(const msgpack_object *source, const char *what, lad_tensor *tensor,
                            lad_error *err)
{
    const lad_value *data = lad_value_of(lad_map_find(source, "data"));
    if (!lad_value_string(data) || lad_value_count(data) != lad_tensor_size(tensor))
        return LAD_MALFORMED(err, "%s of %s %s lacks its %zu bytes of data", what,
                             lad_dtype_label(tensor->dtype), LAD_SHAPE_TEXT(tensor), lad_tensor_size(tensor));
    tensor->data = (void *)lad_value_string(data);
    return LAD_OK;
}

static lad_status match_buffer(const lad_tensor *output, const lad_tensor *buffer, size_t index,
                               lad_error *err)
{
    if (!lad_tensors_match(output, buffer))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "output %zu is %s %s, but its buffer is %s %s", index,
                        lad_dtype_label(output->dtype), LAD_SHAPE_TEXT(output),
                        lad_dtype_label(buffer->dtype), LAD_SHAPE_TEXT(buffer));
    if (output->layout != buffer->layout && !lad_tensor_layouts_agree(output))
        return LAD_MALFORMED(err, "output %zu is not in the layout that was asked for", index);
    return LAD_OK;
}

/* True if the tensor has a name in the place of its data. */
static bool note_spill(const lad_job *job, const msgpack_object *source, lad_tensor *tensor,
                       lad_answer *answer)
{
    const bool may_spill = !job->streams && (job->method == LAD_METHOD_RUN || job->method == LAD_METHOD_GET);
    const char *name = may_spill ? lad_value_string(lad_value_of(lad_map_find(source, "spilled"))) : NULL;
    if (!name || answer->spill_count == LAD_COUNT_OF(answer->spills))
        return false;
    answer->spills[answer->spill_count++] = (lad_spill){name, tensor};
    return true;
}

/* Long data has landed in its buffer already, but for an item's. */
static void move_to_buffer(lad_tensor *output, void *buffer)
{
    if (output->data && output->data != buffer && lad_tensor_size(output) > 0)
        memcpy(buffer, output->data, lad_tensor_size(output));
    output->data = buffer;
}

static lad_status read_output(const lad_job *job, const msgpack_object *source, size_t index, bool has_data,
                              lad_answer *answer, lad_error *err)
{
    const lad_destination *destination = lad_job_destination(job, index);
    lad_tensor *output = &answer->outputs[index];
    LAD_TRY(read_header(source, "an output", output, err));
    if (destination->kind == LAD_TO_BUFFER)
        LAD_TRY(match_buffer(output, &destination->buffer, index, err));
    if (!has_data)
        return LAD_OK;
    if (!destination->by_reference && !note_spill(job, source, output, answer))
        LAD_TRY(read_data(source, "an output", output, err));
    if (destination->kind == LAD_TO_BUFFER)
        move_to_buffer(output, destination->buffer.data);
    return LAD_OK;
}

static lad_status read_piece(const lad_tensor *buffer, const msgpack_object *root, lad_error *err)
{
    lad_tensor piece = *buffer;
    LAD_TRY(read_data(root, "a piece", &piece, err));
    move_to_buffer(&piece, buffer->data);
    return LAD_OK;
}

static lad_status read_extra(const lad_job *job, const msgpack_object *source, size_t e, lad_tensor *extra,
                             lad_answer *answer, lad_error *err)
{
    const char *name = lad_extra_kinds[e].name;
    LAD_TRY(read_header(source, name, extra, err));
    if (extra->dtype != lad_extra_kinds[e].dtype)
        return LAD_MALFORMED(err, "%s is not %s", name, lad_dtype_label(lad_extra_kinds[e].dtype));
    /* At the end of a stream, which has handed them over already, they come only if they fit. */
    if (job->streams && lad_map_find(source, "data") == NULL)
        return LAD_OK;
    return note_spill(job, source, extra, answer) ? LAD_OK : read_data(source, name, extra, err);
}

static lad_status read_extras(const lad_job *job, lad_answer *answer, lad_error *err)
{
    /* Unrolled, each key is a literal. */
#pragma GCC unroll 4
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++) {
        const msgpack_object *source = lad_map_find(answer->root, lad_extra_kinds[e].name);
        if (source)
            LAD_TRY(read_extra(job, source, e, &answer->extras[e], answer, err));
    }
    return LAD_OK;
}

/* The tensors of a list. Those that are not kept have data if `sent`. */
static lad_status read_results(const lad_job *job, const msgpack_object *list, bool sent, lad_answer *answer,
                               lad_error *err)
{
    for (size_t i = 0; list && i < answer->output_count; i++) {
        const msgpack_object *source = &list->via.array.ptr[i];
        const bool is_kept = lad_job_destination(job, i)->kind == LAD_TO_NAME;
        const bool has_data = is_kept ? lad_map_find(source, "data") != NULL : sent;
        LAD_TRY(read_output(job, source, i, has_data, answer, err));
    }
    return LAD_OK;
}

static lad_status check_places(const lad_job *job, const lad_answer *answer, lad_error *err)
{
    if (job->destination_count <= answer->output_count)
        return LAD_OK;
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the request has places for %zu outputs, but the %s gave %zu",
                    job->destination_count, job->method == LAD_METHOD_RUN ? "op" : "channel",
                    answer->output_count);
}

static lad_status read_reply(const lad_job *job, lad_answer *answer, lad_error *err)
{
    if (job->method == LAD_METHOD_GET_PIECE)
        return read_piece(&job->destinations[0].buffer, answer->root, err);
    if (job->method != LAD_METHOD_RUN)
        return answer->output_count == 0
                   ? LAD_OK
                   : read_output(job, answer->root, 0, job->method == LAD_METHOD_GET, answer, err);
    if (!lad_value_is_text(lad_map_find(answer->root, "device")))
        return LAD_MALFORMED(err, "it names no device");
    LAD_TRY(check_places(job, answer, err));
    LAD_TRY(read_results(job, lad_map_find(answer->root, "outputs"), !job->streams, answer, err));
    return read_extras(job, answer, err);
}

static lad_status read_item(const lad_job *job, lad_answer *answer, lad_error *err)
{
    LAD_TRY(check_places(job, answer, err));
    LAD_TRY(read_results(job, lad_map_find(answer->root, "tensors"), true, answer, err));
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++) {
        const msgpack_object *list = lad_map_find(answer->root, lad_extra_kinds[e].name);
        if (list && list->type != MSGPACK_OBJECT_ARRAY)
            return LAD_MALFORMED(err, "%s is no list", lad_extra_kinds[e].name);
        for (size_t step = 0; step < answer->step_count; step++) {
            lad_tensor *extra = &answer->step_extras[step * LAD_EXTRA_COUNT + e];
            extra->data = NULL;
            if (list && step < list->via.array.size && list->via.array.ptr[step].type != MSGPACK_OBJECT_NIL)
                LAD_TRY(read_extra(job, &list->via.array.ptr[step], e, extra, answer, err));
        }
    }
    return LAD_OK;
}

static bool spans(const lad_tensor *tensor, int64_t matrices)
{
    return tensor->rank > 0 && tensor->shape[0] == matrices;
}

/* Callers copy a slice to its offset, so gaps, overlaps and ragged slices must not reach them. */
static lad_status read_slice(const lad_job *job, lad_answer *answer, lad_error *err)
{
    const lad_value *offset = lad_value_of(lad_map_find(answer->root, "offset"));
    if (lad_value_type_of(offset) != LAD_VALUE_INT || lad_value_int(offset) != job->progress.matrices_done)
        return LAD_MALFORMED(err, "the slice at offset %" PRId64 " did not come next",
                             job->progress.matrices_done);
    const msgpack_object *list = lad_map_find(answer->root, "tensors");
    for (size_t i = 0; list && i < answer->output_count; i++) {
        const msgpack_object *source = &list->via.array.ptr[i];
        const lad_destination *destination = lad_job_destination(job, i);
        LAD_TRY(read_header(source, "an output", &answer->outputs[i], err));
        if (destination->kind != LAD_TO_NAME && !destination->by_reference)
            LAD_TRY(read_data(source, "an output", &answer->outputs[i], err));
    }
    LAD_TRY(read_extras(job, answer, err));
    const int64_t matrices = answer->outputs[0].shape[0];
    bool even = matrices <= INT64_MAX - job->progress.matrices_done;
    for (size_t i = 0; i < answer->output_count; i++)
        even = even && spans(&answer->outputs[i], matrices);
    for (size_t i = 0; i < LAD_EXTRA_COUNT; i++)
        even = even && (!answer->extras[i].data || spans(&answer->extras[i], matrices));
    return even ? LAD_OK : LAD_MALFORMED(err, "the tensors of a slice do not share one batch dimension");
}

static LAD_INLINE lad_status count_tensors(const msgpack_object *map, const char *key, uint32_t least,
                                           size_t *count, lad_error *err)
{
    const msgpack_object *list = lad_map_find(map, key);
    if (!list || list->type != MSGPACK_OBJECT_ARRAY || list->via.array.size < least ||
        list->via.array.size > MOST_OUTPUTS)
        return LAD_MALFORMED(err, "it has no list of %" PRIu32 " to %d %s", least, MOST_OUTPUTS, key);
    *count = list->via.array.size;
    return LAD_OK;
}

typedef lad_status answer_reader(const lad_job *job, lad_answer *answer, lad_error *err);

static lad_status build(const lad_job *job, lad_recycler *recycler, const msgpack_object *object,
                        size_t output_count, size_t step_count, answer_reader *reader, lad_answer **out,
                        lad_error *err)
{
    const size_t tree_bytes = lad_value_room(object);
    lad_answer *answer =
        lad_recycler_take(recycler, sizeof *answer + tree_bytes +
                                        (output_count + step_count * LAD_EXTRA_COUNT) * sizeof(lad_tensor));
    if (!answer)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate an answer of %zu bytes", tree_bytes);
    answer->payloads = NULL;
    answer->output_count = output_count;
    answer->outputs = (void *)(answer->room + tree_bytes);
    answer->step_count = step_count;
    answer->step_extras = answer->outputs + output_count;
    answer->spill_count = 0;
    for (size_t i = 0; i < LAD_EXTRA_COUNT; i++)
        answer->extras[i].data = NULL;
    answer->root = lad_value_copy(object, answer->room);

    const lad_status status = reader(job, answer, err);
    if (status == LAD_OK)
        *out = answer;
    else
        lad_recycler_give(answer);
    return status;
}

lad_status lad_answer_of_reply(const lad_job *job, lad_recycler *recycler, const msgpack_object *result,
                               lad_answer **answer, lad_error *err)
{
    size_t output_count =
        job->method == LAD_METHOD_GET || job->method == LAD_METHOD_PUT || job->method == LAD_METHOD_RESTORE;
    if (job->method == LAD_METHOD_RUN)
        LAD_TRY(count_tensors(result, "outputs", 1, &output_count, err));
    return build(job, recycler, result, output_count, 0, read_reply, answer, err);
}

lad_status lad_answer_of_slice(const lad_job *job, lad_recycler *recycler, const msgpack_object *outfeed,
                               lad_answer **answer, lad_error *err)
{
    size_t output_count;
    LAD_TRY(count_tensors(outfeed, "tensors", 1, &output_count, err));
    return build(job, recycler, outfeed, output_count, 0, read_slice, answer, err);
}

lad_status lad_answer_of_item(const lad_job *job, lad_recycler *recycler, const msgpack_object *outfeed,
                              lad_answer **answer, lad_error *err)
{
    size_t output_count, step_count = 0;
    LAD_TRY(count_tensors(outfeed, "tensors", 0, &output_count, err));
    for (size_t e = 0; e < LAD_EXTRA_COUNT && step_count == 0; e++)
        if (lad_map_find(outfeed, lad_extra_kinds[e].name))
            LAD_TRY(count_tensors(outfeed, lad_extra_kinds[e].name, 0, &step_count, err));
    return build(job, recycler, outfeed, output_count, step_count, read_item, answer, err);
}

void lad_answer_free(lad_answer *answer)
{
    if (answer)
        lad_block_free(answer->payloads);
    lad_recycler_give(answer);
}
