/* Ops with no input: full, eye and random. */
#include "tests/conformance/harness/exchange.h"
#include "tests/conformance/ops/subjects.h"

#include <math.h>

static result *expect_filled(trial *t, dims shape)
{
    set_dims(t, "shape", shape);
    if (t->dtype != LAD_F64 || one_in(t, 2))
        set_option(t, (option){.key = "dtype", .kind = WORD, .word = dtypes[t->dtype].name});
    return expect(t, array_new(t->dtype, shape));
}

static void prepare_full(trial *t)
{
    const array x = expect_filled(t, t->extent->first)->expected.x;
    if (one_in(t, 4))
        return;
    /* The library sends an integer option as an int64_t. */
    const value fill =
        t->dtype == LAD_U64 ? random_value(&t->random, LAD_U32) : random_value(&t->random, t->dtype);
    if (is_floating(t->dtype))
        set_option(t, (option){.key = "value", .kind = NUMBER, .number = fill});
    else
        set_integer(t, "value", (int64_t)creal(fill) + (int64_t)cimag(fill));
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = fill;
}

static void prepare_eye(trial *t)
{
    dims shape = t->extent->first;
    while (shape.rank < 2)
        shape = dims_append(shape, draw(t, 4));
    const array x = expect_filled(t, shape)->expected.x;
    const int64_t rows = shape.at[shape.rank - 2], cols = shape.at[shape.rank - 1];
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = i / cols % rows == i % cols;
}

/* Within six standard errors: the mean, the variance, the fourth moment and the next element's correlation.
 */
static void require_moments(trial *t, array x, bool uniform)
{
    const int parts = is_complex(x.dtype) ? 2 : 1;
    const double mean = uniform ? 0.5 : 0, deviation = sqrt(uniform ? 1.0 / 12 : 1.0 / parts);
    const double wanted[] = {0, 1, uniform ? 1.8 : 3, 0}, variances[] = {1, 2, 96, 1},
                 count = (double)x.count * parts;
    double sums[4] = {0}, previous = 0;
    for (int64_t i = 0; i < x.count * parts; i++) {
        const double part = i % parts ? cimag(x.at[i / parts]) : creal(x.at[i / parts]),
                     z = (part - mean) / deviation;
        require(t, uniform ? part >= 0 && part < 1 : fabs(z) < 8, "%g is outside the distribution", part);
        sums[0] += z;
        sums[1] += z * z;
        sums[2] += z * z * z * z;
        sums[3] += z * previous;
        previous = z;
    }
    for (int i = 0; i < 4 && count > 4000; i++)
        require(t, fabs(sums[i] / count - wanted[i]) < 6 * sqrt(variances[i] / count),
                "statistic %d is %g, not %g", i, sums[i] / count, wanted[i]);
}

/* The same request, as one row-major vector from the CPU. */
static array drawn_on_cpu(trial *t, int64_t seed)
{
    trial flat = *t;
    array *wanted = &flat.outputs[0].expected.x;
    wanted->shape = (dims)DIMS(wanted->count);
    flat.device = "cpu";
    set_dims(&flat, "shape", wanted->shape);
    set_integer(&flat, "seed", seed);
    exchange(&flat);
    require(t, !flat.complaint_kind, "on the CPU: %s", flat.complaint);
    return flat.outputs[0].got;
}

static void prepare_random(trial *t)
{
    static const char *const distributions[] = {"normal", "uniform"};
    result *x = expect_filled(t, t->extent->first);
    const bool uniform = set_word(t, "distribution", distributions, cross(t, 2));
    const int64_t seed = cross(t, 2) ? (int64_t)random_bits(&t->random) : 0;
    set_integer(t, "seed", seed);
    const array reference = drawn_on_cpu(t, seed);
    require_moments(t, reference, uniform);
    x->expected.x.at = reference.at;
    x->unit = array_new(LAD_F64, reference.shape);
    for (int64_t i = 0; i < reference.count; i++)
        x->unit.at[i] = epsilon(t->dtype) * (1 + modulus(reference.at[i])) / 4;
    if (reference.count > 1 && reference.count < 100) {
        const array other = drawn_on_cpu(t, (int64_t)((uint64_t)seed ^ UINT64_C(1) << draw(t, 64)));
        require(t, other.at[0] != reference.at[0] || other.at[1] != reference.at[1],
                "two seeds give the same numbers");
    }
}

const subject filling_subjects[] = {
    {"full", prepare_full, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"eye", prepare_eye, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"random", prepare_random, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, 0},
    {0},
};
