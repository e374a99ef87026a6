/* One bad matrix in a batch: it fails as it should, and its neighbours are judged as usual. */
#include "tests/conformance/harness/runner.h"
#include "tests/conformance/harness/target.h"
#include "tests/conformance/ops/matrices.h"

#include <math.h>
#include <string.h>

/* In place of an expected info: any but 0, or any above 0. */
#define SOME_FAILURE INT32_MIN
#define SOME_POSITION INT32_MAX

static bool op_is(const trial *t, const char *op)
{
    return strcmp(t->subject->op, op) == 0;
}

static void judge_failed(trial *t, const item *one)
{
    const int info = one->info, wanted = t->odd_info;
    if (wanted == SOME_FAILURE || wanted == SOME_POSITION)
        require(t, wanted == SOME_FAILURE ? info != 0 : info > 0, "info is %d for a matrix that should fail",
                info);
    else
        require(t, info == wanted, "info is %d, not %d", info, wanted);
    if (op_is(t, "lu") && info > 0) {
        t->subject->judge(t, one);
        return;
    }
    const double most = op_is(t, "lu") ? (double)one->in[0].rows : 0;
    for (int i = 0; i < t->output_count; i++)
        for (const value *x = one->out[i].at; x < one->out[i].at + one->out[i].rows * one->out[i].cols; x++)
            if (is_floating(t->outputs[i].got.dtype))
                require(t, is_nan(*x), "output %d of a failed matrix is not NaN", i);
            else
                require(t, creal(*x) >= fmin(1, most) && creal(*x) <= most, "a pivot or rank is %g",
                        creal(*x));
    for (report kind = RESIDUAL; kind <= RCOND; kind++)
        require(t, !t->reports[kind].at || isnan(one->reports[kind]), "%s is not NaN", report_names[kind]);
}

static void judge_propagated(trial *t, const item *one)
{
    require(t, one->info == 0, "info is %d for what should propagate", one->info);
    require(t, !all_finite(one->out[0]), "a NaN or Inf was lost");
}

static void judge_finite_or_failed(trial *t, const item *one)
{
    if (one->info != 0)
        judge_failed(t, one);
    for (int i = 0; one->info == 0 && i < t->output_count; i++)
        require(t, all_finite(one->out[i]), "output %d is not finite, with info 0", i);
}

static void judge_finite(trial *t, const item *one)
{
    require(t, one->info == 0, "info is %d for a result that can be represented", one->info);
    judge_finite_or_failed(t, one);
}

static void judge_zero_determinant(trial *t, const item *one)
{
    const value logarithm = op_is(t, "det") ? -INFINITY : *one->out[1].at;
    require(t, one->info == 0 && *one->out[0].at == 0 && logarithm == -INFINITY,
            "a singular matrix gives %g and %g, with info %d", creal(*one->out[0].at), creal(logarithm),
            one->info);
}

static void judge_infinite_determinant(trial *t, const item *one)
{
    require(t, one->info == 0 && isinf(creal(*one->out[0].at)),
            "a determinant out of range is %g, with info %d", creal(*one->out[0].at), one->info);
}

/* Each spoils the matrix and sets its judge. It gives the job's error under `check`, or LAD_OK for none. */
typedef lad_status spoil_fn(trial *t, matrix a);

static lad_status fails(trial *t, lad_status status, int info)
{
    t->judge_odd_one = judge_failed;
    t->odd_info = info;
    return status;
}

static lad_status plant(trial *t, matrix a, double bad)
{
    int64_t i = random_below(&t->random, a.rows), j = random_below(&t->random, a.cols);
    if (t->odd_input == 0 && t->structure != GENERAL && t->structure != PACKED_LU && (i < j) != t->upper) {
        const int64_t row = j;
        j = i;
        i = row;
    }
    AT(a, i, j) = is_complex(t->dtype) && i != j && one_in(t, 2) ? CMPLX(1, bad) : bad;
    if (t->odd_input == 0 && t->subject->traits & FACTORIZES)
        return fails(t, LAD_NOT_FINITE, -1);
    t->judge_odd_one = judge_propagated;
    return LAD_OK;
}

static lad_status plant_nan(trial *t, matrix a)
{
    return plant(t, a, NAN);
}

static lad_status plant_infinity(trial *t, matrix a)
{
    return plant(t, a, one_in(t, 2) ? INFINITY : -INFINITY);
}

/* LAPACK's SVD never returns from this one. */
static lad_status plant_infinity_among_ones(trial *t, matrix a)
{
    for (int64_t i = 0; i < a.rows * a.cols; i++)
        a.at[i] = i ? 1 : INFINITY;
    return fails(t, LAD_NOT_FINITE, -1);
}

static lad_status break_down(trial *t, matrix a)
{
    const int64_t p = random_below(&t->random, smaller(a.rows, a.cols));
    if (t->structure != GENERAL) {
        AT(a, p, p) = t->structure == POSITIVE ? -1 : 0;
        return fails(t, t->structure == POSITIVE ? LAD_NOT_POSITIVE_DEFINITE : LAD_SINGULAR, (int)p + 1);
    }
    for (int64_t i = 0; i < a.rows; i++)
        AT(a, i, p) = 0;
    if (op_is(t, "slogdet") || op_is(t, "det")) {
        t->judge_odd_one = judge_zero_determinant;
        return LAD_OK;
    }
    if (!op_is(t, "lstsq") && !op_is(t, "pinv"))
        return fails(t, LAD_SINGULAR, (int)p + 1);
    for (int64_t j = 0; j < a.cols; j++)
        AT(a, p, j) = 0;
    set_option(t, (option){.key = "driver", .kind = WORD, .word = "qr"});
    return fails(t, LAD_SINGULAR, SOME_POSITION);
}

