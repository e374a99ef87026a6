#include "daemon/session/channels/program.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct slot_name {
    lad_text name;
    int slot;
    bool from_outside; /* it is read before it is written */
} slot_name;

typedef struct decoder {
    lad_message *message;
    lad_channel_program *program;
    lad_refusal *why;
} decoder;

void lad_slot_assign(lad_job_source *slot, lad_job_source content)
{
    lad_future_retain(content.future);
    lad_future_release(slot->future);
    *slot = content;
}

int lad_channel_program_slot(const lad_channel_program *program, lad_text name)
{
    const slot_name *found = lad_table_find(&program->names, name);
    return found ? found->slot : -1;
}

static lad_status allocate(decoder *self, void *place, size_t count, size_t item_bytes)
{
    void *items = calloc(count + 1, item_bytes);
    memcpy(place, &items, sizeof items);
    self->program->bytes += count * item_bytes;
    return items ? LAD_OK : LAD_FAIL(&self->why->error, LAD_INTERNAL, "out of memory");
}

static lad_status add_name(decoder *self, lad_text name, slot_name **entry)
{
    lad_channel_program *program = self->program;
    if (program->slot_count == LAD_MAX_SLOTS)
        return LAD_FAIL(&self->why->error, LAD_TOO_LARGE, "a channel may have %d names", LAD_MAX_SLOTS);
    const size_t count = (size_t)program->slot_count + 1;
    lad_job_source *grown = realloc(program->slots, count * sizeof *grown);
    if (grown)
        program->slots = grown;
    *entry = grown ? lad_table_add(&program->names, name, sizeof **entry) : NULL;
    if (!*entry)
        return LAD_FAIL(&self->why->error, LAD_INTERNAL, "out of memory");
    (*entry)->slot = program->slot_count++;
    grown[(*entry)->slot] = (lad_job_source){0};
    program->bytes += sizeof *grown + sizeof **entry + name.size;
    return LAD_OK;
}

static lad_status read_name(decoder *self, lad_text name, slot_name **entry)
{
    *entry = lad_table_find(&self->program->names, name);
    if (*entry)
        return LAD_OK;
    lad_future *future;
    LAD_TRY(lad_look_up(self->message->session, name, &future, self->why));
    LAD_TRY(add_name(self, name, entry));
    (*entry)->from_outside = true;
    lad_slot_assign(&self->program->slots[(*entry)->slot], (lad_job_source){.future = future});
    return LAD_OK;
}

static lad_status write_name(decoder *self, lad_text name, slot_name **entry)
{
    if (lad_name_is_lasting(name))
        return LAD_FAIL(&self->why->error, LAD_INVALID_ARGUMENT, "a channel may not write the @ name '%.*s'",
                        LAD_TEXT_ARGS(name));
    *entry = lad_table_find(&self->program->names, name);
    if (!*entry)
        return add_name(self, name, entry);
    self->program->has_state |= (*entry)->from_outside;
    return LAD_OK;
}

static lad_status decode_extents(const msgpack_object *value, const char *what, lad_channel_port *port,
                                 int64_t *extents, lad_error *err)
{
    msgpack_object_array list;
    LAD_TRY(lad_decode_array(value, what, &list, err));
    if (list.size > LAD_MAX_RANK)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s has %u dimensions, and may have %d", what, list.size,
                        LAD_MAX_RANK);
    if (port->rank >= 0 && (int)list.size != port->rank)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "shape has %d dimensions, and max_shape %u", port->rank,
                        list.size);
    port->rank = (int)list.size;
    for (uint32_t d = 0; d < list.size; d++)
        if (list.ptr[d].type != MSGPACK_OBJECT_NIL)
            LAD_TRY(lad_decode_int(&list.ptr[d], "an extent", 0, INT64_MAX, &extents[d], err));
    return LAD_OK;
}

