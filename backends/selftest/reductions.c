/* The cases of REDUCE and EVALUATE. Each lists the terms of every result, and the rest is the same for both.
 */
#include "backends/selftest/cases.h"

typedef struct reduction_case {
    lad_trial *t;
    lad_reduce_args *args;
    lad_extents whole, kept, reduced;
    int64_t axes; /* those of `whole` that are reduced, as bits */
    double scale; /* of the terms */
    char *terms;  /* result by result */
    int64_t out_origin;
} reduction_case;

/* An input, with its strides divided as the dimensions are. */
typedef struct laid_input {
    lad_test_operand *x;
    int64_t origin;
    lad_program_input at;
} laid_input;

static bool takes(lad_reduction reduction, lad_dtype dtype)
{
    if (lad_reduction_is_extreme(reduction))
        return lad_dtype_in(dtype, LAD_DTYPES_ORDERED);
    if (dtype == LAD_I64)
        return reduction == LAD_REDUCE_SUM || reduction == LAD_REDUCE_PROD;
    return lad_dtype_in(dtype, LAD_DTYPES_LAPACK) && reduction != LAD_REDUCE_ANY &&
           reduction != LAD_REDUCE_ALL;
}

static int list_reductions(lad_dtype dtype, lad_reduction list[LAD_REDUCE_COUNT])
{
    int count = 0;
    for (lad_reduction reduction = 0; reduction < LAD_REDUCE_COUNT; reduction++)
        if (takes(reduction, dtype))
            list[count++] = reduction;
    return count;
}

static lad_dtype choose_out_dtype(const reduction_case *c)
{
    lad_trial *t = c->t;
    const lad_reduction reduction = c->args->reduction;
    if (lad_reduction_is_extreme(reduction))
        return lad_reduction_gives_place(reduction) ? LAD_I64 : t->dtype;
    if (t->dtype == LAD_I64)
        return (lad_dtype)(LAD_I8 + lad_draw_below(t, LAD_U64 - LAD_I8 + 1));
    const bool keeps_parts =
        reduction == LAD_REDUCE_SUM || reduction == LAD_REDUCE_MEAN || reduction == LAD_REDUCE_PROD;
    const lad_dtype reals[] = {lad_dtype_real(t->dtype), LAD_F64, LAD_BF16, LAD_F16};
    const bool may_be_half = t->dtype == LAD_F32 && c->scale == 1;
    const lad_dtype real = reals[lad_draw_below(t, 2) ? 0 : lad_draw_below(t, may_be_half ? 4 : 2)];
    return t->is_complex && keeps_parts ? lad_dtype_complex(real) : real;
}

/* Divides the dimensions between kept and reduced. An empty set gets one of 1. */
static void divide_dimensions(reduction_case *c, bool reduces)
{
    lad_trial *t = c->t;
    lad_reduce_args *args = c->args;
    c->whole = lad_extents_of(t);
    const int64_t sets = INT64_C(1) << c->whole.rank;
    c->axes = !reduces     ? 0
              : t->extreme ? lad_choose(t, "dimensions", (int)sets)
                           : (sets - 1) >> (t->turn + t->dtype) % 4;
    c->kept = c->reduced = (lad_extents){.shape = {1}, .elements = 1};
    for (int d = 0; d < c->whole.rank; d++) {
        lad_extents *set = c->axes >> d & 1 ? &c->reduced : &c->kept;
        set->elements *= set->shape[set->rank++] = c->whole.shape[d];
    }
    args->kept_rank = c->kept.rank += c->kept.rank == 0;
    args->reduced_rank = c->reduced.rank += c->reduced.rank == 0;
    memcpy(args->kept_shape, c->kept.shape, sizeof args->kept_shape);
    memcpy(args->reduced_shape, c->reduced.shape, sizeof args->reduced_shape);
    lad_lay_out(&c->reduced, lad_draw_below(t, 2) ? LAD_FORM_PACKED : LAD_FORM_REVERSED, args->place_stride);
    c->terms = lad_trial_allocate(t, c->whole.elements, lad_dtype_bytes(t->dtype));
}

