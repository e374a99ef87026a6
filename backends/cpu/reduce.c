/* REDUCE, and EVALUATE with a reduction. The kept dimensions of a tile make a group of results, which a
 * reducer computes from the tiles along the reduced ones. The order of its operations depends on the
 * arguments alone, never on the threads. */
#include "backends/cpu/reduce.h"

#include "backends/cpu/prefetch.h"
#include "backends/cpu/walk.h"

#include <math.h>

/* Two dimensions that have fewer elements are packed with a third. */
#define SMALL_TILE 256
/* A group's terms are cut into parts, for the threads to share, if the groups are few and not small, or if
 * one would run too long between two pause points. All this is in a walk's units of work. */
#define FEW_GROUPS 32
#define LEAST_CUT_WORK 1e5
#define MOST_UNCUT_WORK 2e6
#define LEAST_PART_WORK 3e4
#define MOST_PART_WORK 5e5
#define LEAST_PART_TERMS 32
#define MOST_PARTS 128
#define PARTS_BYTES (16 * sizeof(lad_cpu_state))

typedef struct reduce_job {
    lad_cpu_walk walk;
    lad_program program;
    const lad_reduce_args *over;
    const lad_cpu_reducer *reducer;
    lad_dtype dtype, result_dtype; /* that the reducer takes and gives */
    bool across, reads_in_place, skips_between_rows, is_cut;
    int64_t groups, steps; /* tiles along the kept dimensions, and along the reduced ones */
    int64_t place_stride[LAD_CPU_DIMENSIONS];
    int threads;
    char *parts;
} reduce_job;

typedef struct lad_cpu_feed {
    const reduce_job *job;
    lad_cpu_corner corner;
    lad_cpu_machine *machine; /* NULL if the job is cut */
} lad_cpu_feed;

static int result_slot(const lad_program *program)
{
    return program->step_count ? program->steps[program->step_count - 1].out : 0;
}

static void add_step(reduce_job *job, lad_function function, lad_dtype out_dtype)
{
    lad_program_add_step(&job->program, function, job->dtype, out_dtype, result_slot(&job->program));
    job->dtype = out_dtype;
}

/* A count of true elements reads them as they are. */
static void drop_cast_of_bools(reduce_job *job)
{
    lad_program *program = &job->program;
    if (program->step_count == 0)
        return;
    const lad_program_step last = program->steps[--program->step_count];
    if (last.function == LAD_FN_CAST && last.dtype == LAD_BOOL && last.in[0] == result_slot(program))
        job->dtype = LAD_BOOL;
    else
        program->step_count++;
}

/* Ends the program with what the reducer lacks. */
static void choose_reducer(reduce_job *job)
{
    const lad_reduction reduction = job->over->reduction;
    const lad_dtype wide = lad_dtype_in(job->dtype, LAD_DTYPES_COMPLEX) ? LAD_C128 : LAD_F64;
    if (lad_reduction_is_extreme(reduction)) {
        job->reducer = lad_cpu_extremes(job->dtype);
        job->result_dtype = job->over->out_dtype;
    } else if (job->dtype == LAD_I64) {
        job->reducer = &lad_cpu_integers;
        job->result_dtype = LAD_I64;
        if (reduction == LAD_REDUCE_SUM)
            drop_cast_of_bools(job);
    } else if (reduction == LAD_REDUCE_PROD) {
        job->reducer = &lad_cpu_products;
        job->result_dtype = wide;
        if (job->dtype != wide)
            add_step(job, LAD_FN_CAST, wide);
    } else {
        job->reducer = &lad_cpu_sums;
        job->result_dtype = reduction == LAD_REDUCE_SUM || reduction == LAD_REDUCE_MEAN ? wide : LAD_F64;
        if (reduction == LAD_REDUCE_SUM_ABS)
            add_step(job, LAD_FN_ABS, lad_dtype_real(job->dtype));
    }
}

/* What it takes to pack rows that run along that dimension, in no unit. */
static int packing_cost(const lad_cpu_walk *w, int d)
{
    int cost = 0;
    for (int i = 0; i < w->program->input_count; i++)
        cost += w->in[i].stride[d] == 1 ? 0 : w->in[i].stride[d] == 0 ? 1 : 4 + (w->in[i].stride[d] > 16);
    return cost;
}

