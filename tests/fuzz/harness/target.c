#include "tests/fuzz/harness/target.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    /* An input may declare any size. Being refused the memory is a path to test, and no fault. */
    return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=32";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_try((lad_text){(const char *)data, size});
    return 0;
}

void fuzz_fail(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    /* A run closes stderr, where the daemon logs. */
    printf("%s:%d: fault: ", file, line);
    vprintf(format, args);
    putchar('\n');
    fflush(stdout);
    va_end(args);
    abort();
}

lad_text fuzz_take(lad_text *input, size_t most)
{
    const lad_text taken = {input->data, most < input->size ? most : input->size};
    *input = (lad_text){input->data + taken.size, input->size - taken.size};
    return taken;
}

unsigned fuzz_take_byte(lad_text *input)
{
    const lad_text taken = fuzz_take(input, 1);
    return taken.size ? (unsigned char)taken.data[0] : 0;
}

char *fuzz_copy(lad_text text)
{
    char *copy = malloc(text.size ? text.size : 1);
    FUZZ_REQUIRE(copy, "no memory for %zu bytes", text.size);
    return text.size ? memcpy(copy, text.data, text.size) : copy;
}

/* Knuth's linear congruential generator. It is meant to wrap. */
size_t fuzz_draw(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % bound;
}

void fuzz_require_clear(const lad_error *err)
{
    lad_text rest = {err->message, strnlen(err->message, sizeof err->message)};
    FUZZ_REQUIRE(rest.size > 0 && rest.size < sizeof err->message, "a message of %zu bytes", rest.size);
    while (rest.size > 0) {
        const lad_character next = lad_text_first_character(rest);
        FUZZ_REQUIRE(next.is_printable, "U+%04X in the message \"%s\"", next.point, err->message);
        fuzz_take(&rest, next.size);
    }
}

static char folder[80];

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/linalgd-fuzz-XXXXXX", parent ? parent : "/tmp");
        FUZZ_REQUIRE(mkdtemp(folder), "cannot make %s", folder);
        atexit(remove_folder);
    }
    return folder;
}

struct sockaddr_un fuzz_socket_address(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", fuzz_folder());
    return address;
}
