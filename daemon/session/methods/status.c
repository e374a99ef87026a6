#include "daemon/admin/figures.h"
#include "daemon/session/methods/methods.h"
#include "protocol/wire/decode.h"

/* Opens a map with the figures; the caller packs `more` further entries. */
static void pack_figures(lad_outbox *out, lad_figures figures, size_t more)
{
    lad_pack_map(out, lad_figures_count(&figures) + more);
    for (const lad_figure *figure = figures.at; figure->key; figure++) {
        lad_pack_string(out, figure->key);
        lad_pack_uint(out, figure->value);
    }
}

static void pack_label(lad_outbox *out, const char *key, const char *value)
{
    lad_pack_string(out, key);
    lad_pack_text(out, lad_text_of(value));
}

/* The entry "jobs", and the start of the entry "devices". */
static void pack_work(lad_outbox *out, const lad_job_counts *jobs, const lad_devices *devices)
{
    lad_pack_string(out, "jobs");
    pack_figures(out, lad_figures_of_jobs(jobs), 0);
    lad_pack_string(out, "devices");
    lad_pack_array(out, (size_t)devices->count);
}

static void pack_user(void *entry, void *context)
{
    lad_user *user = entry;
    lad_peer *asking = context;
    const lad_devices *devices = &asking->server->devices;
    lad_outbox *out = &asking->outbox;
    pack_figures(out, lad_figures_of_user(user), 3);
    pack_label(out, "name", user->name.data);
    pack_work(out, &user->client.activity.jobs, devices);
    for (int d = 0; d < devices->count; d++) {
        pack_figures(out, lad_figures_of_share(asking->server, user, d), 1);
        pack_label(out, "name", devices->at[d].name);
    }
}

lad_status lad_method_status(lad_message *message)
{
    LAD_TRY(lad_decode_map(message->args, "status", (const char *const[]){NULL}, NULL, &message->why.error));
    lad_peer *peer = message->peer;
    lad_server *server = peer->server;
    lad_outbox *out = lad_peer_reply(peer, message->id);
    pack_figures(out, lad_figures_of_daemon(server), 5);
    pack_work(out, &server->scheduler.activity.jobs, &server->devices);
    for (int d = 0; d < server->devices.count; d++) {
        pack_figures(out, lad_figures_of_device(server, d), 2);
        pack_label(out, "name", server->devices.at[d].name);
        pack_label(out, "model", server->devices.at[d].facts.model);
    }

    lad_pack_string(out, "skipped");
    lad_pack_array(out, (size_t)server->devices.skipped_count);
    for (int i = 0; i < server->devices.skipped_count; i++) {
        lad_pack_map(out, 2);
        pack_label(out, "name", server->devices.skipped[i].name);
        pack_label(out, "cause", server->devices.skipped[i].cause.message);
    }

    lad_pack_string(out, "users");
    lad_pack_array(out, peer->user->settings.admin ? server->users.count : 1);
    if (peer->user->settings.admin)
        lad_table_each(&server->users, pack_user, peer);
    else
        pack_user(peer->user, peer);

    lad_pack_string(out, "memory");
    pack_figures(out, lad_figures_of_memory(server), 0);
    return LAD_OK;
}
