/* One line per event on stderr, or, when stderr is the journal, one entry with a priority and fields.
 * Control characters never get through. Any thread. Also the status line for systemd, if that runs the
 * daemon. */
#ifndef LAD_DAEMON_BASE_LOG_H
#define LAD_DAEMON_BASE_LOG_H

#include "protocol/status.h"

typedef enum lad_log_level { LAD_LOG_ERROR, LAD_LOG_WARNING, LAD_LOG_INFO } lad_log_level;

/* What the journal can select an entry by. Any may be NULL. Stderr shows only the message. */
typedef struct lad_log_fields {
    const char *event, *user, *device, *peer;
} lad_log_fields;

/* Looks at what stderr is. Before any other thread starts. */
void lad_log_open(void);
void lad_log_about(lad_log_level level, lad_log_fields fields, const char *format, ...) LAD_PRINTF(3, 4);
#define lad_log(level, ...) lad_log_about(level, (lad_log_fields){0}, __VA_ARGS__)

/* The line that `systemctl status` shows. It must be printable, as a lad_error's message is. */
void lad_notify_status(const char *text);
/* The status names the devices, so that a fall back to the CPU shows. `remark` may be NULL. */
void lad_notify_ready(const char *device_names, const char *remark);

#endif
