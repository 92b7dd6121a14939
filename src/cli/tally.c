/* `hetrace tally`. */
#include "analysis/tally_shares.h"
#include "cli/command.h"
#include "cli/counts.h"
#include "cli/team.h"
#include "session/config.h"
#include "session/text.h"

#include <unistd.h>

enum { FORMAT, BY, API, TOP };

static const struct ht_option options[] = {
    [FORMAT] = {"format", "table|json|csv", "The default is table", 0, false},
    [BY] = {"by", "rank|process|thread|device|range|line",
            "One tally for each of these. range: a marker range; line: a source line", 0, false},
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
        if (trace_has_api(trace, item, length))
            continue;
        if (!ht_config_parse_apis(ht_path(name, "%.*s", (int)length, item), &apis, problem))
            return HT_FAIL("%s", problem);
        if (!ht_item_is(item, length, "all"))
            ht_report("--api '%s' matches no call in this trace", name);
    }
    return true;
}

/* Every other rank waits for a task, which is empty if there is nothing to share. */
static void dismiss(struct ht_team team)
{
    for (int rank = 1; rank < team.size; rank++)
        ht_team_send(rank, "", 0);
}

static void help(struct ht_team team, const struct ht_tally_options *wanted)
{
    size_t size = 0;
    char *task = team.size > 1 ? ht_team_receive(0, &size) : NULL;

    if (size) {
        char *result = ht_share_work(task, wanted, &size);

        ht_team_send(0, result, size);
        free(result);
    }
    free(task);
}

static void compute_together(struct ht_team team, struct ht_tally *tally, struct ht_trace *trace,
                             const struct ht_tally_options *wanted)
{
    struct ht_tally_shares shares;
    size_t size;

    ht_shares_open(&shares, (size_t)team.size, tally, trace, wanted);
    for (int rank = 1; rank < team.size; rank++) {
        char *task = ht_share_task(&shares, (size_t)rank, &size);

        ht_team_send(rank, task, size);
        free(task);
    }
    for (int rank = 0; rank < team.size; rank++) {
        char *result = rank ? ht_team_receive(rank, &size) : NULL;

        /* Rank 0's own share, or that of a rank which cannot see the trace. */
        if (!rank || !size) {
            char *task = ht_share_task(&shares, (size_t)rank, &size);

            free(result);
            result = ht_share_work(task, wanted, &size);
            free(task);
        }
        if (size)
            ht_share_add(&shares, (size_t)rank, trace, result);
        else
            ht_trace_problem(trace, "a part of the trace could not be opened again");
        free(result);
    }
    ht_shares_close(&shares);
    ht_tally_finish(tally, trace);
}

static bool lead(struct ht_team team, const char *path, const struct ht_tally_options *wanted,
                 int format)
{
    struct ht_trace *trace = ht_trace_open_unaligned(path);
    bool ok = trace && check_apis(trace, wanted->apis);

    /* What has been converted or fetched is this process's own. */
    bool shared =
        ok && team.size > 1 && trace->streams.count && !trace->converted && !trace->running;
    if (!shared)
        dismiss(team);
    if (ok) {
        struct ht_tally tally;
        struct ht_out out;

        if (shared)
            compute_together(team, &tally, trace, wanted);
        else
            ht_tally_compute(&tally, trace, wanted);
        ht_out_open(&out, STDOUT_FILENO);
        writers[format](&tally, &out);
        ok = ht_out_finish(&out);
        ht_tally_free(&tally);
    }
    if (trace)
        ht_trace_close(trace);
    return ok;
}

static int run(const struct ht_arguments *arguments)
{
    char *const *values = arguments->values;
    struct ht_tally_options wanted = {.apis = values[API]};
    int format = ht_option_choice("format", values[FORMAT], formats, HT_COUNT(formats), 0);
    int by =
        format < 0 ? -1 : ht_option_choice("by", values[BY], ht_by_names, HT_COUNT(ht_by_names), 0);

    if (by < 0 || !ht_option_count("top", values[TOP], &wanted.top))
        return HT_EXIT_USAGE;
    wanted.by = (enum ht_by)by;

    struct ht_team team = ht_team_form();
    bool ok = team.rank || lead(team, arguments->trace, &wanted, format);
    if (team.rank)
        help(team, &wanted);
    ht_team_disband(team);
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
