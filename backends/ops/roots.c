/* The principal square root and logarithm: z f(t) z^H, from the Schur form or a Hermitian matrix's
 * eigenvalues. A real matrix keeps its real z even where f(t) is complex. */
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/schur.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/operands.h"

typedef struct function_job {
    lad_primitive primitive; /* TRSQRT or TRLOG */
    lad_stack a, out, flags, info;
    bool hermitian;
} function_job;

/* For a Hermitian matrix, f is a diagonal, held as a row. */
typedef struct similar_form {
    lad_stack z, f;
} similar_form;

static function_job job_of(lad_exec *x, const lad_slice *slice, lad_primitive primitive)
{
    const bool hermitian = slice->plan->options.hermitian;
    const lad_stack info = lad_cleared_info(x, slice),
                    a = hermitian ? lad_hermitian_input(x, slice, 0) : lad_input(x, slice, 0);
    return (function_job){primitive, a, lad_output(slice, 0), lad_output(slice, 1), info, hermitian};
}

static bool is_real(lad_stack a)
{
    return lad_dtype_in(a.dtype, LAD_DTYPES_REAL);
}

static lad_stack has_flag(lad_exec *x, const function_job *job, int32_t flag)
{
    return LAD_APPLY(x, BITWISE_AND, job->flags, lad_scalar(LAD_I32, flag));
}

/* Whether f(t) must be complex although t is real. Fails the matrices for which it may not be. */
static bool leaves_the_reals(lad_exec *x, const function_job *job)
{
    const lad_stack negative = has_flag(x, job, LAD_SPECTRUM_NEGATIVE);
    if (is_real(job->out))
        lad_info_mark(x, job->info, negative, LAD_INFO_NOT_REAL);
    return !is_real(job->out) && lad_any_positive(x, negative);
}

static lad_stack of_schur_form(lad_exec *x, const function_job *job, lad_stack t)
{
    lad_stack_call(x, job->primitive, t, &(lad_matrix_args){.pivots = (int32_t *)job->flags.data});
    return t;
}

static similar_form by_schur_form(lad_exec *x, const function_job *job)
{
    const lad_schur form = lad_schur_of(x, job->a, job->info);
    const bool may_repeat = job->out.dtype != job->a.dtype;
    const lad_stack f = of_schur_form(x, job, may_repeat ? lad_stack_clone(x, form.t) : form.t);
    if (is_real(job->a) && leaves_the_reals(x, job))
        return (similar_form){form.z, of_schur_form(x, job, lad_stack_cast(x, form.t, job->out.dtype))};
    return (similar_form){form.z, f};
}

/* Where any of a matrix's eigenvalues is marked. */
static void raise_flag(lad_exec *x, const function_job *job, lad_stack marks, int32_t flag)
{
    const lad_stack any = lad_reduce_matrices(x, LAD_REDUCE_MAX, lad_stack_cast(x, marks, LAD_F32));
    LAD_ASSIGN(x, job->flags, BITWISE_OR, job->flags,
               LAD_APPLY(x, WHERE, lad_above(x, any, 0), lad_scalar(LAD_I32, flag), lad_zero(LAD_I32)));
}

/* An eigenvalue that is negative by no more than rounding counts as 0, so a semidefinite matrix has a
 * Hermitian root. */
static similar_form by_eigenvalues(lad_exec *x, const function_job *job)
{
    const lad_dtype real = lad_dtype_real(job->a.dtype);
    const int64_t n = job->a.rows;
    const lad_stack z = lad_stack_like(x, job->a), w = lad_stack_new(x, real, z.count, n, 1),
                    zero = lad_zero(real);
    lad_load_hermitian(x, z, job->a, false, job->info);
    lad_syevd(x, z, false, w, true, job->info);
    const lad_stack noise = LAD_APPLY(x, MULTIPLY, lad_block(w, n - 1, 0, 1, 1),
                                      lad_scalar(real, -(double)n * lad_epsilon(real)));
    LAD_ASSIGN(x, w, WHERE, LAD_APPLY(x, LESS, w, noise), w, LAD_APPLY(x, MAXIMUM, w, zero));

    const lad_stack vanishes = LAD_APPLY(x, EQUAL, w, zero);
    lad_stack_copy(x, job->flags, lad_zero(LAD_I32));
    raise_flag(x, job, lad_below(x, w, 0), LAD_SPECTRUM_NEGATIVE);
    raise_flag(x, job, vanishes, LAD_SPECTRUM_SINGULAR);
    if (job->primitive == LAD_TRLOG) {
        const lad_stack least = lad_scalar(real, LAD_LEAST_LOGARITHM_ARGUMENT);
        LAD_ASSIGN(x, w, WHERE, vanishes, least, w);
        raise_flag(x, job, LAD_APPLY(x, LESS, LAD_APPLY(x, ABS, w), least), LAD_SPECTRUM_ILL_CONDITIONED);
    }
    const lad_stack f = !is_real(z) || leaves_the_reals(x, job) ? lad_stack_cast(x, w, job->out.dtype) : w;
    lad_stack_map(x, job->primitive == LAD_TRLOG ? LAD_FN_LOG : LAD_FN_SQRT, f, LAD_STACKS(f));
    return (similar_form){z, lad_transposed(f)};
}

