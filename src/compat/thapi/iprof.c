/*
 * `hetrace iprof`: `record` and then an analysis, as THAPI's launcher does. Both run in this
 * process, so the program has the same parent and signals as under `hetrace record`.
 */
#include "cli/command.h"
#include "compat/thapi/iprof_options.h"
#include "reader/progress.h"
#include "session/job.h"
#include "session/sys.h"
#include "session/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

HT_REGISTRY(commands);

static int run_command(const char *name, char **words)
{
    const struct ht_command *command;

    HT_EACH_REGISTERED (command, commands) {
        if (strcmp(command->name, name) == 0)
            return ht_command_run(command, words);
    }
    ht_report("this build has no `%s`", name);
    return HT_EXIT_USAGE;
}

static char *traces_home(struct ht_iprof *iprof)
{
    const char *home = getenv("THAPI_HOME");

    home = home && home[0] ? home : getenv("HOME");
    return ht_iprof_text(iprof, "%s/thapi-traces", home && home[0] ? home : ".");
}

struct newest {
    struct ht_iprof *iprof;
    char *path;
    struct timespec time;
};

static void keep_newer(const char *home, const char *name, void *context)
{
    struct newest *newest = context;
    char path[PATH_MAX];
    struct stat status;

    if (!ht_starts_with(name, "thapi") || stat(ht_path(path, "%s/%s", home, name), &status) < 0 ||
        2 * HT_ORDER(status.st_mtim.tv_sec, newest->time.tv_sec) +
                HT_ORDER(status.st_mtim.tv_nsec, newest->time.tv_nsec) <
            0)
        return;
    newest->path = ht_iprof_text(newest->iprof, "%s", path);
    newest->time = status.st_mtim;
}

static char *newest_trace(struct ht_iprof *iprof)
{
    struct newest newest = {.iprof = iprof};

    ht_list(traces_home(iprof), keep_newer, &newest);
    if (!newest.path)
        ht_report("there is no trace in %s to replay", traces_home(iprof));
    return newest.path;
}

/* Makes an empty folder that is named for this moment, and is ours alone. NULL if it cannot. */
static char *dated_folder(struct ht_iprof *iprof)
{
    char date[32];
    time_t now = time(NULL);

    strftime(date, sizeof date, "%F--%Hh%Mm%Ss", localtime(&now));
    ht_mkdir(traces_home(iprof));
    for (int attempt = 0;; attempt++) {
        char *path = ht_iprof_text(iprof, attempt ? "%s/thapi--%s-%d" : "%s/thapi--%s",
                                   traces_home(iprof), date, attempt);
        int error = ht_mkdir(path);

        if (error != -EEXIST)
            return error ? NULL : path;
    }
}

/* Of a job's ranks, one that finds the trace finished gets it, under its last name. Else NULL. */
static char *claim_analysis(struct ht_iprof *iprof, char *trace, bool needs_name)
{
    char path[PATH_MAX];

    if (!ht_exists(ht_path(path, "%s/.finished", trace)))
        return NULL;

    /* Where not even this can be written, two tallies are better than none. */
    int claim = ht_open(ht_path(path, "%s/.analysed", trace), O_WRONLY | O_CREAT | O_EXCL);
    if (claim == -EEXIST || claim == -ENOENT)
        return NULL;
    if (claim >= 0)
        close(claim);

    char *dated = needs_name ? dated_folder(iprof) : NULL;
    return dated && ht_rename(trace, dated) == 0 ? dated : trace;
}

/* Sets `trace` if this process is to analyse it. */
static int record(struct ht_iprof *iprof, const struct ht_job *job, char **trace)
{
    char *dated = iprof->trace_output || job->size > 1 ? NULL : dated_folder(iprof);
    char *output = iprof->trace_output ? iprof->trace_output : dated;
    char path[PATH_MAX];
    bool needs_name = !output;
    ht_words *words = &iprof->recording;

    /* Ranks do not agree on the time, but do on their job. */
    if (!output)
        output = ht_iprof_text(iprof, "%s/thapi--%016" PRIx64, traces_home(iprof), job->id);

    bool finished_before = ht_exists(ht_path(path, "%s/.finished", output));
    HT_PUSH(*words, ht_iprof_text(iprof, "--output=%s", output));
    HT_PUSH(*words, "--");
    HT_EACH (word, iprof->program)
        HT_PUSH(*words, *word);
    HT_PUSH(*words, NULL);

    /* `record` lets go of stdout, which the analysis needs. */
    int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int status = run_command("record", words->items);
    if (out >= 0) {
        dup2(out, STDOUT_FILENO);
        close(out);
    }
    if (dated)
        rmdir(dated);
    *trace = finished_before ? NULL : claim_analysis(iprof, output, needs_name);
    if (*trace)
        ht_report("the trace is in %s", *trace);
    return status;
}

