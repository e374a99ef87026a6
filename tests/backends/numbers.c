/* The arithmetic that every backend shares: the 16-bit floating types and the random numbers. */
#include "protocol/half.h"
#include "protocol/random.h"
#include "tests/support/check_main.h"

#include <float.h>

static const struct format {
    float (*widen)(uint16_t);
    uint16_t (*narrow)(double);
    int fraction_bits, bias;
    unsigned infinity;
} formats[] = {{lad_f16_to_float, lad_f16_from_double, 10, 15, 0x7c00},
               {lad_bf16_to_float, lad_bf16_from_double, 7, 127, 0x7f80}};

/* By the definition. For infinity's bits it gives the number that would come next. */
static double magnitude_of(const struct format *f, unsigned bits)
{
    const unsigned one = 1U << f->fraction_bits, exponent = bits / one, fraction = bits % one;
    return ldexp(exponent ? one + fraction : fraction,
                 (exponent ? (int)exponent : 1) - f->bias - f->fraction_bits);
}

START_TEST(every_half_widens_exactly_and_narrows_back)
{
    const struct format *f = &formats[_i];
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        const unsigned magnitude = bits & 0x7fff;
        const double wide = f->widen((uint16_t)bits);
        const double expected = magnitude == f->infinity ? INFINITY : magnitude_of(f, magnitude);
        const int right =
            magnitude > f->infinity
                ? isnan(wide) && (f->narrow(wide) & 0x7fffU) > f->infinity
                : fabs(wide) == expected && !signbit(wide) == (bits < 0x8000) && f->narrow(wide) == bits;
        if (!right)
            ck_abort_msg("%#x became %a, and then %#x", bits, wide, f->narrow(wide));
    }
}
END_TEST

/* A step of one double to either side of a tie is lost by rounding through a float first. */
START_TEST(every_tie_goes_to_even_and_its_neighbours_to_the_nearest)
{
    const struct format *f = &formats[_i];
    for (unsigned below = 0; below < f->infinity; below++) {
        const double tie = (magnitude_of(f, below) + magnitude_of(f, below + 1)) / 2;
        const unsigned even = below + below % 2;
        if (f->narrow(tie) != even || f->narrow(-tie) != (even | 0x8000) ||
            f->narrow(nextafter(tie, 0)) != below || f->narrow(nextafter(tie, INFINITY)) != below + 1)
            ck_abort_msg("wrong at the tie %a", tie);
    }
    ck_assert_uint_eq(f->narrow(DBL_MAX), f->infinity);
    ck_assert_uint_eq(f->narrow(-DBL_TRUE_MIN), 0x8000);
}
END_TEST

/* Random123's known answer for a zero counter and key: 6627e8d5 e169c58d bc57ac4c 9b00dbd8. */
START_TEST(philox_gives_its_published_answer)
{
    uint64_t bits[2];
    lad_philox(0, 0, bits);
    ck_assert_uint_eq(bits[0], UINT64_C(0xe169c58d6627e8d5));
    ck_assert_uint_eq(bits[1], UINT64_C(0x9b00dbd8bc57ac4c));
}
END_TEST

/* The C++26 standard fixes the 10,000th word of philox4x32, whose default seed is 20111115. */
START_TEST(philox_uses_its_key_and_counter_as_the_standard_does)
{
    uint64_t bits[2];
    lad_philox(20111115, 2499, bits);
    ck_assert_uint_eq(bits[1] >> 32, 1955073260);
}
END_TEST

START_TEST(draws_have_the_right_moments)
{
    enum { DRAWS = 100000 };
    double mean = 0, variance = 0, uniform_mean = 0, parts[2];
    for (uint64_t i = 0; i < DRAWS; i++) {
        lad_draw_normal(7, i, _i, parts);
        mean += (parts[0] + parts[1]) / DRAWS;
        variance += (parts[0] * parts[0] + parts[1] * parts[1]) / DRAWS;
        lad_draw_uniform(7, i, FLT_MANT_DIG, parts);
        uniform_mean += parts[_i] / DRAWS;
        if (parts[_i] != (float)parts[_i] || parts[_i] >= 1)
            ck_abort_msg("%a is no float below 1", parts[_i]);
    }
    ck_assert_double_eq_tol(mean, 0, 0.015);
    ck_assert_double_eq_tol(variance, 1, 0.02);
    ck_assert_double_eq_tol(uniform_mean, 0.5, 0.004);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("numbers");
    TCase *tests = tcase_create("numbers");
    tcase_add_loop_test(tests, every_half_widens_exactly_and_narrows_back, 0, 2);
    tcase_add_loop_test(tests, every_tie_goes_to_even_and_its_neighbours_to_the_nearest, 0, 2);
    tcase_add_test(tests, philox_gives_its_published_answer);
    tcase_add_test(tests, philox_uses_its_key_and_counter_as_the_standard_does);
    tcase_add_loop_test(tests, draws_have_the_right_moments, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
