#include "tests/fuzz/harness/inner_daemon.h"

#include "daemon/server.h"
#include "protocol/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <unistd.h>

#define SETTLING_NS ((uint64_t)10000 * LAD_NS_PER_MS)

static pthread_t server_thread;
static int control = -1;
static char user[LAD_MAX_USER_NAME + 1];

static void *serve(void *config_path)
{
    const lad_overrides overrides = {.config_path = config_path};
    lad_settings settings;
    lad_error err;
    FUZZ_REQUIRE(lad_settings_load(&overrides, &settings, &err) == LAD_OK, "%s", err.message);
    FUZZ_REQUIRE(lad_server_run(settings, &overrides) == 0, "the daemon failed");
    return NULL;
}

static char *write_config(void)
{
    static char path[128];
    const struct passwd *account = getpwuid(getuid());
    FUZZ_REQUIRE(account, "this account has no name");
    snprintf(user, sizeof user, "%s", account->pw_name);
    snprintf(path, sizeof path, "%s/linalgd.ini", fuzz_folder());
    FILE *file = fopen(path, "we");
    FUZZ_REQUIRE(file, "cannot write %s", path);
    fprintf(file,
            "[daemon]\nlisten = unix:%s\nstate_directory = %s/state\ndevices = cpu\ncpu_threads = 1\n"
            "[limits]\nmax_message = %d\nreply_backlog = 64K\nhost_memory = 1M\nuser_memory = 256K\n"
            "user_disk = 32K\nmemory_wait = 10ms\n"
            "[user %s]\nadmin = yes\n",
            fuzz_socket_address().sun_path, fuzz_folder(), FUZZ_MAX_MESSAGE, user);
    fclose(file);
    return path;
}

static int dial(void)
{
    const struct sockaddr_un address = fuzz_socket_address();
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FUZZ_REQUIRE(fd >= 0, "cannot make a socket: %s", strerror(errno));
    const uint64_t start_ns = lad_clock_ns();
    while (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0) {
        FUZZ_REQUIRE(lad_clock_ns() - start_ns < SETTLING_NS, "cannot connect: %s", strerror(errno));
        usleep(1000);
    }
    return fd;
}

bool fuzz_receive(int fd, msgpack_sbuffer *heard)
{
    static char bytes[1 << 16];
    const ssize_t size = recv(fd, bytes, sizeof bytes, 0);
    FUZZ_REQUIRE(size >= 0 || errno == EINTR, "cannot receive: %s", strerror(errno));
    FUZZ_REQUIRE(size <= 0 || msgpack_sbuffer_write(heard, bytes, (size_t)size) == 0, "no memory");
    return size != 0;
}

static void pack_string(msgpack_packer *packer, const char *string)
{
    msgpack_pack_str_with_body(packer, string, strlen(string));
}

/* Calls a method on the control connection. The result is valid until the next call. */
static const msgpack_object *call(const char *method, bool about_user)
{
    static msgpack_sbuffer bytes;
    static msgpack_zone *zone;
    static fuzz_value reply;
    msgpack_packer packer;
    msgpack_sbuffer_clear(&bytes);
    msgpack_packer_init(&packer, &bytes, msgpack_sbuffer_write);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, 0);
    msgpack_pack_int(&packer, 1);
    pack_string(&packer, method);
    msgpack_pack_array(&packer, about_user);
    if (about_user) {
        msgpack_pack_map(&packer, 1);
        pack_string(&packer, "user");
        pack_string(&packer, user);
    }
    FUZZ_REQUIRE(send(control, bytes.data, bytes.size, MSG_NOSIGNAL) == (ssize_t)bytes.size, "cannot send");

    msgpack_sbuffer_clear(&bytes);
    zone = zone ? zone : msgpack_zone_new(8192);
    do {
        FUZZ_REQUIRE(zone && fuzz_receive(control, &bytes), "the daemon closed a bystander's connection");
        msgpack_zone_clear(zone);
    } while (!fuzz_take_value(&(lad_text){bytes.data, bytes.size}, zone, &reply));
    const lad_text error = fuzz_text_of(fuzz_child(&reply.root, 2));
    FUZZ_REQUIRE(!error.data, "%s fails: %.*s", method, LAD_TEXT_ARGS(error));
    return fuzz_child(&reply.root, 3);
}

static void stop(void)
{
    close(control);
    kill(getpid(), SIGTERM);
    pthread_join(server_thread, NULL);
}

int fuzz_daemon_connect(void)
{
    if (control < 0) {
        /* Ctrl-C stays the fuzzer's. If it stopped the daemon, that would look like a fault. */
        struct sigaction interrupt;
        sigaction(SIGINT, NULL, &interrupt);
        FUZZ_REQUIRE(pthread_create(&server_thread, NULL, serve, write_config()) == 0, "no thread");
        control = dial();
        call("status", false);
        sigaction(SIGINT, &interrupt, NULL);
        /* OpenSSL ends at exit too, and must do so after the thread that uses it. */
        OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, NULL);
        atexit(stop);
    }
    return dial();
}

static uint64_t figure(const msgpack_object *map, const char *key)
{
    const msgpack_object *value = fuzz_entry(map, key);
    FUZZ_REQUIRE(value && value->type == MSGPACK_OBJECT_POSITIVE_INTEGER, "status has no %s", key);
    return value->via.u64;
}

void fuzz_daemon_cancel_if_busy(fuzz_activity *last)
{
    const msgpack_object *jobs = fuzz_entry(call("status", false), "jobs");
    const uint64_t ended = figure(jobs, "done") + figure(jobs, "failed");
    const bool is_busy = last->is_known && (figure(jobs, "running") > 0 || ended != last->jobs_ended);
    *last = (fuzz_activity){true, ended};
    if (is_busy)
        call("cancel_user", true);
}

void fuzz_daemon_require_empty(void)
{
    fuzz_activity last = {0};
    for (const uint64_t start_ns = lad_clock_ns();; usleep(100)) {
        /* What an @ name waits for outlasts its connection. */
        if (lad_clock_ns() - start_ns > (uint64_t)FUZZ_PATIENCE_MS * LAD_NS_PER_MS)
            fuzz_daemon_cancel_if_busy(&last);
        call("free_user", true);
        const msgpack_object *status = call("status", false), *jobs = fuzz_entry(status, "jobs");
        const msgpack_object *own = fuzz_child(fuzz_entry(status, "users"), 0);
        const struct {
            const char *what;
            uint64_t count;
        } accounts[] = {{"connections", figure(status, "connections") - 1},
                        {"jobs", figure(jobs, "queued") + figure(jobs, "running")},
                        {"tensors", figure(own, "tensors")},
                        {"bytes of the user's memory", figure(own, "memory_used")},
                        {"bytes of the user's disk", figure(own, "disk_used")},
                        {"bytes of host memory", figure(fuzz_entry(status, "memory"), "used")}};
        size_t open = 0;
        while (open < LAD_COUNT_OF(accounts) && accounts[open].count == 0)
            open++;
        if (open == LAD_COUNT_OF(accounts))
            return;
        FUZZ_REQUIRE(lad_clock_ns() - start_ns < SETTLING_NS, "%" PRIu64 " %s are left", accounts[open].count,
                     accounts[open].what);
    }
}