static lad_status decode_port(const msgpack_object *value, lad_channel_port *port, lad_error *err)
{
    enum { NAME, DTYPE, SHAPE, MAX_SHAPE, KEY_COUNT };
    static const char *const keys[] = {"name", "dtype", "shape", "max_shape", NULL};
    const msgpack_object *values[KEY_COUNT] = {value};
    port->rank = -1;
    for (int d = 0; d < LAD_MAX_RANK; d++)
        port->shape[d] = port->max_shape[d] = -1;
    if (value->type == MSGPACK_OBJECT_MAP)
        LAD_TRY(lad_decode_map(value, "a declaration", keys, values, err));
    LAD_TRY(lad_decode_name(values[NAME], "name", &port->name, err));
    port->has_dtype = values[DTYPE] != NULL;
    if (values[DTYPE])
        LAD_TRY(lad_decode_dtype(values[DTYPE], "dtype", &port->dtype, err));
    if (values[SHAPE])
        LAD_TRY(decode_extents(values[SHAPE], "shape", port, port->shape, err));
    if (values[MAX_SHAPE])
        LAD_TRY(decode_extents(values[MAX_SHAPE], "max_shape", port, port->max_shape, err));
    return LAD_OK;
}

static lad_status connect_port(decoder *self, const msgpack_object *value, bool is_infeed,
                               lad_channel_port *port)
{
    slot_name *entry;
    LAD_TRY(decode_port(value, port, &self->why->error));
    if (is_infeed && lad_channel_program_slot(self->program, port->name) >= 0)
        return LAD_FAIL(&self->why->error, LAD_INVALID_ARGUMENT, "the name '%.*s' comes twice",
                        LAD_TEXT_ARGS(port->name));
    LAD_TRY((is_infeed ? write_name : read_name)(self, port->name, &entry));
    port->slot = entry->slot;
    port->name = entry->name;
    return LAD_OK;
}

static lad_status decode_list(const msgpack_object *value, const char *what, uint32_t most,
                              msgpack_object_array *list, lad_error *err)
{
    *list = (msgpack_object_array){0};
    if (value)
        LAD_TRY(lad_decode_array(value, what, list, err));
    if (list->size > most)
        return LAD_FAIL(err, LAD_TOO_LARGE, "%s has %u entries, and may have %u", what, list->size, most);
    return LAD_OK;
}

static lad_status decode_ports(decoder *self, const msgpack_object *value, bool is_infeed,
                               lad_channel_port **ports, int *count)
{
    const char *side = is_infeed ? "infeed" : "outfeed";
    msgpack_object_array list;
    LAD_TRY(decode_list(value, side, LAD_MAX_CHANNEL_STEPS, &list, &self->why->error));
    LAD_TRY(allocate(self, ports, list.size, sizeof **ports));
    for (; *count < (int)list.size; ++*count)
        if (connect_port(self, &list.ptr[*count], is_infeed, &(*ports)[*count]) != LAD_OK)
            return lad_error_prefix(&self->why->error, "%s[%d]", side, *count);
    return LAD_OK;
}

static lad_status decode_input(decoder *self, const msgpack_object *value, lad_step_input *input)
{
    input->slot = -1;
    if (!lad_value_is_text(value))
        return lad_decode_source(self->message, value, &input->constant);
    lad_text name;
    slot_name *entry;
    LAD_TRY(lad_decode_name(value, "the name", &name, &self->why->error));
    LAD_TRY(read_name(self, name, &entry));
    input->slot = entry->slot;
    return LAD_OK;
}

static lad_status decode_step(decoder *self, const msgpack_object *value, lad_step *step)
{
    static const char *const keys[] = {LAD_STEP_KEYS, NULL};
    const msgpack_object *values[LAD_STEP_KEY_COUNT];
    lad_error *err = &self->why->error;
    lad_step_text text;
    LAD_TRY(lad_decode_map(value, "a step", keys, values, err));
    LAD_TRY(lad_decode_step(values, &step->spec, &text, err));
    LAD_TRY(allocate(self, &step->inputs, text.inputs.size, sizeof *step->inputs));
    step->input_count = (int)text.inputs.size;
    step->output_count = text.output_count;
    if (step->spec.has_views)
        LAD_TRY(allocate(self, &step->views, text.inputs.size, sizeof *step->views));
    for (int i = 0; i < step->input_count; i++) {
        const msgpack_object *input = &text.inputs.ptr[i];
        if ((step->views && lad_decode_step_input(&input, &step->views[i], err) != LAD_OK) ||
            decode_input(self, input, &step->inputs[i]) != LAD_OK)
            return lad_error_prefix(err, "input %d", i);
    }
    for (int o = 0; o < step->output_count; o++) {
        slot_name *entry = NULL;
        if (text.keep[o].data)
            LAD_TRY(write_name(self, text.keep[o], &entry));
        step->outputs[o] = entry ? entry->slot : -1;
    }
    return LAD_OK;
}