/* The dimension of a tile's rows: as the inputs lie, unless that makes them short. */
static int choose_inner(const lad_cpu_walk *w, int least_row)
{
    const int kept = w->kept_rank - 1, reduced = w->rank - 1;
    if (w->shape[kept] >= least_row && w->shape[reduced] >= least_row)
        return packing_cost(w, kept) < packing_cost(w, reduced) ? kept : reduced;
    if (w->shape[kept] >= least_row || w->shape[reduced] >= least_row)
        return w->shape[kept] >= least_row ? kept : reduced;
    int longest = reduced;
    for (int d = reduced - 1; d >= 0; d--)
        longest = w->shape[d] > w->shape[longest] ? d : longest;
    return longest;
}

/* The places in a tile are evenly spaced, so it has one reduced dimension if they matter. */
static bool may_have_two(const reduce_job *job, int d)
{
    return d < job->walk.kept_rank || !lad_reduction_gives_place(job->over->reduction);
}

/* The last dimension of d's set that is not d. */
static int companion(const reduce_job *job, int d)
{
    const lad_cpu_walk *w = &job->walk;
    const bool is_kept = d < w->kept_rank;
    const int first = is_kept ? 0 : w->kept_rank, last = (is_kept ? w->kept_rank : w->rank) - 1;
    if (first == last || !may_have_two(job, d))
        return LAD_CPU_NO_DIMENSION;
    return d == last ? last - 1 : last;
}

/* A tile has the rows' dimension last, and first those of the other set. */
static void choose_tile(reduce_job *job)
{
    lad_cpu_walk *w = &job->walk;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): both ranks are at least 1 */
    const bool tile_is_one_row = !may_have_two(job, w->rank - 1) && w->rank > w->kept_rank + 1 &&
                                 w->shape[w->kept_rank - 1] < job->reducer->least_row;
    const int inner = choose_inner(w, tile_is_one_row ? SMALL_TILE : job->reducer->least_row),
              crossing = lad_cpu_walk_crossing(w, inner);
    job->across = inner < w->kept_rank;
    const bool crosses_own_set = crossing >= 0 && (crossing < w->kept_rank) == job->across;
    const int other =
        crossing >= 0 && !crosses_own_set ? crossing : (job->across ? w->rank : w->kept_rank) - 1;
    const int with_inner = companion(job, inner), with_other = companion(job, other);
    const bool has_third = with_inner != LAD_CPU_NO_DIMENSION || with_other != LAD_CPU_NO_DIMENSION;
    job->reads_in_place = job->program.step_count == 0 && w->in[0].stride[inner] == 1 &&
                          (!has_third || w->shape[inner] * w->shape[other] >= SMALL_TILE);
    if (job->reads_in_place)
        lad_cpu_walk_cut_in_place(w, (int[]){LAD_CPU_NO_DIMENSION, other, inner}, LAD_CPU_LANES,
                                  LAD_CPU_MOST_TERMS);
    else if (crosses_own_set && may_have_two(job, inner) && w->shape[crossing] >= w->shape[other])
        lad_cpu_walk_cut(w, (int[]){other, crossing, inner}, crossing, LAD_CPU_LANES);
    else if (with_other == LAD_CPU_NO_DIMENSION || w->shape[with_inner] > w->shape[with_other])
        lad_cpu_walk_cut(w, (int[]){other, with_inner, inner}, other, LAD_CPU_LANES);
    else
        lad_cpu_walk_cut(w, (int[]){with_other, other, inner}, other, LAD_CPU_LANES);
}

static size_t state_bytes(int64_t width)
{
    return lad_aligned((size_t)width * LAD_CPU_STATE_WORDS * 8);
}

/* Not only when the job is cut, so that a part of a job never needs more than the whole. */
static size_t workspace_for(const lad_reduce_args *over)
{
    const double results = lad_work_volume(over->kept_rank, over->kept_shape);
    if (results * lad_work_volume(over->reduced_rank, over->reduced_shape) < LEAST_CUT_WORK)
        return 0;
    const size_t bytes = MOST_PARTS * state_bytes((int64_t)fmin(results, LAD_CPU_LANES));
    return bytes < PARTS_BYTES ? bytes : PARTS_BYTES;
}

