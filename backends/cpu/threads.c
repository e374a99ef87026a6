/* Divides work among a context's threads, and catches OpenBLAS's errors on each of them. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/helpers.h"
#include "backends/cpu/openblas_limits.h"
#include "backends/cpu/panels.h"

#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Below these, waking the other threads takes longer than the work. */
#define MIN_SHARED_ELEMENTS 1e5
#define MIN_SHARED_FLOPS 3e5
/* The least for each helper, which is quicker to start. */
#define MIN_HELPED_ELEMENTS 1e4
/* What a call to OpenBLAS costs before any arithmetic. */
#define CALL_FLOPS 2e3
/* With one matrix for each core, those under SMALL_FLOPS get a thread each. The bound grows with the
 * batch, whose last round then matters less, up to BIG_FLOPS. */
#define SMALL_FLOPS 3e7
#define BIG_FLOPS 4e9
#define PIECES_PER_THREAD 8
/* The most that a thread does between two pause points, unless one item is more. */
#define MOST_PIECE_ELEMENTS 5e5
#define MOST_PIECE_FLOPS 1e8

typedef struct blas_error {
    char routine[8]; /* empty if there is none */
    int argument;
} blas_error;

static _Thread_local blas_error last_error;

/* Replaces the handler of bad arguments, which prints in OpenBLAS and exits in the reference LAPACK. */
LAD_CPU_REPLACES void xerbla_(const char *routine, const int *argument, int length);

void xerbla_(const char *routine, const int *argument, int length)
{
    if (last_error.routine[0])
        return;
    snprintf(last_error.routine, sizeof last_error.routine, "%.*s", length, routine);
    last_error.routine[strcspn(last_error.routine, " ")] = '\0';
    last_error.argument = *argument;
}

/* LAPACK reports a norm that has become NaN as a bad argument to its scaling routine. */
static bool is_about_data(const blas_error *error)
{
    return strcmp(error->routine + 1, "LASCL") == 0;
}

/* Other work runs on this thread meanwhile. */
void lad_cpu_pause(void)
{
    if (omp_get_level() > 0)
        return;
    const int threads = omp_get_max_threads();
    const blas_error error = last_error;
    lad_pause_point(lad_thread_pause);
    last_error = error;
    omp_set_num_threads(threads);
}

/* Each thread has a stretch of the items, the same in every call, so that it finds them in its own cache. */
typedef struct stretched_job {
    struct {
        _Alignas(128) _Atomic int64_t next;
        int64_t end;
    } stretches[LAD_HELPERS_MOST_THREADS];
    int active;
    int64_t piece;
    lad_cpu_range *range;
    const void *job;
} stretched_job;

/* Its own first, and then what is left of the others'. */
static void take_stretches(void *closure, int number)
{
    stretched_job *self = closure;
    for (int i = 0; i < self->active; i++) {
        const int owner = (number + i) % self->active;
        const int64_t end = self->stretches[owner].end;
        for (int64_t first; (first = atomic_fetch_add(&self->stretches[owner].next, self->piece)) < end;)
            self->range(self->job, first, lad_least(first + self->piece, end));
    }
}

static void share_with_helpers(int active, int64_t count, int64_t piece, lad_cpu_range *range,
                               const void *job)
{
    stretched_job self;
    self.active = active;
    self.piece = piece;
    self.range = range;
    self.job = job;
    for (int i = 0; i < active; i++) {
        atomic_init(&self.stretches[i].next, count * i / active);
        self.stretches[i].end = count * (i + 1) / active;
    }
    lad_helpers_run(active, take_stretches, &self);
}

/* The first `active` threads take pieces of the job, which has at least `least_pieces`, until none is left.
 * The team always has its full size, because libgomp ends the threads that a smaller one leaves out. */
static void share(int threads, int active, int64_t count, double least_pieces, lad_cpu_range *range,
                  const void *job)
{
    const double pieces = fmin(fmax(least_pieces, active * PIECES_PER_THREAD), (double)count);
    const int64_t piece = lad_cpu_pieces(count, (int64_t)pieces);
    if (lad_helpers_are_here()) {
        share_with_helpers((int)lad_least(active, count), count, piece, range, job);
        return;
    }
    const lad_pause *pause = omp_get_level() == 0 ? lad_thread_pause : NULL;
    for (_Atomic int64_t next = 0; next < count; lad_cpu_pause_point()) {
#pragma omp parallel num_threads(threads)
        for (bool goes_on = omp_get_thread_num() < active; goes_on; goes_on = !lad_pause_is_wanted(pause)) {
            const int64_t first = atomic_fetch_add(&next, piece);
            if (first >= count)
                break;
            range(job, first, lad_least(first + piece, count));
        }
    }
}

