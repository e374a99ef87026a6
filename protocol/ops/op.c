#include "protocol/ops/op.h"

#include "protocol/wire/decode.h"

static lad_status refuse_unknown(const lad_op *op, lad_text name, lad_error *err)
{
    char known[160] = "";
    for (const lad_option *const *option = op->options; *option; option++)
        LAD_APPEND(known, "%s%s", *known ? ", " : "", (*option)->name);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s: unknown option \"%.*s\"; it takes %s", op->name,
                    LAD_TEXT_ARGS(name), *known ? known : "none");
}

lad_status lad_options_set(const lad_op *op, lad_text name, const msgpack_object *value, lad_options *options,
                           lad_error *err)
{
    const lad_option *const *found = op->options;
    while (*found && !lad_text_is(name, (*found)->name))
        found++;
    const lad_option *option = *found;
    if (!option)
        return refuse_unknown(op, name, err);
    if (value->type == MSGPACK_OBJECT_NIL)
        return LAD_OK;

    const lad_option_id id = (lad_option_id)(option - lad_option_table);
    if (lad_option_given(options, id))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s: option %s is given twice", op->name, option->name);
    const lad_status status = lad_option_decode(option, value, options, err);
    if (status == LAD_OK)
        lad_option_mark_given(options, id);
    else if (err)
        lad_error_prefix(err, "%s", op->name);
    return status;
}

lad_status lad_options_decode(const lad_op *op, const msgpack_object *map, lad_options *options,
                              lad_error *err)
{
    *options = lad_default_options;
    if (!map || map->type == MSGPACK_OBJECT_NIL)
        return LAD_OK;
    if (map->type != MSGPACK_OBJECT_MAP)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "options must be a map, not %s", lad_value_kind(map));
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        lad_text name;
        LAD_TRY(lad_decode_text(&map->via.map.ptr[i].key, "an option's name", &name, err));
        LAD_TRY(lad_options_set(op, name, &map->via.map.ptr[i].val, options, err));
    }
    return LAD_OK;
}

int lad_op_output_count(const lad_op *op, const lad_options *options)
{
    return lad_op_form_of(op, options)->output_count;
}

lad_status lad_op_check_input_count(const lad_op *op, size_t count, lad_error *err)
{
    if (count >= (size_t)op->min_inputs && count <= (size_t)op->max_inputs)
        return LAD_OK;
    if (op->min_inputs != op->max_inputs)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s takes %d to %d inputs, not %zu", op->name,
                        op->min_inputs, op->max_inputs, count);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s takes %d input%s, not %zu", op->name, op->min_inputs,
                    op->min_inputs == 1 ? "" : "s", count);
}
