/* Escaping for XML, which HTML reads the same way. */
#include "util/markup.h"

#include "util/escape.h"

void ht_out_markup(struct ht_out *out, const char *text)
{
    for (const char *plain = text;; text++) {
        /* XML has no way to write U+FFFE or U+FFFF. */
        bool forbidden = strncmp(text, "\xEF\xBF", 2) == 0 && ((uint8_t)text[2] | 1) == 0xBF;

        if (!forbidden && !strchr("<>&\"'", *text))
            continue;
        ht_out_visible(out, plain, (size_t)(text - plain));
        if (!*text)
            return;
        ht_out_format(out, "&#%d;", forbidden ? 0xFFFD : *text);
        text += forbidden ? 2 : 0;
        plain = text + 1;
    }
}
