#include "daemon/engine/slicing.h"

#include "tests/support/check_main.h"

/* A batch of [3, 4, 5] matrices of 2 x 2, and an input that is broadcast as [4, 1]. */
START_TEST(slices_cover_the_batch_in_order_and_find_their_inputs)
{
    const lad_plan plan = {.batch_rank = 3, .batch_shape = {3, 4, 5}, .batch_count = 60};
    const lad_slicing slicing = lad_slicing_make(&plan, _i);
    int64_t next = 0;
    for (int64_t index = 0; index < slicing.count; index++) {
        const lad_box box = lad_slicing_box(&slicing, &plan, index);
        ck_assert(box.first == next && box.count >= 1 && box.count <= _i);

        lad_tensor whole = {.dtype = LAD_U8, .rank = 5, .shape = {3, 4, 5, 2, 2}};
        ck_assert_uint_eq(lad_box_narrow(&box, &plan, 2, &whole), 4 * next);
        ck_assert_int_eq(lad_tensor_elements(&whole), 4 * box.count);

        lad_tensor broadcast = {.dtype = LAD_U8, .rank = 4, .shape = {4, 1, 2, 2}};
        ck_assert_uint_eq(lad_box_narrow(&box, &plan, 2, &broadcast), 4 * (next / 5 % 4));
        ck_assert_int_eq(broadcast.shape[0], box.count >= 20 ? 4 : (box.count + 4) / 5);
        next += box.count;
    }
    ck_assert_int_eq(next, 60);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("slicing");
    TCase *cases = tcase_create("slicing");
    tcase_add_loop_test(cases, slices_cover_the_batch_in_order_and_find_their_inputs, 1, 63);
    suite_add_tcase(suite, cases);
    return suite;
}
