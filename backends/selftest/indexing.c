/* The cases of GATHER, SCATTER and SEQUENCE. */
#include "backends/selftest/cases.h"

#include <string.h>

#define MOST_INDICES 3

/* Which dimensions the indices change along. ALONG: all, and the indexed tensor has a stride in each too.
 * HISTOGRAM: all, into a few places, and a scatter adds. */
typedef enum pattern { ALL, HISTOGRAM, FIRST, LAST, MIDDLE, ALONG, PATTERN_COUNT } pattern;

/* An operand, with the offset of its first position. */
typedef struct placed {
    lad_test_operand *of;
    int64_t origin;
} placed;

typedef struct picking {
    lad_extents extents;
    uint32_t varying; /* the dimensions that the indices change along */
    placed indexed, listed, indices[MOST_INDICES];
} picking;

/* Integers get all their bits, so that sums wrap. */
static void give_any(lad_trial *t, lad_test_operand *x)
{
    for (int64_t at = 0; at < x->length; at++) {
        const uint64_t bits = (uint64_t)lad_draw_below(t, x->dtype == LAD_BOOL ? 2 : INT64_MAX) *
                              (x->dtype == LAD_BOOL ? 1 : 3);
        if (lad_is_floating(x->dtype))
            lad_give(x, at, bits % 509 == 0 ? NAN : lad_draw(t));
        else
            lad_give_bytes(x, at, &bits);
    }
}

/* Lays out the dimensions in `used`, and gives the others stride 0. Half of the time the first runs
 * backwards. */
static int64_t lay_out(lad_trial *t, lad_extents extents, uint32_t used, lad_form form, int64_t *stride,
                       int64_t *origin)
{
    for (int d = 0; d < extents.rank; d++)
        extents.shape[d] = used >> d & 1 ? extents.shape[d] : 1;
    const int64_t length = lad_lay_out(&extents, form, stride);
    for (int d = 0; d < extents.rank; d++)
        stride[d] = used >> d & 1 ? stride[d] : 0;
    *origin = t->padded && lad_draw_below(t, 2) ? (extents.shape[0] - 1) * stride[0] : 0;
    stride[0] = *origin ? -stride[0] : stride[0];
    return length;
}

static void *first_of(placed x)
{
    return lad_bytes_at(x.of, x.of->device.data, x.origin);
}

static lad_form any_form(lad_trial *t, lad_form end)
{
    return t->padded ? (lad_form)lad_draw_below(t, end) : LAD_FORM_PACKED;
}

/* Draws the indices, half of them below 3, and spoils a few. Gives the call's fault. */
static int64_t give_indices(lad_trial *t, picking *p, bool faulty)
{
    int64_t fault = INT64_MAX;
    for (int i = t->gather.index_count - 1; i >= 0; i--) {
        lad_index *index = &t->gather.index[i];
        placed *own = &p->indices[i];
        index->dtype = lad_draw_below(t, 2) ? LAD_I64 : LAD_I32;
        own->of = lad_vector_new(
            t, "indices", index->dtype,
            lay_out(t, p->extents, p->varying, any_form(t, LAD_FORM_COUNT), index->stride, &own->origin));
        index->data = first_of(*own);
        for (int64_t at = 0; at < own->of->length; at++)
            lad_give(own->of, at,
                     (double)(lad_draw_below(t, at % 2 ? index->extent : lad_least(index->extent, 3)) -
                              (at % 3 ? 0 : index->extent)));
        const double bad[] = {(double)index->extent, (double)(-1 - index->extent), -0x1p63, 0x1p63, 0x1p32};
        for (int64_t spoilt = faulty ? lad_draw_below(t, 3) : 0; spoilt > 0; spoilt--) {
            const int64_t offset =
                lad_locate(&p->extents, index->stride, lad_draw_below(t, p->extents.elements));
            lad_give(own->of, own->origin + offset, bad[lad_draw_below(t, LAD_COUNT_OF(bad))]);
            fault = lad_least(fault, LAD_FAULT_KEY(i, offset));
        }
    }
    return fault;
}

