/* Finding the job's processes on this host, and whether any that is not waiting uses the CPU. */
#include "launch/timeout/watch.h"

#include "inspect/procfs.h"
#include "session/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Less than this is what runtimes' own threads take when they wake to look around. */
#define IDLE_TICKS 2
#define IDLE_PER_MILLE 3
#define IDLE_BYTES 65536

#define LISTING_LASTS (30 * HT_SECOND)

struct usage {
    char state;
    pid_t parent;
    uint64_t ticks, children_ticks;
};

static bool read_usage(pid_t pid, pid_t tid, struct usage *usage)
{
    char path[PATH_MAX], text[512], *at = NULL;
    uint64_t fields[18] = {0};

    if (ht_read_file(ht_path(path, "/proc/%d/task/%d/stat", pid, tid), text, sizeof text) > 0)
        at = strrchr(text, ')');
    if (!at || strlen(at) < 4)
        return false;
    usage->state = at[2];
    at += 3;
    for (size_t i = 4; i < HT_COUNT(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    usage->parent = (pid_t)fields[4];
    usage->ticks = fields[14] + fields[15];
    usage->children_ticks = fields[16] + fields[17];
    return true;
}

/* Sets its rank too. */
static bool has_our_environment(const struct ht_watch *watch, struct ht_watched_process *process)
{
    char *wanted = ht_format(HT_SESSION_VARIABLE "=%016" PRIx64 ":", watch->session->page->job);
    HT_VECTOR(char *) variables = {0};
    size_t size;
    char *text = ht_proc_read(process->pid, "environ", &size);
    bool found = false;

    for (char *at = text; at < text + size; at += strlen(at) + 1) {
        found |= ht_starts_with(at, wanted);
        HT_PUSH(variables, at);
    }
    HT_PUSH(variables, NULL);
    process->rank = ht_job_rank_in(variables.items);
    free(variables.items);
    free(wanted);
    free(text);
    return found;
}

/* A program may have overwritten its environment, or given a child none. */
static bool is_of_job(const struct ht_watch *watch, struct ht_watched_process *process)
{
    struct usage usage;
    bool found = has_our_environment(watch, process);

    if (!found && read_usage(process->pid, process->pid, &usage)) {
        const struct ht_watched_process *parent =
            ht_dict_find(&watch->processes, &usage.parent, sizeof usage.parent);

        found = usage.parent == getpid() || (parent && parent->owner >= HT_OWNER_HETRACE);
    }
    if (!found && ht_dict_find(&watch->ring_of_thread, &process->pid, sizeof process->pid)) {
        const struct ht_session *session = watch->session;
        char *maps = ht_proc_read(process->pid, "maps", NULL);

        found = strstr(maps, session->spool[0] ? session->spool : session->folder);
        free(maps);
    }
    return found;
}

/* torchrun is a script, which wakes often to look at its ranks. */
static bool is_torchrun(pid_t pid)
{
    size_t size;
    char *words = ht_proc_read(pid, "cmdline", &size);
    bool found = false;

    for (size_t at = 0, n = 0; at < size && n < 3; at += strlen(words + at) + 1, n++)
        found |= ht_list_matches("torchrun torch.distributed.run", ht_base_name(words + at));
    free(words);
    return found;
}

/* One that has only just been forked is looked at again, as is one that may yet call exec. */
static void find_owner(const struct ht_watch *watch, struct ht_watched_process *process)
{
    char path[PATH_MAX], program[PATH_MAX] = "";

    if (process->owner == HT_OWNER_UNSURE && !is_of_job(watch, process)) {
        process->owner = process->listed ? HT_OWNER_OTHER : HT_OWNER_UNSURE;
    } else if (readlink(ht_path(path, "/proc/%d/exe", process->pid), program, PATH_MAX - 1) > 0 &&
               ht_list_matches("hetrace hetrace-sampler hetrace-telemetry iprof",
                               ht_base_name(program))) {
        process->owner = HT_OWNER_HETRACE;
    } else {
        process->owner = ht_is_job_launcher(program) || is_torchrun(process->pid) ? HT_OWNER_MPIRUN
                                                                                  : HT_OWNER_JOB;
    }
}

struct listing {
    struct ht_watch *watch;
    uint64_t number;
    bool changed;
};

static void note_process(const char *folder, const char *name, void *context)
{
    struct listing *listing = context;
    pid_t pid = (pid_t)strtol(name, NULL, 10);

    (void)folder;
    if (pid <= 0 || pid == getpid())
        return;

    struct ht_watched_process *process =
        ht_dict_add(&listing->watch->processes, &pid, sizeof pid, sizeof *process);
    process->pid = pid;

    /* A deputy is the program's own child until it calls exec. */
    bool was_of_job = process->owner == HT_OWNER_JOB;
    if (was_of_job || process->owner == HT_OWNER_UNSURE || process->owner == HT_OWNER_HETRACE) {
        find_owner(listing->watch, process);
        listing->changed |= !was_of_job && process->owner == HT_OWNER_JOB;
    }
    process->listed = listing->number;
}

void ht_watch_forget_processes(struct ht_watch *watch)
{
    HT_EACH (process, watch->processes.values)
        ht_dict_free(&((struct ht_watched_process *)*process)->clocks);
    ht_dict_free(&watch->processes);
}

bool ht_watch_list_processes(struct ht_watch *watch)
{
    struct listing listing = {watch, ++watch->listings, false};

    if (watch->now_ns > watch->listed_ns + LISTING_LASTS)
        ht_watch_forget_processes(watch);
    watch->listed_ns = watch->now_ns;
    ht_list("/proc", note_process, &listing);
    for (size_t i = watch->processes.values.count; i--;) {
        struct ht_watched_process *process = watch->processes.values.items[i];
        pid_t pid = process->pid;

        if (process->listed == listing.number)
            continue;
        listing.changed |= process->owner == HT_OWNER_JOB;
        ht_dict_free(&process->clocks);
        ht_dict_remove(&watch->processes, &pid, sizeof pid);
    }
    return listing.changed;
}

static const struct ht_watched_ring *ring_of(const struct ht_watch *watch, pid_t tid)
{
    struct ht_watched_ring **ring = ht_dict_find(&watch->ring_of_thread, &tid, sizeof tid);

    return ring ? *ring : NULL;
}

struct thread_clock {
    uint64_t ticks;
    unsigned times_runnable;
};

/* The clock ticks that a thread has used outside any wait since it was last asked. */
static uint64_t work_of(struct ht_watch *watch, struct ht_watched_process *process, pid_t tid,
                        bool awaits_device)
{
    const struct ht_watched_ring *ring = ring_of(watch, tid);
    enum ht_blocking standing = ht_watch_standing(watch, ring);
    struct usage usage;

    if (!read_usage(process->pid, tid, &usage) || usage.state == 'Z')
        return 0;
    watch->has_waiter |=
        standing != HT_BLOCKING_REGION && (standing != HT_BLOCKING_JOIN || tid == process->pid);

    /* What it has done since it last showed that it polls is judged when it does so again. */
    if (standing == HT_BLOCKING_POLL) {
        watch->certain_ns = HT_MIN(watch->certain_ns, ring->poll_ns);
        if (ring->polled != watch->looks)
            return 0;
    }

    struct thread_clock *clock = ht_dict_add(&process->clocks, &tid, sizeof tid, sizeof *clock);
    uint64_t ticks = usage.ticks + (tid == process->pid ? usage.children_ticks : 0);
    uint64_t used = ticks - HT_MIN(ticks, clock->ticks);
    *clock = (struct thread_clock){ticks, usage.state == 'R' ? clock->times_runnable + 1 : 0};

    /* A device's runtime spins on threads of its own, and a CPU device runs its kernels there. */
    if (standing > HT_BLOCKING_NO ||
        (awaits_device && tid != process->pid && !(ring && ring->has_called)))
        return 0;
    return clock->times_runnable > 2 ? HT_MAX(used, (uint64_t)IDLE_TICKS) : used;
}

static uint64_t bytes_moved(pid_t pid)
{
    char path[PATH_MAX], text[256] = "";

    ht_read_file(ht_path(path, "/proc/%d/io", pid), text, sizeof text);

    const char *read = strstr(text, "rchar:"), *written = strstr(text, "wchar:");
    return read && written ? strtoull(read + 6, NULL, 10) + strtoull(written + 6, NULL, 10) : 0;
}

static bool is_at_work(struct ht_watch *watch, struct ht_watched_process *process)
{
    bool awaits_device = false, polls = false, waits = false;
    uint64_t most = 0, bytes = bytes_moved(process->pid);
    ht_pids threads = {0};

    ht_proc_threads(process->pid, &threads);
    HT_EACH (tid, threads) {
        const struct ht_watched_ring *ring = ring_of(watch, *tid);
        enum ht_blocking standing = ht_watch_standing(watch, ring);

        polls |= standing == HT_BLOCKING_POLL;
        waits |= standing > HT_BLOCKING_JOIN;
        awaits_device |=
            standing == HT_BLOCKING_DEVICE || (standing == HT_BLOCKING_POLL && ring->polls_device);
    }
    HT_EACH (tid, threads) {
        uint64_t used = work_of(watch, process, *tid, awaits_device);

        process->used += used;
        if (used > most && !awaits_device) {
            most = used;
            watch->busy_pid = process->pid;
            watch->busy_tid = *tid;
        }
    }
    free(threads.items);

    /* Recorded polls are written out by their process. A few bytes count if the program moved them.
     */
    uint64_t elapsed_ticks =
        (watch->now_ns - process->since_ns) / (HT_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    bool works = !process->since_ns ||
                 process->used >= IDLE_TICKS + elapsed_ticks * IDLE_PER_MILLE / 1000 ||
                 (!polls && bytes - process->bytes > (waits ? IDLE_BYTES : 0));
    process->bytes = bytes;
    if (works || process->since_ns < watch->progress_ns) {
        process->used = 0;
        process->since_ns = watch->now_ns;
    }
    return works;
}

bool ht_watch_processes(struct ht_watch *watch)
{
    struct ht_watched_process *busy =
        ht_dict_find(&watch->processes, &watch->busy_pid, sizeof watch->busy_pid);
    bool moves = busy && work_of(watch, busy, watch->busy_tid, false) >= IDLE_TICKS;

    watch->has_waiter = false;
    if (!moves) {
        watch->busy_pid = 0;
        moves = ht_watch_list_processes(watch);
        HT_EACH (each, watch->processes.values) {
            struct ht_watched_process *process = *each;

            moves |= process->owner == HT_OWNER_JOB && is_at_work(watch, process);
        }
    }
    if (moves)
        watch->progress_ns = watch->now_ns;
    return moves;
}
