/* The cases of SCAN, SORT and SEARCH. */
#include "backends/selftest/cases.h"

#define MOST_SHADES 48

static int64_t elements_of(const lad_trial *t)
{
    return t->plan.count * t->plan.m * t->plan.n;
}

static uint64_t draw_bits(lad_trial *t)
{
    return (uint64_t)lad_draw_below(t, INT64_C(1) << 32) << 32 |
           (uint64_t)lad_draw_below(t, INT64_C(1) << 32);
}

static long double real_given(const lad_test_operand *x, int64_t at)
{
    return lad_trial_real(x->dtype, lad_bytes_at(x, x->given, at));
}

/* Integer factors are odd, and floating ones near 1 or -1, so that a long product still tells something. */
static void give_scanned(lad_trial *t, int64_t at)
{
    const bool multiplies = t->scan.reduction == LAD_REDUCE_PROD;
    if (!lad_is_floating(t->dtype))
        lad_give_bytes(t->a, at,
                       &(uint64_t){t->dtype == LAD_BOOL ? draw_bits(t) % 3 : draw_bits(t) | multiplies});
    else if (multiplies)
        lad_give(t->a, at, (at % 3 ? 1 : -1) + lad_draw(t) / 128);
    else
        lad_give(t->a, at, t->extreme && lad_draw_below(t, 4 * t->scan.length) == 0 ? NAN : lad_draw(t));
}

static void expect_scanned(lad_trial *t, int64_t from, int64_t to)
{
    const lad_scan_args *args = &t->scan;
    const bool multiplies = args->reduction == LAD_REDUCE_PROD;
    const int sign = args->reduction == LAD_REDUCE_MIN ? -1 : 1;
    long double best = -INFINITY;
    lad_number number = multiplies;
    uint64_t integer = multiplies;
    for (int64_t i = 0; i < args->length; i++, from += args->inner, to += args->inner) {
        if (lad_reduction_is_extreme(args->reduction)) {
            const long double x = sign * real_given(t->a, from);
            best = x > best || isnan(x) ? x : best;
            lad_encode(t->dtype, lad_bytes_at(t->b, t->b->expected, to), sign * best, 0);
            t->b->tolerance[to] = LAD_SAME_VALUE;
        } else if (lad_is_floating(t->dtype)) {
            number = multiplies ? number * lad_given(t->a, from) : number + lad_given(t->a, from);
            const double size = fabs(creal(number)) + fabs(cimag(number));
            lad_expect(t->b, to, number,
                       2 * lad_epsilon(t->dtype) * (size + 0x1p-14) +
                           8 * DBL_EPSILON * (double)(i + 1) * (size + 1));
        } else {
            uint64_t x = 0;
            memcpy(&x, lad_bytes_at(t->a, t->a->given, from), lad_dtype_bytes(t->dtype));
            integer = multiplies ? integer * x : integer + x;
            lad_expect_bytes(t->b, to, &integer);
        }
    }
}

void lad_case_scan(lad_trial *t)
{
    static const lad_reduction reductions[] = {LAD_REDUCE_SUM, LAD_REDUCE_PROD, LAD_REDUCE_MAX,
                                               LAD_REDUCE_MIN};
    lad_scan_args *args = &t->scan;
    args->reduction = t->is_complex          ? LAD_REDUCE_PROD
                      : t->dtype == LAD_BOOL ? reductions[2 + lad_choose(t, "reduction", 2)]
                                             : reductions[lad_choose(t, "reduction", 4)];
    /* One long column, the middle axis, short rows, and a few long columns side by side. */
    const int64_t shapes[][2] = {
        {1, 1}, {t->plan.count, t->plan.n}, {t->plan.count * t->plan.m, 1}, {1, t->plan.count}};
    const int64_t *shape = shapes[(lad_choose(t, "shape", 4) + t->dtype + 1) % 4];
    args->outer = shape[0];
    args->inner = shape[1];
    args->length = elements_of(t) / args->outer / args->inner;
    args->in_stride = args->length * args->inner;
    args->out_stride = args->in_stride + (t->padded ? args->inner : 0);
    t->a = lad_vector_new(t, "in", t->dtype, elements_of(t));
    t->b = lad_vector_new(t, "out", t->dtype, args->outer * args->out_stride);
    args->in = t->a->device.data;
    args->out = t->b->device.data;
    for (int64_t at = 0; at < elements_of(t); at++)
        give_scanned(t, at);
    for (int64_t block = 0; block < args->outer; block++)
        for (int64_t column = 0; column < args->inner; column++)
            expect_scanned(t, block * args->in_stride + column, block * args->out_stride + column);
}

