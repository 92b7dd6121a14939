/* `hetrace ctl`. */
#include "cli/command.h"
#include "launch/requests.h"
#include "session/clock.h"
#include "session/job.h"
#include "session/switch.h"
#include "session/switch_log.h"
#include "util/escape.h"
#include "util/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE (10 * HT_SECOND)

enum action { INIT, START, STOP, STATUS };

static const char *const actions[] = {"init", "start", "stop", "status"};
static const char *const formats[] = {"text", "json"};

static const struct ht_option options[] = {
    {"format", "text|json", "Of status; the default is text", 0, false},
};

static void answer(const struct ht_session *session, const char *action, struct ht_out *out)
{
    struct ht_session_page *page = session->page;
    bool starts = strcmp(action, actions[START]) == 0;
    char path[PATH_MAX];

    if (starts || strcmp(action, actions[STOP]) == 0) {
        ht_switch_set(page, starts);
        ht_switch_log_add(ht_switch_log_path(path, session->folder), page, 0, 0, starts);
    }
    ht_out_format(out, "%" PRIu32 " %" PRIu32 " %" PRIu64, page->switches[0], page->processes,
                  page->lost);
}

static const struct ht_service service = {"ctl", answer};
HT_REGISTER(services, service);

struct outcome {
    struct ht_out *out; /* NULL unless the status is wanted */
    bool json;
    size_t hosts, answered, silent;
};

static void write_status(const struct outcome *outcome, const struct ht_answer *answer)
{
    struct ht_out *out = outcome->out;
    char *rest = "";
    bool on = answer->text && strtoul(answer->text, &rest, 10);
    unsigned long processes = strtoul(rest, &rest, 10), lost = strtoul(rest, NULL, 10);
    const char *state = answer->text                      ? (on ? "tracing" : "stopped")
                        : answer->state == HT_HOST_SILENT ? "silent"
                                                          : "finished";

    if (outcome->json) {
        ht_out_text(out, outcome->hosts ? ",{\"host\":" : "{\"schema\":1,\"hosts\":[{\"host\":");
        ht_out_json(out, answer->host, strlen(answer->host));
        ht_out_format(out, ",\"state\":\"%s\"", state);
        if (answer->text)
            ht_out_format(out, ",\"processes\":%lu,\"lost_events\":%lu}", processes, lost);
        else
            ht_out_text(out, ",\"processes\":null,\"lost_events\":null}");
        return;
    }
    ht_out_visible(out, answer->host, strlen(answer->host));
    ht_out_format(out, ": %s", state);
    if (answer->text)
        ht_out_format(out, "; %lu process%s so far, %lu events lost", processes,
                      processes == 1 ? "" : "es", lost);
    ht_out_char(out, '\n');
}

static void take(const struct ht_answer *answer, void *context)
{
    struct outcome *outcome = context;

    if (outcome->out)
        write_status(outcome, answer);
    else if (answer->state == HT_HOST_SILENT)
        ht_report("%s does not answer: it is down, or runs no hetrace launcher", answer->host);
    outcome->hosts++;
    outcome->answered += answer->state == HT_HOST_ANSWERED;
    outcome->silent += answer->state == HT_HOST_SILENT;
}

/* Inside a traced job, the job's own. */
static const char *trace_of(const struct ht_arguments *arguments)
{
    const char *session = getenv(HT_SESSION_VARIABLE);

    if (arguments->second)
        return arguments->second;
    if (session && strchr(session, ':') && strchr(session, ':')[1])
        return strchr(session, ':') + 1;
    ht_report("no trace was given, and this is not part of a traced job");
    return NULL;
}

static int run(const struct ht_arguments *arguments)
{
    int action = ht_word_choice("the action", arguments->trace, actions, HT_COUNT(actions), 0);
    int format = ht_option_choice("format", arguments->values[0], formats, HT_COUNT(formats), 0);
    const char *trace = action < 0 || format < 0 ? NULL : trace_of(arguments);
    uint64_t deadline = ht_monotonic_ns() + PATIENCE;
    struct ht_out out;
    struct outcome outcome = {.out = action == STATUS ? &out : NULL, .json = format == 1};

    if (!trace)
        return HT_EXIT_USAGE;
    while (action == INIT && !ht_job_has_host(trace) && ht_monotonic_ns() < deadline)
        ht_sleep(10 * HT_MILLISECOND);
    if ((action == START || action == STOP) && ht_job_is_running(trace))
        ht_switch_remember(trace, action == START);
    ht_out_open(&out, STDOUT_FILENO);
    if (!ht_request(trace, &service, actions[action], PATIENCE, take, &outcome))
        return HT_EXIT_USAGE;
    if (outcome.out && outcome.json)
        ht_out_text(&out, "]}\n");
    if (action != STATUS && !outcome.answered && !outcome.silent) {
        ht_report("the run in %s is over", trace);
        return HT_EXIT_USAGE;
    }
    return ht_out_finish(&out) && !outcome.silent ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "ctl",
    .usage = "ctl init|start|stop|status [DIR]",
    .summary = "Start or stop the tracing of a whole running job",
    .example = "ctl start run1",
    .place = 110,
    .operand = HT_OPERAND_PAIR,
    .options = options,
    .option_count = HT_COUNT(options),
    .run = run,
};
HT_REGISTER(commands, command);
