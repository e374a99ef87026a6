/* MAX, MIN, ARGMAX and ARGMIN. The state has the first place of each result's greatest key so far, and then
 * those keys, which are as wide as the elements. */
#include "backends/cpu/prefetch.h"
#include "backends/cpu/reduce.h"
#include "backends/order.h"

/* A row is searched in lanes of this many bytes, so that no comparison waits for the one before. */
#define ROW_BYTES 128
/* A run of this many that has a new best is read again, from the first cache, to find its place. */
#define SEARCHED_RUN 1024
#define ROWS_AHEAD 2

/* NOLINTBEGIN(readability-duplicate-include): once for each width */
#define W int8_t
#define TYPED(name) name##_8
#define CLONED LAD_CPU_CLONED
#include "backends/cpu/extremes.inc"
#define W int16_t
#define TYPED(name) name##_16
#define CLONED LAD_CPU_CLONED
#include "backends/cpu/extremes.inc"
#define W int32_t
#define TYPED(name) name##_32
#define CLONED LAD_CPU_CLONED_WIDE
#include "backends/cpu/extremes.inc"
#define W int64_t
#define TYPED(name) name##_64
#define CLONED LAD_CPU_CLONED_WIDE
#include "backends/cpu/extremes.inc"
/* NOLINTEND(readability-duplicate-include) */

const lad_cpu_reducer *lad_cpu_extremes(lad_dtype dtype)
{
    const size_t bytes = lad_dtype_bytes(dtype);
    return bytes == 8 ? &reducer_64 : bytes == 4 ? &reducer_32 : bytes == 2 ? &reducer_16 : &reducer_8;
}
