/* Released values that programs compile in, and that abidiff cannot see: no function's type has them. */
#include <linalgd.h>

#define HOLDS(constant, value) _Static_assert((constant) == (value), #constant " was released as " #value)

HOLDS(LAD_MAX_RANK, 8);
HOLDS(LAD_ANY, -1);
HOLDS(LAD_END, INT64_MAX);
HOLDS(LAD_UPPER, 1);
HOLDS(LAD_RIGHT, 2);
HOLDS(LAD_TRANSPOSED, 4);
HOLDS(LAD_ADJOINT, 8);
HOLDS(LAD_UNIT_DIAGONAL, 16);
HOLDS(LAD_POSITIVE, 32);
