/* An input that is a view of a kept tensor. It is packed as it is added. */
#include "client/lib/request.h"

void lad_request_input_view(lad_request *request, const char *name, int64_t offset, int rank,
                            const int64_t *shape, const int64_t *strides)
{
    if (!lad_request_takes(request, LAD_METHOD_BIT(LAD_METHOD_RUN), "views"))
        return;
    if (!name || (unsigned)rank > LAD_MAX_RANK || (rank > 0 && (!shape || !strides))) {
        lad_error_format(&request->error, LAD_INVALID_ARGUMENT,
                         "a view needs a name, and a shape and strides of 0 to 8 dimensions");
        return;
    }
    lad_draft draft;
    lad_draft_init(&draft);
    lad_outbox *out = &draft.outbox;
    lad_pack_map(out, 4);
    lad_pack_text(lad_pack_key(out, "name"), lad_text_of(name));
    lad_pack_int(lad_pack_key(out, "offset"), offset);
    lad_pack_shape(lad_pack_key(out, "shape"), rank, shape);
    lad_pack_shape(lad_pack_key(out, "strides"), rank, strides);
    lad_request_add_draft(request, LAD_ROLE_INPUT, &draft);
}