lad_status lad_channel_program_decode(lad_message *message, lad_channel_program *program)
{
    const lad_session *session = message->session;
    const msgpack_object *args = message->args;
    const msgpack_object *layout = lad_map_find(args, "layout"), *priority = lad_map_find(args, "priority");
    decoder self = {message, program, &message->why};
    lad_error *err = &message->why.error;
    lad_job_spec common = {.most_sent_bytes = lad_session_reply_room(session)};
    msgpack_object_array steps;
    *program = (lad_channel_program){0};
    LAD_TRY(lad_decode_devices(session, lad_map_find(args, "device"), &common.devices, err));
    if (layout)
        LAD_TRY(lad_decode_layout(layout, "layout", &program->layout, err));
    if (priority)
        LAD_TRY(lad_decode_int(priority, "priority", -INT64_MAX, INT64_MAX, &common.priority, err));
    LAD_TRY(
        decode_ports(&self, lad_map_find(args, "infeed"), true, &program->infeed, &program->infeed_count));
    LAD_TRY(decode_list(lad_map_find(args, "steps"), "steps", LAD_MAX_CHANNEL_STEPS, &steps, err));
    LAD_TRY(allocate(&self, &program->steps, steps.size, sizeof *program->steps));
    program->step_count = (int)steps.size;
    for (int s = 0; s < program->step_count; s++) {
        program->steps[s].spec = common;
        if (decode_step(&self, &steps.ptr[s], &program->steps[s]) != LAD_OK)
            return lad_error_prefix(err, "step %d", s);
    }
    return decode_ports(&self, lad_map_find(args, "outfeed"), false, &program->outfeed,
                        &program->outfeed_count);
}

void lad_channel_program_destroy(lad_channel_program *program)
{
    for (int s = 0; s < program->step_count; s++) {
        for (int i = 0; i < program->steps[s].input_count; i++)
            lad_future_release(program->steps[s].inputs[i].constant.future);
        free(program->steps[s].inputs);
        free(program->steps[s].views);
    }
    for (int slot = 0; slot < program->slot_count; slot++)
        lad_future_release(program->slots[slot].future);
    for (slot_name *entry; (entry = lad_table_any(&program->names));) {
        lad_table_remove(&program->names, entry);
        free(entry);
    }
    free(program->slots);
    free(program->steps);
    free(program->infeed);
    free(program->outfeed);
}

static lad_status check_shape(const lad_channel_port *port, const lad_tensor *tensor, lad_error *err)
{
    if (port->rank >= 0 && tensor->rank != port->rank)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "it has shape %s, and is declared with %d dimensions",
                        LAD_SHAPE_TEXT(tensor), port->rank);
    for (int d = 0; d < port->rank; d++) {
        const bool differs = port->shape[d] >= 0 && tensor->shape[d] != port->shape[d];
        if (differs || (port->max_shape[d] >= 0 && tensor->shape[d] > port->max_shape[d]))
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                            "it has shape %s, and dimension %d is declared as %s%" PRId64,
                            LAD_SHAPE_TEXT(tensor), d, differs ? "" : "at most ",
                            differs ? port->shape[d] : port->max_shape[d]);
    }
    return LAD_OK;
}

lad_status lad_port_check(const lad_channel_port *port, const char *side, const lad_tensor *tensor,
                          lad_error *err)
{
    if (tensor && port->has_dtype && tensor->dtype != port->dtype)
        lad_error_format(err, LAD_INVALID_ARGUMENT, "it is %s, and is declared as %s",
                         lad_dtype_label(tensor->dtype), lad_dtype_label(port->dtype));
    else if (check_shape(port, tensor ? tensor : &(lad_tensor){0}, err) == LAD_OK)
        return LAD_OK;
    return lad_error_prefix(err, "%s '%.*s'", side, LAD_TEXT_ARGS(port->name));
}
