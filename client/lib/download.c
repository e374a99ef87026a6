/* Results that come down in pieces, from the names that the daemon has spilled them to. */
#include "client/lib/pieces.h"

#include "protocol/least.h"
#include "protocol/wire/decode.h"

enum { PIECES_IN_FLIGHT = 4 };

static void add_spilled_name(lad_request *names, const msgpack_object *tensor)
{
    lad_text name;
    if (lad_decode_text(lad_map_find(tensor, "spilled"), "", &name, NULL) == LAD_OK)
        lad_request_add_text(names, LAD_ROLE_NAME, NULL, LAD_ITEM_STRING, name);
}

void lad_download_decline(lad_conn *conn, const msgpack_object *result)
{
    lad_request names;
    lad_request_init(&names, LAD_METHOD_FREE);
    add_spilled_name(&names, result);
    const msgpack_object *outputs = lad_map_find(result, "outputs");
    for (uint32_t i = 0; outputs && outputs->type == MSGPACK_OBJECT_ARRAY && i < outputs->via.array.size; i++)
        add_spilled_name(&names, &outputs->via.array.ptr[i]);
    for (size_t i = 0; i < LAD_EXTRA_COUNT; i++)
        add_spilled_name(&names, lad_map_find(result, lad_extra_kinds[i].name));
    if (names.item_count > 0)
        lad_conn_tell(conn, &names);
    lad_request_destroy(&names);
}

bool lad_download_may_send(const lad_pieces *pieces)
{
    return pieces->answer && pieces->next_spill < pieces->answer->spill_count &&
           pieces->part_count < PIECES_IN_FLIGHT;
}

lad_status lad_download_send(lad_pieces *pieces, lad_error *err)
{
    const lad_spill *spill = &pieces->answer->spills[pieces->next_spill];
    const size_t left = lad_tensor_size(spill->tensor) - pieces->asked;
    const size_t size = lad_least_size(left, pieces->job->conn->piece_bytes);
    lad_request request;
    lad_request_init(&request, LAD_METHOD_GET_PIECE);
    request.layout = spill->tensor->layout;
    lad_request_argument_string(&request, "name", spill->name);
    lad_request_argument_int(&request, "offset", (int64_t)pieces->asked);
    lad_request_argument_int(&request, "size", (int64_t)size);
    lad_request_add(
        &request, LAD_ROLE_OUTPUT, NULL,
        (lad_item){.kind = LAD_ITEM_TENSOR,
                   .tensor = lad_vector(LAD_U8, (int64_t)size, (char *)spill->tensor->data + pieces->asked)});
    LAD_TRY(lad_pieces_add_part(pieces, &request, err));
    pieces->asked = size == left ? 0 : pieces->asked + size;
    pieces->next_spill += size == left;
    return LAD_OK;
}

lad_status lad_download_start(lad_job *job, const lad_answer *answer, lad_error *err)
{
    lad_pieces *pieces = job->pieces ? job->pieces : lad_pieces_new(0);
    if (!pieces)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate a download");
    if (!job->pieces)
        lad_pieces_begin(pieces, job);
    /* The run has consumed the names of its inputs. */
    lad_request_clear(&pieces->names);
    pieces->unsent_bytes = 0;
    job->progress.bytes_to_receive = job->progress.bytes_received;
    for (const lad_spill *spill = answer->spills; spill < answer->spills + answer->spill_count; spill++) {
        LAD_TRY(lad_block_back(&job->blocks, spill->tensor, err));
        lad_request_add_text(&pieces->names, LAD_ROLE_NAME, NULL, LAD_ITEM_STRING, lad_text_of(spill->name));
        job->progress.bytes_to_receive += (int64_t)lad_tensor_size(spill->tensor);
    }
    return lad_request_validate(&pieces->names, err);
}
