/* `hetrace tally`. */
#include "analysis/tally.h"

#include "cli/command.h"
#include "cli/counts.h"
#include "session/config.h"
#include "session/text.h"

#include <unistd.h>

enum { FORMAT, BY, API, TOP };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "table|json|csv", "The default is table", 0, false},
    [BY] = {"by", "rank|process|thread|device|range|line",
            "A tally for each; a range is a marker's, and a line the source's", 0, false},
    [API] = {"api", "LIST", "Only these APIs", 0, true},
    [TOP] = {"top", "N", "Only the N largest rows of each section", 0, false},
};

static const char *const formats[] = {"table", "json", "csv"};
static void (*const writers[])(const struct ht_tally *, struct ht_out *) = {
    ht_tally_write_table, ht_tally_write_json, ht_tally_write_csv};

static bool trace_has_api(const struct ht_trace *trace, const char *name, size_t length)
{
    HT_EACH (schema, trace->schemas) {
        HT_EACH (class, (*schema)->classes) {
            if (ht_item_is(name, length, (*class)->api))
                return true;
        }
    }
    return false;
}

/* A trace from a later build may hold APIs that this one cannot record. */
static bool check_apis(const struct ht_trace *trace, const char *list)
{
    char problem[HT_CONFIG_PROBLEM], name[PATH_MAX];
    const char *item;
    size_t length;
    uint64_t apis;

    while (list && ht_next_item(&list, &item, &length)) {
        if (!trace_has_api(trace, item, length) &&
            !ht_config_parse_apis(ht_path(name, "%.*s", (int)length, item), &apis, problem))
            return HT_FAIL("%s", problem);
    }
    return true;
}

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    struct ht_tally_options wanted = {.apis = values[API]};
    int format = ht_option_choice("format", values[FORMAT], formats, HT_COUNT(formats), 0);
    int by =
        format < 0 ? -1 : ht_option_choice("by", values[BY], ht_by_names, HT_COUNT(ht_by_names), 0);
    struct ht_trace *trace = by >= 0 && ht_option_count("top", values[TOP], &wanted.top)
                                 ? ht_trace_open(arguments->trace)
                                 : NULL;
    bool ok = trace && check_apis(trace, values[API]);

    if (ok) {
        struct ht_tally tally;
        struct ht_out out;

        wanted.by = (enum ht_by)by;
        ht_tally_compute(&tally, trace, &wanted);
        ht_out_open(&out, STDOUT_FILENO);
        writers[format](&tally, &out);
        ok = ht_out_finish(&out);
        ht_tally_free(&tally);
    }
    if (trace)
        ht_trace_close(trace);
    return ok ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "tally",
    .usage = "tally DIR [OPTIONS]",
    .summary = "Show where the time and the bytes went",
    .example = "tally run1 --by rank --top 10",
    .place = 20,
    .operand = HT_OPERAND_TRACE,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
