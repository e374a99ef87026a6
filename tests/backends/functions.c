/* What the CPU's elementwise functions promise beyond their accuracy, which the conformance suite judges. */
#include "backends/cpu/cpu.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <float.h>
#include <math.h>

enum { COUNT = 2 * 256 + 45 };

static void apply(lad_function function, lad_dtype dtype, int64_t count, void *out, const void *x,
                  const void *y)
{
    const lad_dtype out_dtype = lad_dtype_by_rule(lad_function_facts_of(function).result, dtype);
    lad_cpu_apply(&(lad_cpu_span){function, dtype, out_dtype, count, out, {x, y}});
}

static void cast(void *out, lad_dtype target, const void *in, lad_dtype dtype, int64_t count)
{
    lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST, dtype, target, count, out, {in}});
}

/* The first block is ordinary, with y always 2. Later ones have numbers that need the slower paths. */
static void fill(void *x, void *y, lad_dtype dtype)
{
    static const double hard[] = {0, 2, -720, -95, 3e12, -1e30, 1e300};
    double parts[2][2 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++) {
        parts[0][i] = i > 512 && i % 5 == 0 ? hard[i % 7] : 9 * sin(i);
        parts[1][i] = i < 512 ? (i % 2 ? 0 : 2) : i % 11 == 0 ? hard[i % 7] : 4 * cos(i);
    }
    cast(x, dtype, parts[0], LAD_C128, COUNT);
    cast(y, dtype, parts[1], LAD_C128, COUNT);
}

static bool is_same(double a, double b)
{
    return (a == b && signbit(a) == signbit(b)) || (isnan(a) && isnan(b));
}

START_TEST(a_result_depends_on_neither_its_position_nor_its_neighbours)
{
    const lad_dtype dtype = _i;
    _Alignas(16) static char x[COUNT * 16], y[COUNT * 16], together[COUNT * 16], apart[COUNT * 16];
    static double wanted[2 * COUNT], got[2 * COUNT];
    fill(x, y, dtype);
    for (lad_function function = LAD_FN_WHERE + 1; function < LAD_FN_COUNT; function++) {
        if (!lad_dtype_in(dtype, lad_function_facts_of(function).dtypes))
            continue;
        const lad_dtype out_dtype = lad_dtype_by_rule(lad_function_facts_of(function).result, dtype);
        const size_t bytes = lad_dtype_bytes(dtype), out_bytes = lad_dtype_bytes(out_dtype);
        apply(function, dtype, 256, together, x, y);
        apply(function, dtype, COUNT - 256, together + 256 * out_bytes, x + 256 * bytes, y + 256 * bytes);
        for (size_t i = 0; i < COUNT; i++)
            apply(function, dtype, 1, apart + i * out_bytes, x + i * bytes, y + i * bytes);
        cast(wanted, LAD_C128, apart, out_dtype, COUNT);
        cast(got, LAD_C128, together, out_dtype, COUNT);
        for (int i = 0; i < 2 * COUNT; i++)
            if (!is_same(got[i], wanted[i]))
                ck_abort_msg("function %d gives %a at %d, but %a alone", function, got[i], i / 2, wanted[i]);
    }
}
END_TEST

static double value_of(lad_function function, lad_dtype dtype, double x, double y)
{
    double operands[2], result;
    cast(&operands[0], dtype, &x, LAD_F64, 1);
    cast(&operands[1], dtype, &y, LAD_F64, 1);
    apply(function, dtype, 1, &result, &operands[0], &operands[1]);
    cast(&x, LAD_F64, &result, dtype, 1);
    return x;
}

/* Programs round such results down, or compare them. */
START_TEST(whole_roots_and_logarithms_are_exact)
{
    const lad_dtype dtype = _i ? LAD_F64 : LAD_F32;
    for (int k = 0; k <= (_i ? 22 : 10); k++)
        ck_assert_double_eq(value_of(LAD_FN_LOG10, dtype, pow(10, k), 0), k);
    for (int k = -120; k <= 120; k++) {
        ck_assert_double_eq(value_of(LAD_FN_LOG2, dtype, ldexp(1, k), 0), k);
        ck_assert_double_eq(value_of(LAD_FN_EXP2, dtype, k, 0), ldexp(1, k));
        ck_assert_double_eq(value_of(LAD_FN_CBRT, dtype, k * k * k, 0), k);
        ck_assert_double_eq(value_of(LAD_FN_POWER, dtype, k, 3), k * k * k);
        ck_assert_double_eq(value_of(LAD_FN_HYPOT, dtype, 3 * k, 4 * k), fabs(5.0 * k));
    }
}
END_TEST

