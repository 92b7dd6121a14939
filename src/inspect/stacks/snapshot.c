/* Finding a job's processes, and catching each thread while it waits or by a sample. */
#include "inspect/stacks/snapshot.h"

#include "inspect/cpython.h"
#include "inspect/probe.h"
#include "inspect/procfs.h"
#include "session/clock.h"

#include <unistd.h>

#define PROBE_PERIOD (HT_MILLISECOND / 2)
#define PATIENCE HT_SECOND

/* Each locks memory, of which a user may have little. */
#define PROBES_AT_ONCE 32

struct chase {
    struct ht_subject *subject;
    pid_t tid;
    struct ht_probe probe;
    uint64_t deadline;
    bool done;
};

typedef HT_VECTOR(struct chase) chases;

struct search {
    char *page; /* the device and inode of the session's page, as a line of a map has them */
    struct ht_map pids;
};

static void note_problem(struct ht_snapshot *snapshot, const char *what, const char *why)
{
    char *text = ht_format("%s: %s", what, why);

    ht_map_add(&snapshot->problems, text, strlen(text));
    free(text);
}

static char *name_page(const struct ht_session *session)
{
    char *maps = ht_proc_read(getpid(), "maps", NULL), *name = NULL, *rest;

    for (char *line = strtok_r(maps, "\n", &rest); line && !name;
         line = strtok_r(NULL, "\n", &rest)) {
        char *device = strchr(line, ':'), *inode = device ? strchr(device, ' ') : NULL;

        if (inode && strtoull(line, NULL, 16) == (uintptr_t)session->page)
            name = ht_copy_text(device - 2, (size_t)(inode - device) + 4 + strcspn(inode + 1, " "));
    }
    free(maps);
    return name;
}

static void add_if_joined(const char *folder, const char *name, void *pointer)
{
    struct search *search = pointer;
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    char *maps = pid > 0 ? ht_proc_read(pid, "maps", NULL) : NULL;

    (void)folder;
    if (maps && strstr(maps, search->page))
        ht_map_add(&search->pids, &pid, sizeof pid);
    free(maps);
}

/*
 * Every launcher and traced process maps the session's page, even one that has made no call. Their
 * descendants add those that cannot be traced, or whose maps cannot be read.
 */
static void find_processes(const struct ht_session *session, ht_pids *pids)
{
    struct search search = {.page = name_page(session)};

    if (search.page)
        ht_list("/proc", add_if_joined, &search);
    for (size_t i = 0; i < search.pids.keys.count; i++) {
        ht_pids threads = {0}, children = {0};
        pid_t pid;

        memcpy(&pid, search.pids.keys.items[i].bytes, sizeof pid);
        if (pid != getpid())
            HT_PUSH(*pids, pid);
        ht_proc_threads(pid, &threads);
        HT_EACH (tid, threads)
            ht_proc_children(pid, *tid, &children);
        HT_EACH (child, children)
            ht_map_add(&search.pids, child, sizeof *child);
        free(threads.items);
        free(children.items);
    }
    ht_map_free(&search.pids);
    free(search.page);
}

static void keep(struct ht_snapshot *snapshot, struct chase *chase,
                 const struct ht_context *context, bool waiting)
{
    struct ht_subject *subject = chase->subject;
    struct ht_thread_stack thread = {
        subject->pid, ht_proc_own_id(chase->tid).id, subject->rank,
        ht_map_intern(&snapshot->images.texts, subject->executable, strlen(subject->executable)),
        .waiting = waiting};
    uint64_t python_state = 0;

    ht_stack_take(subject, thread.tid, context, &python_state, &thread.frames);
    HT_PUSH(snapshot->threads, thread);
    if (subject->python && subject->python->problem)
        note_problem(snapshot, "stacks lack Python frames", subject->python->problem);
}

static void keep_without_native(struct ht_snapshot *snapshot, struct chase *chase, const char *why)
{
    keep(snapshot, chase, &(struct ht_context){0}, false);
    note_problem(snapshot, "stacks of running threads lack native frames", why);
}

/* Returns whether the thread has been dealt with. */
static bool try_to_catch(struct ht_snapshot *snapshot, struct chase *chase, int syscall)
{
    struct ht_probe_sample sample;
    bool sampled = false, waiting = ht_context_of_waiting(&sample.context, chase->subject, syscall);

    /* The newest is the nearest in time to the Python frames. */
    while (!waiting && ht_probe_next(&chase->probe, chase->subject, &sample))
        sampled = true;
    if (waiting || sampled) {
        keep(snapshot, chase, &sample.context, waiting);
        return true;
    }
    if (chase->probe.page) {
        if (ht_monotonic_ns() < chase->deadline)
            return false;
        keep_without_native(snapshot, chase, "they stayed in the kernel, or got no core");
        return true;
    }

    int error = ht_probe_open(&chase->probe, chase->tid, PROBE_PERIOD);
    chase->deadline = ht_monotonic_ns() + PATIENCE;
    if (error && error != -ESRCH) {
        char *why = ht_probe_refusal(error);

        keep_without_native(snapshot, chase, why);
        free(why);
    }
    return error;
}

static void catch_all(struct ht_snapshot *snapshot, chases *all)
{
    for (size_t open = 1; open; ht_sleep(open ? HT_MILLISECOND : 0)) {
        open = 0;
        HT_EACH (chase, *all) {
            if (chase->done || open == PROBES_AT_ONCE)
                continue;

            int syscall = ht_proc_open(chase->subject->pid, chase->tid, "syscall");
            chase->done = syscall < 0 || try_to_catch(snapshot, chase, syscall);
            open += !chase->done;
            if (chase->done)
                ht_probe_close(&chase->probe);
            if (syscall >= 0)
                close(syscall);
        }
    }
}

static void add_process(struct ht_snapshot *snapshot, struct ht_subject *subject, pid_t pid,
                        chases *all)
{
    int error = ht_subject_open(subject, &snapshot->images, pid);
    ht_pids threads = {0};

    if (!error && ht_subject_is_of_job(subject)) {
        ht_proc_threads(pid, &threads);
    } else if (error && error != -ESRCH) {
        char *why = ht_subject_refusal(error);

        note_problem(snapshot, "the memory of a process may not be read", why);
        free(why);
    }
    HT_EACH (tid, threads)
        HT_PUSH(*all, (struct chase){subject, .tid = *tid});
    free(threads.items);
}

void ht_snapshot_take(struct ht_snapshot *snapshot, const struct ht_session *session)
{
    ht_pids pids = {0};
    chases all = {0};

    *snapshot = (struct ht_snapshot){0};
    find_processes(session, &pids);

    struct ht_subject *subjects = ht_zalloc(pids.count * sizeof *subjects);
    for (size_t i = 0; i < pids.count; i++)
        add_process(snapshot, &subjects[i], pids.items[i], &all);
    catch_all(snapshot, &all);
    for (size_t i = 0; i < pids.count; i++)
        ht_subject_close(&subjects[i]);
    free(subjects);
    free(pids.items);
    free(all.items);
}

void ht_snapshot_free(struct ht_snapshot *snapshot)
{
    HT_EACH (thread, snapshot->threads)
        free(thread->frames.items);
    free(snapshot->threads.items);
    ht_map_free(&snapshot->problems);
    ht_images_free(&snapshot->images);
}
