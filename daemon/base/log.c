#include "daemon/base/log.h"

#include "protocol/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* The place in the source would always be this file. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define LINE_BYTES 1024

static bool stderr_is_journal;

/* The variable is inherited by programs whose stderr goes elsewhere, so it must match the stream. */
void lad_log_open(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;
    if (!journal || fstat(STDERR_FILENO, &stream) != 0)
        return;
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    stderr_is_journal = strcmp(journal, identity) == 0;
}

static bool send_to_journal(lad_log_level level, lad_log_fields fields, const char *message)
{
    static const char *const priorities[] = {"3", "4", "6"};
    const struct {
        const char *name, *value;
    } rows[] = {
        {"MESSAGE", message},
        {"PRIORITY", priorities[level]},
        {"SYSLOG_IDENTIFIER", "linalgd"},
        {"LINALGD_EVENT", fields.event},
        {"LINALGD_USER", fields.user},
        {"LINALGD_DEVICE", fields.device},
        {"LINALGD_PEER", fields.peer},
    };
    char texts[LAD_COUNT_OF(rows)][LINE_BYTES + 32];
    struct iovec pieces[LAD_COUNT_OF(rows)];
    int count = 0;
    for (size_t i = 0; i < LAD_COUNT_OF(rows); i++) {
        if (!rows[i].value)
            continue;
        snprintf(texts[i], sizeof texts[i], "%s=%s", rows[i].name, rows[i].value);
        lad_text_make_printable(texts[i]);
        pieces[count++] = (struct iovec){texts[i], strlen(texts[i])};
    }
    return sd_journal_sendv(pieces, count) >= 0;
}

void lad_log_about(lad_log_level level, lad_log_fields fields, const char *format, ...)
{
    static const char *const labels[] = {"error: ", "warning: ", ""};
    char line[LINE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    lad_text_make_printable(line);
    if (!stderr_is_journal || !send_to_journal(level, fields, line))
        fprintf(stderr, "linalgd: %s%s\n", labels[level], line);
}

void lad_notify_status(const char *text)
{
    sd_notifyf(false, "STATUS=%s", text);
}

void lad_notify_ready(const char *device_names, const char *remark)
{
    sd_notifyf(false, "READY=1\nSTATUS=Serving on %s%s%s", device_names, remark ? "; " : "",
               remark ? remark : "");
}
