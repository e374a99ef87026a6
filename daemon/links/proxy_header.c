#include "daemon/links/proxy_header.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* Neither a message nor a TLS record starts with its first byte. */
static const char signature[12] = "\r\n\r\n\0\r\nQUIT\n";

static ssize_t read_more(lad_proxy_header *header, int fd)
{
    const size_t head_bytes = sizeof header->head;
    if (header->size < head_bytes)
        return recv(fd, header->head + header->size, head_bytes - header->size, 0);
    if (memcmp(header->head, signature, sizeof signature) != 0) {
        errno = EPROTO;
        return -1;
    }
    const size_t left = head_bytes + ((size_t)header->head[14] << 8 | header->head[15]) - header->size;
    char skipped[4096];
    header->is_behind = left == 0;
    return header->is_behind ? 1 : recv(fd, skipped, left < sizeof skipped ? left : sizeof skipped, 0);
}

ssize_t lad_proxy_header_read(lad_proxy_header *header, int fd)
{
    ssize_t result = 1;
    if (header->size == 0) {
        char first;
        result = recv(fd, &first, 1, MSG_PEEK);
        header->is_behind = result > 0 && first != signature[0];
    }
    while (result > 0 && !header->is_behind) {
        result = read_more(header, fd);
        if (result > 0 && !header->is_behind)
            header->size += (size_t)result;
    }
    return result;
}
