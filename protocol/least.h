/* The lesser of two counts, or of two sizes, and by how much one size exceeds another. */
#ifndef LAD_PROTOCOL_LEAST_H
#define LAD_PROTOCOL_LEAST_H

#include <stddef.h>
#include <stdint.h>

static inline int64_t lad_least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline size_t lad_least_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t lad_excess(size_t bytes, size_t over)
{
    return bytes > over ? bytes - over : 0;
}

#endif
