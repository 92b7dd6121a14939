/* Escaping for terminals, JSON and CSV. */
#include "util/escape.h"

enum style { VISIBLE, QUOTED, JSON, CSV };

size_t ht_utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)text[0];
    size_t length = first < 0x80 ? 1 : first < 0xC0 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    uint32_t value = length == 1 ? first : first & (0xFFU >> (length + 1));

    if (length > size || first >= 0xF8)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | ((uint8_t)text[i] & 0x3F);
    }
    *character = value;
    return value < least[length] || value > 0x10FFFF || (value & ~0x7FFU) == 0xD800 ? 0 : length;
}

/* Controls, line separators, and the marks that reorder a line. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

static void put_special(struct ht_out *out, uint32_t c, enum style style)
{
    if (style == CSV && (c == '"' || c == '\n' || c == '\r' || c == '\t'))
        ht_out_repeat(out, (char)c, c == '"' ? 2 : 1);
    else if (c == '"' || c == '\\')
        ht_out_bytes(out, (char[]){'\\', (char)c}, 2);
    else if (c == '\n' || c == '\t')
        ht_out_text(out, c == '\n' ? "\\n" : "\\t");
    else if (style == JSON || c > 0x7F)
        ht_out_format(out, "\\u%04x", c);
    else
        ht_out_format(out, "\\x%02x", c);
}

static void escape(struct ht_out *out, const char *text, size_t size, enum style style)
{
    size_t plain = 0;

    for (size_t at = 0, length; at < size; at += length) {
        uint32_t c = (uint8_t)text[at];

        length = HT_LIKELY(c < 0x80) ? 1 : ht_utf8_decode(text + at, size - at, &c);
        if (length && !is_control(c) && (c != '"' || style == VISIBLE) &&
            (c != '\\' || style == VISIBLE || style == CSV))
            continue;
        ht_out_bytes(out, text + plain, at - plain);
        if (length)
            put_special(out, c, style);
        else if (style == JSON)
            ht_out_text(out, "\\ufffd");
        else
            ht_out_format(out, "\\x%02x", (uint8_t)text[at]);
        length = HT_MAX(length, 1U);
        plain = at + length;
    }
    ht_out_bytes(out, text + plain, size - plain);
}

static void escape_in_quotes(struct ht_out *out, const char *text, size_t size, enum style style)
{
    ht_out_char(out, '"');
    escape(out, text, size, style);
    ht_out_char(out, '"');
}

void ht_out_visible(struct ht_out *out, const char *text, size_t size)
{
    escape(out, text, size, VISIBLE);
}

void ht_out_quoted(struct ht_out *out, const char *text, size_t size)
{
    escape_in_quotes(out, text, size, QUOTED);
}

void ht_out_json(struct ht_out *out, const char *text, size_t size)
{
    escape_in_quotes(out, text, size, JSON);
}

void ht_out_csv(struct ht_out *out, const char *text)
{
    bool quoted = strpbrk(text, "\",;\t\r\n");

    ht_out_repeat(out, '"', quoted);
    ht_out_repeat(out, '\'', text[0] && strchr("=+-@\t\r", text[0]));
    escape(out, text, strlen(text), CSV);
    ht_out_repeat(out, '"', quoted);
}
