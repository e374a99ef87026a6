#include "protocol/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

static const char *const schemes[] = {"unix:", "tcp:", "tls:"};

static lad_status parse_path(const char *path, lad_address *address, lad_error *err)
{
    const size_t length = strlen(path), longest = sizeof(((struct sockaddr_un *)0)->sun_path) - 1;
    if (length == 0 || length > longest)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "a socket's path has 1 to %zu bytes, and 'unix:%s' has %zu", longest, path, length);
    memcpy(address->place, path, length + 1);
    return LAD_OK;
}

static lad_status parse_host(const char *text, const char *host, lad_address *address, lad_error *err)
{
    const char *colon = strrchr(host, ':');
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits == 0 || digits > 5 || colon[1 + digits] || strtol(colon + 1, NULL, 10) > UINT16_MAX)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "address '%s' must end in a port from 0 to 65535", text);
    address->port = (uint16_t)strtol(colon + 1, NULL, 10);

    size_t length = (size_t)(colon - host);
    if (length >= 2 && host[0] == '[' && colon[-1] == ']') {
        host++;
        length -= 2;
    } else if (memchr(host, ':', length)) {
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "address '%s' needs brackets around its IPv6 host", text);
    }
    if (length == 0 || length >= sizeof address->place)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "address '%s' needs a host of 1 to 255 bytes", text);
    memcpy(address->place, host, length);
    return LAD_OK;
}

lad_status lad_address_parse(const char *text, lad_address *address, lad_error *err)
{
    for (size_t i = 0; i < LAD_COUNT_OF(schemes); i++) {
        const size_t length = strlen(schemes[i]);
        if (strncmp(text, schemes[i], length) != 0)
            continue;
        *address = (lad_address){.transport = (lad_transport)i};
        return i == LAD_TRANSPORT_UNIX ? parse_path(text + length, address, err)
                                       : parse_host(text, text + length, address, err);
    }
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                    "address '%s' must be unix:PATH, tcp:HOST:PORT or tls:HOST:PORT", text);
}

lad_address_text lad_address_format(const lad_address *address)
{
    lad_address_text out;
    const char *scheme = schemes[address->transport];
    if (address->transport == LAD_TRANSPORT_UNIX)
        snprintf(out.text, sizeof out.text, "%s%s", scheme, address->place);
    else
        snprintf(out.text, sizeof out.text, strchr(address->place, ':') ? "%s[%s]:%u" : "%s%s:%u", scheme,
                 address->place, address->port);
    return out;
}

int lad_address_resolve(const lad_address *address, struct addrinfo **found)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    return getaddrinfo(address->place, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
}

bool lad_address_of_own_daemon(lad_address *address)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");
    lad_address_text own;
    return folder && *folder && snprintf(own.text, sizeof own.text, "unix:%s/linalgd.sock", folder) > 0 &&
           lad_address_parse(own.text, address, NULL) == LAD_OK;
}
