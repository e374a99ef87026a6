/* What a finished request will do: the names that it binds, and the way that its tensors take. */
#include "client/lib/request.h"

#include "protocol/ops/plan.h"

bool lad_item_is_binding(const lad_request *request, const lad_item *item)
{
    static const unsigned by_argument =
        LAD_METHOD_BIT(LAD_METHOD_PUT) | LAD_METHOD_BIT(LAD_METHOD_RESTORE) | LAD_METHOD_BIT(LAD_METHOD_SAVE);
    if (item->kind != LAD_ITEM_STRING)
        return false;
    return item->role == LAD_ROLE_OUTPUT || item->role == LAD_ROLE_NAME ||
           (item->role == LAD_ROLE_ARGUMENT && (by_argument & LAD_METHOD_BIT(request->method)));
}

bool lad_request_binds(const lad_request *request, lad_text name)
{
    LAD_EACH_ITEM (item, request) {
        if (!lad_item_is_binding(request, item))
            continue;
        const lad_text own = lad_request_text(request, item->stored);
        if (name.data ? own.size == name.size && memcmp(own.data, name.data, name.size) == 0
                      : own.size > 0 && own.data[0] == '@')
            return true;
    }
    return false;
}

size_t lad_request_sent_bytes(const lad_request *request, const lad_regions *regions)
{
    size_t total = 0;
    LAD_EACH_ITEM (item, request)
        if (__builtin_add_overflow(total, lad_item_sent_bytes(item, regions), &total))
            return SIZE_MAX;
    return total;
}

/* The daemon writes to no place that overlaps another operand. Such an output comes back by the socket. */
static bool stands_alone(const lad_request *request, const lad_item *output)
{
    LAD_EACH_ITEM (item, request)
        if (item != output && item->kind == LAD_ITEM_TENSOR &&
            lad_views_overlap(&item->tensor, &output->tensor))
            return false;
    return true;
}

/* 0 if the daemon will refuse the request. */
static size_t count_outputs(const lad_request *request)
{
    const lad_op *op;
    lad_options options;
    if (request->method == LAD_METHOD_GET)
        return 1;
    return lad_request_read_op(request, &op, &options) ? (size_t)lad_op_output_count(op, &options) : 0;
}

void lad_packing_place_outputs(lad_packing *packing, const lad_request *request)
{
    if (request->role_counts[LAD_ROLE_OUTPUT] > LAD_MAX_OUTPUTS)
        return;
    bool any = false;
    lad_place *place = packing->into;
    LAD_EACH_ITEM (item, request) {
        if (item->role != LAD_ROLE_OUTPUT)
            continue;
        any |= item->kind == LAD_ITEM_TENSOR && stands_alone(request, item) &&
               lad_regions_locate(packing->regions, &item->tensor, place);
        place++;
    }
    const size_t count = any ? count_outputs(request) : 0;
    packing->into_count = count >= request->role_counts[LAD_ROLE_OUTPUT] ? count : 0;
}
