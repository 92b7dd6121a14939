/* Keeping up with the program's processes and threads, across fork and exec. */
#include "inspect/cpython.h"
#include "inspect/sampler/sampler.h"

#include <unistd.h>

#define TICKS_BETWEEN_SEARCHES 32

struct member {
    struct ht_subject subject;
    uint64_t started; /* when the process did; 0 until it is first opened */
    bool is_open, is_sampled;
    bool has_executed; /* so its main thread's CPU time so far is an earlier program's */
    struct ht_dict threads;
};

static struct ht_dict members;

void ht_family_add(pid_t pid)
{
    struct member *member = ht_dict_add(&members, &pid, sizeof pid, sizeof *member);

    member->subject.pid = pid;
}

static void close_member(struct member *member)
{
    HT_EACH (thread, member->threads.values)
        ht_watched_close(*thread);
    ht_dict_free(&member->threads);
    ht_subject_close(&member->subject);
    *member = (struct member){.subject.pid = member->subject.pid,
                              .started = member->started,
                              .has_executed = member->is_open};
}

/* Returns false if it has ended. */
static bool open_member(struct member *member)
{
    static bool warned;
    pid_t pid = member->subject.pid;
    uint64_t fields[HT_STAT_FIELDS];

    close_member(member);

    /* A later process with its pid may be a stranger. If it is the program's, a search finds it. */
    if (!ht_proc_stat(pid, fields) ||
        (member->started && member->started != fields[HT_STAT_STARTED]))
        return false;
    member->started = fields[HT_STAT_STARTED];

    int error = ht_subject_open(&member->subject, &ht_sampling.images, pid);
    member->is_open = !error;
    member->is_sampled = !error && ht_subject_is_of_job(&member->subject) &&
                         ht_config_selects_rank(&ht_process.config, member->subject.rank);
    if (error && error != -ESRCH && !warned) {
        char *why = ht_subject_refusal(error), name[HT_THREAD_NAME];

        ht_proc_thread_name(pid, pid, name);
        ht_warn("%s is not sampled, as its memory may not be read: %s", name, why);
        free(why);
        warned = true;
    }
    return !error || ht_proc_has_memory(pid);
}

static void search(struct member *member)
{
    static ht_pids threads, children;
    pid_t pid = member->subject.pid;

    threads.count = children.count = 0;
    ht_proc_threads(pid, &threads);
    HT_EACH (tid, threads) {
        ht_proc_children(pid, *tid, &children);
        if (member->is_sampled && !ht_dict_find(&member->threads, tid, sizeof *tid))
            ht_watched_open(
                ht_dict_add(&member->threads, tid, sizeof *tid, sizeof(struct ht_watched)),
                &member->subject, *tid, *tid != pid || !member->has_executed);
    }
    HT_EACH (child, children)
        ht_family_add(*child);
}

static void tick_threads(struct member *member, uint32_t periods)
{
    for (size_t i = member->threads.values.count; i-- > 0;) {
        struct ht_watched *thread = member->threads.values.items[i];
        pid_t tid = thread->tid;

        if (!ht_watched_tick(thread, periods)) {
            ht_watched_close(thread);
            ht_dict_remove(&member->threads, &tid, sizeof tid);
        }
    }

    const struct ht_cpython *python = member->subject.python;
    if (python && python->problem)
        ht_warn("samples lack Python frames: %s", python->problem);
}

/*
 * /proc/loadavg ends in the newest pid, so most ticks need no search. A task may get its pid a
 * moment before it is listed, and a container may fake the file.
 */
static bool may_have_grown(void)
{
    static int file = -1;
    static long newest;
    static unsigned quiet;
    char text[128] = "";

    if (file < 0)
        file = ht_open("/proc/loadavg", O_RDONLY);

    const char *last = pread(file, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    long now = last ? strtol(last, NULL, 10) : 0;
    quiet = now && now == newest ? quiet + 1 : 0;
    newest = now;
    return quiet <= 1 || quiet % TICKS_BETWEEN_SEARCHES == 0;
}

void ht_family_tick(uint32_t periods)
{
    bool grown = may_have_grown();

    for (size_t i = 0; i < members.values.count;) {
        struct member *member = members.values.items[i];
        pid_t pid = member->subject.pid;
        bool same = member->is_open && ht_subject_follow(&member->subject);

        if (!same && !open_member(member)) {
            close_member(member);
            ht_dict_remove(&members, &pid, sizeof pid);
            continue;
        }
        if (grown || !same)
            search(member);
        tick_threads(member, same ? periods : 1);
        i++;
    }

    /* No thread may hold on to the number of a stack from before. */
    if (ht_store_trim()) {
        HT_EACH (member, members.values)
            tick_threads(*member, 0);
    }
}

void ht_family_close(void)
{
    HT_EACH (member, members.values)
        close_member(*member);
    ht_dict_free(&members);
}