/* Gives the offset of the first element, after turning one dimension backwards now and then. */
static int64_t perhaps_reverse(lad_trial *t, const lad_extents *extents, int64_t *stride)
{
    const int64_t d = lad_draw_below(t, extents->rank);
    if (!t->padded || lad_draw_below(t, 2))
        return 0;
    stride[d] *= -1;
    return (1 - extents->shape[d]) * stride[d];
}

static laid_input lay_input(const reduction_case *c, const char *name, lad_dtype dtype, lad_form form)
{
    int64_t stride[LAD_MAX_RANK];
    laid_input in = {lad_vector_new(c->t, name, dtype, lad_lay_out(&c->whole, form, stride)), 0, {0}};
    in.origin = perhaps_reverse(c->t, &c->whole, stride);
    in.at.data = lad_bytes_at(in.x, in.x->device.data, in.origin);
    for (int d = 0, kept = 0, reduced = 0; d < c->whole.rank; d++)
        *(c->axes >> d & 1 ? &in.at.reduced_stride[reduced++] : &in.at.kept_stride[kept++]) = stride[d];
    return in;
}

/* Positions count the terms, result by result. */
static int64_t offset_of(const reduction_case *c, const laid_input *in, int64_t position)
{
    return in->origin + lad_locate(&c->kept, in->at.kept_stride, position / c->reduced.elements) +
           lad_locate(&c->reduced, in->at.reduced_stride, position % c->reduced.elements);
}

static char *term_at(const reduction_case *c, int64_t result, int64_t term)
{
    return c->terms + (size_t)(result * c->reduced.elements + term) * lad_dtype_bytes(c->t->dtype);
}

/* Also makes the centres, and sets the arguments that tell where the largest input lies. */
static void lay_output(reduction_case *c, lad_dtype dtype, lad_form form, const laid_input *largest)
{
    lad_trial *t = c->t;
    lad_reduce_args *args = c->args;
    const int64_t length = lad_lay_out(&c->kept, form, args->out_stride);
    t->b = lad_vector_new(t, "out", dtype, length);
    c->out_origin = perhaps_reverse(t, &c->kept, args->out_stride);
    args->out = lad_bytes_at(t->b, t->b->device.data, c->out_origin);
    args->out_dtype = dtype;
    args->divisor = (double)c->reduced.elements - 0.5 * (double)lad_draw_below(t, 2);
    args->in = largest->at.data;
    memcpy(args->kept_stride, largest->at.kept_stride, sizeof args->kept_stride);
    memcpy(args->reduced_stride, largest->at.reduced_stride, sizeof args->reduced_stride);
    if (!lad_reduction_is_spread(args->reduction))
        return;
    t->c = lad_vector_new(t, "centres", t->is_complex ? LAD_C128 : LAD_F64, length);
    for (int64_t i = 0; i < length; i++)
        lad_give(t->c, i, c->scale * lad_draw(t));
    args->centres = (const double *)lad_bytes_at(t->c, t->c->device.data, c->out_origin);
}

/* `carried` is the error in doubles, whatever the dtypes. */
static void expect_rounded(const reduction_case *c, int64_t at, lad_number result, double carried)
{
    const lad_dtype dtype = lad_dtype_real(c->t->b->dtype);
    const double least = dtype == LAD_F16 ? 0x1p-24 : dtype == LAD_F64 ? DBL_MIN : FLT_MIN;
    const double ulps = lad_dtype_in(dtype, LAD_DTYPES_HALF) ? 1.5 : 4;
    lad_expect(c->t->b, at, result, carried + ulps * lad_epsilon(dtype) * cabs(result) + least);
}

