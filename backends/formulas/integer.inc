/* What the integer formulas of protocol/ops/functions.h call, in its words. FORMULA begins a definition, and
 * U is an unsigned type as wide as T and as an int. Each is defined for all operands. */

FORMULA bool OWN(is_negative)(T x)
{
    return (x <= 0) & (x != 0);
}

FORMULA T OWN(magnitude)(T x)
{
    return (T)(OWN(is_negative)(x) ? (T)(0 - (U)x) : x);
}

/* A count that is negative or past the width leaves only the sign. */
FORMULA T OWN(shifted_right)(T x, T y)
{
    return (T)((U)y < 8 * sizeof(U) ? (U)(x >> y) : 0 - (U)OWN(is_negative)(x));
}

/* Truncated, and 0 if y is. Floating division is exact enough for narrow types, and vectorises. */
FORMULA T OWN(quotient)(T x, T y)
{
    const bool negates = OWN(is_negative)(y) & (y == (T)-1);
    const T divisor = (T)(((y == 0) | negates) ? 1 : y);
    const T quotient = (T)(sizeof(T) < 4    ? (T)((float)x / (float)divisor)
                           : sizeof(T) == 4 ? (T)((double)x / (double)divisor)
                                            : x / divisor);
    return (T)(y == 0 ? 0 : negates ? (T)(0 - (U)quotient) : quotient);
}

FORMULA T OWN(rest)(T x, T y)
{
    const T rest = (T)((U)x - (U)OWN(quotient)(x, y) * (U)y);
    return (T)(y == 0 ? 0 : rest);
}

/* Whether a quotient whose truncation left `rest` lies below that truncation. */
FORMULA bool OWN(is_below)(T rest, T y)
{
    const bool signs_differ = OWN(is_negative)((T)(rest ^ y));
    return (rest != 0) & signs_differ;
}

FORMULA T OWN(floor_quotient)(T x, T y)
{
    return (T)(OWN(quotient)(x, y) - OWN(is_below)(OWN(rest)(x, y), y));
}

FORMULA T OWN(floor_rest)(T x, T y)
{
    const T rest = OWN(rest)(x, y);
    return (T)(rest + (OWN(is_below)(rest, y) ? y : 0));
}

/* A negative power is the truncated quotient, which is 0 for any x but 1 and -1. */
FORMULA T OWN(power)(T x, T y)
{
    if (OWN(is_negative)(y))
        return (T)(OWN(magnitude)(x) != 1 ? 0 : y & 1 ? x : 1);
    U result = 1;
    for (U base = (U)x, left = (U)y; left != 0; left /= 2, base *= base)
        result *= left % 2 ? base : 1;
    return (T)result;
}
