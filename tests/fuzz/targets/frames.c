/* The frame reader. However a stream is split, it must give the messages that msgpack-c finds in it, and stop
 * where msgpack-c or the limits do.
 *
 * Input: a byte for the limits, one for how payloads land, one for the split, then the stream. */
#include "protocol/wire/frame_reader.h"
#include "tests/fuzz/harness/reference.h"

typedef enum landing { AT_ONCE, POSTPONED, NOWHERE, DROPPED_MIDWAY, LANDINGS } landing;

/* A payload's header, which the reader may count in another form, has up to this many bytes. */
enum { HEADER_BYTES = 5 };

typedef struct trial {
    lad_frame_limits limits;
    landing landing;
    uint64_t dice;
    size_t most_piece; /* of the bytes fed at once */
    lad_frame_reader *reader;
    lad_text stream;
    bool is_waiting; /* for a postponed payload */
} trial;

static size_t payloads_held;

static void land(void *context, const lad_frame_reader *reader, lad_payload *payload)
{
    trial *run = context;
    FUZZ_REQUIRE(payload->size >= FUZZ_PAYLOAD_BYTES && payload->size <= run->limits.max_bytes,
                 "a payload of %zu bytes", payload->size);
    /* These look back into a half-read message. The copies let AddressSanitizer judge what they give. */
    lad_frame_step step;
    lad_text text;
    for (int level = 0; lad_frame_reader_step(reader, level, &step); level++)
        free(fuzz_copy(step.key));
    if (lad_frame_reader_method(reader, &text))
        free(fuzz_copy(text));
    if (lad_frame_reader_sibling(reader, "name", &text))
        free(fuzz_copy(text));

    payload->postponed = run->is_waiting = run->landing == POSTPONED && !run->is_waiting;
    if (payload->postponed || run->landing == NOWHERE)
        return;
    payload->owner = payload->data = malloc(payload->size);
    payloads_held++;
}

static void release(void *owner)
{
    free(owner);
    payloads_held--;
}

static lad_frame_state feed_piece(trial *run, lad_frame *frame, lad_error *err)
{
    lad_text rest = run->stream;
    const lad_text piece = fuzz_take(&rest, 1 + fuzz_draw(&run->dice, run->most_piece));
    void *place;
    size_t used = lad_frame_reader_window(run->reader, &place);
    lad_frame_state state;
    if (used > 0 && run->landing == DROPPED_MIDWAY) {
        lad_frame_reader_drop_payload(run->reader);
        return LAD_FRAME_INCOMPLETE;
    }
    if (used > 0 && fuzz_draw(&run->dice, 2)) {
        used = used < piece.size ? used : piece.size;
        memcpy(place, piece.data, used);
        state = lad_frame_reader_landed(run->reader, used, frame, err);
    } else {
        /* A frame may point into the bytes that completed it, so they outlive this call. */
        static char *fed;
        free(fed);
        fed = fuzz_copy(piece);
        state = lad_frame_reader_feed(run->reader, fed, piece.size, &used, frame, err);
        FUZZ_REQUIRE(used <= piece.size, "it took %zu of %zu bytes", used, piece.size);
        FUZZ_REQUIRE(used == piece.size || state != LAD_FRAME_INCOMPLETE || run->is_waiting,
                     "it left bytes without a reason");
    }
    fuzz_take(&run->stream, used);
    if (run->is_waiting && state == LAD_FRAME_INCOMPLETE)
        FUZZ_REQUIRE(lad_frame_reader_land_again(run->reader), "a payload with room stays postponed");
    return state;
}

/* Gives how many payloads stand as nil. Of an extension, which nothing reads, only the kind counts. */
static size_t require_same(const trial *run, const msgpack_object *read, const msgpack_object *expected)
{
    const lad_text text = fuzz_text_of(expected);
    if (text.size >= FUZZ_PAYLOAD_BYTES && read->type == MSGPACK_OBJECT_NIL) {
        FUZZ_REQUIRE(run->landing >= NOWHERE, "a payload with room was dropped");
        return 1;
    }
    if (text.data) {
        const lad_text found = fuzz_text_of(read);
        FUZZ_REQUIRE(found.data && found.size == text.size && memcmp(found.data, text.data, text.size) == 0,
                     "a string of %zu bytes differs", text.size);
        return 0;
    }
    const bool is_real = expected->type == MSGPACK_OBJECT_FLOAT32 || expected->type == MSGPACK_OBJECT_FLOAT64;
    FUZZ_REQUIRE(read->type == expected->type && fuzz_child_count(read) == fuzz_child_count(expected),
                 "a value of type %d is read as one of type %d", expected->type, read->type);
    if (is_real)
        FUZZ_REQUIRE(read->via.u64 == expected->via.u64, "%g is read as %g", expected->via.f64,
                     read->via.f64);
    else if (fuzz_child_count(expected) == 0 && expected->type != MSGPACK_OBJECT_EXT)
        FUZZ_REQUIRE(msgpack_object_equal(*read, *expected), "a scalar differs");
    size_t dropped = 0;
    for (size_t i = 0; i < fuzz_child_count(expected); i++)
        dropped += require_same(run, fuzz_child(read, i), fuzz_child(expected, i));
    return dropped;
}

