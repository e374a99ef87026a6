#include "tests/conformance/harness/describe.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const layouts[] = {[LAD_ROW_MAJOR] = "row", [LAD_COL_MAJOR] = "col"};

static void describe_input(const operand *input)
{
    printf(" %s%s %s", dtypes[input->x.dtype].name, dims_text(input->x.shape), layouts[input->layout]);
    if (input->sent == BARE_NUMBER)
        printf(" as the number %g%+gi", creal(*input->x.at), cimag(*input->x.at));
    else if (input->sent == PUT)
        printf(" put as %s", input->name);
    else if (input->sent == MADE_ON_DEVICE)
        printf(" kept on %s as %s", input->home, input->name);
    if (input->is_view)
        printf(" and viewed, with axis %d reversed if there is one", input->reversed_axis);
    printf(";");
}

static void describe_option(const option *setting)
{
    printf(" %s=", setting->key);
    if (setting->kind == FLAG)
        printf("%s", setting->number != 0 ? "true" : "false");
    else if (setting->kind == NUMBER)
        printf("%g%+gi", creal(setting->number), cimag(setting->number));
    else if (setting->kind == WORD)
        printf("%s", setting->word);
    for (int i = 0; i < setting->count; i++)
        printf("%s%" PRId64, i ? "," : "", setting->integers[i]);
}

void describe(const trial *t)
{
    printf("%s on %s:", t->subject->op, t->device);
    for (int i = 0; i < t->input_count; i++)
        describe_input(&t->inputs[i]);
    for (int i = 0; i < t->option_count; i++)
        describe_option(&t->options[i]);
    if (t->check != CHECK_BY_DEFAULT)
        printf(" check=%s", t->check == CHECKED ? "true" : "false");
    if (t->judge_odd_one)
        printf(" (matrix %" PRId64 " of input %d is spoiled)", t->odd_one, t->odd_input);
    printf(" -> %s%s", layouts[t->layout], t->streamed ? " streamed" : "");
    for (int i = 0; i < t->output_count; i++) {
        const operand *output = &t->outputs[i].expected;
        printf(" %s%s%s%s", dtypes[output->x.dtype].name, dims_text(output->x.shape),
               output->name ? " kept as " : "", output->name ? output->name : "");
    }
    printf("\n");
}
