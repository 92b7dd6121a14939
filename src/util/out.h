/* Buffered output, much faster than stdio for many small pieces. */
#ifndef HT_UTIL_OUT_H
#define HT_UTIL_OUT_H

#include "schema/base.h"

#include <string.h>

#define HT_OUT_MEMORY (-1)

struct ht_out {
    int fd;
    int error; /* the first errno; nothing is written after it */
    char *
        text; /* for HT_OUT_MEMORY: what has been flushed, ended by a NUL, for the caller to free */
    size_t text_size;
    size_t used;
    char buffer[1 << 16];
};

void ht_out_open(struct ht_out *out, int fd);
void ht_out_flush(struct ht_out *out);

/* Flushes. Reports an error, other than a closed pipe, and returns false. */
bool ht_out_finish(struct ht_out *out);

void ht_out_long_bytes(struct ht_out *out, const void *bytes, size_t size);

static inline void ht_out_bytes(struct ht_out *out, const void *bytes, size_t size)
{
    if (HT_UNLIKELY(size > sizeof out->buffer - out->used)) {
        ht_out_long_bytes(out, bytes, size);
    } else {
        memcpy(out->buffer + out->used, bytes, size);
        out->used += size;
    }
}

static inline void ht_out_text(struct ht_out *out, const char *text)
{
    ht_out_bytes(out, text, strlen(text));
}

static inline void ht_out_char(struct ht_out *out, char c)
{
    ht_out_bytes(out, &c, 1);
}

void ht_out_repeat(struct ht_out *out, char c, size_t count);

/* At least `digits` digits, with zeros in front. */
void ht_out_padded(struct ht_out *out, uint64_t value, unsigned digits);
void ht_out_unsigned(struct ht_out *out, uint64_t value);
void ht_out_signed(struct ht_out *out, int64_t value);

/* With 0x in front. */
void ht_out_hex(struct ht_out *out, uint64_t value);

/* Two digits a byte. */
void ht_out_hex_bytes(struct ht_out *out, const uint8_t *bytes, size_t size);

void ht_out_format(struct ht_out *out, const char *format, ...) HT_PRINTF(2, 3);

#endif
