/* Scans, sorting, searching and sets. */
#include "tests/conformance/ops/subjects.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_TYPES (ALL_TYPES & ~BIT(LAD_BOOL))
#define ORDERED_TYPES (ALL_TYPES & ~BIT(LAD_C64) & ~BIT(LAD_C128))

enum { SUM, PRODUCT, GREATEST, LEAST };
enum { VALUES, INDICES };

/* The lines of a tensor along one axis. */
typedef struct lines {
    int axis;
    int64_t count, length, step;
} lines;

static lines lines_along(dims shape, int axis)
{
    lines along = {axis, 1, shape.at[axis], 1};
    for (int other = 0; other < shape.rank; other++) {
        along.count *= other == axis ? 1 : shape.at[other];
        along.step *= other > axis ? shape.at[other] : 1;
    }
    return along;
}

static int64_t place_in(lines along, int64_t line, int64_t i)
{
    return (line / along.step * along.length + i) * along.step + line % along.step;
}

static lines choose_axis(trial *t, dims shape)
{
    const int axis = cross(t, shape.rank);
    if (axis < shape.rank - 1 || one_in(t, 2))
        set_integer(t, "axis", one_in(t, 2) ? axis : axis - shape.rank);
    return lines_along(shape, axis);
}

static lines chosen_axis(const trial *t)
{
    const dims shape = t->inputs[0].x.shape;
    return lines_along(shape, ((int)creal(number_of(t, "axis", -1)) + shape.rank) % shape.rank);
}

/* Negative, 0 or positive. The two parts of a long integer are in order too. */
static int compare(value x, value y, bool descending)
{
    const double a[] = {creal(x), cimag(x)}, b[] = {creal(y), cimag(y)};
    for (int part = 0; part < 2; part++)
        if (!isnan(a[part]) != !isnan(b[part]))
            return isnan(a[part]) ? 1 : -1;
    for (int part = 0; part < 2; part++)
        if (a[part] < b[part] || a[part] > b[part])
            return (a[part] < b[part]) != descending ? -1 : 1;
    return 0;
}

static uint64_t bits_of(lad_dtype dtype, value x)
{
    uint64_t bits = 0;
    element_store(dtype, x, &bits);
    return bits;
}

/* One of a few neighbours of `near`, which differ only in their last bits, or a special number. */
static double tying_part(trial *t, double near)
{
    static const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN};
    if (!t->plain && one_in(t, 4))
        return special[draw(t, 6)];
    return near * (1 + draw(t, 5) * epsilon(t->dtype));
}

/* Any numbers, or many that tie or nearly do. */
static array tying_array(trial *t, dims shape)
{
    const array x = random_array(&t->random, t->dtype, shape);
    const int share = draw(t, 3);
    for (int64_t i = 0; i < x.count && t->dtype != LAD_BOOL; i++) {
        if (draw(t, 2) >= share)
            continue;
        if (is_floating(t->dtype)) {
            const double re = tying_part(t, i % 2 ? 1 : -1);
            x.at[i] = CMPLX(re, is_complex(t->dtype) ? tying_part(t, 1) : 0);
        } else {
            const uint64_t far = share == 1 ? UINT64_C(1) << 62 : 0;
            x.at[i] = element_load(t->dtype, &(uint64_t){far + (uint64_t)(draw(t, 7) - 3)});
        }
    }
    array_round(x);
    return x;
}

typedef struct ranked {
    value x;
    int64_t index;
    bool descending;
} ranked;