/* A result may be infinite or subnormal. */
static void check_within(double ulps, lad_function function, lad_dtype dtype, double x, double y,
                         long double exact)
{
    const bool is_single = dtype == LAD_F32;
    const double got = value_of(function, dtype, x, y), rounded = is_single ? (float)exact : (double)exact;
    if (is_same(got, rounded))
        return;
    const long double size = fmaxl(fabsl(exact), is_single ? FLT_MIN : DBL_MIN);
    if (!isfinite(rounded) || !(fabsl(got - exact) <= ulps * ldexpl(lad_epsilon(dtype), ilogbl(size))))
        ck_abort_msg("function %d of %a and %a gives %a, not %a", function, x, y, got, rounded);
}

/* These are not the library's. Each is tried at every exponent, and all along the range of exp. */
START_TEST(the_elementary_functions_are_accurate_over_the_whole_range)
{
    const lad_dtype dtype = _i ? LAD_F64 : LAD_F32;
    const int least = _i ? -1076 : -151, exponents = (_i ? 1027 : 131) - least;
    static const double powers[] = {-1, 2, 3, 4, -2, 0.3};
    for (int i = 0; i < 30000; i++) {
        const double wide = ldexp(sin(i), least + i / 3 % exponents), near = 1 + ldexp(sin(i), -(i % 23));
        const double x = value_of(LAD_FN_POSITIVE, dtype,
                                  i % 3 == 0   ? wide
                                  : i % 3 == 1 ? near
                                               : sin(i) * least * 0.7,
                                  0);
        const double y = value_of(LAD_FN_POSITIVE, dtype, powers[i / 3 % 6], 0);
        check_within(1.5, LAD_FN_EXP, dtype, x, 0, expl(x));
        check_within(1.5, LAD_FN_LOG, dtype, x, 0, logl(x));
        check_within(2.5, LAD_FN_LOG10, dtype, x, 0, log10l(x));
        const double toward = i % 7 == 0 ? x : i % 7 == 1 ? 0 : y * INFINITY;
        check_within(0, LAD_FN_NEXTAFTER, dtype, x, toward,
                     _i ? nextafter(x, toward) : nextafterf((float)x, (float)toward));
        check_within(3, LAD_FN_TANH, dtype, x, 0, tanhl(x));
        check_within(3, LAD_FN_POWER, dtype, x, y, powl(x, y));
    }
}
END_TEST

static long double _Complex expm1_of(long double _Complex z)
{
    return 2 * cexpl(z / 2) * csinhl(z / 2);
}

static long double _Complex log1p_of(long double _Complex z)
{
    return cabsl(z) < 0.5 ? 2 * catanhl(z / (2 + z)) : clogl(1 + z);
}

/* Near 0, 1, i and their negatives, near the unit circle, near the axes, and far out. */
START_TEST(the_quick_complex_functions_are_accurate_where_terms_cancel)
{
    static const struct {
        lad_function function;
        long double _Complex (*exact)(long double _Complex);
    } forms[] = {{LAD_FN_EXPM1, expm1_of}, {LAD_FN_LOG, clogl},    {LAD_FN_LOG1P, log1p_of},
                 {LAD_FN_SIN, csinl},      {LAD_FN_COS, ccosl},    {LAD_FN_TAN, ctanl},
                 {LAD_FN_SINH, csinhl},    {LAD_FN_COSH, ccoshl},  {LAD_FN_TANH, ctanhl},
                 {LAD_FN_ATAN, catanl},    {LAD_FN_ATANH, catanhl}};
    static const double _Complex centres[] = {
        0, 1, -1, I, -I, -2, M_PI / 2, M_PI / 2 * I, 2 * M_PI * I, 0.6 + 0.8 * I, -0.4 + 0.8 * I};
    for (int i = 0; i < 8000; i++) {
        const double _Complex z = centres[i % 11] + ldexp(sin(i + 1), 8 - i / 11 % 7 * (i % 13)) +
                                  ldexp(cos(3 * i), 8 - i / 77 % 7 * (i % 13)) * I;
        const long double _Complex exact = forms[_i].exact(z);
        double _Complex got;
        apply(forms[_i].function, LAD_C128, 1, &got, &z, NULL);
        const long double size = fmaxl(fabsl(creall(exact)), fabsl(cimagl(exact)));
        if (isfinite(size) && !(cabsl(got - exact) <= 5 * DBL_EPSILON * size))
            ck_abort_msg("at %a + %a i the error is %Lg", creal(z), cimag(z), cabsl(got - exact) / size);
    }
}
END_TEST

