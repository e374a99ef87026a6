#include "daemon/core/saved/default_directory.h"

#include "daemon/base/log.h"
#include "daemon/base/settings/state_home.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define RETRY_MS 50

static void path_for(const lad_settings *settings, const lad_address *address, char path[PATH_MAX])
{
    char place[PATH_MAX];
    if (address->transport != LAD_TRANSPORT_UNIX || !realpath(address->place, place))
        snprintf(place, sizeof place, "%s", lad_address_format(address).text);
    struct utsname host = {0};
    uname(&host);
    snprintf(path, PATH_MAX, "%s/%s-%.16s", settings->state_directory, host.nodename,
             lad_stem_of_bytes(place, strlen(place)).text);
}

/* The folder that one of the daemon's addresses has already, or else that of the first. */
static lad_status choose_path(const lad_settings *settings, const lad_fixed_addresses *addresses,
                              char path[PATH_MAX], lad_error *err)
{
    LAD_TRY(lad_state_home_make(settings, err));
    lad_address address;
    for (size_t i = 0; addresses->at(addresses->context, i, &address); i++) {
        path_for(settings, &address, path);
        if (access(path, F_OK) == 0)
            return LAD_OK;
    }
    if (!addresses->at(addresses->context, 0, &address))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "the daemon has no fixed address to find its directory by");
    path_for(settings, &address, path);
    return LAD_OK;
}

/* A daemon that stops gives up its address first, and its directory only when all is written. */
static lad_status open_when_free(const lad_settings *settings, lad_directory *directory, const char *path,
                                 lad_error *err)
{
    lad_status status;
    for (uint64_t waited_ms = 0; (status = lad_directory_open(directory, path, err)) == LAD_UNAVAILABLE &&
                                 waited_ms < settings->drain_timeout_ms + settings->disk_timeout_ms;
         waited_ms += RETRY_MS) {
        if (waited_ms == 0)
            lad_log(LAD_LOG_INFO, "waiting for the last daemon at this address to leave %s", path);
        usleep(RETRY_MS * 1000);
    }
    return status;
}

lad_status lad_default_directory_open(const lad_settings *settings, const lad_fixed_addresses *addresses,
                                      lad_directory *directory, lad_error *err)
{
    char path[PATH_MAX];
    lad_status status = choose_path(settings, addresses, path, err);
    if (status == LAD_OK)
        status = open_when_free(settings, directory, path, err);
    if (status == LAD_OK || status == LAD_UNAVAILABLE)
        return status;
    lad_log(LAD_LOG_WARNING, "no tensor will outlive this daemon, unless you set state_directory: %s",
            err->message);
    return LAD_OK;
}
