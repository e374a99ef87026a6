#include "daemon/base/table.h"

#include "tests/support/check_main.h"

#include <stdio.h>
#include <stdlib.h>

#define NAMES 300

static lad_text name_of(int number, char room[16])
{
    return (lad_text){room, (size_t)snprintf(room, 16, "%07d", number)};
}

START_TEST(it_agrees_with_an_array)
{
    lad_text *entries[NAMES + 1] = {NULL};
    lad_table table = {0};
    unsigned seed = 1;
    char room[16];
    for (int turn = 0; turn < 20000; turn++) {
        const int changed = rand_r(&seed) % NAMES, asked = rand_r(&seed) % NAMES;
        lad_text *old = entries[changed];
        if (old)
            lad_table_remove(&table, old);
        free(old);
        entries[changed] = old ? NULL : lad_table_add(&table, name_of(changed, room), sizeof(lad_text));
        int first = 0, next = asked + 1;
        while (first < NAMES && !entries[first])
            first++;
        while (next < NAMES && !entries[next])
            next++;
        if (lad_table_find(&table, name_of(asked, room)) != entries[asked] ||
            lad_table_after(&table, name_of(asked, room)) != entries[next] ||
            lad_table_any(&table) != entries[first])
            ck_abort_msg("wrong entry at turn %d", turn);
    }
    for (int i = 0; i < NAMES; i++)
        free(entries[i]);
}
END_TEST

/* Without balance these take minutes, or overflow the stack. */
START_TEST(no_order_of_names_slows_it_down)
{
    enum { COUNT = 100000 };
    lad_table table = {0};
    char room[16];
    for (int i = 0; i < COUNT; i++) {
        const int inward = i % 2 ? i : 2 * COUNT - i;
        lad_table_add(&table, name_of(_i == 0 ? i : inward, room), sizeof(lad_text));
    }
    ck_assert_uint_eq(table.count, COUNT);
    for (void *entry; (entry = lad_table_any(&table)); free(entry))
        lad_table_remove(&table, entry);
    ck_assert_uint_eq(table.count, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("table");
    TCase *cases = tcase_create("table");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, it_agrees_with_an_array);
    tcase_add_loop_test(cases, no_order_of_names_slows_it_down, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
