/* Where a CPython string keeps its characters, for code that cannot call into the interpreter. */
#ifndef HT_INSPECT_PYTEXT_H
#define HT_INSPECT_PYTEXT_H

#include "schema/base.h"

/* The offsets of two words in the object. */
#define HT_PY_TEXT_LENGTH 16
#define HT_PY_TEXT_STATE 32

struct ht_py_text {
    unsigned width; /* of a character: 1, 2 or 4 bytes; 0 if the object is no string */
    bool compact;   /* the characters lie at `offset` in the object; else their address does */
    unsigned offset;
};

/* The header is shorter for ASCII, and from 3.12 on. */
static inline struct ht_py_text ht_py_text_of(uint64_t state, int minor)
{
    unsigned width = state >> 2 & 7;
    bool compact = state & 0x20, ascii = state & 0x40, old = minor < 12;

    return (struct ht_py_text){width == 1 || width == 2 || width == 4 ? width : 0, compact,
                               compact && ascii ? (old ? 48 : 40) : (old ? 72 : 56)};
}

/* Writes up to four bytes of UTF-8, and returns their end. */
static inline char *ht_py_put_character(char *to, uint32_t c)
{
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

    /* That is how Python holds a byte of a path that is not UTF-8. */
    if (!more || (c >= 0xDC80 && c <= 0xDCFF)) {
        *to = (char)c;
        return to + 1;
    }
    *to++ = (char)(0xFF80U >> more | c >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (c >> 6 * more & 0x3F));
    return to;
}

#endif
