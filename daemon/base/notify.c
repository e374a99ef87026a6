#include "daemon/base/notify.h"

#include "protocol/clock.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

/* After the drain, for the last replies and for closing the devices. */
#define EXIT_MS 30000
/* Far beyond any drain, and far from overflowing in microseconds. */
#define MOST_DRAIN_MS (UINT64_C(1) << 40)

void lad_notify_status(const char *text)
{
    sd_notifyf(false, "STATUS=%s", text);
}

void lad_notify_ready(const char *device_names, const char *remark)
{
    sd_notifyf(false, "READY=1\nSTATUS=Serving on %s%s%s", device_names, remark ? "; " : "",
               remark ? remark : "");
}

void lad_notify_reloading(void)
{
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64 "\nSTATUS=Reading the settings",
               lad_clock_ns() / 1000);
}

void lad_notify_stopping(uint64_t drain_ms, bool device_lost)
{
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRIu64 "\nSTATUS=%s",
               ((drain_ms < MOST_DRAIN_MS ? drain_ms : MOST_DRAIN_MS) + EXIT_MS) * 1000,
               device_lost ? "Lost a device; finishing other work before a restart" : "Finishing work");
}