static void transform(lad_exec *x, const function_job *job, lad_stack out, lad_stack z, lad_stack f)
{
    const size_t mark = x->used;
    if (job->hermitian)
        lad_gemm(x, (lad_scaling){.alpha = {1}}, LAD_APPLY(x, MULTIPLY, z, f), lad_adjoint(z), out);
    else
        lad_transform(x, out, z, f, z);
    x->used = mark;
}

static void write_result(lad_exec *x, const function_job *job, similar_form form)
{
    if (form.z.dtype == job->out.dtype) {
        transform(x, job, job->out, form.z, form.f);
        return;
    }
    const lad_stack re = lad_stack_like(x, form.z),
                    im = is_real(form.f) ? lad_zero(re.dtype) : lad_stack_like(x, re);
    transform(x, job, re, form.z, is_real(form.f) ? form.f : LAD_APPLY(x, REAL, form.f));
    if (!is_real(form.f))
        transform(x, job, im, form.z, LAD_APPLY(x, IMAG, form.f));
    LAD_ASSIGN(x, job->out, COMPLEX, re, im);
}

static void blank_failed(lad_exec *x, const function_job *job)
{
    lad_fill_nan(x, job->out, job->info);
    lad_clear_failed(x, job->flags, job->info);
}

static void compute(lad_exec *x, const function_job *job)
{
    const size_t mark = x->used;
    if (lad_is_empty(job->a))
        lad_stack_copy(x, job->flags, lad_zero(LAD_I32));
    else
        write_result(x, job, job->hermitian ? by_eigenvalues(x, job) : by_schur_form(x, job));
    lad_info_mark(x, job->info, lad_not_finite(x, job->out), LAD_INFO_NO_RESULT);
    blank_failed(x, job);
    x->used = mark;
}

/* The matrix whose function the result is, in the result's dtype. */
static lad_stack argument_of(lad_exec *x, const function_job *job)
{
    return lad_stack_cast(x, job->hermitian ? lad_hermitian(x, job->a, false) : job->a, job->out.dtype);
}

/* Gives false if the backend has no fused square root for the matrices. */
static bool take_fused_root(lad_exec *x, const function_job *job)
{
    const size_t mark = x->used;
    const lad_stack a = job->a;
    const lad_stack root =
        is_real(job->out) ? lad_stack_new(x, lad_dtype_complex(a.dtype), a.count, a.rows, a.cols) : job->out;
    const lad_fused_args args = {.count = a.count,
                                 .m = a.rows,
                                 .n = a.rows,
                                 .a = {a.data, a.rows * a.cols, !lad_is_column_major(a)},
                                 .out = {root.data, a.rows * a.cols, !lad_is_column_major(root)},
                                 .info = (int32_t *)job->info.data,
                                 .pivots = (int32_t *)job->flags.data,
                                 .alpha = 1};
    const lad_call call = {.primitive = LAD_FUSED_SQRTM, .dtype = a.dtype, .fused = &args};
    const bool is_taken = !lad_is_empty(a) && lad_dispatcher_choose(x->dispatcher, &call);
    if (is_taken)
        lad_exec_call(x, call);
    if (is_taken && is_real(job->out) && !leaves_the_reals(x, job)) {
        LAD_ASSIGN(x, job->out, REAL, root);
        blank_failed(x, job);
    }
    x->used = mark;
    return is_taken;
}

/* For what the fused root has left, which is mostly singular. The Schur form of such a matrix has noise above
 * its diagonal, which the root magnifies, so a Hermitian one goes by its eigenvalues. A dry run does both. */
static void compute_again(lad_exec *x, function_job job)
{
    if (x->is_dry_run)
        compute(x, &job);
    const size_t mark = x->used;
    const lad_stack differs = LAD_APPLY(x, LOGICAL_NOT, lad_is_hermitian(x, job.a));
    job.hermitian = !lad_any_positive(x, differs) || x->is_dry_run;
    x->used = mark;
    compute(x, &job);
}

static void run_sqrtm(lad_exec *x, const lad_slice *slice)
{
    const function_job job = job_of(x, slice, LAD_TRSQRT);
    if (slice->retries > 0)
        compute_again(x, job);
    else if (job.hermitian || !take_fused_root(x, &job))
        compute(x, &job);
    if (!slice->plan->options.verify)
        return;
    /* Rounding the exact root would leave an error in proportion to its own norm's square. */
    const lad_stack a = argument_of(x, &job), norm = lad_one_norm(x, job.out);
    lad_report_put(x, slice, LAD_REPORT_RESIDUAL,
                   lad_relative(x, lad_misfit(x, job.out, a, job.out, job.out), norm));
}
LAD_COMPOSE(sqrtm, .run = run_sqrtm, .retry = run_sqrtm);

static void run_logm(lad_exec *x, const lad_slice *slice)
{
    const function_job job = job_of(x, slice, LAD_TRLOG);
    compute(x, &job);
}
LAD_COMPOSE(logm, .run = run_logm);
