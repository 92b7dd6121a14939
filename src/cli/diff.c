/* `hetrace diff`. */
#include "analysis/diff.h"

#include "cli/command.h"
#include "cli/counts.h"
#include "session/text.h"

#include <math.h>
#include <unistd.h>

enum { FORMAT, FAIL_ABOVE, API, TOP };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "table|json", "The default is table", 0, false},
    [FAIL_ABOVE] = {"fail-above", "PERCENT",
                    "Exit with 1 if the run's or a row's time grew by more, and by 10 ms", 0,
                    false},
    [API] = {"api", "LIST", "Only these APIs", 0, true},
    [TOP] = {"top", "N", "Only the N largest changes of each section", 0, false},
};

static const char *const formats[] = {"table", "json"};

static bool parse_limit(const char *text, struct ht_diff_options *wanted)
{
    char *end;

    if (!text)
        return true;
    wanted->has_limit = true;
    wanted->limit = strtod(text, &end);

    bool is_number = end != text && isfinite(wanted->limit) && !signbit(wanted->limit);
    end += strspn(end, " ");
    return (is_number && !end[*end == '%']) ||
           HT_FAIL("--fail-above cannot be '%s'; use a percentage such as 10 or 2.5%%", text);
}

static bool has_api(const struct ht_tally *tally, const char *name, size_t length)
{
    for (uint32_t kind = 0; kind < tally->rows.kinds.keys.count; kind++) {
        if (ht_item_is(name, length, ht_rows_kind(&tally->rows, kind)->api))
            return true;
    }
    return false;
}

/* A gate on a misspelt API would pass for ever. */
static bool check_apis(const struct ht_diff *diff, const char *list)
{
    const char *item;
    size_t length;

    while (list && ht_next_item(&list, &item, &length)) {
        if (!ht_item_is(item, length, "all") && !has_api(diff->before, item, length) &&
            !has_api(diff->after, item, length))
            return HT_FAIL("--api: neither run has calls of '%.*s'", (int)length, item);
    }
    return true;
}

static int compare(struct ht_trace *traces[2], const struct ht_diff_options *wanted,
                   const char *apis, bool json)
{
    struct ht_tally tallies[2];
    struct ht_diff diff;
    struct ht_out out;
    int status = HT_EXIT_USAGE;

    for (size_t i = 0; i < 2; i++)
        ht_tally_compute(&tallies[i], traces[i],
                         &(struct ht_tally_options){.apis = apis, .ignore_python_places = true});
    ht_diff_compute(&diff, &tallies[0], &tallies[1], wanted);
    if (check_apis(&diff, apis)) {
        ht_out_open(&out, STDOUT_FILENO);
        (json ? ht_diff_write_json : ht_diff_write_table)(&diff, &out);
        if (ht_out_finish(&out))
            status = diff.over_limit || diff.elapsed_over_limit || diff.ended_worse;
        ht_diff_report(&diff);
    }
    ht_diff_free(&diff);
    for (size_t i = 0; i < 2; i++)
        ht_tally_free(&tallies[i]);
    return status;
}

/* A gate on some APIs is not on the whole run, whose start-up varies most. */
static bool narrows_apis(const char *list)
{
    const char *item;
    size_t length;

    while (list && ht_next_item(&list, &item, &length)) {
        if (ht_item_is(item, length, "all"))
            return false;
    }
    return list != NULL;
}

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    struct ht_diff_options wanted = {.rows_only = narrows_apis(values[API])};
    struct ht_trace *traces[2] = {NULL, NULL};
    int format = ht_option_choice("format", values[FORMAT], formats, HT_COUNT(formats), 0);
    int status = HT_EXIT_USAGE;

    if (!arguments->second)
        ht_report("diff needs two traces; usage: hetrace diff BEFORE AFTER [OPTIONS]");
    else if (format >= 0 && parse_limit(values[FAIL_ABOVE], &wanted) &&
             ht_option_count("top", values[TOP], &wanted.top))
        traces[0] = ht_trace_open_unaligned(arguments->trace);
    wanted.for_table = format == 0;
    if (traces[0])
        traces[1] = ht_trace_open_unaligned(arguments->second);
    if (traces[1])
        status = compare(traces, &wanted, values[API], format == 1);
    for (size_t i = 0; i < 2 && traces[i]; i++)
        ht_trace_close(traces[i]);
    return status;
}

static const struct ht_command command = {
    .name = "diff",
    .usage = "diff BEFORE AFTER [OPTIONS]",
    .summary = "Compare two runs, with the largest change first",
    .example = "diff run1 run2 --fail-above 10",
    .place = 88,
    .operand = HT_OPERAND_PAIR,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