/* Negative, 0 or positive, as the first element sorts before the second, ties with it, or sorts after it. */
static int compare(lad_dtype dtype, bool descending, const void *first, const void *second)
{
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    const long double x[2] = {lad_trial_real(dtype, first), is_complex ? cimag(lad_decode(dtype, first)) : 0},
                      y[2] = {lad_trial_real(dtype, second),
                              is_complex ? cimag(lad_decode(dtype, second)) : 0};
    for (int part = 0; part < 2; part++)
        if (!isnan(x[part]) != !isnan(y[part]))
            return isnan(x[part]) ? 1 : -1;
    for (int part = 0; part < 2; part++)
        if (x[part] < y[part] || x[part] > y[part])
            return (x[part] < y[part]) != descending ? -1 : 1;
    return 0;
}

/* The elements that a trial's data is drawn from, so that they tie, and counting sorts them. */
typedef struct palette {
    int count;
    _Alignas(16) char shades[MOST_SHADES][LAD_MAX_ELEMENT_BYTES];
    int ranks[MOST_SHADES]; /* how many shades sort before it */
} palette;

/* Each part is any bits, or differs from the shade before in its last bits alone, or is a zero or a NaN of
 * either sign. */
static palette draw_palette(lad_trial *t, bool descending)
{
    const size_t bytes = lad_dtype_bytes(lad_dtype_real(t->dtype));
    const uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
    palette own = {.count = (int)lad_least(MOST_SHADES, 2 + elements_of(t) / 4)};
    uint64_t bits[2] = {0};
    for (int i = 0; i < own.count; i++) {
        for (int part = 0; part <= t->is_complex; part++) {
            const uint64_t any = draw_bits(t), last = bits[part] ^ any % 4;
            const uint64_t choices[] = {any,  any,        last,
                                        last, any & sign, (any & sign) | (sign - 1 - any % 4)};
            bits[part] = choices[lad_draw_below(t, LAD_COUNT_OF(choices))];
            memcpy(own.shades[i] + part * bytes, &(uint64_t){t->dtype == LAD_BOOL ? any & 1 : bits[part]},
                   bytes);
        }
        for (int j = 0; j < i; j++) {
            const int order = compare(t->dtype, descending, own.shades[i], own.shades[j]);
            own.ranks[i] += order > 0;
            own.ranks[j] += order < 0;
        }
    }
    return own;
}

/* Draws `count` shades, and gives them in `drawn`. starts[r] = how many have a rank below r. */
static void draw_shades(lad_trial *t, const palette *from, int64_t count, uint8_t *drawn,
                        int64_t starts[MOST_SHADES + 1])
{
    memset(starts, 0, (MOST_SHADES + 1) * sizeof *starts);
    for (int64_t i = 0; i < count; i++) {
        drawn[i] = (uint8_t)lad_draw_below(t, from->count);
        starts[from->ranks[drawn[i]] + 1]++;
    }
    for (int rank = 0; rank < from->count; rank++)
        starts[rank + 1] += starts[rank];
}

