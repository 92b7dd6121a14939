/* The output buffer, and numbers as text. */
#include "util/out.h"

#include "util/memory.h"
#include "util/report.h"
#include "util/terminal.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdef";

void (*ht_before_writing)(int fd);

void ht_out_open(struct ht_out *out, int fd)
{
    memset(out, 0, offsetof(struct ht_out, buffer));
    out->fd = fd;
}

void ht_out_flush(struct ht_out *out)
{
    if (out->fd == HT_OUT_MEMORY) {
        out->text = ht_resize(out->text, out->text_size + out->used + 1);
        *(char *)mempcpy(out->text + out->text_size, out->buffer, out->used) = '\0';
        out->text_size += out->used;
        out->used = 0;
    }
    if (ht_before_writing && out->used)
        ht_before_writing(out->fd);
    for (size_t done = 0; done < out->used && !out->error;) {
        ssize_t written = write(out->fd, out->buffer + done, out->used - done);

        /* The traced program may have left a terminal or a pipe that we share non-blocking. */
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){out->fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            out->error = errno;
    }
    out->used = 0;
}

bool ht_out_finish(struct ht_out *out)
{
    ht_out_flush(out);
    return !out->error || out->error == EPIPE ||
           HT_FAIL("cannot write the output: %s", strerror(out->error));
}

void ht_out_long_bytes(struct ht_out *out, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += out->used) {
        ht_out_flush(out);
        out->used = HT_MIN(size - done, sizeof out->buffer);
        memcpy(out->buffer, (const char *)bytes + done, out->used);
    }
}

void ht_out_repeat(struct ht_out *out, char c, size_t count)
{
    while (count--)
        ht_out_char(out, c);
}

/* Takes the last `size` of the first 24 bytes of `text`. Copying a fixed size is the fast way. */
static void put_number(struct ht_out *out, const char text[48], size_t size)
{
    if (sizeof out->buffer - out->used < 24)
        ht_out_flush(out);
    memcpy(out->buffer + out->used, text + 24 - size, 24);
    out->used += size;
}

void ht_out_padded(struct ht_out *out, uint64_t value, unsigned digits)
{
    char text[48] = {0};
    size_t size = 0;

    for (; value || size < digits; value /= 10)
        text[23 - size++] = (char)('0' + value % 10);
    put_number(out, text, size);
}

void ht_out_unsigned(struct ht_out *out, uint64_t value)
{
    ht_out_padded(out, value, 1);
}

void ht_out_signed(struct ht_out *out, int64_t value)
{
    if (value < 0)
        ht_out_char(out, '-');
    ht_out_unsigned(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

void ht_out_hex(struct ht_out *out, uint64_t value)
{
    char text[48] = {0};
    size_t size = 0;

    for (; value || !size; value >>= 4)
        text[23 - size++] = hex_digits[value & 15];
    text[23 - size++] = 'x';
    text[23 - size++] = '0';
    put_number(out, text, size);
}

void ht_out_hex_bytes(struct ht_out *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ht_out_bytes(out, (char[]){hex_digits[bytes[i] >> 4], hex_digits[bytes[i] & 15]}, 2);
}

void ht_out_format(struct ht_out *out, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    bool fits = vsnprintf(text, sizeof text, format, arguments) < (int)sizeof text;
    va_end(arguments);
    va_start(arguments, format);
    char *whole = fits ? NULL : ht_format_list(format, arguments);
    va_end(arguments);
    ht_out_text(out, whole ? whole : text);
    free(whole);
}
