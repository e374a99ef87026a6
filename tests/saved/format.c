/* The reader and writer of a saved tensor, in memory. */
#include "daemon/core/saved/format.h"
#include "tests/support/check_main.h"

#include <endian.h>
#include <stdlib.h>
#include <zlib.h>

enum { FILE_BYTES = 564, VERSION_CHECKSUM_AT = 12, HEADER_CHECKSUM_AT = 508 };

static const double elements[] = {1, 4, 2, 5, 3, 6};
static unsigned char bytes[FILE_BYTES + 1];
static lad_saved_header header;
static unsigned char data[sizeof elements];

static void load_fixture(void)
{
    FILE *file = fopen(FORMAT_1, "rb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fread(bytes, 1, sizeof bytes, file), FILE_BYTES);
    fclose(file);
}

static lad_saved_verdict read_bytes(size_t size, size_t step)
{
    lad_saved_stream stream = {.file = fmemopen(bytes, size, "r")};
    lad_error cause = {0};
    lad_saved_verdict verdict = lad_saved_read_header(&stream, &header, &cause);
    for (bool more = true; more && verdict == LAD_SAVED_GOOD; more = stream.done < stream.size) {
        ck_assert_uint_le(stream.size, sizeof data);
        verdict = lad_saved_read_data(&stream, data, step, &cause);
    }
    fclose(stream.file);
    ck_assert((verdict == LAD_SAVED_GOOD) == (cause.message[0] == 0));
    return verdict;
}

static void reseal(size_t checksum_at)
{
    const uint32_t checksum = htole32((uint32_t)crc32_z(0, bytes, checksum_at));
    memcpy(bytes + checksum_at, &checksum, sizeof checksum);
}

static const size_t steps[] = {1, 7, sizeof elements, SIZE_MAX};

START_TEST(the_fixture_reads_and_is_written_again_byte_for_byte)
{
    ck_assert_int_eq(read_bytes(FILE_BYTES, steps[_i]), LAD_SAVED_GOOD);
    ck_assert_str_eq(header.user, "ada");
    ck_assert(lad_text_is(lad_saved_name(&header), "@fixture"));
    ck_assert(header.tensor.dtype == LAD_F64 && header.tensor.layout == LAD_COL_MAJOR);
    ck_assert_str_eq(LAD_SHAPE_TEXT(&header.tensor), "[2, 3]");
    ck_assert_mem_eq(data, elements, sizeof elements);

    char *written;
    size_t size;
    lad_saved_stream stream = {.file = open_memstream(&written, &size)};
    ck_assert(lad_saved_write_header(&stream, &header));
    while (stream.done < stream.size)
        ck_assert(lad_saved_write_data(&stream, elements, steps[_i]));
    fclose(stream.file);
    ck_assert_uint_eq(size, FILE_BYTES);
    ck_assert_mem_eq(written, bytes, size);
    free(written);
}
END_TEST

START_TEST(every_flipped_bit_is_damage)
{
    for (size_t bit = 0; bit < (size_t)8 * FILE_BYTES; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        ck_assert_msg(read_bytes(FILE_BYTES, SIZE_MAX) == LAD_SAVED_DAMAGED, "bit %zu", bit);
        bytes[bit / 8] ^= 1U << bit % 8;
    }
}
END_TEST

START_TEST(every_other_length_is_damage)
{
    for (size_t size = 0; size <= sizeof bytes; size++)
        ck_assert_int_eq(read_bytes(size, SIZE_MAX), size == FILE_BYTES ? LAD_SAVED_GOOD : LAD_SAVED_DAMAGED);
}
END_TEST

START_TEST(a_newer_version_is_known_by_its_first_16_bytes)
{
    bytes[8] = 2;
    reseal(VERSION_CHECKSUM_AT);
    ck_assert_int_eq(read_bytes(16, SIZE_MAX), LAD_SAVED_NEWER);
}
END_TEST

static const struct {
    size_t at;
    unsigned char byte;
} nonsense[] = {
    {8, 0},     /* version */
    {16, 'x'},  /* dtype */
    {24, 2},    /* layout */
    {25, 9},    /* rank */
    {26, 0},    /* no user */
    {26, 4},    /* a NUL in the user */
    {26, 255},  /* a user longer than the field */
    {27, 0},    /* no name */
    {32, 3},    /* more elements than the file has */
    {39, 0x7f}, /* a size that overflows */
    {39, 0x80}, /* a negative extent */
    {252, 'x'}, /* no @ */
};

START_TEST(nonsense_under_good_checksums_is_damage)
{
    bytes[nonsense[_i].at] = nonsense[_i].byte;
    reseal(VERSION_CHECKSUM_AT);
    reseal(HEADER_CHECKSUM_AT);
    ck_assert_int_eq(read_bytes(FILE_BYTES, SIZE_MAX), LAD_SAVED_DAMAGED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("saved format");
    TCase *tests = tcase_create("in memory");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, load_fixture, NULL);
    tcase_add_loop_test(tests, the_fixture_reads_and_is_written_again_byte_for_byte, 0, LAD_COUNT_OF(steps));
    tcase_add_test(tests, every_flipped_bit_is_damage);
    tcase_add_test(tests, every_other_length_is_damage);
    tcase_add_test(tests, a_newer_version_is_known_by_its_first_16_bytes);
    tcase_add_loop_test(tests, nonsense_under_good_checksums_is_damage, 0, LAD_COUNT_OF(nonsense));
    suite_add_tcase(suite, tests);
    return suite;
}
