/* One client's connection. Loop thread only.
 *
 * Whatever will answer later holds the peer by a lad_pending. So a late result meets the closed peer that
 * asked for it, and never the next connection at that address or descriptor. */
#ifndef LAD_DAEMON_LINKS_PEER_H
#define LAD_DAEMON_LINKS_PEER_H

#include "daemon/core/jobs/job.h"
#include "daemon/links/transport.h"
#include "daemon/server.h"
#include "protocol/address.h"
#include "protocol/wire/frame_reader.h"
#include "protocol/wire/outbox.h"

#define LAD_MAX_MESSAGE_ELEMENTS 65536
/* The part of max_message that is set aside for all of a reply but its tensors' bytes. */
#define LAD_REPLY_OVERHEAD_BYTES 4096

typedef struct lad_peer lad_peer;
typedef struct lad_pending lad_pending;

typedef struct lad_pending_kind {
    /* Stops the work, answers `err`, and ends the pending now or soon. It ends no other. */
    void (*abort)(lad_pending *pending, const lad_error *err);
    /* Optional: no more messages will come. It may end this pending, and no other. */
    void (*input_ended)(lad_pending *pending);
    /* Optional: whether an @ name waits for this, which then marks what it waits for as lasting too. */
    bool (*is_lasting)(lad_pending *pending);
    bool uncancellable; /* it gives its own answer, whatever `abort` is told */
} lad_pending_kind;

/* For work that nothing stops, and that answers by itself. */
extern const lad_pending_kind lad_pending_unstoppable;

/* A request that has no reply yet, an upload, or a channel. */
struct lad_pending {
    lad_list link;
    const lad_pending_kind *kind;
    lad_peer *peer;
    bool has_id;
    bool is_indexed; /* lad_pending_find has seen it, and so all that are older */
    bool is_aborted; /* its answer is settled, though perhaps not sent */
    uint32_t id;
    size_t bytes; /* of the payloads that came with it */
    lad_timer deadline;
    int64_t timeout_ms;
};

struct lad_peer {
    lad_list link; /* among the server's peers, or its unauthenticated clients while `user` is NULL */
    lad_server *server;
    lad_user *user;
    size_t references;
    lad_socket socket;
    uv_poll_t poll;
    int watched;
    lad_deferred tend; /* reads what was held back, writes, and closes when all is done */
    lad_timer timer;   /* for logging in, then for a client that does not read, and last for lingering */

    lad_names names;
    lad_table channels, regions, uploads;
    uint64_t spills;   /* ever made */
    lad_list pendings; /* oldest first */
    void *pendings_by_id;
    size_t pending_count, pending_bytes, channels_over_window;

    /* Input. */
    lad_list unheard; /* in the server's list of that name, or empty */
    lad_frame_reader *reader;
    lad_frame frame;
    lad_text ahead; /* what was read after it; its handler may take whole messages from the front */
    bool has_frame; /* whose handler has asked to be called again */
    char *stash;    /* read, but not yet fed to the reader */
    size_t stash_at, stash_size;
    size_t message_bytes; /* of this message's payloads so far */
    bool message_is_infeed;
    lad_refusal landing; /* why a payload of this message found no room */
    lad_timer memory_timer;
    bool short_of_memory, memory_timed_out;
    bool held;    /* while its account is looked up, or a bad token is made to wait */
    bool stalled; /* it has asked for more while its replies pile up */
    bool input_ended, saw_end;
    uint64_t heard_ms; /* when bytes last came, on the loop's clock */
    uint64_t piece_ms; /* and when a piece of any upload did */
    int unauthenticated_messages, bad_tokens;
    lad_digest token_sha256; /* of the token that it logged in with, if it did */
    bool by_certificate;     /* and not by a token, it came to be its user's */

    /* Output. */
    lad_outbox outbox;
    lad_backpressure backpressure;
    bool sending, write_blocked;
    bool write_closed; /* nothing can reach the client any more */
    bool lingering, closed;

    size_t refused_bytes; /* of refused items that wait for their turn to be answered */
    size_t overhead;      /* as last counted; see overhead.h */
};

/* Takes over `fd`. */
void lad_peer_open(lad_server *server, int fd, lad_transport transport);
/* Ends it at once. Its work is cancelled, but for what an @ name waits for. */
void lad_peer_close(lad_peer *peer);
/* Logs why, answers every pending request with that as far as the socket takes it at once, and closes. */
void lad_peer_expel(lad_peer *peer, const lad_error *why);
/* Takes no more messages, and closes once all so far are answered. */
void lad_peer_end_input(lad_peer *peer);
/* The daemon is stopping: ends its uploads and channels, and closes it once all is answered. */
void lad_peer_drain(lad_peer *peer);
/* Answers every pending request with `err`. */
void lad_peer_abort_all(lad_peer *peer, const lad_error *err);
/* Has the peer looked at before the loop sleeps, since something that it waits for may have changed. */
void lad_peer_touch(lad_peer *peer);
lad_peer *lad_peer_retain(lad_peer *peer);
void lad_peer_release(lad_peer *peer);

/* For writing one message. */
lad_outbox *lad_peer_outbox(lad_peer *peer);
/* Starts a reply; one value must follow. */
lad_outbox *lad_peer_reply(lad_peer *peer, uint32_t id);
void lad_peer_refuse(lad_peer *peer, uint32_t id, const lad_error *err);
/* Answers `err`, or nil if that is NULL. */
void lad_peer_conclude(lad_peer *peer, uint32_t id, const lad_error *err);
/* The bytes of a reply's tensors that max_message has room for. */
size_t lad_peer_reply_room(const lad_peer *peer);

/* For a handler that was refused memory and has changed nothing. If that may clear by itself, reading
 * pauses, the handler is called again later with the same message, and the answer is true. */
bool lad_peer_retry_later(lad_peer *peer, const lad_refusal *why);

/* `id` is NULL for what is no request. A `timeout_ms` of -1 is none. */
void lad_pending_begin(lad_pending *pending, const lad_pending_kind *kind, lad_peer *peer, const uint32_t *id,
                       int64_t timeout_ms);
void lad_pending_end(lad_pending *pending);
/* Makes what was no request the newest one. */
void lad_pending_take_id(lad_pending *pending, uint32_t id);
void lad_pending_abort(lad_pending *pending, const lad_error *err);
lad_pending *lad_pending_find(lad_peer *peer, uint32_t id);

#endif
