#include "daemon/core/users.h"

#include "daemon/base/sha256.h"
#include "daemon/server.h"

#include <openssl/crypto.h>
#include <stdlib.h>

void lad_user_apply_settings(lad_server *server, lad_user *user)
{
    const lad_settings *settings = &server->settings;
    lad_user_settings *own = &user->settings;
    *own = lad_settings_of_user(settings, user->name.data);
    if (!own->connections)
        own->connections = settings->user_connections;
    if (!own->device_memory)
        own->device_memory = settings->user_device_memory;
    if (!own->memory)
        own->memory = settings->user_memory;

    size_t all_memory = server->memory.host.limit;
    for (int d = 0; d < server->devices.count; d++) {
        const lad_device *device = &server->devices.at[d];
        all_memory += device->memory.limit;
        user->quota.on_device[d].limit = own->device_memory ? own->device_memory : device->memory.limit;
    }
    lad_account_set_limit(&user->quota.memory, own->memory ? own->memory : all_memory / 2);
    user->disk.limit = own->disk ? own->disk : settings->user_disk;
    user->client.weight = (double)own->weight;
}

lad_user *lad_users_get(lad_server *server, const char *name)
{
    lad_user *user = lad_table_find(&server->users, lad_text_of(name));
    if (user)
        return user;
    user = lad_table_add(&server->users, lad_text_of(name), sizeof *user);
    if (!user)
        return NULL;
    snprintf(user->quota.memory.label, sizeof user->quota.memory.label, "the memory of user %s", name);
    for (int d = 0; d < server->devices.count; d++)
        snprintf(user->quota.on_device[d].label, sizeof user->quota.on_device[d].label, "%s's share of %s",
                 name, server->devices.at[d].name);
    snprintf(user->disk.label, sizeof user->disk.label, "the disk space of user %s", name);
    lad_disk_job_line_init(&user->disk_jobs, &server->archive.disk_jobs, &user->client);
    lad_reply_hold_init(&user->reply_hold, &server->loop);
    user->names.account = &user->quota.memory;
    lad_user_jobs_init(&user->client, &server->scheduler, user->name.data, &user->quota);
    lad_user_apply_settings(server, user);
    return user;
}

const char *lad_users_match_token(const lad_settings *settings, lad_text token)
{
    unsigned char digest[LAD_SHA256_BYTES];
    lad_sha256(token.data, token.size, digest);
    const char *name = NULL;
    for (size_t i = 0; i < settings->user_count; i++) {
        const lad_digest *stored = &settings->users[i].token_sha256;
        if (CRYPTO_memcmp(digest, stored->bytes, sizeof digest) == 0 && stored->is_set)
            name = settings->users[i].name;
    }
    return name;
}

void lad_users_destroy(lad_server *server)
{
    for (lad_user *user; (user = lad_table_any(&server->users));) {
        lad_names_clear(&user->names);
        lad_user_jobs_destroy(&user->client);
        lad_table_remove(&server->users, user);
        free(user);
    }
}
