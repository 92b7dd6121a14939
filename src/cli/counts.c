/* Counts as users write them. */
#include "cli/counts.h"

#include "util/report.h"

#include <stdlib.h>
#include <string.h>

bool ht_option_count(const char *option, const char *text, uint64_t *count)
{
    char *end;

    *count = text ? strtoull(text, &end, 10) : 0;
    return !text || (*count && !*end && !strchr(text, '-')) ||
           HT_FAIL("--%s cannot be '%s'; use a whole number from 1 up", option, text);
}