/* Of an element's bytes, or of an index. A sum of these tells one collection from another. */
static uint64_t fingerprint(const lad_test_operand *x, char *image, int64_t at)
{
    uint64_t words[2] = {0};
    memcpy(words, lad_bytes_at(x, image, at), lad_dtype_bytes(x->dtype));
    const uint64_t mixed = (words[0] + 3 * words[1] + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed ^ mixed >> 29;
}

/* The element that a result has, or points at; NULL for an index that is out of range. */
static const char *element_at(const lad_trial *t, char *image, int64_t line, int64_t place)
{
    const int64_t length = t->sort.length;
    const char *found = lad_bytes_at(t->b, image, line * length + place);
    if (t->sort.values)
        return found;
    const int64_t index = *(const int64_t *)(const void *)found;
    return index < 0 || index >= length ? NULL : lad_bytes_at(t->a, t->a->given, line * length + index);
}

/* `expected` holds the sorted result. */
static void judge_selection(lad_trial *t, int64_t index)
{
    const lad_sort_args *args = &t->sort;
    for (int64_t line = index; line < args->lines; line += t->plan.count) {
        const char *selected = element_at(t, t->b->expected, line, args->kth);
        uint64_t difference = 0;
        int64_t misplaced = 0;
        for (int64_t i = 0, at = line * args->length; i < args->length; i++, at++) {
            const char *got = element_at(t, t->b->got, line, i);
            const int order = got ? compare(t->dtype, args->descending, got, selected) : 0;
            misplaced += (i <= args->kth && order > 0) || (i >= args->kth && order < 0);
            difference += fingerprint(t->b, t->b->got, at) - fingerprint(t->b, t->b->expected, at);
        }
        lad_require(t, "the count of misplaced elements", line, (double)misplaced, 0);
        lad_require(t, "the collection of elements", line, difference != 0, 0);
    }
}

void lad_case_sort(lad_trial *t)
{
    enum { VALUES, INDICES, BOTH, SELECTED, FORMS };
    lad_sort_args *args = &t->sort;
    const int form = lad_choose(t, "form", FORMS);
    const int64_t lines[] = {1, t->plan.count * t->plan.m, t->plan.count};
    args->lines = lines[(lad_choose(t, "lines", 3) + t->dtype) % 3];
    args->length = elements_of(t) / args->lines;
    args->descending = lad_draw_below(t, 2);
    args->selects = form == SELECTED;
    args->kth = lad_draw_below(t, args->length);
    const int wanted = args->selects ? (int)lad_draw_below(t, 2) : form;
    t->a = lad_vector_new(t, "in", t->dtype, elements_of(t));
    lad_test_operand *values =
        wanted != INDICES ? lad_vector_new(t, "values", t->dtype, elements_of(t)) : NULL;
    lad_test_operand *indices =
        wanted != VALUES ? lad_vector_new(t, "indices", LAD_I64, elements_of(t)) : NULL;
    args->in = t->a->device.data;
    args->values = values ? values->device.data : NULL;
    args->indices = indices ? indices->device.data : NULL;

    const palette from = draw_palette(t, args->descending);
    uint8_t *drawn = lad_trial_allocate(t, args->length, 1);
    for (int64_t first = 0; first < elements_of(t); first += args->length) {
        int64_t next[MOST_SHADES + 1];
        draw_shades(t, &from, args->length, drawn, next);
        for (int64_t i = 0; i < args->length; i++) {
            const int64_t place = first + next[from.ranks[drawn[i]]]++;
            lad_give_bytes(t->a, first + i, from.shades[drawn[i]]);
            if (values)
                lad_expect_bytes(values, place, from.shades[drawn[i]]);
            if (indices)
                lad_expect_bytes(indices, place, &i);
        }
    }
    if (args->selects) {
        t->b = values ? values : indices;
        lad_expect_any(t->b);
        t->judge = judge_selection;
    }
}

void lad_case_search(lad_trial *t)
{
    lad_search_args *args = &t->search;
    args->sought = (lad_sought)lad_choose(t, "sought", LAD_SOUGHT_ABSENT + 1);
    args->count = elements_of(t);
    args->length = t->plan.m + t->plan.k;
    args->stride = t->padded ? -2 : 1;
    const int64_t span = (args->length - 1) * (t->padded ? 2 : 1), first = t->padded ? span : 0;
    t->a = lad_vector_new(t, "sorted", t->dtype, span + 1);
    t->b = lad_vector_new(t, "values", t->dtype, args->count);
    t->c = lad_vector_new(t, "out", args->sought <= LAD_SOUGHT_RIGHT ? LAD_I64 : LAD_BOOL, args->count);
    args->sorted = lad_bytes_at(t->a, t->a->device.data, first);
    args->values = t->b->device.data;
    args->out = t->c->device.data;

    const palette from = draw_palette(t, false);
    uint8_t *drawn = lad_trial_allocate(t, args->length, 1);
    int64_t starts[MOST_SHADES + 1], ends[MOST_SHADES + 1];
    draw_shades(t, &from, args->length, drawn, starts);
    memcpy(ends, starts, sizeof ends);
    for (int64_t i = 0; i < args->length; i++)
        lad_give_bytes(t->a, first + args->stride * ends[from.ranks[drawn[i]]]++, from.shades[drawn[i]]);
    for (int64_t i = 0; i < args->count; i++) {
        const int64_t shade = lad_draw_below(t, from.count), rank = from.ranks[shade];
        lad_give_bytes(t->b, i, from.shades[shade]);
        const lad_number value = lad_given(t->b, i);
        const bool is_present = ends[rank] > starts[rank] && !isnan(creal(value)) && !isnan(cimag(value));
        const int64_t results[] = {starts[rank], ends[rank], is_present, !is_present};
        lad_expect_bytes(t->c, i, &results[args->sought]);
    }
}
