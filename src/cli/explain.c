/* `hetrace explain`. */
#include "analysis/explain/explain.h"
#include "cli/command.h"

#include <unistd.h>

enum { FORMAT };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "text|json", "The default is text", 0, false},
};

static int run(const struct ht_arguments *arguments)
{
    static const char *const formats[] = {"text", "json"};
    int json = ht_option_choice("format", arguments->values[FORMAT], formats, HT_COUNT(formats), 0);
    struct ht_trace *trace = json >= 0 ? ht_trace_open(arguments->trace) : NULL;
    struct ht_explanation explanation;
    struct ht_out out;

    if (!trace)
        return HT_EXIT_USAGE;
    ht_explain(&explanation, trace);
    ht_out_open(&out, STDOUT_FILENO);
    (json ? ht_explanation_write_json : ht_explanation_write_text)(&explanation, &out);

    int status = ht_findings_count(&explanation.findings, HT_SEVERITY_ERROR) > 0;
    ht_explanation_free(&explanation);
    ht_trace_close(trace);
    return ht_out_finish(&out) ? status : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "explain",
    .usage = "explain DIR [OPTIONS]",
    .summary = "Say why a job hung or crashed; it may still be running",
    .example = "explain run1",
    .place = 55,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
