#include "client/cli/results.h"

#include "protocol/ops/info.h"

#include <inttypes.h>

static bool counts_from_end(const lad_op *op)
{
    return !strcmp(op->name, "null_space");
}

bool cli_op_pads(const lad_op *op)
{
    return counts_from_end(op) || !strcmp(op->name, "orth") || !strcmp(op->name, "eigh_by_value");
}

/* Copies a range of the last axis. The caller frees `part`. */
static lad_status cut(const lad_tensor *whole, lad_range range, lad_tensor *part, lad_error *err)
{
    const int64_t extent = whole->shape[whole->rank - 1], width = range.stop - range.start;
    const size_t bytes = lad_dtype_bytes(whole->dtype);
    *part = *whole;
    part->data = NULL;
    part->layout = LAD_ROW_MAJOR;
    part->shape[part->rank - 1] = width;
    LAD_TRY(lad_tensor_allocate(part, SIZE_MAX, err));
    for (int64_t i = 0, count = lad_tensor_elements(part); i < count; i++) {
        const int64_t from = lad_element_offset(whole, i / width * extent + range.start + i % width);
        memcpy((char *)part->data + (size_t)i * bytes, (const char *)whole->data + (size_t)from * bytes,
               bytes);
    }
    return LAD_OK;
}

/* Points the views of one matrix's results at `parts`, which lack the padding. Says so where that stays. */
static lad_status drop_padding(cli_invocation *call, const cli_output *outputs, lad_array *views,
                               lad_array *parts, int last)
{
    const lad_tensor *counter = &views[last].tensor;
    const bool from_end = counts_from_end(call->op);
    const bool known = counter->rank == 0 && outputs[last].kind != CLI_OUTPUT_KEPT;
    const int64_t count = known ? (int64_t)lad_element_get(counter, 0).integer : 0;
    for (int i = 0; i < last; i++) {
        const lad_tensor *whole = &views[i].tensor;
        if (whole->rank == 0 || count < 0 || count > whole->shape[whole->rank - 1])
            return LAD_FAIL(&call->err, LAD_INTERNAL, "the daemon's count does not fit output %d", i + 1);
        const lad_range range = {from_end ? count : 0, from_end ? whole->shape[whole->rank - 1] : count};
        if (!known) {
            fprintf(stderr, "linalg: %s is padded with zeros; the part that counts %s at %s\n",
                    outputs[i].label, from_end ? "starts" : "stops", outputs[last].label);
        } else if (outputs[i].kind == CLI_OUTPUT_KEPT) {
            fprintf(stderr,
                    "linalg: %s is padded with zeros; slice it with --ranges %s%" PRId64 ":%" PRId64 "\n",
                    outputs[i].path, whole->rank > 1 ? ":," : "", range.start, range.stop);
        } else {
            LAD_TRY(cut(whole, range, &parts[i].tensor, &call->err));
            views[i].tensor = parts[i].tensor;
        }
    }
    return LAD_OK;
}

static void print_doubts(const cli_output *output, const lad_tensor *flags)
{
    static const struct {
        const char *output;
        uint64_t mask;
        const char *words;
    } doubts[] = {
        {"perturbed", 1, "the equation is singular to working precision, so x solves a perturbed one"},
        {"spectrum", LAD_SPECTRUM_SINGULAR | LAD_SPECTRUM_ILL_CONDITIONED,
         "the matrix is singular or nearly so, and x may be inaccurate"}};
    for (size_t i = 0; i < LAD_COUNT_OF(doubts); i++) {
        if (!output->label || output->kind == CLI_OUTPUT_KEPT || strcmp(output->label, doubts[i].output) != 0)
            continue;
        const int64_t count = lad_tensor_elements(flags);
        int64_t doubted = 0;
        for (int64_t at = 0; at < count; at++)
            doubted += (lad_element_get(flags, at).integer & doubts[i].mask) != 0;
        if (doubted > 0 && count > 1)
            fprintf(stderr, "linalg: in %" PRId64 " of %" PRId64 " cases %s\n", doubted, count,
                    doubts[i].words);
        else if (doubted > 0)
            fprintf(stderr, "linalg: %s\n", doubts[i].words);
    }
}

lad_status cli_results_deliver(cli_invocation *call, cli_output *outputs, const lad_job *job, int count)
{
    lad_array views[LAD_MAX_OUTPUTS] = {0}, parts[LAD_MAX_OUTPUTS] = {0};
    LAD_TRY(cli_outputs_view(call, outputs, job, views, count));
    print_doubts(&outputs[count - 1], &views[count - 1].tensor);
    lad_status status = cli_op_pads(call->op) ? drop_padding(call, outputs, views, parts, count - 1) : LAD_OK;
    if (status == LAD_OK)
        status = cli_outputs_deliver(call, outputs, views, count);
    for (int i = 0; i < count; i++)
        lad_array_free(&parts[i]);
    return status;
}
