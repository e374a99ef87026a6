#include "daemon/base/settings/state_home.h"

#include "daemon/base/settings/values.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *variable, *ends, *below;
} homes[] = {
    {"STATE_DIRECTORY", ":", ""}, /* systemd's, which is a list */
    {"XDG_STATE_HOME", "", "/linalgd"},
    {"HOME", "", "/.local/state/linalgd"},
};

lad_status lad_state_home_choose(lad_settings *settings, lad_error *err)
{
    settings->state_is_default = !settings->state_directory;
    if (settings->state_directory && strcmp(settings->state_directory, "none") == 0) {
        free(settings->state_directory);
        settings->state_directory = NULL;
    }
    for (size_t i = 0; settings->state_is_default && i < LAD_COUNT_OF(homes); i++) {
        const char *home = getenv(homes[i].variable);
        if (!home || home[0] != '/')
            continue;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s", (int)strcspn(home, homes[i].ends), home, homes[i].below);
        return lad_parse_string(path, &settings->state_directory, err);
    }
    return LAD_OK;
}

lad_status lad_state_home_make(const lad_settings *settings, lad_error *err)
{
    const char *path = settings->state_directory;
    if (!path)
        return LAD_FAIL(err, LAD_NOT_FOUND, "neither XDG_STATE_HOME nor HOME is set");
    int cause = 0;
    for (const char *end = path; *end;) {
        char folder[PATH_MAX];
        end = strchrnul(end + 1, '/');
        snprintf(folder, sizeof folder, "%.*s", (int)(end - path), path);
        if (mkdir(folder, 0700) != 0 && errno != EEXIST && !cause)
            cause = errno;
    }
    if (access(path, W_OK) == 0)
        return LAD_OK;
    return LAD_FAIL(err, LAD_PERMISSION_DENIED, "%s: %s", path, strerror(cause ? cause : errno));
}
