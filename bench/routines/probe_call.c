#include "bench/routines/probe_call.h"

#include "bench/problem.h"
#include "bench/support.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The distance from the CPU's answer that is allowed, in roundings of its largest entry for each row. */
#define ROUNDINGS 30

static bool is_spectral(const bench_probe_call *self)
{
    return self->variant->primitive == LAD_SYEVD || self->variant->primitive == LAD_GESVD;
}

static int64_t columns_of(const bench_probe_call *self)
{
    return self->variant->one_column ? 1 : self->n;
}

static int64_t slot_elements(const bench_probe_call *self, bench_slot slot)
{
    return self->n * (slot == BENCH_A ? self->n : slot == BENCH_VALUES ? 1 : columns_of(self));
}

static lad_dtype slot_dtype(const bench_probe_call *self, bench_slot slot)
{
    return slot == BENCH_VALUES && is_spectral(self) ? lad_dtype_real(self->dtype) : self->dtype;
}

static size_t slot_bytes(const bench_probe_call *self, bench_slot slot)
{
    return (size_t)slot_elements(self, slot) * lad_dtype_bytes(slot_dtype(self, slot));
}

static bench_slot answer_slot(const bench_probe_call *self)
{
    const lad_primitive primitive = self->variant->primitive;
    if (primitive == LAD_GEMM)
        return BENCH_C;
    if (primitive == LAD_TRSM || primitive == LAD_ORMQR)
        return BENCH_B;
    return is_spectral(self) ? BENCH_VALUES : BENCH_A;
}

static bench_operands new_operands(const bench_probe_call *self, const bench_rig *rig, int64_t count)
{
    bench_operands operands = {.pivots = bench_rig_allocate(rig, (size_t)(count * self->n) * sizeof(int32_t)),
                               .info = bench_rig_allocate(rig, (size_t)count * sizeof(int32_t))};
    for (bench_slot slot = 0; slot < BENCH_SLOT_COUNT; slot++)
        operands.slots[slot] = bench_rig_allocate(rig, (size_t)count * slot_bytes(self, slot));
    return operands;
}

static void free_operands(const bench_operands *operands, const bench_rig *rig)
{
    for (bench_slot slot = 0; slot < BENCH_SLOT_COUNT; slot++)
        bench_rig_free(rig, operands->slots[slot]);
    bench_rig_free(rig, operands->pivots);
    bench_rig_free(rig, operands->info);
}

static lad_matrix_args args_of(const bench_probe_call *self, const bench_operands *operands, int64_t count)
{
    const int64_t n = self->n, columns = columns_of(self);
    return (lad_matrix_args){.count = count,
                             .m = n,
                             .n = columns,
                             .k = n,
                             .a = {operands->slots[BENCH_A], n, self->variant->shared_a ? 0 : n * n},
                             .b = {operands->slots[BENCH_B], n, n * columns},
                             .c = {operands->slots[BENCH_C], n, n * columns},
                             .values = operands->slots[BENCH_VALUES],
                             .values_stride = n,
                             .pivots = operands->pivots,
                             .pivots_stride = n,
                             .info = operands->info,
                             .alpha = {1, 0},
                             .part = self->variant->part,
                             .vectors = LAD_VECTORS_THIN};
}

static lad_call call_of(const bench_probe_call *self, const lad_matrix_args *args)
{
    return (lad_call){.primitive = self->variant->primitive, .dtype = self->dtype, .matrix = args};
}

static double complex load(const void *data, lad_dtype dtype, int64_t index)
{
    if (dtype == LAD_F32 || dtype == LAD_F64)
        return dtype == LAD_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
    return dtype == LAD_C64 ? ((const float complex *)data)[index] : ((const double complex *)data)[index];
}

/* One entry dominates each column, so the factors are well conditioned and can be compared entry by entry.
 * For LU it is off the diagonal, so that rows are swapped. An iteration gets no such help. */
static void fill(const bench_probe_call *self, const bench_operands *h_operands)
{
    const bench_variant *variant = self->variant;
    for (bench_slot slot = 0; slot < BENCH_SLOT_COUNT; slot++) {
        lad_recipe recipe = {.seed = slot + 1};
        if (slot == BENCH_A) {
            recipe.shift = is_spectral(self) ? 0 : 2 * (double)self->n;
            recipe.swaps_rows = variant->primitive == LAD_GETRF;
            recipe.structure = variant->part == LAD_PART_LOWER   ? LAD_STRUCTURE_LOWER
                               : variant->part == LAD_PART_UPPER ? LAD_STRUCTURE_UPPER
                                                                 : LAD_STRUCTURE_GENERAL;
        }
        bench_fill(&recipe, &(lad_tensor){slot_dtype(self, slot),
                                          LAD_COL_MAJOR,
                                          2,
                                          {self->n, slot_elements(self, slot) / self->n},
                                          h_operands->slots[slot]});
    }
}

