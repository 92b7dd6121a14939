/* Deciding on colour. */
#include "util/terminal.h"

#include <stdlib.h>
#include <unistd.h>

bool ht_is_terminal(int fd)
{
    const char *kind = getenv("TERM");

    return isatty(fd) && !(kind && strcmp(kind, "dumb") == 0);
}

bool ht_wants_colour(const struct ht_out *out)
{
    const char *refusal = getenv("NO_COLOR");

    return !(refusal && refusal[0]) && ht_is_terminal(out->fd);
}

void ht_out_style(struct ht_out *out, const char *style)
{
    if (ht_wants_colour(out))
        ht_out_text(out, style);
}
