/* The caller's side of the `replies` target: what it asks for, and how it judges what it gets. The answers
 * that each scene expects are in seeds/replies.py. */
#ifndef LAD_TESTS_FUZZ_TARGETS_REPLIES_SCENES_H
#define LAD_TESTS_FUZZ_TARGETS_REPLIES_SCENES_H

#include <linalgd.h>

enum { STAGE_SCENES = 9, STAGE_MOST = 32 };

typedef struct review {
    uint64_t digest; /* of all that the caller saw */
    bool succeeded;
} review;

/* The caller sets the first two, and zeroes the rest. */
typedef struct stage {
    lad_conn *conn;
    unsigned char filler; /* of output buffers */

    lad_job *jobs[STAGE_MOST];
    void *buffers[STAGE_MOST];
    size_t job_count, buffer_count;
    lad_channel *channel;
    int items_fed;
    struct stream_worker_context {
        struct stage *stage;
        int64_t matrices;
    } contexts[STAGE_SCENES];
    uint64_t digest;
} stage;

/* Submits the scene's requests. */
void stage_open(stage *play, unsigned scene);
/* Feeds the channel, if there is one and it has room. */
void stage_feed(stage *play);
/* Cancels every job, or else frees them all and their buffers. */
void stage_lose_interest(stage *play, bool cancels);
/* After the connection is lost: judges every job, and frees all. */
review stage_close(stage *play);

#endif