void bench_probe_call_create(bench_probe_call *probe_call, const bench_variant *variant, lad_dtype dtype,
                             int64_t n, int64_t max_count, const bench_rig *gpu, const bench_rig *cpu)
{
    *probe_call = (bench_probe_call){.variant = variant, .gpu = gpu, .cpu = cpu, .dtype = dtype, .n = n};
    probe_call->h_answer = new_operands(probe_call, cpu, 1);
    probe_call->d_original = new_operands(probe_call, gpu, 1);
    probe_call->d_batch = new_operands(probe_call, gpu, max_count);

    fill(probe_call, &probe_call->h_answer);
    lad_matrix_args args = args_of(probe_call, &probe_call->h_answer, 1);
    args.vectors = LAD_VECTORS_NONE;
    if (variant->primitive == LAD_ORGQR || variant->primitive == LAD_ORMQR) {
        lad_matrix_args square = args;
        square.n = n;
        bench_rig_run(cpu, (lad_call){.primitive = LAD_GEQRF, .dtype = dtype, .matrix = &square});
    }
    for (bench_slot slot = 0; slot < BENCH_SLOT_COUNT; slot++)
        bench_rig_upload(gpu, probe_call->d_original.slots[slot], probe_call->h_answer.slots[slot],
                         slot_bytes(probe_call, slot));
    bench_rig_run(cpu, call_of(probe_call, &args));
}

void bench_probe_call_destroy(const bench_probe_call *probe_call)
{
    free_operands(&probe_call->h_answer, probe_call->cpu);
    free_operands(&probe_call->d_original, probe_call->gpu);
    free_operands(&probe_call->d_batch, probe_call->gpu);
}

const lad_routine *bench_probe_call_choose(const bench_probe_call *probe_call, const lad_routine *only,
                                           int64_t count)
{
    const lad_matrix_args args = args_of(probe_call, &probe_call->d_batch, count);
    return bench_rig_choose(probe_call->gpu, only, call_of(probe_call, &args));
}

static void fill_batch(const bench_probe_call *self, bench_slot slot, int64_t count)
{
    const int64_t elements = slot_elements(self, slot);
    const lad_map_args copies = {.function = LAD_FN_COPY,
                                 .out_dtype = slot_dtype(self, slot),
                                 .input_count = 1,
                                 .rank = 2,
                                 .shape = {count, elements},
                                 .out = {.data = self->d_batch.slots[slot], .stride = {elements, 1}},
                                 .in = {{.data = self->d_original.slots[slot], .stride = {0, 1}}}};
    bench_rig_run(self->gpu, (lad_call){.primitive = LAD_MAP, .dtype = copies.out_dtype, .map = &copies});
}

lad_status bench_probe_call_time(const bench_probe_call *probe_call, const lad_routine *routine,
                                 int64_t count, double *seconds, lad_error *err)
{
    for (bench_slot slot = 0; slot < BENCH_SLOT_COUNT; slot++)
        fill_batch(probe_call, slot, count);
    const lad_matrix_args args = args_of(probe_call, &probe_call->d_batch, count);
    return bench_rig_time(probe_call->gpu, routine, call_of(probe_call, &args), seconds, err);
}

static double distance_from_answer(const bench_probe_call *self, bench_slot slot, const void *h_result)
{
    /* The libraries differ over whether the last column is reflected, which turns the sign of an entry. */
    const bool by_modulus = self->variant->primitive == LAD_GEQRF;
    const lad_dtype dtype = slot_dtype(self, slot);
    const int64_t elements = slot_elements(self, slot);
    double distance = 0, scale = 0;
#pragma omp parallel for reduction(max : distance, scale) if (elements > 65536)
    for (int64_t i = 0; i < elements; i++) {
        const double complex got = load(h_result, dtype, i),
                             wanted = load(self->h_answer.slots[slot], dtype, i);
        distance = bench_worse(distance, by_modulus ? fabs(cabs(got) - cabs(wanted)) : cabs(got - wanted));
        scale = fmax(scale, cabs(wanted));
    }
    const double rounding = lad_dtype_real(dtype) == LAD_F32 ? FLT_EPSILON : DBL_EPSILON;
    return distance / ((double)self->n * rounding * scale);
}

lad_status bench_probe_call_check(const bench_probe_call *probe_call, int64_t count, lad_error *err)
{
    const bench_slot slot = answer_slot(probe_call);
    const size_t bytes = slot_bytes(probe_call, slot);
    void *h_result = bench_allocate(bytes);
    bench_rig_download(probe_call->gpu, h_result,
                       (char *)probe_call->d_batch.slots[slot] + (count - 1) * bytes, bytes);
    const double distance = distance_from_answer(probe_call, slot, h_result);
    free(h_result);
    return distance < ROUNDINGS
               ? LAD_OK
               : LAD_FAIL(err, LAD_INTERNAL, "wrong result: a scaled distance of %.3g from the CPU's",
                          distance);
}