/* A fused product would leave the rounding error of one term. */
START_TEST(a_number_times_its_conjugate_is_real)
{
    const lad_dtype dtype = _i ? LAD_C128 : LAD_C64;
    _Alignas(16) static char x[COUNT * 16], y[COUNT * 16];
    static double products[2 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        products[i] = sin(i);
    cast(x, dtype, products, LAD_C128, COUNT);
    apply(LAD_FN_CONJ, dtype, COUNT, y, x, NULL);
    apply(LAD_FN_MULTIPLY, dtype, COUNT, y, x, y);
    cast(products, LAD_C128, y, dtype, COUNT);
    for (int i = 0; i < COUNT; i++)
        ck_assert_double_eq(products[2 * i + 1], 0);
}
END_TEST

/* Dividends at and beside a multiple, up to the ends of the range. A block whose last divisor differs takes
 * the general way. */
START_TEST(division_by_one_integer_is_exact)
{
    const lad_dtype dtype = _i ? LAD_I64 : LAD_I32;
    const int bits = _i ? 63 : 31;
    static int64_t x[COUNT], y[COUNT], narrow[2][COUNT], results[COUNT], got[2][COUNT];
    for (int turn = 0; turn < 2000; turn++) {
        const int64_t divisor = 1 + (int64_t)ldexp(fabs(sin(turn)), turn % (bits - 1));
        for (int i = 0; i < COUNT; i++) {
            x[i] = (int64_t)ldexp(0.999 * sin(i), bits - turn / 7 % 20) / divisor * divisor + i % 3 - 1;
            y[i] = divisor + (turn % 5 == 0 && i == COUNT - 1);
        }
        cast(narrow[0], dtype, x, LAD_I64, COUNT);
        cast(narrow[1], dtype, y, LAD_I64, COUNT);
        for (int k = 0; k < 2; k++) {
            apply(k ? LAD_FN_REMAINDER : LAD_FN_FLOOR_DIVIDE, dtype, COUNT, results, narrow[0], narrow[1]);
            cast(got[k], LAD_I64, results, dtype, COUNT);
        }
        for (int i = 0; i < COUNT; i++) {
            const bool is_below = x[i] % y[i] < 0;
            if (got[0][i] != x[i] / y[i] - is_below || got[1][i] != x[i] % y[i] + is_below * y[i])
                ck_abort_msg("%ld over %ld is not %ld and %ld", (long)x[i], (long)y[i], (long)got[0][i],
                             (long)got[1][i]);
        }
    }
}
END_TEST

/* Quotients of every length up to 2^70, just below, at and just above a whole number. */
START_TEST(fmod_is_exact)
{
    for (int i = 0; i < 30000; i++) {
        const double y = ldexp(sin(i + 1), i % 41 - 20), near = y * floor(ldexp(fabs(cos(i)), i % 71));
        const double x = i % 3 == 0 ? near : nextafter(near, i % 3 == 1 ? 0 : 2 * near);
        if (!is_same(value_of(LAD_FN_FMOD, LAD_F64, x, y), fmod(x, y)))
            ck_abort_msg("fmod(%a, %a) is wrong", x, y);
    }
}
END_TEST

START_TEST(fmod_is_exact_over_the_whole_range)
{
    const lad_dtype dtype = _i ? LAD_F64 : LAD_F32;
    const int least = _i ? -1076 : -151, exponents = (_i ? 1025 : 129) - least;
    for (int i = 0; i < 20000; i++) {
        const double x = value_of(LAD_FN_POSITIVE, dtype, ldexp(cos(i), least + i % exponents), 0),
                     y = value_of(LAD_FN_POSITIVE, dtype, ldexp(sin(i), least + i * i % 10007 % exponents),
                                  0);
        if (!is_same(value_of(LAD_FN_FMOD, dtype, x, y), fmod(x, y)))
            ck_abort_msg("fmod(%a, %a) is wrong", x, y);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("functions");
    TCase *tests = tcase_create("functions");
    tcase_add_loop_test(tests, a_result_depends_on_neither_its_position_nor_its_neighbours, 0,
                        LAD_DTYPE_COUNT);
    tcase_add_loop_test(tests, whole_roots_and_logarithms_are_exact, 0, 2);
    tcase_add_loop_test(tests, the_elementary_functions_are_accurate_over_the_whole_range, 0, 2);
    tcase_add_loop_test(tests, a_number_times_its_conjugate_is_real, 0, 2);
    tcase_add_loop_test(tests, division_by_one_integer_is_exact, 0, 2);
    tcase_add_loop_test(tests, the_quick_complex_functions_are_accurate_where_terms_cancel, 0, 11);
    tcase_add_test(tests, fmod_is_exact);
    tcase_add_loop_test(tests, fmod_is_exact_over_the_whole_range, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
