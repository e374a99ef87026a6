/* Prints the op table as JSON, an op to a line, for scripts/generate-ops. */
#include "protocol/ops/table.h"

#include <stdio.h>

#define WORD(constant, word) [constant] = word

static const char *const letters[LAD_DIM_COUNT] = {"", "m", "n", "k", "r"};
static const char *const dtype_rules[] = {WORD(LAD_AS_DATA, "data"),       WORD(LAD_AS_REAL, "real"),
                                          WORD(LAD_AS_COMPLEX, "complex"), WORD(LAD_AS_BOOL, "bool"),
                                          WORD(LAD_AS_I32, "i32"),         WORD(LAD_AS_INDEX, "index"),
                                          WORD(LAD_AS_OWN, "own"),         WORD(LAD_AS_OPTION, "option")};
static const char *const shapings[] = {
    WORD(LAD_SHAPED_BY_RULE, "rule"),           WORD(LAD_SHAPED_BY_SIGNATURE, "signature"),
    WORD(LAD_SHAPED_BY_BROADCAST, "broadcast"), WORD(LAD_SHAPED_BY_REDUCTION, "reduction"),
    WORD(LAD_SHAPED_BY_OPTION, "option"),       WORD(LAD_SHAPED_BY_UPDATE, "update")};

static const char *comma(bool needed)
{
    return needed ? ", " : "";
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

/* With the comma that follows it. */
static void print_text(const char *key, const char *text)
{
    printf("\"%s\": \"", key);
    for (; text && *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    printf("\", ");
}

static void print_operands(const char *key, const lad_op_operand *operands, int count)
{
    printf("\"%s\": [", key);
    for (const lad_op_operand *one = operands; one < operands + count; one++) {
        printf("%s{", comma(one > operands));
        print_text("name", one->name);
        print_text("dtype", dtype_rules[one->dtype]);
        print_text("optional", letters[one->optional]);
        print_text("transposed_by", one->transposed_by ? one->transposed_by->name : NULL);
        printf("\"dims\": \"%s%s\", \"broadcasts\": %s, \"number\": %s}", letters[one->dims[0]],
               letters[one->dims[1]], truth(one->broadcasts), truth(one->may_be_number));
    }
    printf("]");
}

/* `values` are those of a flag or choice, and `default` is a position among them. */
static void print_option(const lad_option *option)
{
    printf("{");
    print_text("name", option->name);
    print_text("help", option->help);
    printf("\"values\": [%s", option->kind == LAD_OPTION_FLAG ? "false, true" : "");
    for (int i = 0; option->choices && option->choices[i]; i++)
        printf("%s\"%s\"", comma(i > 0), option->choices[i]);
    const bool has_values = option->kind == LAD_OPTION_FLAG || option->choices;
    printf("], \"default\": %d}", has_values ? lad_option_chosen(option, &lad_default_options) : 0);
}

static void print_op(const lad_op *op)
{
    printf("{");
    print_text("name", op->name);
    print_text("summary", op->summary);
    print_text("shaping", shapings[op->shaping]);
    print_text("examples", op->examples);
    printf("\"least\": %d, \"most\": %d, \"dtypes\": [", op->min_inputs, op->max_inputs);
    for (int dtype = 0, listed = 0; dtype < LAD_DTYPE_COUNT; dtype++)
        if (lad_dtype_in((lad_dtype)dtype, op->dtypes))
            printf("%s\"%s\"", comma(listed++), lad_dtype_label((lad_dtype)dtype));
    printf("], \"options\": [");
    for (int i = 0; op->options[i]; i++) {
        printf("%s", comma(i > 0));
        print_option(op->options[i]);
    }
    printf("], ");
    print_operands("inputs", op->inputs, op->named_inputs);
    printf(", \"forms\": [");
    for (const lad_op_form *form = op->forms; form == op->forms || form[-1].option; form++) {
        printf("%s{", comma(form > op->forms));
        print_text("option", form->option ? form->option->name : NULL);
        printf("\"value\": %d, ", form->value);
        print_operands("outputs", form->outputs, form->output_count);
        printf("}");
    }
    printf("]}\n");
}

int main(void)
{
    for (size_t i = 0; i < lad_op_count; i++)
        print_op(&lad_ops[i]);
    return 0;
}