static void plan(reduce_job *job, const lad_call *call)
{
    lad_program_input only;
    const lad_program_input *in = &only;
    job->dtype = call->dtype;
    if (call->primitive == LAD_EVALUATE) {
        job->over = &call->evaluate->over;
        job->program = call->evaluate->program;
        in = call->evaluate->in;
    } else {
        job->over = call->reduce;
        lad_program_start(&job->program);
        lad_program_add_input(&job->program, call->dtype);
        only.data = job->over->in;
        memcpy(only.kept_stride, job->over->kept_stride, sizeof only.kept_stride);
        memcpy(only.reduced_stride, job->over->reduced_stride, sizeof only.reduced_stride);
    }
    choose_reducer(job);
    lad_cpu_walk *w = &job->walk;
    lad_cpu_walk_start(w, &job->program, job->over, in);
    choose_tile(job);
    job->skips_between_rows =
        job->across && !job->reads_in_place && w->tiles[w->box[2]] > 1 && w->tile[w->rank - 1] == 1;
    for (int d = 0; d < w->rank; d++)
        job->place_stride[d] = d < w->kept_rank ? 0 : job->over->place_stride[d - w->kept_rank];
    job->place_stride[LAD_CPU_NO_DIMENSION] = 0;
    job->groups = lad_cpu_tile_count(w, 0, w->kept_rank);
    job->steps = lad_cpu_tile_count(w, w->kept_rank, w->rank);
    const size_t needed = workspace_for(job->over);
    job->is_cut =
        job->steps > 1 && needed > 0 && call->workspace_bytes >= needed &&
        w->work >= (double)job->groups * (job->groups < FEW_GROUPS ? LEAST_CUT_WORK : MOST_UNCUT_WORK);
}

static void prefetch_next_row(const lad_cpu_walk *w, const lad_cpu_corner *corner, int64_t count)
{
    for (int i = 0; i < w->program->input_count; i++) {
        const lad_cpu_operand *in = &w->in[i];
        if (in->stride[w->box[2]] == 1 && in->stride[w->rank - 1] != 0)
            lad_cpu_prefetch(lad_cpu_corner_of(w, corner, in) + 2 * in->stride[w->rank - 1] * in->bytes,
                             count * in->bytes);
    }
}

static void take_steps(const lad_cpu_group *g, lad_cpu_machine *machine, lad_cpu_corner *corner,
                       int64_t first, int64_t end, void *state)
{
    const reduce_job *job = g->feed->job;
    const lad_cpu_walk *w = &job->walk;
    lad_cpu_terms terms = {.across = job->across};
    for (int side = 0; side < 3; side++)
        terms.place_stride += job->place_stride[w->box[side]];
    job->reducer->start(g, state);
    lad_cpu_seek_tile(w, w->kept_rank, w->rank, first, corner);
    for (int64_t step = first; step < end; step++, lad_cpu_next_tile(w, w->kept_rank, w->rank, corner)) {
        const lad_cpu_box box = lad_cpu_box_at(w, corner);
        terms.count = (int32_t)box.count / (int32_t)g->width;
        terms.place = lad_cpu_corner_offset(w, corner, job->place_stride);
        terms.stride = job->reads_in_place ? w->in[0].stride[w->box[1]]
                       : job->across       ? g->width
                                           : terms.count;
        terms.data = job->reads_in_place ? lad_cpu_corner_of(w, corner, &w->in[0])
                                         : lad_cpu_compute_tile(machine, corner, &box, NULL);
        if (job->skips_between_rows)
            prefetch_next_row(w, corner, box.count);
        if (job->reducer->take(g, &terms, state))
            return;
    }
}

/* Parts of a group that run at once. */
typedef struct round_of_parts {
    const lad_cpu_group *group;
    int64_t first_step, steps_each;
    size_t state_bytes;
} round_of_parts;

static void take_parts(const void *opaque, int64_t first, int64_t end)
{
    const round_of_parts *r = opaque;
    const reduce_job *job = r->group->feed->job;
    lad_cpu_machine machine;
    if (!job->reads_in_place)
        lad_cpu_machine_start(&machine, &job->walk);
    lad_cpu_corner corner = r->group->feed->corner;
    for (int64_t part = first; part < end; part++) {
        const int64_t from = r->first_step + part * r->steps_each;
        take_steps(r->group, &machine, &corner, from, lad_least(job->steps, from + r->steps_each),
                   job->parts + (size_t)part * r->state_bytes);
    }
}

