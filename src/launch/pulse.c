/* A host's sign of life, and waiting for other hosts. */
#include "launch/pulse.h"

#include "session/clock.h"
#include "session/session.h"
#include "session/text.h"
#include "util/memory.h"
#include "util/report.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEAD_AFTER (6 * HT_SECOND)
#define PAUSE (10 * HT_MILLISECOND)

/* Far more than a file server's clock is likely to be behind ours. */
#define RECENT_SECONDS 300

void ht_pulse_beat(const char *folder)
{
    char path[PATH_MAX];
    uint64_t now = ht_monotonic_ns();

    ht_write_file(ht_path(path, "%s/" HT_PULSE_FILE, folder), &now, sizeof now, 0);
}

void ht_pulse_end(const char *folder)
{
    char path[PATH_MAX];

    ht_unlink(ht_path(path, "%s/" HT_PULSE_FILE, folder));
}

bool ht_pulse_is_recent(const char *folder)
{
    char path[PATH_MAX];
    struct stat status;

    return stat(ht_path(path, "%s/" HT_PULSE_FILE, folder), &status) == 0 &&
           time(NULL) - status.st_mtime < RECENT_SECONDS;
}

/* Opening the file anew is what makes NFS look at it again. */
static bool feel(const char *folder, uint64_t *beat)
{
    char path[PATH_MAX];
    int fd = ht_open(ht_path(path, "%s/" HT_PULSE_FILE, folder), O_RDONLY);

    if (fd >= 0) {
        ht_read_at(fd, beat, sizeof *beat, 0);
        ht_close(fd);
    }
    return fd >= 0;
}

static bool is_this_host(const char *folder)
{
    char host[HT_HOST_NAME_SIZE];

    ht_host_name(host);
    return strcmp(host, ht_base_name(folder)) == 0;
}

bool ht_pulse_beats_elsewhere(const char *folder)
{
    uint64_t deadline = ht_monotonic_ns() + DEAD_AFTER, first = 0, beat = 0;

    if (is_this_host(folder) || !ht_pulse_is_recent(folder) || !feel(folder, &first))
        return false;
    while (feel(folder, &beat) && beat == first && ht_monotonic_ns() < deadline)
        ht_sleep(PAUSE);
    return beat != first;
}

/* A host with a spool keeps its page there, so the one in its folder says nothing until the end. */
static bool is_unfinished(const char *folder, uint64_t *beat, uint64_t *launchers)
{
    struct ht_session_page page;
    char path[PATH_MAX];
    struct stat link;
    bool spooled = lstat(ht_path(path, "%s/" HT_SPOOL_LINK, folder), &link) == 0;
    bool beating = feel(folder, beat);

    if (!ht_session_read(folder, &page))
        return false;
    if (page.finished ? beating && spooled && !is_this_host(folder) : spooled || page.launchers)
        return true;
    *launchers += page.launchers;
    return false;
}

struct awaited {
    char *folder;
    uint64_t first_beat;
};

struct roll {
    struct ht_census census;
    HT_VECTOR(struct awaited) awaited;
};

static void call_host(const char *trace, const char *name, void *context)
{
    struct roll *roll = context;
    char folder[PATH_MAX];
    uint64_t beat = 0;

    if (name[0] != '.' &&
        is_unfinished(ht_path(folder, "%s/%s", trace, name), &beat, &roll->census.launchers))
        HT_PUSH(roll->awaited, (struct awaited){ht_format("%s", folder), beat});
}

struct ht_census ht_census_take(const char *trace, bool patient)
{
    struct roll roll = {0};
    struct ht_census *census = &roll.census;

    ht_list(trace, call_host, &roll);

    /* One host at a time, so that a thousand hosts that end together do not each poll them all. */
    uint64_t deadline = ht_monotonic_ns() + DEAD_AFTER;
    HT_EACH (host, roll.awaited) {
        uint64_t beat = host->first_beat;
        bool unfinished = false;

        while ((patient || !census->running) &&
               (unfinished = is_unfinished(host->folder, &beat, &census->launchers)) &&
               (patient || beat == host->first_beat) && ht_monotonic_ns() < deadline)
            ht_sleep(PAUSE);
        if (unfinished)
            ++*(beat == host->first_beat ? &census->dead : &census->running);
        if (unfinished && beat == host->first_beat)
            ht_report("host %s has stopped answering, and what it had not written out is missing",
                      ht_base_name(host->folder));
        else if (unfinished && patient)
            ht_report("host %s still runs part of the job", ht_base_name(host->folder));
        free(host->folder);
    }
    free(roll.awaited.items);
    return *census;
}
