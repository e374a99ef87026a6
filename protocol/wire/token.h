/* The first bytes of a MessagePack value, which tell its kind and length. Private to this folder. */
#ifndef LAD_PROTOCOL_WIRE_TOKEN_H
#define LAD_PROTOCOL_WIRE_TOKEN_H

#include <stddef.h>
#include <stdint.h>

typedef enum token_kind { INVALID, UNSIGNED, SIGNED, OTHER_SCALAR, BYTES, EXTENSION, ARRAY, MAP } token_kind;

/* How a value starts: a first byte, then `width` bytes of length or number, else the given `length`. */
typedef struct token {
    unsigned char kind, width, length;
} token;

static inline token token_of(unsigned char first)
{
    static const token long_forms[32] = {
        {OTHER_SCALAR, 0, 0}, {INVALID, 0, 0},   {OTHER_SCALAR, 0, 0}, {OTHER_SCALAR, 0, 0},
        {BYTES, 1, 0},        {BYTES, 2, 0},     {BYTES, 4, 0},        {EXTENSION, 1, 0},
        {EXTENSION, 2, 0},    {EXTENSION, 4, 0}, {OTHER_SCALAR, 4, 0}, {OTHER_SCALAR, 8, 0},
        {UNSIGNED, 1, 0},     {UNSIGNED, 2, 0},  {UNSIGNED, 4, 0},     {UNSIGNED, 8, 0},
        {SIGNED, 1, 0},       {SIGNED, 2, 0},    {SIGNED, 4, 0},       {SIGNED, 8, 0},
        {EXTENSION, 0, 1},    {EXTENSION, 0, 2}, {EXTENSION, 0, 4},    {EXTENSION, 0, 8},
        {EXTENSION, 0, 16},   {BYTES, 1, 0},     {BYTES, 2, 0},        {BYTES, 4, 0},
        {ARRAY, 2, 0},        {ARRAY, 4, 0},     {MAP, 2, 0},          {MAP, 4, 0},
    };
    if (first < 0x80)
        return (token){UNSIGNED, 0, first};
    if (first < 0xa0)
        return (token){first < 0x90 ? MAP : ARRAY, 0, first & 0x0f};
    if (first < 0xc0)
        return (token){BYTES, 0, first & 0x1f};
    return first < 0xe0 ? long_forms[first - 0xc0] : (token){OTHER_SCALAR, 0, 0};
}

static inline size_t header_bytes(token start)
{
    return 1U + start.width + (start.kind == EXTENSION);
}

static inline uint64_t number_of(token start, const unsigned char *header)
{
    uint64_t value = start.length;
    for (size_t i = 1; i <= start.width; i++)
        value = value << 8 | header[i];
    return value;
}

static inline size_t body_bytes(token start, uint64_t number)
{
    return start.kind == BYTES || start.kind == EXTENSION ? (size_t)number : 0;
}

#endif
