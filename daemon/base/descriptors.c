#include "daemon/base/descriptors.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define STACK_BYTES ((size_t)256 << 10)

static void *close_and_end(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
}

void lad_descriptor_discard(int fd)
{
    if (fd < 0)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    void *argument = (void *)(intptr_t)fd; /* NOLINT(performance-no-int-to-ptr) */
    if (pthread_create(&thread, &attributes, close_and_end, argument) != 0)
        close(fd);
    pthread_attr_destroy(&attributes);
}

void lad_descriptor_close_local(int fd)
{
    int unread = 0;
    shutdown(fd, SHUT_RDWR);
    if (ioctl(fd, FIONREAD, &unread) == 0 && unread == 0)
        close(fd);
    else
        lad_descriptor_discard(fd);
}