/* Everything but `listed`. The indexed axes lie outside the other dimensions, or with `ALONG` and `LAST`
 * inside. */
static picking begin(lad_trial *t, pattern chosen)
{
    lad_gather_args *args = &t->gather;
    picking p = {.extents = lad_extents_of(t)};
    const int rank = args->rank = p.extents.rank;
    const uint32_t all = (1U << rank) - 1;
    memcpy(args->shape, p.extents.shape, sizeof args->shape);
    p.varying = chosen == FIRST    ? 1
                : chosen == LAST   ? 1U << (rank - 1)
                : chosen == MIDDLE ? 1U << rank / 2
                                   : all;
    int64_t length = lay_out(t, p.extents, chosen == ALONG ? all : all & ~p.varying,
                             any_form(t, LAD_FORM_ONE_ROW), args->indexed.stride, &p.indexed.origin);
    const bool inside = chosen == LAST || chosen == ALONG;
    const int64_t first_extent =
        chosen != HISTOGRAM && !lad_choose(t, "few places", 2) ? p.extents.elements / length + 2 : 5;
    int64_t places = 1;
    args->index_count = chosen == ALONG ? 1 : 1 + (int)lad_draw_below(t, MOST_INDICES);
    for (int i = 0; i < args->index_count; i++) {
        args->index[i].extent = i > 0 || chosen == ALONG ? 2 : first_extent;
        args->index[i].step = inside ? places : places * length;
        places *= args->index[i].extent;
    }
    for (int d = 0; inside && d < rank; d++)
        args->indexed.stride[d] *= places;
    p.indexed.origin *= inside ? places : 1;
    p.indexed.of = lad_vector_new(t, "indexed", t->dtype, length * places);
    args->indexed.data = first_of(p.indexed);
    give_any(t, p.indexed.of);

    const int faults = lad_choose(t, "faults", 3);
    const int64_t fault = give_indices(t, &p, faults == 2);
    if (faults > 0) {
        lad_test_operand *found = lad_vector_new(t, "fault", LAD_I64, 1);
        args->fault = found->device.data;
        lad_give_bytes(found, 0, &(int64_t){INT64_MAX});
        lad_expect_bytes(found, 0, &fault);
    }
    return p;
}

static void add_listed(lad_trial *t, picking *p, lad_form form)
{
    p->listed.of =
        lad_vector_new(t, "listed", t->dtype,
                       lay_out(t, p->extents, UINT32_MAX, form, t->gather.listed.stride, &p->listed.origin));
    t->gather.listed.data = first_of(p->listed);
}

static int64_t offset_in(const picking *p, placed x, const int64_t *stride, int64_t position)
{
    return x.origin + lad_locate(&p->extents, stride, position);
}

static int64_t picked_at(const lad_gather_args *args, const picking *p, int64_t position)
{
    int64_t at = offset_in(p, p->indexed, args->indexed.stride, position);
    for (int i = 0; i < args->index_count; i++) {
        const lad_index *index = &args->index[i];
        const double given =
            creal(lad_given(p->indices[i].of, offset_in(p, p->indices[i], index->stride, position)));
        if (given >= (double)-index->extent && given < (double)index->extent)
            at += ((int64_t)given + index->extent) % index->extent * index->step;
    }
    return at;
}

void lad_case_gather(lad_trial *t)
{
    const int chosen = lad_choose(t, "pattern", PATTERN_COUNT + 1);
    picking p = begin(t, (pattern)(chosen % PATTERN_COUNT));
    if (chosen == PATTERN_COUNT) { /* it only checks */
        t->gather.indexed.data = NULL;
        return;
    }
    add_listed(t, &p, any_form(t, LAD_FORM_ONE_ROW));
    for (int64_t position = 0; position < p.extents.elements; position++)
        lad_expect_bytes(
            p.listed.of, offset_in(&p, p.listed, t->gather.listed.stride, position),
            lad_bytes_at(p.indexed.of, p.indexed.of->given, picked_at(&t->gather, &p, position)));
}

