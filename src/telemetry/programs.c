/* CPU use and memory of each launcher's program with its descendants, from /proc. */
#include "inspect/recording.h"
#include "session/clock.h"
#include "telemetry/source.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* An entry of the host's list. The start time tells a program from a later one with its pid. */
struct enlisted {
    int32_t pid, rank;
    uint64_t started;
};

struct program {
    struct enlisted identity;
    bool gone;
    uint64_t sampled_ns, cpu_ns;
};

static int host_list;
static HT_VECTOR(struct program) programs;

int ht_programs_enlist(int list, pid_t program, int rank)
{
    uint64_t fields[HT_STAT_FIELDS];

    host_list = list;
    if (!ht_proc_stat(program, fields))
        return 0;

    struct enlisted entry = {program, rank, fields[HT_STAT_STARTED]};
    long written = HT_SYS(write, list, &entry, sizeof entry);
    return written == sizeof entry ? 0 : written < 0 ? (int)written : -ENOSPC;
}

static bool read_enlisted(size_t index, struct enlisted *entry)
{
    return ht_read_at(host_list, entry, sizeof *entry, index * sizeof *entry) == sizeof *entry;
}

/* The program and its descendants, parents first; or nothing if it is gone. */
static ht_pids tree_of(const struct enlisted *program)
{
    uint64_t fields[HT_STAT_FIELDS];
    ht_pids tree = {0}, threads = {0};

    if (ht_proc_stat(program->pid, fields) && fields[HT_STAT_STARTED] == program->started)
        HT_PUSH(tree, program->pid);
    for (size_t i = 0; i < tree.count; i++) {
        threads.count = 0;
        ht_proc_threads(tree.items[i], &threads);
        HT_EACH (tid, threads)
            ht_proc_children(tree.items[i], *tid, &tree);
    }
    free(threads.items);
    return tree;
}

/* A zombie records nothing, whatever its switch says. */
static bool is_recording(const ht_pids *tree)
{
    if (!ht_process.session.page->was_stopped)
        return true;
    HT_EACH (pid, *tree) {
        if (ht_proc_has_memory(*pid) && ht_recording_for(&ht_process.session, ht_proc_own_id(*pid)))
            return true;
    }
    return false;
}

bool ht_programs_are_recording(void)
{
    bool recording = !ht_process.session.page->was_stopped;
    struct enlisted entry;

    for (size_t i = 0; !recording && read_enlisted(i, &entry); i++) {
        ht_pids tree = tree_of(&entry);

        recording = is_recording(&tree);
        free(tree.items);
    }
    return recording;
}

/* The process's own clock is much finer than the ticks in /proc. */
static uint64_t cpu_ns_of(pid_t pid, const uint64_t *fields)
{
    clockid_t clock;
    uint64_t own = clock_getcpuclockid(pid, &clock) == 0 ? ht_clock_read_ns(clock) : 0;

    return own + (fields[HT_STAT_CHILD_USER] + fields[HT_STAT_CHILD_SYSTEM]) *
                     (HT_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* Parents are read first, so a child that is reaped meanwhile is missed once, and never doubled. */
static void measure_tree(const ht_pids *tree, uint64_t *cpu_ns, uint64_t *bytes)
{
    uint64_t fields[HT_STAT_FIELDS];

    HT_EACH (pid, *tree) {
        if (!ht_proc_stat(*pid, fields))
            continue;
        *cpu_ns += cpu_ns_of(*pid, fields);
        *bytes += fields[HT_STAT_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
    }
}

static void sample_program(struct program *program)
{
    uint64_t cpu_ns = 0, bytes = 0, now = ht_monotonic_ns();
    char source[HT_SOURCE_NAME] = "program";
    ht_pids tree = program->gone ? (ht_pids){0} : tree_of(&program->identity);

    program->gone = !tree.count;
    if (program->gone)
        return;
    if (program->identity.rank != HT_NO_RANK)
        snprintf(source, sizeof source, "rank:%d", program->identity.rank);
    measure_tree(&tree, &cpu_ns, &bytes);
    ht_counters_enable(is_recording(&tree));
    free(tree.items);

    /* A reaped child's time is rounded down to ticks, and an orphan takes its time with it. */
    cpu_ns = HT_MAX(cpu_ns, program->cpu_ns);
    ht_counter_record(source, HT_COUNTER_CPU_TIME, cpu_ns);
    if (program->sampled_ns) {
        uint64_t elapsed = now - program->sampled_ns;

        ht_counter_record(source, HT_COUNTER_CPU_USE,
                          ((cpu_ns - program->cpu_ns) * 100 + elapsed / 2) / elapsed);
    }
    ht_counter_record(source, HT_COUNTER_MEMORY, bytes);
    program->cpu_ns = cpu_ns;
    program->sampled_ns = now;
}

static void sample(void)
{
    struct enlisted entry;

    while (read_enlisted(programs.count, &entry))
        HT_PUSH(programs, (struct program){.identity = entry});
    HT_EACH (program, programs)
        sample_program(program);
}

static bool open_source(void)
{
    if (!ht_exists("/proc/thread-self/children"))
        ht_warn("telemetry leaves out the program's children, as this /proc does not list them");
    return true;
}

const struct ht_source ht_programs_source = {"/proc", open_source, sample};