static void require_message(const trial *run, const lad_frame *frame, const fuzz_value *expected)
{
    const msgpack_object_array parts = expected->root.via.array;
    const bool is_reply = frame->type == LAD_FRAME_REPLY;
    FUZZ_REQUIRE(frame->type == parts.ptr[0].via.u64, "the type differs");
    FUZZ_REQUIRE(parts.size == 3 || frame->id == parts.ptr[1].via.u64, "the id differs");
    const size_t dropped =
        require_same(run, is_reply ? &frame->error : &frame->method, &parts.ptr[parts.size - 2]) +
        require_same(run, is_reply ? &frame->result : &frame->args, &parts.ptr[parts.size - 1]);
    FUZZ_REQUIRE(frame->dropped_payload == (dropped > 0), "%zu payloads were dropped", dropped);
}

static bool is_within(const fuzz_value *value, lad_frame_limits limits, size_t slack)
{
    return fuzz_is_message(value) && value->bytes <= limits.max_bytes &&
           value->elements <= limits.max_elements &&
           value->bytes - value->payload_bytes <= limits.max_inline_bytes + slack;
}

typedef struct ending {
    size_t messages;
    lad_frame_state state; /* LAD_FRAME_COMPLETE if the stream ends between messages */
} ending;

static lad_frame_state read_message(trial *run, msgpack_zone *zone)
{
    lad_text rest = run->stream;
    fuzz_value expected;
    const bool is_whole = fuzz_take_value(&rest, zone, &expected);
    lad_frame frame;
    lad_error err;
    lad_frame_state state = LAD_FRAME_INCOMPLETE;
    while (state == LAD_FRAME_INCOMPLETE && run->stream.size > 0)
        state = feed_piece(run, &frame, &err);

    if (state == LAD_FRAME_COMPLETE) {
        FUZZ_REQUIRE(is_whole && is_within(&expected, run->limits, HEADER_BYTES * expected.payloads),
                     "it takes what is no message, or is past the limits");
        FUZZ_REQUIRE(run->stream.size == rest.size, "the message ends elsewhere");
        require_message(run, &frame, &expected);
    } else if (state == LAD_FRAME_BROKEN) {
        FUZZ_REQUIRE(!is_whole || !is_within(&expected, run->limits, 0), "it refuses a good message: %s",
                     err.message);
        fuzz_require_clear(&err);
    } else {
        FUZZ_REQUIRE(!is_whole, "it waits for more after a whole value");
        FUZZ_REQUIRE(lad_frame_reader_is_midway(run->reader), "it does not know that it is midway");
    }
    return state;
}

static ending read_stream(trial run)
{
    msgpack_zone zone;
    run.reader = lad_frame_reader_new(run.limits,
                                      (lad_frame_hooks){.land = land, .release = release, .context = &run});
    FUZZ_REQUIRE(run.reader && msgpack_zone_init(&zone, 2048), "no memory");
    ending end = {0, LAD_FRAME_COMPLETE};
    while (run.stream.size > 0 && (end.state = read_message(&run, &zone)) == LAD_FRAME_COMPLETE)
        end.messages++;
    lad_frame_reader_free(run.reader);
    msgpack_zone_destroy(&zone);
    FUZZ_REQUIRE(payloads_held == 0, "%zu payloads were never released", payloads_held);
    return end;
}

bool fuzz_try(lad_text input)
{
    static const lad_frame_limits limits[] = {
        {1 << 20, 1 << 16, 1 << 12}, {4096, 4096, 128}, {9000, 64, 1 << 12}, {48, 48, 12}};
    trial run = {.limits = limits[fuzz_take_byte(&input) % LAD_COUNT_OF(limits)], .most_piece = INT32_MAX};
    run.landing = (landing)(fuzz_take_byte(&input) % LANDINGS);
    run.dice = fuzz_take_byte(&input);
    run.stream = input;
    const ending whole = read_stream(run);
    run.most_piece = 1 + run.dice * run.dice / 16;
    const ending split = read_stream(run);
    FUZZ_REQUIRE(split.messages == whole.messages && split.state == whole.state,
                 "whole, it is in state %d after %zu messages; split, in state %d after %zu", whole.state,
                 whole.messages, split.state, split.messages);
    return whole.state == LAD_FRAME_COMPLETE;
}
