/* What the real formulas of protocol/ops/functions.h call, in its words. FORMULA begins a definition.
 * OWN(exp) comes first. */

/* Whether a quotient whose truncation left `rest` lies below that truncation. */
FORMULA bool OWN(is_below)(T rest, T y)
{
    return ((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0));
}

FORMULA T OWN(floor_rest)(T rest, T y)
{
    return rest == 0 ? MATH(copysign)((T)0, y) : OWN(is_below)(rest, y) ? rest + y : rest;
}

/* It agrees with floor_rest, so 1 // 0.1 is 9. With an infinite operand it is x / y, as the Array API says.
 */
FORMULA T OWN(floor_quotient)(T x, T y, T rest)
{
    const T near = (x - rest) / y - (OWN(is_below)(rest, y) ? (T)1 : (T)0), low = MATH(floor)(near);
    const T whole = near - low > (T)0.5 ? low + 1 : low, plain = x / y;
    return (isnan(rest) | (MATH(fabs)(y) == INFINITY)) ? plain : MATH(copysign)(whole, plain);
}

/* A step of Newton's method makes the root of a whole cube whole. */
FORMULA T OWN(cbrt)(T x)
{
    const T root = MATH(cbrt)(x), better = root + (x / (root * root) - root) / 3;
    return isnan(better) ? root : better;
}

/* In double, as log10f may miss at a power of ten. */
FORMULA T OWN(log10)(T x)
{
    return (T)log10((double)x);
}

FORMULA T OWN(logaddexp)(T x, T y)
{
    const T distance = x == y ? 0 : MATH(fabs)(x - y); /* equal infinities too */
    return (x > y ? x : y) + MATH(log1p)(OWN(exp)(-distance));
}

FORMULA T OWN(expit)(T x)
{
    const T small = OWN(exp)(-MATH(fabs)(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* Near a half the odds are 1 + excess, and the last term restores what that sum rounds away. */
FORMULA T OWN(logit)(T x)
{
    const bool is_central = (x > (T)0.25) & (x < (T)0.75);
    const T excess = (is_central ? 2 * x - 1 : x) / (1 - x), odds = is_central ? 1 + excess : excess;
    return OWN(log)(odds) + (is_central ? (excess - (odds - 1)) / odds : 0);
}
