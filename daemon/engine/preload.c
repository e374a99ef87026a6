/* Uploading the first bytes of a buffer while the rest are still being written on the host. */
#include "daemon/engine/buffer_private.h"

/* It is a guess that the copy will be used, so it takes only a small part of what is free. */
static bool has_ample_room(const lad_account *account, size_t bytes)
{
    const size_t limit = account->limit, used = account->used;
    return used < limit && bytes <= (limit - used) / 4;
}

static lad_copy *begin_copy(lad_buffer *buffer, lad_device *device)
{
    if (!has_ample_room(&device->memory, buffer->bytes) ||
        !has_ample_room(lad_buffer_device_account(buffer, device), buffer->bytes))
        return NULL;
    lad_copy *copy;
    lad_refusal unread;
    if (lad_copy_allocate(buffer, device, device->transfer_context, &copy, &unread) != LAD_OK)
        return NULL;
    copy->missing_bytes = buffer->bytes;
    copy->pins = 0;
    pthread_mutex_lock(&buffer->memory->lock);
    copy->next = buffer->copies;
    buffer->copies = copy;
    lad_list_append(&device->idle, &copy->link);
    pthread_mutex_unlock(&buffer->memory->lock);
    return copy;
}

static bool extend_copy(lad_buffer *buffer, lad_device *device, size_t from, size_t to)
{
    lad_copy *copy = from == 0 ? begin_copy(buffer, device) : lad_buffer_find_copy(buffer, device);
    if (!copy)
        return false;
    lad_buffer_expect_transfer(buffer, device);
    lad_status status = device->backend->upload(device->transfer_context, (char *)copy->data + from,
                                                (char *)buffer->host + from, to - from, NULL);
    status = lad_device_finish(device, device->transfer_context, status, NULL);
    device->bytes_in += to - from;
    pthread_mutex_lock(&buffer->memory->lock);
    if (status == LAD_OK)
        copy->missing_bytes = buffer->bytes - to;
    else
        lad_buffer_drop_copy(copy); /* A lost device shows in the job. */
    pthread_mutex_unlock(&buffer->memory->lock);
    return status == LAD_OK;
}

bool lad_buffer_preload(lad_buffer *buffer, lad_device *device, size_t from, size_t to)
{
    bool extended = false;
    /* `moving` is held only within the transfer context's lock, so whoever has that can evict the copy. The
     * usual order is the reverse, hence the try; it fails only while the copy is being evicted. */
    pthread_mutex_lock(&device->transfer_lock);
    if (pthread_mutex_trylock(&buffer->moving) == 0) {
        extended = extend_copy(buffer, device, from, to);
        pthread_mutex_unlock(&buffer->moving);
    }
    pthread_mutex_unlock(&device->transfer_lock);
    return extended;
}
