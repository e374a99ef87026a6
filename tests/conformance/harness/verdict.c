#include "tests/conformance/harness/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Parts that are the same infinity, or both NaN, leave the other part to be judged. */
static double part_error(double got, double wanted)
{
    return same_value(got, wanted) ? 0 : got - wanted;
}

static bool zeros_differ(double got, double wanted)
{
    return got == 0 && wanted == 0 && signbit(got) != signbit(wanted);
}

static void compare_values(trial *t, const result *output)
{
    for (int64_t i = 0; i < output->got.count && !t->complaint_kind; i++) {
        const value got = output->got.at[i], wanted = output->expected.x.at[i];
        if (output->has_signs.at && output->has_signs.at[i] != 0)
            require(t, !zeros_differ(creal(got), creal(wanted)) && !zeros_differ(cimag(got), cimag(wanted)),
                    "element %" PRId64 " is %g%+gi, not %g%+gi", i, creal(got), cimag(got), creal(wanted),
                    cimag(wanted));
        if (same_value(got, wanted))
            continue;
        const value error =
            CMPLX(part_error(creal(got), creal(wanted)), part_error(cimag(got), cimag(wanted)));
        const double ratio = output->unit.at ? modulus(error) / creal(output->unit.at[i]) : INFINITY;
        t->worst = worse(t->worst, ratio);
        require(t, ratio < RESIDUAL_LIMIT, "element %" PRId64 " is %.17g%+.17gi, not %.17g%+.17gi", i,
                creal(got), cimag(got), creal(wanted), cimag(wanted));
    }
}

static matrix broadcast_matrix(const trial *t, const operand *matrices, int64_t index)
{
    return matrices->x.at ? matrix_at(matrices, dims_source(t->batch, index, matrices->batch)) : (matrix){0};
}

static void judge_matrix(trial *t, int64_t index)
{
    item one = {.spectrum = broadcast_matrix(t, &t->spectra, index),
                .ideal = broadcast_matrix(t, &t->ideal, index),
                .info = (int)creal(t->info.at[index])};
    for (int i = 0; i < t->input_count; i++)
        one.in[i] = broadcast_matrix(t, &t->inputs[i], index);
    for (int i = 0; i < t->output_count; i++) {
        operand got = t->outputs[i].expected;
        got.x = t->outputs[i].got;
        one.out[i] = matrix_at(&got, index);
    }
    for (report kind = 0; kind < REPORT_COUNT; kind++)
        one.reports[kind] = t->reports[kind].at ? creal(t->reports[kind].at[index]) : 0;

    if (t->judge_odd_one && dims_source(t->batch, index, t->inputs[t->odd_input].batch) == t->odd_one)
        t->judge_odd_one(t, &one);
    else if (require(t, one.info == 0, "info is %d", one.info))
        t->subject->judge(t, &one);
}

/* Whether the text gives that number after the word, as in "batch index 12" or "indices[12]". */
static bool mentions(const char *text, const char *word, int64_t number)
{
    const char *found = strstr(text, word);
    if (!found || number < 0)
        return found;
    found += strlen(word);
    found += strcspn(found, "0123456789");
    return *found && strtoll(found, NULL, 10) == number;
}

void judge_answer(trial *t)
{
    if (t->refusal != LAD_OK) {
        const char *message = t->outcome.message;
        require(t, !t->kind || mentions(message, t->kind, -1), "the message lacks \"%s\": %s", t->kind,
                message);
        require(t, mentions(message, t->cause, t->position), "the message lacks \"%s\" at %" PRId64 ": %s",
                t->cause, t->position, message);
    } else if (!t->subject->judge) {
        for (int i = 0; i < t->output_count; i++)
            compare_values(t, &t->outputs[i]);
    } else {
        for (t->judged_matrix = 0; t->judged_matrix < t->info.count && !t->complaint_kind;
             t->judged_matrix++) {
            scratch_block *mark = scratch_mark();
            judge_matrix(t, t->judged_matrix);
            scratch_release(mark);
        }
        t->judged_matrix = -1;
    }
}