static void expect_sum(const reduction_case *c, int64_t result, int64_t at)
{
    const lad_trial *t = c->t;
    const lad_reduction reduction = c->args->reduction;
    const lad_number centre = lad_reduction_is_spread(reduction) ? lad_given(t->c, at) / c->scale : 0;
    long double _Complex sum = 0;
    long double moduli = 0, squares = 0;
    for (int64_t i = 0; i < c->reduced.elements; i++) {
        const lad_number x = lad_decode(t->dtype, term_at(c, result, i)) / c->scale - centre;
        sum += x;
        moduli += sqrt(lad_squared_modulus(x));
        squares += lad_squared_modulus(x);
    }
    const double divisor = c->args->divisor;
    const lad_number results[] = {[LAD_REDUCE_SUM] = (lad_number)sum,
                                  [LAD_REDUCE_MEAN] = (lad_number)sum / divisor,
                                  [LAD_REDUCE_SUM_ABS] = (double)moduli,
                                  [LAD_REDUCE_NORM] = sqrt((double)squares),
                                  [LAD_REDUCE_VAR] = (double)squares / divisor * c->scale,
                                  [LAD_REDUCE_STD] = sqrt((double)squares / divisor)};
    const double size = reduction == LAD_REDUCE_SUM    ? (double)moduli
                        : reduction == LAD_REDUCE_MEAN ? (double)moduli / divisor
                                                       : cabs(results[reduction]);
    /* A modulus may be rounded to the terms' precision. */
    const double each = reduction == LAD_REDUCE_SUM_ABS ? 2 * lad_epsilon(t->dtype) : 0;
    expect_rounded(c, at, results[reduction] * c->scale,
                   c->scale * size * (each + 8 * DBL_EPSILON * sqrt((double)c->reduced.elements)));
}

static void expect_product(const reduction_case *c, int64_t result, int64_t at)
{
    lad_number product = 1;
    double exponent = 0;
    for (int64_t i = 0; i < c->reduced.elements; i++) {
        const lad_number x = lad_decode(c->t->dtype, term_at(c, result, i));
        product = c->t->is_complex ? product * x : creal(product) * creal(x);
        const int own = product != 0 && lad_is_finite(product) ? ilogb(cabs(product)) : 0;
        product = LAD_NUMBER(scalbn(creal(product), -own), scalbn(cimag(product), -own));
        exponent += own;
    }
    const int power = (int)fmax(-1e5, fmin(exponent, 1e5));
    product = LAD_NUMBER(scalbn(creal(product), power), scalbn(cimag(product), power));
    expect_rounded(c, at, product, 4 * DBL_EPSILON * (double)c->reduced.elements * cabs(product));
}

static void expect_wrapped(const reduction_case *c, int64_t result, int64_t at)
{
    const bool multiplies = c->args->reduction == LAD_REDUCE_PROD;
    uint64_t total = multiplies;
    for (int64_t i = 0; i < c->reduced.elements; i++) {
        const uint64_t x = *(const uint64_t *)term_at(c, result, i);
        total = multiplies ? total * x : total + x;
    }
    lad_expect_bytes(c->t->b, at, &total);
}

static void expect_extreme(const reduction_case *c, int64_t result, int64_t at)
{
    const lad_reduce_args *args = c->args;
    lad_test_operand *out = c->t->b;
    const int sign = args->reduction == LAD_REDUCE_MIN || args->reduction == LAD_REDUCE_ARGMIN ? -1 : 1;
    long double best = 0;
    int64_t best_place = -1;
    for (int64_t i = 0; i < c->reduced.elements; i++) {
        const int64_t place = lad_locate(&c->reduced, args->place_stride, i);
        const long double x = sign * lad_trial_real(c->t->dtype, term_at(c, result, i));
        const bool ties = x == best || (isnan(x) && isnan(best));
        if (best_place < 0 || (ties ? place < best_place : isnan(x) || x > best)) {
            best = x;
            best_place = place;
        }
    }
    const bool gives_place = lad_reduction_gives_place(args->reduction);
    lad_encode(out->dtype, lad_bytes_at(out, out->expected, at), gives_place ? best_place : sign * best, 0);
    out->tolerance[at] = lad_is_floating(out->dtype) ? LAD_SAME_VALUE : LAD_SAME_BYTES;
}