static void expect_combined(lad_test_operand *x, int64_t at, lad_function combine, const char *value)
{
    const char *held = lad_bytes_at(x, x->expected, at);
    if (combine == LAD_FN_COPY) {
        lad_expect_bytes(x, at, value);
    } else if (combine != LAD_FN_ADD) {
        const long double old = lad_trial_real(x->dtype, held), new = lad_trial_real(x->dtype, value);
        if (!isnan(old) && (isnan(new) || (combine == LAD_FN_MAXIMUM ? new > old : new < old)))
            lad_expect_bytes(x, at, value);
    } else if (lad_is_floating(x->dtype)) {
        lad_expect(x, at, lad_decode(x->dtype, held) + lad_decode(x->dtype, value), LAD_SAME_VALUE);
    } else {
        uint64_t old = 0, new = 0;
        memcpy(&old, held, lad_dtype_bytes(x->dtype));
        memcpy(&new, value, lad_dtype_bytes(x->dtype));
        lad_expect_bytes(x, at, &(uint64_t){x->dtype == LAD_BOOL ? old | new : old + new});
    }
}

/* With ALONG no element is picked twice, and so no dimension clashes. */
void lad_case_scatter(lad_trial *t)
{
    static const lad_function combines[] = {LAD_FN_COPY, LAD_FN_ADD, LAD_FN_MAXIMUM, LAD_FN_MINIMUM};
    lad_gather_args *args = &t->gather;
    const pattern chosen = (pattern)lad_choose(t, "pattern", PATTERN_COUNT);
    args->combine =
        chosen == HISTOGRAM ? LAD_FN_ADD : combines[lad_choose(t, "combine", t->is_complex ? 2 : 4)];
    picking p = begin(t, chosen);
    args->clashing = chosen == ALONG ? 0 : p.varying;
    add_listed(t, &p, any_form(t, LAD_FORM_COUNT));
    give_any(t, p.listed.of);
    if (lad_choose(t, "constant", 4) == 3) {
        memcpy(args->listed.constant, p.listed.of->given, lad_dtype_bytes(t->dtype));
        args->listed.data = NULL;
    }
    for (int64_t position = 0; position < p.extents.elements; position++) {
        const int64_t at = args->listed.data ? offset_in(&p, p.listed, args->listed.stride, position) : 0;
        expect_combined(p.indexed.of, picked_at(args, &p, position), args->combine,
                        lad_bytes_at(p.listed.of, p.listed.of->given, at));
    }
}

/* The volatile product is rounded, whatever the compiler may fuse. */
static double term(const lad_sequence_args *args, int part, int64_t i)
{
    const volatile double product =
        args->single ? (float)i * (float)args->step[part] : (double)i * args->step[part];
    return (args->single ? (float)product + (float)args->start[part] : product + args->start[part]) *
           args->scale;
}

void lad_case_sequence(lad_trial *t)
{
    lad_sequence_args *args = &t->sequence;
    const lad_number start = lad_draw(t), step = lad_draw(t) / 16;
    *args = (lad_sequence_args){.count = lad_extents_of(t).elements,
                                .integer_start = (uint64_t)lad_draw_below(t, INT64_MAX),
                                .integer_step = (uint64_t)lad_draw_below(t, INT64_MAX),
                                .start = {creal(start), cimag(start)},
                                .step = {creal(step), cimag(step)},
                                .scale = lad_choose(t, "scaled", 3) == 2 ? 0.5 : 1,
                                .single = lad_choose(t, "single", 2)};
    lad_test_operand *out = lad_vector_new(t, "out", t->dtype, args->count);
    args->out = out->device.data;
    for (int64_t i = 0; i < args->count; i++) {
        if (lad_is_floating(t->dtype))
            lad_expect(out, i, LAD_NUMBER(term(args, 0, i), term(args, 1, i)), LAD_SAME_VALUE);
        else
            lad_expect_bytes(out, i, &(uint64_t){args->integer_start + (uint64_t)i * args->integer_step});
    }
}