static int tally(struct ht_iprof *iprof, char *trace)
{
    char *words[6], **end = words;

    *end++ = iprof->json ? "--format=json" : "--format=table";
    if (iprof->extended)
        *end++ = "--by=thread";
    if (iprof->apis)
        *end++ = ht_iprof_text(iprof, "--api=%s", iprof->apis);
    memcpy(end, (char *[]){"--", trace, NULL}, 3 * sizeof *end);
    return run_command("tally", words);
}

/* iprof writes Perfetto's format under any name, and `timeline` goes by the name. */
static int timeline(struct ht_iprof *iprof, char *trace)
{
    bool named = ht_has_extension(iprof->timeline, ".pftrace");
    char *draft = ht_iprof_text(iprof, named ? "%s" : "%s.%d.pftrace", iprof->timeline, getpid());
    int status = run_command("timeline", (char *[]){"--output", draft, "--", trace, NULL});

    if (!status && !named && rename(draft, iprof->timeline) < 0) {
        ht_report("cannot rename %s to %s: %s", draft, iprof->timeline, strerror(errno));
        return HT_EXIT_USAGE;
    }
    if (!status)
        ht_report("the timeline is in %s, for ui.perfetto.dev", iprof->timeline);
    return status;
}

static int analyse(struct ht_iprof *iprof, char *trace)
{
    int status = iprof->timeline ? timeline(iprof, trace) : 0;

    if (iprof->apis && iprof->replays && (iprof->prints || iprof->timeline))
        ht_report("iprof's --backends cannot be honoured: in a replay it filters only the tally");
    if (status || (iprof->timeline && !iprof->prints))
        return status;
    if (iprof->analysis_output) {
        int fd = ht_open(iprof->analysis_output, O_WRONLY | O_CREAT | O_TRUNC);

        if (fd < 0) {
            ht_report("cannot write %s: %s", iprof->analysis_output, strerror(-fd));
            return HT_EXIT_USAGE;
        }
        dup2(fd, STDOUT_FILENO);
    }
    return iprof->prints ? run_command("print", (char *[]){"--", trace, NULL})
                         : tally(iprof, trace);
}

static int run(const struct ht_arguments *arguments)
{
    struct ht_job job = ht_job_identify();
    struct ht_iprof iprof;
    enum ht_iprof_parsed parsed = ht_iprof_parse(&iprof, arguments->program, job.rank > 0);
    int status = parsed == HT_IPROF_REFUSED ? HT_EXIT_CANNOT_START : 0;
    char *trace = NULL;

    if (parsed == HT_IPROF_RUN && !iprof.replays)
        status = record(&iprof, &job, &trace);
    else if (parsed == HT_IPROF_RUN && job.rank <= 0)
        status = (trace = iprof.replay ? iprof.replay : newest_trace(&iprof)) ? 0 : HT_EXIT_USAGE;

    ht_survive_closed_pipe();
    ht_progress_begin();

    int analysed = trace && !iprof.no_analysis ? analyse(&iprof, trace) : 0;
    ht_iprof_free(&iprof);
    return status ? status : analysed;
}

static const struct ht_command command = {
    .name = "iprof",
    .usage = "iprof -- IPROF_ARGUMENTS...",
    .summary = "Record and analyse with the options of THAPI's iprof",
    .example = "iprof -- -m minimal -l -- ./app input.txt",
    .place = 200,
    .operand = HT_OPERAND_PROGRAM,
    .run = run,
};
HT_REGISTER(commands, command);
