#include "protocol/ops/options.h"

#include "protocol/wire/decode.h"

#include <math.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTION(label, type, field, ...)                                                     \
    {                                                                                       \
        .name = (label), .kind = LAD_OPTION_##type, .offset = offsetof(lad_options, field), \
        .help = __VA_ARGS__                                                                 \
    }
#define PLAIN(type, field, ...) OPTION(#field, type, field, __VA_ARGS__)
#define CHOICE(field, help, ...) PLAIN(CHOICE, field, help, .choices = WORDS(__VA_ARGS__))

#define LAD_OPTION(id, row) row,
const lad_option lad_option_table[LAD_OPT_COUNT] = {
#include "protocol/ops/options.inc"
};

const lad_options lad_default_options = {
    .vectors = true,
    .balanced = true,
    .validate = true,
    .equal_nan = true,
    .endpoint = true,
    .along = -1,
    .step = {.re = 1, .is_integer = true, .integer = 1},
    .start = {.is_integer = true},
    .dtype = LAD_F64,
    .jitter_tries = 6,
    .max_entries = INT64_MAX,
    .alpha = {.re = 1},
    .beta = {.re = 1},
};

static lad_status decode_integer(const lad_option *option, const msgpack_object *value, int64_t *out,
                                 lad_error *err)
{
    if (option->least != option->most)
        return lad_decode_int(value, option->name, option->least, option->most, out, err);
    if (value->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return lad_decode_int(value, option->name, INT64_MIN, INT64_MAX, out, err);
    *out = (int64_t)value->via.u64;
    return LAD_OK;
}

static lad_status decode_real(const lad_option *option, const msgpack_object *value, double *out,
                              lad_error *err)
{
    LAD_TRY(lad_decode_real(value, option->name, out, err));
    if (!isfinite(*out) || *out < 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s must be finite and not negative, not %g", option->name,
                        *out);
    return LAD_OK;
}

/* A list with an entry for each of some axes. */
static lad_status decode_list(const lad_option *option, const msgpack_object *value,
                              msgpack_object_array *list, lad_error *err)
{
    LAD_TRY(lad_decode_array(value, option->name, list, err));
    if (list->size > LAD_MAX_RANK)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "%s has %u entries, but a tensor has at most %d dimensions", option->name, list->size,
                        LAD_MAX_RANK);
    return LAD_OK;
}

static lad_status decode_integers(const lad_option *option, const msgpack_object *value, lad_integers *out,
                                  lad_error *err)
{
    if (option->kind == LAD_OPTION_AXES && value->type != MSGPACK_OBJECT_ARRAY) {
        out->count = 1;
        return decode_integer(option, value, &out->at[0], err);
    }
    msgpack_object_array list;
    LAD_TRY(decode_list(option, value, &list, err));
    out->count = (int)list.size;
    for (int i = 0; i < out->count; i++)
        LAD_TRY(decode_integer(option, &list.ptr[i], &out->at[i], err));
    return LAD_OK;
}

static lad_status decode_ranges(const lad_option *option, const msgpack_object *value, lad_ranges *out,
                                lad_error *err)
{
    msgpack_object_array list;
    LAD_TRY(decode_list(option, value, &list, err));
    out->count = (int)list.size;
    for (int i = 0; i < out->count; i++) {
        const msgpack_object *entry = &list.ptr[i];
        int64_t bounds[2] = {0, INT64_MAX};
        if (entry->type != MSGPACK_OBJECT_NIL) {
            if (entry->type != MSGPACK_OBJECT_ARRAY || entry->via.array.size != 2)
                return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "ranges[%d] must be [start, stop] or nil", i);
            for (int end = 0; end < 2; end++) {
                const msgpack_object *bound = &entry->via.array.ptr[end];
                if (bound->type != MSGPACK_OBJECT_NIL)
                    LAD_TRY(
                        lad_decode_int(bound, "a bound in ranges", INT64_MIN, INT64_MAX, &bounds[end], err));
            }
        }
        out->at[i] = (lad_range){bounds[0], bounds[1]};
    }
    return LAD_OK;
}

static lad_status decode_expression(const lad_option *option, const msgpack_object *value,
                                    lad_expression *out, lad_error *err)
{
    lad_text text;
    LAD_TRY(lad_decode_text(value, option->name, &text, err));
    return lad_expression_parse(text, out, err);
}

lad_status lad_option_decode(const lad_option *option, const msgpack_object *value, lad_options *options,
                             lad_error *err)
{
    void *field = (char *)options + option->offset;
    switch (option->kind) {
    case LAD_OPTION_FLAG:
        return lad_decode_bool(value, option->name, field, err);
    case LAD_OPTION_CHOICE:
        return lad_decode_choice(value, option->name, option->choices, field, err);
    case LAD_OPTION_INTEGER:
        return decode_integer(option, value, field, err);
    case LAD_OPTION_REAL:
        return decode_real(option, value, field, err);
    case LAD_OPTION_NUMBER:
        return lad_decode_number(value, option->name, field, err);
    case LAD_OPTION_DTYPE:
        return lad_decode_dtype(value, option->name, field, err);
    case LAD_OPTION_SHAPE:
    case LAD_OPTION_AXES:
        return decode_integers(option, value, field, err);
    case LAD_OPTION_RANGES:
        return decode_ranges(option, value, field, err);
    case LAD_OPTION_EXPRESSION:
        return decode_expression(option, value, field, err);
    }
    return LAD_FAIL(err, LAD_INTERNAL, "option %s is of no known kind", option->name);
}

static int64_t clip(int64_t bound, int64_t extent)
{
    if (bound < 0)
        return bound < -extent ? 0 : bound + extent;
    return bound < extent ? bound : extent;
}

lad_range lad_options_range(const lad_options *options, int axis, int64_t extent)
{
    if (axis >= options->ranges.count)
        return (lad_range){0, extent};
    const int64_t start = clip(options->ranges.at[axis].start, extent);
    const int64_t stop = clip(options->ranges.at[axis].stop, extent);
    return (lad_range){start, stop > start ? stop : start};
}

uint32_t lad_options_axes(const lad_options *options, int rank)
{
    if (!lad_option_given(options, LAD_OPT_AXES))
        return (1U << rank) - 1;
    uint32_t axes = 0;
    for (int i = 0; i < options->axes.count; i++)
        axes |= 1U << (options->axes.at[i] + (options->axes.at[i] < 0 ? rank : 0));
    return axes;
}