static void expect_results(const reduction_case *c, bool reduces)
{
    for (int64_t result = 0; result < c->kept.elements; result++) {
        const int64_t at = c->out_origin + lad_locate(&c->kept, c->args->out_stride, result);
        if (!reduces)
            lad_expect(c->t->b, at, lad_decode(c->t->dtype, term_at(c, result, 0)), LAD_SAME_VALUE);
        else if (lad_reduction_is_extreme(c->args->reduction))
            expect_extreme(c, result, at);
        else if (c->t->dtype == LAD_I64)
            expect_wrapped(c, result, at);
        else if (c->args->reduction == LAD_REDUCE_PROD)
            expect_product(c, result, at);
        else
            expect_sum(c, result, at);
    }
}

/* Few enough values that they tie: on one side of 0, so that starting from it shows; around 0, with both of
 * its signs; or the greatest integers, which differ only in bits that a double lacks. */
static void give_ordered(lad_trial *t, int64_t at, int kind)
{
    const long double step = lad_draw_below(t, 40), side = lad_draw_below(t, 2) ? 1 : -1;
    const long double values[] = {-1 - step, 1 + step, side * (step == 0),
                                  (t->dtype == LAD_U64 ? 0x1p64L : 0x1p63L) - 1 - step};
    uint64_t element = 0;
    lad_encode(t->dtype, &element, values[kind], 0);
    lad_give_bytes(t->a, at, &(uint64_t){t->dtype == LAD_BOOL ? element * (uint64_t)step : element});
}

/* A product's first half rises by the scale, and its second half falls back. */
static void give_factor(const reduction_case *c, int64_t at, int64_t term)
{
    const int64_t half = c->reduced.elements / 2;
    const lad_number direction = lad_draw(c->t) + 0x1p-60;
    lad_give(c->t->a, at,
             direction / cabs(direction) * (1 + creal(lad_draw(c->t)) / 256) *
                 (term < half       ? c->scale
                  : term < 2 * half ? 1 / c->scale
                                    : 1));
}

void lad_case_reduce(lad_trial *t)
{
    lad_reduction list[LAD_REDUCE_COUNT];
    const int count = list_reductions(t->dtype, list);
    const lad_reduction reduction = t->reduce.reduction = list[lad_choose(t, "reduction", count)];
    const double far = lad_dtype_real(t->dtype) == LAD_F32 ? 0x1p90 : 0x1p900, scales[] = {1, 1 / far, far};
    reduction_case c = {t, &t->reduce, .scale = scales[lad_choose(t, "scale", 3)]};
    c.scale = reduction == LAD_REDUCE_VAR ? sqrt(c.scale) : c.scale;
    divide_dimensions(&c, true);
    const bool repeats = t->extreme && reduction != LAD_REDUCE_PROD && lad_draw_below(t, 8) == 0;
    const laid_input in = lay_input(&c, "in", t->dtype,
                                    repeats     ? LAD_FORM_ONE_COLUMN
                                    : t->padded ? LAD_FORM_GAPS
                                                : LAD_FORM_PACKED);
    t->a = in.x;
    lay_output(&c, choose_out_dtype(&c), (lad_form)lad_draw_below(t, LAD_FORM_ONE_ROW), &in);

    const int kind = (int)lad_draw_below(t, 4);
    int64_t *offsets = lad_trial_allocate(t, c.whole.elements, sizeof *offsets);
    for (int64_t i = 0; i < c.whole.elements; i++) {
        const int64_t at = offsets[i] = offset_of(&c, &in, i);
        if (lad_reduction_is_extreme(reduction))
            give_ordered(t, at, kind);
        else if (t->dtype == LAD_I64)
            lad_give_bytes(t->a, at, &(uint64_t){2 * (uint64_t)lad_draw_below(t, INT64_MAX) + 1});
        else if (reduction == LAD_REDUCE_PROD)
            give_factor(&c, at, i % c.reduced.elements);
        else
            lad_give(t->a, at, c.scale * lad_draw(t));
    }
    static const double specials[] = {INFINITY, NAN, 0};
    for (int64_t i = 0; t->extreme && c.kept.elements > 3 && i < 3; i++)
        lad_give(t->a, offsets[i * c.reduced.elements + lad_draw_below(t, c.reduced.elements)], specials[i]);
    for (int64_t i = 0; i < c.whole.elements; i++)
        memcpy(term_at(&c, 0, i), lad_bytes_at(t->a, t->a->given, offsets[i]), lad_dtype_bytes(t->dtype));
    expect_results(&c, true);
}

