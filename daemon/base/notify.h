/* Tells systemd what state the daemon is in. Without systemd these do nothing. */
#ifndef LAD_DAEMON_BASE_NOTIFY_H
#define LAD_DAEMON_BASE_NOTIFY_H

#include <stdbool.h>
#include <stdint.h>

/* The line that `systemctl status` shows. It must be printable, as a lad_error's message is. */
void lad_notify_status(const char *text);
/* The status names the devices, so that a fall back to the CPU shows. `remark` may be NULL. */
void lad_notify_ready(const char *device_names, const char *remark);
/* lad_notify_ready must follow. */
void lad_notify_reloading(void);
/* Asks for enough time, whatever the unit's TimeoutStopSec is. */
void lad_notify_stopping(uint64_t drain_ms, bool device_lost);

#endif
