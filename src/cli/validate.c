/* `hetrace validate`. */
#include "analysis/validate/validate.h"

#include "cli/command.h"

#include <unistd.h>

enum { FORMAT };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "FORM", "text (the default) or json", 0, false},
};

static const char *const formats[] = {"text", "json"};

static int run(const struct ht_arguments *arguments)
{
    int format =
        ht_option_choice("format", arguments->values[FORMAT], formats, HT_COUNT(formats), 0);
    struct ht_trace *trace = format < 0 ? NULL : ht_trace_open(arguments->trace);
    struct ht_validation validation;
    struct ht_out out;

    if (!trace)
        return HT_EXIT_USAGE;
    ht_validate(&validation, trace);
    ht_out_open(&out, STDOUT_FILENO);
    (format ? ht_validation_write_json : ht_validation_write_text)(&validation, &out);

    int status = ht_findings_count(&validation.findings, HT_SEVERITY_ERROR) > 0;
    ht_validation_free(&validation);
    ht_trace_close(trace);
    return ht_out_finish(&out) ? status : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "validate",
    .usage = "validate DIR [OPTIONS]",
    .summary = "Find misuse of each API: leaks, stale handles, bad copies, unmatched messages",
    .example = "validate run1",
    .place = 50,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
