/* The product of matrices. */
#include "backends/ops/algebra/exact_product.h"
#include "backends/ops/algebra/fallback.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"
#include "backends/ops/viewed_inputs.h"

/* A smaller matrix is packed, for the kernels that take nothing else. */
#define LEAST_UNPACKED_ELEMENTS 1025

/* True if a strided input is a block, or a batch of evenly spaced ones, that BLAS can read where it lies. */
static bool is_block(const lad_slice *slice, int input, lad_stack *block)
{
    const lad_tensor *tensor = &slice->inputs[input].tensor;
    const int64_t *strides = slice->inputs[input].strides;
    const int rank = tensor->rank;
    if (slice->plan->inputs[input].core_rank < 2)
        return false;
    *block = lad_stack_of(tensor, 2);
    block->row_step = strides[rank - 2];
    block->col_step = strides[rank - 1];
    if (block->count > 1 && !lad_is_one_run(rank - 2, tensor->shape, strides, &block->stride))
        return false;
    return block->stride > 0 && (block->count == 1 || block->count == slice->count) &&
           lad_shorter_side(*block) > 1 && block->rows * block->cols >= LEAST_UNPACKED_ELEMENTS &&
           (lad_is_column_major(*block) || lad_is_column_major(lad_transposed(*block)));
}

static lad_stack operand(lad_exec *x, const lad_slice *slice, int input)
{
    lad_stack block;
    if (slice->inputs[input].is_strided && is_block(slice, input, &block))
        return block;
    if (slice->inputs[input].is_strided)
        lad_input_pack(x, slice, input);
    return lad_input(x, slice, input);
}

/* A vector is a row on the left and a column on the right, whatever `trans` says. */
static lad_stack factor(lad_exec *x, const lad_slice *slice, int input, int trans)
{
    const lad_stack a = operand(x, slice, input);
    const bool transposes = slice->plan->inputs[input].core_rank == 1 ? input == 0 : trans != LAD_CHOSE_N;
    const lad_stack oriented = transposes ? lad_transposed(a) : a;
    return trans == LAD_CHOSE_C ? lad_conjugated(oriented) : oriented;
}

/* A stack of vectors runs along the product's last axis, which is a row unless b is a vector. */
static lad_stack as_product(const lad_slice *slice, lad_stack a, int core_rank)
{
    return core_rank == 1 && slice->plan->inputs[1].core_rank == 2 ? lad_transposed(a) : a;
}

static void run_matmul(lad_exec *x, const lad_slice *slice)
{
    const lad_plan *plan = slice->plan;
    const lad_options *options = &plan->options;
    const lad_stack out = as_product(slice, lad_output(slice, 0), plan->outputs[0].core_rank);
    if (lad_is_empty(out))
        return;
    const bool adds = plan->input_count == 3 && (options->beta.re != 0 || options->beta.im != 0);
    lad_stack c = out;
    if (adds) {
        const size_t mark = x->used;
        c = as_product(slice, operand(x, slice, 2), plan->inputs[2].core_rank);
        /* What is not a whole matrix in the input's own memory goes into place at once. */
        if (!c.data || c.rows != out.rows || c.cols != out.cols || x->used != mark ||
            slice->inputs[2].is_strided) {
            lad_stack_copy(x, out, c);
            c = out;
        }
        x->used = mark;
    }
    const lad_stack a = factor(x, slice, 0, options->trans_a), b = factor(x, slice, 1, options->trans_b);
    if (lad_dtype_in(out.dtype, LAD_DTYPES_EXACT)) {
        lad_exact_matmul(x, a, b, out);
        return;
    }
    const bool are_packed = !slice->inputs[0].is_strided && !slice->inputs[1].is_strided;
    if (are_packed && lad_fused_matmul(x, options, &a, &b, adds ? &c : NULL, &out))
        return;
    lad_stack_copy(x, out, c);
    const lad_scaling scaling = {.alpha = {options->alpha.re, options->alpha.im},
                                 .beta = {adds ? options->beta.re : 0, adds ? options->beta.im : 0},
                                 .fast = options->precision == LAD_PRECISION_FAST,
                                 .may_be_hermitian = slice->inputs[1].repeats_first};
    lad_gemm_checked(x, scaling, a, b, out);
}
LAD_COMPOSE(matmul, .run = run_matmul);