enum { A, B, N, TWO = LAD_FIRST_CONSTANT, ONE, R0 = LAD_FIRST_REGISTER, R1, R2 };

/* With p = (2a + b) T(n) + a, it gives where(n < 1, b, p) + p. Its registers change dtype, and one step uses
 * a value from further back. */
static void write_program(lad_program *program, lad_dtype dtype)
{
    const uint8_t T = (uint8_t)dtype;
    const lad_program_step steps[] = {
        {LAD_FN_CAST, LAD_I16, T, R0, {N, N, N}}, {LAD_FN_MULTIPLY, T, T, R1, {TWO, A, TWO}},
        {LAD_FN_ADD, T, T, R1, {R1, B, R1}},      {LAD_FN_MULTIPLY, T, T, R1, {R0, R1, R0}},
        {LAD_FN_ADD, T, T, R1, {R1, A, R1}},      {LAD_FN_LESS, LAD_I16, LAD_BOOL, R0, {N, ONE, N}},
        {LAD_FN_WHERE, T, T, R2, {R0, B, R1}},    {LAD_FN_ADD, T, T, R0, {R2, R1, R2}},
    };
    *program =
        (lad_program){3, 2, 3, LAD_COUNT_OF(steps), {T, T, LAD_I16}, {T, LAD_I16}, .constants = {{0}, {1}}};
    memcpy(program->steps, steps, sizeof steps);
    lad_encode(dtype, program->constants[0], 2, 0);
}

/* The inputs are whole numbers, and so small that every dtype is exact. */
void lad_case_evaluate(lad_trial *t)
{
    lad_evaluate_args *args = &t->evaluate;
    lad_reduction list[LAD_REDUCE_COUNT];
    const int count = list_reductions(t->dtype, list), turn = lad_choose(t, "reduces", 3);
    args->reduces = turn > 0;
    if (args->reduces)
        args->over.reduction =
            list[t->extreme ? lad_choose(t, "reduction", count) : (turn * 5 + (int)t->dtype) % count];
    write_program(&args->program, t->dtype);
    reduction_case c = {t, &args->over, .scale = 1};
    divide_dimensions(&c, args->reduces);
    laid_input in[3];
    for (int i = 0; i < 3; i++) {
        static const char *const names[] = {"a", "b", "n"};
        const lad_form form = (lad_form)lad_draw_below(t, i == A ? LAD_FORM_COLUMN_MAJOR : LAD_FORM_COUNT);
        in[i] = lay_input(&c, names[i], args->program.input_dtypes[i], form);
        args->in[i] = in[i].at;
        for (int64_t at = 0; at < in[i].x->length; at++) {
            const int64_t drawn = lad_draw_below(t, 16), real = drawn % 4, imaginary = drawn / 4;
            lad_give(in[i].x, at, LAD_NUMBER(real, t->is_complex && i != N ? imaginary : 0));
        }
    }
    lay_output(&c, args->reduces ? choose_out_dtype(&c) : t->dtype,
               (lad_form)lad_draw_below(t, args->reduces ? LAD_FORM_ONE_ROW : LAD_FORM_COLUMN_MAJOR), &in[A]);
    for (int64_t i = 0; i < c.whole.elements; i++) {
        lad_number x[3];
        for (int k = 0; k < 3; k++)
            x[k] = lad_given(in[k].x, offset_of(&c, &in[k], i));
        const lad_number p = (2 * x[A] + x[B]) * x[N] + x[A], term = (creal(x[N]) < 1 ? x[B] : p) + p;
        lad_encode(t->dtype, term_at(&c, 0, i), creal(term), cimag(term));
    }
    expect_results(&c, args->reduces);
}
