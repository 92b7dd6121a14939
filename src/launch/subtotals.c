/*
 * With no -o, only the tally is wanted, so a long run's segments are tallied and deleted as it
 * goes. One helper does that for a host. It has the program's priority, as threads may wait for it.
 */
#include "analysis/tally_subtotal.h"
#include "launch/child.h"
#include "launch/companion.h"
#include "util/workers.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the trace, so that deputies know. The helper's lock has the same name, in the spool. */
#define MARK ".subtotals"

/* A run that stays under this many segments is never disturbed. */
#define LEAST_BACKLOG (HT_MOST_BACKLOG / 4)
#define SEGMENTS_AT_ONCE 16U
#define PAUSE (20 * HT_MILLISECOND)

/* A pass can fail by chance, as when the program takes up another API just as it begins. */
#define MOST_FAILED_PASSES 5

struct pass {
    struct ht_session_page *page;
    struct ht_trace *trace;
    _Atomic bool failed;
};

/* Packets are written in order, so every segment but the newest is whole. */
static size_t whole_segments(const struct ht_stream *stream)
{
    return stream->segments.count - (stream->segments.count > 0);
}

static bool settle(struct pass *pass, const struct ht_stream *stream, size_t first, size_t count)
{
    struct ht_stream part = {stream->host, stream->number,
                             .segments = {stream->segments.items + first, count, count}};
    char path[PATH_MAX];

    if (!ht_subtotal_extend(pass->trace, &part))
        return false;
    HT_EACH (segment, part.segments)
        ht_unlink(ht_segment_path(path, stream->host->folder, stream->number, *segment));
    pass->page->backlog -= (int32_t)count;
    pass->page->progress++;
    return true;
}

static void settle_stream(void *context, size_t index, size_t worker)
{
    struct pass *pass = context;
    const struct ht_stream *stream = &pass->trace->streams.items[index];
    size_t whole = whole_segments(stream), done = 0;

    (void)worker;
    while (done < whole && settle(pass, stream, done, HT_MIN(whole - done, SEGMENTS_AT_ONCE)))
        done += SEGMENTS_AT_ONCE;
    if (done < whole)
        pass->failed = true;
}

static bool make_pass(const struct ht_session *session)
{
    int32_t believed = session->page->backlog, found = 0;
    struct pass pass = {session->page, ht_trace_open_quietly(session->folder), false};
    size_t busy = 0;

    if (!pass.trace)
        return false;
    HT_EACH (stream, pass.trace->streams) {
        found += (int32_t)whole_segments(stream);
        busy += whole_segments(stream) > 0;
    }
    session->page->backlog += found - believed;

    /* Cores are taken from the program only as it gets ahead. */
    size_t lead = (size_t)(found / LEAST_BACKLOG);
    ht_workers_run(ht_workers_for(HT_MIN(busy, lead * lead)), pass.trace->streams.count,
                   settle_stream, &pass);
    ht_trace_close(pass.trace);
    return !pass.failed;
}

static _Noreturn void keep_subtotals(const struct ht_session *session)
{
    char path[PATH_MAX];

    prctl(PR_SET_NAME, "subtotaller");

    /* The helpers of a host's other launchers wait here to take over. */
    int lock = ht_open(ht_path(path, "%s/" MARK, session->spool), O_RDWR | O_CREAT);
    if (flock(lock, LOCK_EX) < 0)
        _exit(0);
    for (int failed = 0; failed < MOST_FAILED_PASSES && session->page->subtotals;) {
        if (failed || session->page->backlog < LEAST_BACKLOG)
            ht_sleep(PAUSE);
        if (session->page->backlog >= LEAST_BACKLOG)
            failed = make_pass(session) ? 0 : failed + 1;
    }
    session->page->subtotals = 0;
    _exit(0);
}

/* These options read the events again, or bound the trace in their own way. */
static bool needs_whole_trace(const struct ht_config *config)
{
    return config->python_calls || config->sample_hz || config->hang_timeout_ns ||
           config->ring_size || config->max_size || config->compress || config->through_lttng;
}

static pid_t helper;

static bool start(const struct ht_config *config, struct ht_meeting *meeting)
{
    char mark[PATH_MAX];

    ht_path(mark, "%s/" MARK, meeting->trace);
    if (meeting->temporary && !needs_whole_trace(config))
        ht_write_file(mark, "", 0, 0);
    if (!meeting->session.spool[0] || !ht_exists(mark))
        return true;
    meeting->session.page->subtotals = 1;
    if ((helper = ht_helper_fork(-1, false)) == 0)
        keep_subtotals(&meeting->session);
    return true;
}

/* A subtotal is replaced whole before its segments go, so the helper may be killed at any time. */
static void stop(const struct ht_config *config, struct ht_meeting *meeting)
{
    (void)config, (void)meeting;
    if (helper > 0 && kill(helper, SIGKILL) == 0)
        waitpid(helper, NULL, 0);
}

static const struct ht_companion companion = {start, stop};
HT_REGISTER(companions, companion);
