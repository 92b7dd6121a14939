/* CPU use and memory of each launcher's program with its descendants, from /proc. */
#include "session/clock.h"
#include "telemetry/source.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum { CHILD_USER = 16, CHILD_SYSTEM = 17, STARTED = 22, RESIDENT = 24, STAT_FIELDS };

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

typedef HT_VECTOR(pid_t) pids;

static int host_list;
static HT_VECTOR(struct program) programs;

/* False for a process that is gone. A zombie has no memory, and still has its times. */
static bool read_stat(pid_t pid, uint64_t fields[STAT_FIELDS])
{
    char path[PATH_MAX], text[1024];

    ht_read_file(ht_path(path, "/proc/%d/stat", pid), text, sizeof text);

    /* The second field is the program's name, which may hold anything. */
    const char *at = strrchr(text, ')');
    for (int i = 3; at && i < STAT_FIELDS; i++) {
        at = strchr(at + 1, ' ');
        fields[i] = at ? strtoull(at, NULL, 10) : 0;
    }
    return at;
}

int ht_programs_enlist(int list, pid_t program, int rank)
{
    uint64_t fields[STAT_FIELDS];

    host_list = list;
    if (!read_stat(program, fields))
        return 0;

    struct enlisted entry = {program, rank, fields[STARTED]};
    long written = HT_SYS(write, list, &entry, sizeof entry);
    return written == sizeof entry ? 0 : written < 0 ? (int)written : -ENOSPC;
}

/* Each thread has a list of the children that it forked. */
static void add_children(const char *tasks, const char *thread, void *tree)
{
    char path[PATH_MAX], word[16];
    FILE *children = fopen(ht_path(path, "%s/%s/children", tasks, thread), "re");

    while (children && fscanf(children, "%15s", word) == 1)
        HT_PUSH(*(pids *)tree, (pid_t)strtol(word, NULL, 10));
    if (children)
        fclose(children);
}

/* The process's own clock is much finer than the ticks in /proc. */
static uint64_t cpu_ns_of(pid_t pid, const uint64_t *fields)
{
    clockid_t clock;
    uint64_t own = clock_getcpuclockid(pid, &clock) == 0 ? ht_clock_read_ns(clock) : 0;

    return own + (fields[CHILD_USER] + fields[CHILD_SYSTEM]) *
                     (HT_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* Parents are read first, so a child that is reaped meanwhile is missed once, and never doubled. */
static void measure_tree(pid_t root, uint64_t *cpu_ns, uint64_t *bytes)
{
    uint64_t fields[STAT_FIELDS];
    char tasks[PATH_MAX];
    pids tree = {0};

    HT_PUSH(tree, root);
    for (size_t i = 0; i < tree.count; i++) {
        pid_t pid = tree.items[i];

        if (!read_stat(pid, fields))
            continue;
        *cpu_ns += cpu_ns_of(pid, fields);
        *bytes += fields[RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
        ht_list(ht_path(tasks, "/proc/%d/task", pid), add_children, &tree);
    }
    free(tree.items);
}

static void sample_program(struct program *program)
{
    uint64_t fields[STAT_FIELDS], cpu_ns = 0, bytes = 0, now = ht_monotonic_ns();
    char source[HT_SOURCE_NAME] = "program";

    if (program->gone || !read_stat(program->identity.pid, fields) ||
        fields[STARTED] != program->identity.started) {
        program->gone = true;
        return;
    }
    if (program->identity.rank != HT_NO_RANK)
        snprintf(source, sizeof source, "rank:%d", program->identity.rank);
    measure_tree(program->identity.pid, &cpu_ns, &bytes);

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

    while (ht_read_at(host_list, &entry, sizeof entry, programs.count * sizeof entry) ==
           sizeof entry)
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
