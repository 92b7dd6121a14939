/* Counting the bytes that cursors read, against the size of the trace's files. */
#include "reader/progress.h"

#include "session/clock.h"
#include "session/ring.h"
#include "util/table.h"
#include "util/terminal.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE HT_SECOND
#define INTERVAL (100 * HT_MILLISECOND)
#define ERASE "\r\033[K"

static _Atomic bool enabled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    const struct ht_trace *trace;
    uint64_t done, size; /* the size is found only if it is to be shown */
    unsigned pass;
    uint64_t due_ns;
    bool shown;
    bool shares_screen; /* with what is written to stdout */
} progress;

static void erase(void)
{
    if (progress.shown)
        dprintf(STDERR_FILENO, ERASE);
    progress.shown = false;
}

/* Results that flow to the screen, or to a pager that has it, are progress enough. */
static void make_way(int fd)
{
    if (!enabled || !(fd == STDERR_FILENO || (fd == STDOUT_FILENO && progress.shares_screen)))
        return;
    pthread_mutex_lock(&lock);
    erase();
    if (fd == STDOUT_FILENO)
        enabled = false;
    pthread_mutex_unlock(&lock);
}

void ht_progress_begin(void)
{
    struct stat output;

    progress.trace = NULL;
    progress.due_ns = ht_monotonic_ns() + PATIENCE;
    progress.shares_screen = fstat(STDOUT_FILENO, &output) < 0 || isatty(STDOUT_FILENO) ||
                             S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode);
    enabled = ht_is_terminal(STDERR_FILENO);
    if (enabled)
        ht_before_writing = make_way;
}

void ht_progress_end(void)
{
    make_way(STDERR_FILENO);
    enabled = false;
}

static uint64_t size_of(const struct ht_trace *trace)
{
    char path[PATH_MAX];
    struct stat status;
    uint64_t size = 0;

    HT_EACH (stream, trace->streams) {
        HT_EACH (segment, stream->segments) {
            if (stat(ht_segment_path(path, stream->host->folder, stream->number, *segment),
                     &status) == 0)
                size += (uint64_t)status.st_size;
        }
    }
    return size;
}

static void draw(void)
{
    char pass[32] = "";

    /* A job in the background leaves the terminal to the one in front. */
    pid_t front = tcgetpgrp(STDERR_FILENO);
    if (front > 0 && front != getpgrp())
        return;

    if (!progress.size)
        progress.size = size_of(progress.trace);

    /* A live trace has more than its files held. */
    uint64_t size = HT_MAX(progress.size, progress.done);
    if (progress.pass > 1)
        snprintf(pass, sizeof pass, ", pass %u", progress.pass);
    dprintf(STDERR_FILENO, ERASE "hetrace: read %u%% of %s%s",
            (unsigned)(100 * progress.done / HT_MAX(size, 1U)), ht_size(size).text, pass);
    progress.shown = true;
}

static void follow(const struct ht_trace *trace)
{
    if (trace != progress.trace)
        progress.done = progress.size = progress.pass = 0;
    progress.trace = trace;
}

/* Every pass over a trace begins with its first stream. */
void ht_progress_open(const struct ht_trace *trace, const struct ht_stream *stream)
{
    if (!enabled || stream != trace->streams.items)
        return;
    pthread_mutex_lock(&lock);
    follow(trace);
    if (progress.pass++)
        progress.done = 0;
    pthread_mutex_unlock(&lock);
}

void ht_progress_add(const struct ht_trace *trace, uint64_t bytes)
{
    if (!enabled)
        return;
    pthread_mutex_lock(&lock);
    follow(trace);
    progress.done += bytes;
    if (enabled && ht_monotonic_ns() >= progress.due_ns) {
        draw();
        progress.due_ns = ht_monotonic_ns() + INTERVAL;
    }
    pthread_mutex_unlock(&lock);
}
