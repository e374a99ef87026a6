#include "backends/ops/algebra/evaluate.h"

#include "backends/ops/algebra/formula.h"

static bool read_formula(lad_exec *x, lad_formula *f, const char *text, int input_count, const lad_view *in)
{
    static const lad_number *const no_numbers[LAD_MAX_EXPRESSION_INPUTS];
    lad_program_start(&f->typed.program);
    for (int i = 0; i < input_count; i++)
        lad_program_add_input(&f->typed.program, in[i].dtype);
    lad_formula_bind(f, in);
    lad_expression expression;
    lad_error err;
    if (lad_expression_parse(lad_text_of(text), &expression, &err) == LAD_OK &&
        lad_expression_type(&expression, no_numbers, &f->typed, &err) == LAD_OK)
        return true;
    lad_exec_fail(x, LAD_INTERNAL, "%s: %s", text, err.message);
    return false;
}

void lad_view_evaluate(lad_exec *x, const char *expression, const lad_view *out, int input_count,
                       const lad_view *in)
{
    lad_formula f;
    if (read_formula(x, &f, expression, input_count, in))
        lad_formula_store(x, &f, out);
}

void lad_view_evaluate_reduced(lad_exec *x, const char *expression, lad_reduction reduction,
                               const lad_view *out, int input_count, const lad_view *in)
{
    lad_formula f;
    if (read_formula(x, &f, expression, input_count, in))
        lad_formula_reduce(x, &f, reduction, 0, out);
}