/* Finite input, whose factors are not. An op that returns no factor may scale its way to an answer, and those
 * of LU must. tests/numerics judges such answers. */
static lad_status overflow(trial *t, matrix a)
{
    const double huge = 0.875 * largest(t->dtype);
    AT(a, 0, 0) = t->structure == POSITIVE ? 0x1p-20 : huge;
    AT(a, 1, 1) = -huge;
    AT(a, 1, 0) = is_complex(t->dtype) && one_in(t, 2) ? CMPLX(huge, huge) : huge;
    AT(a, 0, 1) = conj(AT(a, 1, 0));
    t->check = UNCHECKED;
    fails(t, LAD_OK, SOME_FAILURE);
    if (op_is(t, "lstsq") || op_is(t, "pinv") || op_is(t, "sqrtm") || op_is(t, "riccati"))
        t->judge_odd_one = judge_finite_or_failed;
    /* A subset may leave the large values out, and a triangle is a factor already. */
    if (op_is(t, "eigh_by_index") || op_is(t, "eigh_by_value") || t->structure == TRIANGULAR)
        t->judge_odd_one = judge_finite_or_failed;
    /* A complex entry this large counts as Inf. */
    if (t->structure == GENERAL && !is_complex(t->dtype) &&
        (op_is(t, "solve") || op_is(t, "inv") || op_is(t, "slogdet")))
        t->judge_odd_one = judge_finite;
    if (!is_complex(t->dtype) && op_is(t, "det"))
        t->judge_odd_one = judge_infinite_determinant;
    return LAD_OK;
}

/* Some libraries multiply by the pivot's reciprocal, which overflows. */
static lad_status shrink_pivot(trial *t, matrix a)
{
    for (int64_t i = 0; i < a.rows; i++)
        AT(a, i, 0) = ldexp(1 + (double)i / 128, dtypes[t->dtype].min_exponent - 8);
    t->check = UNCHECKED;
    t->odd_info = SOME_FAILURE;
    t->judge_odd_one = judge_finite_or_failed;
    return LAD_OK;
}

typedef struct fault {
    spoil_fn *spoil;
    const char *ops; /* between blanks; or NULL for those with the traits */
    unsigned traits;
    bool in_right_hand_side;
} fault;

static const fault faults[] = {
    {plant_nan, NULL, FACTORIZES | SOLVES, false},
    {plant_infinity, NULL, FACTORIZES, false},
    {plant_infinity_among_ones, " eigh eigh_by_value eig generalized_eig svd orth polar lstsq pinv ", 0,
     false},
    {plant_nan, NULL, SOLVES, true},
    {plant_infinity, NULL, SOLVES, true},
    {break_down, " cholesky lu slogdet det solve inv triangular_solve cholesky_solve lu_solve lstsq pinv ", 0,
     false},
    {overflow, NULL, FACTORIZES, false},
    {shrink_pivot, " lu slogdet det ", 0, false},
};

static bool applies(const fault *kind, const subject *about)
{
    if (!kind->ops)
        return about->traits & kind->traits;
    const size_t length = strlen(about->op);
    for (const char *at = kind->ops; (at = strstr(at, about->op)); at += length)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static void run_fault(const fault *kind, const extent *shapes, lad_dtype dtype, bool checked)
{
    trial t = trial_begin(shapes, dtype, NULL, true);
    if (!t.complaint_kind) {
        t.odd_input = kind->in_right_hand_side ? t.input_count - 1 : 0;
        const operand *input = &t.inputs[t.odd_input];
        const int64_t count = dims_count(input->batch);
        t.odd_one = one_in(&t, 3) ? count - 1 : random_below(&t.random, count);
        t.check = checked && one_in(&t, 2) ? CHECK_BY_DEFAULT : checked ? CHECKED : UNCHECKED;
        const lad_status status = kind->spoil(&t, matrix_at(input, t.odd_one));
        array_round(input->x);
        if (status != LAD_OK && checked) {
            int64_t first = 0;
            while (dims_source(t.batch, first, input->batch) != t.odd_one)
                first++;
            expect_refusal(&t, status, "batch index", first);
            /* A later bad matrix, perhaps in a slice that ends sooner, must not be the one that is named. */
            if (t.odd_one < count - 1)
                *matrix_at(input, count - 1).at = NAN;
        }
    }
    trial_play(&t);
    trial_end(&t);
}

void run_faults(const subject *about)
{
    for (const fault *kind = faults; kind < faults + sizeof faults / sizeof *faults; kind++)
        for (const extent *shapes = few_matrices; shapes->weight != END_OF_EXTENTS; shapes++) {
            if (!applies(kind, about) || !subject_takes(about, shapes))
                continue;
            const bool every_dtype = target.scale == THOROUGH
                                         ? shapes->weight != HEAVY
                                         : target.scale == STANDARD && shapes->weight == LIGHT;
            if (shapes->weight == HEAVY && target.scale != THOROUGH && kind->spoil != break_down)
                continue;
            for (int checked = 0; checked < 2; checked++) {
                if (!every_dtype)
                    run_fault(kind, shapes, some_dtype(), checked);
                for (lad_dtype dtype = LAD_F32; every_dtype && dtype <= LAD_C128; dtype++)
                    run_fault(kind, shapes, dtype, checked);
            }
        }
}
