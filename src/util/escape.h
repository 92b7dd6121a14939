/* Writing users' text, which may hold any bytes, so that it stays text. */
#ifndef HT_UTIL_ESCAPE_H
#define HT_UTIL_ESCAPE_H

#include "util/out.h"

/* The size of the UTF-8 character at `text`, or 0 if it is not one. */
size_t ht_utf8_decode(const char *text, size_t size, uint32_t *character);

/* For a terminal: control characters and stray bytes become \n, \x1b and the like. */
void ht_out_visible(struct ht_out *out, const char *text, size_t size);

/* The same between quotes, with quotes and backslashes escaped too. */
void ht_out_quoted(struct ht_out *out, const char *text, size_t size);

/* A JSON string. A stray byte becomes U+FFFD. */
void ht_out_json(struct ht_out *out, const char *text, size_t size);

/* A CSV field. One that a spreadsheet would take for a formula gets an apostrophe in front. */
void ht_out_csv(struct ht_out *out, const char *text);

#endif
