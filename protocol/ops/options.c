#include "protocol/ops/plan.h"
#include "protocol/wire/decode.h"

#include <math.h>
#include <stdio.h>

_Static_assert(LAD_OPT_COUNT <= 64, "each option has a bit of `given`");

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTION(label, type, field, ...)                                                     \
    {                                                                                       \
        .name = (label), .kind = LAD_OPTION_##type, .offset = offsetof(lad_options, field), \
        .help = __VA_ARGS__                                                                 \
    }
#define PLAIN(type, field, ...) OPTION(#field, type, field, __VA_ARGS__)
#define CHOICE(field, help, ...) PLAIN(CHOICE, field, help, .choices = WORDS(__VA_ARGS__))

const lad_option lad_option_table[LAD_OPT_COUNT] = {
    [LAD_OPT_TRANS_A] =
        CHOICE(trans_a, "use a as it is, transposed or conjugate-transposed (n)", "n", "t", "c"),
    [LAD_OPT_TRANS_B] =
        CHOICE(trans_b, "use b as it is, transposed or conjugate-transposed (n)", "n", "t", "c"),
    [LAD_OPT_ALPHA] = PLAIN(NUMBER, alpha, "multiplies the product or the solution (1)"),
    [LAD_OPT_BETA] = PLAIN(NUMBER, beta, "multiplies c (1)"),
    [LAD_OPT_PRECISION] =
        CHOICE(precision, "fast lets a GPU round to TF32 or bf16 inside (full)", "full", "fast"),
    [LAD_OPT_UPPER] = PLAIN(FLAG, upper, "use the upper triangle instead of the lower (false)"),
    [LAD_OPT_SIDE] = CHOICE(side, "left solves a x = b, right solves x a = b (left)", "left", "right"),
    [LAD_OPT_TRANS] =
        CHOICE(trans, "use the matrix as it is, transposed or conjugate-transposed (n)", "n", "t", "c"),
    [LAD_OPT_UNIT_DIAGONAL] = PLAIN(FLAG, unit_diagonal, "take the diagonal to be ones, unread (false)"),
    [LAD_OPT_ASSUME] =
        CHOICE(assume, "positive uses Cholesky on the lower triangle (general)", "general", "positive"),
    [LAD_OPT_MODE] =
        CHOICE(mode, "complete gives a square q, r gives r alone (reduced)", "reduced", "complete", "r"),
    [LAD_OPT_DRIVER] =
        CHOICE(driver, "auto is QR, and SVD where the rank is deficient (auto)", "auto", "qr", "svd"),
    [LAD_OPT_RCOND] =
        PLAIN(REAL, rcond, "use SVD, dropping singular values up to this share of the largest (none)"),
    [LAD_OPT_VECTORS] = PLAIN(FLAG, vectors, "false gives the values alone (true)"),
    [LAD_OPT_FULL] = PLAIN(FLAG, full, "give square u and vh (false)"),
    [LAD_OPT_VERIFY] = PLAIN(FLAG, verify, "report each matrix's scaled residual; under 30 is good (false)"),
    [LAD_OPT_CONDITION] =
        PLAIN(FLAG, condition, "report an estimate of each reciprocal condition number (false)"),
    [LAD_OPT_STRICT] = PLAIN(FLAG, strict,
                             "refuse a system that is singular to working precision, or a matrix that is not "
                             "Hermitian or triangular as assumed (true on the command line)"),
    [LAD_OPT_JITTER] = PLAIN(
        REAL, jitter, "add this to the diagonal of a matrix that fails, tenfold at each new try (none)"),
    [LAD_OPT_JITTER_TRIES] =
        PLAIN(INTEGER, jitter_tries, "how many jitters to try (6)", .least = 1, .most = 20),
    [LAD_OPT_AXES] =
        OPTION("axis", AXES, axes, "the axes to reduce (all)", .least = -INT32_MAX, .most = INT32_MAX),
    [LAD_OPT_KEEPDIMS] = PLAIN(FLAG, keepdims, "keep reduced axes, with extent 1 (false)"),
    [LAD_OPT_CONJUGATE] = PLAIN(FLAG, conjugate, "conjugate as well (false)"),
    [LAD_OPT_SHAPE] =
        PLAIN(SHAPE, shape, "the result's shape (required)", .most = INT64_MAX, .required = true),
    [LAD_OPT_NEW_SHAPE] = PLAIN(SHAPE, shape, "the result's shape; one extent may be -1 (required)",
                                .least = -1, .most = INT64_MAX, .required = true),
    [LAD_OPT_RANGES] =
        PLAIN(RANGES, ranges, "start and stop for each leading axis (required)", .required = true),
    [LAD_OPT_AXIS] =
        PLAIN(INTEGER, axis, "the axis to join along (0)", .least = -INT32_MAX, .most = INT32_MAX),
    [LAD_OPT_DTYPE] = PLAIN(DTYPE, dtype, "the result's dtype (f64)"),
    [LAD_OPT_NEW_DTYPE] = PLAIN(DTYPE, dtype, "the result's dtype (required)", .required = true),
    [LAD_OPT_VALUE] = PLAIN(NUMBER, value, "the value of every element (0)"),
    [LAD_OPT_DISTRIBUTION] =
        CHOICE(distribution, "standard normal, or uniform in [0, 1) (normal)", "normal", "uniform"),
    [LAD_OPT_SEED] = PLAIN(INTEGER, seed, "equal seeds give equal numbers (a fresh one, which is reported)"),
    [LAD_OPT_VALIDATE] = PLAIN(FLAG, validate, "refuse indices that are out of order or repeated (true)"),
    [LAD_OPT_DUPLICATES] =
        CHOICE(duplicates, "what a repeated index gets when not validating (last)", "last", "sum"),
    [LAD_OPT_MAX_ENTRIES] =
        PLAIN(INTEGER, max_entries, "refuse a result with more entries (no limit)", .most = INT64_MAX),
};

static const lad_options defaults = {
    .vectors = true,
    .validate = true,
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

static lad_status decode_value(const lad_option *option, const msgpack_object *value, void *field,
                               lad_error *err)
{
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
    }
    return LAD_FAIL(err, LAD_INTERNAL, "option %s is of no known kind", option->name);
}

static lad_status refuse_unknown(const lad_op *op, lad_text name, lad_error *err)
{
    char known[160] = "none";
    size_t at = 0;
    for (const lad_option *const *option = op->options; *option && at < sizeof known; option++)
        at += (size_t)snprintf(known + at, sizeof known - at, "%s%s", at ? ", " : "", (*option)->name);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s: unknown option \"%.*s\"; it takes %s", op->name,
                    LAD_TEXT_ARGS(name), known);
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
    const lad_status status = decode_value(option, value, (char *)options + option->offset, err);
    if (status == LAD_OK)
        options->given |= UINT64_C(1) << id;
    else if (err)
        lad_error_prefix(err, "%s", op->name);
    return status;
}

lad_status lad_options_decode(const lad_op *op, const msgpack_object *map, lad_options *options,
                              lad_error *err)
{
    *options = defaults;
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
