/* What a fuzz target is. The same source is linked with libFuzzer or with replay.c. */
#ifndef LAD_TESTS_FUZZ_HARNESS_TARGET_H
#define LAD_TESTS_FUZZ_HARNESS_TARGET_H

#include "protocol/status.h"
#include "protocol/text.h"

#include <sys/un.h>

/* Each target defines this. It aborts on a fault, and gives true if the product took all of the input
 * without complaint. Every seed must be taken, so that seeds cannot grow stale unnoticed. */
bool fuzz_try(lad_text input);

#define FUZZ_REQUIRE(condition, ...) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn void fuzz_fail(const char *file, int line, const char *format, ...) LAD_PRINTF(3, 4);

/* Takes the first byte off the input; 0 if there is none. */
unsigned fuzz_take_byte(lad_text *input);
/* Takes at most `most` bytes off the input. */
lad_text fuzz_take(lad_text *input, size_t most);
/* A copy of exactly that size, so that AddressSanitizer sees a read past either end. */
char *fuzz_copy(lad_text text);
/* A number below `bound`, from a repeatable sequence. */
size_t fuzz_draw(uint64_t *state, size_t bound);
/* Requires a failure that a person can read: a message of printable UTF-8. */
void fuzz_require_clear(const lad_error *err);

/* A private folder, removed at exit, and the address of a socket in it. */
const char *fuzz_folder(void);
struct sockaddr_un fuzz_socket_address(void);

#endif