void lad_cpu_split(int threads, int64_t count, double elements, lad_cpu_range *range, const void *job)
{
    const double pieces = elements / MOST_PIECE_ELEMENTS;
    if (threads > 1 && count > 1) {
        const int active = lad_helpers_are_here() ? (int)fmin(threads, elements / MIN_HELPED_ELEMENTS)
                           : elements >= MIN_SHARED_ELEMENTS ? threads
                                                             : 1;
        if (active > 1) {
            share(threads, active, count, pieces, range, job);
            return;
        }
    }
    const int64_t piece = pieces > 1 ? lad_cpu_pieces(count, (int64_t)fmin(pieces, (double)count)) : count;
    for (int64_t first = 0; first < count; first += piece) {
        lad_cpu_pause_point();
        range(job, first, lad_least(first + piece, count));
    }
}

typedef struct first_error {
    atomic_flag taken;
    blas_error first;
} first_error;

typedef struct batch_job {
    const lad_call *call;
    lad_cpu_batch batch;
    int panels, item_threads;
    bool spread, needs_permit;
    first_error *outcome;
} batch_job;

static void run_matrices(const void *opaque, int64_t first, int64_t end)
{
    const batch_job *job = opaque;
    lad_cpu_item item = {job->call->matrix, job->call->dtype, first, job->call->workspace, job->item_threads};
    if (job->spread && item.workspace)
        item.workspace = (char *)item.workspace +
                         (size_t)lad_cpu_thread_number() * lad_aligned(job->batch.workspace_bytes);
    blas_error *error = &last_error;
    if (job->needs_permit)
        lad_openblas_take_permit();
    for (; item.index < end; item.index++) {
        lad_cpu_pause_point();
        error->routine[0] = '\0';
        job->batch.run(&item);
        if (!error->routine[0])
            continue;
        if (is_about_data(error) && item.args->info)
            item.args->info[item.index] = LAD_INFO_NOT_FINITE;
        else if (!atomic_flag_test_and_set(&job->outcome->taken))
            job->outcome->first = *error;
    }
    if (job->needs_permit)
        lad_openblas_return_permit();
}

static void run_panels(const void *opaque, int64_t first, int64_t end)
{
    const batch_job *whole = opaque;
    lad_matrix_args args;
    lad_call call = *whole->call;
    batch_job job = *whole;
    call.matrix = &args;
    job.call = &call;
    for (int64_t panel = first; panel < end; panel++) {
        lad_cpu_narrow_to_panel(whole->call, panel, whole->panels, &args);
        run_matrices(&job, 0, 1);
    }
}

static bool is_worth_sharing(const lad_call *call, lad_cpu_batch batch)
{
    return (double)call->matrix->count * (batch.flops + CALL_FLOPS) >= MIN_SHARED_FLOPS;
}

/* How many matrices may be in hand at once. It never falls as the batch grows. */
static int most_at_once(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch)
{
    const int64_t count = call->matrix->count;
    if (!is_worth_sharing(call, batch) || batch.flops > BIG_FLOPS ||
        batch.flops * context->cores > SMALL_FLOPS * (double)count)
        return 1;
    return (int)lad_least(count, lad_least(context->cores, lad_openblas_most_threads()));
}

size_t lad_cpu_batch_workspace(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch)
{
    return lad_aligned(batch.workspace_bytes) * (size_t)most_at_once(context, call, batch);
}

lad_status lad_cpu_batch_run(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch,
                             lad_error *err)
{
    const int blas_threads = lad_helpers_are_here() ? 1 : context->threads;
    const int panels = blas_threads == 1 && !lad_thread_pause ? lad_cpu_panel_count(context, call, batch) : 1;
    const int active =
        (int)lad_least(context->threads, panels > 1 ? panels : most_at_once(context, call, batch));
    first_error outcome = {.taken = ATOMIC_FLAG_INIT};
    const batch_job job = {call,       batch,
                           panels,     active == 1 && batch.flops >= MIN_SHARED_FLOPS ? context->threads : 1,
                           active > 1, active > 1 || context->needs_permit,
                           &outcome};
    /* OpenBLAS uses its caller's thread count, and one thread inside a parallel region. */
    omp_set_num_threads((int)lad_least(job.item_threads, blas_threads));
    if (panels > 1)
        lad_cpu_split(active, panels, INFINITY, run_panels, &job);
    else if (job.spread)
        share(context->threads, active, call->matrix->count,
              (double)call->matrix->count * (batch.flops + CALL_FLOPS) / MOST_PIECE_FLOPS, run_matrices,
              &job);
    else
        run_matrices(&job, 0, call->matrix->count);
    omp_set_num_threads(blas_threads);
    if (outcome.first.routine[0])
        return LAD_FAIL(err, LAD_INTERNAL, "OpenBLAS refused argument %d of %s", outcome.first.argument,
                        outcome.first.routine);
    return LAD_OK;
}
