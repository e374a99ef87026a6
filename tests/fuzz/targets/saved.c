/* The saved-tensor reader. What it calls good must be sound, and write back as the same tensor; any flipped
 * bit or lost byte of a good file must then be noticed.
 *
 * Input: a byte that says which checksums and whether the length are put right first, so that the fuzzer gets
 * past them; a byte for the size of each read; two for the damage; then the file. */
#include "daemon/core/saved/format.h"
#include "tests/fuzz/harness/target.h"

#include <stdlib.h>
#include <zlib.h>

/* The layout of format 1, stated apart from the reader's. */
enum { VERSION_CHECKSUM_AT = 12, HEADER_CHECKSUM_AT = 508, HEADER_BYTES = 512, CHECKSUM_BYTES = 4 };
enum { MEND_VERSION = 1, MEND_HEADER = 2, MEND_DATA = 4, MEND_LENGTH = 8 };
enum { MOST_FILE_BYTES = 1 << 14 };

typedef struct reading {
    lad_saved_verdict verdict;
    lad_saved_header header;
    size_t size; /* of the data, once the header is decoded */
    char *data;
} reading;

static reading read_file(char *bytes, size_t size, size_t step)
{
    reading got = {0};
    lad_error cause;
    lad_saved_stream stream = {.file = size ? fmemopen(bytes, size, "r") : fopen("/dev/null", "re")};
    FUZZ_REQUIRE(stream.file, "cannot open a stream");
    got.verdict = lad_saved_read_header(&stream, &got.header, &cause);
    got.size = stream.size;
    if (got.verdict == LAD_SAVED_GOOD) {
        FUZZ_REQUIRE(HEADER_BYTES + got.size + CHECKSUM_BYTES == size, "%zu bytes of data in a file of %zu",
                     got.size, size);
        got.data = fuzz_copy((lad_text){bytes, got.size});
        do
            got.verdict = lad_saved_read_data(&stream, got.data, step, &cause);
        while (got.verdict == LAD_SAVED_GOOD && stream.done < stream.size);
    }
    fclose(stream.file);
    FUZZ_REQUIRE(got.verdict != LAD_SAVED_UNREADABLE, "memory is unreadable: %s", cause.message);
    if (got.verdict != LAD_SAVED_GOOD)
        fuzz_require_clear(&cause);
    return got;
}

static void seal(char *bytes, size_t from, size_t at)
{
    const uint32_t checksum = (uint32_t)crc32_z(0, (const Bytef *)bytes + from, at - from);
    memcpy(bytes + at, &checksum, sizeof checksum);
}

/* Gives the new size. */
static size_t mend(char *bytes, size_t size, unsigned what)
{
    if (what & MEND_VERSION)
        seal(bytes, 0, VERSION_CHECKSUM_AT);
    if (what & MEND_HEADER)
        seal(bytes, 0, HEADER_CHECKSUM_AT);
    if (what & MEND_LENGTH) {
        const reading first = read_file(bytes, HEADER_BYTES, 1);
        free(first.data);
        if (first.size <= MOST_FILE_BYTES - HEADER_BYTES - CHECKSUM_BYTES)
            size = HEADER_BYTES + first.size + CHECKSUM_BYTES;
    }
    if (what & MEND_DATA && size >= HEADER_BYTES + CHECKSUM_BYTES)
        seal(bytes, HEADER_BYTES, size - CHECKSUM_BYTES);
    return size;
}

static void require_sound(const reading *got, const char *file)
{
    const lad_saved_header *header = &got->header;
    const size_t user_size = strnlen(header->user, sizeof header->user);
    size_t bytes;
    FUZZ_REQUIRE(user_size > 0 && user_size <= LAD_MAX_USER_NAME, "a user's name of %zu bytes", user_size);
    FUZZ_REQUIRE(header->name_size > 0 && header->name_size <= LAD_MAX_NAME_BYTES && header->name[0] == '@',
                 "no @ name");
    FUZZ_REQUIRE(lad_tensor_checked_bytes(&header->tensor, &bytes) && bytes == got->size, "no tensor");
    FUZZ_REQUIRE(memcmp(got->data, file + HEADER_BYTES, bytes) == 0, "the data are not the file's");
}

static void require_round_trip(const reading *got, size_t step)
{
    char *bytes;
    size_t size;
    lad_saved_stream stream = {.file = open_memstream(&bytes, &size)};
    FUZZ_REQUIRE(stream.file && lad_saved_write_header(&stream, &got->header), "cannot write the header");
    do
        FUZZ_REQUIRE(lad_saved_write_data(&stream, got->data, step), "cannot write the data");
    while (stream.done < stream.size);
    fclose(stream.file);

    const reading again = read_file(bytes, size, SIZE_MAX);
    const lad_saved_header *a = &got->header, *b = &again.header;
    FUZZ_REQUIRE(again.verdict == LAD_SAVED_GOOD && again.size == got->size &&
                     memcmp(again.data, got->data, got->size) == 0,
                 "the data do not read back");
    FUZZ_REQUIRE(strcmp(a->user, b->user) == 0 && a->name_size == b->name_size &&
                     memcmp(a->name, b->name, a->name_size) == 0 && a->tensor.dtype == b->tensor.dtype &&
                     a->tensor.layout == b->tensor.layout && a->tensor.rank == b->tensor.rank &&
                     memcmp(a->tensor.shape, b->tensor.shape, sizeof a->tensor.shape) == 0,
                 "the header does not read back");
    free(again.data);
    free(bytes);
}

static void require_damaged(char *bytes, size_t size, const char *damage, size_t at)
{
    const reading got = read_file(bytes, size, SIZE_MAX);
    FUZZ_REQUIRE(got.verdict == LAD_SAVED_DAMAGED, "%s at byte %zu gives verdict %d", damage, at,
                 got.verdict);
    free(got.data);
}

bool fuzz_try(lad_text input)
{
    static char bytes[MOST_FILE_BYTES];
    const unsigned mending = fuzz_take_byte(&input);
    const size_t step = 1 + 16 * (size_t)fuzz_take_byte(&input);
    uint64_t dice = fuzz_take_byte(&input);
    dice = dice << 8 | fuzz_take_byte(&input);
    const lad_text file = fuzz_take(&input, sizeof bytes);
    memcpy(bytes, file.data, file.size);
    memset(bytes + file.size, 0, sizeof bytes - file.size);
    const size_t size = mend(bytes, file.size, mending);

    const reading got = read_file(bytes, size, step);
    if (got.verdict == LAD_SAVED_GOOD) {
        require_sound(&got, bytes);
        require_round_trip(&got, step);
        const size_t at = fuzz_draw(&dice, size);
        require_damaged(bytes, at, "an end", at);
        bytes[at] = (char)(bytes[at] ^ 1 << fuzz_draw(&dice, 8));
        require_damaged(bytes, size, "a flipped bit", at);
    }
    free(got.data);
    return got.verdict == LAD_SAVED_GOOD;
}
