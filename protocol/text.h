/* Strings that are borrowed from a message, and so have a size but no terminator. */
#ifndef LAD_PROTOCOL_TEXT_H
#define LAD_PROTOCOL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For a function that is quick only when it sees its caller's string literal. */
#define LAD_INLINE inline __attribute__((always_inline))

typedef struct lad_text {
    const char *data;
    size_t size;
} lad_text;

/* The two arguments for "%.*s", cut so that the rest of a message still fits. */
#define LAD_TEXT_ARGS(text) (int)((text).size < 255 ? (text).size : 255), (text).data

static LAD_INLINE lad_text lad_text_of(const char *string)
{
    return (lad_text){string, strlen(string)};
}

static LAD_INLINE bool lad_text_is(lad_text text, const char *string)
{
    if (__builtin_constant_p(strlen(string)))
        return text.size == strlen(string) && memcmp(text.data, string, strlen(string)) == 0;
    size_t same = 0;
    while (same < text.size && string[same] && string[same] == text.data[same])
        same++;
    return same == text.size && !string[same];
}

/* Copies a word of a few bytes without a call. */
static LAD_INLINE void lad_text_copy(char *to, lad_text text)
{
    if (text.size > 8) {
        memcpy(to, text.data, text.size);
    } else if (text.size >= 4) {
        memcpy(to, text.data, 4);
        memcpy(to + text.size - 4, text.data + text.size - 4, 4);
    } else if (text.size > 0) {
        to[0] = text.data[0];
        to[text.size / 2] = text.data[text.size / 2];
        to[text.size - 1] = text.data[text.size - 1];
    }
}

/* One character of UTF-8, or one byte that starts none and stands for U+FFFD. */
typedef struct lad_character {
    size_t size;
    uint32_t point;
    bool is_printable; /* not such a byte, a control, or a mark that reorders or breaks a line */
} lad_character;

/* Of a text that is not empty. */
lad_character lad_text_first_character(lad_text text);
bool lad_text_is_utf8(lad_text text);
/* Replaces each byte of what is not printable by '?'. */
void lad_text_make_printable(char *string);

#endif
