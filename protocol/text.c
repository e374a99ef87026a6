#include "protocol/text.h"

/* The length of the well-formed UTF-8 sequence at `bytes` and its code point, or 0. */
static size_t decode(const unsigned char *bytes, size_t size, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3f);
    }
    const bool surrogate = *point >= 0xd800 && *point < 0xe000;
    return *point < smallest[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

lad_character lad_text_first_character(lad_text text)
{
    uint32_t point;
    const size_t size = decode((const unsigned char *)text.data, text.size, &point);
    if (!size)
        return (lad_character){.size = 1, .point = 0xfffd};
    const bool is_control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    const bool moves_text = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return (lad_character){.size = size, .point = point, .is_printable = !is_control && !moves_text};
}

bool lad_text_is_utf8(lad_text text)
{
    size_t at = 0;
    while (at < text.size && (unsigned char)text.data[at] < 0x80)
        at++;
    uint32_t point;
    for (size_t length; at < text.size; at += length) {
        length = decode((const unsigned char *)text.data + at, text.size - at, &point);
        if (!length)
            return false;
    }
    return true;
}

void lad_text_make_printable(char *string)
{
    const size_t size = strlen(string);
    for (size_t at = 0; at < size;) {
        const lad_character next = lad_text_first_character((lad_text){string + at, size - at});
        if (!next.is_printable)
            memset(string + at, '?', next.size);
        at += next.size;
    }
}
