/* What the costly complex formulas of protocol/ops/functions.h call, in its words, for a T of two doubles.
 * FORMULA begins a definition. OWN(product) and OWN(phase) come first. */

/* As in NumPy: x^0 is 1, 0^y is 0 where y's real part is positive, and small whole powers are products, so
 * that (1 + i)^2 is exactly 2i. */
FORMULA T OWN(power)(T x, T y)
{
    if (RE(y) == 0 && IM(y) == 0)
        return PAIR(1.0, 0.0);
    if (RE(x) == 0 && IM(x) == 0)
        return RE(y) > 0 ? PAIR(0.0, 0.0) : PAIR((double)NAN, (double)NAN);
    if (IM(y) != 0 || !(fabs(RE(y)) < 100) || RE(y) != trunc(RE(y)))
        return CMATH(pow)(x, y);
    int left = (int)fabs(RE(y));
    for (; left % 2 == 0; left /= 2)
        x = OWN(product)(x, x);
    T result = x;
    while ((left /= 2) > 0) {
        x = OWN(product)(x, x);
        if (left % 2)
            result = OWN(product)(result, x);
    }
    return RE(y) < 0 ? PAIR(1.0, 0.0) / result : result;
}

FORMULA T OWN(sign)(T z)
{
    if (LAD_HAS_NAN(z) || (isinf(RE(z)) && isinf(IM(z))))
        return PAIR((double)NAN, (double)NAN);
    if (isinf(RE(z)) || isinf(IM(z)))
        return isinf(RE(z)) ? PAIR(copysign(1.0, RE(z)), 0.0) : PAIR(0.0, copysign(1.0, IM(z)));
    return RE(z) == 0 && IM(z) == 0 ? PAIR(0.0, 0.0) : OWN(phase)(z);
}

FORMULA T OWN(expm1)(T z)
{
    const T whole = CMATH(exp)(z);
    if (!(fabs(RE(z)) < 1))
        return PAIR(RE(whole) - 1, IM(whole));
    const double half_chord = sin(IM(z) / 2), versine = 2 * half_chord * half_chord;
    return PAIR((expm1(RE(z)) + 0.0) * (1 - versine) - versine, IM(whole));
}

FORMULA T OWN(log1p)(T z)
{
    const T whole = CMATH(log)(PAIR(1 + RE(z), IM(z)));
    if (!(fabs(RE(z)) < 0.5 && fabs(IM(z)) < 0.5))
        return whole;
    return PAIR(log1p(RE(z) * (2 + RE(z)) + IM(z) * IM(z)) / 2, IM(whole));
}

FORMULA T OWN(log_over)(T z, double divisor)
{
    const T natural = CMATH(log)(z);
    return PAIR(RE(natural) / divisor, IM(natural) / divisor);
}

/* At infinity the Array API gives the zero the sign of z's imaginary part, and C that of a sine. */
FORMULA T OWN(tanh)(T z)
{
    return isinf(RE(z)) ? PAIR(copysign(1.0, RE(z)), copysign(0.0, IM(z))) : CMATH(tanh)(z);
}

FORMULA T OWN(tan)(T z)
{
    const T turned = OWN(tanh)(PAIR(-IM(z), RE(z)));
    return PAIR(IM(turned), -RE(turned));
}
