/* `hetrace advise`. */
#include "analysis/advise/advise.h"

#include "cli/command.h"

#include <unistd.h>

enum { FORMAT, ALL };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "text|json", "The default is text", 0, false},
    [ALL] = {"all", NULL, "Also show what costs too little to matter", 0, false},
};

static int run(const struct ht_arguments *arguments)
{
    static const char *const formats[] = {"text", "json"};
    int json = ht_option_choice("format", arguments->values[FORMAT], formats, HT_COUNT(formats), 0);
    struct ht_trace *trace = json >= 0 ? ht_trace_open(arguments->trace) : NULL;
    struct ht_advice advice;
    struct ht_out out;

    if (!trace)
        return HT_EXIT_USAGE;
    ht_advise(&advice, trace, arguments->values[ALL]);
    ht_out_open(&out, STDOUT_FILENO);
    (json ? ht_advice_write_json : ht_advice_write_text)(&advice, &out);
    ht_advice_free(&advice);
    ht_trace_close(trace);
    return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "advise",
    .usage = "advise DIR [OPTIONS]",
    .summary = "Say where time was wasted, and what to try",
    .example = "advise run1",
    .place = 57,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
