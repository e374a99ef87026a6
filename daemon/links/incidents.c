#include "daemon/links/incidents.h"

#include "daemon/base/log.h"

#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>

#define PERIOD_MS 5000
#define MOST_PER_PERIOD 10

static const struct {
    const char *event, *action, *plural;
} kinds[LAD_INCIDENT_KINDS] = {
    {"login_refused", "refused a login", "logins were refused"},
    {"connection_cut", "cut a connection", "connections of strangers were cut"},
    {"connection_cut", "cut a connection", "connections of users were cut"},
};

static void end_period(lad_timer *timer)
{
    lad_incident_tally *tally = LAD_OWNER(timer, lad_incident_tally, period);
    if (tally->count > MOST_PER_PERIOD)
        lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.event = kinds[tally->kind].event},
                      "%" PRIu64 " more %s within %d s", tally->count - MOST_PER_PERIOD,
                      kinds[tally->kind].plural, PERIOD_MS / 1000);
    tally->count = 0;
}

/* The host, or the process, at the other end. */
static void describe_origin(int fd, char *text, size_t capacity)
{
    struct sockaddr_storage name = {0};
    struct ucred process;
    socklen_t size = sizeof name;
    snprintf(text, capacity, "an address that is gone");
    if (getpeername(fd, (struct sockaddr *)&name, &size) != 0)
        return;
    if (name.ss_family != AF_UNIX)
        getnameinfo((struct sockaddr *)&name, size, text, (socklen_t)capacity, NULL, 0, NI_NUMERICHOST);
    else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &process, &(socklen_t){sizeof process}) == 0)
        snprintf(text, capacity, "pid %d", process.pid);
}

void lad_incident_report(lad_incidents *incidents, lad_incident_kind kind, int fd, const char *user,
                         const char *cause)
{
    lad_incident_tally *tally = &incidents->tallies[kind];
    if (!tally->period.is_set) {
        *tally = (lad_incident_tally){.kind = kind, .period.expire = end_period};
        lad_timer_set(incidents->loop, &tally->period, PERIOD_MS);
    }
    if (++tally->count > MOST_PER_PERIOD)
        return;
    char origin[80];
    describe_origin(fd, origin, sizeof origin);
    lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.event = kinds[kind].event, .user = user, .peer = origin},
                  "%s%s%s from %s: %s", kinds[kind].action, user ? " of " : "", user ? user : "", origin,
                  cause);
}
