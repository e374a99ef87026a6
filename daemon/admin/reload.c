#include "daemon/admin/reload.h"

#include "daemon/base/log.h"
#include "daemon/base/notify.h"
#include "daemon/links/listener.h"
#include "daemon/links/login.h"

static const lad_log_fields about_reload = {.event = "reload"};

static void build(uv_work_t *work)
{
    lad_reload *self = LAD_OWNER(work, lad_reload, work);
    self->status = lad_settings_load(self->overrides, &self->fresh, &self->err);
    if (self->status == LAD_OK)
        self->status = lad_listeners_check(&self->fresh, &self->err);
    if (self->status == LAD_OK)
        self->status = lad_certificates_load(&self->fresh, self->needs_tls, &self->tls, &self->err);
    if (self->status == LAD_OK)
        lad_calibration_search(&LAD_OWNER(self, lad_server, reload)->calibration, &self->fresh);
}

static void report_kept(const char *section, const char *key)
{
    lad_log_about(LAD_LOG_WARNING, about_reload,
                  "[%s] %s needs a restart, and keeps its old value until then", section, key);
}

static void update_user(void *entry, void *server)
{
    lad_user *user = entry;
    lad_user_apply_settings(server, user);
    /* What waits for memory may fit now. */
    lad_shortage_relieve(&user->client);
}

/* Leaves the old settings in `fresh`. */
static void take_over(lad_server *server, lad_settings *fresh)
{
    const size_t kept = lad_settings_replace(&server->settings, fresh, report_kept);
    lad_certificates_free(server->tls);
    server->tls = server->reload.tls;
    server->reload.tls = NULL;
    lad_housekeeping_set_budgets(server);
    lad_calibration_adopt(&server->calibration, &server->devices, &server->settings);
    lad_table_each(&server->users, update_user, server);
    lad_server_each_peer(server, lad_login_review);
    lad_log_about(LAD_LOG_INFO, about_reload, "reloaded the settings");
    lad_notify_ready(&server->devices, kept ? "some settings wait for a restart" : NULL);
}

static void begin(lad_server *server);

static void finish(uv_work_t *work, int status)
{
    (void)status;
    lad_server *server = LAD_OWNER(work, lad_server, reload.work);
    lad_reload *self = &server->reload;
    self->working = false;
    if (!server->stopping && self->status == LAD_OK) {
        take_over(server, &self->fresh);
    } else if (!server->stopping) {
        lad_log_about(LAD_LOG_ERROR, about_reload, "the old settings stay in force: %s", self->err.message);
        lad_notify_ready(&server->devices, "the last reload failed");
    }
    lad_settings_destroy(&self->fresh);
    lad_certificates_free(self->tls);
    self->tls = NULL;
    if (self->again)
        begin(server);
}

static void begin(lad_server *server)
{
    lad_reload *self = &server->reload;
    /* The file may have changed since the reload under way read it. */
    self->again = self->working;
    if (self->working || server->stopping)
        return;
    self->working = true;
    self->needs_tls = lad_listeners_have_tls(server);
    lad_notify_reloading();
    uv_queue_work(&server->loop.uv, &self->work, build, finish);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    begin(LAD_OWNER(handle, lad_server, reload.signal));
}

void lad_reload_open(lad_server *server, const lad_overrides *overrides)
{
    server->reload.overrides = overrides;
    uv_signal_init(&server->loop.uv, &server->reload.signal);
    uv_signal_start(&server->reload.signal, on_signal, SIGHUP);
}

void lad_reload_close(lad_server *server)
{
    uv_close((uv_handle_t *)&server->reload.signal, NULL);
    /* libuv has put the default back, by which the signal would end the process. */
    signal(SIGHUP, SIG_IGN);
}
