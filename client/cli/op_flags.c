#include "client/cli/op_flags.h"

#include "client/formats/numerals.h"
#include "client/lib/request.h"

static bool pack_number(lad_outbox *out, lad_option_kind kind, lad_text text)
{
    lad_number number;
    if (lad_numeral_parse(text, 0, &number) != LAD_NUMERAL_OK)
        return false;
    lad_pack_number(out, number);
    return number.is_integer || kind == LAD_OPTION_NUMBER || (kind == LAD_OPTION_REAL && !number.is_complex);
}

/* START:STOP, where a bound that is left out is nil. */
static bool pack_range(lad_outbox *out, lad_text text)
{
    const char *colon = memchr(text.data, ':', text.size);
    if (!colon)
        return false;
    const size_t before = (size_t)(colon - text.data);
    const lad_text bounds[] = {{text.data, before}, {colon + 1, text.size - before - 1}};
    lad_pack_array(out, 2);
    for (int end = 0; end < 2; end++) {
        if (bounds[end].size == 0)
            lad_pack_nil(out);
        else if (!pack_number(out, LAD_OPTION_INTEGER, bounds[end]))
            return false;
    }
    return true;
}

static bool pack_list(lad_outbox *out, lad_option_kind kind, const char *text)
{
    const char *separators = kind == LAD_OPTION_SHAPE ? ",x" : ",";
    size_t count = *text != '\0';
    for (const char *at = text; (at = strpbrk(at, separators)); at++)
        count++;
    lad_pack_array(out, count);
    for (size_t i = 0; i < count; i++) {
        const lad_text entry = {text, strcspn(text, separators)};
        if (!(kind == LAD_OPTION_RANGES ? pack_range(out, entry) : pack_number(out, kind, entry)))
            return false;
        text += entry.size + 1;
    }
    return count <= LAD_MAX_RANK;
}

/* Packs a flag's value as a message carries it. False if the text is not of that kind. */
static bool pack_value(lad_outbox *out, lad_option_kind kind, const char *text)
{
    switch (kind) {
    case LAD_OPTION_FLAG:
        lad_pack_bool(out, !strcmp(text, "true"));
        return !strcmp(text, "true") || !strcmp(text, "false");
    case LAD_OPTION_CHOICE:
    case LAD_OPTION_DTYPE:
    case LAD_OPTION_EXPRESSION:
        lad_pack_string(out, text);
        return true;
    case LAD_OPTION_INTEGER:
    case LAD_OPTION_REAL:
    case LAD_OPTION_NUMBER:
        return pack_number(out, kind, lad_text_of(text));
    case LAD_OPTION_SHAPE:
    case LAD_OPTION_AXES:
    case LAD_OPTION_RANGES:
        return pack_list(out, kind, text);
    }
    return false;
}

lad_status cli_option_parse(cli_invocation *call, const lad_option *option, const char *text)
{
    lad_draft *packed = &call->packed_options[option - lad_option_table];
    lad_draft_destroy(packed);
    lad_draft_init(packed);
    if (!pack_value(&packed->outbox, option->kind, text))
        return CLI_USAGE(call, "\"%s\" does not fit %s", text, cli_option_describe(option).text);
    const msgpack_object *value = lad_draft_parse(packed);
    if (!value)
        return CLI_OUT_OF_MEMORY(call);
    return cli_blame(call, CLI_BLAME_USAGE,
                     lad_options_set(call->op, lad_text_of(option->name), value, &call->options, &call->err));
}

void cli_options_apply(const cli_invocation *call, lad_request *request)
{
    for (int i = 0; i < LAD_OPT_COUNT; i++) {
        const lad_draft *packed = &call->packed_options[i];
        if (packed->bytes)
            lad_request_add_text(request, LAD_ROLE_OPTION, lad_option_table[i].name, LAD_ITEM_PACKED,
                                 (lad_text){packed->bytes, packed->outbox.queued});
    }
}

cli_option_text cli_option_describe(const lad_option *option)
{
    static const char *const values[] = {[LAD_OPTION_FLAG] = "",
                                         [LAD_OPTION_CHOICE] = "",
                                         [LAD_OPTION_INTEGER] = " N",
                                         [LAD_OPTION_REAL] = " REAL",
                                         [LAD_OPTION_NUMBER] = " NUMBER",
                                         [LAD_OPTION_DTYPE] = " DTYPE",
                                         [LAD_OPTION_SHAPE] = " N,N,...",
                                         [LAD_OPTION_AXES] = " N,...",
                                         [LAD_OPTION_RANGES] = " START:STOP,...",
                                         [LAD_OPTION_EXPRESSION] = " TEXT"};
    cli_option_text out;
    snprintf(out.text, sizeof out.text, "--%s%s%s", option->kind == LAD_OPTION_FLAG ? "[no-]" : "",
             CLI_DASHED(option->name), values[option->kind]);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        LAD_APPEND(out.text, "%c%s", i ? '|' : ' ', option->choices[i]);
    return out;
}
