/* What only a person at a terminal gets: colour, and a line of progress. */
#ifndef HT_UTIL_TERMINAL_H
#define HT_UTIL_TERMINAL_H

#include "util/out.h"

#define HT_BOLD "\033[1m"
#define HT_PLAIN "\033[0m"

/* Whether `fd` is a terminal that understands escape sequences. */
bool ht_is_terminal(int fd);

/* Whether `out` is such a terminal, and NO_COLOR is not set. */
bool ht_wants_colour(const struct ht_out *out);

/* Writes an escape sequence such as HT_BOLD, if `out` wants colour. */
void ht_out_style(struct ht_out *out, const char *style);

/* If set, every `ht_out` calls it before it writes, so that a line of progress can make way. */
extern void (*ht_before_writing)(int fd);

#endif
