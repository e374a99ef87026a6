/*     expression = {name "=" term ";"} term
 *     term       = input | name | (function | dtype) "(" term {"," term} ")"
 */
#include "protocol/ops/expression.h"

#define MAX_DEFINITIONS (LAD_MAX_INSTRUCTIONS + LAD_MAX_EXPRESSION_INPUTS)

#define NAME(name, id, ...) [LAD_FN_##id] = {#name, sizeof #name - 1},
static const lad_text function_names[LAD_FN_COUNT] = {NAME(where, WHERE, ) LAD_OP_FUNCTION_LIST(NAME)};

const char *lad_function_name(lad_function function)
{
    return function_names[function].data;
}

typedef struct expression_reader {
    lad_text text;
    size_t at;
    int calls; /* begun, which bounds the depth too */
    int definition_count;
    lad_text names[MAX_DEFINITIONS];
    uint8_t meanings[MAX_DEFINITIONS];
    lad_expression *out;
    lad_error *err;
} expression_reader;

LAD_PRINTF(3, 4)
__attribute__((cold)) static void explain(const expression_reader *p, size_t at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    lad_error_vformat(p->err, LAD_INVALID_ARGUMENT, format, args);
    va_end(args);
    if (p->err)
        lad_error_prefix(p->err, "expression, at character %zu", at + 1);
}
#define REFUSE(...) (explain(__VA_ARGS__), LAD_INVALID_ARGUMENT)

/* The next character that is not blank, or -1 at the end. */
static inline int peek(expression_reader *p)
{
    for (; p->at < p->text.size; p->at++) {
        const unsigned char c = (unsigned char)p->text.data[p->at];
        if (c != ' ' && (c < '\t' || c > '\r'))
            return c;
    }
    return -1;
}

static inline bool skip(expression_reader *p, char wanted)
{
    const bool found = peek(p) == wanted;
    p->at += found;
    return found;
}

static lad_status refuse_next(expression_reader *p, const char *wanted)
{
    const int c = peek(p);
    if (c < 0)
        return REFUSE(p, p->at, "expected %s, but the text ends", wanted);
    const lad_text rest = {p->text.data + p->at, p->text.size - p->at};
    const char *advice = (c >= '0' && c <= '9') || c == '.' ? "; give a number as an input"
                         : c && strchr("+-*/%<>&|^~", c) ? "; write an operator as a call, such as add(a, b)"
                                                         : "";
    return REFUSE(p, p->at, "expected %s, not \"%.*s\"%s", wanted, (int)lad_text_first_character(rest).size,
                  rest.data, advice);
}

static inline bool is_letter(int c)
{
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_';
}

static inline lad_status read_word(expression_reader *p, lad_text *word)
{
    *word = (lad_text){p->text.data, 1};
    if (!is_letter(peek(p)))
        return refuse_next(p, "an input, a name or a call");
    const char *data = p->text.data;
    size_t end = p->at;
    while (end < p->text.size && (is_letter(data[end]) || (data[end] >= '0' && data[end] <= '9')))
        end++;
    *word = (lad_text){data + p->at, end - p->at};
    p->at = end;
    return LAD_OK;
}

static size_t start_of(const expression_reader *p, lad_text word)
{
    return (size_t)(word.data - p->text.data);
}

/* The operand that an input's letter or a defined name stands for, or -1. */
static inline int meaning_of(const expression_reader *p, lad_text word)
{
    if (word.size == 1 && word.data[0] >= 'a' && word.data[0] < 'a' + LAD_MAX_EXPRESSION_INPUTS)
        return word.data[0] - 'a';
    for (int i = 0; i < p->definition_count; i++)
        if (p->names[i].size == word.size && memcmp(p->names[i].data, word.data, word.size) == 0)
            return p->meanings[i];
    return -1;
}

