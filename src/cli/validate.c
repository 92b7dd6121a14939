/* `hetrace validate`, and `hetrace rules`, which lists what it looks for. */
#include "analysis/validate/suppressions.h"
#include "cli/command.h"

#include <unistd.h>

enum { FORMAT, SUPPRESS };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "text|json", "The default is text", 0, false},
    [SUPPRESS] = {"suppressions", "FILE", "Leave out what its lines match: RULE [PLACE]", 0, true},
};

static const char *const formats[] = {"text", "json"};

static int format_of(const struct ht_arguments *arguments)
{
    return ht_option_choice("format", arguments->values[FORMAT], formats, HT_COUNT(formats), 0);
}

/* Repeats of the option come joined by commas, which a file's own name may hold too. */
static bool read_suppressions(ht_suppressions *suppressions, char *paths)
{
    while (paths) {
        const char *path = strsep(&paths, access(paths, F_OK) == 0 ? "" : ",");

        if (!ht_suppressions_read(suppressions, path))
            return false;
    }
    return true;
}

static int validate(struct ht_trace *trace, ht_suppressions *suppressions, bool json)
{
    struct ht_validation validation;
    struct ht_out out;

    ht_validate(&validation, trace);
    ht_suppressions_apply(suppressions, &validation);
    ht_out_open(&out, STDOUT_FILENO);
    (json ? ht_validation_write_json : ht_validation_write_text)(&validation, &out);

    int status = ht_findings_count(&validation.findings, HT_SEVERITY_ERROR) > 0;
    ht_validation_free(&validation);
    return ht_out_finish(&out) ? status : HT_EXIT_USAGE;
}

static int run(const struct ht_arguments *arguments)
{
    ht_suppressions suppressions = {0};
    int format = format_of(arguments), status = HT_EXIT_USAGE;
    struct ht_trace *trace =
        format >= 0 && read_suppressions(&suppressions, arguments->values[SUPPRESS])
            ? ht_trace_open(arguments->trace)
            : NULL;

    if (trace) {
        status = validate(trace, &suppressions, format);
        ht_trace_close(trace);
    }
    ht_suppressions_free(&suppressions);
    return status;
}

static int list_rules(const struct ht_arguments *arguments)
{
    int format = format_of(arguments);
    struct ht_out out;

    if (format < 0)
        return HT_EXIT_USAGE;
    ht_out_open(&out, STDOUT_FILENO);
    (format ? ht_rules_write_json : ht_rules_write_text)(&out);
    return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "validate",
    .usage = "validate DIR [OPTIONS]",
    .summary = "Find leaks, stale handles, bad copies and unmatched messages",
    .example = "validate run1 --suppressions known.txt",
    .place = 50,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);

static const struct ht_command rules_command = {
    .name = "rules",
    .usage = "rules [OPTIONS]",
    .summary = "List the rules that validate applies",
    .example = "rules --format json",
    .place = 51,
    .operand = HT_OPERAND_NONE,
    .options = options,
    .option_count = FORMAT + 1,
    .run = list_rules,
};
HT_REGISTER(commands, rules_command);