static void total_in_parts(const lad_cpu_group *g, void *state)
{
    const reduce_job *job = g->feed->job;
    const double steps = (double)job->steps, step_work = job->walk.work / (double)job->groups / steps;
    const double step_terms = lad_work_volume(job->over->reduced_rank, job->over->reduced_shape) / steps;
    round_of_parts r = {.group = g, .state_bytes = state_bytes(g->width)};
    const int64_t most_parts = lad_least(MOST_PARTS, (int64_t)(PARTS_BYTES / r.state_bytes));
    const double least = fmax(LEAST_PART_WORK / step_work, LEAST_PART_TERMS / step_terms);
    r.steps_each = (int64_t)ceil(fmin(fmax(steps / (double)most_parts, least), MOST_PART_WORK / step_work));
    job->reducer->start(g, state);
    for (; r.first_step < job->steps; r.first_step += most_parts * r.steps_each) {
        const int64_t parts = lad_least(most_parts, lad_cpu_pieces(job->steps - r.first_step, r.steps_each));
        lad_cpu_split(job->threads, parts, (double)(parts * r.steps_each) * step_work, take_parts, &r);
        for (int64_t apart = 1; apart < parts; apart *= 2)
            for (int64_t part = 0; part + apart < parts; part += 2 * apart)
                job->reducer->join(g, job->parts + (size_t)part * r.state_bytes,
                                   job->parts + (size_t)(part + apart) * r.state_bytes);
        job->reducer->join(g, state, job->parts);
    }
}

static void total(const lad_cpu_group *g, void *state)
{
    if (g->feed->job->is_cut)
        total_in_parts(g, state);
    else
        take_steps(g, g->feed->machine, &g->feed->corner, 0, g->feed->job->steps, state);
}

static void reduce_group(lad_cpu_feed *feed)
{
    const reduce_job *job = feed->job;
    const lad_cpu_walk *w = &job->walk;
    int64_t extent[3], stride[3];
    for (int side = 0; side < 3; side++)
        extent[side] = w->box[side] < w->kept_rank ? lad_cpu_tile_extent(w, &feed->corner, side) : 1;
    const lad_cpu_box box = lad_cpu_box_of(extent[0], extent[1], extent[2]);
    const bool is_packed = lad_cpu_lies_packed(w, &w->out, &box, stride);
    const int64_t offset = lad_cpu_corner_offset(w, &feed->corner, w->out.stride);
    char *to = w->out.data + offset * w->out.bytes;

    _Alignas(64) double held[2][2 * LAD_CPU_LANES];
    lad_cpu_group g = {job->over, job->dtype, box.count, NULL, 1, 1, total, feed};
    if (lad_reduction_is_spread(job->over->reduction)) {
        const int64_t parts = lad_dtype_in(job->dtype, LAD_DTYPES_COMPLEX) ? 2 : 1;
        lad_cpu_copy_block((size_t)parts * sizeof(double), extent, held[1], box.packed,
                           job->over->centres + offset * parts, stride);
        g.centres = held[1];
    }
    const bool is_cast = job->result_dtype != job->over->out_dtype;
    void *results = is_packed && !is_cast ? (void *)to : held[0];
    job->reducer->finish(&g, results);
    if (is_cast) {
        const lad_cpu_span cast = {LAD_FN_CAST,
                                   job->result_dtype,
                                   job->over->out_dtype,
                                   box.count,
                                   is_packed ? (void *)to : held[1],
                                   {results, results, results}};
        lad_cpu_apply(&cast);
        results = cast.out;
    }
    if (!is_packed)
        lad_cpu_copy_block((size_t)w->out.bytes, extent, to, stride, results, box.packed);
}

static void feed_groups(const reduce_job *job, lad_cpu_machine *machine, int64_t first, int64_t end)
{
    const lad_cpu_walk *w = &job->walk;
    lad_cpu_feed feed = {.job = job, .machine = machine};
    lad_cpu_seek_tile(w, 0, w->kept_rank, first, &feed.corner);
    for (int64_t index = first; index < end; index++, lad_cpu_next_tile(w, 0, w->kept_rank, &feed.corner))
        reduce_group(&feed);
}

static void reduce_groups(const void *opaque, int64_t first, int64_t end)
{
    const reduce_job *job = opaque;
    lad_cpu_machine machine;
    if (!job->reads_in_place)
        lad_cpu_machine_start(&machine, &job->walk);
    feed_groups(job, &machine, first, end);
}

void lad_cpu_reduce(int threads, const lad_call *call)
{
    reduce_job job;
    plan(&job, call);
    job.threads = threads;
    job.parts = call->workspace;
    if (job.is_cut)
        feed_groups(&job, NULL, 0, job.groups);
    else
        lad_cpu_split(threads, job.groups, job.walk.work, reduce_groups, &job);
}

lad_status lad_cpu_reduce_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                    lad_error *err)
{
    (void)context, (void)err;
    *bytes = workspace_for(call->reduce);
    return LAD_OK;
}

lad_status lad_cpu_evaluate_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                      lad_error *err)
{
    (void)context, (void)err;
    *bytes = call->evaluate->reduces ? workspace_for(&call->evaluate->over) : 0;
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_reduce)
{
    lad_cpu_reduce(context->threads, call);
    return LAD_OK;
}
