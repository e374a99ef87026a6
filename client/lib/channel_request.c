/* Building the requests that open and feed a channel. Ports and steps are packed as they are added. */
#include "client/lib/request.h"

lad_request *lad_request_new_channel(void)
{
    return lad_request_of_method(LAD_METHOD_OPEN);
}

lad_request *lad_request_new_item(void)
{
    return lad_request_of_method(LAD_METHOD_INFEED);
}

void lad_request_repeat(lad_request *item, int64_t times)
{
    if (lad_request_takes(item, LAD_METHOD_BIT(LAD_METHOD_INFEED), "repeat"))
        lad_request_argument_int(item, "repeat", times);
}

static void pack_extents(lad_outbox *out, const char *key, int rank, const int64_t *extents)
{
    lad_pack_string(out, key);
    if (!extents) {
        lad_pack_nil(out);
        return;
    }
    lad_pack_array(out, (size_t)rank);
    for (int d = 0; d < rank; d++) {
        if (extents[d] == LAD_ANY)
            lad_pack_nil(out);
        else
            lad_pack_int(out, extents[d]);
    }
}

static void add_port(lad_request *request, lad_item_role role, const char *name, const lad_port *port)
{
    if (!lad_request_takes(request, LAD_METHOD_BIT(LAD_METHOD_OPEN), "ports"))
        return;
    if (!name ||
        (port && ((unsigned)port->dtype >= LAD_DTYPE_COUNT || (unsigned)port->rank > LAD_MAX_RANK))) {
        lad_error_format(&request->error, LAD_INVALID_ARGUMENT,
                         "a port needs a name, and its declaration a known dtype and 0 to 8 dimensions");
        return;
    }
    lad_draft draft;
    lad_draft_init(&draft);
    lad_outbox *out = &draft.outbox;
    lad_pack_map(out, port ? 4 : 1);
    lad_pack_text(lad_pack_key(out, "name"), lad_text_of(name));
    if (port) {
        static const int64_t any[LAD_MAX_RANK] = {LAD_ANY, LAD_ANY, LAD_ANY, LAD_ANY,
                                                  LAD_ANY, LAD_ANY, LAD_ANY, LAD_ANY};
        lad_pack_string(lad_pack_key(out, "dtype"), lad_dtype_label(port->dtype));
        pack_extents(out, "shape", port->rank, port->shape ? port->shape : any);
        pack_extents(out, "max_shape", port->rank, port->max_shape);
    }
    lad_request_add_draft(request, role, &draft);
}

void lad_request_infeed(lad_request *channel, const char *name, const lad_port *declared)
{
    add_port(channel, LAD_ROLE_INFEED, name, declared);
}

void lad_request_outfeed(lad_request *channel, const char *name, const lad_port *declared)
{
    add_port(channel, LAD_ROLE_OUTFEED, name, declared);
}

static lad_status check_step(const lad_request *step, lad_error *err)
{
    LAD_TRY(lad_request_validate(step, err));
    if (step->method != LAD_METHOD_RUN || step->has_buffers || step->stream)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a step is an op, with no output buffer and no stream");
    return lad_request_check_size(step, &(lad_packing){0}, UINT32_MAX, err);
}

void lad_request_step(lad_request *channel, const lad_request *step)
{
    if (!lad_request_takes(channel, LAD_METHOD_BIT(LAD_METHOD_OPEN), "steps"))
        return;
    if (check_step(step, &channel->error) != LAD_OK) {
        lad_error_prefix(&channel->error, "step %zu", channel->role_counts[LAD_ROLE_STEP]);
        return;
    }
    lad_draft draft;
    lad_draft_init(&draft);
    lad_request_pack_arguments(step, &(lad_packing){0}, &draft.outbox);
    lad_request_add_draft(channel, LAD_ROLE_STEP, &draft);
}
