/* Asks for the status again and again, and shows what has happened in between. */
#include "client/cli/commands.h"
#include "client/cli/screen.h"
#include "client/cli/top_frame.h"
#include "client/lib/deadline.h"
#include "protocol/text_stream.h"

#include <stdlib.h>

#define DEFAULT_INTERVAL_MS 1000
/* A frame needs two samples, and the first should not be long in coming. */
#define FIRST_INTERVAL_MS 200

typedef struct view {
    cli_invocation *call;
    cli_screen screen;
    bool leaving;
    lad_job *earlier, *later;
    int64_t earlier_us, later_us;
} view;

static void rest_until(view *self, lad_deadline deadline)
{
    for (int left_ms; !self->leaving && (left_ms = lad_deadline_left_ms(deadline)) > 0;)
        self->leaving = !cli_screen_wait(&self->screen, (struct pollfd){.fd = -1}, left_ms);
}

/* The keys work even while the daemon does not answer. */
static lad_status take_sample(view *self)
{
    lad_conn *conn = self->call->conn;
    lad_job_free(self->earlier);
    self->earlier = self->later;
    self->earlier_us = self->later_us;
    self->later = NULL;
    LAD_TRY(cli_submit(self->call, lad_request_new_status(), &self->later));
    while (!self->leaving && !lad_job_done(self->later)) {
        const struct pollfd answer = {lad_conn_fd(conn), lad_conn_events(conn), 0};
        self->leaving = !cli_screen_wait(&self->screen, answer, -1);
        lad_conn_step(conn, NULL);
    }
    self->later_us = lad_deadline_now_us();
    return self->leaving ? LAD_OK : cli_wait(self->call, self->later);
}

static lad_status show(view *self)
{
    lad_text_stream stream;
    FILE *out = lad_text_stream_open(&stream);
    const cli_interval interval = {lad_job_value(self->earlier), lad_job_value(self->later),
                                   (double)(self->later_us - self->earlier_us)};
    char *frame = lad_text_stream_close(&stream, out && cli_print_frame(out, self->call->conn, &interval));
    if (!frame)
        return LAD_FAIL(&self->call->err, LAD_NO_MEMORY, "out of memory");
    self->leaving = !cli_screen_show(&self->screen, frame);
    return LAD_OK;
}

static lad_status watch(view *self)
{
    const cli_invocation *call = self->call;
    const int64_t interval_ms = call->interval_ms ? call->interval_ms : DEFAULT_INTERVAL_MS;
    for (int64_t shown = 0; !self->leaving && (!call->frames || shown < call->frames); shown++) {
        const bool hurry = shown == 0 && !call->interval_ms;
        rest_until(self, lad_deadline_after(hurry ? FIRST_INTERVAL_MS : interval_ms));
        if (!self->leaving)
            LAD_TRY(take_sample(self));
        if (!self->leaving)
            LAD_TRY(show(self));
    }
    return LAD_OK;
}

lad_status cli_top(cli_invocation *call)
{
    view self = {.call = call};
    LAD_TRY(cli_run(call, lad_request_new_status(), &self.later));
    self.later_us = lad_deadline_now_us();
    lad_status status = cli_screen_open(&self.screen, &call->err);
    if (status == LAD_OK)
        status = watch(&self);
    cli_screen_close(&self.screen);
    lad_job_free(self.earlier);
    lad_job_free(self.later);
    return status;
}
