/* The complex product of protocol/ops/functions.h, in its words. FORMULA begins a definition, and R is the
 * type of T's parts. */

/* As NumPy does it, without C's recovery of infinities. */
FORMULA T OWN(product)(T x, T y)
{
    const R a = RE(x), b = IM(x), c = RE(y), d = IM(y);
    /* Where the product fits, its terms can be out of range by a factor under 2. */
    const R real = a * c - b * d, imaginary = a * d + b * c, p = a / 2, q = b / 2;
    const R real_by_halves = 2 * (p * c - q * d), imaginary_by_halves = 2 * (p * d + q * c);
    return PAIR(MATH(fabs)(real) == INFINITY ? real_by_halves : real,
                MATH(fabs)(imaginary) == INFINITY ? imaginary_by_halves : imaginary);
}