static int compare_ranked(const void *first, const void *second)
{
    const ranked *a = first, *b = second;
    const int order = compare(a->x, b->x, a->descending);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static void sort_line(array x, lines along, int64_t line, bool descending, ranked *sorted)
{
    for (int64_t i = 0; i < along.length; i++)
        sorted[i] = (ranked){x.at[place_in(along, line, i)], i, descending};
    qsort(sorted, (size_t)along.length, sizeof *sorted, compare_ranked);
}

static const ranked *sorted_elements(array x)
{
    ranked *sorted = scratch(x.count, sizeof *sorted);
    sort_line(x, (lines){0, 1, x.count, 1}, 0, false, sorted);
    return sorted;
}

static value scan_step(const trial *t, value so_far, value x)
{
    const int kind = t->subject->variant;
    if (kind >= GREATEST)
        return !is_nan(so_far) && (is_nan(x) || compare(x, so_far, kind == LEAST) > 0) ? x : so_far;
    if (is_floating(t->dtype))
        return kind == SUM ? so_far + x : so_far * x;
    const uint64_t a = bits_of(t->dtype, so_far), b = bits_of(t->dtype, x);
    return element_load(t->dtype, &(uint64_t){kind == SUM ? a + b : a * b});
}

static array scanned_array(trial *t, dims shape, int64_t length)
{
    const int kind = t->subject->variant;
    if (kind >= GREATEST)
        return tying_array(t, shape);
    /* Long products must neither vanish nor, for integers, lose all their bits. */
    const array x = random_array(&t->random, t->dtype, shape);
    for (int64_t i = 0; kind == PRODUCT && i < x.count; i++)
        x.at[i] = is_floating(t->dtype) ? (one_in(t, 3) ? -1 : 1) + x.at[i] / sqrt((double)length + 3)
                                        : element_load(t->dtype, &(uint64_t){bits_of(t->dtype, x.at[i]) | 1});
    return x;
}

static void prepare_scan(trial *t)
{
    const int kind = t->subject->variant;
    dims shape = t->extent->first;
    const lines along = choose_axis(t, shape);
    const array x = add_input(t, scanned_array(t, shape, along.length))->x;
    const int initial = kind < GREATEST && set_flag(t, "include_initial", cross(t, 2), false);
    shape.at[along.axis] += initial;
    const lines out = lines_along(shape, along.axis);
    result *y = expect(t, array_new(t->dtype, shape));
    if (kind < GREATEST && is_floating(t->dtype))
        y->unit = array_new(LAD_F64, shape);
    for (int64_t line = 0; line < along.count; line++) {
        value so_far = kind == PRODUCT;
        double moduli = 0;
        for (int64_t i = -initial; i < along.length; i++) {
            const value next = i < 0 ? so_far : x.at[place_in(along, line, i)];
            const int64_t place = place_in(out, line, i + initial);
            y->expected.x.at[place] = so_far = i <= 0 ? next : scan_step(t, so_far, next);
            moduli += modulus(next);
            /* One rounding to the dtype, after many in doubles. */
            if (y->unit.at)
                y->unit.at[place] =
                    epsilon(t->dtype) * (modulus(so_far) + 0x1p-14) / 16 +
                    epsilon(LAD_F64) * (kind == SUM ? moduli : modulus(so_far) * sqrt((double)i + 2));
        }
    }
}

/* Sums or products of powers of two that leave the range and come back, from anywhere in a line. */
static void prepare_wide_scan(trial *t)
{
    const bool sums = t->subject->variant == SUM;
    const int top = dtypes[t->dtype].max_exponent - 1;
    const array x = array_new(t->dtype, t->extent->first), y = array_new(t->dtype, x.shape);
    const lines along = choose_axis(t, x.shape);
    for (int64_t line = 0; line < along.count; line++) {
        for (int64_t i = 0, level = 0; i < along.length; i++) {
            const int64_t step = llabs(level) == 4 ? -level / 4 : draw(t, 3) - 1,
                          place = place_in(along, line, i);
            level += step;
            x.at[place] = sums ? ldexp((double)step, top) : ldexp(1, (int)step * (top - 2));
            y.at[place] = sums ? ldexp((double)level, top) : ldexp(1, (int)level * (top - 2));
        }
    }
    add_input(t, x);
    array_round(y);
    expect(t, y);
}

static void prepare_distribution(trial *t)
{
    const array x = array_new(t->dtype, t->extent->first);
    choose_axis(t, x.shape);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = one_in(t, 3) ? 0 : pow(random_between(&t->random, 0, 1), 20);
    add_input(t, x);
    expect(t, array_new(t->dtype, x.shape));
}

static void judge_distribution(trial *t, const item *one)
{
    (void)one;
    const lines along = chosen_axis(t);
    const value *x = t->inputs[0].x.at, *y = t->outputs[0].got.at;
    for (int64_t line = 0; line < along.count; line++) {
        for (int64_t i = 1; i < along.length; i++) {
            const int64_t place = place_in(along, line, i);
            const double rise = creal(y[place] - y[place - along.step]);
            require(t, x[place] == 0 ? rise == 0 : rise >= 0, "a term of %g adds %g", creal(x[place]), rise);
        }
    }
}

/* The sorted result is expected of a partition too, for its judge to go by. */
static void expect_sorted(trial *t, lines along, bool descending)
{
    const bool gives_indices = t->subject->variant == INDICES;
    const array x = add_input(t, tying_array(t, t->extent->first))->x;
    const array y = expect(t, array_new(gives_indices ? LAD_I64 : t->dtype, x.shape))->expected.x;
    ranked *sorted = scratch(along.length, sizeof *sorted);
    for (int64_t line = 0; line < along.count; line++) {
        sort_line(x, along, line, descending, sorted);
        for (int64_t i = 0; i < along.length; i++)
            y.at[place_in(along, line, i)] = gives_indices ? (double)sorted[i].index : sorted[i].x;
    }
}

static void prepare_sort(trial *t)
{
    const lines along = choose_axis(t, t->extent->first);
    expect_sorted(t, along, set_flag(t, "descending", cross(t, 2), false));
}

/* The signs of zeros show whether equal values have kept their order. */
static void judge_sort(trial *t, const item *one)
{
    (void)one;
    const result *y = &t->outputs[0];
    for (int64_t i = 0; i < y->got.count; i++) {
        const value got = y->got.at[i], wanted = y->expected.x.at[i];
        require(t,
                same_value(got, wanted) &&
                    (creal(got) != 0 || !signbit(creal(got)) == !signbit(creal(wanted))),
                "element %d is %.17g%+.17gi, not %.17g%+.17gi", (int)i, creal(got), cimag(got), creal(wanted),
                cimag(wanted));
    }
}

static void prepare_partition(trial *t)
{
    const lines along = choose_axis(t, t->extent->first);
    const bool is_outside = along.length == 0 || (!t->plain && one_in(t, 12));
    const int64_t kth = is_outside ? along.length : random_below(&t->random, along.length);
    set_integer(t, "kth", one_in(t, 2) ? kth : -1 - kth);
    expect_sorted(t, along, false);
    if (is_outside)
        expect_refusal(t, LAD_INVALID_ARGUMENT, "is out of range for axis", along.axis);
}

/* The element of the input that a result has, or points at. */
static value element_of(const trial *t, array y, lines along, int64_t line, int64_t i)
{
    const value found = y.at[place_in(along, line, i)];
    return t->subject->variant == VALUES ? found
                                         : t->inputs[0].x.at[place_in(along, line, (int64_t)creal(found))];
}

static void judge_partition(trial *t, const item *one)
{
    (void)one;
    const lines along = chosen_axis(t);
    const array y = t->outputs[0].got, wanted = t->outputs[0].expected.x;
    const int64_t kth = ((int64_t)creal(number_of(t, "kth", 0)) + along.length) % along.length;
    ranked *sorted = scratch(along.length, sizeof *sorted);
    for (int64_t line = 0; line < along.count; line++) {
        sort_line(y, along, line, false, sorted);
        for (int64_t i = 0; i < along.length; i++)
            if (!require(t,
                         same_value(sorted[i].x, t->subject->variant == VALUES
                                                     ? wanted.at[place_in(along, line, i)]
                                                     : (double)i),
                         "line %d is not a permutation", (int)line))
                return;
        const value selected = element_of(t, wanted, along, line, kth);
        for (int64_t i = 0; i < along.length; i++) {
            const int order = compare(element_of(t, y, along, line, i), selected, false);
            require(t, (i > kth || order <= 0) && (i < kth || order >= 0),
                    "element %d of line %d is misplaced", (int)i, (int)line);
        }
    }
}

/* Values to look for, about half of them among the others. */
static array add_sought(trial *t, array among)
{
    const array values = tying_array(t, t->extent->first);
    for (int64_t i = 0; i < values.count && among.count > 0; i++)
        values.at[i] = one_in(t, 2) ? values.at[i] : among.at[random_below(&t->random, among.count)];
    operand *input = add_input(t, values);
    if (values.shape.rank == 0 && t->dtype == LAD_F64 && isfinite(creal(*values.at)))
        input->sent = BARE_NUMBER;
    return values;
}

static void prepare_searchsorted(trial *t)
{
    static const char *const sides[] = {"left", "right"};
    const int right = set_word(t, "side", sides, cross(t, 2));
    const array sorted = tying_array(t, (dims)DIMS(dims_count(t->extent->second)));
    const ranked *order = sorted_elements(sorted);
    for (int64_t i = 0; i < sorted.count; i++)
        sorted.at[i] = order[i].x;
    add_input(t, sorted);
    const array values = add_sought(t, sorted),
                places = expect(t, array_new(LAD_I64, values.shape))->expected.x;
    for (int64_t i = 0; i < values.count; i++)
        for (int64_t j = 0; j < sorted.count; j++)
            places.at[i] += compare(sorted.at[j], values.at[i], false) < right;
}

static void prepare_unsorted_search(trial *t)
{
    const array values = add_sought(t, add_input(t, tying_array(t, t->extent->second))->x);
    expect(t, array_new(LAD_I64, values.shape));
    if (t->extent->second.rank != 1)
        expect_refusal(t, LAD_INVALID_ARGUMENT, "must be a vector", -1);
}

static void judge_unsorted_search(trial *t, const item *one)
{
    (void)one;
    const array places = t->outputs[0].got;
    for (int64_t i = 0; i < places.count; i++)
        require(t, creal(places.at[i]) >= 0 && creal(places.at[i]) <= (double)t->inputs[0].x.count,
                "place %g is out of range", creal(places.at[i]));
}

static void prepare_isin(trial *t)
{
    const bool invert = set_flag(t, "invert", cross(t, 2), false);
    const array set = tying_array(t, t->extent->second), x = add_sought(t, set);
    add_input(t, set);
    const array found = expect(t, array_new(LAD_BOOL, x.shape))->expected.x;
    for (int64_t i = 0; i < x.count; i++) {
        bool is_in = false;
        for (int64_t j = 0; j < set.count; j++)
            is_in |= x.at[i] == set.at[j];
        found.at[i] = is_in != invert;
    }
}

static void prepare_unique(trial *t)
{
    enum { ALL, ONLY_VALUES, INVERSE };
    const int form = cross(t, 3);
    set_flag(t, "only_values", form == ONLY_VALUES, false);
    set_flag(t, "inverse", form == INVERSE, false);
    const bool equal_nan = set_flag(t, "equal_nan", cross(t, 2), true);
    const array x = add_input(t, tying_array(t, t->extent->first))->x, inverse = array_new(LAD_I64, x.shape);
    const ranked *sorted = sorted_elements(x);
    const dims most = DIMS(x.count);
    array outputs[] = {array_new(t->dtype, most), array_new(LAD_I64, most), array_new(LAD_I64, most)};
    int64_t count = 0;
    for (int64_t i = 0; i < x.count; i++) {
        if (i == 0 || (sorted[i].x != sorted[i - 1].x && !(equal_nan && is_nan(sorted[i - 1].x)))) {
            outputs[0].at[count] = sorted[i].x;
            outputs[1].at[count++] = (double)sorted[i].index;
        }
        outputs[2].at[count - 1] += 1;
        inverse.at[sorted[i].index] = (double)(count - 1);
    }
    if (form == INVERSE)
        expect(t, inverse);
    for (int i = 0; i < (form == ALL ? 3 : form == ONLY_VALUES); i++) {
        outputs[i].count = outputs[i].shape.at[0] = count;
        expect(t, outputs[i]);
    }
}

#define SHAPE(weight, ...)                  \
    {                                       \
        weight, 0, 0, 1, DIMS(__VA_ARGS__), \
        {                                   \
            0                               \
        }                                   \
    }

static const extent line_extents[] = {SHAPE(CROSSED, 2, 3, 5),
                                      SHAPE(MEDIUM, 0),
                                      SHAPE(MEDIUM, 3, 0, 2),
                                      SHAPE(MEDIUM, 7, 1),
                                      SHAPE(MEDIUM, 2, 1, 2, 3, 1, 2, 3, 2),
                                      SHAPE(MEDIUM, 37),
                                      SHAPE(MEDIUM, 9, 300),
                                      SHAPE(MEDIUM, 2100),
                                      SHAPE(HEAVY, 2051, 9),
                                      SHAPE(HEAVY, 3, 2, 2500),
                                      SHAPE(LARGE, 600011),
                                      {0}};
/* Long enough for each way that a device cuts a line. */
static const extent long_extents[] = {SHAPE(LIGHT, 70), SHAPE(MEDIUM, 1100, 9), SHAPE(MEDIUM, 40001), {0}};

static const extent set_extents[] = {{CROSSED, 0, 0, 1, DIMS(3, 5), DIMS(2, 6)},
                                     {MEDIUM, 0, 0, 1, {0}, DIMS(9)},
                                     {MEDIUM, 0, 0, 1, DIMS(7), {0}},
                                     {MEDIUM, 0, 0, 1, DIMS(3, 0), DIMS(4)},
                                     {MEDIUM, 0, 0, 1, DIMS(2, 3), DIMS(0)},
                                     {MEDIUM, 0, 0, 1, DIMS(2, 9, 11), DIMS(64)},
                                     {HEAVY, 0, 0, 1, DIMS(5003), DIMS(33)},
                                     {HEAVY, 0, 0, 1, DIMS(67), DIMS(5003)},
                                     {0}};

const subject ordering_subjects[] = {
    {"cumulative_sum", prepare_scan, NULL, line_extents, NUMBER_TYPES, 0, SUM},
    {"cumulative_sum", prepare_wide_scan, NULL, long_extents, REAL_TYPES | BIT(LAD_F16), SPECIAL, SUM},
    {"cumulative_sum", prepare_distribution, judge_distribution, long_extents, REAL_TYPES, SPECIAL, SUM},
    {"cumulative_prod", prepare_scan, NULL, line_extents, NUMBER_TYPES, 0, PRODUCT},
    {"cumulative_prod", prepare_wide_scan, NULL, long_extents, REAL_TYPES | BIT(LAD_C128), SPECIAL, PRODUCT},
    {"cumulative_max", prepare_scan, NULL, line_extents, ORDERED_TYPES, 0, GREATEST},
    {"cumulative_min", prepare_scan, NULL, line_extents, ORDERED_TYPES, 0, LEAST},
    {"sort", prepare_sort, judge_sort, line_extents, ALL_TYPES, 0, VALUES},
    {"argsort", prepare_sort, NULL, line_extents, ALL_TYPES, 0, INDICES},
    {"partition", prepare_partition, judge_partition, line_extents, ALL_TYPES, 0, VALUES},
    {"argpartition", prepare_partition, judge_partition, line_extents, ALL_TYPES, 0, INDICES},
    {"searchsorted", prepare_searchsorted, NULL, set_extents, ALL_TYPES, 0, 0},
    {"searchsorted", prepare_unsorted_search, judge_unsorted_search, set_extents,
     BIT(LAD_F32) | BIT(LAD_C128), SPECIAL, 0},
    {"isin", prepare_isin, NULL, set_extents, ALL_TYPES, 0, 0},
    {"unique", prepare_unique, NULL, set_extents, ALL_TYPES, 0, 0},
    {0},
};
