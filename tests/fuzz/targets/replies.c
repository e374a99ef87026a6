/* The client library, hearing a pretend daemon. Whatever that says, every job must end; one that succeeds
 * must have whole, readable outputs; nothing may be written to a buffer that the caller has taken back; and
 * the outcome may depend neither on how the bytes are split nor on what the buffers held before.
 *
 * Input: a byte for the scene, one for the size of the pieces, one for when the caller loses interest, and
 * then what the daemon says after its hello, or, in the last scene, from its hello on. */
#include "tests/fuzz/harness/reference.h"
#include "tests/fuzz/targets/replies_scenes.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

/* [1, 0, nil, {version: 1, features: [spill, fail], limits: {max_message: 16384, memory: 262144}}] */
static const char hello[] = "\x94\x01\x00\xc0\x83\xa7version\x01\xa8"
                            "features\x92\xa5spill\xa4"
                            "fail\xa6limits\x82\xabmax_message\xcd\x40\x00\xa6memory\xce\x00\x04\x00\x00";

enum { MOST_INPUT_BYTES = 1 << 16 };

/* lad_connect waits for its hello, so a thread accepts and answers. It then hands the socket over. */
static struct {
    int listener, handover[2];
    _Atomic(const lad_text *) hello;
} greeter = {.listener = -1};

static void *greet(void *unused)
{
    for (;;) {
        const int fd = accept4(greeter.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            continue;
        const lad_text *text = greeter.hello;
        send(fd, text->data, text->size, MSG_NOSIGNAL);
        if (text->data != hello)
            shutdown(fd, SHUT_WR);
        FUZZ_REQUIRE(write(greeter.handover[1], &fd, sizeof fd) == sizeof fd, "cannot hand over");
    }
    return unused;
}

/* Gives the daemon's end. *conn is NULL if the library refuses the hello. */
static int meet(lad_text answer, lad_conn **conn)
{
    static char address[128];
    if (greeter.listener < 0) {
        const struct sockaddr_un place = fuzz_socket_address();
        pthread_t thread;
        snprintf(address, sizeof address, "unix:%s", place.sun_path);
        greeter.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        FUZZ_REQUIRE(bind(greeter.listener, (const struct sockaddr *)&place, sizeof place) == 0 &&
                         listen(greeter.listener, 1) == 0 && pipe(greeter.handover) == 0 &&
                         pthread_create(&thread, NULL, greet, NULL) == 0 && pthread_detach(thread) == 0,
                     "cannot listen: %s", strerror(errno));
    }
    greeter.hello = &answer;
    lad_error err;
    const lad_status status = lad_connect(address, NULL, conn, &err);
    FUZZ_REQUIRE(status == LAD_OK || answer.data != hello, "a good hello is refused: %s", err.message);
    int fd;
    FUZZ_REQUIRE(TEMP_FAILURE_RETRY(read(greeter.handover[0], &fd, sizeof fd)) == sizeof fd, "no socket");
    greeter.hello = NULL;
    return fd;
}

/* Lets the library read all that was said, and send all that it wants to. */
static void settle(lad_conn *conn, int fd)
{
    static char ignored[1 << 16];
    while (lad_conn_step(conn, NULL) == LAD_OK) {
        while (recv(fd, ignored, sizeof ignored, 0) > 0)
            continue;
        if (poll(&(struct pollfd){lad_conn_fd(conn), lad_conn_events(conn), 0}, 1, 0) == 0)
            return;
    }
}

typedef struct script {
    unsigned scene, moment;
    lad_text said;
} script;

static void say(stage *play, int fd, lad_text bytes, size_t piece_bytes)
{
    while (bytes.size > 0) {
        /* Long data goes in longer pieces, or it would take most of the time. */
        const lad_text piece = fuzz_take(&bytes, bytes.size > 256 && piece_bytes < 997 ? 997 : piece_bytes);
        if (send(fd, piece.data, piece.size, MSG_NOSIGNAL) < 0)
            return;
        settle(play->conn, fd);
    }
}

/* Says each message in two halves, and the caller may lose interest before any half. */
static void recite(const script *lines, stage *play, int fd, size_t piece_bytes)
{
    msgpack_zone zone;
    FUZZ_REQUIRE(msgpack_zone_init(&zone, 8192), "no memory");
    settle(play->conn, fd);
    unsigned halves = 0;
    for (lad_text rest = lines->said; rest.size > 0;) {
        fuzz_value next;
        lad_text message = rest;
        message.size = fuzz_take_value(&rest, &zone, &next) ? next.bytes : fuzz_take(&rest, SIZE_MAX).size;
        for (size_t size = message.size / 2; message.size > 0; size = SIZE_MAX) {
            if (++halves == lines->moment / 2) {
                stage_lose_interest(play, lines->moment % 2);
                settle(play->conn, fd);
            }
            say(play, fd, fuzz_take(&message, size), piece_bytes);
        }
        stage_feed(play);
        settle(play->conn, fd);
    }
    msgpack_zone_destroy(&zone);
}

static review perform(const script *lines, size_t piece_bytes, unsigned char filler)
{
    const bool says_hello = lines->scene == STAGE_SCENES;
    stage play = {.filler = filler};
    const int fd = meet(says_hello ? lines->said : (lad_text){hello, sizeof hello - 1}, &play.conn);
    review outcome = {0};
    if (play.conn && says_hello) {
        for (unsigned scene = 0; scene < STAGE_SCENES; scene++)
            stage_open(&play, scene);
    } else if (play.conn) {
        stage_open(&play, lines->scene);
        recite(lines, &play, fd, piece_bytes);
    }
    shutdown(fd, SHUT_RDWR);
    if (play.conn) {
        settle(play.conn, fd);
        outcome = stage_close(&play);
        outcome.succeeded |= says_hello;
    }
    close(fd);
    return outcome;
}

bool fuzz_try(lad_text input)
{
    script lines = {.scene = fuzz_take_byte(&input) % (STAGE_SCENES + 1)};
    const size_t piece_bytes = 1 + fuzz_take_byte(&input);
    lines.moment = fuzz_take_byte(&input);
    lines.said = fuzz_take(&input, MOST_INPUT_BYTES);
    const review whole = perform(&lines, SIZE_MAX, 0x55);
    if (lines.scene < STAGE_SCENES)
        FUZZ_REQUIRE(perform(&lines, piece_bytes, 0xaa).digest == whole.digest,
                     "the outcome depends on the split, or on what the buffers held");
    return whole.succeeded;
}
