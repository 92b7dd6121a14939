/* Claiming a trace folder for one job, among ranks that share nothing but the file system. */
#include "session/clock.h"
#include "session/job.h"
#include "session/removal.h"
#include "session/session.h"
#include "session/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JOB_FILE ".job"
#define FINISHED_FILE ".finished"
#define WAIT_FOR_OTHER_RANK (30 * HT_SECOND)

static int make_folders(const char *folder)
{
    char path[PATH_MAX];
    int error = ht_mkdir(folder);

    if (error == -ENOENT && ht_path(path, "%s", folder)[0]) {
        for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            error = (int)HT_SYS(mkdirat, AT_FDCWD, path, 0777);
            *slash = '/';
            if (error && error != -EEXIST && !ht_exists(path))
                return error;
        }
        error = ht_mkdir(folder);
    }
    return error == -EEXIST ? 0 : error;
}

static bool has(const char *folder, const char *name)
{
    char path[PATH_MAX];

    return ht_exists(ht_path(path, "%s/%s", folder, name));
}

static bool is_host_folder(const char *folder)
{
    char path[PATH_MAX], start[2048];
    struct ht_session_page page;

    ht_read_file(ht_path(path, "%s/metadata", folder), start, sizeof start);
    return ht_session_read(folder, &page) || strstr(start, "hetrace_format = ");
}

static void find_host(const char *trace, const char *name, void *found)
{
    char folder[PATH_MAX];

    *(bool *)found |= name[0] != '.' && is_host_folder(ht_path(folder, "%s/%s", trace, name));
}

bool ht_job_has_host(const char *trace)
{
    bool found = false;

    ht_list(trace, find_host, &found);
    return found;
}

bool ht_job_is_running(const char *trace)
{
    return has(trace, JOB_FILE) && !has(trace, FINISHED_FILE);
}

/* A hidden folder is no part of the trace, unless it is a host's that was never put in place. */
static void remove_host(const char *trace, const char *name, void *unused)
{
    char folder[PATH_MAX];

    (void)unused;
    if ((name[0] != '.' || ht_starts_with(name, HT_DRAFT_PREFIX)) &&
        is_host_folder(ht_path(folder, "%s/%s", trace, name)))
        ht_host_remove(folder);
}

static void forget_control(const char *trace)
{
    char path[PATH_MAX];

    ht_unlink(ht_path(path, "%s/" HT_SWITCH_FILE, trace));
    ht_remove_tree(ht_path(path, "%s/" HT_REQUESTS_FOLDER, trace));
}

void ht_job_release(const char *trace)
{
    char path[PATH_MAX];

    ht_unlink(ht_path(path, "%s/" JOB_FILE, trace));
    ht_unlink(ht_path(path, "%s/" FINISHED_FILE, trace));
    forget_control(trace);
    ht_list(trace, remove_host, NULL);
}

static uint64_t owner(const char *trace)
{
    char path[PATH_MAX], text[32];

    ht_read_file(ht_path(path, "%s/" JOB_FILE, trace), text, sizeof text);
    return strchr(text, '\n') ? strtoull(text, NULL, 16) : 0;
}

bool ht_job_owns(const char *trace, uint64_t job)
{
    return owner(trace) == job;
}

/* The runs of one job differ in these bits of the id. */
#define RUN_BITS UINT64_C(0xFFFE)

static bool is_of_job(uint64_t run, const struct ht_job *job)
{
    return (run | RUN_BITS) == (job->id | RUN_BITS);
}

/* Takes the id of the run in the folder, if that is the one that this rank is part of. */
static bool join(const char *trace, struct ht_job *job)
{
    char host[HT_HOST_NAME_SIZE], folder[PATH_MAX];
    struct ht_session_page page;
    uint64_t run = owner(trace);

    ht_host_name(host);
    if (!is_of_job(run, job) || has(trace, FINISHED_FILE) ||
        (ht_session_read(ht_path(folder, "%s/%s", trace, host), &page) &&
         ht_session_has_rank(&page, job->rank)) ||
        owner(trace) != run)
        return false;
    job->id = run;
    return true;
}

/* Called by one rank of the job at a time. Different jobs are settled by O_EXCL. */
static int take(const char *trace, struct ht_job *job, bool force)
{
    char path[PATH_MAX], text[32];
    bool occupied = has(trace, JOB_FILE) || ht_job_has_host(trace);
    uint64_t earlier = owner(trace);

    if (join(trace, job))
        return 0;
    if (is_of_job(earlier, job))
        job->id = (job->id & ~RUN_BITS) | ((earlier + 2) & RUN_BITS);
    if (occupied && !force)
        return -EEXIST;
    if (occupied)
        ht_job_release(trace);
    ht_unlink(ht_path(path, "%s/" FINISHED_FILE, trace));

    int fd = ht_open(ht_path(path, "%s/" JOB_FILE, trace), O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    int error = ht_write_at(fd, text, (size_t)sprintf(text, "%016" PRIx64 "\n", job->id), 0);
    ht_close(fd);
    if (error)
        ht_unlink(path);
    return error;
}

int ht_job_claim(const char *trace, struct ht_job *job, bool force)
{
    uint64_t deadline = ht_monotonic_ns() + WAIT_FOR_OTHER_RANK;
    char turn[PATH_MAX];
    int error = make_folders(trace);

    ht_path(turn, "%s/.claim-%016" PRIx64, trace, job->id | RUN_BITS);
    while (!error && !join(trace, job)) {
        error = ht_mkdir(turn);
        if (!error) {
            error = take(trace, job, force);
            ht_remove_tree(turn);
            break;
        }
        if (error == -EEXIST) {
            error = ht_monotonic_ns() < deadline ? 0 : -ETIMEDOUT;
            ht_sleep(HT_MILLISECOND);
        }
    }
    return error;
}

bool ht_job_finish(const char *trace)
{
    char path[PATH_MAX];
    int fd = ht_open(ht_path(path, "%s/" FINISHED_FILE, trace), O_WRONLY | O_CREAT | O_EXCL);

    if (fd >= 0)
        ht_close(fd);
    forget_control(trace);
    return fd != -EEXIST;
}
