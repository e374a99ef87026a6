#include "daemon/base/heap.h"

#include "tests/support/check_main.h"

#include <stdbool.h>
#include <stdlib.h>

#define NODES 200

START_TEST(the_top_is_always_the_least)
{
    static lad_heap_node nodes[NODES];
    bool present[NODES] = {false};
    lad_heap heap = {0};
    unsigned seed = 1;
    for (int turn = 0; turn < 20000; turn++) {
        const int at = turn % 3 == 0 && heap.top ? (int)(heap.top - nodes) : rand_r(&seed) % NODES;
        lad_heap_remove(&heap, &nodes[at]);
        present[at] = rand_r(&seed) % 3 != 0;
        if (present[at]) {
            nodes[at].rank = rand_r(&seed) % 3 - 1;
            nodes[at].time = (uint64_t)rand_r(&seed) % 1000;
            lad_heap_insert(&heap, &nodes[at]);
        }
        const lad_heap_node *top = heap.top;
        bool is_least = !top || present[top - nodes];
        for (int i = 0; i < NODES; i++)
            is_least &= !present[i] || (top && (top->rank < nodes[i].rank ||
                                                (top->rank == nodes[i].rank && top->time <= nodes[i].time)));
        if (!is_least)
            ck_abort_msg("wrong top at turn %d", turn);
    }
}
END_TEST

/* A removal melds the right spines of the node's children. */
START_TEST(no_removal_has_a_long_way_to_go)
{
    enum { LEVELS = 12, COUNT = (1 << LEVELS) - 1 };
    static lad_heap_node nodes[COUNT];
    lad_heap heap = {0};
    unsigned seed = 1;
    for (int i = 0; i < COUNT; i++) {
        nodes[i].time = (uint64_t)(_i == 0 ? i : _i == 1 ? COUNT - i : rand_r(&seed));
        lad_heap_insert(&heap, &nodes[i]);
    }
    for (int i = 0; i < COUNT; i += 3)
        lad_heap_remove(&heap, &nodes[i]);
    int longest = 0;
    for (int i = 0; i < COUNT; i++) {
        int length = 0;
        for (const lad_heap_node *node = &nodes[i]; i % 3 != 0 && node; node = node->right)
            length++;
        longest = length > longest ? length : longest;
    }
    ck_assert_int_le(longest, LEVELS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("heap");
    TCase *cases = tcase_create("heap");
    tcase_add_test(cases, the_top_is_always_the_least);
    tcase_add_loop_test(cases, no_removal_has_a_long_way_to_go, 0, 3);
    suite_add_tcase(suite, cases);
    return suite;
}
