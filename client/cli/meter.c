#include "client/cli/meter.h"

#include "client/cli/print_value.h"
#include "client/lib/deadline.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { QUIET_US = 1000000, REDRAW_US = 100000, STEADY_US = 300000, USUAL_COLUMNS = 80 };

static struct {
    int64_t started_us, phase_us, drawn_us;
    cli_reading first; /* of this phase */
    bool visible;
} meter;

typedef struct line {
    char text[200];
} line;

static __attribute__((format(printf, 2, 3))) void append(line *out, const char *format, ...)
{
    const size_t at = strlen(out->text);
    va_list args;
    va_start(args, format);
    vsnprintf(out->text + at, sizeof out->text - at, format, args);
    va_end(args);
}

static void append_duration(line *out, double seconds)
{
    append(out, ", %.0f:%02.0f", floor(seconds / 60), floor(fmod(seconds, 60)));
}

static line describe(const cli_reading *now, int64_t elapsed_us)
{
    const double seconds = (double)elapsed_us / 1e6, moved = (double)(now->bytes - meter.first.bytes);
    line out = {""};
    append(&out, "%s", now->phase);
    if (now->total_matrices > 0)
        append(&out, " %" PRId64 " of %" PRId64 " matrices,", now->matrices, now->total_matrices);
    if (now->bytes == 0 && now->total == 0) {
        append_duration(&out, seconds);
        return out;
    }
    append(&out, " %s", cli_format_bytes((double)now->bytes).text);
    if (now->total > 0)
        append(&out, " of %s", cli_format_bytes((double)now->total).text);
    if (elapsed_us < STEADY_US || moved <= 0)
        return out;
    append(&out, ", %s/s", cli_format_bytes(moved / seconds).text);

    /* A batch's upload runs ahead of its arithmetic, so its matrices tell the time better. */
    const bool by_matrices = now->total_matrices > 0;
    const double done = by_matrices ? (double)(now->matrices - meter.first.matrices) : moved;
    const double left = (double)(by_matrices ? now->total_matrices - now->matrices : now->total - now->bytes);
    if (done > 0 && left > 0) {
        append_duration(&out, ceil(seconds * left / done));
        append(&out, " left");
    }
    return out;
}

/* A command in the background leaves the terminal to the shell. */
static bool may_draw(void)
{
    const char *kind = getenv("TERM");
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0) &&
           (foreground <= 0 || foreground == getpgrp());
}

void cli_meter_show(cli_reading now)
{
    const int64_t now_us = lad_deadline_now_us();
    if (meter.started_us == 0)
        meter.started_us = now_us;
    if (meter.first.phase != now.phase) {
        meter.first = now;
        meter.phase_us = now_us;
    }
    if (now_us - meter.started_us < QUIET_US || now_us - meter.drawn_us < REDRAW_US)
        return;
    meter.drawn_us = now_us;
    if (!may_draw())
        return;
    struct winsize size;
    const int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, describe(&now, now_us - meter.phase_us).text);
    meter.visible = true;
}

void cli_meter_clear(void)
{
    if (meter.visible)
        fputs("\r\033[K", stderr);
    meter.visible = false;
    meter.first.phase = NULL;
}
