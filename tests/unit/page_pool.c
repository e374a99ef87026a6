/* What the pool's blocks take of the kernel: pages, and mappings. */
#include "daemon/engine/page_pool.h"
#include "tests/support/check_main.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static lad_page_pool pool;

static void open_pool(void)
{
    lad_page_pool_init(&pool);
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    ck_assert_ptr_nonnull(maps);
    int count = 0;
    for (int c; (c = fgetc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

START_TEST(keeping_every_other_block_takes_few_mappings)
{
    enum { COUNT = 2000 };
    static const size_t sizes[] = {100000, (2 << 20) + 8};
    static lad_pages *blocks[COUNT];
    pool.most_mappings = 20;
    const int before = count_mappings();
    for (int i = 0; i < COUNT; i++)
        ck_assert_ptr_nonnull(blocks[i] = lad_page_pool_take(&pool, sizes[_i]));
    for (int first = 0; first < 2; first++) {
        for (int i = first; i < COUNT; i += 2)
            lad_page_pool_give(&pool, blocks[i]);
        lad_page_pool_trim(&pool, 0);
        ck_assert_int_lt(count_mappings() - before, COUNT / 10);
    }
    ck_assert_uint_eq(pool.mappings + lad_page_pool_spare_bytes(&pool), 0);
}
END_TEST

START_TEST(a_trimmed_block_loses_its_pages_and_its_neighbour_does_not)
{
    enum { BYTES = 1 << 17 };
    lad_pages *kept = lad_page_pool_take(&pool, BYTES), *freed = lad_page_pool_take(&pool, BYTES);
    char *was = freed->data;
    memset(kept->data, 1, BYTES);
    memset(was, 2, BYTES);
    lad_page_pool_give(&pool, freed);
    lad_page_pool_trim(&pool, 0);
    unsigned char resident[BYTES / 4096] = {0};
    ck_assert_int_eq(mincore(was, BYTES, resident), 0);
    ck_assert_ptr_null(memchr(resident, 1, sizeof resident));
    ck_assert_ptr_null(memchr(kept->data, 0, BYTES));
    lad_page_pool_give(&pool, kept);
    lad_page_pool_trim(&pool, 0);
}
END_TEST

START_TEST(a_block_wastes_a_page_or_a_sixteenth_at_most)
{
    for (size_t bytes = 4 * pool.page_bytes + 1; bytes < 100000000; bytes += bytes / 37) {
        lad_pages *block = lad_page_pool_reuse(&pool, bytes);
        block = block ? block : lad_page_pool_take(&pool, bytes);
        ck_assert_uint_ge(block->capacity, bytes);
        ck_assert(block->capacity - bytes < pool.page_bytes || block->capacity - bytes < bytes / 16);
        lad_page_pool_give(&pool, block);
        ck_assert_ptr_eq(lad_page_pool_reuse(&pool, bytes), block);
        lad_page_pool_give(&pool, block);
    }
    lad_page_pool_trim(&pool, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("page_pool");
    TCase *cases = tcase_create("page_pool");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, open_pool, NULL);
    tcase_add_loop_test(cases, keeping_every_other_block_takes_few_mappings, 0, 2);
    tcase_add_test(cases, a_trimmed_block_loses_its_pages_and_its_neighbour_does_not);
    tcase_add_test(cases, a_block_wastes_a_page_or_a_sixteenth_at_most);
    suite_add_tcase(suite, cases);
    return suite;
}
