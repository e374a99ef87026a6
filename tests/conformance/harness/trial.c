#include "tests/conformance/harness/trial.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *const report_names[REPORT_COUNT] = {"residual", "rcond", "jitter"};

int draw(trial *t, int count)
{
    return (int)random_below(&t->random, count);
}

bool one_in(trial *t, int count)
{
    return draw(t, count) == 0;
}

int cross(trial *t, int count)
{
    odometer *meter = t->crossing;
    if (!meter)
        return draw(t, count);
    assert(meter->used < MAX_CHOICES);
    meter->base[meter->used] = count;
    return meter->digit[meter->used++] % count;
}

bool odometer_advance(odometer *meter)
{
    int place = meter->used;
    meter->used = 0;
    while (place-- > 0) {
        if (++meter->digit[place] < meter->base[place])
            return true;
        meter->digit[place] = 0;
    }
    return false;
}

operand *add_matrices(trial *t, operand matrices)
{
    assert(t->input_count < MAX_INPUTS);
    array_round(matrices.x);
    t->batch = dims_broadcast(t->batch, matrices.batch);
    t->inputs[t->input_count] = matrices;
    return &t->inputs[t->input_count++];
}

operand *add_input(trial *t, array x)
{
    return add_matrices(t, (operand){.x = x});
}

result *expect(trial *t, array x)
{
    assert(t->output_count < MAX_OUTPUTS);
    t->outputs[t->output_count].expected.x = x;
    return &t->outputs[t->output_count++];
}

void expect_each(trial *t, lad_dtype dtype, dims core)
{
    const operand matrices = matrices_new(dtype, t->batch, core);
    expect(t, matrices.x)->expected = matrices;
}

void expect_refusal(trial *t, lad_status status, const char *cause, int64_t position)
{
    t->refusal = status;
    t->cause = cause;
    t->position = position;
}

operand matrices_new(lad_dtype dtype, dims batch, dims core)
{
    dims shape = batch;
    for (int axis = 0; axis < core.rank; axis++)
        shape = dims_append(shape, core.at[axis]);
    return (operand){.x = array_new(dtype, shape),
                     .batch = batch,
                     .rows = core.rank == 2 ? core.at[0] : 1,
                     .cols = core.rank ? core.at[core.rank - 1] : 1};
}

matrix matrix_at(const operand *matrices, int64_t index)
{
    return (matrix){matrices->rows, matrices->cols, matrices->x.at + index * matrices->rows * matrices->cols};
}

static const option *find_option(const trial *t, const char *key)
{
    for (int i = 0; i < t->option_count; i++)
        if (strcmp(t->options[i].key, key) == 0)
            return &t->options[i];
    return NULL;
}

option *set_option(trial *t, option setting)
{
    const option *old = find_option(t, setting.key);
    const int place = old ? (int)(old - t->options) : t->option_count++;
    assert(place < MAX_OPTIONS);
    t->options[place] = setting;
    return &t->options[place];
}

bool set_flag(trial *t, const char *key, bool on, bool by_default)
{
    if (on != by_default || one_in(t, 2))
        set_option(t, (option){.key = key, .kind = FLAG, .number = on});
    return on;
}

int set_word(trial *t, const char *key, const char *const *words, int chosen)
{
    if (chosen != 0 || one_in(t, 2))
        set_option(t, (option){.key = key, .kind = WORD, .word = words[chosen]});
    return chosen;
}

void set_integer(trial *t, const char *key, int64_t integer)
{
    set_option(
        t,
        (option){.key = key, .kind = INTEGER, .number = (double)integer, .integers = {integer}, .count = 1});
}

void set_dims(trial *t, const char *key, dims integers)
{
    option *list = set_option(t, (option){.key = key, .kind = INTEGERS, .count = integers.rank});
    memcpy(list->integers, integers.at, sizeof integers.at);
}

value number_of(const trial *t, const char *key, value by_default)
{
    const option *setting = find_option(t, key);
    return setting ? setting->number : by_default;
}

bool flag_is_on(const trial *t, const char *key)
{
    return number_of(t, key, 0) != 0;
}

bool word_is(const trial *t, const char *key, const char *word)
{
    const option *setting = find_option(t, key);
    return setting && strcmp(setting->word, word) == 0;
}

bool require(trial *t, bool holds, const char *format, ...)
{
    if (holds || t->complaint_kind)
        return holds;
    const int start =
        t->judged_matrix < 0 ? 0 : sprintf(t->complaint, "matrix %" PRId64 ": ", t->judged_matrix);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->complaint + start, sizeof t->complaint - (size_t)start, format, arguments);
    va_end(arguments);
    t->complaint_kind = format;
    return false;
}

bool require_small(trial *t, const char *what, double error, double unit)
{
    const double ratio = error == 0 ? 0 : error / unit;
    const bool first = !t->complaint_kind;
    t->worst = worse(t->worst, ratio);
    if (require(t, ratio < RESIDUAL_LIMIT, "the scaled error of %s is %.3g", what, ratio))
        return true;
    if (first)
        t->complaint_kind = what;
    return false;
}
