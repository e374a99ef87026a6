#include "daemon/session/methods/regions.h"

#include "daemon/session/methods/lookup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Enough for every dtype. */
#define OFFSET_ALIGNMENT 16

typedef struct region {
    lad_text name;
    lad_buffer *mapping;
} region;

/* Touching a page past the end of a file that has shrunk, or a huge page that the kernel cannot find,
 * would kill the daemon. */
static lad_status size_of_safe_file(int fd, size_t *bytes, lad_error *err)
{
    struct stat file;
    struct statfs system;
    const int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "the descriptor must be a memfd sealed with F_SEAL_SHRINK");
    if (fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the memfd must not be made with MFD_HUGETLB");
    if (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE) || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the memfd must be writable");
    if (fstat(fd, &file) != 0 || file.st_size <= 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the memfd is empty");
    *bytes = (size_t)file.st_size;
    return LAD_OK;
}

/* A GPU keeps to the pages that were registered, while a hole punched in the file gives the client new ones.
 * This seal refuses holes, and leaves the mappings that exist writable. A kernel before 5.1 lacks it, and
 * there the client's word must do. */
static void forbid_holes(int fd)
{
    fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
}

lad_status lad_method_attach(lad_message *message)
{
    enum { REGION, PIN, KEY_COUNT };
    static const char *const keys[] = {"region", "pin", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_session *session = message->session;
    lad_user *user = session->user;
    lad_error *err = &message->why.error;
    lad_text name;
    size_t bytes;
    bool pin = false;
    LAD_TRY(lad_decode_map(message->args, "attach", keys, values, err));
    if (values[PIN])
        LAD_TRY(lad_decode_bool(values[PIN], "pin", &pin, err));
    LAD_TRY(lad_decode_name(values[REGION], "region", &name, err));
    if (message->has_descriptor && message->descriptor < 0)
        return LAD_FAIL(err, LAD_UNAVAILABLE,
                        "the daemon has run out of descriptors, and could not take this one");
    if (!message->has_descriptor)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "no descriptor came with the request; it takes a Unix socket and SCM_RIGHTS");
    if (lad_table_find(&session->regions, name))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "region '%.*s' is attached already", LAD_TEXT_ARGS(name));
    const size_t regions = user->quota.mappings;
    if (regions >= session->core->settings.user_regions)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "user %s has %zu regions, and may have %" PRIu64,
                        user->name.data, regions, session->core->settings.user_regions);
    LAD_TRY(size_of_safe_file(message->descriptor, &bytes, err));
    if (pin && fcntl(message->descriptor, F_GET_SEALS) & F_SEAL_SEAL)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "with pin the daemon adds a seal, so the memfd must not have F_SEAL_SEAL");
    lad_buffer *mapping;
    LAD_TRY(lad_buffer_map(&session->core->memory, &user->quota, message->descriptor, bytes, pin, &mapping,
                           &message->why));
    region *added = lad_table_add(&session->regions, name, sizeof *added);
    if (!added) {
        lad_buffer_release(mapping);
        return LAD_FAIL(err, LAD_INTERNAL, "out of memory");
    }
    added->mapping = mapping;
    if (pin)
        forbid_holes(message->descriptor);
    close(message->descriptor);
    message->has_descriptor = false;

    lad_outbox *out = lad_session_reply(session, message->id);
    lad_pack_map(out, 1);
    lad_pack_uint(lad_pack_key(out, "size"), bytes);
    return LAD_OK;
}

static void detach(lad_session *session, region *attached)
{
    lad_table_remove(&session->regions, attached);
    lad_buffer_release(attached->mapping);
    free(attached);
    lad_shortage_relieve(&session->user->jobs);
}

lad_status lad_method_detach(lad_message *message)
{
    lad_text name;
    const msgpack_object *value;
    LAD_TRY(lad_decode_map(message->args, "detach", (const char *const[]){"region", NULL}, &value,
                           &message->why.error));
    LAD_TRY(lad_decode_name(value, "region", &name, &message->why.error));
    region *attached = lad_table_find(&message->session->regions, name);
    if (attached)
        detach(message->session, attached);
    lad_pack_nil(lad_session_reply(message->session, message->id));
    return LAD_OK;
}

void lad_regions_clear(lad_session *session)
{
    for (region *attached; (attached = lad_table_any(&session->regions));)
        detach(session, attached);
}

/* A `size` of -1 is the rest of the region. */
static lad_status open_window(lad_session *session, const msgpack_object *region_name,
                              const msgpack_object *offset_value, int64_t size, lad_buffer **buffer,
                              lad_refusal *why)
{
    lad_error *err = &why->error;
    lad_text name;
    int64_t offset = 0;
    LAD_TRY(lad_decode_name(region_name, "region", &name, err));
    if (offset_value)
        LAD_TRY(lad_decode_int(offset_value, "offset", 0, INT64_MAX, &offset, err));
    const region *attached = lad_table_find(&session->regions, name);
    if (!attached)
        return LAD_FAIL(err, LAD_NOT_FOUND, "no region is named '%.*s'", LAD_TEXT_ARGS(name));
    if (offset % OFFSET_ALIGNMENT != 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "offset %" PRId64 " is no multiple of %d", offset,
                        OFFSET_ALIGNMENT);
    const int64_t bytes = (int64_t)lad_buffer_bytes(attached->mapping);
    if (offset > bytes || size > bytes - offset)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "%" PRId64 " bytes at offset %" PRId64
                        " pass the end of region '%.*s', which has %" PRId64,
                        size < 0 ? 0 : size, offset, LAD_TEXT_ARGS(name), bytes);
    return lad_buffer_window(attached->mapping, (size_t)offset, (size_t)(size < 0 ? bytes - offset : size),
                             buffer, why);
}

lad_status lad_decode_shared_tensor(lad_session *session, const msgpack_object *map, lad_tensor *tensor,
                                    lad_buffer **buffer, lad_refusal *why)
{
    enum { REGION, OFFSET, KEY_COUNT = 5 };
    static const char *const keys[] = {"region", "offset", "dtype", "shape", "layout", NULL};
    const msgpack_object *values[KEY_COUNT];
    LAD_TRY(lad_decode_map(map, "a tensor in shared memory", keys, values, &why->error));
    LAD_TRY(lad_decode_tensor_header(map, tensor, &why->error));
    return open_window(session, values[REGION], values[OFFSET], (int64_t)lad_tensor_size(tensor), buffer,
                       why);
}

lad_status lad_decode_shared_place(lad_session *session, const msgpack_object *map, lad_buffer **buffer,
                                   lad_refusal *why)
{
    enum { REGION, OFFSET, SIZE, KEY_COUNT };
    static const char *const keys[] = {"region", "offset", "size", NULL};
    const msgpack_object *values[KEY_COUNT];
    int64_t size = -1;
    LAD_TRY(lad_decode_map(map, "into", keys, values, &why->error));
    if (values[SIZE])
        LAD_TRY(lad_decode_int(values[SIZE], "size", 0, INT64_MAX, &size, &why->error));
    return open_window(session, values[REGION], values[OFFSET], size, buffer, why);
}
