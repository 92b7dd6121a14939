/* `hetrace report`. */
#include "analysis/report/report.h"

#include "cli/command.h"
#include "session/text.h"
#include "util/output.h"

static const struct ht_option options[] = {
    {"output", "FILE", "X.html, or - for stdout", 'o', false},
};

static bool check_name(const char *path)
{
    if (!path)
        return HT_FAIL("report needs a file to write: -o FILE.html");
    return strcmp(path, "-") == 0 || ht_has_extension(path, ".html") ||
           ht_has_extension(path, ".htm") ||
           HT_FAIL("a browser would not open %s as a page; end its name in .html", path);
}

static bool write_file(struct ht_trace *trace, const char *name, const char *path)
{
    struct ht_out out;

    if (!ht_output_open(&out, path))
        return false;
    ht_page_write(trace, name, &out);
    return ht_output_close(&out, path);
}

static int run(const struct ht_arguments *arguments)
{
    const char *path = arguments->values[0];
    struct ht_trace *trace;

    if (!check_name(path))
        return HT_EXIT_USAGE;
    ht_page_hear_warnings();
    if (!(trace = ht_trace_open(arguments->trace)))
        return HT_EXIT_USAGE;

    bool ok = write_file(trace, arguments->trace, path);
    ht_trace_close(trace);
    return ok ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "report",
    .usage = "report DIR -o FILE.html",
    .summary = "Write one page on the whole run, to read offline or to mail",
    .example = "report run1 -o run1.html",
    .place = 85,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
