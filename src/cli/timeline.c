/* `hetrace timeline`. */
#include "analysis/timeline/timeline.h"

#include "cli/command.h"
#include "cli/times.h"

enum { OUTPUT, FROM, TO };

static const struct ht_option options[] = {
    [OUTPUT] = {"output", "FILE", "X.pftrace (Perfetto's protobuf) or X.json (Chrome's)", 'o',
                false},
    [FROM] = {"from", "TIME", "Start here: 1.5s or 20ms into the run, or a time_ns", 0, false},
    [TO] = {"to", "TIME", "Stop here", 0, false},
};

static bool choose_format(const char *path, enum ht_timeline_format *format)
{
    if (!path)
        return HT_FAIL("timeline needs a file to write: -o FILE.pftrace or -o FILE.json");
    return ht_timeline_format_of(path, format) ||
           HT_FAIL("cannot tell a format from the name %s; end it in .pftrace or .json", path);
}

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    struct ht_timeline_options wanted = {.to_ns = UINT64_MAX};
    struct ht_trace *trace =
        choose_format(values[OUTPUT], &wanted.format) ? ht_trace_open(arguments->trace) : NULL;
    bool ok = trace &&
              ht_window_parse(values[FROM], values[TO], trace->start_ns, &wanted.from_ns,
                              &wanted.to_ns) &&
              ht_timeline_write(trace, &wanted, values[OUTPUT]);

    if (trace)
        ht_trace_close(trace);
    return ok ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "timeline",
    .usage = "timeline DIR -o FILE [OPTIONS]",
    .summary = "Draw the run, for ui.perfetto.dev or chrome://tracing",
    .example = "timeline run1 -o run1.pftrace --from 1.5s --to 2s",
    .place = 40,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
