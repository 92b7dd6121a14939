/* Times as users write them. */
#include "cli/times.h"

#include "util/report.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* No run lasts this long, and no trace began this soon after 1970. */
#define FIRST_INSTANT UINT64_C(100000000000000000)

static const struct {
    const char *name;
    uint64_t ns;
} units[] = {
    {"", HT_SECOND},         {"ns", 1},        {"us", 1000},          {"\u00b5s", 1000},
    {"ms", HT_MILLISECOND},  {"s", HT_SECOND}, {"m", 60 * HT_SECOND}, {"min", 60 * HT_SECOND},
    {"h", 3600 * HT_SECOND},
};

static bool parse_time(const char *option, const char *text, uint64_t start_ns, uint64_t *time)
{
    char *unit;

    if (!text)
        return true;

    /* A long double holds every 64-bit integer exactly. */
    long double number = strtold(text, &unit);
    for (size_t i = 0; unit != text && number >= 0 && i < HT_COUNT(units); i++) {
        if (strcasecmp(unit + strspn(unit, " "), units[i].name) == 0) {
            long double ns =
                number >= FIRST_INSTANT ? number : start_ns + number * units[i].ns + 0.49L;

            *time = ns < (long double)UINT64_MAX ? (uint64_t)ns : UINT64_MAX;
            return true;
        }
    }
    return HT_FAIL("--%s cannot be '%s'; write it like 1.5s or 20ms, or as a time_ns", option,
                   text);
}

bool ht_window_parse(const char *from, const char *to, uint64_t start_ns, uint64_t *from_ns,
                     uint64_t *to_ns)
{
    return parse_time("from", from, start_ns, from_ns) && parse_time("to", to, start_ns, to_ns) &&
           (*from_ns <= *to_ns || HT_FAIL("--from is later than --to"));
}
