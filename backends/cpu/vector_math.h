/* Lets loops call glibc's vector forms of the elementary functions, as its own headers do only under
 * -ffast-math. They handle every special value, and are within 4 ulp. */
#ifndef LAD_BACKENDS_CPU_VECTOR_MATH_H
#define LAD_BACKENDS_CPU_VECTOR_MATH_H

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define LAD_CPU_VECTOR_FORMS(name)                            \
    __attribute__((simd("notinbranch"))) double name(double); \
    __attribute__((simd("notinbranch"))) float name##f(float)
LAD_CPU_VECTOR_FORMS(exp);
LAD_CPU_VECTOR_FORMS(log);
LAD_CPU_VECTOR_FORMS(sin);
LAD_CPU_VECTOR_FORMS(cos);
__attribute__((simd("notinbranch"))) double pow(double, double);
__attribute__((simd("notinbranch"))) float powf(float, float);
#endif

/* A loop over a multiple of this has no scalar remainder, whose last bit might differ. So a result does
 * not depend on its position, and a function of a symmetric matrix is symmetric. */
#define LAD_CPU_SMALL 16

#endif