static lad_status find_function(const expression_reader *p, lad_text word, lad_instruction *call)
{
    for (int function = 0; function < LAD_FN_COUNT; function++) {
        const lad_text name = function_names[function];
        if (name.size == word.size && name.data[0] == word.data[0] && lad_text_is(word, name.data)) {
            *call = (lad_instruction){.function = (uint8_t)function};
            return LAD_OK;
        }
    }
    lad_dtype dtype;
    if (!lad_dtype_parse(word, &dtype))
        return REFUSE(p, start_of(p, word),
                      "\"%.*s\" is neither an elementwise op nor a dtype; write a cast as f32(a), and a "
                      "reduction goes in "
                      "the option reduce",
                      LAD_TEXT_ARGS(word));
    *call = (lad_instruction){LAD_FN_CAST, (uint8_t)dtype, {0}};
    return LAD_OK;
}

/* Reads what follows a term's first word. */
/* NOLINTNEXTLINE(misc-no-recursion): each level is one of at most LAD_MAX_INSTRUCTIONS calls */
static lad_status read_term(expression_reader *p, lad_text word, uint8_t *operand)
{
    if (!skip(p, '(')) {
        const int meaning = meaning_of(p, word);
        *operand = (uint8_t)meaning;
        return meaning >= 0
                   ? LAD_OK
                   : REFUSE(p, start_of(p, word), "\"%.*s\" is neither an input (a to p) nor defined",
                            LAD_TEXT_ARGS(word));
    }
    if (++p->calls > LAD_MAX_INSTRUCTIONS)
        return REFUSE(p, start_of(p, word), "there are more than %d calls", LAD_MAX_INSTRUCTIONS);
    lad_instruction call;
    LAD_TRY(find_function(p, word, &call));
    const int wanted = lad_function_facts_of(call.function).inputs;
    for (int i = 0; i < wanted; i++) {
        lad_text first;
        LAD_TRY(read_word(p, &first));
        LAD_TRY(read_term(p, first, &call.operands[i]));
        const bool is_last = i == wanted - 1;
        if (skip(p, is_last ? ')' : ','))
            continue;
        if (peek(p) == (is_last ? ',' : ')'))
            return REFUSE(p, p->at, "%.*s takes %d operand%s", LAD_TEXT_ARGS(word), wanted,
                          wanted > 1 ? "s" : "");
        return refuse_next(p, is_last ? "\")\"" : "\",\"");
    }
    *operand = (uint8_t)(LAD_MAX_EXPRESSION_INPUTS + p->out->count);
    p->out->at[p->out->count++] = call;
    return LAD_OK;
}

static lad_status read_definition(expression_reader *p, lad_text name)
{
    if (meaning_of(p, name) >= 0)
        return REFUSE(p, start_of(p, name), "\"%.*s\" is an input, or is defined already",
                      LAD_TEXT_ARGS(name));
    if (p->definition_count == MAX_DEFINITIONS)
        return REFUSE(p, start_of(p, name), "there are more than %d definitions", MAX_DEFINITIONS);
    lad_text first;
    LAD_TRY(read_word(p, &first));
    LAD_TRY(read_term(p, first, &p->meanings[p->definition_count]));
    p->names[p->definition_count++] = name;
    return skip(p, ';') ? LAD_OK : refuse_next(p, "\";\" and then the result");
}

lad_status lad_expression_parse(lad_text text, lad_expression *expression, lad_error *err)
{
    memset(expression, 0, sizeof *expression);
    expression_reader p;
    p.text = text;
    p.at = 0;
    p.calls = p.definition_count = 0;
    p.out = expression;
    p.err = err;
    lad_text word;
    LAD_TRY(read_word(&p, &word));
    while (skip(&p, '=')) {
        LAD_TRY(read_definition(&p, word));
        LAD_TRY(read_word(&p, &word));
    }
    LAD_TRY(read_term(&p, word, &expression->result));
    return peek(&p) < 0 ? LAD_OK : refuse_next(&p, "the end");
}
