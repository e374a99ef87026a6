#include "daemon/links/activation.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

static lad_status describe_local(lad_inherited *socket, bool is_tls, lad_error *err)
{
    const struct sockaddr_un *name = (const struct sockaddr_un *)&socket->place;
    if (is_tls)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "TLS needs a TCP socket, and this is a Unix socket");
    if (!*name->sun_path)
        return LAD_FAIL(
            err, LAD_INVALID_ARGUMENT,
            "an abstract socket has no permissions, and so would admit everybody; give it a path");
    socket->address.transport = LAD_TRANSPORT_UNIX;
    memcpy(socket->address.place, name->sun_path, sizeof name->sun_path);
    return LAD_OK;
}

static lad_status describe(lad_inherited *socket, bool is_tls, lad_error *err)
{
    struct sockaddr *place = (struct sockaddr *)&socket->place;
    socklen_t size = sizeof socket->place;
    if (sd_is_socket(socket->fd, AF_UNSPEC, SOCK_STREAM, true) <= 0 ||
        getsockname(socket->fd, place, &size) != 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "it is not a listening stream socket; use ListenStream= with Accept=no");
    if (place->sa_family == AF_UNIX)
        return describe_local(socket, is_tls, err);
    lad_address *address = &socket->address;
    if (getnameinfo(place, size, address->place, sizeof address->place, NULL, 0, NI_NUMERICHOST) != 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "it is neither a Unix socket nor a TCP socket");
    address->transport = is_tls ? LAD_TRANSPORT_TLS : LAD_TRANSPORT_TCP;
    /* Both families keep the port in the same place. */
    address->port = ntohs(((const struct sockaddr_in *)place)->sin_port);
    return LAD_OK;
}

lad_status lad_activation_take(lad_status (*adopt)(void *context, const lad_inherited *socket,
                                                   lad_error *err),
                               void *context, lad_error *err)
{
    char **names = NULL;
    const int count = sd_listen_fds_with_names(true, &names);
    if (count < 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "cannot take the sockets that LISTEN_FDS announces: %s",
                        strerror(-count));
    lad_status status = LAD_OK;
    for (int i = 0; i < count; i++) {
        lad_inherited socket = {.fd = SD_LISTEN_FDS_START + i};
        if (status == LAD_OK && (describe(&socket, strcmp(names[i], "tls") == 0, err) != LAD_OK ||
                                 adopt(context, &socket, err) != LAD_OK))
            status = lad_error_prefix(err, "inherited descriptor %d (%s)", socket.fd, names[i]);
        free(names[i]);
    }
    free(names);
    return status;
}

/* By the file, as /var/run and /run are one folder. */
static bool is_same_file(const char *path, const char *other)
{
    struct stat files[2];
    return stat(path, &files[0]) == 0 && stat(other, &files[1]) == 0 && files[0].st_dev == files[1].st_dev &&
           files[0].st_ino == files[1].st_ino;
}

static bool takes_ipv4_too(int fd)
{
    int only = 1;
    getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only, &(socklen_t){sizeof only});
    return !only;
}

bool lad_inherited_covers(const lad_inherited *socket, const struct sockaddr *place)
{
    const int family = socket->place.ss_family;
    if (family == AF_UNIX || place->sa_family == AF_UNIX)
        return family == place->sa_family &&
               is_same_file(socket->address.place, ((const struct sockaddr_un *)place)->sun_path);
    const struct sockaddr_in *wanted = (const struct sockaddr_in *)place;
    if (ntohs(wanted->sin_port) != socket->address.port)
        return false;
    if (family == AF_INET) {
        const in_addr_t held = ((const struct sockaddr_in *)&socket->place)->sin_addr.s_addr;
        return place->sa_family == AF_INET && (held == htonl(INADDR_ANY) || held == wanted->sin_addr.s_addr);
    }
    const struct in6_addr *held = &((const struct sockaddr_in6 *)&socket->place)->sin6_addr;
    if (IN6_IS_ADDR_UNSPECIFIED(held))
        return place->sa_family == AF_INET6 || takes_ipv4_too(socket->fd);
    return place->sa_family == AF_INET6 &&
           IN6_ARE_ADDR_EQUAL(held, &((const struct sockaddr_in6 *)place)->sin6_addr);
}
