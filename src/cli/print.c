/* `hetrace print`. */
#include "analysis/print.h"

#include "cli/command.h"
#include "cli/times.h"

#include <unistd.h>

enum { FORMAT, FROM, TO, ALL, RAW };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "text|jsonl", "The default is text", 0, false},
    [FROM] = {"from", "TIME", "Start here: 1.5s or 20ms into the run, or a time_ns", 0, false},
    [TO] = {"to", "TIME", "Stop here", 0, false},
    [ALL] = {"all", NULL, "In text, also show call sites and bookkeeping", 0, false},
    [RAW] = {"raw", NULL, "Show numbers as they are stored, not by name", 0, false},
};

static const char *const formats[] = {"text", "jsonl"};

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    int format = ht_option_choice("format", values[FORMAT], formats, HT_COUNT(formats), 0);
    struct ht_print_options wanted = {
        {.json = format == 1, .raw = values[RAW]}, values[ALL], 0, UINT64_MAX};
    struct ht_trace *trace = format < 0 ? NULL : ht_trace_open(arguments->trace);
    bool ok = trace && ht_window_parse(values[FROM], values[TO], trace->start_ns, &wanted.from_ns,
                                       &wanted.to_ns);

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

static const struct ht_command command = {
    .name = "print",
    .usage = "print DIR [OPTIONS]",
    .summary = "List every call with its arguments, in the order of time",
    .example = "print run1 --from 1.5s --to 2s",
    .place = 30,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
