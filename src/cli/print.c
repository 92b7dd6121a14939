/* `hetrace print`. */
#include "analysis/print.h"

#include "cli/command.h"

#include <strings.h>
#include <unistd.h>

/* No run lasts this long, and no trace began this soon after 1970. */
#define FIRST_INSTANT UINT64_C(100000000000000000)

enum { FORMAT, FROM, TO, ALL, RAW };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "FORM", "text (the default) or jsonl", 0, false},
    [FROM] = {"from", "TIME", "Start here: 1.5s or 20ms into the run, or a time_ns", 0, false},
    [TO] = {"to", "TIME", "Stop here", 0, false},
    [ALL] = {"all", NULL, "In text, also show call sites and bookkeeping", 0, false},
    [RAW] = {"raw", NULL, "Show numbers as they are stored, not by name", 0, false},
};

static const char *const formats[] = {"text", "jsonl"};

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

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    int format = ht_option_choice("format", values[FORMAT], formats, HT_COUNT(formats), 0);
    struct ht_print_options wanted = {{format == 1, values[RAW]}, values[ALL], 0, UINT64_MAX};
    struct ht_trace *trace = format < 0 ? NULL : ht_trace_open(arguments->trace);
    bool ok = trace && parse_time("from", values[FROM], trace->start_ns, &wanted.from_ns) &&
              parse_time("to", values[TO], trace->start_ns, &wanted.to_ns) &&
              (wanted.from_ns <= wanted.to_ns || HT_FAIL("--from is later than --to"));

    if (ok) {
        struct ht_out out;

        ht_out_open(&out, STDOUT_FILENO);
        ht_print(trace, &wanted, &out);
        ok = ht_out_finish(&out);
    }
    if (trace)
        ht_trace_close(trace);
    return ok ? 0 : HT_EXIT_USAGE;
}

const struct ht_command ht_print_command = {
    .name = "print",
    .usage = "print DIR [OPTIONS]",
    .summary = "List every call with its arguments, in the order of time",
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
